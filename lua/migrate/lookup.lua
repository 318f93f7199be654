-- Telling the objects of a schema by their names.
local list = require "migrate.list"

local lookup = {}

---@param object {schema?: string, name: string}
---@return string id equal for the same schema and name
function lookup.id(object)
  return (object.schema or "") .. "\n" .. object.name
end

---A column by its name, or by its name in another case if only one has that.
---@param relation Relation
---@param name string
---@return Column?
function lookup.column(relation, name)
  local exact = list.named(relation.columns, name)
  if exact then return exact end
  local alike = list.filter(relation.columns, function(column)
    return column.name:lower() == name:lower()
  end)
  return #alike == 1 and alike[1] or nil
end

---Columns by their names, if all are there and have the values that the source stores.
---@param relation {columns: Column[]}
---@param names string[]
---@return Column[]?
function lookup.stored(relation, names)
  local columns = list.map(names, function(name)
    local column = lookup.column(relation, name)
    return column and not column.value and not column.generated and column
  end)
  return #columns == #names and columns or nil
end

return lookup
