-- Builds neutral queries, and rewrites those that only some engines can state directly.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local Scope = require "migrate.sql.scope"
local tree = require "migrate.sql.tree"

---@class Output
---@field name string what the source calls it
---@field alias string what the target calls it: distinct and short
---@field type ValueType
---@field stored? Type the type in the target of the column that it passes on unchanged

---A `select`, whose items are its outputs, or a `combine` of a `left` and a `right` query.
---@class Query: Node
---@field columns Output[]
---@field with? {name: string, columns: Output[], ref: table, query: Query, recursive?: boolean}[]
---@field from? table a `table`, `derived` or `join`
---@field where? Node
---@field group? Node[]
---@field having? Node
---@field order? {[1]: Node, descending?: boolean, nulls_first: boolean}[]
---@field limit? integer
---@field offset? integer

local shapes = {}

local MAX_ALIAS_BYTES = 50

---A name that is not yet taken, in any case; it is taken afterwards.
---@param name string
---@param taken table<string, boolean>
---@return string
function shapes.claim(name, taken)
  local base = (#name > MAX_ALIAS_BYTES or not name:find "^[%a_][%w_]*$") and "unnamed" or name
  local claimed, count = base, 1
  while taken[claimed:lower()] do
    count = count + 1
    claimed = base .. "_" .. count
  end
  taken[claimed:lower()] = true
  return claimed
end

---Makes some nodes the outputs of a select.
---@param select table
---@param nodes Node[]
---@param names string[]
---@return Query select
function shapes.set_outputs(select, nodes, names)
  local taken = {}
  select.op, select.columns = "select", {}
  for i = 1, math.max(#nodes, #select) do
    local node, name = nodes[i], names[i] or ""
    select[i] = node
    select.columns[i] = node
      and { name = name, alias = shapes.claim(name, taken), type = node.type, stored = node.stored }
  end
  return select
end

---@param query Query
---@return string[]
function shapes.names(query)
  return list.pluck(query.columns, "name")
end

---A select of the first `count` outputs of a query, and the nodes for all of them.
---@param query Query
---@param count? integer
---@return Query, Node[]
function shapes.wrap(query, count)
  local range = Scope.query_range("derived", query.columns)
  local nodes = list.map(range.entries, Scope.node_of)
  local select = { from = { op = "derived", ref = range, query = query } }
  return shapes.set_outputs(select, table.move(nodes, 1, count or #nodes, 1, {}), shapes.names(query)), nodes
end

---A select like a query, with each output passed through `change`.
---@param query Query
---@param change fun(node: Node, position: integer): Node
---@return Query
function shapes.map_outputs(query, change)
  local direct = query.op == "select" and not query.distinct
  local select = direct and list.merge(query) or shapes.wrap(query)
  local nodes = list.map(select, change)
  local changed = list.filter(build.places(nodes), function(i)
    return nodes[i] ~= select[i]
  end)
  return changed[1] and shapes.set_outputs(select, nodes, shapes.names(query)) or query
end

---The value that some row of a group has.
---@param level Scope|Query
local function any(node, level)
  return { op = "any", type = node.type, stored = node.stored, ref = level, node }
end

---The lists of columns that pick one row of a table.
local function unique_keys(relation)
  local function is_open(part)
    return not part.column or (list.named(relation.columns, part.column) or {}).nullable
  end
  local keys = list.map(relation.indexes or {}, function(index)
    return index.unique
      and not index.where
      and not list.find(index.parts, is_open)
      and list.pluck(index.parts, "column")
  end)
  return list.extend(keys, { (relation.primary_key or {}).columns })
end

---Whether the keys of a grouping pick one row of the table that a column is from.
local function is_determined(column, keys)
  local relation = column.op == "column" and column.ref.relation
  if not relation then return false end
  local grouped = list.set(list.map(keys, function(key)
    return key.ref == column.ref and key.source_name
  end))
  local function is_loose(name)
    return not grouped[name]
  end
  return list.find(unique_keys(relation), function(names)
    return not list.find(names, is_loose)
  end)
end

local UNGROUPABLE = list.set "json xml geometry other any"

---SQLite takes ungrouped columns from the row of the only MIN or MAX.
local function deciding_aggregate(select, scope)
  local found = {}
  tree.replace({ select.having or {}, select.order or {}, table.unpack(select) }, function(node)
    if node.ref == scope and (node.op == "min" or node.op == "max") then found[node.key or node[1]] = node end
  end)
  local key, node = next(found)
  return key and not next(found, key) and { { key, descending = node.op == "max", nulls_first = false } } or nil
end

---States a grouping so that the strictest engine takes it: every column is a key or in an aggregate.
---@param reader Reader
---@param select Query
---@param scope Scope
function shapes.group(reader, select, scope)
  local number, written, is_key, stands_for = tree.numbering(), select.group or {}, {}, {}
  local keys, own = {}, list.set(scope.ranges)
  local function add_key(key)
    if not is_key[number(key)] then
      keys[#keys + 1], is_key[number(key)] = key, true
    end
    return key
  end
  for _, node in ipairs(written) do
    local determined = not select.rollup and is_determined(node, written)
    if not tree.is_constant(node) then
      stands_for[number(node)] = add_key(determined and node or reader:key(node))
    end
  end
  local order = reader.follows_extremes and deciding_aggregate(select, scope)
  local function settle(node)
    if is_key[number(node)] or node.ref == scope then return node end
    local key = stands_for[number(node)]
    if key and select.rollup then
      return build.case(node.type, build.compare("=", tree.op("grouping", tree.INTEGER, key), 0), any(node, scope))
    elseif key then
      return any(node, scope)
    elseif node.op == "column" and own[node.ref] then
      local joins_keys = not select.rollup and not UNGROUPABLE[node.type.kind] and is_determined(node, written)
      return joins_keys and add_key(node) or list.merge(any(node, scope), { order = order })
    end
  end
  for i, node in ipairs(select) do
    select[i] = tree.replace(node, settle)
  end
  for _, clause in ipairs { "having", "order", "distinct_on" } do
    select[clause] = select[clause] and tree.replace(select[clause], settle)
  end
  if #keys == 0 and #written > 0 then tree.refuse "it groups by a constant" end
  select.group, select.ref = #keys > 0 and keys or nil, scope
end

---Whether rows that the source takes as equal may differ in the target.
---@param reader Reader
---@param query Query
function shapes.has_loose_equality(reader, query)
  return list.find(query.columns, function(column)
    local node = { op = "column", type = column.type }
    return not UNGROUPABLE[column.type.kind] and reader:key(node) ~= node
  end) ~= nil
end

---The rows of a query that are distinct by the source's rules.
---@param reader Reader
---@param query Query
---@return Query
function shapes.distinct(reader, query)
  local select, nodes = shapes.wrap(query)
  local scope = Scope.new()
  scope.ranges, select.group = { select.from.ref }, nodes
  shapes.group(reader, select, scope)
  return select
end

---Keeps the first row for each value of a select's `distinct_on`.
---@param select Query
---@return Query
function shapes.first_of_each(select)
  local count, order = #select, select.order or {}
  local nodes = list.extend(table.move(select, 1, count, 1, {}), list.pluck(order, 1))
  local window = { partition = select.distinct_on, order = select.order }
  nodes[#nodes + 1] = { op = "row_number", type = tree.BIGINT, over = window }
  select.distinct_on, select.order = nil, nil
  local outer, columns = shapes.wrap(shapes.set_outputs(select, nodes, shapes.names(select)), count)
  outer.where = build.compare("=", columns[#columns], 1)
  outer.order = list.map(order, function(key, i)
    return list.merge(key, { columns[count + i] })
  end)
  return outer
end

---Moves a select's grouping into a subquery, so that its outputs see aggregates as plain columns.
---@param select Query
---@param split? fun(aggregate: Node, pass: fun(node: Node): Node): Node? restates an aggregate
---@return Query
function shapes.lift(select, split)
  local inner = { from = select.from, where = select.where, group = select.group, rollup = select.rollup }
  local range, own, number = { name = "grouped" }, list.set(select.ref.ranges), tree.numbering()
  local passed, names, is_key = {}, {}, list.set(list.map(select.group or {}, number))
  local function pass(node)
    passed[#passed + 1], names[#names + 1] = node, "value_" .. #names + 1
    return { op = "column", type = node.type, stored = node.stored, ref = range, name = names[#names] }
  end
  local outer = list.merge(select, { where = select.having or false, from = false, group = false, having = false })
  outer.ref, outer.rollup = nil, nil
  outer = tree.replace({ outer }, function(node)
    if node.ref == select.ref then return split and split(node, pass) or pass(node) end
    if node.op == "column" and own[node.ref] or is_key[number(node)] then return pass(node) end
  end)[1]
  outer.from = { op = "derived", ref = range, query = shapes.set_outputs(inner, passed, names) }
  return outer
end

return shapes
