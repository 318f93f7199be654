-- The names that one level of a query can see.
local list = require "migrate.list"
local names = require "migrate.sql.names"

---A table or subquery in a FROM clause.
---@class Range
---@field name string
---@field schema? string
---@field entries Entry[]
---@field relation? Relation
---@field optional? boolean an outer join may give NULL for all its columns

---@class Entry
---@field name string
---@field node? Node absent for a column that is not carried
---@field generated? Column the source's, if the target computes it too

---@class Scope
---@field parent? Scope
---@field ranges Range[]
---@field entries Entry[] the columns that need no qualifier
---@field aliases Entry[] the outputs
---@field tables table[] the queries of a WITH clause
---@field windows table<string, Syntax>
---@field grouped? boolean it has an aggregate
local Scope = {}
Scope.__index = Scope

---@param parent? Scope
---@return Scope
function Scope.new(parent)
  local scope = { parent = parent, ranges = {}, entries = {}, aliases = {}, tables = {}, windows = {} }
  return setmetatable(scope, Scope)
end

---@param entry Entry
---@return Node
function Scope.node_of(entry)
  return entry.node or names.carried { name = entry.name }
end

---A column's type in the target, with the name that it has there.
local function stored_type(column)
  local target = column.target or {}
  return target.type and list.merge(target.type, { native = target.native_type })
end

local function relation_entries(reader, relation, range)
  return list.map(relation.columns, function(column)
    local known = column.translated or { type = reader:column_type(column), stored = stored_type(column) }
    return {
      name = column.name,
      generated = column.generated and column.target and column.target.generated and column,
      node = column.target and {
        op = "column",
        type = known.type,
        stored = known.stored,
        ref = range,
        name = column.target.name,
        source_name = column.name,
        required = relation.kind ~= "view" and not column.nullable and not column.target.nullable,
        counts = column.identity and true,
      },
    }
  end)
end

---@param reader Reader
---@param relation Relation
---@return Range
function Scope.relation_range(reader, relation)
  local range = { name = relation.name, schema = relation.schema, relation = names.carried(relation) }
  range.entries = relation_entries(reader, relation, range)
  return range
end

---@param name string
---@param columns Output[]
---@return Range
function Scope.query_range(name, columns)
  local range = { name = name }
  range.entries = list.map(columns, function(column)
    local node = { op = "column", type = column.type, stored = column.stored, ref = range, name = column.alias }
    return { name = column.name, node = node }
  end)
  return range
end

---Shows the columns of the table that an expression belongs to; they are written with no qualifier.
---@param reader Reader
---@param relation Relation
function Scope:add_own_table(reader, relation)
  self.entries = relation_entries(reader, relation, nil)
  self.ranges = { { name = relation.name, entries = self.entries } }
end

---@param reader Reader
---@param token Token
---@param schema? Token
---@return Range?
function Scope:range(reader, token, schema)
  local source = reader.context.source
  local in_schema = schema
    and list.filter(self.ranges, function(range)
      return range.schema == names.of(schema, source)
    end)
  return names.find(in_schema or {}, token, source) or names.find(self.ranges, token, source)
end

---@param reader Reader
---@param path Token[]
---@return Entry?
function Scope:find(reader, path)
  local source, token = reader.context.source, path[#path]
  local entry
  if #path > 1 then
    local range = self:range(reader, path[#path - 1], path[#path - 2])
    entry = range and names.find(range.entries, token, source)
  else
    local alias, column = names.find(self.aliases, token, source), names.find(self.entries, token, source)
    -- A catalog that qualifies every column leaves only aliases bare.
    entry = source.expressions.catalog_quotes_names and alias or column or alias
  end
  return entry or self.parent and self.parent:find(reader, path)
end

---A query of an enclosing WITH clause.
---@param reader Reader
---@param token Token
function Scope:table(reader, token)
  return names.find(self.tables, token, reader.context.source) or self.parent and self.parent:table(reader, token)
end

return Scope
