-- Columns whose type is the row of another table, between two PostgreSQL servers. That table must be there
-- first, and must stay.
local failure = require "migrate.failure"
local list = require "migrate.list"

local row_types = {}

---The selected table or view whose rows a source's column holds.
local function relation_of(planner, column)
  local name = not column.cast and (column.native or {}).row_of
  return name and planner:translation().find_relation(name.schema, name.name)
end

---The mappings, each after those whose rows its columns hold.
local function creation_order(planner)
  local by_source, seen, ordered = {}, {}, {}
  local function visit(mapping)
    if not mapping or seen[mapping] then return end
    seen[mapping] = true
    for _, column in ipairs(mapping.source.columns) do
      visit(by_source[relation_of(planner, column) or false])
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
local function obstacle(planner, name, relation)
  local mapping = list.find(planner.mappings, function(candidate)
    return candidate.source == relation
  end)
  if mapping then return mapping.action == "replace" and "which is replaced", "use --if-exists truncate" end
  if relation then return "a view, which is created after the tables", "leave the table out with --exclude" end
  return planner.job.control and not planner:had("table", name) and "which the target lacks", "select that too"
end

---The type in the target of a column that holds rows, or arrays of them.
---@param column Column of the target
---@param planner Planner
---@return string
function row_types.native_type(column, planner)
  local source = column.source
  local name, relation = source.native.row_of, relation_of(planner, source)
  local cause, way_out = obstacle(planner, name, relation)
  if cause then
    local label = planner:part_label(column.table.source, source)
    failure.refuse(
      ("the type of %s is the row of %s, %s"):format(label, planner.source:label(name), cause),
      ("%s, or keep its text with --cast %s=text"):format(way_out, label)
    )
  end
  planner.creation_order = planner.creation_order or creation_order(planner)
  return planner.target:qualify(relation and relation.target or name) .. source.native_type:match "[][]*$"
end

return row_types
