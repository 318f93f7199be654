-- Reads aggregate and window functions.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local readings = require "migrate.sql.readings"
local tree = require "migrate.sql.tree"

local op = tree.op

local aggregates = {}

local MAX_WINDOW_DEPTH = 10

local function read_window(reader, syntax, depth)
  local base = syntax.base and depth < MAX_WINDOW_DEPTH and reader.scope.windows[syntax.base.value:lower()]
  if syntax.base and not base then tree.refuse("the window %s is not known", syntax.base.value) end
  local partition = syntax.partition and reader:read_all(syntax.partition)
  return list.merge(base and read_window(reader, base, depth + 1) or {}, {
    partition = partition and list.map(partition, function(node)
      return reader:key(node)
    end),
    order = syntax.order and reader:order(syntax.order),
    frame = syntax.frame,
  })
end

---Makes the node of an aggregate: over a window, or over the groups of the query being read.
---@alias Aggregator fun(name: string, type: ValueType, ...: Node): Node

---@param signature string
---@param make fun(reader: Reader, aggregate: Aggregator, call: Syntax, ...): Node
---@return Reading
function aggregates.define(signature, make)
  return function(reader, call)
    if reader.context.purpose then tree.refuse "it has an aggregate" end
    local over = call.over and read_window(reader, call.over, 0)
    local filter = call.filter and reader:condition(reader:read(call.filter))
    local function aggregate(name, type, operand, ...)
      -- Aggregates skip NULL, so a filter is a CASE.
      if filter then operand = build.case((operand or filter).type, filter, operand or 1) end
      reader.scope.grouped = reader.scope.grouped or not over
      local node = op(name, type, operand, ...)
      node.over, node.distinct, node.ref = over, call.distinct, not over and reader.scope or nil
      return node
    end
    return make(reader, aggregate, call, table.unpack(readings.arguments(signature, reader, call)))
  end
end

local define = aggregates.define

---Joins the texts of a group.
---@param reader Reader
---@param aggregate Aggregator
---@param call Syntax
---@param text Node
---@param separator string
---@return Node
function aggregates.join_texts(reader, aggregate, call, text, separator)
  local node = aggregate("join_group", reader:text_type { text }, text)
  node.separator, node.key = separator, call.distinct and reader:key(node[1]) or nil
  node.order = call.order
    and reader:order(call.order, function(syntax)
      return syntax.tag == "constant" and syntax[1].value == "1" and text or nil
    end)
  if call.distinct and not call.order and reader.sorts_distinct then
    node.order = { { reader:key(text, true), nulls_first = false } }
  end
  return node
end

local read = {}
aggregates.readings = read

read.count = define("any?", function(reader, aggregate, call, node)
  return aggregate("count", tree.BIGINT, node and call.distinct and reader:key(node) or node)
end)

read.sum = define("number", function(reader, aggregate, _, node)
  local type = build.wider(node.type, tree.BIGINT)
  if reader.exact_sums and node.type.kind == "integer" and (node.type.bits or 64) > 32 then
    type = { kind = "decimal", scale = 0 }
  end
  return aggregate("sum", type, node)
end)

read.avg = define("number", function(reader, aggregate, _, node)
  return aggregate("avg", node.type.kind == "float" and tree.FLOAT or reader:quotient_type(node.type), node)
end)

for _, name in ipairs { "min", "max" } do
  read[name] = define("any", function(reader, aggregate, _, node)
    if node.type.kind == "boolean" then
      return reader:condition(aggregate(name, tree.INTEGER, reader:number(node)))
    end
    if node.type.kind == "enum" and reader.compares_labels then node = reader:text(node) end
    if node.type.kind == "enum" then
      local labels = node.type.labels
      local place = aggregate(name, tree.INTEGER, reader:key(node, true))
      return list.merge(build.lookup(place, build.places(labels), labels), { type = node.type })
    end
    local found = aggregate(name, node.type, node)
    local key = reader:key(found[1], true)
    found.key, found.distinct = node.type.folded and key or nil, nil
    return found
  end)
end

read.bool_and, read.every, read.bool_or = read.min, read.min, read.max

for _, name in ipairs { "stddev_pop", "stddev_samp", "var_pop", "var_samp" } do
  read[name] = define("float", function(_, aggregate, _, node)
    return aggregate(name, tree.FLOAT, node)
  end)
end

read.string_agg = define("text string", aggregates.join_texts)

read.any_value = define("any", function(_, aggregate, _, node)
  return aggregate("any", node.type, node)
end)

read.grouping = define("any", function(reader, aggregate, _, node)
  return aggregate("grouping", tree.INTEGER, reader:key(node))
end)

for name, type in pairs {
  row_number = tree.BIGINT,
  rank = tree.BIGINT,
  dense_rank = tree.BIGINT,
  ntile = tree.BIGINT,
  percent_rank = tree.FLOAT,
  cume_dist = tree.FLOAT,
} do
  read[name] = define(name == "ntile" and "integer" or "", function(_, aggregate, _, ...)
    return aggregate(name, type, ...)
  end)
end

for _, name in ipairs { "first_value", "last_value", "nth_value" } do
  read[name] = define("any integer?", function(_, aggregate, _, node, place)
    return aggregate(name, node.type, node, place)
  end)
end

for _, name in ipairs { "lag", "lead" } do
  read[name] = define("any integer? any?", function(reader, aggregate, _, node, distance, otherwise)
    if not otherwise or otherwise.op == "null" then return aggregate(name, node.type, node, distance) end
    -- MariaDB has no third argument; a constant of the other row shows whether that row exists.
    local beyond = build.is_null(aggregate(name, tree.INTEGER, tree.number(1), distance))
    return reader:choose({ beyond }, { otherwise, aggregate(name, node.type, node, distance) })
  end)
end

return aggregates
