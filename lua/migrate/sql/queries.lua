-- The reader's methods for queries.
local build = require "migrate.sql.build"
local joins = require "migrate.sql.joins"
local list = require "migrate.list"
local names = require "migrate.sql.names"
local Scope = require "migrate.sql.scope"
local shapes = require "migrate.sql.shapes"
local tree = require "migrate.sql.tree"

---@class Reader
---@field follows_extremes? boolean ungrouped columns come from the row of a group's MIN or MAX
---@field always_recursive? boolean a WITH query can use itself without RECURSIVE
---@field assigns_aliases? boolean an output may be written `name = value`
---@field flat_precedence? boolean commas join as tightly as JOIN, and UNION binds as tightly as INTERSECT
local Reader = {}

---@param token Token
---@return string
function Reader:name_of(token)
  return names.of(token, self.context.source)
end

---The query that a table in a FROM clause stands for, if that is more than its counterpart's rows.
---@param _relation Relation
---@param _syntax Syntax
---@return Syntax?
function Reader:table_query(_relation, _syntax) end

---Calls `work` with the reader in another scope.
---@param scope Scope
---@param work fun(reader: Reader, ...): any
function Reader:within(scope, work, ...)
  local outer = self.scope
  self.scope = scope
  local result = work(self, ...)
  self.scope = outer
  return result
end

local function output_name(reader, syntax)
  local value = syntax[1]
  while value.tag == "row" and #value == 1 or value.tag == "collate" do
    value = value[1]
  end
  local token = syntax.alias or value.tag == "column" and value[#value] or value.tag == "call" and value.name
  return token and reader:name_of(token) or ""
end

local function as_assignment(output)
  local value = output[1]
  local assigns = value.tag == "infix" and value.name == "=" and value[1][1].kind
  return assigns and { value[2], alias = value[1][1] }
end

---@return Entry[]
local function read_outputs(reader, syntax)
  local scope, outputs = reader.scope, {}
  for _, item in ipairs(syntax) do
    if item.tag == "star" then
      local range = #item > 0 and (scope:range(reader, item[#item]) or reader:unknown_name(item[#item])) or scope
      list.extend(outputs, range.entries or {})
    else
      item = reader.assigns_aliases and as_assignment(item) or item
      outputs[#outputs + 1] = { name = output_name(reader, item), node = reader:read(item[1]) }
    end
  end
  return #outputs > 0 and outputs or { { name = "", node = tree.number(1) } }
end

---An item of GROUP BY or ORDER BY, which may be the number or, if `by_alias`, the name of an output.
local function read_key(reader, syntax, by_alias)
  local aliases = reader.scope.aliases
  local alias = by_alias
    and syntax.tag == "column"
    and #syntax == 1
    and names.find(aliases, syntax[1], reader.context.source)
  if syntax.tag == "constant" and syntax[1].kind == "number" then alias = aliases[tonumber(syntax[1].value)] end
  return alias and Scope.node_of(alias) or reader:read(syntax)
end

---@param keys Syntax[]
---@param read? fun(syntax: Syntax): Node
---@return table[]
function Reader:order(keys, read)
  local order = {}
  for _, key in ipairs(keys) do
    local node = read and read(key[1]) or self:read(key[1])
    local nulls_first = key.nulls == "FIRST" or not key.nulls and not key.descending == not self.nulls_last
    if not tree.is_constant(node) then
      order[#order + 1] =
        { self:key(node, true), descending = key.descending, nulls_first = nulls_first, of = node }
    end
  end
  return order
end

local function read_order(reader, keys)
  return keys and reader:order(keys, function(syntax)
    return read_key(reader, syntax, true)
  end)
end

---The keys of GROUP BY, and whether they are rolled up.
local function group_keys(syntax)
  local keys = syntax.group
  if keys and #keys == 1 and keys[1].tag == "call" and keys[1].name.value:upper() == "ROLLUP" then
    return keys[1], true
  end
  return keys, syntax.rollup
end

---Applies DISTINCT in a query of its own, whose order can then be by keys that are not outputs.
local function distinct_outside(reader, select)
  local order, number = select.order or {}, tree.numbering()
  select.order = nil
  local loose = shapes.has_loose_equality(reader, select)
  local outer = loose and shapes.distinct(reader, select) or shapes.wrap(select)
  outer.order = list.map(order, function(key)
    local _, i = list.find(select, function(node)
      return number(node) == number(key.of)
    end)
    if not i then tree.refuse "it sorts distinct rows by something that they do not show" end
    return list.merge(key, { reader:key(outer[i], true) })
  end)
  return outer
end

---Gives a select its outputs, and its scope their names.
local function read_select_list(reader, syntax, select)
  reader.scope.aliases = list.map(read_outputs(reader, syntax), function(entry)
    return { name = entry.name, node = build.shown(Scope.node_of(entry)) }
  end)
  shapes.set_outputs(select, list.pluck(reader.scope.aliases, "node"), list.pluck(reader.scope.aliases, "name"))
end

local function read_select(reader, syntax, order)
  local scope, select = reader.scope, { distinct = syntax.distinct }
  for _, window in ipairs(syntax.windows or {}) do
    scope.windows[window[1].value:lower()] = window[2]
  end
  if syntax.from then
    select.from, scope.entries = joins.read(reader, syntax.from)
  end
  local keys
  keys, select.rollup = group_keys(syntax)
  if select.rollup and select.from then joins.make_optional(select.from) end
  read_select_list(reader, syntax, select)
  select.where = syntax.where and reader:condition(reader:read(syntax.where))
  select.group = keys and list.map(keys, function(key)
    return read_key(reader, key)
  end)
  select.having = syntax.having and reader:condition(reader:read(syntax.having))
  select.order = read_order(reader, order)
  select.distinct_on = syntax.distinct_on
    and list.map(syntax.distinct_on, function(key)
      return reader:key(read_key(reader, key, true))
    end)
  if select.group or scope.grouped then
    shapes.group(reader, select, scope)
  elseif select.having then
    select.where, select.having = build.chain("and", { select.having, select.where }), nil
  end
  if select.distinct_on then return shapes.first_of_each(select) end
  local sorted = select.order and #select.order > 0
  local needs_outer = select.distinct and (sorted or shapes.has_loose_equality(reader, select))
  return needs_outer and distinct_outside(reader, select) or select
end

---Gives the outputs of two queries the same types.
local function align(reader, left, right)
  if #left.columns ~= #right.columns then tree.refuse "it combines queries of different widths" end
  local function sample(query, i)
    return query.op == "select" and query[i] or { op = "column", type = query.columns[i].type }
  end
  local types = list.map(left.columns, function(_, i)
    return (select(2, reader:unify { sample(left, i), sample(right, i) }))
  end)
  local function convert(node, i)
    local numbers = tree.family(node.type) == "number" and tree.family(types[i]) == "number"
    return numbers and node or reader:convert(node, types[i])
  end
  local columns = list.map(left.columns, function(column, i)
    return { name = column.name, alias = column.alias, type = types[i] }
  end)
  return shapes.map_outputs(left, convert), shapes.map_outputs(right, convert), columns
end

local function combine(reader, operator, left, right)
  local node = { op = "combine", name = operator.name, all = operator.all }
  node.left, node.right, node.columns = align(reader, left, right)
  if node.all and node.name == "UNION" or not shapes.has_loose_equality(reader, node) then return node end
  if node.name == "UNION" then return shapes.distinct(reader, node) end
  if node.all then tree.refuse("its %s ALL compares text without regard to case", node.name) end
  local kept, own = shapes.wrap(node.left)
  local other, theirs = shapes.wrap(node.right)
  local matches = list.map(own, function(column, i)
    return reader:same(column, theirs[i])
  end)
  other.where = build.chain("and", matches)
  kept.where = build.negated(build.exists(other), node.name == "EXCEPT")
  return shapes.distinct(reader, kept)
end

local function read_values(reader, syntax)
  local query
  for _, row in ipairs(syntax) do
    local labels = list.map(row, function(_, i)
      return "column" .. i
    end)
    local select = shapes.set_outputs({}, reader:read_all(row), labels)
    query = query and combine(reader, { name = "UNION", all = true }, query, select) or select
  end
  return query
end

---@param count? Syntax
local function read_count(reader, count)
  local node = count and reader:read(count)
  if not node or node.op == "null" then return nil end
  local value = tree.whole(node) or node.op == "number" and tonumber(node.value) >= 2 ^ 63 and -1
  if not value then tree.refuse "its LIMIT or OFFSET is not a constant" end
  return value >= 0 and value or nil
end

local function limited(query, limit, offset)
  if not limit and not offset then return query end
  if query.op ~= "select" or query.limit or query.offset then query = shapes.wrap(query) end
  query.limit, query.offset = limit, offset ~= 0 and offset or nil
  return query
end

local function read_term(reader, syntax, order)
  if syntax.tag == "values" then return read_values(reader, syntax) end
  if syntax.tag == "query" then return reader:query(syntax) end
  local query = reader:within(Scope.new(reader.scope), read_select, syntax, order)
  local top = read_count(reader, syntax.top)
  if syntax.percent and top ~= 100 then tree.refuse "it takes a percentage of its rows" end
  return limited(query, not syntax.percent and top or nil)
end

local function read_combination(reader, syntax)
  local terms, operators = { read_term(reader, syntax[1]) }, {}
  for i = 2, #syntax do
    local operator, term = syntax[i], read_term(reader, syntax[i][1])
    if operator.name == "INTERSECT" and not reader.flat_precedence then
      terms[#terms] = combine(reader, operator, terms[#terms], term)
    else
      operators[#terms], terms[#terms + 1] = operator, term
    end
  end
  local query = terms[1]
  for i, operator in ipairs(operators) do
    query = combine(reader, operator, query, terms[i + 1])
  end
  return query
end

local function sorted_outside(reader, query, keys)
  local select = shapes.wrap(query)
  local scope = Scope.new(reader.scope)
  scope.aliases, scope.ranges = select.from.ref.entries, { select.from.ref }
  select.order = reader:within(scope, read_order, keys)
  return select
end

---The types of a recursive query's first rows must hold all later ones.
local function widen(node)
  local type = node.type
  if type.kind == "integer" then type = tree.BIGINT end
  if type.kind == "decimal" then type = tree.DECIMAL end
  if type.kind == "text" then type = list.merge(type, { length = false, fixed = false }) end
  return tree.op("widen", type, node)
end

---Reads a WITH query that may use itself; nothing if it does not.
local function read_recursion(reader, syntax, defined)
  local body = syntax.query
  local last = body[#body]
  if #body < 2 or last.name ~= "UNION" or body.with then return nil end
  local start = read_combination(reader, table.move(body, 1, #body - 1, 1, {}))
  start = shapes.map_outputs(start, function(node)
    if node.op == "null" then return widen(reader:number(node)) end
    return widen(node.type.kind == "enum" and reader:text(node) or node)
  end)
  defined.columns = joins.renamed(reader, start.columns, syntax.columns)
  local step = read_term(reader, last[1])
  if defined.uses == 0 then return nil end
  if body.order or body.limit then tree.refuse "it sorts or limits a recursion" end
  if #step.columns ~= #start.columns then tree.refuse "it combines queries of different widths" end
  step = shapes.map_outputs(step, function(node, i)
    local type = start.columns[i].type
    if type.kind == "integer" and reader.flat_precedence and reader:number(node).type.kind ~= "integer" then
      tree.refuse "a column of its recursion changes its type"
    end
    return list.merge(widen(reader:convert(node, type)), { type = type, recursive = true })
  end)
  return {
    op = "combine",
    name = "UNION",
    all = last.all,
    left = start,
    right = step,
    columns = start.columns,
  }
end

local function read_with(reader, items)
  return list.map(items, function(syntax)
    local defined = { name = reader:name_of(syntax.name), uses = 0 }
    local tables = reader.scope.tables
    local may_recur = items.recursive or reader.always_recursive
    tables[#tables + 1] = may_recur and defined or nil
    local query = may_recur and read_recursion(reader, syntax, defined)
    local recursive = query and true
    query = query or reader:query(syntax.query)
    if not may_recur then tables[#tables + 1] = defined end
    defined.columns = joins.renamed(reader, query.columns, syntax.columns)
    return { ref = defined, query = query, recursive = recursive }
  end)
end

local function read_query(reader, syntax)
  local with = syntax.with and read_with(reader, syntax.with)
  local query
  if #syntax == 1 and syntax[1].tag == "select" then
    query = read_term(reader, syntax[1], syntax.order)
  else
    query = read_combination(reader, syntax)
    if syntax.order then query = sorted_outside(reader, query, syntax.order) end
  end
  local limit, offset = syntax.count or syntax.limit, syntax.count and syntax.limit or syntax.offset
  query = limited(query, read_count(reader, limit), read_count(reader, offset))
  if with then query.with = list.extend(with, query.with or {}) end
  return query
end

---@param syntax Syntax
---@return Query
function Reader:query(syntax)
  if self.context.purpose then tree.refuse "it has a subquery" end
  return self:within(Scope.new(self.scope), read_query, syntax)
end

---Compares a value, or a row, with ANY or ALL rows of a query.
---@param node Node
---@param operator string
---@param quantifier "ANY"|"ALL"
---@param syntax Syntax
function Reader:quantified(node, operator, quantifier, syntax)
  local operands, query = list.merge(node.op == "row" and node or { node }), self:query(syntax)
  if #operands ~= #query.columns then tree.refuse "it compares rows of different widths" end
  local ordered = operator ~= "=" and operator ~= "<>"
  query = shapes.map_outputs(query, function(output, i)
    operands[i], output = table.unpack(self:comparable({ operands[i], output }, ordered))
    return output
  end)
  query.columns = list.map(query.columns, function(column)
    return list.merge(column, { stored = false })
  end)
  local found = tree.test("in_query", #operands > 1 and operands or operands[1])
  found.query = query
  if operator == (quantifier == "ANY" and "=" or "<>") then return build.negated(found, quantifier == "ALL") end
  return list.merge(found, { op = "quantified", operator = operator, quantifier = quantifier })
end

---Reads a view, and notes its types on its columns for the views that use it.
---@param syntax Syntax
---@return Query
function Reader:view(syntax)
  local columns = self.context.relation.columns or {}
  local query = shapes.map_outputs(self:query(syntax), function(node)
    -- An engine that takes any number as a condition shows a condition as a number.
    local is_count = self.lenient and node.type.kind == "boolean" and not node.stored
    return is_count and self:number(node) or node
  end)
  for i, column in ipairs(query.columns) do
    if columns[i] then columns[i].translated = { type = column.type, stored = column.stored } end
  end
  return query
end

return Reader
