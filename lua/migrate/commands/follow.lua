local Capture = require "migrate.dialect.capture"
local Job = require "migrate.run.job"
local Ledger = require "migrate.run.ledger"
local copy = require "migrate.run.copy"
local core = require "migrate.core"
local failure = require "migrate.failure"
local hooks = require "migrate.follow.hooks"
local json = require "migrate.json"
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local planning = require "migrate.plan"
local records = require "migrate.follow.records"
local reshape = require "migrate.follow.reshape"
local resume = require "migrate.run.resume"
local snapshot = require "migrate.follow.snapshot"
local stream = require "migrate.follow.stream"
local switch = require "migrate.follow.switch"
local tables = require "migrate.follow.tables"

local function current_plan(job)
  job:timed("planning", job.read_schema, job)
  return planning.begin(job)
end

local function selection_of(job)
  local options = job.options
  return core.hash(json.encode {
    source = job.source.display,
    table = options.table,
    exclude = options.exclude,
    schema = options.schema,
    into = options.into,
    target_schema = options.target_schema,
  })
end

---The run is found by its tables or, as those may have been renamed, by the options that chose them.
local function open_ledger(plan)
  local job, claims = plan.job, resume.claims(plan)
  local same = list.find(Ledger.all(job.target, job.control), function(ledger)
    return (ledger:get "follow" or {}).selection == selection_of(job)
  end)
  local ledger = Ledger.open(job.target, job.control, same and same.record.claims or claims)
  local version = (ledger:get "follow" or snapshot).version
  if version and version ~= snapshot.VERSION then
    failure.refuse(
      ("the position is of version %s, which this program does not know"):format(version),
      "go on with a later release"
    )
  end
  return ledger
end

local function copy_first(job, capture, ledger)
  local restarting = job.options.restart and not job.context.began
  local plan
  if ledger.record and not restarting then resume.check_settings(job, ledger.record) end
  if ledger:get "sealed" and not restarting then
    job:read_schema()
    plan, ledger = copy.prepare(job)
  else
    snapshot.check(job, capture)
    if ledger.record and restarting then resume.discard(ledger) end
    job.context.wrote = job.context.wrote or ledger.record ~= nil
    local standing = { capture = capture.name, selection = selection_of(job), holds_log = capture.holds_log }
    plan, ledger = snapshot.copy(job, capture, standing)
  end
  job:release_source()
  local result = copy.complete(plan, ledger)
  job.target:finish(job.control)
  ledger:put { copied = list.merge(result, { phases = false }), clockwork = switch.clockwork(plan) }
end

local function prepare_tables(plan, ledger, capture)
  local context = plan.job.context
  for _, item in ipairs(plan.target.traits.rows_only and ledger:named "followed:" or {}) do
    if not ledger:get(item).recorded then records.create(plan, ledger, item) end
  end
  if context.wish then reshape.grant(plan, ledger, capture, context.wish) end
  context.wish = nil
  local all = tables.load(plan, ledger, capture)
  for _, followed in ipairs(all) do
    plan.job.fixed_keys[followed.name] = tables.fixed_key(capture, followed.entry, list.pluck(all, "entry"))
  end
  return all
end

local function unfollowed(plan, ledger)
  local known = list.set(list.map(ledger:named "followed:", function(item)
    return not ledger:get(item).layout.gone and lookup.id(ledger:get(item).source)
  end))
  return list.map(plan.mappings, function(mapping)
    return not known[lookup.id(mapping.source)]
      and (ledger:get("table:" .. mapping.id) or {}).action ~= "skip"
      and ("%s is newer than the copy, and is not followed; follow it with --table, and give --exclude here"):format(
        mapping.name
      )
  end)
end

local function result_of(job, ledger, caught_up, problems)
  local result, standing, totals =
    json.decode(json.encode(ledger:get "copied")), ledger:get "follow", job.context.totals
  local rejected = 0
  for _, entry in ipairs(result.tables) do
    local own = totals.tables[entry.name] or {}
    entry.rejected, rejected = entry.rejected + (own.rejected or 0), rejected + (own.rejected or 0)
    for _, field in ipairs { "inserts", "updates", "deletes", "truncates" } do
      entry[field] = own[field] or 0
    end
  end
  for _, what in ipairs(list.keys(totals.altered)) do
    local kind, column = what:match "^(.-):(.*)$"
    table.insert(
      result.notes,
      ("%s: %d changed values %s"):format(column, totals.altered[what], copy.ALTERED[kind])
    )
  end
  if ledger:named("changes:")[1] then
    result.rejects_file = job.options.rejects_file
    table.insert(
      problems,
      ("changed rows were rejected, %d in this run, and written to %s"):format(rejected, result.rejects_file)
    )
  end
  list.extend(result.problems, problems)
  return list.merge(
    result,
    { phases = job.context.phases, position = standing.shown, changes = standing.changes, caught_up = caught_up }
  )
end

local function follow_log(plan, ledger, capture)
  local job, context = plan.job, plan.job.context
  resume.check_settings(job, ledger.record)
  context.began, context.wrote = true, true
  local all = prepare_tables(plan, ledger, capture)
  local log <close> = capture:open(ledger:get("follow").bookmark, all)
  switch.suspend(plan, ledger, all)
  core.stop_gently()
  for _, problem in ipairs(unfollowed(plan, ledger)) do
    context.progress:say(problem)
  end
  local failed, caught_up = failure.catch(job.timed, job, "following", stream, job, ledger, capture, all, log)
  context.wish = failed and failed.kind == "replan" and capture.wish or nil
  if failed then error(failed, 0) end
  context.progress:clear()
  if job.options.until_caught_up and not caught_up then failure.raise("stopped", "stopped before catching up") end
  plan = current_plan(job)
  local problems = list.extend(caught_up and switch.release(plan, ledger, all) or {}, unfollowed(plan, ledger))
  return result_of(job, ledger, caught_up, problems)
end

local function attempt(options, context)
  local job <close> = Job.open(options, context)
  local connection <close> = job.source:connect "read"
  local capture = Capture.of(job.source, connection, "")
  job.fixed_keys = {}
  job.hooks = list.merge(job.hooks, { row = job.hooks.row and hooks.keeping_keys(job.hooks.row, job.fixed_keys) })
  if job.target.starts_over then
    failure.refuse(job.target.display .. " cannot keep a position", "name a directory")
  end
  job:connect_target()
  local plan = current_plan(job)
  local ledger = open_ledger(plan)
  -- Slots are named across a server's databases.
  capture.name = (ledger:get "follow" or {}).capture
    or "migrate_" .. core.hash(job.source.identity .. job.target.identity .. ledger.run)
  if ledger:get "copied" and not (options.restart and not context.began) then
    return follow_log(plan, ledger, capture)
  end
  copy_first(job, capture, ledger)
  failure.raise("replan", "the copy is done")
end

---@type Command
return function(options, context)
  context.totals = { tables = {}, altered = {} }
  return copy.perform(options, context, attempt)
end
