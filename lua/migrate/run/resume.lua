-- Beginning a run, finding it again, and giving it up.
local Ledger = require "migrate.run.ledger"
local Marks = require "migrate.run.marks"
local core = require "migrate.core"
local failure = require "migrate.failure"
local json = require "migrate.json"
local list = require "migrate.list"
local phases = require "migrate.plan.phases"

local resume = {}

-- What decides which rows go where. The other options may change between attempts.
local SETTINGS = { "where", "columns", "names", "if_exists", "schema_only", "data_only", "key", "per_table" }

local function settings_of(job)
  local settings = { query = json.encode(job.query or false) }
  for _, name in ipairs(SETTINGS) do
    settings[name] = json.encode(job.options[name] or false)
  end
  return settings
end

local function shape_of(relation)
  local others = { relation.primary_key and relation.primary_key.columns or {} }
  for _, part in ipairs(list.extend({}, relation.indexes, relation.foreign_keys, relation.checks)) do
    others[#others + 1] = list.words(part.name, part.expression, part.parts and json.encode(part.parts))
  end
  return {
    columns = list.map(relation.columns, function(column)
      return column.name .. " " .. column.native_type
    end),
    others = core.hash(json.encode(others)),
  }
end

---Planning restates some keys and checks, so a table's shape is taken once, before that.
local function first_shape(mapping)
  mapping.shape = mapping.shape or shape_of(mapping.source)
  return mapping.shape
end

local function first_lacking(items, others)
  local present = list.set(others)
  return list.find(items, function(item)
    return not present[item]
  end)
end

local function table_difference(mapping, entry)
  if not entry or entry.name ~= mapping.name then return ("did not include the table %s"):format(mapping.name) end
  local shape = first_shape(mapping)
  local added, lost = first_lacking(shape.columns, entry.columns), first_lacking(entry.columns, shape.columns)
  local reordered = table.concat(shape.columns) ~= table.concat(entry.columns)
  return added and ("found no column `%s` in %s"):format(added, mapping.name)
    or lost and ("found a column `%s` in %s, which is gone"):format(lost, mapping.name)
    or reordered and "found another order of columns in " .. mapping.name
    or shape.others ~= entry.others and "found other keys, indexes or checks on " .. mapping.name
    or nil
end

local function settings_difference(job, record)
  if record.command ~= job.options.command then return "is a " .. record.command end
  if record.identity ~= job.source.identity and record.source ~= job.source.display then
    return ("has another source, %s"):format(record.source)
  end
  local settings = settings_of(job)
  for _, name in ipairs(list.keys(settings)) do
    local was = record.settings[name] or "false"
    if was ~= settings[name] then
      return (was == "false" and "had no --%s" or was == "true" and "had --%s" or "had --%s %s"):format(
        name:gsub("_", "-"),
        was
      )
    end
  end
end

local function difference(plan, ledger)
  local record = ledger.record
  local other = settings_difference(plan.job, record)
  if other then return other end
  for _, mapping in ipairs(plan.mappings) do
    local found = table_difference(mapping, ledger:get("table:" .. mapping.id))
    if found then return found end
  end
  local lost = first_lacking(record.claims, resume.claims(plan))
  return lost and ("included the table %s as well"):format(ledger:get("table:" .. lost:match "^%x+").name)
end

local function refuse(what)
  failure.refuse(
    "an unfinished run on these tables " .. what,
    "resume it with its own options and source, or discard its work with --restart"
  )
end

---Refuses if a run has another command, source or options than the job.
---@param job Job
---@param record Record
function resume.check_settings(job, record)
  local found = settings_difference(job, record)
  if found then refuse(found) end
end

---@param plan Planner
---@return string[]
function resume.claims(plan)
  return list.map(plan.mappings, function(mapping)
    return mapping.id .. (plan.options.claim_suffix or "")
  end)
end

local function execute_all(connection, statements)
  for _, sql in ipairs(statements) do
    local failed = failure.catch(connection.execute, connection, sql)
    if failed and failure.is_passing(failed) then error(failed, 0) end
  end
end

---Forgets a run, after dropping its passing tables and bringing back the triggers and keys that it suspended.
---@param ledger Ledger locked
---@param statements? string[] to run first
function resume.abandon(ledger, statements)
  execute_all(ledger.connection, statements or ledger.record.passing or {})
  for _, item in ipairs(ledger:named "table:") do
    for _, step in ipairs(ledger:get(item).restoring or {}) do
      execute_all(ledger.connection, step.sql)
    end
  end
  ledger:remove()
end

---Takes back what a run has done to the target, and leaves its record.
---@param ledger Ledger
function resume.undo(ledger)
  execute_all(ledger.connection, ledger.record.undo)
end

---Takes back what a run has done, and forgets it.
---@param ledger Ledger locked
function resume.discard(ledger)
  for _, item in ipairs(ledger:named "table:") do
    local entry = ledger:get(item)
    if entry.action == "append" and ledger:named("page:" .. item:sub(7))[1] then
      failure.refuse(
        ("--restart cannot take back the rows that were appended to %s"):format(entry.target),
        "resume without it, or delete those rows and run `migrate state clear`"
      )
    end
  end
  ledger:update { discarding = true }
  resume.abandon(ledger, ledger.record.undo)
end

---Refuses a plan that does not continue a recorded run.
---@param plan Planner
---@param ledger Ledger
function resume.check(plan, ledger)
  local found = difference(plan, ledger)
  if found then refuse(found) end
end

---The run that a plan continues, or a new one, locked.
---@param plan Planner as `planning.begin` leaves it
---@return Ledger
function resume.open(plan)
  local job = plan.job
  local ledger = Ledger.open(job.target, job.control, resume.claims(plan))
  local record = ledger.record
  if
    record and (record.discarding or record.command == "verify" or job.options.restart and not job.context.began)
  then
    resume.discard(ledger)
    job.context.wrote = true
    return resume.open(plan)
  end
  if record then resume.check(plan, ledger) end
  for _, mapping in ipairs(plan.mappings) do
    first_shape(mapping)
  end
  return ledger
end

---The run that a plan would continue, without its lock; nil if the plan is of a new one.
---@param plan Planner
---@return Ledger?
function resume.peek(plan)
  local ledger = Ledger.find(plan.target, plan.job.control, resume.claims(plan))
  return ledger.record and not difference(plan, ledger) and ledger or nil
end

local function entry_of(plan, mapping)
  return list.merge(first_shape(mapping), {
    name = mapping.name,
    action = mapping.action,
    definition = mapping.definition,
    target = plan.target:label {
      schema = mapping.target.schema,
      name = mapping.target.final_name or mapping.target.name,
    },
    suspending = mapping.suspending,
    restoring = mapping.restoring,
  })
end

---Records a new run.
---@param plan Planner
---@param ledger Ledger
---@param mappings Mapping[]
---@param fields? table more for its record
function resume.begin(plan, ledger, mappings, fields)
  local job, items = plan.job, {}
  for _, mapping in ipairs(mappings) do
    items["table:" .. mapping.id] = entry_of(plan, mapping)
  end
  if job.options.command ~= "sync" then Marks.yield(job, mappings) end
  job.context.began = true
  ledger:begin(
    list.merge({
      command = job.options.command,
      source = job.source.display,
      token = false,
      group = job.options.group or nil,
      identity = job.source.identity,
      settings = settings_of(job),
      claims = resume.claims(plan),
    }, fields),
    items
  )
  job.context.wrote = true
end

---Drops a table that the plan now defines otherwise, as after a new --cast, so that it is copied afresh.
local function redefine(plan, ledger, mapping)
  if ledger:get "sealed" then refuse(("has copied all rows, and defined %s otherwise"):format(mapping.name)) end
  local changes = {}
  for _, kind in ipairs { "page:", "paging:", "step:", "mended:" } do
    for _, item in ipairs(ledger:named(kind .. mapping.id)) do
      changes[item] = false
    end
  end
  -- In this order, a kill at any point leaves a table that is dropped again.
  ledger:put(
    list.merge(changes, { ["table:" .. mapping.id] = list.merge(entry_of(plan, mapping), { definition = "" }) })
  )
  ledger:put({ ["table:" .. mapping.id] = entry_of(plan, mapping) }, plan.target:drop_tables { mapping.target })
end

local function refuse_volatile(plan)
  for _, mapping in ipairs(plan.options.schema_only and {} or plan.mappings) do
    if mapping.action == "append" and mapping.target.volatile then
      failure.refuse(
        ("the target's table %s has no transactions, so a resumed append could repeat rows"):format(
          mapping.target.name
        ),
        "give it an engine that has them, or use --if-exists upsert"
      )
    end
  end
end

local function refuse_emptied(plan, ledger)
  local filled = list.filter(plan.mappings, function(mapping)
    local first = ledger:get(("page:%s:1"):format(mapping.id))
    return first and first.rows > 0 and mapping.action ~= "replace"
  end)
  local gone = list.find(filled, function(mapping)
    return not plan:find(mapping.target)
  end)
  local have_rows = not gone
    and filled[1]
    and plan.target:have_rows(ledger.connection, list.pluck(filled, "target"))
  for i, mapping in ipairs(filled) do
    if mapping == gone or have_rows and not have_rows[i] then
      refuse(("had filled %s, whose rows are gone"):format(mapping.name))
    end
  end
end

---Records a finished plan as a new run, or brings the recorded run in line with it.
---@param plan Planner
---@param ledger Ledger
function resume.adopt(plan, ledger)
  local undo, passing = phases.undoing(plan)
  if not ledger.record then
    refuse_volatile(plan)
    return resume.begin(
      plan,
      ledger,
      plan.mappings,
      { answers = plan.answers, thorough = plan.thorough, undo = undo, passing = passing }
    )
  end
  if ledger:get "sealed" then refuse_emptied(plan, ledger) end
  for _, mapping in ipairs(plan.mappings) do
    local created = mapping.creates and not ledger:get "sealed" and ledger:get(mapping.creation.item)
    local gone = created and not plan:find(mapping.target)
    if gone or ledger:get("table:" .. mapping.id).definition ~= mapping.definition then
      redefine(plan, ledger, mapping)
    end
  end
  plan.job.context.began, plan.job.context.wrote = true, true
  if json.encode(undo) ~= json.encode(ledger.record.undo) then ledger:update { undo = undo, passing = passing } end
end

return resume
