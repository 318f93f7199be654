-- How SQLite spells the neutral operations. It holds decimals as floats or integers, and times as ISO text
-- with a fraction of six digits or none.
local build = require "migrate.sql.build"
local json = require "migrate.sql.json"
local list = require "migrate.list"
local operations = require "migrate.sql.operations"
local patterns = require "migrate.sql.patterns"
local shapes = require "migrate.sql.shapes"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"
local Writer = require "migrate.sql.writer"

local MAX_EXACT_SCALE = 15

---Whether a declared type keeps a number as text.
---@param native_type? string
local function has_text_affinity(native_type)
  local name = (native_type or ""):upper()
  return not name:find "INT" and (name:find "CHAR" or name:find "CLOB" or name:find "TEXT")
end

local spellings = {
  same = "$1 IS $2",
  greatest = "MAX($*)",
  least = "MIN($*)",
  widen = "$1",
  divide = "CAST($1 AS REAL) / $2",
  round_even = "CASE WHEN ABS($1 - TRUNC($1)) = 0.5 THEN 2 * ROUND($1 / 2.0) ELSE ROUND($1) END",
  length = "LENGTH($1)",
  byte_length = "LENGTH(CAST($1 AS BLOB))",
  position = "INSTR($2, $1)",
  ["repeat"] = "REPLACE(HEX(ZEROBLOB($2)), '00', $1) || SUBSTR($1 || $2, 1, 0)",
  hex = "HEX($1) || SUBSTR(LENGTH($1), 1, 0)",
  reverse = false,
  md5 = false,
  grouping = false,
  add_fraction = "$1 || REPLACE(PRINTF('.%06d', $2), '.000000', '')",
  days_between = "CAST(JULIANDAY($1) - JULIANDAY($2) AS INTEGER)",
  json_valid = "CASE WHEN $1 IS NOT NULL THEN JSON_VALID($1) END",
  random = "(RANDOM() & 9007199254740991) / 9007199254740992.0",
  random_bytes = "RANDOMBLOB($1)",
  uuid = "LOWER(HEX(RANDOMBLOB(4)) || '-' || HEX(RANDOMBLOB(2)) || '-4' || "
    .. "SUBSTR(HEX(RANDOMBLOB(2)), 2) || '-' || SUBSTR('89ab', 1 + (RANDOM() & 3), 1) || "
    .. "SUBSTR(HEX(RANDOMBLOB(2)), 2) || '-' || HEX(RANDOMBLOB(6)))",
}

function spellings.boolean(_, node)
  return node.value and "1" or "0", true
end

spellings.bits = operations.text

function spellings.number(writer, node)
  -- A decimal that the target holds as text keeps all its digits only as text.
  local column = writer.context.purpose == "default" and writer.context.column.target
  if column and node == writer.root and has_text_affinity(column.native_type) then
    return writer:quote(node.value), true
  end
  return operations.number(writer, node)
end

-- Rounding to the scale takes away the error that floats bring to decimal arithmetic.
for name, template in pairs {
  add = operations.add,
  subtract = operations.subtract,
  multiply = operations.multiply,
  sum = operations.sum,
  remainder = "MOD($1, $2)",
} do
  spellings[name] = function(writer, node)
    local type = node.type
    if type.kind == "integer" then return writer:fill(operations[name], node) end
    local exact = type.kind == "decimal" and type.scale and type.scale <= MAX_EXACT_SCALE and not type.unrounded
    return writer:fill(
      exact and type.scale > 0 and ("ROUND(%s, %d)"):format(template, type.scale) or template,
      node
    )
  end
end

function spellings.quotient(writer, node)
  local whole = node[1].type.kind == "integer" and node[2].type.kind == "integer"
  return writer:fill(whole and "$1 / $2" or "CAST(ROUND(CAST($1 AS REAL) / $2, 10) AS INTEGER)", node)
end

function spellings.round(writer, node)
  -- The float that stands for a decimal half may lie just below it.
  if node.type.kind == "decimal" and node.digits > 0 then
    return writer:fill("ROUND($1 * 1.000000000000001, {digits})", node)
  end
  local template = node.digits >= 0 and operations.round
    or ("ROUND($1 / 1e%d) * 1e%d"):format(-node.digits, -node.digits)
  return writer:fill(node.type.kind == "integer" and "CAST(" .. template .. " AS INTEGER)" or template, node)
end

function spellings.truncate(writer, node)
  local digits = node.digits
  local template = digits == 0 and "TRUNC($1)"
    or digits > 0 and ("TRUNC(ROUND($1 * 1e%d, 6)) / 1e%d"):format(digits, digits)
    or ("TRUNC($1 / 1e%d) * 1e%d"):format(-digits, -digits)
  return writer:fill(node.type.kind == "integer" and "CAST(" .. template .. " AS INTEGER)" or template, node)
end

for _, name in ipairs { "lower", "upper" } do
  spellings[name] = function(writer, node)
    writer:differs(("the %s of SQLite changes only ASCII letters"):format(name:upper()))
    return operations[name](writer, node)
  end
end

spellings.pad_left, spellings.pad_right = operations.spelled_padding, operations.spelled_padding

local GLOB = { one = "?", many = "*", special = "[*?[]", escaped = "[%0]", sets = true }

-- Its LIKE ignores case, and its GLOB does not.
function spellings.match(writer, node)
  local items = node.folded and patterns.folded(node.items) or node.items
  local text, pattern = node.folded and build.fold(node[1]) or node[1], patterns.wildcards(items, GLOB)
  if not pattern then return writer:match(text, items) end
  return writer:fill("$1 GLOB $2", { text, tree.text(pattern) })
end

local function replaced(text, replacements)
  for i = 1, #replacements, 2 do
    text = tree.op("replace", tree.TEXT, text, tree.text(replacements[i]), tree.text(replacements[i + 1]))
  end
  return text
end

-- Characters that Unicode never assigns stand for the escaped ones while a LIKE pattern becomes a GLOB.
local HELD = { utf8.char(0xFDD0), utf8.char(0xFDD1), utf8.char(0xFDD2) }

function spellings.like(writer, node)
  local mark, pattern = node.escape, node[2]
  if node.folded then
    local template = "$1 {negated}LIKE $2" .. (mark and " ESCAPE $3" or "")
    return writer:fill(template, list.merge(node, { [3] = tree.text(mark or "") }))
  end
  if mark then
    pattern = replaced(pattern, { mark .. mark, HELD[1], mark .. "%", HELD[2], mark .. "_", HELD[3], mark, "" })
  end
  pattern = replaced(pattern, { "[", "[[]", "*", "[*]", "?", "[?]", "%", "*", "_", "?" })
  if mark then
    pattern = replaced(pattern, { HELD[1], (mark:gsub(GLOB.special, GLOB.escaped)), HELD[2], "%", HELD[3], "_" })
  end
  return writer:fill("$1 {negated}GLOB $2", { node[1], pattern, negated = node.negated })
end

function spellings.now(_, node)
  local zone = node.utc and "" or ", 'localtime'"
  if node.type.precision == 0 then
    return node.utc and "CURRENT_TIMESTAMP" or "DATETIME('now', 'localtime')", true
  end
  return ("REPLACE(STRFTIME('%%Y-%%m-%%d %%H:%%M:%%f000', 'now'%s), '.000000', '')"):format(zone), true
end

-- Its functions keep no more than milliseconds, and round them; so the fraction is carried as text.
local function whole_seconds(node, number)
  local has_fraction = times.precision(node.type) > 0
  return (has_fraction and "SUBSTR($%d, 1, 19)" or "$%d"):format(number), has_fraction
end

local function modifier(count, unit)
  local whole = tree.whole(count)
  return whole and tree.text(("%+d %s"):format(whole, unit))
    or build.concat { build.cast(count, tree.TEXT), " " .. unit }
end

for _, unit in ipairs { "days", "seconds" } do
  spellings["add_" .. unit] = function(writer, node)
    local moment, has_fraction = whole_seconds(node[1], 1)
    local template = (node.type.kind == "date" and "DATE(%s, $2)" or "DATETIME(%s, $2)"):format(moment)
    return writer:fill(
      template .. (has_fraction and " || SUBSTR($1, 20)" or ""),
      { node[1], modifier(node[2], unit) }
    )
  end
end

-- Its months run over into the next one.
function spellings.add_months(writer, node)
  local date =
    "MIN(DATE(SUBSTR($1, 1, 10), $2), DATE(SUBSTR($1, 1, 10), 'start of month', $2, '+1 month', '-1 day'))"
  local template = node.type.kind == "date" and date or date .. " || SUBSTR($1, 11)"
  return writer:fill(template, { node[1], modifier(node[2], "months") })
end

function spellings.seconds_between(writer, node)
  local whole = ("STRFTIME('%%s', %s) - STRFTIME('%%s', %s)"):format(
    whole_seconds(node[1], 1),
    whole_seconds(node[2], 2)
  )
  local exact = "ROUND(" .. whole .. " + ('0' || SUBSTR($1, 20)) - ('0' || SUBSTR($2, 20)), 6)"
  return writer:fill(node.type.kind == "integer" and whole or exact, node)
end

local time_codes = {
  year = "%Y",
  month = "%m",
  day = "%d",
  day_of_year = "%j",
  weekday = "%w",
  hour = "%H",
  minute = "%M",
  second = "%S",
}

function spellings.format_codes(writer, node)
  local moment = node[1].type.kind == "time" and "SUBSTR($1, 1, 8)" or whole_seconds(node[1], 1)
  return writer:fill("STRFTIME({format}, " .. moment .. ")", node)
end

local DURATION_FIELDS = {
  hour = "ABS(CAST($1 AS INTEGER))",
  minute = "CAST(SUBSTR($1, INSTR($1, ':') + 1, 2) AS INTEGER)",
  second = "CAST(SUBSTR($1, INSTR($1, ':') + 4, 2) AS INTEGER)",
}

function spellings.extract(writer, node)
  local field = node.field
  if node[1].type.kind == "duration" then
    return writer:fill(DURATION_FIELDS[field] or writer:lacks "fraction of a duration", node)
  elseif field == "microsecond" then
    return writer:fill(
      ("CAST(SUBSTR($1, %d, 6) AS INTEGER)"):format(node[1].type.kind == "time" and 10 or 21),
      node
    )
  elseif field == "iso_week" then
    local thursday = times.add(times.start_of("week", node[1]), 3, "day")
    return build.quotient(build.add(times.extract("day_of_year", thursday), 6), 7)
  end
  return build.cast({ op = "format_codes", type = tree.TEXT, format = time_codes[field], node[1] }, tree.INTEGER)
end

for name, template in pairs {
  json_at = "$1 -> $2",
  json_text = "CASE JSON_TYPE($1, $2) WHEN 'true' THEN 'true' WHEN 'false' THEN 'false' "
    .. "WHEN 'real' THEN $1 -> $2 ELSE CAST(JSON_EXTRACT($1, $2) AS TEXT) END",
  json_type = "CASE JSON_TYPE($1, $2) WHEN 'text' THEN 'string' WHEN 'integer' THEN 'number' "
    .. "WHEN 'real' THEN 'number' WHEN 'true' THEN 'boolean' WHEN 'false' THEN 'boolean' "
    .. "ELSE JSON_TYPE($1, $2) END",
  json_length = "JSON_ARRAY_LENGTH($1, $2)",
} do
  spellings[name] = function(writer, node)
    return writer:fill(template, { node[1], tree.text(json.path_text(node.path)) })
  end
end

function spellings.json_holds(writer, node)
  writer:must_vary "search of a JSON array"
  return writer:fill("EXISTS (SELECT 1 FROM JSON_EACH($1) WHERE TYPEOF(key) <> 'text' AND atom = $2)", node)
end

-- It knows a member for JSON only if a JSON function gives it.
local function json_member(node)
  if node.type.kind == "boolean" then node = build.spelled_truth(node, tree.JSON) end
  return node.type.kind == "json" and tree.op("as_json", tree.JSON, node) or node
end

spellings.as_json = "JSON($1)"

for name, template in pairs {
  json_object = "JSON_OBJECT($*)",
  json_array = "JSON_ARRAY($*)",
  json_group = "NULLIF(JSON_GROUP_ARRAY($1), '[]')",
} do
  spellings[name] = function(writer, node)
    if node.order then writer:lacks "order in a JSON aggregate" end
    return writer:fill(template, list.map(node, json_member))
  end
end

for _, name in ipairs { "min", "max" } do
  spellings[name] = function(writer, node)
    return writer:fill(name:upper() .. (node.key and "($1 COLLATE NOCASE){over}" or "($1){over}"), node)
  end
end

for name, divisor in pairs { pop = "COUNT($1){over}", samp = "NULLIF(COUNT($1){over} - 1, 0)" } do
  local variance = "MAX(SUM($1 * $1){over} - SUM($1){over} * AVG($1){over}, 0.0) / " .. divisor
  spellings["var_" .. name], spellings["stddev_" .. name] = variance, "SQRT(" .. variance .. ")"
end

function spellings.any(writer, node)
  return writer:result(node[1])
end

function spellings.join_group(writer, node)
  if node.distinct or node.order then writer:lacks "distinct or ordered GROUP_CONCAT over a window" end
  return writer:fill("GROUP_CONCAT($1, {separator}){over}", node)
end

-- ANY is true if some comparison is, and otherwise unknown if some is; ALL is its mirror.
function spellings.quantified(writer, node)
  local rows, columns = shapes.wrap(node.query)
  if #columns > 1 then writer:lacks "ANY or ALL of rows" end
  local any, outcome = node.quantifier == "ANY", build.compare(node.operator, node[1], columns[1])
  local function some(where)
    return build.exists(list.merge(rows, { where = where }))
  end
  local decided, unknown = some(build.negated(outcome, not any)), some(build.is_null(outcome))
  return build.case(tree.BOOLEAN, decided, tree.boolean(any), unknown, tree.null(), tree.boolean(not any))
end

local casts = {
  integer = "CAST($1 AS INTEGER)",
  ["boolean integer"] = "$1",
  decimal = "CAST($1 AS NUMERIC)",
  ["number decimal"] = "$1",
  float = "CAST($1 AS REAL)",
  text = "CAST($1 AS TEXT)",
  ["text text"] = "$1",
  ["text uuid"] = "LOWER($1)",
  ["text json"] = "$1",
  binary = "CAST($1 AS BLOB)",
  ["date datetime"] = "$1 || ' 00:00:00'",
  ["date instant"] = "$1 || ' 00:00:00'",
  ["datetime instant"] = "$1",
  ["instant datetime"] = "$1",
  ["text datetime"] = "DATETIME(SUBSTR($1, 1, 19)) || CASE WHEN $1 LIKE '%.%' "
    .. "THEN REPLACE(SUBSTR(SUBSTR($1, 20) || '000000', 1, 7), '.000000', '') ELSE '' END",
  time = "SUBSTR($1, 12)",
}

casts["decimal text"] = function(writer, node)
  local scale = build.scale(node[1].type)
  local text = scale == 0 and "CAST(CAST($1 AS INTEGER) AS TEXT)" or ("PRINTF('%%.%df', $1)"):format(scale)
  return writer:fill(scale == 0 and text or "CASE WHEN $1 IS NOT NULL THEN " .. text .. " END", node)
end

function casts.date(writer, node)
  if node[1].op ~= "now" then return writer:fill("SUBSTR($1, 1, 10)", node) end
  writer:must_vary "current time"
  return node[1].utc and "CURRENT_DATE" or "DATE('now', 'localtime')", true
end

local SQLite = Writer:extend {
  title = "SQLite",
  operations = spellings,
  casts = casts,
  time_codes = time_codes,
  places_nulls = true,
  no_limit = "-1",
}

function SQLite:loader(node)
  local held_as_text = has_text_affinity(node.stored.native)
  if tree.family(node.type) ~= "number" or not held_as_text then return nil end
  self:differs "SQLite calculates with 15 digits"
  return "CAST($1 AS NUMERIC)"
end

function SQLite:rollup()
  return self:lacks "ROLLUP"
end

local function needs_sorting(node)
  return node.op == "join_group" and not node.over and (node.distinct or node.order)
end

---Before version 3.44 an aggregate has no ORDER BY, and DISTINCT still takes no separator. So the group's
---texts and keys are gathered as JSON, and a subquery sorts and joins them.
local function gather(node, pass)
  if not needs_sorting(node) then return nil end
  local order = node.order or {}
  local fields = list.extend({ node[1], node.key or tree.null() }, list.pluck(order, 1))
  local keys = list.map(order, function(key, i)
    return list.merge(key, { { op = "gathered_field", type = key[1].type, place = i + 1 } })
  end)
  local gathered = pass(tree.op("gather", tree.JSON, table.unpack(fields)))
  return {
    op = "join_gathered",
    type = node.type,
    separator = node.separator,
    order = keys,
    distinct = node.distinct,
    gathered,
  }
end

SQLite.operations.gather = "JSON_GROUP_ARRAY(JSON_ARRAY($*))"
SQLite.operations.gathered_field = function(_, node)
  return ("JSON_EXTRACT(value, '$[%d]')"):format(node.place), true
end

function SQLite.operations.join_gathered(writer, node)
  local sorted = "SELECT value, ROW_NUMBER() OVER ({order}) AS place FROM JSON_EACH($1)"
  local firsts = "SELECT value, MIN(place) AS place FROM (%s) GROUP BY JSON_EXTRACT(value, '$[1]')"
  local parts = node.distinct and firsts:format(sorted) or sorted
  local joined = "GROUP_CONCAT(JSON_EXTRACT(value, '$[0]'), {separator}) "
    .. "OVER (ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)"
  return writer:fill("(SELECT " .. joined .. " FROM (" .. parts .. ") LIMIT 1)", node)
end

function SQLite:select(select, loaded)
  local function is_sorted_here(node)
    return node.ref == select.ref and needs_sorting(node)
  end
  if select.ref and tree.search(select, is_sorted_here) then select = shapes.lift(select, gather) end
  return Writer.select(self, select, loaded)
end

function SQLite:table_expression(node)
  local column = self.context.purpose == "generated" and self.context.column
  local is_long = column and tree.family(column.type) == "number" and has_text_affinity(column.target.native_type)
  if is_long then self:differs "SQLite calculates with 15 digits" end
  if column and column.type.kind == "float" and column.type.bits == 32 then
    self:differs "SQLite has no 32-bit floats"
  end
  return Writer.table_expression(self, node)
end

function SQLite:default(node)
  self.root = node
  if node.op == "now" and node.utc and node.type.precision == 0 then return "CURRENT_TIMESTAMP" end
  return Writer.default(self, node)
end

return SQLite
