-- The plan's steps, in order: schema, tables, (rows), indexes, foreign keys, counters, views, statistics.
local core = require "migrate.core"
local list = require "migrate.list"
local parts = require "migrate.plan.parts"

local phases = {}

local function hook_statements(plan, step)
  local hook = plan.job.hooks.ddl
  if not hook then return end
  step.sql = list.map(step.sql, function(sql)
    local changed = hook(sql, { kind = step.kind, name = step.name })
    return changed == nil and sql or changed
  end)
  for _, part in ipairs(step.parts or {}) do
    hook_statements(plan, part)
  end
end

local function add(plan, phase, steps, mapping)
  for _, step in ipairs(steps) do
    hook_statements(plan, step)
    step.mapping = mapping
    step.item = ("step:%s:%s"):format(mapping and mapping.id or "", core.hash(phase.name .. step.kind .. step.name))
    if #step.sql > 0 or step.unchecked then table.insert(phase.steps, step) end
  end
end

local function new_phase(into, name, parallel)
  table.insert(into, { name = name, parallel = parallel, steps = {} })
  return into[#into]
end

local function step_of(plan, kind, object, sql, definition)
  return {
    kind = kind,
    name = plan.target:label { schema = object.schema, name = object.final_name or object.name },
    sql = sql,
    optional = definition and true,
    definition = definition,
  }
end

local function user_steps(plan, name)
  local given = plan.job.hooks[name]
  return list.map(type(given) == "string" and { given } or given or {}, function(sql, position)
    return { kind = "hook", name = name .. " " .. position, sql = { (sql:gsub("[%s;]+$", "")) } }
  end)
end

local function object_steps(plan, wanted)
  return list.map(plan.objects, function(object)
    if not wanted(object) then return nil end
    local stopped = plan.options.command == "follow" and (object.clockwork or {}).stopped
    local step = step_of(plan, object.kind, object, stopped or object.statements, object.definition)
    step.name = object.table and plan:part_label(object.table, object) or step.name
    return step
  end)
end

local function schema_steps(plan)
  local names, placed = {}, list.extend({}, plan.views, plan.sequences, plan.objects)
  for _, mapping in ipairs(plan.mappings) do
    list.extend(placed, { mapping.target }, mapping.target.partitions)
  end
  for _, object in ipairs(placed) do
    if object.schema and object.schema ~= plan.target.default_schema then names[object.schema] = true end
  end
  return list.map(list.keys(names), function(name)
    return not plan:had("schema", { name = name })
      and { kind = "schema", name = name, sql = plan.target:create_schema(name) }
  end)
end

local function targets_with(plan, action)
  return list.map(plan.mappings, function(mapping)
    return mapping.action == action and mapping.target
  end)
end

local function copies(steps)
  return list.map(steps or {}, function(step)
    return list.merge(step)
  end)
end

---The phase that keeps existing tables' triggers and keys out of the way, and the one that brings them back.
---@param plan Planner
---@param mappings Mapping[] with `suspending` and `restoring`
---@return Phase suspending
---@return Phase restoring
function phases.suspension(plan, mappings)
  local suspending, restoring = new_phase({}, "preparation"), new_phase({}, "restoring")
  for _, mapping in ipairs(mappings) do
    add(plan, suspending, copies(mapping.suspending), mapping)
    add(plan, restoring, copies(mapping.restoring), mapping)
  end
  return suspending, restoring
end

local function before_rows(plan, suspending)
  local target, before = plan.target, {}
  local schema = new_phase(before, "schema")
  add(
    plan,
    schema,
    list.extend(
      user_steps(plan, "before"),
      schema_steps(plan),
      list.map(plan.sequences, function(item)
        return item.creates and step_of(plan, "sequence", item, target:create_sequence(item))
      end),
      object_steps(plan, function(object)
        return object.early
      end)
    )
  )
  local emptied = targets_with(plan, "truncate")
  if emptied[1] then
    add(plan, suspending, { { kind = "emptying", name = "tables", sql = target:empty_tables(emptied) } })
  end
  table.insert(before, suspending)
  local tables = new_phase(before, "tables", not plan.creation_order)
  for _, mapping in ipairs(plan.creation_order or plan.mappings) do
    local step = mapping.creates and step_of(plan, "table", mapping.target, target:create_table(mapping.target))
    add(plan, tables, { step or nil }, mapping)
    mapping.creation, mapping.definition = step, step and core.hash(table.concat(step.sql)) or nil
  end
  return before
end

local function swap_step(plan)
  local sql, replaced = {}, targets_with(plan, "replace")
  for i = #plan.views, 1, -1 do
    list.extend(sql, plan.views[i].replaces and plan.target:drop_view(plan.views[i]) or nil)
  end
  for i = #plan.objects, 1, -1 do
    sql[#sql + 1] = not plan.objects[i].early and plan.objects[i].replaces or nil
  end
  return { kind = "replacing", name = "tables", sql = list.extend(sql, replaced[1] and plan.target:swap(replaced)) }
end

local function counter_steps(plan, relation)
  return list.map(relation.columns, function(column)
    local source = column.source and column.source.identity
    if not column.identity or not column.source then return nil end
    local own, wanted = tonumber(column.identity.next), source and source.next
    if not own or wanted and tonumber(wanted) > own then column.identity.next = wanted end
    return plan.target:part_step(
      "counter",
      relation,
      column,
      table.unpack(plan.target:set_counter(column, relation))
    )
  end)
end

---The phase that has some tables' columns, and the plan's sequences, go on from the source's next numbers.
---@param plan Planner
---@param mappings Mapping[]
---@return Phase
function phases.counters(plan, mappings)
  local counters = new_phase({}, "counters", true)
  for _, mapping in ipairs(mappings) do
    if mapping.action ~= "skip" then add(plan, counters, counter_steps(plan, mapping.target), mapping) end
  end
  add(
    plan,
    counters,
    list.map(plan.sequences, function(sequence)
      local sql = sequence.next and plan.target:set_sequence(sequence)
      return sql and step_of(plan, "next value", sequence, sql, sql[1])
    end)
  )
  return counters
end

---The routines and the like come before the views, but one that needs views follows the last of those.
local function view_and_routine_steps(plan)
  local last_view = {}
  for _, view in ipairs(plan.views) do
    for _, drop in ipairs(view.dependents or {}) do
      last_view[drop] = view
    end
  end
  local function after(view)
    return object_steps(plan, function(object)
      return not object.early and not object.table and last_view[object.drop or object.replaces or false] == view
    end)
  end
  local steps = after(nil)
  for _, view in ipairs(plan.views) do
    local step = step_of(plan, "view", view, plan.target:create_view(view), view.definition)
    list.extend(steps, { step }, view.dependents and after(view))
  end
  return steps
end

local function after_swap(plan, after, restoring)
  local target = plan.target
  local keys, checks = new_phase(after, "foreign keys"), new_phase(after, "validation", true)
  table.insert(after, restoring)
  table.insert(after, phases.counters(plan, plan.mappings))
  local objects = new_phase(after, "views and routines")
  local statistics = new_phase(after, "statistics", true)
  for _, mapping in ipairs(plan.mappings) do
    local relation = mapping.target
    if mapping.creates then
      local adding, checking = target:foreign_key_steps(relation)
      add(plan, keys, adding, mapping)
      add(plan, checks, checking, mapping)
      add(plan, objects, target:finishing_steps(relation), mapping)
    end
    if mapping.action ~= "skip" and not plan.options.schema_only then
      add(plan, statistics, { step_of(plan, "statistics", relation, target:analyze(relation), "") }, mapping)
    end
  end
  add(
    plan,
    objects,
    list.extend(
      view_and_routine_steps(plan),
      object_steps(plan, function(object)
        return not object.early and object.table
      end)
    )
  )
end

---Sets the plan's `before` and `after`.
---@param plan Planner
function phases.build(plan)
  local suspending, restoring = phases.suspension(plan, plan.mappings)
  plan.before, plan.after = before_rows(plan, suspending), {}
  local indexes = new_phase(plan.after, "indexes", true)
  for _, mapping in ipairs(plan.target.traits.rows_only and {} or plan.mappings) do
    add(plan, indexes, mapping.creates and plan.target:index_steps(mapping.target) or {}, mapping)
  end
  add(plan, new_phase(plan.after, "replacing"), { swap_step(plan) })
  if not plan.target.traits.rows_only then
    parts.as_swapped(plan, function()
      after_swap(plan, plan.after, restoring)
    end)
  end
  add(plan, new_phase(plan.after, "hooks"), user_steps(plan, "after"))
end

---The statements that take back what the plan does to the target, as far as that is possible.
---@param plan Planner
---@return string[] all
---@return string[] passing those that drop tables with passing names
function phases.undoing(plan)
  local target, undo = plan.target, {}
  local function backwards(items, statements)
    for i = #items, 1, -1 do
      list.extend(undo, statements(items[i]) or nil)
    end
  end
  local function together(statements, relations)
    return relations[1] and statements(target, relations, true) or {}
  end
  backwards(plan.views, function(view)
    return not view.replaces and target:drop_view(view)
  end)
  backwards(plan.objects, function(object)
    return not object.early and not object.table and { object.drop or nil }
  end)
  local passing = together(target.drop_tables, targets_with(plan, "replace"))
  list.extend(
    undo,
    together(target.drop_tables, targets_with(plan, "create")),
    passing,
    together(target.empty_tables, list.extend(targets_with(plan, "fill"), targets_with(plan, "truncate")))
  )
  backwards(plan.objects, function(object)
    return object.early and { object.drop or nil }
  end)
  backwards(plan.sequences, function(sequence)
    return sequence.creates and target:drop_sequence(sequence)
  end)
  return undo, passing
end

return phases
