-- What the expressions of MySQL and MariaDB mean, as information_schema prints them.
local aggregates = require "migrate.sql.aggregates"
local build = require "migrate.sql.build"
local json = require "migrate.sql.json"
local list = require "migrate.list"
local Reader = require "migrate.sql.reader"
local readings = require "migrate.sql.readings"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"

local define, operation, op = readings.define, readings.operation, tree.op
local common = Reader.functions

-- The default of div_precision_increment.
local QUOTIENT_DIGITS = 4
local MAX_SCALE = 30
local CASELESS = { kind = "text", folded = true }
local JSON_TEXT = { kind = "text", exact = true }

local function now(utc, kind)
  return define("whole?", function(_, precision)
    return times.convert(times.now("datetime", precision or 0, utc), kind or "datetime")
  end)
end

local function of_moment(make)
  return define("moment", function(_, moment)
    return make(moment)
  end)
end

local functions = {
  ["if"] = common.iif,
  ucase = common.upper,
  lcase = common.lower,
  length = common.octet_length,
  truncate = common.trunc,
  log = common.ln,
  isnull = define("any", function(_, node)
    return build.is_null(node)
  end),
  rand = operation("random", "", tree.FLOAT),
  uuid = operation("uuid", "", tree.TEXT),
  concat = define("any any*", function(reader, ...)
    return reader:concat { ... }
  end),
  instr = define("any any", function(reader, haystack, needle)
    return reader:position(needle, haystack)
  end),
  regexp_like = readings.operator "REGEXP",

  current_timestamp = now(),
  utc_timestamp = now(true),
  curdate = now(false, "date"),
  utc_date = now(true, "date"),
  curtime = now(false, "time"),
  date = of_moment(function(moment)
    return times.convert(moment, "date")
  end),
  last_day = of_moment(times.end_of_month),
  dayofweek = of_moment(function(moment)
    return build.add(times.extract("weekday", moment), 1)
  end),
  monthname = of_moment(function(moment)
    return list.merge(times.format(moment, "{month_name}"), { type = CASELESS })
  end),
  dayname = of_moment(function(moment)
    return list.merge(times.format(moment, "{day_name}"), { type = CASELESS })
  end),
  to_days = of_moment(function(moment)
    return build.add(times.days_between(moment, times.epoch "datetime"), 719528)
  end),
  datediff = define("moment moment", function(_, ...)
    return times.days_between(...)
  end),
  timestampdiff = define("word moment moment", function(_, unit, earlier, later)
    return times.elapsed(unit, later, earlier)
  end),
  timestampadd = define("word integer moment", function(_, unit, count, moment)
    return times.add(moment, count, unit)
  end),
  date_add = readings.operator "+",
  date_sub = readings.operator "-",

  json_valid = define("any", function(reader, node)
    return tree.test("json_valid", node.type.kind == "json" and node or reader:text(node))
  end),
  json_object = json.builder "json_object",
  json_array = json.builder "json_array",
}

for alias, name in pairs {
  now = "current_timestamp",
  localtimestamp = "current_timestamp",
  localtime = "current_timestamp",
  sysdate = "current_timestamp",
  current_date = "curdate",
  current_time = "curtime",
} do
  functions[alias] = functions[name]
end

for name, field in pairs {
  dayofmonth = "day",
  dayofyear = "day_of_year",
  weekday = "days_since_monday",
  weekofyear = "iso_week",
  quarter = "quarter",
  hour = "hour",
  minute = "minute",
  second = "second",
  microsecond = "microsecond",
} do
  functions[name] = define("clock", function(_, moment)
    return times.extract(field, moment)
  end)
end

functions.week = define("moment whole?", function(_, moment, mode)
  if mode == 3 then return times.extract("iso_week", moment) end
  if mode and mode ~= 0 then tree.refuse("WEEK is not translated in mode %d", mode) end
  local sunday = build.subtract(times.extract("day_of_year", moment), times.extract("weekday", moment))
  return build.quotient(build.add(sunday, 6), 7)
end)

functions.yearweek = define("moment whole?", function(_, moment, mode)
  if mode == 1 or mode == 3 then
    return build.add(build.multiply(times.extract("iso_year", moment), 100), times.extract("iso_week", moment))
  end
  if mode and mode ~= 0 then tree.refuse("YEARWEEK is not translated in mode %d", mode) end
  local sunday = times.sunday_before(moment)
  local week = build.quotient(build.add(times.extract("day_of_year", sunday), 6), 7)
  return build.add(build.multiply(times.extract("year", sunday), 100), week)
end)

functions.regexp_replace = define("text string string", function(reader, text, pattern, replacement)
  return reader:replace_matches(text, pattern, replacement, false, text.type.folded)
end)

-- A difference of times is only translated where it is measured.
functions.timediff = define("moment moment", function(_, later, earlier)
  local precision = math.max(times.precision(later.type), times.precision(earlier.type))
  return times.interval { second = times.seconds_between(later, earlier), precision = precision }
end)

local MAX_TIME_SECONDS = 838 * 3600 + 59 * 60 + 59

-- MariaDB keeps as many digits of the fraction as the time has, and MySQL none.
functions.time_to_sec = define("any", function(reader, node)
  local time = node.op ~= "interval" and reader:moment(node, "time")
  local precision = time and times.precision(time.type) or node.precision or 0
  local digits = reader.context.source.flavor == "mariadb" and precision or 0
  local seconds = time and times.seconds_of_day(time) or times.seconds_in(node)
  if not time then
    local most = tree.number(MAX_TIME_SECONDS .. (digits > 0 and "." .. ("9"):rep(digits) or ""))
    seconds = op("greatest", seconds.type, op("least", seconds.type, seconds, most), build.negate(most))
  end
  return build.shorten(digits == 0 and "truncate" or "round", seconds, digits)
end)

functions.strcmp = define("text text", function(reader, a, b)
  return build.subtract(reader:number(reader:compare(">", a, b)), reader:number(reader:compare("<", a, b)))
end)

functions.unix_timestamp = define("moment?", function(reader, moment)
  local instant = moment and times.convert(moment, "instant") or times.now("instant", 0)
  return moment and times.unix_time(instant) or reader:integer(times.unix_time(instant))
end)

local CODES = {
  ["%Y"] = "{year}",
  ["%y"] = "{short_year}",
  ["%x"] = "{iso_year}",
  ["%m"] = "{month}",
  ["%c"] = "{bare_month}",
  ["%M"] = "{month_name}",
  ["%b"] = "{short_month_name}",
  ["%v"] = "{iso_week}",
  ["%d"] = "{day}",
  ["%e"] = "{bare_day}",
  ["%j"] = "{day_of_year}",
  ["%w"] = "{weekday}",
  ["%W"] = "{day_name}",
  ["%a"] = "{short_day_name}",
  ["%H"] = "{hour}",
  ["%k"] = "{bare_hour}",
  ["%h"] = "{hour12}",
  ["%I"] = "{hour12}",
  ["%l"] = "{bare_hour12}",
  ["%p"] = "{half_day}",
  ["%i"] = "{minute}",
  ["%s"] = "{second}",
  ["%S"] = "{second}",
  ["%f"] = "{microsecond}",
  ["%T"] = times.ISO_CLOCK,
  ["%r"] = "{hour12}:{minute}:{second} {half_day}",
}

functions.date_format = define("moment string", function(_, moment, format)
  return times.format(moment, times.percent_layout(format, CODES))
end)

functions.from_unixtime = define("number string?", function(reader, seconds, format)
  local moment = times.convert(times.from_unix_time(reader, seconds), "datetime")
  return format and times.format(moment, times.percent_layout(format, CODES)) or moment
end)

-- A negative place counts from the end, and a place outside the text gives the empty string.
functions.substring = define("text integer integer?", function(_, text, start, count)
  count = count and build.at_least(count, 0)
  if (tree.whole(start) or 0) > 0 then return build.substring(text, start, count) end
  local after = build.add(build.length(text), 1)
  local from_end = build.add(after, start)
  local negative = build.case(start.type, build.compare("<", from_end, 1), after, from_end)
  local place = tree.whole(start) and negative
    or build.case(start.type, build.compare(">", start, 0), start, negative)
  return build.substring(text, place, count)
end)
functions.substr, functions.mid = functions.substring, functions.substring

local MAX_PARTS = 4

functions.substring_index = define("text string whole", function(_, text, delimiter, count)
  local mark = tree.text(delimiter)
  if count == -1 and utf8.len(delimiter) == 1 then
    local others = op("replace", tree.TEXT, text, mark, tree.text "")
    return build.substring(text, build.add(build.length(build.trim("TRAILING", text, others)), 1))
  end
  if count < 1 or count > MAX_PARTS or delimiter == "" then
    tree.refuse("SUBSTRING_INDEX is not translated for %d parts", count)
  end
  local marked, stop = build.concat { text, delimiter:rep(count) }, nil
  for _ = 1, count do
    local skipped = stop and build.add(stop, build.length(mark))
    local found = build.position(mark, skipped and build.substring(marked, build.add(skipped, 1)) or marked)
    stop = build.add(build.subtract(found, 1), skipped or 0)
  end
  return build.substring(text, 1, stop)
end)

local function place_in(reader, member, items)
  local commas = build.concat({ ",", items, "," }, reader:text_type { items })
  local before = build.substring(commas, 1, reader:position(build.concat { ",", member, "," }, commas))
  local others = op("replace", tree.TEXT, before, tree.text ",", tree.text "")
  local place = build.subtract(build.length(before), build.length(others))
  -- An empty list has no members, not an empty one.
  return build.case(place.type, build.compare("=", build.length(build.concat { member, items }), 0), 0, place)
end

-- For a constant in a SET column, it gives the place among all the labels.
functions.find_in_set = define("text any", function(reader, member, items)
  local place = place_in(reader, member, reader:text(items))
  if items.op ~= "column" or items.type.kind ~= "set" or member.op ~= "text" then return place end
  local label = reader:literal(member.value, list.merge(items.type, { kind = "enum" }))
  return build.multiply(op("sign", tree.INTEGER, place), label and reader:key(label, true) or 0)
end)

functions.field = define("any any any*", function(reader, node, ...)
  local tests = list.map({ ... }, function(choice)
    return reader:compare("=", node, choice)
  end)
  return reader:choose(tests, list.extend(list.map(build.places(tests), build.node), { tree.number(0) }))
end)

functions.elt = define("integer text text*", function(_, place, ...)
  return build.lookup(place, build.places { ... }, { ... })
end)

functions.hex = define("any", function(reader, node)
  if tree.family(node.type) == "number" then tree.refuse "HEX of a number is not translated" end
  return op("hex", tree.TEXT, reader:convert(node, tree.BINARY))
end)

local function at_path(name)
  return define("json string", function(_, document, path)
    return json.at(name, document, json.parse_path(path))
  end)
end

local function unquoted(document)
  if document.type.kind ~= "json" then tree.refuse "JSON_UNQUOTE is only translated for part of a document" end
  return op("coalesce", JSON_TEXT, json.at("json_text", document), json.at("json_type", document))
end

functions.json_extract = at_path "json_at"
functions.json_unquote = define("any", function(_, document)
  return unquoted(document)
end)

local json_value = define("json string", function(reader, document, path)
  local part = json.at("json_at", document, json.parse_path(path))
  local text = list.merge(json.scalar(part, {}), { type = JSON_TEXT })
  return reader.context.source.flavor == "mariadb" and json.with_digits(part, text, JSON_TEXT) or text
end)

function functions.json_value(reader, call)
  local node = json_value(reader, call)
  local type = call.returning and reader:cast_type(call.returning)
  return type and type.kind ~= "text" and reader:cast(node, type) or node
end

-- MySQL prints these around the keys and aggregates of a rollup.
functions.rollup_group_item = define("any whole?", function(_, node)
  return node
end)
functions.rollup_sum_switcher = functions.rollup_group_item

-- The one argument of these is a name.
function functions.nextval(reader, call)
  return reader.tags.next_value(reader, call[1] or {})
end

local words = {}
for name in pairs(list.set "current_timestamp localtimestamp localtime current_date current_time utc_timestamp") do
  words[name:upper()] = function(reader)
    return functions[name](reader, {})
  end
end

local operators = {
  ["<=>"] = Reader.same,
  DIV = function(reader, a, b)
    return build.quotient(reader:number(a), reader:divisor(b))
  end,
  MOD = Reader.operators["%"],
  XOR = function(reader, a, b)
    return build.compare("<>", reader:condition(a), reader:condition(b))
  end,
  REGEXP = function(reader, a, b)
    return reader:regex(a, b, false, reader:text_type({ a, b }).folded)
  end,
  ["&&"] = function(reader, a, b)
    return build.chain("and", { reader:condition(a), reader:condition(b) })
  end,
  ["||"] = function(reader, a, b)
    return build.chain("or", { reader:condition(a), reader:condition(b) })
  end,
}
operators.RLIKE = operators.REGEXP

local tags = {}

-- A character set before a string says how its bytes are read.
function tags.typed(reader, syntax)
  local name, token = syntax.name.value:lower(), syntax[1][1]
  if not name:find "^_" then return Reader.tags.typed(reader, syntax) end
  if name == "_binary" then return tree.bytes(token.value) end
  if token.kind == "blob" and not name:find "^_utf8" and token.value:find "[%z\128-\255]" then
    tree.refuse("it has a string in the character set %s", name:sub(2))
  end
  return tree.text(token.value)
end

function tags.cast(reader, syntax)
  local node, name = reader:read(syntax[1]), syntax.type_name:lower()
  if name:find "^using" then return name:find "binary" and reader:cast(node, tree.BINARY) or reader:text(node) end
  return reader:cast(node, reader:cast_type(name))
end

local read_aggregates = {
  json_arrayagg = json.group,
  group_concat = aggregates.define("any any*", function(reader, aggregate, call, ...)
    local separator = call.separator and reader:read(call.separator).value or ","
    return aggregates.join_texts(reader, aggregate, call, reader:concat { ... }, separator)
  end),
}

-- MariaDB shows the spread of exact numbers with as many digits as their average.
for alias, name in pairs {
  std = "stddev_pop",
  stddev = "stddev_pop",
  stddev_pop = "stddev_pop",
  stddev_samp = "stddev_samp",
  variance = "var_pop",
  var_pop = "var_pop",
  var_samp = "var_samp",
} do
  read_aggregates[alias] = aggregates.define("number", function(reader, aggregate, _, node)
    local spread = aggregate(name, tree.FLOAT, reader:float(node))
    if node.type.kind == "float" or reader.context.source.flavor ~= "mariadb" then return spread end
    return build.shorten("round", spread, reader:quotient_type(node.type).scale)
  end)
end

local MySQL = Reader:extend {
  functions = functions,
  aggregates = read_aggregates,
  operators = operators,
  words = words,
  tags = tags,
  lenient = true,
  wide_integers = true,
  mixes_as_text = true,
  compares_labels = true,
  sorts_distinct = true,
  rounds_floats_to_even = true,
  like_escape = "\\",
}

local function is_padded(collation)
  return not (collation:find "_0900_" or collation:find "nopad")
end

-- MySQL rounds a time to a lower precision, and MariaDB cuts it.
function MySQL:new(context)
  local reader = Reader.new(self, context)
  reader.rounds_times = context.source.flavor == "mysql"
  reader.stops_at_last = context.source.flavor == "mariadb"
  return reader
end

function MySQL:column_type(column)
  local type = Reader.column_type(self, column)
  local declared = column.native_type or ""
  local filled = declared:find "^year" and 4 or declared:find "zerofill$" and (tonumber(declared:match "%d+") or 0)
  if filled then return list.merge(type, { filled = filled }) end
  if tree.family(type) ~= "text" then return type end
  local padded = type.kind == "text" and column.collation and is_padded(column.collation) or nil
  return list.merge(type, { padded = padded, exact = not type.folded or nil, charset = column.charset })
end

-- A YEAR or ZEROFILL column has zeros in front as text.
function MySQL:text(node)
  local text, width = Reader.text(self, node), node.op == "column" and node.type.filled
  if not width then return text end
  if node.type.kind ~= "integer" or width == 0 then tree.refuse "it turns a ZEROFILL number into text" end
  local filled = op("pad_left", tree.TEXT, text, tree.number(width), tree.text "0")
  return build.case(tree.TEXT, build.compare("<", build.length(text), width), filled, text)
end

-- A CHAR column is read without its padding.
function MySQL:key(node, ordered, type)
  local trimmed = node.op == "column" and node.type.fixed and list.merge(type or node.type, { padded = false })
  return Reader.key(self, node, ordered, trimmed or type)
end

function MySQL:collated_type(name)
  local folded = name:find "_ci$" and true
  return { kind = "text", folded = folded, exact = not folded or nil, padded = is_padded(name) or nil }
end

function MySQL:cast_type(name)
  local word, size = name:lower():match "^(%a+)%s*%(?%s*(%d*)"
  if word == "signed" or word == "unsigned" then return tree.BIGINT end
  if word == "char" or word == "nchar" then
    return name:find "binary" and tree.BINARY or { kind = "text", length = math.tointeger(tonumber(size)) }
  end
  if word == "binary" and size == "" then return tree.BINARY end
  if word == "datetime" or word == "timestamp" then return times.type("datetime", tonumber(size) or 0) end
  if word == "time" then return times.type("time", tonumber(size) or 0) end
  return Reader.cast_type(self, name)
end

function MySQL:quotient_type(type)
  return {
    kind = "decimal",
    scale = math.min((build.scale(type) or MAX_SCALE) + QUOTIENT_DIGITS, MAX_SCALE),
    unrounded = true,
  }
end

function MySQL:divide(a, b)
  a, b = self:number(a), self:divisor(b)
  local is_float = build.wider(a.type, b.type).kind == "float"
  return op("divide", is_float and tree.FLOAT or self:quotient_type(a.type), a, b)
end

-- Its TRIM takes away a whole string, and not a set of characters.
function MySQL:trim(side, node, characters)
  if characters and not (characters.op == "text" and utf8.len(characters.value) == 1) then
    tree.refuse "it trims a string of several characters"
  end
  return Reader.trim(self, side, node, characters)
end

-- As a number, an enum is its label's place.
function MySQL:number(node)
  if node.type.kind == "enum" then return self:key(node, true) end
  if node.type.kind == "json" then node = json.with_digits(node, unquoted(node), JSON_TEXT) end
  return Reader.number(self, node)
end

---Whether some texts, such as constants and formatted dates, have only the session's collation. It is taken
---to ignore case, as every default one does.
local function are_of_session(nodes)
  return not list.find(nodes, function(node)
    return node.type.kind ~= "text" or node.type.folded or node.type.exact
  end)
end

local NUMBERED = list.set "enum set json"

function MySQL:comparable(nodes, ordered)
  local as_numbers = tree.first_of(nodes, "number") or tree.first_of(nodes, "boolean")
  local scalars = list.map(nodes, function(node)
    if as_numbers and NUMBERED[node.type.kind] then return self:number(node) end
    return node.op == "json_at" and unquoted(node) or node
  end)
  if are_of_session(scalars) then scalars[1] = list.merge(scalars[1], { type = CASELESS }) end
  return Reader.comparable(self, scalars, ordered)
end

function MySQL:like(node, pattern, escape)
  node, pattern = self:text(node), self:text(pattern)
  return Reader.like(
    self,
    node,
    pattern,
    escape,
    are_of_session { node, pattern } and not build.is_caseless(pattern)
  )
end

function MySQL:extract(field, node)
  node = self:moment(node, "time")
  if field ~= "year_month" then return times.extract(field, node) end
  return build.add(build.multiply(times.extract("year", node), 100), times.extract("month", node))
end

return MySQL
