-- How SQL Server spells the neutral operations. Its conditions are not values, nor its bits conditions.
local build = require "migrate.sql.build"
local json = require "migrate.sql.json"
local list = require "migrate.list"
local operations = require "migrate.sql.operations"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"
local Writer = require "migrate.sql.writer"

local TYPE_NAMES = {
  boolean = "bit",
  integer = "bigint",
  decimal = "decimal(38, 10)",
  float = "float",
  text = "nvarchar(max)",
  enum = "nvarchar(max)",
  set = "nvarchar(max)",
  json = "nvarchar(max)",
  binary = "varbinary(max)",
  date = "date",
  time = "time(6)",
  datetime = "datetime2(6)",
  instant = "datetimeoffset(6)",
  uuid = "uniqueidentifier",
}

local function plain_cast(writer, node)
  local name = TYPE_NAMES[node.type.kind]
  return writer:fill(name and "CAST($1 AS " .. name .. ")" or "$1", node)
end

local spellings = {
  row = false,
  widen = plain_cast,
  same = "CASE WHEN $1 = $2 OR $1 IS NULL AND $2 IS NULL THEN 1 ELSE 0 END = 1",
  round_even = "CASE WHEN ABS($1 - ROUND($1, 0, 1)) = 0.5 THEN 2 * ROUND($1 / 2, 0) ELSE ROUND($1, 0) END",
  truncate = "ROUND($1, {digits}, 1)",
  sign = "CAST(SIGN($1) AS int)",
  ln = "LOG($1)",
  shift_left = "$1 * POWER(CAST(2 AS bigint), $2)",
  shift_right = false,
  length = "LEN($1 + N'.') - 1",
  position = function(writer, node)
    local may_be_empty = node[1].op ~= "text" or node[1].value == ""
    local template = "CASE WHEN DATALENGTH($1) = 0 AND $2 IS NOT NULL THEN 1 ELSE CHARINDEX($1, $2) END"
    return writer:fill(may_be_empty and template or "CHARINDEX($1, $2)", node)
  end,
  ["repeat"] = "REPLICATE(CAST($1 AS nvarchar(max)), $2)",
  md5 = false,
  hex = "CONVERT(varchar(max), $1, 2)",
  add_months = "DATEADD(month, $2, $1)",
  add_days = "DATEADD(day, $2, $1)",
  add_seconds = "DATEADD(second, $2, $1)",
  add_fraction = "DATEADD(microsecond, $2, $1)",
  days_between = "DATEDIFF(day, $2, $1)",
  -- ISJSON takes no scalar; only one value is valid both in an array and in an object.
  json_valid = [[ISJSON(N'[' + $1 + N']') & ISJSON(NCHAR(123) + N'"":' + $1 + NCHAR(125)) = 1]],
  random = "RAND(CHECKSUM(NEWID()))",
  random_bytes = "CRYPT_GEN_RANDOM($1)",
  user = "SUSER_SNAME()",
  stddev_pop = "STDEVP({distinct}$1){over}",
  stddev_samp = "STDEV({distinct}$1){over}",
  var_pop = "VARP({distinct}$1){over}",
  var_samp = "VAR({distinct}$1){over}",
  nth_value = false,
  bits = operations.text,
}

function spellings.boolean(writer, node)
  local digit = node.value and "1" or "0"
  return writer.context.purpose and digit or "CAST(" .. digit .. " AS bit)", true
end

spellings.number = operations.number_with_exponent

-- Only a string with a style converts deterministically.
function spellings.time(writer, node)
  if writer.context.purpose == "predicate" then return writer:quote((node.value:gsub(" ", "T"))), true end
  return ("CONVERT(%s, %s, 121)"):format(TYPE_NAMES[node.type.kind], writer:quote(node.value)), true
end

function spellings.uuid(_, node)
  return node.type.kind == "uuid" and "NEWID()" or "LOWER(CAST(NEWID() AS char(36)))", true
end

local function widened(node)
  local held = node.stored or node.type
  return (held.kind == "integer" and (not node.stored or (held.bits or 64) < 64)) and build.cast(node, tree.BIGINT)
    or node
end

-- Integer arithmetic has only as many bits as its wider operand.
for _, name in ipairs { "add", "subtract", "multiply" } do
  spellings[name] = function(writer, node)
    local left = node[1]
    local narrow = (node.type.bits or 64) > 32 and left.op ~= name or left.stored and (left.stored.bits or 64) < 32
    if narrow and node.type.kind == "integer" then left = widened(left) end
    return writer:fill(operations[name], { left, node[2] })
  end
end

function spellings.divide(writer, node)
  local dividend = node.type.kind == "float" and "CAST($1 AS float)" or "CAST($1 AS decimal(38, 16))"
  return writer:fill(dividend .. " / $2", node)
end

function spellings.quotient(writer, node)
  local whole = node[1].type.kind == "integer" and node[2].type.kind == "integer"
  return writer:fill(whole and "$1 / $2" or "CAST($1 / $2 AS bigint)", node)
end

-- Its ROUND keeps the scale of its operand.
for name, template in pairs { round = operations.round, truncate = spellings.truncate } do
  spellings[name] = function(writer, node)
    local scale = node.type.kind == "decimal" and math.min(node.type.scale, 30)
    return writer:fill(scale and ("CAST(%s AS decimal(38, %d))"):format(template, scale) or template, node)
  end
end

for name, operator in pairs { greatest = ">=", least = "<=" } do
  spellings[name] = function(_, node)
    local best = node[1]
    for i = 2, #node do
      local wins = build.compare(operator, best, node[i])
      best = build.case(node.type, wins, best, build.negated(wins, true), node[i])
    end
    return best
  end
end

function spellings.byte_length(writer, node)
  return node[1].type.kind == "binary" and writer:fill("DATALENGTH($1)", node) or writer:lacks "length in UTF-8"
end

function spellings.substring(writer, node)
  return writer:fill(node[3] and "SUBSTRING($*)" or "SUBSTRING($1, $2, 1000000000)", node)
end

-- Its REPLACE follows the collation.
function spellings.replace(writer, node)
  local exact = build.is_caseless(node[2]) or not node.type.folded
  return writer:fill(exact and operations.replace or "REPLACE($1, $2 COLLATE Latin1_General_BIN2, $3)", node)
end

local SPACE_TRIMS = { BOTH = "LTRIM(RTRIM($1))", LEADING = "LTRIM($1)", TRAILING = "RTRIM($1)" }

function spellings.trim(writer, node)
  local characters, side = node[2], node.side
  if not characters then return writer:fill(SPACE_TRIMS[side], node) end
  if side == "BOTH" then return writer:fill("TRIM($2 FROM $1)", node) end
  if characters.op ~= "text" or characters.value:find "[][^#-]" then
    writer:lacks "way to trim these characters from one side"
  end
  local other = tree.text("%[^" .. characters.value .. "]%")
  local template = side == "LEADING" and "SUBSTRING($1, PATINDEX($2, $1 + N'#'), 1000000000)"
    or "LEFT($1, LEN($1 + N'#') - PATINDEX($2, REVERSE($1) + N'#'))"
  return writer:fill(template, { node[1], other })
end

spellings.pad_left, spellings.pad_right = operations.spelled_padding, operations.spelled_padding

function spellings.like(writer, node)
  local pattern, escape = node[2], node.escape
  if pattern.op ~= "text" then
    pattern = tree.op("replace", tree.TEXT, pattern, tree.text "[", tree.text(escape and escape .. "[" or "[[]"))
  end
  local template = "$1 {negated}LIKE $2" .. (escape and " ESCAPE $3" or "")
  return writer:fill(template, { node[1], pattern, tree.text(escape or ""), negated = node.negated })
end

function spellings.now(_, node)
  if node.type.kind == "instant" then return "SYSDATETIMEOFFSET()", true end
  return node.utc and "SYSUTCDATETIME()" or "SYSDATETIME()", true
end

function spellings.seconds_between(writer, node)
  local whole = node.type.kind == "integer"
  return writer:fill(
    whole and "DATEDIFF_BIG(second, $2, $1)" or "DATEDIFF_BIG(microsecond, $2, $1) * 0.000001",
    node
  )
end

local FIELDS = { day_of_year = "dayofyear" }

function spellings.extract(writer, node)
  if node.field ~= "weekday" then
    return writer:fill(("DATEPART(%s, $1)"):format(FIELDS[node.field] or node.field), node)
  end
  -- Its own weekdays depend on DATEFIRST.
  return build.remainder(build.add(times.days_between(node[1], times.parse("0001-01-01", "moment")), 1), 7)
end

function spellings.json_text(writer, node)
  local template = "COALESCE(JSON_VALUE($1, $2), JSON_QUERY($1, $2))"
  return writer:fill(template, { node[1], tree.text(json.path_text(node.path)) })
end

function spellings.next_value(writer, node)
  return "NEXT VALUE FOR " .. writer.target:qualify(node.ref), true
end

function spellings.sum(writer, node)
  return writer:fill(operations.sum, list.merge(node, { widened(node[1]) }))
end

function spellings.avg(writer, node)
  return writer:fill(
    node.type.kind == "float" and operations.avg or "AVG({distinct}CAST($1 AS decimal(38, 16))){over}",
    node
  )
end

for _, name in ipairs { "min", "max" } do
  spellings[name] = function(writer, node)
    return writer:fill(
      node.key and name:upper() .. "($1 COLLATE Latin1_General_CI_AS){over}" or operations[name],
      node
    )
  end
end

function spellings.any(writer, node)
  if node.order then writer:lacks "way to take columns from the row of a group's MIN or MAX" end
  return writer:fill(node.type.kind == "boolean" and "CAST(MIN(CAST($1 AS int)) AS bit)" or "MIN($1)", node)
end

function spellings.join_group(writer, node)
  if node.distinct or node.over then writer:lacks "STRING_AGG of distinct values or over a window" end
  local order = writer:order_clause(node.order, "")
  local joined = writer:fill("STRING_AGG(CAST($1 AS nvarchar(max)), {separator})", node)
  return joined .. (order ~= "" and " WITHIN GROUP (" .. order .. ")" or ""), true
end

local NEED_ORDER =
  list.set "row_number rank dense_rank ntile percent_rank cume_dist first_value last_value lag lead"

for name in pairs(NEED_ORDER) do
  spellings[name] = function(writer, node)
    local over = node.over or writer:lacks(name .. " without a window")
    if not over.order or #over.order == 0 then over = list.merge(over, { order = writer.no_order }) end
    return writer:fill(operations[name], list.merge(node, { over = over }))
  end
end

local casts = {
  ["boolean integer"] = "CAST($1 AS int)",
  ["integer decimal"] = "CAST($1 AS decimal(19, 0))",
  ["integer text"] = "CAST($1 AS nvarchar(20))",
  ["uuid text"] = "LOWER(CAST($1 AS nchar(36)))",
  ["text text"] = "$1",
  ["text json"] = "$1",
}

for kind in pairs(TYPE_NAMES) do
  casts[kind] = kind ~= "binary" and plain_cast or nil
end

casts["decimal text"] = function(writer, node)
  local scale = math.min(build.scale(node[1].type), 30)
  return writer:fill(("CAST(CAST($1 AS decimal(38, %d)) AS nvarchar(50))"):format(scale), node)
end

casts["text decimal"] = function(writer, node)
  return node.lenient and writer:lacks "conversion of text that only starts with a number"
    or plain_cast(writer, node)
end

local SQLServer = Writer:extend {
  title = "SQL Server",
  operations = spellings,
  casts = casts,
  concatenation = " + ",
  recursive = "",
  has_nul = true,
  checks_may_vary = true,
  like_style = { special = "[%%_[]", escaped = "[%0]", sets = true },
  no_order = { { { op = "unordered", type = tree.NULL }, nulls_first = true } },
}

SQLServer.operations.unordered = "(SELECT NULL)"

function SQLServer:loader(node)
  local kind, stored = node.type.kind, node.stored.kind
  local differs = tree.family(node.type) == "number" and (stored == "text" or stored == "boolean")
  return differs and "CAST($1 AS " .. TYPE_NAMES[kind] .. ")" or nil
end

function SQLServer:value(node)
  if not tree.is_condition(node) then return Writer.value(self, node) end
  return self:fill("CAST(CASE WHEN ?1 THEN 1 WHEN NOT ?1 THEN 0 END AS bit)", { node })
end

function SQLServer:condition(node)
  if tree.is_condition(node) then return self:write(node) end
  return self:fill("$1 = 1", { node })
end

SQLServer.operations["not"] = function(writer, node)
  return writer:fill(tree.is_condition(node[1]) and operations["not"] or "$1 = 0", node)
end

function SQLServer:join(join)
  local right = join.right
  if not right.lateral then return Writer.join(self, join) end
  if join.on and join.on.op ~= "boolean" then self:lacks "APPLY with a condition" end
  local applied = self:from(list.merge(right, { lateral = false }))
  return ("%s\n  %s APPLY %s"):format(self:from(join.left), join.kind == "LEFT" and "OUTER" or "CROSS", applied)
end

-- A view takes an order only to cut its rows short.
function SQLServer:tail(select)
  if not select.limit and not select.offset then return "" end
  if select.limit == 0 then self:lacks "FETCH of no rows" end
  return self:order_clause(select.order and #select.order > 0 and select.order or self.no_order, "\n")
    .. ("\nOFFSET %d ROWS"):format(select.offset or 0)
    .. (select.limit and (" FETCH NEXT %d ROWS ONLY"):format(select.limit) or "")
end

function SQLServer:with(query)
  if query ~= self.root then self:lacks "WITH inside a subquery" end
  for _, definition in ipairs(query.with) do
    if definition.recursive and not definition.query.all then self:lacks "recursion that drops duplicates" end
  end
  return Writer.with(self, query)
end

local function is_simple_filter(node)
  if node.op == "and" then
    return not list.find(node, function(part)
      return not is_simple_filter(part)
    end)
  end
  if node.op == "not" then return node[1].op == "column" end
  local computed = list.find(node, function(part)
    return part ~= node[1] and not tree.is_constant(part)
  end)
  local simple = node.op == "compare" or node.op == "is_null" or node.op == "in" and not node.negated
  return node.op == "column" or simple and node[1].op == "column" and not computed
end

function SQLServer:table_expression(node)
  if self.context.purpose == "predicate" and not is_simple_filter(node) then
    self:lacks "index filter but comparisons of columns with constants"
  end
  return Writer.table_expression(self, node)
end

return SQLServer
