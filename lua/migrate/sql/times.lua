-- Calendar arithmetic, built from the few neutral operations that every engine has.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local tree = require "migrate.sql.tree"

local op, whole = tree.op, tree.whole

local times = {}

local MILLION = 1000000

---@param kind "datetime"|"instant"|"time"
---@param precision? integer
---@return ValueType
function times.type(kind, precision)
  return { kind = kind, precision = math.min(precision or 6, 6) }
end

---@param type ValueType
---@return integer
function times.precision(type)
  return type.kind == "date" and 0 or type.precision or 6
end

---The present: as an instant, or as a clock in the session's zone or in UTC shows it.
---@param kind "datetime"|"instant"
---@param precision? integer
---@param utc? boolean
function times.now(kind, precision, utc)
  return { op = "now", type = times.type(kind, precision), utc = utc or kind == "instant" }
end

local function is_date(year, month, day)
  local leap = year % 4 == 0 and (year % 100 ~= 0 or year % 400 == 0)
  local days = ({ 31, leap and 29 or 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 })[month]
  return year > 0 and days and day >= 1 and day <= days
end

---`HH:MM:SS[.ffffff]`, its precision and what follows it.
local function clock_of(text, hours_in_all)
  local hours, minutes, rest = text:match "^(%-?%d+):([0-5]%d)(.*)"
  if not hours or not hours_in_all and (tonumber(hours) > 23 or hours:find "^%-") then return nil end
  local seconds, fraction, zone = rest:match "^:?(%d*)%.?(%d*)(.*)"
  fraction = fraction:gsub("0+$", "")
  if #fraction > 6 or #seconds > 2 then return nil end
  local clock = ("%s:%s:%02d"):format(#hours == 1 and "0" .. hours or hours, minutes, tonumber(seconds) or 0)
  return clock .. (#fraction > 0 and "." .. (fraction .. "00000"):sub(1, 6) or ""), #fraction, zone
end

local function constant(kind, value, precision)
  return { op = "time", type = kind == "date" and tree.DATE or times.type(kind, precision), value = value }
end

---The constant for an ISO date or time, of the kind that it shows; nothing if the text is not one.
---@param text string
---@param family "moment"|"time"
---@return Node?
function times.parse(text, family)
  if family == "time" then
    local clock, precision, rest = clock_of(text, true)
    return rest == "" and constant("time", clock, precision) or nil
  end
  local year, month, day, rest =
    text:gsub("^(%d%d%d%d)(%d%d)(%d%d)", "%1-%2-%3"):match "^(%d%d%d%d)%-(%d%d?)%-(%d%d?)(.*)"
  if not year or not is_date(tonumber(year), tonumber(month), tonumber(day)) then return nil end
  local date = ("%s-%02d-%02d"):format(year, tonumber(month), tonumber(day))
  if rest == "" then return constant("date", date) end
  local clock, precision, zone = clock_of(rest:match "^[ T](.*)" or "")
  if not clock then return nil end
  if zone == "" then return constant("datetime", date .. " " .. clock, precision) end
  local sign, hours, minutes = zone:gsub("^Z$", "+00"):match "^ ?([-+])(%d%d):?(%d?%d?)$"
  if not sign then return nil end
  local offset = (tonumber(hours) * 3600 + (tonumber(minutes) or 0) * 60) * (sign == "+" and 1 or -1)
  return times.add(constant("instant", date .. " " .. clock, precision), -offset, "second")
end

local function convert_constant(node, kind)
  local date, clock = node.value:sub(1, 10), node.value:sub(12)
  clock = clock == "" and "00:00:00" or clock
  local value = kind == "date" and date or kind == "time" and clock or date .. " " .. clock
  return constant(kind, value, times.precision(node.type))
end

local SHIFTS = list.set "add_months add_days add_seconds"

local function is_near_now(node)
  return node.op == "now" or SHIFTS[node.op] and is_near_now(node[1])
end

---A date, datetime or instant as another of these, or as a time of day.
---@param node Node
---@param kind "date"|"datetime"|"instant"|"time"
function times.convert(node, kind)
  if node.type.kind == kind then return node end
  if node.op == "time" then return convert_constant(node, kind) end
  if node.type.kind == "date" and kind == "time" then node = build.cast(node, tree.DATETIME) end
  local type = kind == "date" and tree.DATE or times.type(kind, times.precision(node.type))
  if not is_near_now(node) or node.type.kind == "date" then return build.cast(node, type) end
  -- The present is read from the right clock, since some targets cannot convert between zones.
  if kind == "date" or kind == "time" then return build.cast(times.convert(node, "datetime"), type) end
  if node.op == "now" then return times.now(kind, type.precision) end
  return op(node.op, type, times.convert(node[1], kind), node[2])
end

local UNITS = {
  year = { "add_months", 12 },
  quarter = { "add_months", 3 },
  month = { "add_months", 1 },
  week = { "add_days", 7 },
  day = { "add_days", 1 },
  hour = { "add_seconds", 3600 },
  minute = { "add_seconds", 60 },
  second = { "add_seconds", 1 },
}

local function unit_of(unit)
  return table.unpack(UNITS[unit] or tree.refuse("the unit of time %s is not translated", unit))
end

---A moment some units later. Months end on the last day of a shorter month.
---@param node Node
---@param count Node|integer
---@param unit string `year`, `quarter`, `month`, `week`, `day`, `hour`, `minute` or `second`
function times.add(node, count, unit)
  local name, factor = unit_of(unit)
  count = build.multiply(count, factor)
  if whole(count) == 0 then return node end
  if count.type.kind ~= "integer" then tree.refuse "it adds a fraction of a unit to a time" end
  if tree.family(node.type) ~= "moment" then tree.refuse("it adds time to a %s", node.type.kind) end
  if name == "add_seconds" and node.type.kind == "date" then node = times.convert(node, "datetime") end
  return op(name, node.type, node, count)
end

---A length of time, which only lasts until it is added to a moment or measured.
---@param parts table<string, Node> counts of `month`, `day` and `second`
---@return Node
function times.interval(parts)
  return list.merge(parts, { op = "interval", type = { kind = "interval" } })
end

---@param count Node
---@param unit string
function times.interval_of(count, unit)
  local name, factor = unit_of(unit)
  return times.interval { [name:match "add_(.*)s"] = build.multiply(count, factor) }
end

---The count and unit in a text such as `'-3 days'`, or `'+' || n || ' days'` where n is a whole number.
---@param text Node
---@return Node? count
---@return string? unit
function times.count_and_unit(text)
  if text.op == "text" then
    local count, unit = text.value:lower():match "^%s*([-+]?%d+)%s+(%a-)s?$"
    return count and tree.number(count), unit
  end
  local parts = text.op == "concat" and text or {}
  local sign = #parts == 3 and parts[1].value or #parts == 2 and "+"
  local count, unit = parts[#parts - 1], parts[#parts]
  if sign ~= "+" and sign ~= "-" or count.op ~= "cast" or unit.op ~= "text" then return nil end
  unit = count[1].type.kind == "integer" and unit.value:lower():match "^%s+(%a-)s?$" or nil
  return unit and (sign == "-" and build.negate(count[1]) or count[1]), unit
end

local INTERVAL_UNITS = { "month", "day", "second" }

---@param interval Node
---@param change fun(count: Node): Node
function times.map_interval(interval, change)
  local parts = {}
  for _, unit in ipairs(INTERVAL_UNITS) do
    parts[unit] = interval[unit] and change(interval[unit])
  end
  return times.interval(parts)
end

---@param node Node
---@param interval Node
function times.shift(node, interval)
  if interval.op ~= "interval" then tree.refuse "it calculates with a stored interval" end
  for _, unit in ipairs(INTERVAL_UNITS) do
    if interval[unit] then node = times.add(node, interval[unit], unit) end
  end
  return node
end

---The length of an interval that has no months.
---@param interval Node
function times.seconds_in(interval)
  if interval.op ~= "interval" or interval.month then
    tree.refuse "it measures an interval that is stored or has months"
  end
  return build.add(interval.second or 0, build.multiply(interval.day or 0, 86400))
end

local CLOCK_FIELDS = list.set "hour minute second microsecond"

---The fields that every writer extracts.
times.fields = list.merge(CLOCK_FIELDS, list.set "year month day weekday day_of_year iso_week")

---A whole field of a moment. Weekdays count from Sunday, which is 0.
---@param field string
---@param node Node
---@return Node
function times.extract(field, node)
  if field == "quarter" then return build.quotient(build.add(times.extract("month", node), 2), 3) end
  if field == "days_since_monday" then
    return build.remainder(build.add(times.extract("weekday", node), 6), 7)
  elseif field == "iso_year" then
    return times.extract("year", times.add(times.start_of("week", node), 3, "day"))
  end
  local family = tree.family(node.type)
  if not (CLOCK_FIELDS[field] and family == "time" or family == "moment") then
    tree.refuse("it takes the %s of a %s", field, node.type.kind)
  end
  if not times.fields[field] then tree.refuse("the field %s of a time is not translated", field) end
  if node.type.kind == "instant" or CLOCK_FIELDS[field] and node.type.kind == "date" then
    node = times.convert(node, "datetime")
  end
  return list.merge(op("extract", tree.INTEGER, node), { field = field })
end

local FIRST_DAYS = { month = "day", year = "day_of_year" }

---The start of the unit in which a moment lies: a date, or a datetime for units below a day.
---@param unit string
---@param node Node
---@return Node
function times.start_of(unit, node)
  local name, seconds = unit_of(unit)
  local date = times.convert(node, "date")
  if name == "add_seconds" then
    local elapsed = times.extract("hour", node)
    for _, field in ipairs { seconds <= 60 and "minute" or nil, seconds == 1 and "second" or nil } do
      elapsed = build.add(build.multiply(elapsed, 60), times.extract(field, node))
    end
    return times.add(date, elapsed, unit)
  elseif unit == "quarter" then
    local months = build.remainder(build.add(times.extract("month", node), 2), 3)
    return times.add(times.start_of("month", node), build.negate(months), "month")
  elseif unit == "week" then
    return times.add(date, build.negate(times.extract("days_since_monday", node)), "day")
  end
  return unit == "day" and date or times.add(date, build.subtract(1, times.extract(FIRST_DAYS[unit], node)), "day")
end

---The last Sunday that is not after a moment.
function times.sunday_before(node)
  return times.add(times.convert(node, "date"), build.negate(times.extract("weekday", node)), "day")
end

function times.end_of_month(node)
  return times.add(times.add(times.start_of("month", node), 1, "month"), -1, "day")
end

function times.from_fields(year, month, day)
  local months = build.add(build.multiply(build.subtract(year, 2000), 12), build.subtract(month, 1))
  return times.add(times.add(constant("date", "2000-01-01"), months, "month"), build.subtract(day, 1), "day")
end

---The midnights between two moments.
function times.days_between(later, earlier)
  return op("days_between", tree.INTEGER, times.convert(later, "date"), times.convert(earlier, "date"))
end

---The exact seconds between two moments, or two times of day.
function times.seconds_between(later, earlier)
  local scale = math.max(times.precision(later.type), times.precision(earlier.type))
  local type = scale == 0 and tree.BIGINT or { kind = "decimal", scale = 6, ragged = true }
  if tree.family(later.type) == "time" then
    return build.subtract(times.seconds_of_day(later), times.seconds_of_day(earlier))
  end
  local kind = (later.type.kind == "instant" or earlier.type.kind == "instant") and "instant" or "datetime"
  return op("seconds_between", type, times.convert(later, kind), times.convert(earlier, kind))
end

---The seconds of a minute, with their fraction.
function times.exact_second(node)
  local second = times.extract("second", node)
  if times.precision(node.type) == 0 then return second end
  return build.add(second, build.multiply(times.extract("microsecond", node), tree.number "0.000001"))
end

function times.seconds_of_day(node)
  if node.type.kind == "duration" then tree.refuse "it measures a duration" end
  local minutes = build.add(build.multiply(times.extract("hour", node), 60), times.extract("minute", node))
  return build.add(build.multiply(minutes, 60), times.exact_second(node))
end

---@param kind "datetime"|"instant"
function times.epoch(kind)
  return constant(kind, "1970-01-01 00:00:00", 0)
end

---The seconds since 1970, with a wall clock taken as UTC.
function times.unix_time(node)
  return times.seconds_between(node, times.epoch(node.type.kind == "instant" and "instant" or "datetime"))
end

---The instant some seconds after 1970, to the microsecond.
---@param reader Reader
---@param seconds Node a number
function times.from_unix_time(reader, seconds)
  local digits = build.scale(seconds.type)
  if digits == 0 then return times.add(times.epoch "instant", reader:integer(seconds), "second") end
  local total = reader:integer(build.multiply(build.shown(seconds), MILLION))
  local fraction = build.remainder(build.add(build.remainder(total, MILLION), MILLION), MILLION)
  local second =
    times.add(times.epoch "instant", build.quotient(build.subtract(total, fraction), MILLION), "second")
  return op("add_fraction", times.type("instant", digits), second, fraction)
end

---The starts of months between two moments.
function times.months_apart(later, earlier)
  local function apart(field)
    return build.subtract(times.extract(field, later), times.extract(field, earlier))
  end
  return build.add(build.multiply(apart "year", 12), apart "month")
end

local function seconds_of_month(node)
  local days = build.multiply(times.extract("day", node), 86400)
  return node.type.kind == "date" and days or build.add(days, times.seconds_of_day(node))
end

---The whole units between two moments.
---@param unit string
function times.elapsed(unit, later, earlier)
  local name, factor = unit_of(unit)
  if name ~= "add_months" then
    local seconds = name == "add_days" and factor * 86400 or factor
    return build.quotient(times.seconds_between(later, earlier), seconds)
  end
  local months, rest = times.months_apart(later, earlier), { seconds_of_month(later), seconds_of_month(earlier) }
  local function short(more, less)
    return build.chain("and", { build.compare(more, months, 0), build.compare(less, rest[1], rest[2]) })
  end
  local full = build.add(months, build.case(tree.INTEGER, short(">", "<"), -1, short("<", ">"), 1, 0))
  return factor == 1 and full or build.quotient(full, factor)
end

local function words(text)
  local items = {}
  for word in text:gmatch "%S+" do
    items[#items + 1] = word
  end
  return items
end

local MONTHS = words "January February March April May June July August September October November December"
local WEEKDAYS = words "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"

local function digits(field, width)
  return function(node)
    return build.digits(times.extract(field, node), width)
  end
end

local function named(items, length, field, offset)
  local shown = list.map(items, function(name)
    return name:sub(1, length)
  end)
  local places = list.map(items, function(_, i)
    return i - offset
  end)
  return function(node)
    return build.lookup(times.extract(field, node), places, shown)
  end
end

local function twelve_hours(width)
  return function(node)
    return build.digits(build.add(build.remainder(build.add(times.extract("hour", node), 11), 12), 1), width)
  end
end

---The parts of a format, each with the way to spell it where a target has no code for it.
---@type table<string, fun(node: Node): Node>
times.parts = {
  year = digits("year", 4),
  short_year = function(node)
    return build.digits(build.remainder(times.extract("year", node), 100), 2)
  end,
  iso_year = digits("iso_year", 4),
  quarter = digits("quarter", 1),
  month = digits("month", 2),
  bare_month = digits("month", 1),
  month_name = named(MONTHS, -1, "month", 0),
  short_month_name = named(MONTHS, 3, "month", 0),
  iso_week = digits("iso_week", 2),
  monday_week = function(node)
    local monday = build.subtract(times.extract("day_of_year", node), times.extract("days_since_monday", node))
    return build.digits(build.quotient(build.add(monday, 6), 7), 2)
  end,
  day = digits("day", 2),
  bare_day = digits("day", 1),
  day_of_year = digits("day_of_year", 3),
  weekday = digits("weekday", 1),
  day_name = named(WEEKDAYS, -1, "days_since_monday", 1),
  short_day_name = named(WEEKDAYS, 3, "days_since_monday", 1),
  hour = digits("hour", 2),
  bare_hour = digits("hour", 1),
  hour12 = twelve_hours(2),
  bare_hour12 = twelve_hours(1),
  half_day = function(node)
    return build.lookup(build.quotient(times.extract("hour", node), 12), { 0, 1 }, { "AM", "PM" })
  end,
  minute = digits("minute", 2),
  second = digits("second", 2),
  microsecond = digits("microsecond", 6),
  millisecond = function(node)
    return build.digits(build.quotient(times.extract("microsecond", node), 1000), 3)
  end,
}

times.ISO_DATE = "{year}-{month}-{day}"
times.ISO_CLOCK = "{hour}:{minute}:{second}"

---A moment as text.
---@param node Node
---@param layout string literal text, with the names of `times.parts` in braces
function times.format(node, layout)
  if node.type.kind == "instant" then node = times.convert(node, "datetime") end
  if node.type.kind == "duration" then tree.refuse "it formats a duration" end
  return list.merge(op("format_time", tree.TEXT, node), { layout = layout })
end

---The layout for a format whose codes are a percent sign and a letter.
---@param format string
---@param codes table<string, string> the layout of each code
function times.percent_layout(format, codes)
  if format:find "[{}]" then tree.refuse "its format of a time has braces" end
  return (
    format:gsub("%%.?", function(code)
      return code == "%%" and "%" or codes[code] or tree.refuse("the time format %s is not translated", code)
    end)
  )
end

---A moment or time of day in ISO form.
---@param node Node
---@param trimmed? boolean the fraction has no zeros at its end
function times.text(node, trimmed)
  local kind, precision = node.type.kind, times.precision(node.type)
  if kind == "date" then return times.format(node, times.ISO_DATE) end
  local layout = (tree.family(node.type) == "moment" and times.ISO_DATE .. " " or "") .. times.ISO_CLOCK
  if precision == 0 then return times.format(node, layout) end
  local text = times.format(node, layout .. ".{microsecond}")
  if trimmed then return build.without_zeros(text) end
  return build.substring(text, 1, (kind == "time" and 9 or 20) + precision)
end

return times
