-- What to do about the tables that the target has already.
local failure = require "migrate.failure"
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local selection = require "migrate.plan.selection"

local existing = {}

local TABLE, TABLE_OR_VIEW = list.set "table", list.set "table view"

local function listing(plan, mappings)
  local names = list.map(mappings, function(mapping)
    return plan.target:label(mapping.target)
  end)
  return table.concat(names, ", ", 1, math.min(#names, 5))
    .. (#names > 5 and (" and %d more"):format(#names - 5) or "")
end

local function having(plan, action)
  return list.filter(plan.mappings, function(mapping)
    return mapping.action == action
  end)
end

local function choose_action(plan, mapping)
  local options, found = plan.options, plan:find(mapping.target, TABLE)
  if not found and plan:find(mapping.target, TABLE_OR_VIEW) then
    failure.refuse(
      ("%s is a view in the target"):format(plan.target:label(mapping.target)),
      "drop it, or leave the table out with --exclude"
    )
  end
  if options.command == "verify" then return found and "compare" or "absent" end
  if found and options.presets and options.presets[mapping.id] then return options.presets[mapping.id] end
  if not found then return options.data_only and "absent" or "create" end
  return options.if_exists == "fail" and options.data_only and "fill" or options.if_exists
end

local function refuse_conflicts(plan, connection)
  local absent, failing = having(plan, "absent"), having(plan, "fail")
  if absent[1] and plan.options.command ~= "verify" then
    failure.refuse(
      "--data-only needs tables that the target lacks: " .. listing(plan, absent),
      "create them first with --schema-only, or with the script that plan prints"
    )
  elseif failing[1] then
    failure.refuse(
      ("the target, %s, already has %s %s"):format(
        plan.target.display,
        failing[2] and "the tables" or "the table",
        listing(plan, failing)
      ),
      "choose --if-exists skip, append, upsert, truncate or replace, or --data-only"
    )
  elseif plan.options.data_only and plan.options.if_exists == "replace" then
    failure.refuse("--data-only cannot replace tables", "use --if-exists truncate")
  end
  local candidates = list.extend(having(plan, "fill"), having(plan, "append"))
  local have_rows = candidates[1] and plan.target:have_rows(connection, list.pluck(candidates, "target"))
  local full = list.map(candidates, function(mapping, i)
    if not have_rows[i] and not plan.options.shares_tables then mapping.action = "fill" end
    return have_rows[i] and mapping.action == "fill" and mapping
  end)
  if full[1] then
    failure.refuse(
      "--data-only fills empty tables, but these have rows: " .. listing(plan, full),
      "add --if-exists skip, append, upsert or truncate"
    )
  end
end

local function refuse_dependents(plan, connection)
  local emptied = list.extend(having(plan, "replace"), having(plan, "truncate"))
  local actions = {}
  for _, mapping in ipairs(emptied) do
    actions[lookup.id(mapping.target)] = mapping.action
  end
  for _, view in ipairs(plan.options.if_exists == "replace" and plan.schema.views or {}) do
    actions[lookup.id(view.target)] = "replace"
  end
  for _, object in ipairs(plan.options.if_exists == "replace" and plan.like and plan.schema.objects or {}) do
    local id = lookup.id(object)
    actions[id] = actions[id] or not object.early and not object.table and "renew" or nil
  end
  for _, dependent in ipairs(emptied[1] and plan.target:dependents(connection) or {}) do
    local action = actions[lookup.id(dependent.on)]
    if
      action
      and action ~= "renew"
      and not actions[lookup.id(dependent)]
      and (dependent.kind == "table" or action == "replace")
    then
      failure.refuse(
        ("cannot %s %s: the %s %s depends on it"):format(
          action,
          plan.target:label(dependent.on),
          dependent.kind,
          plan.target:label(dependent)
        ),
        "select that too, drop it first, or use --if-exists upsert"
      )
    end
  end
end

---Sets each mapping's `action`, and refuses what would harm the target.
---@param plan Planner
---@param connection? Connection
---@param recorded fun(mapping: Mapping): table? a resumed run's entry
function existing.decide(plan, connection, recorded)
  if connection then plan:survey(plan.target:names(connection)) end
  for _, mapping in ipairs(plan.mappings) do
    local found = plan:find(mapping.target, TABLE)
    mapping.action = (recorded(mapping) or {}).action or choose_action(plan, mapping)
    if found and mapping.action ~= "create" then mapping.target.name = found.name end
  end
  if connection and not plan.resumed then
    refuse_conflicts(plan, connection)
    refuse_dependents(plan, connection)
  end
  plan.replaced = {}
  for _, mapping in ipairs(plan.mappings) do
    mapping.creates = mapping.action == "create" or mapping.action == "replace"
    plan.replaced[lookup.id(mapping.target)] = mapping.action == "replace"
  end
end

local function match_columns(plan, mapping, found)
  for _, column in ipairs(mapping.source.columns) do
    local match = lookup.column(found, column.target.name)
    if (not match or match.source) and mapping.action ~= "skip" then
      failure.refuse(
        ("the target's table %s has no column %s"):format(plan.target:label(found), column.target.name),
        "add it, leave it out with --columns, or use --if-exists replace"
      )
    end
    if match then
      match.source, match.like, match.table = column, column.target.like, found
    end
    column.target = match
  end
  local unfilled = mapping.action ~= "skip"
    and mapping.action ~= "compare"
    and list.find(found.columns, function(column)
      return not (column.source or column.nullable or column.default or column.identity or column.generated)
    end)
  if unfilled then
    failure.refuse(
      ("the target's column %s.%s is NOT NULL, and nothing fills it"):format(
        plan.target:label(found),
        unfilled.name
      ),
      "give it a default, or add the column in a --script"
    )
  end
end

---Replaces the mappings' targets by the tables as the target's catalog has them, with columns matched by
---name.
---@param plan Planner
---@param connection Connection
---@param mappings Mapping[]
function existing.adopt(plan, connection, mappings)
  if #mappings == 0 then return end
  local catalog = plan.target:catalog(
    connection,
    list.map(mappings, function(mapping)
      return { schema = mapping.target.schema, name = mapping.target.name, kind = "table" }
    end)
  )
  local by_id, objects = {}, {}
  for _, relation in ipairs(catalog.tables) do
    by_id[lookup.id(relation)] = relation
  end
  for _, object in ipairs(catalog.objects) do
    local owner = object.table and lookup.id(object.table)
    if owner then list.add_under(objects, owner, object) end
  end
  for _, mapping in ipairs(mappings) do
    local found = by_id[lookup.id(mapping.target)]
      or failure.refuse(
        ("the target's table %s is gone"):format(plan.target:label(mapping.target)),
        "begin again with --restart"
      )
    match_columns(plan, mapping, found)
    found.existed = true
    found.source, found.like, found.key = mapping.source, plan.like, selection.natural_key(found)
    mapping.target, mapping.source.target, mapping.objects = found, found, objects[lookup.id(found)] or {}
  end
end

return existing
