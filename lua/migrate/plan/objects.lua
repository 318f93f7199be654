-- Everything that is not a table: sequences, views, and what only a like engine can recreate.
local failure = require "migrate.failure"
local list = require "migrate.list"
local lookup = require "migrate.lookup"

local objects = {}

local function replacing(plan)
  return plan.options.if_exists == "replace"
end

local function language(plan)
  return plan.source.flavor or plan.source.name
end

---Completes the target's sequences. Those to be created get `creates`.
---@param plan Planner
---@return Sequence[]
function objects.sequences(plan)
  return list.map(plan.schema.sequences, function(source)
    local sequence, name = source.target, plan.source:label(source)
    if source.absorbed and not plan.like then
      source.target = nil
      return nil
    elseif not sequence then
      return not plan.options.data_only
        and plan:omit(
          "sequence",
          name,
          plan.target.name .. " has no sequences",
          plan.source:create_sequence(list.merge(source, { start = source.next }))[1]
        )
    elseif not source.next then
      plan:omit("next value", name, "this account may not read it")
    end
    for _, field in ipairs { "next", "step", "start", "min", "max", "cycle" } do
      sequence[field] = source[field]
    end
    sequence.native = plan.like and source.native or nil
    sequence.creates = not plan:had("sequence", sequence)
    if sequence.creates then return not plan.options.data_only and sequence end
    return plan.options.if_exists ~= "skip" and sequence
  end)
end

local function in_dependency_order(plan)
  local translate, find = require "migrate.sql.translate", plan:translation().find_relation
  local ordered, seen = {}, {}
  local bound = list.filter(plan.schema.objects, function(object)
    return object.relations
  end)
  local function visit(view)
    if seen[view] or view.kind ~= "view" then return end
    seen[view] = true
    local references = view.query and translate.references(view.query, plan.source) or {}
    for _, routine in ipairs(view.query and bound or {}) do
      if view.query:find(routine.name, 1, true) then list.extend(references, routine.relations) end
    end
    for _, reference in ipairs(references) do
      local used = find(reference.schema, reference.name)
      if used then visit(used) end
    end
    ordered[#ordered + 1] = view
  end
  for _, view in ipairs(plan.schema.views) do
    visit(view)
  end
  return ordered
end

local function translate_view(plan, source)
  if not source.query or source.query == "" then return nil, "this account may not see its definition" end
  return require("migrate.sql.translate").query(source.query, plan:translation(source))
end

---The views to create, in order. Those that the target has and that are replaced get `replaces`.
---@param plan Planner
---@return Relation[]
function objects.views(plan)
  if #plan.schema.views == 0 then return {} end
  return list.map(in_dependency_order(plan), function(source)
    local view, name = source.target, plan.source:label(source)
    view.replaces = plan:had("view", view)
    if plan:had("table", view) or view.replaces and plan.options.if_exists == "fail" then
      failure.refuse(
        ("the target already has %s, which is a view in the source"):format(plan.target:label(view)),
        "leave it out with --exclude" .. (view.replaces and ", or choose --if-exists skip or replace" or "")
      )
    elseif view.replaces and not replacing(plan) then
      return nil
    end
    local query, reason = translate_view(plan, source)
    view.definition = source.definition or source.query and plan.source:create_view(source)[1]
    view.query, view.comment, view.native = query, source.comment, plan.like and source.native or nil
    if query then
      plan:note_translation(reason, name)
      if source.rules and not plan.like then
        plan:omit("view options", name, "they are written for " .. language(plan), source.rules)
      end
      return view
    end
    source.target = nil
    plan:omit("view", name, reason, view.definition)
  end)
end

local function is_moved(plan, relation)
  local target = relation.target
  local same_schema = target.schema == relation.schema
  return not same_schema
    or (target.final_name or target.name) ~= relation.name
    or relation.narrowed
    or plan.options.names ~= "keep" and list.find(relation.columns, function(column)
      return not column.target or column.target.name ~= column.name
    end)
    or list.find(relation.columns, function(column)
      return column.rename
    end)
end

local function obstacle(plan, object, owner)
  if not object.statements then return object.reason or "it cannot be recreated" end
  if not plan.like then return "it is written for " .. language(plan) end
  if object.early then return nil end
  if owner and not owner.target then return "its view is not carried" end
  if plan.any_moved == nil then
    plan.any_moved = list.find(plan.schema.tables, function(relation)
      return is_moved(plan, relation)
    end) or false
  end
  return plan.any_moved and "its text names tables or columns that are renamed or left out" or nil
end

---An object that the target has. It is not this run's to take back, so its `drop` becomes `replaces`.
local function renewed(plan, object)
  local statements = replacing(plan) and plan.target:renew(object, plan)
  if statements then
    return list.merge(object, { statements = statements, drop = false, replaces = object.drop })
  end
  plan:note_for("the target has these already, and they stay as they are", plan.source:label(object))
end

---The triggers, routines, types and the like to create, in the source's order.
---@param plan Planner
---@return NativeObject[]
function objects.native(plan)
  local owners, created = {}, {}
  for _, relation in ipairs(list.extend({}, plan.schema.tables, plan.schema.views)) do
    owners[lookup.id(relation)] = relation
  end
  for _, mapping in ipairs(plan.mappings) do
    created[mapping.source] = mapping.creates
  end
  for _, view in ipairs(plan.schema.views) do
    if view.target and not view.target.query then created[view] = false end
  end
  return list.map(plan.schema.objects, function(object)
    local owner = object.table and owners[lookup.id(object.table)]
    if object.with_table or object.inline and plan.like then return false end
    if object.table and (not owner or created[owner] == false) then return false end
    local reason = obstacle(plan, object, owner)
    if reason and not (object.absorbed and not plan.like) then
      plan:omit(
        object.kind,
        owner and plan:part_label(owner, object) or plan.source:label(object),
        reason,
        object.definition
      )
    end
    local carried = not reason
      and ((owner or not plan:had(object.kind, object)) and object or renewed(plan, object))
    for _, name in ipairs(carried and object.relations or {}) do
      local used = (owners[lookup.id(name)] or {}).target or {}
      used.dependents = list.extend({ object.drop }, used.dependents)
    end
    return carried
  end)
end

return objects
