-- How PostgreSQL spells the neutral operations.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local operations = require "migrate.sql.operations"
local patterns = require "migrate.sql.patterns"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"
local Writer = require "migrate.sql.writer"

local TYPE_NAMES = {
  boolean = "boolean",
  integer = "bigint",
  decimal = "numeric",
  float = "double precision",
  text = "text",
  enum = "text",
  set = "text",
  binary = "bytea",
  date = "date",
  time = "time",
  duration = "interval",
  datetime = "timestamp",
  instant = "timestamptz",
  uuid = "uuid",
  json = "jsonb",
}

local function cast_to(type)
  return "CAST($1 AS " .. TYPE_NAMES[type.kind] .. ")"
end

local spellings = {
  widen = function(writer, node)
    return writer:fill(TYPE_NAMES[node.type.kind] and cast_to(node.type) or "$1", node)
  end,
  sign = "CAST(SIGN($1) AS integer)",
  log10 = "LOG($1)",
  shift_left = "CAST($1 AS bigint) << CAST($2 AS integer)",
  shift_right = "CAST($1 AS bigint) >> CAST($2 AS integer)",
  position = "STRPOS($2, $1)",
  hex = "UPPER(ENCODE($1, 'hex'))",
  days_between = "$1 - $2",
  format_codes = "TO_CHAR($1, {format})",
  random = "RANDOM()",
  uuid = "gen_random_uuid()",
  user = "CURRENT_USER",
}

function spellings.null(_, node)
  local name = TYPE_NAMES[node.type.kind]
  return (name and node.type.kind ~= "enum") and "CAST(NULL AS " .. name .. ")" or "NULL", true
end

function spellings.text(writer, node)
  local sql = writer:quote(node.value)
  return (node.type.kind == "json" and not writer.context.purpose) and "CAST(" .. sql .. " AS jsonb)" or sql, true
end

function spellings.number(writer, node)
  local is_float = node.type.kind == "float" or node.type.kind == "decimal" and not node.value:find "%."
  if not is_float then return operations.number(writer, node) end
  return ("CAST(%s AS %s)"):format(node.value, TYPE_NAMES[node.type.kind]), true
end

function spellings.time(writer, node)
  local kind = node.type.kind
  return ("%s %s"):format(TYPE_NAMES[kind], writer:quote(node.value .. (kind == "instant" and "+00" or ""))), true
end

local KEEPS_WIDTH = list.set "number count add subtract multiply"

local function has_64_bits(node)
  return ((node.stored or node.type).bits or 64) > 32 and (node.stored or KEEPS_WIDTH[node.op])
end

-- Integer arithmetic has only as many bits as its wider operand.
for _, name in ipairs { "add", "subtract", "multiply" } do
  spellings[name] = function(writer, node)
    local narrow = node.type.kind == "integer" and not has_64_bits(node[1]) and not has_64_bits(node[2])
    local left = node[1]
    if narrow and (node.type.bits or 64) > 32 then
      left = build.cast(left, tree.BIGINT)
    elseif narrow and left.stored and (left.stored.bits or 64) < 32 then
      left = build.cast(left, tree.INTEGER)
    end
    return writer:fill(operations[name], { left, node[2] })
  end
end

function spellings.divide(writer, node)
  local exact = node.type.kind ~= "float" and node[1].type.kind == "integer"
  return writer:fill(exact and "CAST($1 AS numeric) / $2" or "$1 / $2", node)
end

function spellings.quotient(writer, node)
  local kind = build.wider(node[1].type, node[2].type).kind
  local whole = kind == "float" and "CAST(TRUNC($1 / $2) AS bigint)" or "CAST(DIV($1, $2) AS bigint)"
  return writer:fill(kind == "integer" and "$1 / $2" or whole, node)
end

for name, call in pairs { round = "ROUND", truncate = "TRUNC" } do
  spellings[name] = function(writer, node)
    if node[1].type.kind == "decimal" then return writer:fill(call .. "($1, {digits})", node) end
    if name == "truncate" and node.digits == 0 then return writer:fill("TRUNC($1)", node) end
    local type_name = TYPE_NAMES[node.type.kind]
    return writer:fill(("CAST(%s(CAST($1 AS numeric), {digits}) AS %s)"):format(call, type_name), node)
  end
end

-- Its own GREATEST and LEAST skip NULL.
for _, name in ipairs { "greatest", "least" } do
  spellings[name] = function(writer, node)
    if node.guarded then return writer:fill(operations[name], node) end
    return build.unless_null(node, list.merge(node, { guarded = true }))
  end
end

-- These take their counts as 32-bit integers only.
for name in pairs(list.set "substring pad_left pad_right repeat ntile nth_value lag lead") do
  spellings[name] = function(writer, node)
    local narrowed = list.map(node, function(operand, i)
      local wide = (i > 1 or name == "ntile") and operand.type.kind == "integer" and (operand.type.bits or 64) > 32
      return (wide or operand.stored and i > 1) and build.cast(operand, tree.INTEGER) or operand
    end)
    return writer:fill(operations[name], list.merge(node, narrowed))
  end
end

-- An index is left as the application's queries will name it.
for _, name in ipairs { "lower", "upper" } do
  spellings[name] = function(writer, node)
    if not node.ascii or writer.context.purpose == "index" then return operations[name](writer, node) end
    return writer:fill(name:upper() .. '($1 COLLATE "C") COLLATE "default"', node)
  end
end

function spellings.trim(writer, node)
  if node.side == "BOTH" then return writer:fill("BTRIM($*)", node) end
  return operations.trim(writer, node)
end

function spellings.join(writer, node)
  if writer.immutable then return operations.join(writer, node) end
  return writer:fill("CONCAT_WS($*)", node)
end

function spellings.like(writer, node)
  local escape = (node.plain or node.escape == "\\") and "" or " ESCAPE $3"
  return writer:fill("$1 {negated}LIKE $2" .. escape, list.merge(node, { [3] = tree.text(node.escape or "") }))
end

function spellings.now(_, node)
  local precision = node.type.precision < 6 and "(" .. node.type.precision .. ")" or ""
  if not node.utc then return "LOCALTIMESTAMP" .. precision, true end
  if node.type.kind == "instant" then return "CURRENT_TIMESTAMP" .. precision, true end
  return "CURRENT_TIMESTAMP" .. precision .. " AT TIME ZONE 'UTC'"
end

for _, unit in ipairs { "month", "day", "second" } do
  spellings["add_" .. unit .. "s"] = function(writer, node)
    local kind, count = node.type.kind, tree.whole(node[2])
    if kind == "instant" and writer.immutable then
      return times.convert(times.add(times.convert(node[1], "datetime"), node[2], unit), "instant")
    end
    if kind == "date" and unit == "day" then
      return writer:fill(count and "$1 + $2" or "$1 + CAST($2 AS integer)", node)
    end
    local sum = count and ("$1 + interval '%d %ss'"):format(count, unit)
      or ("$1 + $2 * interval '1 %s'"):format(unit)
    return writer:fill(kind == "date" and "CAST(" .. sum .. " AS date)" or sum, node)
  end
end

function spellings.add_fraction(writer, node)
  local in_utc = "($1 AT TIME ZONE 'UTC' + $2 * interval '1 microsecond') AT TIME ZONE 'UTC'"
  return writer:fill(in_utc, node)
end

function spellings.seconds_between(writer, node)
  return writer:fill("CAST(EXTRACT(EPOCH FROM $1 - $2) AS " .. TYPE_NAMES[node.type.kind] .. ")", node)
end

local FIELDS = {
  weekday = "EXTRACT(DOW FROM $1)",
  day_of_year = "EXTRACT(DOY FROM $1)",
  iso_week = "EXTRACT(WEEK FROM $1)",
  second = "FLOOR(EXTRACT(SECOND FROM $1))",
  microsecond = "MOD(CAST(EXTRACT(MICROSECONDS FROM $1) AS integer), 1000000)",
}

function spellings.extract(writer, node)
  local field = FIELDS[node.field] or "EXTRACT(" .. node.field:upper() .. " FROM $1)"
  -- The fields of a negative duration have no sign.
  if node[1].type.kind == "duration" then field = field:gsub("%$1", "GREATEST($1, -$1)") end
  return writer:fill("CAST(" .. field .. " AS integer)", node)
end

local function json_steps(writer, node, last)
  local steps = list.map(node.path, function(step, i)
    return (i == #node.path and last or " -> ") .. (type(step) == "number" and step or writer:quote(step))
  end)
  return writer:fill("CAST($1 AS jsonb)", node) .. table.concat(steps)
end

function spellings.json_at(writer, node)
  return json_steps(writer, node, " -> ")
end
function spellings.json_type(writer, node)
  return "jsonb_typeof(" .. json_steps(writer, node, " -> ") .. ")", true
end

function spellings.json_text(writer, node)
  return json_steps(writer, node, " ->> ") .. (#node.path == 0 and " #>> '{}'" or "")
end

function spellings.json_length(writer, node)
  return "jsonb_array_length(" .. json_steps(writer, node, " -> ") .. ")", true
end

spellings.json_object, spellings.json_array = "jsonb_build_object($*)", "jsonb_build_array($*)"
spellings.json_group = "jsonb_agg($1{order})"

function spellings.replace_matches(writer, node)
  local pattern, flags = tree.text(patterns.regex(node.items, "$")), tree.text(node.folded and "gi" or "g")
  return writer:fill("REGEXP_REPLACE($*)", { node[1], pattern, node[2], flags })
end

function spellings.json_valid(writer, node)
  if node[1].type.kind == "json" or (node[1].stored or {}).kind == "json" then
    return build.unless_null(node, tree.boolean(true))
  end
  if (writer.target.version or 0) >= 160000 then return writer:fill("$1 IS JSON", node) end
  -- Text that is not JSON makes the cast fail, which refuses the row as a false check would.
  if writer.context.purpose ~= "check" then writer:lacks "test for valid JSON before version 16" end
  return writer:fill("json_typeof(CAST($1 AS json)) <> ''", node)
end

function spellings.next_value(writer, node)
  return "nextval(" .. writer:quote(writer.target:qualify(node.ref)) .. ")", true
end

function spellings.random_bytes(writer, node)
  local count = tree.whole(node[1])
  if count > 16 then writer:lacks "function for many random bytes" end
  return writer:fill("SUBSTR(SHA256(uuid_send(gen_random_uuid())), 1, $1)", node)
end

function spellings.sum(writer, node)
  local numeric = node.type.kind == "integer"
  return writer:fill(numeric and "CAST(" .. operations.sum .. " AS bigint)" or operations.sum, node)
end

for _, name in ipairs { "min", "max" } do
  spellings[name] = function(writer, node)
    if node.type.kind == "uuid" then
      return writer:fill("CAST(" .. name:upper() .. "(CAST($1 AS text)){over} AS uuid)", node)
    end
    if not node.key then return writer:fill(operations[name], node) end
    if node.over then writer:lacks "window for the least or greatest text without regard to case" end
    local order = { { node.key, descending = name == "max", nulls_first = false } }
    return list.merge(node, { op = "any", order = order })
  end
end

function spellings.any(writer, node)
  local sql = "(ARRAY_AGG(" .. writer:result(node[1]) .. writer:order_clause(node.order, " ") .. "))[1]"
  return sql, true
end

-- Its DISTINCT can neither ignore case nor go with an order by something else.
local DISTINCT_JOIN = "(SELECT STRING_AGG(firsts.part, {separator} ORDER BY firsts.place)"
  .. " FROM (SELECT DISTINCT ON (parts.sameness) * FROM UNNEST(ARRAY_AGG($1{order}), ARRAY_AGG($2{order}))"
  .. " WITH ORDINALITY AS parts (part, sameness, place) ORDER BY parts.sameness, parts.place) AS firsts)"

function spellings.join_group(writer, node)
  local order = node.order or {}
  local by_itself = node.key == node[1] and (#order == 0 or #order == 1 and order[1][1] == node[1])
  if not node.distinct or by_itself then
    return writer:fill("STRING_AGG({distinct}$1, {separator}{order}){over}", node)
  end
  return writer:fill(DISTINCT_JOIN, list.merge(node, { [2] = node.key }))
end

local casts = {
  decimal = "CAST($1 AS numeric)",
  float = "CAST($1 AS double precision)",
  text = "CAST($1 AS text)",
  json = "CAST($1 AS jsonb)",
  uuid = "CAST($1 AS uuid)",
  ["boolean integer"] = "CAST($1 AS integer)",
}

function casts.integer(writer, node)
  return writer:fill((node.type.bits or 64) > 32 and "CAST($1 AS bigint)" or "CAST($1 AS integer)", node)
end

casts["text decimal"] = function(writer, node)
  if not node.lenient then return writer:fill(casts.decimal, node) end
  local number = tree.text [[^\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)]]
  local template = "CAST(COALESCE(SUBSTRING($1 FROM $2), LEFT($1, 0) || '0') AS numeric)"
  return writer:fill(template, { node[1], number })
end

-- A numeric has the digits of its own value, which may be fewer than those of its type in the source.
casts["decimal text"] = function(writer, node)
  local template = node[1].op == "column" and casts.text or "CAST(ROUND(CAST($1 AS numeric), %d) AS text)"
  return writer:fill(template:format(build.scale(node[1].type)), node)
end

-- A label can be renamed, so its cast is not immutable.
casts["enum text"] = function(writer, node)
  local labels = node[1].type.labels
  return writer.immutable and build.lookup(node[1], labels, labels) or writer:fill(casts.text, node)
end

casts["text binary"] = function(writer, node)
  return writer:fill("DECODE(REPLACE($1, $2, $3), 'escape')", { node[1], tree.text "\\", tree.text "\\\\" })
end

-- The session's zone decides, except where nothing may.
local function moment_cast(writer, node)
  local from, to = node[1].type.kind, node.type.kind
  if node[1].op == "now" and not node[1].utc and to == "date" then return "CURRENT_DATE", true end
  if from == "text" then writer:must_vary "reading of a time from text" end
  if node.lenient then
    local shape = tree.text "^[0-9]{4}-(0[1-9]|1[0-2])-[0-3][0-9]"
    return writer:fill("CASE WHEN $1 ~ $2 THEN " .. cast_to(node.type) .. " END", { node[1], shape })
  end
  if writer.immutable and (from == "instant" or to == "instant") then
    local zoned = (from == "date" and "CAST($1 AS timestamp)" or "$1") .. " AT TIME ZONE 'UTC'"
    return writer:fill((to == "date" or to == "time") and "CAST(" .. zoned .. " AS " .. to .. ")" or zoned, node)
  end
  return writer:fill(cast_to(node.type), node)
end

for kind in pairs(list.set "date time datetime instant") do
  casts[kind] = moment_cast
end

local PostgreSQL = Writer:extend {
  title = "PostgreSQL",
  operations = spellings,
  casts = casts,
  nulls_last = true,
  places_nulls = true,
  keeps_duplicates = true,
  checks_may_vary = true,
  formats_are_mutable = true,
  time_codes = {
    year = "YYYY",
    short_year = "YY",
    iso_year = "IYYY",
    quarter = "Q",
    month = "MM",
    bare_month = "FMMM",
    month_name = "FMMonth",
    short_month_name = "Mon",
    iso_week = "IW",
    day = "DD",
    bare_day = "FMDD",
    day_of_year = "DDD",
    day_name = "FMDay",
    short_day_name = "Dy",
    hour = "HH24",
    bare_hour = "FMHH24",
    hour12 = "HH12",
    bare_hour12 = "FMHH12",
    half_day = "AM",
    minute = "MI",
    second = "SS",
    microsecond = "US",
    millisecond = "MS",
  },
}

function PostgreSQL:time_literal(text)
  if text:find "^[-:/., ]+$" then return text end
  return not text:find '["\\]' and '"' .. text .. '"' or nil
end

function PostgreSQL:loader(node)
  local kind, stored = node.type.kind, node.stored
  if kind == "boolean" and stored.kind == "integer" then return "$1 <> 0" end
  if stored.kind == "boolean" and kind ~= "boolean" then return "CAST($1 AS integer)" end
  -- CHAR keeps its padding in LIKE, and REAL would calculate with few digits.
  local differs = stored.fixed and kind == "text"
    or stored.kind == "float" and stored.bits == 32
    or stored.kind ~= kind and kind ~= "enum" and kind ~= "set" and kind ~= "duration" and kind ~= "time"
  return differs and TYPE_NAMES[kind] and cast_to(node.type) or nil
end

function PostgreSQL:match(text, items)
  return self:fill("$1 ~ $2", { text, tree.text(patterns.regex(items, "$")) })
end

function PostgreSQL:lateral()
  return "LATERAL "
end

function PostgreSQL:default(node)
  if node.op == "null" then return "NULL" end
  if node.op == "number" then return node.value end
  if node.op == "time" and node.type.kind ~= "instant" then return self:quote(node.value) end
  local sql, closed = self:value(node)
  return closed and sql or "(" .. sql .. ")"
end

function PostgreSQL:table_expression(node)
  local column = self.context.column and self.context.column.target
  if not column or (column.type or {}).kind ~= "enum" or tree.is_constant(node) then
    return Writer.table_expression(self, node)
  end
  -- Text is not assigned to an enum, and its cast to one is not immutable.
  local choices = list.map(column.type.labels, function(label)
    return (" WHEN %s THEN CAST(%s AS %s)"):format(self:quote(label), self:quote(label), column.native_type)
  end)
  return "CASE " .. self:value(node) .. table.concat(choices) .. " END"
end

return PostgreSQL
