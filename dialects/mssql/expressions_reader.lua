-- What SQL Server's expressions mean, as its sys views hold them.
local aggregates = require "migrate.sql.aggregates"
local build = require "migrate.sql.build"
local json = require "migrate.sql.json"
local list = require "migrate.list"
local Reader = require "migrate.sql.reader"
local readings = require "migrate.sql.readings"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"

local define, operation, op, family = readings.define, readings.operation, tree.op, tree.family
local common = Reader.functions

-- The length of VARCHAR in a cast that names none.
local CAST_LENGTH = 30

-- Money differs from other decimals: what is calculated from it keeps four digits, and its cast rounds.
local MONEY = { kind = "decimal", scale = 4, money = true }

---@param how "round"|"truncate"
local function as_money(how, node)
  return list.merge(build.shorten(how, node, MONEY.scale), { type = MONEY })
end

local PARTS = {}
for part, spellings in pairs {
  year = "year yy yyyy",
  quarter = "quarter qq q",
  month = "month mm m",
  day_of_year = "dayofyear dy y",
  day = "day dd d",
  week = "week wk ww",
  iso_week = "iso_week isowk isoww",
  weekday = "weekday dw",
  hour = "hour hh",
  minute = "minute mi n",
  second = "second ss s",
} do
  for spelling in spellings:gmatch "%S+" do
    PARTS[spelling] = part
  end
end

local function part_of(word)
  return PARTS[word] or tree.refuse("the date part %s is not translated", word)
end

local function unit_of(word)
  local part = part_of(word)
  return (part == "day_of_year" or part == "weekday") and "day" or part
end

local function now(kind, precision, utc)
  return define("", function()
    return times.now(kind, precision, utc)
  end)
end

local functions = {
  getdate = now("datetime", 3),
  getutcdate = now("datetime", 3, true),
  sysdatetime = now("datetime", 6),
  sysutcdatetime = now("datetime", 6, true),
  sysdatetimeoffset = now("instant", 6),
  newid = operation("uuid", "", tree.UUID),
  newsequentialid = operation("uuid", "", tree.UUID),
  rand = operation("random", "", tree.FLOAT),
  suser_sname = operation("user", "", tree.TEXT),
  user_name = operation("user", "", tree.TEXT),
  log = common.ln,
  replicate = common["repeat"],
  square = define("float", function(_, x)
    return build.multiply(x, x)
  end),
  len = define("text", function(_, text)
    return build.length(build.trim("TRAILING", text))
  end),
  charindex = function(reader, call)
    local found, needle = common.locate(reader, call), reader:text(reader:read(call[1]))
    if needle.op == "text" and needle.value ~= "" then return found end
    -- It never finds the empty text.
    return build.multiply(found, op("sign", tree.INTEGER, build.length(needle)))
  end,
  isjson = define("text", function(reader, text)
    return reader:number(tree.test("json_valid", text))
  end),
  eomonth = define("moment integer?", function(_, moment, months)
    return times.end_of_month(times.add(moment, months or 0, "month"))
  end),
  datefromparts = define("integer integer integer", function(_, ...)
    return times.from_fields(...)
  end),
  datetrunc = define("word moment", function(_, word, moment)
    if part_of(word) == "week" then tree.refuse "its weeks depend on DATEFIRST" end
    return times.convert(times.start_of(part_of(word), moment), moment.type.kind)
  end),
  json_value = define("json string", function(_, document, path)
    return json.scalar(document, json.parse_path(path))
  end),
}

-- The result has the first argument's type.
functions.isnull = define("any any", function(reader, node, otherwise)
  if node.type.kind == "null" then return otherwise end
  return op("coalesce", node.type, node, reader:cast(otherwise, node.type))
end)

-- So have theirs.
for name, signature in pairs { power = "number float", degrees = "number", radians = "number" } do
  functions[name] = define(signature, function(reader, x, exponent)
    local node = op(name, tree.FLOAT, reader:float(x), exponent)
    return (exponent or x.type.kind == "integer") and reader:convert(node, x.type) or node
  end)
end

functions.round = define("number whole whole?", function(_, x, digits, truncates)
  local short = build.shorten((truncates or 0) ~= 0 and "truncate" or "round", x, digits)
  return x.type.kind == "decimal" and list.merge(short, { type = x.type }) or short
end)

-- Its REPLACE follows the collation.
functions.replace = define("text text text", function(reader, text, old, new)
  local type = reader:text_type { text, old }
  if type.folded and not build.is_caseless(old) then tree.refuse "it replaces text without regard to case" end
  return op("replace", type, text, old, new)
end)

functions.choose = define("integer any any*", function(reader, place, ...)
  local results = reader:unify { ... }
  return build.lookup(place, build.places(results), results)
end)

functions.stuff = define("text whole whole text", function(_, text, start, count, new)
  if start < 1 or count < 0 then return tree.null(tree.TEXT) end
  local parts =
    { build.substring(text, 1, start - 1), build.coalesce(new, ""), build.substring(text, start + count) }
  return build.case(text.type, build.compare(">=", build.length(text), start), build.concat(parts))
end)

functions.dateadd = define("word integer any", function(reader, word, count, moment)
  return times.add(reader:moment(moment), count, unit_of(word))
end)

-- It counts the boundaries that lie between two moments.
functions.datediff = define("word moment moment", function(_, word, earlier, later)
  local unit = unit_of(word)
  if unit == "day" then return times.days_between(later, earlier) end
  if unit == "week" then
    return build.quotient(times.days_between(times.sunday_before(later), times.sunday_before(earlier)), 7)
  end
  if unit == "year" then return build.subtract(times.extract(unit, later), times.extract(unit, earlier)) end
  if unit == "month" then return times.months_apart(later, earlier) end
  later, earlier = times.start_of(unit, later), times.start_of(unit, earlier)
  return unit == "quarter" and build.quotient(times.months_apart(later, earlier), 3)
    or times.elapsed(unit, later, earlier)
end)
functions.datediff_big = functions.datediff

functions.datepart = define("word clock", function(_, word, moment)
  local part = part_of(word)
  if part == "weekday" then return build.add(times.extract(part, moment), 1) end
  if part ~= "week" then return times.extract(part, moment) end
  local days = times.days_between(moment, times.sunday_before(times.start_of("year", moment)))
  return build.add(build.quotient(days, 7), 1)
end)

local NAMES = { month = "{month_name}", weekday = "{day_name}", year = "{year}", day = "{bare_day}" }

functions.datename = define("word moment", function(_, word, moment)
  return times.format(moment, NAMES[part_of(word)] or tree.refuse("DATENAME is not translated for %s", word))
end)

local FORMATS = {
  yyyy = "{year}",
  yy = "{short_year}",
  MMMM = "{month_name}",
  MMM = "{short_month_name}",
  MM = "{month}",
  dddd = "{day_name}",
  ddd = "{short_day_name}",
  dd = "{day}",
  HH = "{hour}",
  hh = "{hour12}",
  mm = "{minute}",
  ss = "{second}",
  tt = "{half_day}",
  yyyyMM = "{year}{month}",
  yyyyMMdd = "{year}{month}{day}",
}

functions.format = define("moment string", function(_, moment, format)
  local function refuse()
    tree.refuse("the time format %s is not translated", format)
  end
  if format:find "[^-%a:/., ]" then refuse() end
  return times.format(moment, (format:gsub("%a+", function(code)
    return FORMATS[code] or refuse()
  end)))
end)

local STYLES = {
  [23] = times.ISO_DATE,
  [101] = "{month}/{day}/{year}",
  [102] = "{year}.{month}.{day}",
  [103] = "{day}/{month}/{year}",
  [104] = "{day}.{month}.{year}",
  [105] = "{day}-{month}-{year}",
  [108] = times.ISO_CLOCK,
  [111] = "{year}/{month}/{day}",
  [112] = "{year}{month}{day}",
  [120] = times.ISO_DATE .. " " .. times.ISO_CLOCK,
}

-- These go on with a fraction, so they are translated only where the text is cut before it.
local LONG_STYLES = { [121] = STYLES[120], [126] = times.ISO_DATE .. "T" .. times.ISO_CLOCK }
local WHOLE_SECONDS_LENGTH = 19

---The layout in which a style of CONVERT writes a moment into a text of some length.
local function layout_of(style, moment, length)
  local is_iso = style == 120 or LONG_STYLES[style]
  if is_iso and moment.type.kind == "date" then return times.ISO_DATE end
  return STYLES[style] or length and length <= WHOLE_SECONDS_LENGTH and LONG_STYLES[style]
end

local ISO_STYLES = list.set { 23, 112, 120, 121, 126 }

---The name of a type, which the grammar took for a column or a call.
local function type_name(syntax)
  if syntax.tag == "column" then return syntax[#syntax].value end
  if syntax.tag ~= "call" then tree.refuse "its CONVERT names no type" end
  local sizes = list.map(syntax, function(size)
    return size[1].value or ""
  end)
  return ("%s(%s)"):format(syntax.name.value, table.concat(sizes, ","))
end

function functions.convert(reader, call)
  if #call < 2 then tree.refuse "its CONVERT has no operand" end
  local type, node = reader:cast_type(type_name(call[1])), reader:read(call[2])
  local style = call[3] and tree.whole(reader:read(call[3])) or 0
  local layout = type.kind == "text" and family(node.type) == "moment" and layout_of(style, node, type.length)
  if layout then
    node = times.format(node, layout)
  elseif style ~= 0 and not (family(type) == "moment" and ISO_STYLES[style]) then
    tree.refuse("the style %d of CONVERT is not translated", style)
  end
  return reader:cast(node, type)
end

local operators = {
  ["!<"] = function(reader, a, b)
    return reader:compare(">=", a, b)
  end,
  ["!>"] = function(reader, a, b)
    return reader:compare("<=", a, b)
  end,
}

operators["+"] = function(reader, a, b)
  if family(a.type) == "text" and (family(b.type) == "text" or b.op == "null") then
    return reader:concat { a, b }
  end
  if family(a.type) == "moment" then return times.add(a, reader:number(b), "day") end
  return reader:arithmetic("add", a, b)
end

operators["-"] = function(reader, a, b)
  if family(a.type) == "moment" then return times.add(a, build.negate(reader:number(b)), "day") end
  return reader:arithmetic("subtract", a, b)
end

local read_aggregates = {
  count_big = aggregates.readings.count,
  stdev = aggregates.readings.stddev_samp,
  stdevp = aggregates.readings.stddev_pop,
  var = aggregates.readings.var_samp,
  varp = aggregates.readings.var_pop,
}

-- The average of integers is an integer.
read_aggregates.avg = aggregates.define("number", function(reader, aggregate, _, node)
  if node.type.kind == "integer" then
    return build.quotient(aggregate("sum", tree.BIGINT, node), aggregate("count", tree.BIGINT, node))
  end
  local average =
    aggregate("avg", node.type.kind == "float" and tree.FLOAT or reader:quotient_type(node.type), node)
  return node.type.money and as_money("truncate", average) or average
end)

read_aggregates.sum = aggregates.define("number", function(_, aggregate, _, node)
  return aggregate("sum", node.type.money and MONEY or build.wider(node.type, tree.BIGINT), node)
end)

local function user()
  return op("user", tree.TEXT)
end

local SQLServer = Reader:extend {
  functions = functions,
  aggregates = read_aggregates,
  operators = operators,
  words = {
    CURRENT_TIMESTAMP = function()
      return times.now("datetime", 3)
    end,
    CURRENT_USER = user,
    SYSTEM_USER = user,
  },
  system_schema = "sys",
  truncates = true,
  like_sets = true,
  always_recursive = true,
  extremes_skip_null = true,
  rounds_times = true,
  assigns_aliases = true,
}

function SQLServer:column_type(column)
  local type = Reader.column_type(self, column)
  if (column.native_type or ""):find "money$" then return MONEY end
  return type.kind == "text" and list.merge(type, { padded = true }) or type
end

function SQLServer:collated_type(name)
  local folded = name:find "_ci" and true
  if name == "database_default" then return Reader.collated_type(self, name) end
  return { kind = "text", folded = folded, exact = not folded or nil, padded = true }
end

function SQLServer:cast_type(name)
  name = name:gsub("[][]", ""):lower():gsub("^sys%.", "")
  local type = name:find "money$" and MONEY or Reader.cast_type(self, name)
  return (type.kind == "text" and name:find "char$") and list.merge(type, { length = CAST_LENGTH }) or type
end

function SQLServer:cast(node, type)
  if type.kind == "text" and family(node.type) == "moment" and node.type.kind ~= "date" then
    tree.refuse "it turns a time into text without a style"
  end
  -- DATETIME holds three digits, so that a time loses nothing on its way back there.
  if type.kind == "datetime" and tree.has_now(node) then return self:convert(node, type) end
  if type.money then return as_money("round", self:convert(node, type)) end
  local cast = Reader.cast(self, node, type)
  if type.kind ~= "text" or not type.fixed or not type.length then return cast end
  return op("pad_right", cast.type, cast, tree.number(type.length), tree.text " ")
end

function SQLServer:operate(name, a, b, syntax)
  local node = Reader.operate(self, name, a, b, syntax)
  local is_money = a.type.money and (b.type.money or b.type.kind == "integer")
    or b.type.money and a.type.kind == "integer"
  return is_money and node.type.kind == "decimal" and as_money(name == "/" and "truncate" or "round", node) or node
end

function SQLServer:integer(node, type)
  return Reader.integer(self, node.type.money and build.shorten("round", node, 0) or node, type)
end

-- A bit and a tinyint have no sign.
function SQLServer:complement(node)
  if node.type.kind == "boolean" then return build.negated(node, true) end
  return node.type.unsigned and build.subtract(255, node) or Reader.complement(self, node)
end

-- A number counts days from 1900.
function SQLServer:moment(node, group)
  if node.type.kind ~= "integer" then return Reader.moment(self, node, group) end
  return times.add(times.parse("1900-01-01 00:00:00", "moment"), node, "day")
end

function SQLServer:text(node)
  local text = Reader.text(self, node)
  return node.type.kind == "uuid" and op("upper", text.type, text) or text
end

return SQLServer
