-- Runs a command on many databases at once, into one target.
--
-- Each database is a run of its own, and one more run creates the tables. They stay in the ledger as
-- `finished` until all are, so that the same command fetches only what is missing.
local Ledger = require "migrate.run.ledger"
local core = require "migrate.core"
local endpoint = require "migrate.endpoint"
local failure = require "migrate.failure"
local find_databases = require "migrate.run.databases"
local format = require "migrate.format"
local hooks = require "migrate.hooks"
local json = require "migrate.json"
local list = require "migrate.list"
local resume = require "migrate.run.resume"
local selection = require "migrate.plan.selection"

local AT_ONCE = 8

local SILENT = setmetatable({}, {
  __index = function()
    return function() end
  end,
})

---@class Group
local Group = {}
Group.__index = Group

---Calls a function with the group's runs in the target, by their claims' suffix.
function Group:with_runs(action)
  local target = endpoint.open(self.options.target, self.options)
  target.is_target = true
  local connection <close> = target:connect(self.writes and "write" or "read")
  local runs = {}
  for _, ledger in ipairs((Ledger.all(target, connection))) do
    if ledger.record.group == self.id then runs[ledger.record.claims[1]:match "#.*"] = ledger end
  end
  self.target = target
  return action(runs)
end

---Runs the command on one database, unless an earlier attempt has finished it.
---@return Failure?
---@return table result
---@return Context
function Group:run_on(database, suffix, more)
  local context = { progress = SILENT, hooks = self.hooks }
  if self.finished[suffix] then return nil, self.finished[suffix], context end
  local options = list.merge(self.options, {
    source = database.source,
    source_database = database.database or false,
    origin = database.name,
    claim_suffix = suffix,
    group = self.id,
    restart = false,
  }, more)
  local failed, result =
    failure.catch(require("migrate.commands." .. (options.dry_run and "plan" or options.command)), options, context)
  self.context.wrote = self.context.wrote or context.wrote
  return failed, result, context
end

---Runs the command on the first database that answers.
function Group:run_on_first(more)
  local first_failure
  for _, database in ipairs(self.databases) do
    local failed, result, context = self:run_on(database, "#schema", more)
    if not failed then return result end
    if context.connected or not failure.is_outage(failed) then error(failed, 0) end
    first_failure = first_failure or failed
  end
  error(first_failure, 0)
end

function Group:forget(undoing)
  self:with_runs(function(runs)
    local schema, all =
      runs["#schema"], list.map(list.keys(runs), function(suffix)
        return runs[suffix]
      end)
    if undoing and all[2] and not (schema and schema:get "finished" or {}).owns_rows then
      failure.refuse("--restart cannot take back the rows that were appended", "resume without it")
    end
    if undoing and schema then resume.undo(schema) end
    if all[1] then all[1]:remove(list.pluck(all, "run")) end
  end)
end

---Has a schedule's next run read every database again, though one has failed. That one goes on where it
---stopped, unless the tables are emptied first.
function Group:forget_round()
  local adds = self.options.if_exists == "append" or self.options.if_exists == "upsert"
  self:with_runs(function(runs)
    local over = list.map(list.keys(runs), function(suffix)
      return (not adds or runs[suffix]:get "finished") and runs[suffix]
    end)
    if over[1] then over[1]:remove(list.pluck(over, "run")) end
  end)
end

local SUMMED = { "rows", "rejected", "pages", "seconds", "altered", "missing", "extra", "changed" }

local function add_result(total, result, name)
  for _, entry in ipairs(result.tables) do
    local sum = list.named(total.tables, entry.name)
      or list.extend(total.tables, {
        { name = entry.name, target = entry.target, skipped = entry.skipped },
      })[#total.tables]
    for _, field in ipairs(SUMMED) do
      sum[field] = entry[field] and entry[field] + (sum[field] or 0) or sum[field]
    end
    sum.differences = entry.differences and list.extend(sum.differences or {}, entry.differences)
  end
  for _, field in ipairs { "notes", "problems" } do
    list.extend(
      total[field],
      list.map(result[field] or {}, function(text)
        return (name and name .. ": " or "") .. text
      end)
    )
  end
  list.extend(total.not_carried, result.not_carried)
  total.todo_file, total.rejects_file =
    total.todo_file or result.todo_file, total.rejects_file or result.rejects_file
  total.repaired = total.repaired or result.repaired
end

---Creates or empties the tables, and gives the options under which the databases then fill them.
function Group:prepare(total)
  local options = self.options
  if options.restart then self:forget(true) end
  self:with_runs(function(runs)
    for suffix, ledger in pairs(runs) do
      self.finished[suffix] = ledger:get "finished"
    end
  end)
  local keeps = options.command ~= "copy" and options.if_exists == "fail"
  local schema = self:run_on_first {
    command = options.command == "sync" and "sync" or "copy",
    restart = options.command == "sync" and options.restart,
    schema_only = true,
    verify = false,
    if_exists = keeps and "append" or nil,
  }
  add_result(total, schema)
  local skipped = list.map(schema.tables, function(entry)
    return entry.skipped and entry.name
  end)
  self.alone = schema.guarded or self.target.traits.single_writer or self.target.traits.rows_only
  self.idle = options.schema_only or skipped[1] and #skipped == #schema.tables
  return {
    data_only = true,
    restart = options.command == "sync" and options.restart,
    shares_tables = true,
    owns_rows = schema.owns_rows,
    strict = false,
    if_exists = (options.if_exists == "upsert" or keeps) and "upsert" or "append",
    exclude = list.extend({}, options.exclude, skipped),
  }
end

function Group:run_all(total, more)
  local at_once = self.alone and 1 or math.min(self.options.jobs or AT_ONCE, #self.databases)
  local progress, outcomes, taken, done = self.context.progress, {}, 0, 0
  more = list.merge(more, { jobs = math.max(1, (self.options.jobs or AT_ONCE) // at_once) })
  progress:show("databases", "database", {
    {
      name = "databases",
      total = #self.databases,
      done = function()
        return done
      end,
    },
  })
  core.parallel(at_once, function()
    while taken < #self.databases and not core.stop_asked() do
      taken = taken + 1
      local database = self.databases[taken]
      outcomes[database] = { self:run_on(database, "#" .. core.hash(database.name), more) }
      done = done + 1
    end
  end, function()
    progress:tick()
  end)
  progress:hide()
  for _, database in ipairs(self.databases) do
    local failed, result = table.unpack(outcomes[database] or { { message = "the run was stopped" } })
    if not failed then add_result(total, result, database.name) end
    if failed then
      progress:say(
        ("migrate: %s: %s"):format(
          database.name,
          list.words(failed.message, failed.hint and "(" .. failed.hint .. ")")
        )
      )
    end
    table.insert(total.databases, {
      name = database.name,
      error = failed and failed.message,
      rows = not failed and list.sum(result.tables, function(entry)
        return entry.rows
      end) or nil,
    })
  end
end

---@type Command
return function(options, context)
  local began = core.clock()
  local self = setmetatable({
    options = options,
    context = context,
    hooks = hooks.load(options),
    finished = {},
    databases = find_databases(options),
    writes = options.command ~= "verify",
    id = core.hash(
      json.encode { options.command, options.table or {}, options.into or "", selection.query(options) or "" }
    ),
  }, Group)
  if options.dry_run or options.command == "plan" then return self:run_on_first { group = false } end
  local total = { tables = {}, databases = {}, notes = {}, problems = {}, not_carried = {}, phases = {} }
  local more = self.writes and self:prepare(total)
  self.alone = self.alone or options.repair
  if not self.idle then self:run_all(total, more or nil) end
  local failed = list.map(total.databases, function(database)
    return database.error and database.name
  end)
  if failed[1] then
    table.insert(
      total.problems,
      ("not done: %s; the same command fetches what is missing"):format(table.concat(failed, ", "))
    )
    if options.command == "copy" and (options.every or options.cron) and not core.stop_asked() then
      self:forget_round()
    end
  elseif self.writes then
    self:forget()
  end
  total.seconds = format.rounded(core.clock() - began)
  return total, failed[1] and 1 or total.problems[1] and 3 or 0
end
