-- What SQLite's expressions mean. A column has the type that the catalog found in its values.
local aggregates = require "migrate.sql.aggregates"
local build = require "migrate.sql.build"
local json = require "migrate.sql.json"
local list = require "migrate.list"
local patterns = require "migrate.sql.patterns"
local Reader = require "migrate.sql.reader"
local readings = require "migrate.sql.readings"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"

local define, op, family = readings.define, tree.op, tree.family
local common = Reader.functions

local JULIAN_DAY_OF_1970 = "2440587.5"
local UNTYPED = { kind = "text", untyped = true }

local function refuse_untyped()
  tree.refuse "it orders values from JSON, which may be numbers or text"
end

local function shifted(moment, count, unit)
  if unit ~= "month" and unit ~= "year" then return times.add(moment, count, unit) end
  -- A day that the month lacks runs over into the next one.
  local days = build.subtract(times.extract("day", moment), 1)
  if moment.month_start then return list.merge(times.add(moment, count, unit), { month_start = true }) end
  return times.add(times.add(times.add(moment, build.negate(days), "day"), count, unit), days, "day")
end

local function modified(moment, modifier)
  local text = modifier.op == "text" and modifier.value:lower() or ""
  local start, weekday = text:match "^start of (%a+)$", text:match "^weekday ([0-6])$"
  if start then return list.merge(times.start_of(start, moment), { month_start = start ~= "day" }) end
  if weekday then
    local ahead = build.subtract(tonumber(weekday) + 7, times.extract("weekday", moment))
    return times.add(moment, build.remainder(ahead, 7), "day")
  end
  if text == "localtime" and moment.op == "now" then return times.now("datetime", moment.type.precision) end
  local count, unit = times.count_and_unit(modifier)
  if not unit then
    tree.refuse("the time modifier %s is not translated", text ~= "" and text or "that it computes")
  end
  return shifted(moment, count, unit)
end

---The moment that the arguments of a date function stand for.
local function moment_of(reader, precision, value, ...)
  local modifiers = { ... }
  local moment
  if not value or value.op == "text" and value.value:lower() == "now" then
    moment = times.now("datetime", precision, true)
  elseif modifiers[1] and modifiers[1].value == "unixepoch" then
    table.remove(modifiers, 1)
    moment = times.add(times.epoch "datetime", reader:integer(value), "second")
  else
    moment = reader:moment(value, "time")
  end
  for _, modifier in ipairs(modifiers) do
    moment = modified(moment, modifier)
  end
  return moment
end

local function whole_seconds(moment)
  if times.precision(moment.type) == 0 then return moment end
  return moment.type.kind == "time" and tree.refuse "it cuts the fraction of a time of day"
    or times.start_of("second", moment)
end

local function unix_time(reader, ...)
  return reader:integer(times.unix_time(moment_of(reader, 0, ...)))
end

local CODES = {
  ["%Y"] = "{year}",
  ["%m"] = "{month}",
  ["%d"] = "{day}",
  ["%j"] = "{day_of_year}",
  ["%w"] = "{weekday}",
  ["%H"] = "{hour}",
  ["%M"] = "{minute}",
  ["%S"] = "{second}",
  ["%f"] = "{second}.{millisecond}",
  ["%F"] = times.ISO_DATE,
  ["%T"] = times.ISO_CLOCK,
  ["%R"] = "{hour}:{minute}",
  ["%I"] = "{hour12}",
  ["%p"] = "{half_day}",
  ["%G"] = "{iso_year}",
  ["%V"] = "{iso_week}",
  ["%W"] = "{monday_week}",
}

local functions = {
  date = define("any*", function(reader, ...)
    return times.convert(moment_of(reader, 0, ...), "date")
  end),
  time = define("any*", function(reader, ...)
    return times.convert(whole_seconds(moment_of(reader, 0, ...)), "time")
  end),
  datetime = define("any*", function(reader, ...)
    return times.convert(whole_seconds(moment_of(reader, 0, ...)), "datetime")
  end),
  unixepoch = define("any*", unix_time),
  julianday = define("any*", function(reader, ...)
    local seconds = reader:float(times.unix_time(moment_of(reader, 3, ...)))
    local days = op("divide", tree.FLOAT, seconds, tree.number(86400))
    return build.add(days, reader:float(tree.number(JULIAN_DAY_OF_1970)))
  end),
  strftime = define("string any*", function(reader, format, ...)
    if format == "%s" then return reader:text(unix_time(reader, ...)) end
    return times.format(moment_of(reader, format:find "%%f" and 3 or 0, ...), times.percent_layout(format, CODES))
  end),

  max = common.greatest,
  min = common.least,
  log = common.log10,
  instr = define("text text", function(_, haystack, needle)
    return build.position(needle, haystack)
  end),
  like = define("any any", function(reader, pattern, text)
    return reader:operate("LIKE", text, pattern)
  end),
  glob = define("any any", function(reader, pattern, text)
    return reader:operate("GLOB", text, pattern)
  end),
  likely = define("any", function(_, node)
    return node
  end),
  randomblob = define("whole", function(_, count)
    return op("random_bytes", tree.BINARY, tree.number(math.max(count, 1)))
  end),
  hex = define("any", function(reader, node)
    local bytes = node.type.kind == "binary" and node or reader:convert(reader:text(node), tree.BINARY)
    return build.coalesce(op("hex", tree.TEXT, bytes), "")
  end),
  json = define("json", function(_, document)
    return document
  end),
  json_valid = define("any", function(reader, node)
    return tree.test("json_valid", node.type.kind == "json" and node or reader:text(node))
  end),
  json_array_length = define("json string?", function(_, document, path)
    local part = json.at("json_at", document, json.parse_path(path or "$"))
    local is_array = build.compare("=", json.at("json_type", part), "array")
    return build.case(tree.INTEGER, is_array, json.at("json_length", part), build.negated(is_array, true), 0)
  end),
  json_extract = readings.operator "->>",
  json_object = json.builder "json_object",
  json_array = json.builder "json_array",
}
functions.random = define("", function()
  local signed = build.multiply(build.subtract(op("random", tree.FLOAT), tree.number "0.5"), tree.number "1.8e19")
  return build.cast(build.shorten("truncate", signed, 0), tree.BIGINT)
end)
functions.unlikely = functions.likely

for _, name in ipairs { "lower", "upper" } do
  functions[name] = define("text", function(_, text)
    local is_ascii = text.op == "hex" or text.op == "coalesce" and text[1].op == "hex"
    return list.merge(op(name, tree.TEXT, text), { ascii = not is_ascii })
  end)
end

functions.length = define("any", function(reader, node)
  return node.type.kind == "binary" and op("byte_length", tree.INTEGER, node) or build.length(reader:text(node))
end)

-- It gives a float even for an integer, which then no longer divides as one.
functions.round = define("number whole?", function(reader, x, digits)
  if x.type.kind == "integer" then return reader:float(x) end
  return build.shorten("round", x, math.max(digits or 0, 0))
end)

local function is_never_negative(node)
  return (tree.whole(node) or -1) >= 0 or node.op == "length" or node.op == "position"
end

-- A negative place counts from the end, and place 0 lies before the first character. A negative length takes
-- the characters before the place.
functions.substr = define("text integer integer?", function(_, text, start, count)
  local known, forwards = tree.whole(start), not count or is_never_negative(count)
  if known and known > 0 and forwards then return build.substring(text, start, count) end
  local from_end = build.add(build.add(build.length(text), 1), start)
  local place = known and (known < 0 and from_end or start)
    or build.case(start.type, build.compare("<", start, 0), from_end, start)
  local stop = count and build.add(place, count)
  if not forwards then
    place, stop = op("least", tree.BIGINT, place, stop), op("greatest", tree.BIGINT, place, stop)
  end
  local first = build.at_least(place, 1)
  return build.substring(text, first, stop and build.at_least(build.subtract(stop, first), 0))
end)
functions.substring = functions.substr

local function printed(reader, node, zeros, width, digits, letter)
  if letter == "s" and width == "" and digits == "" then return build.coalesce(reader:text(node), "") end
  if letter == "f" and width == "" then
    local type = { kind = "decimal", scale = tonumber(digits:sub(2)) or 6 }
    return reader:text(reader:convert(build.coalesce(reader:number(node), 0), type))
  end
  if letter ~= "d" or digits ~= "" then
    tree.refuse("the format %%%s%s%s%s is not translated", zeros, width, digits, letter)
  end
  local number = build.coalesce(reader:integer(node), 0)
  local text = reader:text(number)
  if width == "" then return text end
  local function padded(part, count)
    return op("pad_left", tree.TEXT, part, tree.number(count), tree.text(zeros == "" and " " or "0"))
  end
  local negative = zeros == "" and padded(text, width)
    or build.concat { "-", padded(build.substring(text, 2), tonumber(width) - 1) }
  local long = build.compare(">=", build.length(text), tonumber(width))
  return build.case(tree.TEXT, long, text, build.compare("<", number, 0), negative, padded(text, width))
end

functions.printf = define("string any*", function(reader, format, ...)
  local arguments, parts = { ... }, {}
  for text, zeros, width, digits, letter in (format .. "%\0"):gmatch "(.-)%%(0?)(%d*)(%.?%d*)(.)" do
    parts[#parts + 1] = letter == "%" and text .. "%" or text
    if letter ~= "%" and letter ~= "\0" then
      parts[#parts + 1] = printed(reader, table.remove(arguments, 1) or tree.null(), zeros, width, digits, letter)
    end
  end
  return build.concat(parts)
end)
functions.format = functions.printf

-- Unlike the operator, it keeps fractions.
functions.mod = define("number number", function(reader, a, b)
  if build.wider(a.type, b.type).kind == "float" then tree.refuse "it takes the remainder of a float" end
  return reader:float(build.remainder(a, reader:divisor(b)))
end)

local STORAGE = { integer = "integer", boolean = "integer", float = "real", text = "text", binary = "blob" }

functions.typeof = define("any", function(_, node)
  local class = STORAGE[node.type.kind] or tree.refuse "it asks how SQLite stores a value"
  return build.case(tree.TEXT, build.is_null(node), "null", class)
end)

local words = {
  CURRENT_TIMESTAMP = function()
    return times.now("datetime", 0, true)
  end,
  CURRENT_DATE = function()
    return times.convert(times.now("datetime", 0, true), "date")
  end,
  CURRENT_TIME = function()
    return times.convert(times.now("datetime", 0, true), "time")
  end,
}

local function path_of(node)
  if tree.whole(node) then return { tree.whole(node) } end
  if node.op ~= "text" then tree.refuse "its JSON path is not a constant" end
  return node.value:find "^%$" and json.parse_path(node.value) or { node.value }
end

local operators = {
  LIKE = function(reader, a, b, syntax)
    return reader:like(a, b, syntax[3], true)
  end,
  GLOB = function(reader, a, b)
    if b.op ~= "text" then tree.refuse "the pattern of its GLOB is not a constant" end
    return reader:match(reader:text(a), patterns.from_glob(b.value))
  end,
  ["%"] = function(reader, a, b)
    return build.remainder(reader:integer(a), reader:divisor(reader:integer(b)))
  end,
  ["->"] = function(reader, a, b)
    return json.at("json_at", reader:convert(a, tree.JSON), path_of(b))
  end,
}

operators["->>"] = function(reader, a, b)
  local part = operators["->"](reader, a, b)
  return json.with_digits(part, json.at("json_text", part), UNTYPED)
end

local read_aggregates = {
  group_concat = aggregates.define("text string?", function(reader, aggregate, call, text, separator)
    return aggregates.join_texts(reader, aggregate, call, text, separator or ",")
  end),
  json_group_array = function(reader, call)
    return build.coalesce(json.group(reader, call), tree.text("[]", tree.JSON))
  end,
  total = aggregates.define("number", function(reader, aggregate, _, node)
    return reader:float(build.coalesce(aggregate("sum", build.wider(node.type, tree.BIGINT), node), 0))
  end),
  avg = aggregates.define("float", function(_, aggregate, _, node)
    return aggregate("avg", tree.FLOAT, node)
  end),
}

for _, name in ipairs { "min", "max" } do
  read_aggregates[name] = function(reader, call)
    local node = aggregates.readings[name](reader, call)
    return node.type.untyped and refuse_untyped() or node
  end
end

local tags = {}

-- A subquery gives its first row, however many it has.
function tags.subquery(reader, syntax)
  local node = Reader.tags.subquery(reader, syntax)
  local query = node.query
  local has_one_row = query.ref and not query.group
  if query.op == "select" and not has_one_row then query.limit = math.min(query.limit or 1, 1) end
  return node
end

local SQLite = Reader:extend {
  functions = functions,
  aggregates = read_aggregates,
  operators = operators,
  words = words,
  tags = tags,
  lenient = true,
  numbers_are_truths = true,
  truncates = true,
  wide_integers = true,
  keeps_scales = true,
  mixes_as_text = true,
  follows_extremes = true,
  always_recursive = true,
  flat_precedence = true,
  last_character = 0x10FFFF,
}

function SQLite:column_type(column)
  local type, seen = Reader.column_type(self, column), (self.context.source.profiles or {})[column]
  local has_numbers = seen and seen.counts.integer + seen.counts.float > 0
  if type.kind == "boolean" then return list.merge(type, { in_words = not has_numbers }) end
  if has_numbers and family(type) ~= "number" then type = list.merge(type, { mixed = true }) end
  if type.kind == "decimal" then return list.merge(type, { ragged = true }) end
  return (column.collation or ""):upper() == "RTRIM" and list.merge(type, { padded = true }) or type
end

-- A cast has the affinity that its type's name suggests.
function SQLite:cast_type(name)
  name = name:upper()
  if name:find "INT" then return tree.BIGINT end
  if name:find "CHAR" or name:find "CLOB" or name:find "TEXT" then return tree.TEXT end
  if name:find "BLOB" then return tree.BINARY end
  return (name:find "REAL" or name:find "FLOA" or name:find "DOUB") and tree.FLOAT or tree.DECIMAL
end

-- NUMERIC leaves an integer as it is.
function SQLite:cast(node, type)
  return type.kind == "decimal" and node.type.kind == "integer" and node or Reader.cast(self, node, type)
end

function SQLite:collated_type(name)
  if name ~= "binary" and name ~= "nocase" and name ~= "rtrim" then return Reader.collated_type(self, name) end
  return {
    kind = "text",
    folded = name == "nocase" or nil,
    padded = name == "rtrim" or nil,
    exact = name == "binary" or nil,
  }
end

-- A name in double quotes that is no column is a string, and so is any name as a default.
function SQLite:unknown_name(token)
  if token.kind == "name" or self.context.purpose == "default" then return tree.text(token.value) end
  return Reader.unknown_name(self, token)
end

-- No function or operator passes on its operand's collation.
function SQLite:read(syntax)
  local node = Reader.read(self, syntax)
  local computed = syntax.tag == "call" or syntax.tag == "infix" or syntax.tag == "case" or syntax.tag == "trim"
  if not computed or not (node.type.folded or node.type.padded) then return node end
  return list.merge(node, { type = tree.TEXT })
end

---Whatever is not an integer is a float.
local function real(reader, node)
  node = reader:number(node)
  return node.type.kind == "integer" and node or reader:float(node)
end

function SQLite:arithmetic(name, a, b)
  return Reader.arithmetic(self, name, real(self, a), real(self, b))
end

-- A negative count shifts the other way, and the sign stays however far a number goes to the right.
function SQLite:shift_bits(name, node, count)
  local function towards(left, places)
    if left then return Reader.shift_bits(self, "shift_left", node, places) end
    local most = tree.whole(places) and tree.number(math.min(tree.whole(places), 63))
    return op("shift_right", tree.BIGINT, node, most or op("least", places.type, places, tree.number(63)))
  end
  local onwards = towards(name == "shift_left", count)
  if is_never_negative(count) then return onwards end
  local back = towards(name ~= "shift_left", build.negate(count))
  return build.case(tree.BIGINT, build.compare("<", count, 0), back, onwards)
end

local function may_be_whole(node)
  return node.op == "column" and node.type.kind == "decimal"
end

-- A NUMERIC column holds a whole number as an integer, and divides it as one.
function SQLite:divide(a, b)
  a, b = self:number(a), self:number(b)
  local quotient, tests = Reader.divide(self, real(self, a), real(self, b)), {}
  for _, node in ipairs { a, b } do
    if node.type.kind ~= "integer" and not may_be_whole(node) then return quotient end
    tests[#tests + 1] = may_be_whole(node) and build.compare("=", node, op("floor", node.type, node)) or nil
  end
  if #tests == 0 then return quotient end
  return build.case(tree.FLOAT, build.chain("and", tests), build.shorten("truncate", quotient, 0), quotient)
end

function SQLite:number(node)
  -- STRFTIME gives numbers as text.
  if node.op == "cast" and node.type.kind == "text" and node[1].type.kind == "integer" then return node[1] end
  local field = node.op == "format_time" and node.layout:match "^{([%w_]+)}$"
  if field and times.fields[field] then return times.extract(field, node[1]) end
  return Reader.number(self, node)
end

local function is_plain_text(node)
  return node.type.kind == "text" and not node.type.untyped
end

local function is_untyped(node)
  return node.type.untyped
end

local function is_time_column(node)
  return node.op == "column" and family(node.type) == "moment"
end

local function is_text_column(node)
  return node.op == "column" and is_plain_text(node)
end

local function is_numeral(node)
  return node.op == "text" and tonumber(node.value)
end

local function has_affinity(node)
  return node.op == "column" or node.op == "cast"
end

---Only a column's affinity converts between text and numbers, and that of a date column is numeric.
local function mixes_classes(nodes)
  if list.find(nodes, is_time_column) then return list.find(nodes, is_numeral) end
  return list.find(nodes, is_plain_text) and tree.first_of(nodes, "number") and not list.find(nodes, has_affinity)
end

---Whether some operand is not spelled as the first time among them is.
local function spells_times_apart(nodes)
  local first = tree.first_of(nodes, "moment")
  local function differs(node)
    local other = node.op == "text" and times.parse(node.value, "moment") or node
    if node.op == "text" and other.value ~= node.value then return true end
    return node.op ~= "null"
      and ((other.type.kind == "date") ~= (first.type.kind == "date") or is_plain_text(other))
  end
  return first and list.find(nodes, differs)
end

---A boolean column may hold words such as `t`, which are then compared with words.
local function read_truths(reader, nodes)
  local in_words = list.find(nodes, function(node)
    return node.type.in_words
  end)
  return list.map(nodes, function(node)
    return in_words and node.op == "text" and reader:literal(node.value, tree.BOOLEAN) or node
  end)
end

function SQLite:key(node, ordered, type)
  if ordered and node.type.mixed then
    tree.refuse "it orders a column of both numbers and text, which becomes text"
  end
  return Reader.key(self, node, ordered, type)
end

-- Times are text: they compare as times only where that gives the same answer.
function SQLite:comparable(nodes, ordered)
  nodes = read_truths(self, nodes)
  if mixes_classes(nodes) then tree.refuse "it compares text with a number, which SQLite never finds equal" end
  if ordered and #list.filter(nodes, is_untyped) == #nodes then refuse_untyped() end
  local times_as_text, numbers_as_text = spells_times_apart(nodes), list.find(nodes, is_text_column)
  local converted = list.map(nodes, function(node)
    local converts = times_as_text and family(node.type) == "moment" or numbers_as_text and node.op == "number"
    return converts and self:text(node) or node
  end)
  return Reader.comparable(self, converted, ordered)
end

---The keys that sort values from JSON as SQLite does: numbers by their size, and then texts.
local function untyped_keys(reader, node)
  local class = node.op == "case" and node[1][1]
  if not class or class.op ~= "json_type" then refuse_untyped() end
  local is_text = build.negated(tree.test("in", class, tree.text "number", tree.text "boolean"), true)
  local size = build.case(tree.DECIMAL, is_text, 0, reader:number(node))
  return { build.unless_null({ node }, reader:number(is_text)), size, node }
end

function SQLite:order(keys, read)
  local order = {}
  for _, key in ipairs(Reader.order(self, keys, read)) do
    for _, node in ipairs(key[1].type.untyped and untyped_keys(self, key[1]) or { key[1] }) do
      order[#order + 1] = list.merge(key, { node })
    end
  end
  return order
end

local BELOW = list.set "< <= <>"

-- Every number is less than a text that is not one, as in `amount <> ''`.
function SQLite:compare(operator, a, b)
  local is_number = family(a.type) == "number" or a.type.kind == "boolean" and not a.type.in_words
  if not is_number or b.op ~= "text" or tonumber(b.value) then return Reader.compare(self, operator, a, b) end
  return build.unless_null({ a }, tree.boolean(BELOW[operator] or false))
end

function SQLite:text(node)
  -- A NUMERIC column shows no zeros at the end of its fraction.
  local scale = may_be_whole(node) and node.stored and build.scale(node.type)
  if scale then
    local text = build.cast(node, tree.TEXT)
    return scale == 0 and text or build.without_zeros(text)
  end
  if family(node.type) ~= "moment" or times.precision(node.type) == 0 then return Reader.text(self, node) end
  return op("replace", tree.TEXT, Reader.text(self, node), tree.text ".000000", tree.text "")
end

function SQLite:assign(node, type)
  local layout = node.op == "format_time" and family(type) == "moment" and node.layout
  local is_iso = layout and layout:find "^{year}%-{month}%-{day}[ T]{hour}:{minute}:{second}"
  return Reader.assign(self, is_iso and node[1] or node, type)
end

return SQLite
