-- The reader's methods that make a source's implicit conversions and rules of comparison explicit.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"

local family, op = tree.family, tree.op

---@class Reader
local Reader = {}

local TRUTHS = { t = true, ["true"] = true, ["1"] = true, f = false, ["false"] = false, ["0"] = false }
local EXACT_TEXT = { kind = "text", exact = true }
local TEXT_FORMS = list.set "uuid json xml other bits"

local function refuse_conversion(from, to)
  tree.refuse("it converts %s to %s, which is not translated", from.name or from.kind, to.name or to.kind)
end

local function is_zero_date(node)
  return node.op == "text" and node.value:find "^0000%-00%-00[ 0:.]*$"
end

---The constant of another type that a string stands for, if it does.
---@param text string
---@param type ValueType
---@return Node?
function Reader:literal(text, type)
  local kind, group = type.kind, family(type)
  if group == "number" then
    return tree.number(text) or self.lenient and tree.number(text:match "^%s*[-+]?%d+%.?%d*" or 0) or nil
  elseif group == "moment" or group == "time" then
    return times.parse(text, group)
  elseif kind == "boolean" then
    return TRUTHS[text:lower()] ~= nil and tree.boolean(TRUTHS[text:lower()]) or nil
  elseif kind == "binary" then
    return tree.bytes(text)
  elseif kind == "enum" then
    local label = list.find(type.labels or {}, function(label)
      return label == text or type.folded and label:lower() == text:lower()
    end)
    return label and tree.text(label, type)
  end
  return (TEXT_FORMS[kind] or kind == "set") and tree.text(kind == "uuid" and text:lower() or text, type) or nil
end

local function bits_to_number(node)
  local value = 0
  if node.op == "bits" then value = tonumber(node.value, 2) or 0 end
  for byte in (node.op == "bytes" and node.value or ""):gmatch "." do
    value = value * 256 + byte:byte()
  end
  local bits = #node.value * (node.op == "bytes" and 8 or 1)
  return bits <= 64 and value >= 0 and tree.number(value) or refuse_conversion(node.type, tree.BIGINT)
end

---Any number.
---@param node Node
---@return Node
function Reader:number(node)
  local kind = node.type.kind
  if family(node.type) == "number" then return node end
  if kind == "null" then return tree.null(tree.INTEGER) end
  if node.op == "boolean" then return tree.number(node.value and 1 or 0) end
  if node.op == "bits" or node.op == "bytes" then return bits_to_number(node) end
  if kind == "boolean" then return build.cast(node, tree.INTEGER) end
  if kind ~= "text" then refuse_conversion(node.type, { kind = "a number" }) end
  if node.op == "text" then
    return self:literal(node.value, tree.DECIMAL) or tree.refuse("'%s' is not a number", node.value)
  end
  return list.merge(build.cast(node, tree.DECIMAL), { lenient = self.lenient })
end

---@param node Node
---@param type? ValueType
---@return Node
function Reader:integer(node, type)
  local from_text = family(node.type) == "text"
  node = self:number(node)
  if node.type.kind == "integer" then return node end
  if tree.whole(node) then return tree.number(tree.whole(node)) end
  if node.op == "number" and math.abs(tonumber(node.value)) >= 2 ^ 63 then
    tree.refuse("%s does not fit an integer of the target", node.value)
  end
  local how = (self.truncates or from_text) and "truncate" or "round"
  if how == "round" and node.type.kind == "float" then
    return build.cast(op("round_even", tree.FLOAT, node), type or tree.BIGINT)
  end
  return build.cast(build.shorten(how, node, 0), type or tree.BIGINT)
end

---@param node Node
---@return Node
function Reader:float(node)
  node = self:number(node)
  if node.type.kind == "float" then return node end
  return node.op == "number" and list.merge(node, { type = tree.FLOAT }) or build.cast(node, tree.FLOAT)
end

local function to_decimal(reader, node, type)
  node = reader:number(node)
  local scale = build.scale(type)
  if node.type.kind ~= "decimal" then
    local exact = { kind = "decimal", scale = build.scale(node.type) }
    node = node.op == "number" and list.merge(node, { type = exact }) or build.cast(node, exact)
  end
  return scale and build.shorten("round", node, scale) or node
end

local function spelled_condition(text)
  local words = list.keys(TRUTHS)
  local truths = list.map(words, function(word)
    return tree.boolean(TRUTHS[word])
  end)
  return build.lookup(build.fold(text), words, truths)
end

---@param node Node
---@return Node
function Reader:condition(node)
  if node.type.kind == "boolean" then return node end
  if node.op == "null" then return tree.null(tree.BOOLEAN) end
  if node.op == "cast" and node[1].type.kind == "boolean" then return node[1] end
  if node.type.kind == "text" and not self.lenient then
    return node.op == "text" and self:literal(node.value, tree.BOOLEAN) or spelled_condition(node)
  end
  node = self:number(node)
  return node.op == "number" and tree.boolean(tonumber(node.value) ~= 0) or build.compare("<>", node, 0)
end

local function number_text(node)
  if node.op == "number" and node.type.kind ~= "float" then return tree.text(node.value) end
  if node.op == "random" then return build.cast(node, tree.TEXT) end
  if not build.scale(node.type) or node.type.ragged then
    tree.refuse "it turns a number with no fixed count of decimals into text, which engines spell differently"
  end
  return build.cast(build.shown(node), tree.TEXT)
end

---@param node Node
---@return Node
function Reader:text(node)
  local type, group = node.type, family(node.type)
  if type.kind == "text" then return node end
  local plain = { kind = "text", folded = type.folded, exact = type.exact or type.kind == "json" or nil }
  plain.padded = type.kind == "set" and type.padded or nil
  if type.kind == "null" then return tree.null(plain) end
  if node.op == "null" or node.op == "text" then return list.merge(node, { type = plain }) end
  if node.op == "bytes" and utf8.len(node.value) then return tree.text(node.value, EXACT_TEXT) end
  if node.op == "cast" and type.kind == "binary" then return list.merge(node[1], { type = EXACT_TEXT }) end
  if group == "number" then return number_text(node) end
  if group == "moment" or group == "time" then return times.text(node, self.trims_fractions) end
  if group == "boolean" then return number_text(self:number(node)) end
  if node.op == "json_object" or node.op == "json_array" then
    tree.refuse "it turns JSON into text, which engines space differently"
  end
  if group == "text" or TEXT_FORMS[group] then return build.cast(node, plain) end
  return refuse_conversion(type, tree.TEXT)
end

---A date, datetime or instant; with `group` "time", a time of day may stay one.
---@param node Node
---@param group? "time"
---@return Node
function Reader:moment(node, group)
  if family(node.type) == "moment" or family(node.type) == group then return node end
  if node.op == "null" or is_zero_date(node) then return tree.null(tree.DATETIME) end
  if node.type.kind ~= "text" then refuse_conversion(node.type, tree.DATETIME) end
  if node.op ~= "text" then
    return list.merge(build.cast(node, times.type "datetime"), { lenient = self.lenient })
  end
  return group and self:literal(node.value, tree.TIME)
    or self:literal(node.value, tree.DATETIME)
    or tree.refuse("'%s' is not a date or time that the target has", node.value)
end

local function to_moment(reader, node, type)
  local is_clock = family(type) == "time"
  node = reader:moment(node, is_clock and "time" or nil)
  if node.op == "null" then return tree.null(type) end
  return family(node.type) == "time" and node or times.convert(node, is_clock and "time" or type.kind)
end

local function to_bits(node, type)
  local value, digits = tree.whole(node), node.op == "bits" and node.value or ""
  if not value and node.op ~= "bits" then return nil end
  while value and value ~= 0 do
    value, digits = value >> 1, (value & 1) .. digits
  end
  local zeros = ("0"):rep((type.fixed and type.length or 0) - #digits)
  return { op = "bits", type = type, value = zeros .. digits }
end

---Calls the reader's own method, which a dialect may have overridden.
local function by_method(name)
  return function(reader, ...)
    return reader[name](reader, ...)
  end
end

local CONVERTERS = {
  boolean = by_method "condition",
  integer = by_method "integer",
  float = by_method "float",
  text = by_method "text",
  decimal = to_decimal,
  date = to_moment,
  datetime = to_moment,
  instant = to_moment,
  time = to_moment,
  duration = to_moment,
}

---The value that the source gets when it needs a node as another type.
---@param node Node
---@param type ValueType
---@return Node
function Reader:convert(node, type)
  local from = node.type
  if node.op == "null" or from.kind == "null" then return tree.null(type) end
  if CONVERTERS[type.kind] then return CONVERTERS[type.kind](self, node, type) end
  if node.op == "text" then return self:literal(node.value, type) or refuse_conversion(from, type) end
  if type.kind == "bits" and tree.is_constant(node) then
    return to_bits(node.op == "bytes" and self:number(node) or node, type) or refuse_conversion(from, type)
  end
  if from.kind == type.kind and from.name == type.name or type.kind == "any" then return node end
  if family(type) == "text" then return self:text(node) end
  local readable = type.kind == "json" or type.kind == "uuid" or type.kind == "binary"
  return readable and from.kind == "text" and build.cast(node, type) or refuse_conversion(from, type)
end

---A number as a 32-bit float holds it.
---@param node Node
---@return Node
function Reader:single(node)
  if node.op == "number" then
    local digits = ("%.17g"):format((("f"):unpack(("f"):pack(tonumber(node.value)))))
    return list.merge(tree.number(digits) or refuse_conversion(node.type, tree.FLOAT), { type = node.type })
  end
  local operand = node.op == "cast" and node[1] or node
  local is_exact = operand.op == "null" or (operand.type.bits or 64) <= (operand.type.kind == "float" and 32 or 16)
  return is_exact and node or tree.refuse "it rounds to a 32-bit float"
end

local FRACTIONAL = list.set "datetime instant time"

---A time with fewer digits of a second.
local function with_precision(reader, node, precision)
  local kind = node.type.kind
  if node.op == "now" then return times.now(kind, precision, node.utc) end
  if kind == "time" and node.op == "cast" and family(node[1].type) == "moment" then
    return times.convert(with_precision(reader, times.convert(node[1], "datetime"), precision), kind)
  end
  if precision > 0 or kind == "time" then tree.refuse "it shortens the fraction of a second" end
  local carry = reader.rounds_times and build.quotient(times.extract("microsecond", node), 500000) or 0
  return times.convert(times.add(times.start_of("second", node), carry, "second"), kind)
end

---An explicit cast, which also cuts a text to the type's length and a time to its precision.
---@param node Node
---@param type ValueType
---@return Node
function Reader:cast(node, type)
  -- The integer at the start of a text has no exponent.
  local whole = self.lenient and type.kind == "integer" and node.op == "column" and node.type.kind == "text"
  if whole then node = op("replace", tree.TEXT, build.fold(node), tree.text "e", tree.text "x") end
  node = self:convert(node, type)
  local length = node.op == "text" and utf8.len(node.value) or node.type.length
  if type.kind == "text" and type.length and not (length and length <= type.length) then
    return build.substring(node, 1, type.length)
  elseif type.kind == "float" and type.bits == 32 then
    return self:single(node)
  elseif FRACTIONAL[type.kind] and times.precision(type) < times.precision(node.type) then
    return with_precision(self, node, type.precision)
  end
  return node
end

---The type of text that is made of some nodes.
---@param nodes Node[]
---@return ValueType
function Reader:text_type(nodes)
  local type = { kind = "text" }
  for _, node in ipairs(nodes) do
    for _, flag in ipairs { "folded", "padded", "exact", "charset" } do
      type[flag] = type[flag] or node.type[flag]
    end
  end
  type.folded = type.folded and not type.exact or nil
  return type
end

local MOMENT_RANKS = { date = 1, datetime = 2, instant = 3 }

local function common_moment(nodes)
  local kind, precision = "date", 0
  for _, node in ipairs(nodes) do
    -- The present takes the kind of what it meets.
    local yields = node.type.kind == "instant" and #nodes > 1 and tree.has_now(node)
    local own = yields and "datetime" or node.type.kind
    kind = (MOMENT_RANKS[own] or 0) > MOMENT_RANKS[kind] and own or kind
    precision = math.max(precision, times.precision(node.type))
  end
  local meets_wall_clock = tree.first_of(nodes, "datetime") or tree.first_of(nodes, "date")
  if kind == "datetime" and not meets_wall_clock then kind = "instant" end
  return kind == "date" and tree.DATE or times.type(kind, precision)
end

local function common_number(reader, nodes)
  local type = reader:number(nodes[1]).type
  for _, node in ipairs(nodes) do
    local own = reader:number(node).type
    local uneven = reader.keeps_scales and build.scale(own) ~= build.scale(type)
    type = build.wider(type, own)
    if uneven and type.kind == "decimal" then type.ragged = true end
  end
  return type
end

---The type in which values that are not NULL meet.
local function common_type(reader, nodes)
  local first, groups = nodes[1].type, {}
  for _, node in ipairs(nodes) do
    groups[family(node.type)] = true
  end
  local mixed = next(groups, (next(groups)))
  if groups.text and (not mixed or reader.mixes_as_text) then
    local other = list.find(nodes, function(node)
      return node.type.kind ~= "enum" or node.type.labels ~= first.labels
    end)
    return other and reader:text_type(nodes) or first
  end
  if groups.number then return common_number(reader, nodes) end
  local typed = list.filter(nodes, function(node)
    return family(node.type) ~= "text"
  end)
  return groups.moment and common_moment(typed) or typed[1].type
end

local function convert_all(reader, nodes, type)
  return list.map(nodes, function(node)
    local is_number = family(type) == "number" and node.op ~= "null"
    return is_number and reader:number(node) or reader:convert(node, type)
  end)
end

local function is_value(node)
  return node.op ~= "null" and node.type.kind ~= "null"
end

---A string among enum values is one of their labels, where it can be.
local function read_labels(reader, nodes)
  local enum = tree.first_of(nodes, "enum")
  return list.map(nodes, function(node)
    return enum and node.op == "text" and reader:literal(node.value, enum.type) or node
  end)
end

---Strings that are compared with a value of another type are read as that type.
local function read_literals(reader, nodes)
  local typed = list.find(nodes, function(node)
    return is_value(node) and family(node.type) ~= "text"
  end)
  return list.map(nodes, function(node)
    if not typed or node.type.kind ~= "text" then return node end
    local group = family(typed.type)
    if group == "number" or group == "boolean" and reader.lenient then return reader:number(node) end
    if group == "moment" then return reader:moment(node) end
    return reader:convert(node, typed.type)
  end)
end

---Brings values that compete for a result to one type.
---@param nodes Node[]
---@return Node[] nodes
---@return ValueType type
function Reader:rivals(nodes)
  return self:unify(read_literals(self, nodes))
end

---Brings the possible results of one expression to one type.
---@param nodes Node[]
---@return Node[] nodes
---@return ValueType type
function Reader:unify(nodes)
  if not self.mixes_as_text then nodes = read_labels(self, nodes) end
  local values = list.filter(nodes, is_value)
  local type = #values > 0 and common_type(self, values) or nodes[1].type
  return #values > 0 and convert_all(self, nodes, type) or nodes, type
end

---What stands for a value when it is compared, grouped or, with `ordered`, sorted.
---@param node Node
---@param ordered? boolean
---@param type? ValueType whose collation applies
---@return Node
function Reader:key(node, ordered, type)
  type = type or node.type
  if node.op == "null" then return node end
  if type.kind == "enum" and ordered and node.op == "text" then
    local _, place = list.find(type.labels, function(label)
      return label == node.value
    end)
    return tree.number(place)
  elseif type.kind == "enum" and ordered then
    return build.lookup(node, type.labels, build.places(type.labels))
  end
  if type.kind == "any" or type.kind == "other" or type.kind == "geometry" or type.kind == "json" then
    tree.refuse("it compares values of type %s, which the target holds in another form", type.name or type.kind)
  end
  if type.kind ~= "text" then return node end
  if type.padded then node = build.trim("TRAILING", node) end
  return type.folded and build.fold(node) or node
end

local function comparable_rows(reader, nodes, ordered)
  local rows = list.map(nodes, function(row)
    return row.op == "row" and op("row", row.type) or tree.refuse "it compares a row with something else"
  end)
  for i = 1, #nodes[1] do
    for j, node in ipairs(reader:comparable(list.pluck(nodes, i), ordered)) do
      rows[j][i] = node
    end
  end
  return rows
end

---Brings values to a form in which any engine compares them as the source does.
---@param nodes Node[]
---@param ordered? boolean more than their equality matters
---@return Node[]
function Reader:comparable(nodes, ordered)
  if nodes[1].op == "row" then return comparable_rows(self, nodes, ordered) end
  if ordered and self.compares_labels then
    nodes = list.map(nodes, function(node)
      return node.type.kind == "enum" and self:text(node) or node
    end)
  end
  nodes = read_literals(self, read_labels(self, nodes))
  local values = list.filter(nodes, is_value)
  if #values == 0 then return nodes end
  local type = common_type(self, values)
  if not ordered and #list.filter(values, build.is_caseless) >= #values - 1 and not build.is_caseless(nodes[1]) then
    type = list.merge(type, { folded = false })
  end
  return list.map(convert_all(self, nodes, type), function(node)
    return self:key(node, ordered, type)
  end)
end

local EQUALITIES = list.set "= <>"

---@param operator "="|"<>"|"<"|"<="|">"|">="
---@return Node
function Reader:compare(operator, a, b)
  if is_zero_date(b) and family(a.type) == "moment" then
    -- The all-zero date travels as NULL, so that the two can no longer be told apart.
    if self.context.purpose == "check" or operator == "<" or operator == ">=" then
      tree.refuse "it tests for the all-zero date, which becomes NULL"
    end
    return build.negated(build.is_null(a), operator == "<>" or operator == ">")
  end
  local truth = a.type.kind == "boolean" and EQUALITIES[operator] and tree.whole(b)
  if truth == 0 or truth == 1 then return build.negated(a, (truth == 1) ~= (operator == "=")) end
  return build.compare(operator, table.unpack(self:comparable({ a, b }, not EQUALITIES[operator])))
end

return Reader
