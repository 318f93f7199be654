-- Columns whose type is the row of another table, or a domain, composite or range that holds one, between two
-- PostgreSQL servers. That table must be there first, and must stay.
local failure = require "migrate.failure"
local list = require "migrate.list"
local lookup = require "migrate.lookup"

local row_types = {}

---The names of the relations whose rows a source's column holds.
local function held_by(column)
  local native = not column.cast and column.native or {}
  return native.row_of and { native.row_of } or native.rows_of or {}
end

local function selected(planner, name)
  return planner:translation().find_relation(name.schema, name.name)
end

---The mappings, each after those whose rows its columns hold.
local function creation_order(planner)
  local by_source, seen, ordered = {}, {}, {}
  local function visit(mapping)
    if not mapping or seen[mapping] then return end
    seen[mapping] = true
    for _, column in ipairs(mapping.source.columns) do
      for _, name in ipairs(held_by(column)) do
        visit(by_source[selected(planner, name) or false])
      end
    end
    ordered[#ordered + 1] = mapping
  end
  for _, mapping in ipairs(planner.mappings) do
    by_source[mapping.source] = mapping
  end
  for _, mapping in ipairs(planner.mappings) do
    visit(mapping)
  end
  return ordered
end

---Why the target will not have the type when it is needed, and a way out.
local function obstacle(planner, name, nested)
  local relation = selected(planner, name)
  local mapping = list.find(planner.mappings, function(candidate)
    return candidate.source == relation
  end)
  if mapping and nested and lookup.id(mapping.target) ~= lookup.id(name) then
    return "which is moved or renamed", "keep its name and schema"
  end
  if mapping then return mapping.action == "replace" and "which is replaced", "use --if-exists truncate" end
  if relation then return "a view, which is created after the tables", "leave the table out with --exclude" end
  return planner.job.control and not planner:had("table", name) and "which the target lacks", "select that too"
end

---Has each type or routine that a column needs between two tables created with the first table that needs it.
local function share_out(planner)
  for _, mapping in ipairs(planner.creation_order) do
    local needed = {}
    for _, column in ipairs(mapping.creates and mapping.source.columns or {}) do
      list.extend(needed, not column.cast and (column.native or {}).made_of or nil)
    end
    needed = list.set(needed)
    mapping.target.preceding = next(needed)
      and list.map(planner.schema.objects, function(object, position)
        if object.early or not needed[object.definition] then return nil end
        object.early, object.with_table = true, not planner:had(object.kind, object)
        return object.with_table and list.merge(object, { position = position })
      end)
  end
end

---Refuses a column that holds rows which the target will not know, and orders the tables otherwise.
---@param column Column of the target
---@param planner Planner
---@return string? native_type if it is a table's row, or an array of them
function row_types.native_type(column, planner)
  local source = column.source
  local own = (source.native or {}).row_of
  for _, name in ipairs(held_by(source)) do
    local cause, way_out = obstacle(planner, name, not own)
    if cause then
      local label = planner:part_label(column.table.source, source)
      failure.refuse(
        ("the type of %s %s the row of %s, %s"):format(
          label,
          own and "is" or "holds",
          planner.source:label(name),
          cause
        ),
        ("%s, or keep its text with --cast %s=text"):format(way_out, label)
      )
    end
    if not planner.creation_order then
      planner.creation_order = creation_order(planner)
      share_out(planner)
    end
  end
  return own
    and planner.target:qualify((selected(planner, own) or {}).target or own) .. source.native_type:match "[][]*$"
end

---@param relation Relation
---@return string[] statements that create what comes with the table
function row_types.creating(relation)
  return list.extend({}, table.unpack(list.pluck(relation.preceding or {}, "statements")))
end

---What stands between tables keeps them from being dropped together.
---@param dialect Dialect
---@param relations Relation[]
---@return string[] statements that drop it, and first the columns that use it
function row_types.dropping(dialect, relations)
  local statements, objects = {}, {}
  for _, relation in ipairs(relations) do
    for _, column in ipairs(relation.preceding and relation.columns or {}) do
      statements[#statements + 1] = (column.native or {}).made_of
          and ("ALTER TABLE IF EXISTS %s DROP IF EXISTS %s"):format(
            dialect:qualify(relation),
            dialect:quote_name(column.name)
          )
        or nil
    end
    list.extend(objects, relation.preceding)
  end
  table.sort(objects, function(a, b)
    return a.position > b.position
  end)
  return list.extend(statements, list.pluck(objects, "drop"))
end

return row_types
