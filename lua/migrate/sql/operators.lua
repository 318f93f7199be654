-- The reader's operators, and the methods that they and a dialect's own are made of.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local patterns = require "migrate.sql.patterns"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"

local op, test = tree.op, tree.test

---@class Reader
local Reader = {}
local operators = {}

---A number with each bit turned over.
---@param node Node
---@return Node
function Reader:complement(node)
  return build.subtract(-1, self:integer(node))
end

function Reader:prefix(syntax)
  local name, node = syntax.name, self:read(syntax[1])
  if name == "NOT" or name == "!" then return build.negated(self:condition(node), true) end
  if name == "BINARY" then return self:cast(node, tree.BINARY) end
  if name == "+" then return node end
  if name == "~" then return self:complement(node) end
  if name ~= "-" then tree.refuse("the operator %s is not translated", name) end
  return node.op == "interval" and times.map_interval(node, build.negate) or build.negate(self:number(node))
end

---The operands of a run of one operator, which would nest too deeply to read in turn.
local function operands_of(syntax)
  local name, reversed = syntax.name, {}
  while syntax.tag == "infix" and syntax.name == name do
    reversed[#reversed + 1], syntax = syntax[2], syntax[1]
  end
  reversed[#reversed + 1] = syntax
  return list.map(reversed, function(_, i)
    return reversed[#reversed + 1 - i]
  end)
end

local COMPARISONS = {
  ["="] = "=",
  ["=="] = "=",
  ["<>"] = "<>",
  ["!="] = "<>",
  ["<"] = "<",
  ["<="] = "<=",
  [">"] = ">",
  [">="] = ">=",
}

function Reader:infix(syntax)
  local name = syntax.name
  if name == "AND" or name == "OR" then
    local conditions = list.map(operands_of(syntax), function(operand)
      return self:condition(self:read(operand))
    end)
    return build.chain(name:lower(), conditions)
  end
  local right = syntax[2]
  if right.tag == "quantifier" and COMPARISONS[name] then
    local quantifier = right.name == "ALL" and "ALL" or "ANY"
    if right.query then return self:quantified(self:read(syntax[1]), COMPARISONS[name], quantifier, right.query) end
  end
  if right.tag == "quantifier" then return self:over_array(syntax) end
  return build.negated(self:operate(name, self:read(syntax[1]), self:read(right), syntax), syntax.negated)
end

---@param name string
---@param syntax? Syntax
function Reader:operate(name, a, b, syntax)
  if COMPARISONS[name] then return self:compare(COMPARISONS[name], a, b) end
  local reading = self.operators[name] or tree.refuse("the operator %s is not translated", name)
  return reading(self, a, b, syntax or {})
end

---An operator with ANY or ALL of a list.
function Reader:over_array(syntax)
  local node, array, all = self:read(syntax[1]), self:read(syntax[2][1]), syntax[2].name == "ALL"
  if array.op ~= "array" then tree.refuse "it searches an array, which the target holds as text" end
  local members = table.move(array, 1, #array, 1, {})
  if syntax.name == (all and "<>" or "=") then return build.negated(self:membership(node, members), all) end
  local tests = list.map(members, function(member)
    return self:operate(syntax.name, node, member)
  end)
  return #tests == 0 and tree.boolean(all) or build.chain(all and "and" or "or", tests)
end

---Equality in which NULL is a value like any other.
function Reader:same(a, b)
  if b.op == "null" then return build.is_null(a) end
  if a.op == "row" then tree.refuse "it tests whether rows are distinct" end
  return test("same", table.unpack(self:comparable { a, b }))
end

function operators:IS(a, b, syntax)
  if syntax.distinct then return build.negated(self:same(a, b), true) end
  if b.op ~= "boolean" then return self:same(a, b) end
  return build.coalesce(build.negated(self:condition(a), not b.value), tree.boolean(false))
end

function operators:BETWEEN(a, low, syntax)
  return test("between", table.unpack(self:comparable({ a, low, self:read(syntax[3]) }, true)))
end

---Whether a text fits a pattern.
---@param node Node
---@param items PatternItem[]
---@param folded? boolean
function Reader:match(node, items, folded)
  return list.merge(test("match", node), { items = items, folded = folded })
end

---@param escape? Syntax
---@param folded? boolean whatever the operands' collation
function Reader:like(node, pattern, escape, folded)
  node, pattern = self:text(node), self:text(pattern)
  local mark = escape and self:read(escape)
  if mark and mark.op ~= "text" then tree.refuse "the escape character of its LIKE is not a constant" end
  mark = mark and mark.value or pattern.escape or self.like_escape
  folded = folded or self:text_type({ node, pattern }).folded
  if pattern.op == "text" then
    return self:match(node, patterns.from_like(pattern.value, mark, self.like_sets), folded)
  end
  if self.like_sets then tree.refuse "its LIKE has a computed pattern, in which brackets are special" end
  if folded then
    node, pattern = build.fold(node), build.fold(pattern)
  end
  return list.merge(test("like", node, pattern), { escape = mark ~= "" and mark or nil, folded = folded })
end

function operators:LIKE(a, b, syntax)
  return self:like(a, b, syntax[3])
end

---@param dot_is_any boolean
function Reader:regex(node, pattern, dot_is_any, folded)
  if pattern.op ~= "text" then tree.refuse "its regular expression is not a constant" end
  return self:match(self:text(node), patterns.from_regex(pattern.value, dot_is_any), folded)
end

---Replaces each match of a regular expression.
---@param pattern string
---@param replacement string
---@param dot_is_any boolean
function Reader:replace_matches(text, pattern, replacement, dot_is_any, folded)
  -- Engines differ in which of several possible matches they take, and in how they name groups.
  if replacement:find "[\\$]" or pattern:find "[|?*]" or pattern:find "{0" then
    tree.refuse("the replacement of %s by %s is not translated", pattern, replacement)
  end
  local node = op("replace_matches", self:text_type { text }, text, tree.text(replacement))
  return list.merge(node, { items = patterns.from_regex(pattern, dot_is_any), folded = folded })
end

---@param name "add"|"subtract"|"multiply"|"remainder"
function Reader:arithmetic(name, a, b)
  local node = build.arithmetic(name, self:number(a), self:number(b))
  local widens = self.wide_integers and node.op == name and node.type.kind == "integer"
  return widens and list.merge(node, { type = tree.BIGINT }) or node
end

---A divisor, which is NULL in place of zero where the source gives NULL for that.
function Reader:divisor(node)
  node = self:number(node)
  if not self.lenient or node.op == "number" and tonumber(node.value) ~= 0 then return node end
  return op("null_if", node.type, node, tree.number(0))
end

---The type of an exact quotient or average.
---@param _ ValueType the dividend's
---@return ValueType
function Reader:quotient_type(_)
  return tree.DECIMAL
end

function Reader:divide(a, b)
  a, b = self:number(a), self:divisor(b)
  local type = build.wider(a.type, b.type)
  if type.kind == "integer" then return build.quotient(a, b) end
  return op("divide", type.kind == "float" and type or self:quotient_type(a.type), a, b)
end

---A moment plus an interval, as the source types it.
function Reader:shift(node, interval)
  return times.shift(self:moment(node), interval)
end

operators["+"] = function(self, a, b)
  if a.type.kind == "interval" then
    a, b = b, a
  end
  return b.type.kind == "interval" and self:shift(a, b) or self:arithmetic("add", a, b)
end

operators["-"] = function(self, a, b)
  if b.op == "interval" then return self:shift(a, times.map_interval(b, build.negate)) end
  return self:arithmetic("subtract", a, b)
end

operators["*"] = function(self, a, b)
  return self:arithmetic("multiply", a, b)
end
operators["/"] = function(self, a, b)
  return self:divide(a, b)
end

operators["%"] = function(self, a, b)
  local node = self:arithmetic("remainder", a, self:divisor(b))
  return node.type.kind ~= "float" and node or tree.refuse "it takes the remainder of a float"
end

---Text that is NULL if any part is.
---@param nodes Node[]
function Reader:concat(nodes)
  nodes = list.map(nodes, function(node)
    return self:text(node)
  end)
  return build.concat(nodes, self:text_type(nodes))
end

operators["||"] = function(self, a, b)
  return self:concat { a, b }
end

for symbol, name in pairs { ["&"] = "bit_and", ["|"] = "bit_or" } do
  operators[symbol] = function(self, a, b)
    return op(name, tree.BIGINT, self:integer(a), self:integer(b))
  end
end

---A shift by a count that may lie outside 0 to 63, which leaves no bits.
---@param name "shift_left"|"shift_right"
function Reader:shift_bits(name, node, count)
  local shifted, known = op(name, tree.BIGINT, node, count), tree.whole(count)
  if known and known >= 0 and known < 64 then return shifted end
  local outside = build.negated(test("between", count, tree.number(0), tree.number(63)), true)
  return build.case(tree.BIGINT, outside, build.multiply(node, 0), shifted)
end

for symbol, name in pairs { ["<<"] = "shift_left", [">>"] = "shift_right" } do
  operators[symbol] = function(self, a, b)
    return self:shift_bits(name, self:integer(a), self:integer(b))
  end
end

return { methods = Reader, readings = operators }
