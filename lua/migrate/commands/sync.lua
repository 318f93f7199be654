local Job = require "migrate.run.job"
local Marks = require "migrate.run.marks"
local copy = require "migrate.run.copy"
local delivery = require "migrate.sync.delivery"
local failure = require "migrate.failure"
local first = require "migrate.sync.first"
local horizon = require "migrate.sync.horizon"
local list = require "migrate.list"
local lockstep = require "migrate.sync.lockstep"
local planning = require "migrate.plan"
local shape = require "migrate.sync.shape"
local state = require "migrate.sync.state"
local tables = require "migrate.sync.tables"
local window = require "migrate.sync.window"

local COPYING = list.set "copy upsert"

local VANISHED = "%s is gone from the source, and its copy stays as it was; --exclude it to end this note"

local function check_ends(job)
  if not job.source.open_work then
    failure.refuse(
      job.source.display .. " cannot be polled",
      "sync reads a database; load files with copy --if-exists upsert"
    )
  elseif job.target.is_single and job.target:is_single() then
    failure.refuse(
      "one file or stream has no place for a mark",
      "name a directory, which gains a part for each poll"
    )
  end
end

local function has_work(synced, marks)
  if synced.way ~= "poll" then return not COPYING[synced.way] end
  synced.news = window.inspect(synced, marks)
  return synced.news.sieve or synced.news.beyond or shape.gained(synced)[1] or window.has_shrunk(synced)
end

local function report(plan, marks, all, copied)
  local result = copied or { tables = {}, notes = {}, problems = {}, not_carried = {} }
  local entries = first.by_name(result.tables)
  result.tables = list.map(all, function(synced)
    local totals = synced.totals or { rows = 0, rejected = 0, seconds = 0, altered = {} }
    local entry = entries[synced.name] or copy.table_result(synced.mapping, totals, result.notes)
    return list.merge(entry, { mark = state.show_mark(marks:get(synced.id)) })
  end)
  local blind = list.map(all, function(synced)
    return not (synced.mark and synced.mark.blind) and synced.blind
  end)[1]
  result.notes[#result.notes + 1] = blind
    and ("%s, so a row is looked for until %d seconds after later ones (--lag)"):format(blind, plan.options.lag)
  result.phases = plan.job.context.phases
  if not result.rejects_file then copy.report_rejects(result, plan.options) end
  return result
end

---The selected tables and their columns, before planning changes them.
local function outline(job)
  return list.join(job.schema.tables, "\n", function(relation)
    local columns = list.join(relation.columns, ", ", function(column)
      return list.words(column.name, column.native_type)
    end)
    return ("%s (%s)"):format(job.source:label(relation), columns)
  end)
end

---@param seen {outline: string?} gains what the catalog said
local function poll(options, context, seen)
  local job <close> = Job.open(list.merge(options), context)
  check_ends(job)
  job:connect_target()
  job:timed("planning", job.read_schema, job)
  seen.outline = outline(job)
  job:check_readable()
  job:check_queries()
  local plan = planning.begin(job)
  if options.schema_only then return first.share(job, plan.mappings) end
  local marks = Marks.open(job, plan.mappings)
  if options.restart and not context.wrote then marks:clear(list.pluck(plan.mappings, "id")) end
  local all, vanished = tables.open(plan, marks), tables.vanished(job, marks)
  local copies = list.find(all, function(synced)
    return COPYING[synced.way]
  end)
  job:timed("settling", horizon.find, job, all)
  job:take_snapshot(not copies and 1 or nil)
  local busy = job:timed("polling", lockstep.filter, job, all, function(synced)
    return has_work(synced, marks)
  end)
  if busy[1] then job:timed("rows", delivery.run, plan, marks, busy) end
  local result = report(plan, marks, all, copies and first.run(job, marks, all))
  for _, name in ipairs(vanished) do
    table.insert(result.notes, VANISHED:format(name))
  end
  return result
end

local function present_outline(options, context)
  local job <close> = Job.open(list.merge(options), context)
  job:read_schema()
  return outline(job)
end

-- The catalog is read before the snapshot begins. If a table or a column goes meanwhile, the server's error
-- would end a schedule and hide the cause, so the poll is planned once more.
local function attempt(options, context)
  local seen = {}
  local failed, result = failure.catch(poll, options, context, seen)
  if not failed then return result end
  if context.connected and not context.replanned and (failed.kind == "missing" or failed.kind == "other") then
    local unknown, present = failure.catch(present_outline, options, context)
    context.replanned = not unknown and present ~= seen.outline
    if context.replanned then failure.raise("replan", "the source's tables have changed") end
  end
  error(failed, 0)
end

---@type Command
return function(options, context)
  return copy.perform(options, context, attempt)
end
