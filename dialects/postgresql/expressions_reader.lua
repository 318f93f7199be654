-- What PostgreSQL's expressions mean, as pg_get_expr and pg_get_viewdef print them.
local lpeg = require "lpeg"
local aggregates = require "migrate.sql.aggregates"
local build = require "migrate.sql.build"
local json = require "migrate.sql.json"
local list = require "migrate.list"
local names = require "migrate.sql.names"
local parser = require "migrate.sql.parser"
local times = require "migrate.sql.times"
local tokens = require "migrate.sql.tokens"
local tree = require "migrate.sql.tree"
local functions = require "dialects.postgresql.expressions_functions"
local Reader = require "migrate.sql.reader"

local op, family = tree.op, tree.family
local decode_json = require("migrate.json").decode

local function today()
  return times.convert(times.now "datetime", "date")
end
local function user()
  return op("user", tree.TEXT)
end

local words = {
  CURRENT_TIMESTAMP = function()
    return times.now "instant"
  end,
  LOCALTIMESTAMP = function()
    return times.now "datetime"
  end,
  CURRENT_DATE = today,
  CURRENT_TIME = function()
    return times.convert(times.now "datetime", "time")
  end,
  CURRENT_USER = user,
  SESSION_USER = user,
}
words.LOCALTIME = words.CURRENT_TIME

local UTC_NAMES = list.set "UTC GMT ETC/UTC Z"

local function at_zone(_, moment, zone)
  if zone.op ~= "text" or not UTC_NAMES[zone.value:upper()] then
    tree.refuse "it converts to a time zone other than UTC"
  end
  if moment.op == "now" and moment.utc then return times.now("datetime", moment.type.precision, true) end
  return build.cast(
    moment,
    times.type(moment.type.kind == "instant" and "datetime" or "instant", moment.type.precision)
  )
end

local operators = { AT = at_zone }

for symbol, folded in pairs { ["~~"] = false, ["~~*"] = true } do
  operators[symbol] = function(reader, a, b)
    return reader:like(a, b, nil, folded)
  end
  operators[symbol:sub(2)] = function(reader, a, b)
    return reader:regex(a, b, true, folded)
  end
end

for _, symbol in ipairs { "~~", "~~*", "~", "~*" } do
  operators["!" .. symbol] = function(...)
    return build.negated(operators[symbol](...), true)
  end
end

function operators.ILIKE(reader, a, b, syntax)
  return reader:like(a, b, syntax[3], true)
end

operators["^"] = function(reader, a, b)
  return op("power", tree.FLOAT, reader:float(a), reader:float(b))
end

operators["||"] = function(reader, a, b)
  if family(a.type) ~= "text" and family(b.type) ~= "text" or a.type.kind == "other" or b.type.kind == "other" then
    tree.refuse("it joins values of type %s", a.type.name or a.type.kind)
  end
  return reader:concat { a, b }
end

operators["+"] = function(reader, a, b)
  if b.type.kind == "date" and a.type.kind == "integer" then
    a, b = b, a
  end
  if a.type.kind == "date" and b.type.kind == "integer" then return times.add(a, b, "day") end
  if a.type.kind == "date" and b.type.kind == "time" then return times.add(a, times.seconds_of_day(b), "second") end
  return Reader.operators["+"](reader, a, b)
end

operators["-"] = function(reader, a, b)
  if a.type.kind == "json" then tree.refuse "it removes part of a JSON document" end
  if a.type.kind == "date" and b.type.kind == "integer" then return times.add(a, build.negate(b), "day") end
  if a.type.kind == "date" and b.type.kind == "date" then return times.days_between(a, b) end
  if family(b.type) ~= "moment" and b.type.kind ~= "time" then return Reader.operators["-"](reader, a, b) end
  return times.interval {
    second = times.seconds_between(table.unpack((reader:unify { a, b }))),
    difference = true,
  }
end

operators["*"] = function(reader, a, b)
  if b.op == "interval" then
    a, b = b, a
  end
  if a.op ~= "interval" then return reader:arithmetic("multiply", a, b) end
  local factor = b.op == "cast" and b[1] or tree.whole(b) and tree.number(tree.whole(b)) or b
  return times.map_interval(a, function(count)
    return build.multiply(count, reader:number(factor))
  end)
end

local function step_of(node)
  local step = node.op == "text" and node.value or tree.whole(node)
  if not step or type(step) == "number" and step < 0 then
    tree.refuse "its JSON key is not a constant from the start"
  end
  return step
end

local function steps_of(array)
  if array.op ~= "array" then tree.refuse "its JSON path is not a constant" end
  return list.map(array, function(node)
    return math.tointeger(tonumber(step_of(node):match "^%d+$")) or node.value
  end)
end

for symbol, name in pairs { [">"] = "json_at", [">>"] = "json_text" } do
  operators["-" .. symbol] = function(reader, a, b)
    return json.at(name, reader:convert(a, tree.JSON), { step_of(b) })
  end
  operators["#" .. symbol] = function(reader, a, b)
    return json.at(name, reader:convert(a, tree.JSON), steps_of(b))
  end
end

-- It finds a key of an object, but also a string in an array.
operators["?"] = function(reader, a, b)
  local document = reader:convert(a, tree.JSON)
  local has_key = build.has_value(json.at("json_type", document, { step_of(b) }))
  return build.unless_null({ document }, build.chain("or", { has_key, tree.test("json_holds", document, b) }))
end

---Adds the tests that a document has a constant at a path. Arrays would need a search, and fractions and
---nulls do not survive decoding.
local function add_containment(reader, tests, document, path, wanted)
  local kind = math.type(wanted) == "integer" and "number" or type(wanted) == "table" and "object" or type(wanted)
  if math.type(wanted) == "float" or kind == "object" and (wanted[1] ~= nil or not next(wanted)) then
    tree.refuse "@> is only translated for objects of strings, whole numbers and booleans"
  end
  local is_kind = build.compare("=", json.at("json_type", document, path), kind)
  if kind ~= "object" then
    local text = json.at("json_text", document, path)
    local equal = kind == "number" and reader:compare("=", text, tree.number(wanted))
      or build.compare("=", text, tostring(wanted))
    return table.insert(tests, build.case(tree.BOOLEAN, is_kind, equal, tree.boolean(false)))
  end
  for _, key in ipairs(list.keys(wanted)) do
    add_containment(reader, tests, document, list.extend({}, path, { key }), wanted[key])
  end
end

operators["@>"] = function(reader, a, b)
  local is_plain = a.type.kind == "json" and b.op == "text" and b.value:find "^{" and not b.value:find "null"
  if not is_plain then
    tree.refuse "@> is only translated for a JSON document and a constant object without null"
  end
  local tests = {}
  add_containment(reader, tests, a, {}, decode_json(b.value))
  return build.unless_null({ a }, build.chain("and", tests))
end

local tags = {}

function tags.array(reader, syntax)
  return op("array", { kind = "array" }, table.unpack(reader:read_all(syntax)))
end

local INTERVAL_UNITS = { year = "year", mon = "month", day = "day" }

---An interval in the `postgres` style of output.
local function read_interval(text)
  local parts = { month = tree.number(0), day = tree.number(0) }
  local rest = text:gsub("([-+]?%d+) (%a-)s?%f[%A] ?", function(count, unit)
    local interval = INTERVAL_UNITS[unit] and times.interval_of(tree.number(count), INTERVAL_UNITS[unit])
    for name in pairs(interval and parts or {}) do
      parts[name] = build.add(parts[name], interval[name] or 0)
    end
    return interval and ""
  end)
  local sign, hours, minutes, seconds = rest:match "^([-+]?)(%d+):(%d%d):(%d%d)$"
  if not sign and rest ~= "" then return nil end
  parts.second = sign and tree.number(sign .. tonumber(hours) * 3600 + tonumber(minutes) * 60 + tonumber(seconds))
  parts.month = tree.whole(parts.month) ~= 0 and parts.month or nil
  return list.merge(times.interval(parts), { text = text })
end

---An interval from a constant, or from a count and a unit as in `(n || ' days')::interval`.
local function as_interval(node)
  if node.op == "text" then return read_interval(node.value) or node end
  if node.op == "interval" then return node end
  local count, unit = times.count_and_unit(node)
  return times.interval_of(count or tree.refuse "it computes an interval from text", unit)
end

local function bare_member(text)
  return text == "NULL" and tree.null() or tree.text(text)
end

local member = '"' * lpeg.Cs(("\\" * lpeg.C(1) / 1 + (1 - lpeg.P '"')) ^ 0) * '"' / tree.text
  + lpeg.C((1 - lpeg.S '{},"') ^ 1) / bare_member
local ARRAY = "{" * lpeg.Ct((member * ("," * member) ^ 0) ^ -1) * "}" * -1

local function cast_array(reader, node, element_name)
  local members = node.op == "array" and node or node.op == "text" and ARRAY:match(node.value)
  if not members then return reader:cast(node, reader:cast_type(element_name .. "[]")) end
  local array = list.map(members, function(part)
    return reader:cast_to(part, element_name)
  end)
  local text = node.op == "text" and node.value or #members == 0 and "{}" or node.text
  return list.merge(array, { op = "array", type = { kind = "array" }, text = text })
end

function tags.cast(reader, syntax)
  return reader:cast_to(reader:read(syntax[1]), syntax.type_name)
end

local function with_money(node, money)
  if (money or false) == (node.type.money or false) then return node end
  return list.merge(node, { type = list.merge(node.type, { money = money }) })
end

local PostgreSQL = Reader:extend {
  functions = functions,
  operators = operators,
  words = words,
  tags = tags,
  aggregates = {
    sum = function(reader, call)
      local sum = aggregates.readings.sum(reader, call)
      return with_money(sum, sum[1] and sum[1].type.money)
    end,
    json_agg = json.group,
    jsonb_agg = json.group,
    stddev = aggregates.readings.stddev_samp,
    variance = aggregates.readings.var_samp,
  },
  extensions = { uuid_generate_v4 = functions.gen_random_uuid, gen_random_uuid = functions.gen_random_uuid },
  system_schema = "pg_catalog",
  nulls_last = true,
  like_escape = "\\",
  keeps_scales = true,
  exact_sums = true,
  extremes_skip_null = true,
  sorts_distinct = true,
  rounds_floats_to_even = true,
  rounds_times = true,
  trims_fractions = true,
  last_character = 0x10FFFF,
}

function PostgreSQL:column_type(column)
  local type = Reader.column_type(self, column)
  if column.native_type and self.context.source:base_name(column) == "money" then
    return list.merge(type, { money = true })
  end
  return type.kind == "text" and type.fixed and list.merge(type, { padded = true }) or type
end

---A table and all that inherit from it, each once.
local function with_heirs(context, relation, found)
  if list.set(found)[relation] then return found end
  table.insert(found, relation)
  for _, name in ipairs((relation.native or {}).heirs or {}) do
    with_heirs(context, context.find_relation(name.schema, name.name) or names.carried(name), found)
  end
  return found
end

-- A table shows the rows of its heirs too, which the target keeps apart.
function PostgreSQL:table_query(relation, syntax)
  if syntax.only and relation.partitioning then tree.refuse "it reads ONLY a partitioned table" end
  if syntax.only or not (relation.native or {}).heirs then return nil end
  local source = self.context.source
  local columns = source:quote_names(list.pluck(relation.columns, "name"))
  local union = list.join(with_heirs(self.context, relation, {}), " UNION ALL ", function(own)
    return ("SELECT %s FROM ONLY %s"):format(columns, source:qualify(own))
  end)
  return parser.parse(union, "query", source)
end

function PostgreSQL:collated_type()
  return { kind = "text", exact = true }
end

-- The catalog spells a constant as the C locale does, whatever a coin is worth.
local function as_money(reader, node, type)
  local sign, coins = (node.op == "text" and node.value or ""):gsub("[,.]", ""):match "^(%-?)%$(%d+)$"
  if coins then
    coins = ("0"):rep(type.scale + 1 - #coins) .. coins
    node =
      tree.number(sign .. coins:sub(1, -type.scale - 1) .. (type.scale > 0 and "." .. coins:sub(-type.scale) or ""))
  elseif node.type.kind == "text" then
    tree.refuse "it reads money from text, which depends on the locale"
  end
  return with_money(reader:cast(node, type), true)
end

---@param node Node
---@param name string a type, as PostgreSQL prints it
function PostgreSQL:cast_to(node, name)
  if name:find "%[%]$" then return cast_array(self, node, name:sub(1, -3)) end
  if name == "interval" then return as_interval(node) end
  if name == "regclass" or name == "unknown" or name == "bpchar" and tree.is_constant(node) then return node end
  local type = self:cast_type(name)
  if name == "money" then return as_money(self, node, type) end
  if name == "bpchar" or type.fixed and type.kind == "text" then
    local cut = build.trim("TRAILING", self:cast(self:cast_to(node, "text"), type))
    return list.merge(cut, { type = list.merge(type, { fixed = true, padded = true }) })
  end
  if name:find "%." then
    -- An enum or a domain: a constant takes its type from what it meets, and any other value keeps its own.
    if name:find "citext$" then return list.merge(self:text(node), { type = { kind = "text", folded = true } }) end
    if type.kind ~= "geometry" then return node end
  end
  if type.kind == "text" and node.type.kind == "other" then
    if node.type.name == "inet" then tree.refuse "it casts an inet to text, which adds its netmask" end
    node = Reader.text(self, node)
  end
  if type.kind == "text" and not type.fixed and (node.type.padded or node.type.folded) then
    node = list.merge(node.type.padded and build.trim("TRAILING", node) or self:text(node), { type = tree.TEXT })
  end
  if type.kind == "integer" and node.type.kind == "integer" and (type.bits or 64) > (node.type.bits or 64) then
    node = tree.is_constant(node) and list.merge(node, { type = type }) or build.cast(node, type)
  end
  node = with_money(self:cast(node, type), false)
  return type.kind == "integer" and list.merge(node, { width = type.bits }) or node
end

---The bits of the type that PostgreSQL gives an integer, where that is known. The neutral type may have more.
local function width_of(node)
  if node.type.kind ~= "integer" then return nil end
  return node.width or (node.op == "number" or node.op == "length") and 32 or node.stored and node.type.bits
end

function PostgreSQL:operate(name, a, b, syntax)
  local money = a.type.money or b.type.money
  if money and (name == "/" or name == "*" and a.type.kind ~= "integer" and b.type.kind ~= "integer") then
    tree.refuse "it takes a fraction of money, which is cut to whole coins"
  end
  local node, left = Reader.operate(self, name, a, b, syntax), width_of(a)
  local right = (name == "<<" or name == ">>") and left or width_of(b)
  if node.type.kind ~= "integer" then return node.type.kind == "decimal" and with_money(node, money) or node end
  return list.merge(node, { width = left and right and math.max(left, right) or false })
end

-- The count wraps around at 32 or 64, and the result at the operand's width.
function PostgreSQL.shift_bits(_, name, node, count)
  local bits = width_of(node) or tree.refuse "it shifts an integer whose width is not known; cast that"
  local mask, half = math.max(bits, 32) - 1, 1 << bits - 1
  count = tree.whole(count) and tree.number(tree.whole(count) & mask)
    or op("bit_and", tree.BIGINT, count, tree.number(mask))
  node = op(name, tree.BIGINT, node, count)
  if bits == 64 or name == "shift_right" then return node end
  return build.subtract(op("bit_and", tree.BIGINT, build.add(node, half), tree.number(2 * half - 1)), half)
end

---A CHAR with its padding, which patterns and a few functions see.
---@param node Node
---@return Node
function PostgreSQL.padded(_, node)
  local length = node.type.kind == "text" and node.type.fixed and node.type.length
  return length and op("pad_right", tree.TEXT, node, tree.number(length), tree.text " ") or node
end

function PostgreSQL:like(node, ...)
  return Reader.like(self, self:padded(node), ...)
end

function PostgreSQL:regex(node, ...)
  return Reader.regex(self, self:padded(node), ...)
end

function PostgreSQL:literal(text, type)
  if type.kind == "binary" then
    local digits = text:match "^\\x(%x*)$"
    return digits and tree.bytes(tokens.from_hex(digits))
  end
  if type.kind == "bits" then return { op = "bits", type = type, value = text } end
  return Reader.literal(self, text, type)
end

function PostgreSQL:text(node)
  -- Without a cast it is another function of the same name, such as the LOWER of a range.
  if node.type.kind == "other" and not tree.is_constant(node) then
    tree.refuse("it calculates with a value of type %s, which the target holds as text", node.type.name)
  end
  if node.type.money then tree.refuse "it turns money into text, which depends on the locale" end
  -- A whole number that date_part made a float is shown with no fraction.
  while node.op == "cast" and node.type.kind == "float" and build.scale(node[1].type) == 0 do
    node = node[1]
  end
  if node.type.kind == "boolean" then return build.spelled_truth(node, tree.TEXT) end
  if node.type.kind == "instant" then return build.concat { Reader.text(self, node), "+00" } end
  return Reader.text(self, node)
end

function PostgreSQL:number(node)
  if node.type.kind ~= "json" then return Reader.number(self, node) end
  return Reader.number(self, json.at("json_text", node))
end

-- Old dumps spell the present `('now'::text)::date`.
function PostgreSQL:moment(node, group)
  return node.op == "text" and node.value == "now" and times.now "instant" or Reader.moment(self, node, group)
end

function PostgreSQL:condition(node)
  return Reader.condition(self, node.type.kind == "json" and json.at("json_text", node) or node)
end

---The text of an array of plain constants.
local function array_text(array)
  local function needs_quotes(part)
    return part.op ~= "number" and not (part.op == "text" and part.value:find "^[%w_-]+$")
  end
  if list.find(array, needs_quotes) then return nil end
  return "{" .. table.concat(list.pluck(array, "value"), ",") .. "}"
end

-- The target holds an array or interval as its text.
function PostgreSQL:assign(node, type)
  local text = node.text or node.op == "array" and array_text(node)
  return Reader.assign(self, text and tree.text(text) or node, type)
end

function PostgreSQL:shift(node, interval)
  if interval.age then tree.refuse "it adds an age to a time" end
  return times.shift(node.type.kind == "date" and times.convert(node, "datetime") or self:moment(node), interval)
end

function PostgreSQL:comparable(nodes, ordered)
  if nodes[1].op ~= "interval" then return Reader.comparable(self, nodes, ordered) end
  return list.map(nodes, times.seconds_in)
end

local FIELDS = { dow = "weekday", doy = "day_of_year", week = "iso_week", isoyear = "iso_year" }

local function interval_field(field, interval)
  if field == "epoch" then return times.seconds_in(interval) end
  if field == "day" and interval.difference then return build.quotient(interval.second, 86400) end
  if field == "year" and interval.age then return build.quotient(interval.month, 12) end
  if field == "month" and interval.age then return build.remainder(interval.month, 12) end
  return tree.refuse("it takes the %s of an interval", field)
end

local function moment_field(field, node)
  if field == "epoch" then
    return node.type.kind == "time" and times.seconds_of_day(node) or times.unix_time(node)
  end
  if field == "second" then return times.exact_second(node) end
  if field == "microsecond" then
    return build.add(build.multiply(times.extract("second", node), 1000000), times.extract(field, node))
  end
  if field == "isodow" then return build.add(times.extract("days_since_monday", node), 1) end
  return times.extract(FIELDS[field] or field, node)
end

function PostgreSQL:extract(field, node)
  field = field:gsub("s$", "")
  local value = node.op == "interval" and interval_field(field, node)
    or moment_field(field, self:moment(node, "time"))
  return self:convert(value, tree.DECIMAL)
end

return PostgreSQL
