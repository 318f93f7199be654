-- The writer's methods for queries.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local shapes = require "migrate.sql.shapes"
local tree = require "migrate.sql.tree"

---@class Writer
---@field nulls_last? boolean NULL sorts after all values
---@field places_nulls? boolean it has NULLS FIRST and NULLS LAST
---@field no_limit? string the LIMIT that an OFFSET needs before it
local Writer = { recursive = "RECURSIVE " }

---The name of a range or WITH query, which no other in the view has.
---@param range {name: string}
---@return string
function Writer:alias(range)
  self.aliases[range] = self.aliases[range] or self.target:quote_name(shapes.claim(range.name, self.taken))
  return self.aliases[range]
end

local function order_key(writer, key)
  local node, direction = key[1], key.descending and " DESC" or ""
  local usual = key.nulls_first == (not key.descending == not writer.nulls_last)
  local sql = writer:value(node) .. direction
  if usual or tree.is_required(node) then return sql end
  if writer.places_nulls then return sql .. (key.nulls_first and " NULLS FIRST" or " NULLS LAST") end
  return writer:value(build.is_null(node)) .. (key.nulls_first and " DESC, " or ", ") .. sql
end

---@param order? table[]
---@param before string what precedes the clause, if there is one
---@return string
function Writer:order_clause(order, before)
  if not order or #order == 0 then return "" end
  local keys = list.join(order, ", ", function(key)
    return order_key(self, key)
  end)
  return before .. "ORDER BY " .. keys
end

---@param over {partition?: Node[], order?: table[], frame?: table}
---@return string
function Writer:window(over)
  local parts, frame = {}, over.frame
  parts[1] = over.partition and "PARTITION BY " .. self:list(over.partition)
  parts[#parts + 1] = over.order and #over.order > 0 and self:order_clause(over.order, "") or nil
  if frame then
    local bounds = list.map(frame, function(bound)
      return table.concat(bound, " ")
    end)
    parts[#parts + 1] = ("%s BETWEEN %s AND %s"):format(frame.unit, bounds[1], bounds[2] or "CURRENT ROW")
  end
  return table.concat(parts, " ")
end

---What marks a subquery in FROM as one that sees the items before it.
---@return string
function Writer:lateral()
  return self:lacks "LATERAL subqueries"
end

---@param join table
---@return string
function Writer:join(join)
  local left, right = self:from(join.left), self:from(join.right)
  if join.right.op == "join" then right = "(" .. right .. ")" end
  if not join.on and join.kind == "INNER" then return left .. "\n  CROSS JOIN " .. right end
  local kind = join.kind == "INNER" and "" or join.kind .. " "
  return ("%s\n  %sJOIN %s ON %s"):format(left, kind, right, (self:condition(join.on or build.compare("=", 1, 1))))
end

---@param item table
---@return string
function Writer:from(item)
  if item.op == "join" then return self:join(item) end
  local range = item.ref
  if item.op == "derived" then
    return ("%s(%s) AS %s"):format(item.lateral and self:lateral() or "", self:query(item.query), self:alias(range))
  end
  local name = range.definition and self:alias(range.definition) or self.target:qualify(range.relation.target)
  return name == self:alias(range) and name or name .. " AS " .. self:alias(range)
end

---@param keys string
---@return string
function Writer:rollup(keys)
  return "ROLLUP (" .. keys .. ")"
end

local function group_clause(writer, select)
  local keys = list.join(select.group, ", ", function(key)
    return (writer:result(key))
  end)
  return "\nGROUP BY " .. (select.rollup and writer:rollup(keys) or keys)
end

---The clauses that sort a select and cut it short.
---@param select Query
---@return string
function Writer:tail(select)
  local limit = select.limit or select.offset and self.no_limit
  return self:order_clause(select.order, "\n")
    .. (limit and "\nLIMIT " .. limit or "")
    .. (select.offset and " OFFSET " .. select.offset or "")
end

---@param select Query
---@param loaded? boolean outputs must have their own types, whatever the target holds them as
---@return string
function Writer:select(select, loaded)
  local from = select.from and "\nFROM " .. self:from(select.from) or select.where and self.no_table or ""
  local outputs = list.map(select, function(node, i)
    local column = select.columns[i]
    local sql = (column.stored and not loaded) and self:result(node) or self:value(node)
    local named = node.op == "column" and node.name == column.alias and not loaded
    return named and sql or sql .. " AS " .. self.target:quote_name(column.alias)
  end)
  return (select.distinct and "SELECT DISTINCT " or "SELECT ")
    .. table.concat(outputs, ", ")
    .. from
    .. (select.where and "\nWHERE " .. self:condition(select.where) or "")
    .. (select.group and group_clause(self, select) or "")
    .. (select.having and "\nHAVING " .. self:condition(select.having) or "")
    .. self:tail(select)
end

local function side(writer, query, parent)
  local plain = query.op == "select" and not (query.limit or query.offset or query.with)
  if plain then return writer:select(list.merge(query, { order = false }), true) end
  local chained = query == parent.left and query.op == "combine" and query.name == parent.name and not query.with
  return chained and writer:combine(query) or writer:select(shapes.wrap(query), true)
end

---@param query Query
---@return string
function Writer:combine(query)
  if query.all and query.name ~= "UNION" and not self.keeps_duplicates then self:lacks(query.name .. " ALL") end
  local left = side(self, query.left, query)
  return ("%s\n%s%s\n%s"):format(left, query.name, query.all and " ALL" or "", side(self, query.right, query))
end

---@param query Query
---@return string
function Writer:with(query)
  local recursive = list.find(query.with, function(definition)
    return definition.recursive
  end)
  local definitions = list.map(query.with, function(definition)
    return ("%s AS (%s)"):format(self:alias(definition.ref), self:query(definition.query))
  end)
  return "WITH " .. (recursive and self.recursive or "") .. table.concat(definitions, ",\n") .. "\n"
end

---@param query Query
---@return string
function Writer:query(query)
  local with = query.with and self:with(query) or ""
  return with .. (query.op == "select" and self:select(query) or self:combine(query))
end

---@param query Query
---@return string
function Writer:view(query)
  -- A WITH query must not hide a table that has its name in the target.
  local tables, definitions = {}, {}
  tree.search(query, function(node)
    local range = node.op == "table" and node.ref
    if range and range.relation then tables[range.relation.target.name:lower()] = true end
    definitions[#definitions + 1] = range and range.definition or nil
  end)
  for _, definition in ipairs(definitions) do
    self.aliases[definition] = self.aliases[definition]
      or self.target:quote_name(shapes.claim(definition.name, tables))
  end
  self.root = query
  return self:query(query)
end

return Writer
