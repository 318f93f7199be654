-- Builds neutral nodes from operands that already have the right types.
local list = require "migrate.list"
local tree = require "migrate.sql.tree"

local op, test, whole = tree.op, tree.test, tree.whole

local build = {}

---A node, or the constant for a Lua integer or string.
---@param value Node|integer|string
---@return Node
function build.node(value)
  if type(value) == "table" then return value end
  return type(value) == "string" and tree.text(value) or tree.number(value)
end

local node_of = build.node

---The type that holds the values of two numeric types.
---@param a ValueType
---@param b ValueType
---@return ValueType
function build.wider(a, b)
  if a.kind == "float" or b.kind == "float" then return tree.FLOAT end
  if a.kind == "integer" and b.kind == "integer" then
    return math.max(a.bits or 64, b.bits or 64) > 32 and tree.BIGINT or tree.INTEGER
  end
  local left, right = build.scale(a), build.scale(b)
  return {
    kind = "decimal",
    scale = left and right and math.max(left, right),
    unrounded = a.unrounded or b.unrounded,
    ragged = a.ragged or b.ragged,
  }
end

---The digits that a number has after its point, if that is known.
---@param type ValueType
---@return integer?
function build.scale(type)
  if type.kind == "float" then return nil end
  return (type.kind == "integer" or type.precision and not type.scale) and 0 or type.scale
end

local FOLDS = {
  add = function(a, b)
    return a + b
  end,
  subtract = function(a, b)
    return a - b
  end,
  multiply = function(a, b)
    return a * b
  end,
}

local function is_small(number)
  return number and number > -2 ^ 31 and number < 2 ^ 31
end

---@param name "add"|"subtract"|"multiply"|"remainder"
---@param a Node|integer
---@param b Node|integer
---@return Node
function build.arithmetic(name, a, b)
  a, b = node_of(a), node_of(b)
  local type = build.wider(a.type, b.type)
  local left, right = a.type.kind == "integer" and whole(a), b.type.kind == "integer" and whole(b)
  if FOLDS[name] and is_small(left) and is_small(right) then return tree.number(FOLDS[name](left, right)) end
  if FOLDS[name] and right == (name == "multiply" and 1 or 0) then return a end
  if name == "multiply" and type.scale then type.scale = build.scale(a.type) + build.scale(b.type) end
  return op(name, type, a, b)
end

function build.add(a, b)
  return build.arithmetic("add", a, b)
end
function build.subtract(a, b)
  return build.arithmetic("subtract", a, b)
end
function build.multiply(a, b)
  return build.arithmetic("multiply", a, b)
end
function build.remainder(a, b)
  return build.arithmetic("remainder", a, b)
end

---Division that drops the fraction.
function build.quotient(a, b)
  return op("quotient", tree.BIGINT, node_of(a), node_of(b))
end

---@param node Node
function build.negate(node)
  if node.op ~= "number" then return op("negate", build.wider(node.type, tree.INTEGER), node) end
  return tree.number(node.value:match "^%-(.*)" or "-" .. node.value)
end

---A number cut or rounded to some digits after the point. It stays a float if it is one.
---@param name "round"|"truncate"
---@param node Node
---@param digits integer
function build.shorten(name, node, digits)
  local scale, kept = build.scale(node.type), math.max(digits, 0)
  local type = node.type.kind == "decimal" and { kind = "decimal", scale = kept } or node.type
  if scale and scale <= digits and not node.type.unrounded and (scale == kept or type.kind == "integer") then
    if not node.type.ragged then return node end
  end
  return list.merge(op(name, type, node), { digits = digits })
end

---A decimal with the digits that the source shows of it.
---@param node Node
function build.shown(node)
  return node.type.unrounded and node.type.scale and build.shorten("round", node, node.type.scale) or node
end

---@param operator "="|"<>"|"<"|"<="|">"|">="
function build.compare(operator, a, b)
  return list.merge(test("compare", node_of(a), node_of(b)), { operator = operator })
end

local NEGATABLE = list.set "is_null in in_query between like"

---@param node Node
---@param negated? boolean
function build.negated(node, negated)
  if not negated then return node end
  if node.op == "not" then return node[1] end
  return NEGATABLE[node.op] and list.merge(node, { negated = not node.negated }) or test("not", node)
end

function build.is_null(node)
  return test("is_null", node)
end
function build.has_value(node)
  return build.negated(test("is_null", node), true)
end

---@param query Query
function build.exists(query)
  return list.merge(test "exists", { query = query })
end

---@param name "and"|"or"
---@param operands Node[]
function build.chain(name, operands)
  local chain = test(name)
  for _, operand in ipairs(operands) do
    list.extend(chain, operand.op == name and operand or { operand })
  end
  return #chain == 1 and chain[1] or chain
end

---Conditions and results in turn, and perhaps a last result for all other cases.
---@param type ValueType
---@param ... Node|integer|string
function build.case(type, ...)
  return list.merge(list.map({ ... }, node_of), { op = "case", type = type })
end

---A node that is NULL whenever one of some others is.
---@param operands Node[]
---@param node Node
function build.unless_null(operands, node)
  local open = list.filter(operands, function(operand)
    return not tree.is_required(operand)
  end)
  return #open == 0 and node or build.case(node.type, build.chain("and", list.map(open, build.has_value)), node)
end

---A boolean as the word `true` or `false`, or as the given words.
---@param type ValueType
---@param yes? string
---@param no? string
function build.spelled_truth(node, type, yes, no)
  return build.case(type, node, yes or "true", build.negated(node, true), no or "false")
end

function build.coalesce(node, otherwise)
  return tree.is_required(node) and node or op("coalesce", node.type, node, node_of(otherwise))
end

function build.at_least(node, minimum)
  if whole(node) then return tree.number(math.max(whole(node), minimum)) end
  if minimum <= 0 and (node.op == "length" or node.op == "position") then return node end
  return build.case(node.type, build.compare("<", node, minimum), minimum, node)
end

function build.cast(node, type)
  return op("cast", type, node)
end

---@param operands (Node|string)[]
---@param type? ValueType
function build.concat(operands, type)
  local joined = op("concat", type or tree.TEXT)
  for _, operand in ipairs(list.map(operands, node_of)) do
    for _, part in ipairs(operand.op == "concat" and operand or { operand }) do
      local last = joined[#joined]
      if last and last.op == "text" and part.op == "text" then
        joined[#joined] = tree.text(last.value .. part.value)
      else
        joined[#joined + 1] = part
      end
    end
  end
  return #joined == 1 and joined[1] or joined
end

local function piece_of(node)
  return list.merge(node.type, { length = false, fixed = false })
end

function build.length(node)
  return node.op == "text" and tree.number(utf8.len(node.value) or #node.value) or op("length", tree.INTEGER, node)
end

---@param start Node|integer at least 1
---@param count? Node|integer at least 0
function build.substring(node, start, count)
  return op("substring", piece_of(node), node, node_of(start), count and node_of(count))
end

---The last characters of a text.
function build.right(node, count)
  return build.substring(node, build.at_least(build.subtract(build.add(build.length(node), 1), count), 1))
end

function build.position(needle, haystack)
  return op("position", tree.INTEGER, needle, haystack)
end

---@param side "BOTH"|"LEADING"|"TRAILING"
---@param characters? Node a set of them; by default the space
function build.trim(side, node, characters)
  if characters and characters.op == "text" and characters.value == " " then characters = nil end
  if side == "TRAILING" and not characters then
    if node.op == "text" then return tree.text((node.value:gsub(" +$", ""))) end
    if node.op == "trim" and not node[2] and node.side ~= "LEADING" then return node end
  end
  return list.merge(op("trim", piece_of(node), node, characters), { side = side })
end

---The text of a number that has a point, without the zeros at its end, and without the point if it is last.
function build.without_zeros(text)
  return build.trim("TRAILING", build.trim("TRAILING", text, tree.text "0"), tree.text ".")
end

---Whether a node is a constant with no letters.
function build.is_caseless(node)
  return node.op == "text" and not node.value:find "[%a\128-\255]"
end

---Text in lower case, as a key for comparing.
function build.fold(node)
  if node.op == "text" and not node.value:find "[\128-\255]" then return tree.text(node.value:lower()) end
  return (node.op == "fold" or node.op == "lower") and node or op("fold", tree.TEXT, node)
end

---A whole number as text of at least `width` digits.
function build.digits(node, width)
  local text = build.cast(node, tree.TEXT)
  return width > 1 and op("pad_left", tree.TEXT, text, tree.number(width), tree.text "0") or text
end

---The result at the place of the choice that a node equals.
---@param choices (Node|integer|string)[]
---@param results (Node|integer|string)[]
function build.lookup(node, choices, results)
  local lookup = op("lookup", node_of(results[1]).type, node)
  for i, choice in ipairs(choices) do
    list.extend(lookup, { node_of(choice), node_of(results[i]) })
  end
  return lookup
end

---The numbers of the places in a list.
function build.places(items)
  return list.map(items, function(_, i)
    return i
  end)
end

return build
