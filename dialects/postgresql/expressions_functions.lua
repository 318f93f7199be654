-- What PostgreSQL's functions mean.
local lpeg = require "lpeg"
local aggregates = require "migrate.sql.aggregates"
local build = require "migrate.sql.build"
local json = require "migrate.sql.json"
local list = require "migrate.list"
local names = require "migrate.sql.names"
local readings = require "migrate.sql.readings"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"

local define, operation, op = readings.define, readings.operation, tree.op
local common = require "migrate.sql.functions"

local function now(kind)
  return define("whole?", function(_, precision)
    return times.now(kind, precision)
  end)
end

local functions = {
  now = now "instant",
  current_timestamp = now "instant",
  transaction_timestamp = now "instant",
  statement_timestamp = now "instant",
  clock_timestamp = now "instant",
  localtimestamp = now "datetime",
  random = operation("random", "", tree.FLOAT),
  gen_random_uuid = operation("uuid", "", tree.UUID),
  log = common.log10,
  div = define("number number", function(_, a, b)
    return build.cast(build.quotient(a, b), { kind = "decimal", scale = 0 })
  end),
  strpos = define("text text", function(reader, haystack, needle)
    return reader:position(needle, haystack)
  end),
  starts_with = define("text text", function(_, text, start)
    return build.compare("=", build.position(start, text), 1)
  end),
  date = define("moment", function(_, moment)
    return times.convert(moment, "date")
  end),
  make_date = define("integer integer integer", function(_, ...)
    return times.from_fields(...)
  end),
  date_part = define("string any", function(reader, field, node)
    return reader:float(reader:extract(field:lower(), node))
  end),
  jsonb_typeof = define("json", function(_, document)
    return json.at("json_type", document)
  end),
  jsonb_array_length = define("json", function(_, document)
    return json.at("json_length", document)
  end),
  jsonb_build_object = json.builder "json_object",
  jsonb_build_array = json.builder "json_array",
}

for _, name in ipairs { "typeof", "array_length", "build_object", "build_array" } do
  functions["json_" .. name] = functions["jsonb_" .. name]
end

functions.chr, functions.position = common.char, functions.strpos

functions.length = define("any", function(reader, node)
  if node.type.kind == "binary" then return op("byte_length", tree.INTEGER, node) end
  return build.length(node.type.fixed and build.trim("TRAILING", node) or reader:text(node))
end)
functions.char_length, functions.character_length = functions.length, functions.length

functions.octet_length = define("any", function(reader, node)
  return op("byte_length", tree.INTEGER, node.type.kind == "binary" and node or reader:text(reader:padded(node)))
end)

-- These show a value as its output function does, and not as its cast.
local function output_text(reader, node)
  if node.type.kind == "other" then return build.cast(node, tree.TEXT) end
  if node.type.kind ~= "boolean" then return reader:text(reader:padded(node)) end
  return build.spelled_truth(node, tree.TEXT, "t", "f")
end

functions.concat = define("any any*", function(reader, ...)
  return reader:concat(list.map({ ... }, function(node)
    return build.coalesce(output_text(reader, node), "")
  end))
end)

functions.concat_ws = define("any any any*", function(reader, ...)
  local texts = list.map({ ... }, function(node)
    return output_text(reader, node)
  end)
  return op("join", tree.TEXT, table.unpack(texts))
end)

functions.format = define("string any*", function(reader, format, ...)
  local arguments, parts = { ... }, {}
  for text, code in format:gmatch "([^%%]*)(%%?.?)" do
    local argument = code == "%s" and table.remove(arguments, 1)
    if not argument and code ~= "%%" and code ~= "" then tree.refuse("the format %s is not translated", format) end
    list.extend(parts, { text, argument and build.coalesce(output_text(reader, argument), "") or code:sub(2) })
  end
  return build.concat(parts)
end)

-- A negative count leaves out that many characters at the other end.
local function kept(text, count)
  local rest = build.add(build.length(text), count)
  if tree.whole(count) then return tree.whole(count) < 0 and build.at_least(rest, 0) or count end
  return build.case(count.type, build.compare("<", count, 0), build.at_least(rest, 0), count)
end

functions.left = define("text integer", function(_, text, count)
  return build.substring(text, 1, kept(text, count))
end)
functions.right = define("text integer", function(_, text, count)
  return build.right(text, kept(text, count))
end)

functions.regexp_replace = define("text string string string", function(reader, text, pattern, replacement, flags)
  if flags ~= "g" and flags ~= "gi" then tree.refuse "regexp_replace is only translated for all matches" end
  return reader:replace_matches(text, pattern, replacement, true, flags == "gi")
end)

local joined_array = aggregates.define("text string", aggregates.join_texts)

-- It leaves out NULL as string_agg does, but gives the empty string if there is nothing else.
function functions.array_to_string(reader, call)
  local array = call[1] or {}
  if #call ~= 2 or array.tag ~= "call" or array.name.value ~= "array_agg" or #array ~= 1 then
    tree.refuse "array_to_string is only translated for array_agg"
  end
  local joined = joined_array(reader, list.merge(array, { [2] = call[2] }))
  local count = reader.aggregates.count(reader, { name = array.name, filter = array.filter, over = array.over })
  return build.case(tree.TEXT, build.compare(">", count, 0), build.coalesce(joined, ""))
end

local MAX_PART = 6

functions.split_part = define("text string whole", function(_, text, delimiter, part)
  if part < 1 or part > MAX_PART or delimiter == "" then
    tree.refuse("split_part is not translated for part %d", part)
  end
  local mark = tree.text(delimiter)
  local function next_mark()
    return build.position(mark, build.concat { text, mark })
  end
  for _ = 2, part do
    text = build.substring(text, build.add(next_mark(), build.length(mark)))
  end
  return build.substring(text, 1, build.subtract(next_mark(), 1))
end)

for name, wanted in pairs { num_nonnulls = build.has_value, num_nulls = build.is_null } do
  functions[name] = define("any any*", function(reader, ...)
    local count = tree.number(0)
    for _, node in ipairs { ... } do
      count = build.add(reader:number(wanted(node)), count)
    end
    return count
  end)
end

functions.nextval = define("string", function(reader, name)
  return reader:next_value(names.split(name, reader.context.source))
end)

functions.date_trunc = define("string moment", function(_, unit, moment)
  local start = times.start_of(unit:lower():gsub("s$", ""), moment)
  return times.convert(start, moment.type.kind == "date" and "instant" or moment.type.kind)
end)

functions.to_timestamp = define("number", function(reader, seconds)
  if seconds.op == "cast" then seconds = seconds[1] end
  return times.from_unix_time(reader, reader:number(seconds))
end)

functions.age = define("moment moment?", function(reader, later, earlier)
  if not earlier then
    later, earlier = reader.words.CURRENT_DATE(), later
  end
  return {
    op = "interval",
    type = { kind = "interval" },
    month = times.elapsed("month", later, earlier),
    age = true,
  }
end)

functions.timezone = define("text moment", function(reader, zone, moment)
  return reader:operate("AT", moment, zone)
end)

-- Each code with its part of a layout, and that which it is after FM; longer codes come first.
local CODES = {
  { "YYYY", "year" },
  { "IYYY", "iso_year" },
  { "YY", "short_year" },
  { "Month", false, "month_name" },
  { "Mon", "short_month_name", "short_month_name" },
  { "MM", "month", "bare_month" },
  { "DDD", "day_of_year" },
  { "DD", "day", "bare_day" },
  { "Day", false, "day_name" },
  { "Dy", "short_day_name", "short_day_name" },
  { "HH24", "hour", "bare_hour" },
  { "HH12", "hour12", "bare_hour12" },
  { "HH", "hour12", "bare_hour12" },
  { "MI", "minute" },
  { "SS", "second" },
  { "MS", "millisecond" },
  { "US", "microsecond" },
  { "AM", "half_day" },
  { "PM", "half_day" },
  { "IW", "iso_week" },
  { "Q", "quarter" },
}

local function layout_grammar()
  local code = lpeg.P(false)
  for _, entry in ipairs(CODES) do
    local text, part, bare = table.unpack(entry)
    local is_number = text == text:upper() and part ~= "half_day"
    local spelled = lpeg.P(text) + (is_number and text:lower())
    if part then code = code + spelled / ("{" .. part .. "}") end
    if bare then code = code + "FM" * spelled / ("{" .. bare .. "}") end
  end
  local quoted = '"' * lpeg.C((1 - lpeg.S '"\\{}') ^ 0) * '"' / 1
  return lpeg.Cs((code - "SSSS" - "Month" + quoted + lpeg.S "-:/., _") ^ 0) * -1
end

local LAYOUT = layout_grammar()

functions.to_char = define("any string", function(reader, node, format)
  local layout = tree.family(node.type) ~= "number" and LAYOUT:match(format)
  if not layout then tree.refuse("the format %s is not translated", format) end
  return times.format(reader:moment(node, "time"), layout)
end)

functions.like_escape = define("text string", function(_, pattern, escape)
  return list.merge(pattern, { escape = escape })
end)

return functions
