-- From the source's schema to a plan, in two stages: the names, by which a run finds its ledger, and the
-- rest.
local Planner = require "migrate.plan.planner"
local columns = require "migrate.plan.columns"
local existing = require "migrate.plan.existing"
local failure = require "migrate.failure"
local list = require "migrate.list"
local objects = require "migrate.plan.objects"
local parts = require "migrate.plan.parts"
local phases = require "migrate.plan.phases"
local place = require "migrate.plan.placement"

local planning = {}

---@param job Job with its schema read
---@return Planner
function planning.begin(job)
  local plan = Planner.new(job)
  for _, glob in ipairs(job.source.unmatched or {}) do
    plan:note(("--exclude %s matches nothing"):format(glob))
  end
  place(plan)
  columns.apply_casts(plan)
  return plan
end

local function define_tables(plan, relations)
  for _, relation in ipairs(relations) do
    local source = relation.source
    relation.comment = source.comment
    if plan.like and not source.was_view then
      relation.native, relation.partitioning = source.native, source.partitioning
    end
    if source.partitioning and not plan.like then
      plan:omit(
        "partitioning",
        plan.source:label(source),
        "its rows are copied into one table",
        source.partitioning
      )
    end
    columns.define(plan, relation)
  end
  parts.outline(plan, relations)
  plan.target:adapt(relations, plan)
  for _, relation in ipairs(plan.target.traits.rows_only and {} or relations) do
    columns.complete(plan, relation)
    parts.complete(plan, relation)
  end
end

local function choose_columns(plan, mapping)
  mapping.columns = list.filter(mapping.source.columns, function(column)
    return column.target and not column.target.generated
  end)
  local loaded = list.set(mapping.columns)
  local function whole(key)
    return key and #list.filter(key, function(column)
      return loaded[column]
    end) == #key and key or nil
  end
  local source, target_key = mapping.source, mapping.target.key
  mapping.key, mapping.key_is_unique = whole(source.key), source.key_is_unique
  if mapping.action ~= "upsert" then return end
  local own = target_key and list.pluck(target_key, "source")
  mapping.key = not source.key_is_unique and mapping.key
    or own and #own == #target_key and whole(own)
    or mapping.key
    or failure.refuse(("%s has no key to upsert by"):format(mapping.name), "name one with --key")
  if plan.target.traits.rows_only then failure.refuse("files cannot be upserted", "use append or replace") end
end

-- No copy carries accounts, so what is theirs does not make one incomplete.
local OF_ACCOUNTS = list.set "privileges ownership"

local function refuse_if_strict(plan)
  local missed = list.join(plan.options.strict and plan.not_carried or {}, "; ", function(object)
    return not OF_ACCOUNTS[object.kind] and ("%s %s (%s)"):format(object.kind, object.name, object.reason)
  end)
  if missed == "" then return end
  failure.refuse(
    "--strict: not everything can be carried: " .. missed,
    "leave those out with --exclude or a --script, or go on without --strict"
  )
end

---Decides each table's action, and matches the tables that the target has.
---@param plan Planner
---@param ledger? Ledger
function planning.match(plan, ledger)
  local job, record = plan.job, ledger and ledger.record
  plan.resumed, plan.answers = record ~= nil, record and record.answers or {}
  existing.decide(plan, job.control, function(mapping)
    return record and ledger:get("table:" .. mapping.id)
  end)
  local present = list.filter(plan.mappings, function(mapping)
    return not mapping.creates and mapping.action ~= "absent"
  end)
  existing.adopt(plan, job.control, present)
  for _, mapping in ipairs(present) do
    choose_columns(plan, mapping)
  end
end

---Asks the target how to keep a table's triggers and foreign keys out of the way.
---@param plan Planner
---@param mapping Mapping
function planning.suspend(plan, mapping)
  mapping.suspending, mapping.restoring = plan.target:suspend(plan.job.control, mapping.target, mapping.objects)
end

---Has the target refuse the columns, of types that the plan did not choose, whose values it would alter.
---@param plan Planner
---@param mapping Mapping
function planning.check_columns(plan, mapping)
  for _, column in ipairs(mapping.columns) do
    if column.cast or not mapping.creates then plan.target:check_column(mapping.target, column.target) end
  end
end

---Completes a plan.
---@param plan Planner
---@param ledger? Ledger of the run, which may be one that is resumed
---@param thorough boolean whether to scan for rare values now, and not to wait until one turns up
function planning.finish(plan, ledger, thorough)
  local record, options = ledger and ledger.record or {}, plan.options
  -- Rows that come in another run could not have the tables planned again.
  plan.thorough = thorough or record.thorough or plan.target.starts_over or options.schema_only
  plan.refused = record.refused or {}
  planning.match(plan, ledger)
  columns.check_casts(plan)
  local created = list.filter(plan.mappings, function(mapping)
    return mapping.creates
  end)
  plan.source:examine(plan.job.readers, list.pluck(created, "source"), plan.thorough, plan)
  local whole = not options.data_only and not plan.target.traits.rows_only
  plan.sequences = plan.target.traits.rows_only and {} or objects.sequences(plan)
  define_tables(plan, list.pluck(created, "target"))
  plan.views = whole and objects.views(plan) or {}
  plan.objects = whole and objects.native(plan) or {}
  for _, mapping in ipairs(plan.mappings) do
    local recorded = plan.resumed and ledger:get("table:" .. mapping.id)
    if mapping.creates then choose_columns(plan, mapping) end
    if mapping.action ~= "skip" and not options.schema_only then planning.check_columns(plan, mapping) end
    if mapping.action == "replace" then parts.stage(plan, mapping.target) end
    if recorded then
      mapping.suspending, mapping.restoring = recorded.suspending, recorded.restoring
    elseif not mapping.creates and mapping.action ~= "skip" and not options.schema_only then
      planning.suspend(plan, mapping)
    end
  end
  refuse_if_strict(plan)
  phases.build(plan)
end

return planning
