-- How MySQL and MariaDB spell the neutral operations. They hold instants as DATETIME in UTC.
local build = require "migrate.sql.build"
local json = require "migrate.sql.json"
local list = require "migrate.list"
local operations = require "migrate.sql.operations"
local patterns = require "migrate.sql.patterns"
local shapes = require "migrate.sql.shapes"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"
local Writer = require "migrate.sql.writer"

local function is_mariadb(writer)
  return writer.target.flavor == "mariadb"
end

local spellings = {
  same = "$1 <=> $2",
  quotient = "$1 DIV $2",
  truncate = "TRUNCATE($1, {digits})",
  bit_and = "CAST($1 & $2 AS SIGNED)",
  bit_or = "CAST($1 | $2 AS SIGNED)",
  shift_left = "CAST($1 << $2 AS SIGNED)",
  shift_right = "CASE WHEN $1 < 0 THEN CAST(~(~$1 >> $2) AS SIGNED) ELSE CAST($1 >> $2 AS SIGNED) END",
  concat = "CONCAT($*)",
  join = "CONCAT_WS($*)",
  position = "LOCATE($1, $2)",
  hex = "HEX($1)",
  add_months = "$1 + INTERVAL $2 MONTH",
  add_days = "$1 + INTERVAL $2 DAY",
  add_seconds = "$1 + INTERVAL $2 SECOND",
  add_fraction = "$1 + INTERVAL $2 MICROSECOND",
  days_between = "DATEDIFF($1, $2)",
  -- Uncast, it takes the collation of whoever reads the view, which may not mix with that of a literal.
  format_codes = "CAST(DATE_FORMAT($1, {format}) AS CHAR)",
  replace_matches = function(writer, node)
    local pattern = tree.text((node.folded and "(?si)" or "(?s-i)") .. patterns.regex(node.items, "\\z"))
    return writer:fill("REGEXP_REPLACE($*)", { node[1], pattern, node[2] })
  end,
  json_holds = "JSON_OVERLAPS($1, JSON_QUOTE($2))",
  json_valid = "JSON_VALID($1)",
  random = "RAND()",
  random_bytes = "RANDOM_BYTES($1)",
  uuid = "UUID()",
  user = "SUBSTRING_INDEX(CURRENT_USER(), '@', 1)",
  grouping = function(writer, node)
    return is_mariadb(writer) and writer:lacks "GROUPING" or writer:fill(operations.grouping, node)
  end,
}

function spellings.column(writer, node)
  if node.counts and writer.immutable then writer:must_vary "AUTO_INCREMENT column" end
  return operations.column(writer, node)
end

spellings.number = operations.number_with_exponent

function spellings.time(writer, node)
  local kind = node.type.kind
  return ((kind == "date" or kind == "time") and kind:upper() or "TIMESTAMP") .. writer:quote(node.value), true
end

local WIDEST = { integer = "SIGNED", decimal = "DECIMAL(65, 20)", float = "DOUBLE", text = "CHAR(16000)" }

function spellings.widen(writer, node)
  local name = not node.recursive and WIDEST[node.type.kind]
  -- MariaDB's SIGNED is only as wide as its operand.
  if name == "SIGNED" then return writer:fill("$1 + 0 * 9223372036854775807", node) end
  return writer:fill(name and "CAST($1 AS " .. name .. ")" or "$1", node)
end

-- A difference with an unsigned operand must not be negative, and MySQL's ranks are unsigned.
function spellings.subtract(writer, node)
  local signed = list.map(node, function(operand)
    local unsigned = (operand.stored or {}).unsigned
      or operand.over
      or operand.op == "column" and not operand.stored
    return unsigned and operand.type.kind == "integer" and build.cast(operand, tree.BIGINT) or operand
  end)
  return writer:fill(operations.subtract, signed)
end

-- A quotient or average has only four more digits than its dividend.
local function with_more_digits(writer, template, node)
  local operand = node.type.kind == "float" and "$1" or "CAST($1 AS DECIMAL(65, 20))"
  return writer:fill(template:format(operand), node)
end

function spellings.divide(writer, node)
  return with_more_digits(writer, "%s / $2", node)
end
function spellings.avg(writer, node)
  return with_more_digits(writer, "AVG({distinct}%s){over}", node)
end

function spellings.round(writer, node)
  if node.type.kind ~= "float" then return writer:fill(operations.round, node) end
  return writer:fill("CAST(ROUND(CAST($1 AS DECIMAL(65, 30)), {digits}) AS DOUBLE)", node)
end

function spellings.trim(writer, node)
  local characters = node[2]
  if not characters then return operations.trim(writer, node) end
  if characters.op ~= "text" then writer:lacks "way to trim a computed set of characters" end
  if utf8.len(characters.value) <= 1 then return writer:fill("TRIM({side} $2 FROM $1)", node) end
  local run = "[" .. characters.value:gsub("%p", "\\%0") .. "]+"
  local sides = { LEADING = "^" .. run, TRAILING = run .. "\\z", BOTH = "^" .. run .. "|" .. run .. "\\z" }
  return writer:fill("REGEXP_REPLACE($1, $2, '')", { node[1], tree.text("(?-i)" .. sides[node.side]) })
end

function spellings.like(writer, node)
  local text, pattern, escape = node[1], node[2], node.escape
  if not escape and not node.plain then
    -- Its LIKE always has an escape character.
    pattern = tree.op("replace", tree.TEXT, pattern, tree.text "!", tree.text "!!")
    escape = "!"
  end
  local template = "$1 {negated}LIKE $2" .. (escape and " ESCAPE $3" or "")
  return writer:fill(template, { text, pattern, tree.text(escape or ""), negated = node.negated })
end

function spellings.now(_, node)
  local precision = node.type.precision > 0 and node.type.precision or ""
  return (node.utc and "UTC_TIMESTAMP(%s)" or "CURRENT_TIMESTAMP(%s)"):format(precision), true
end

function spellings.seconds_between(writer, node)
  local whole = node.type.kind == "integer"
  return writer:fill(
    whole and "TIMESTAMPDIFF(SECOND, $2, $1)" or "TIMESTAMPDIFF(MICROSECOND, $2, $1) * 0.000001",
    node
  )
end

local FIELDS = { weekday = "DAYOFWEEK($1) - 1", day_of_year = "DAYOFYEAR($1)", iso_week = "WEEK($1, 3)" }

function spellings.extract(writer, node)
  -- MySQL's years are unsigned, so that their difference could not be negative.
  if node.field == "year" and not is_mariadb(writer) then return writer:fill("CAST(YEAR($1) AS SIGNED)", node) end
  return writer:fill(FIELDS[node.field] or node.field:upper() .. "($1)", node)
end

local JSON_TYPES = [[CASE JSON_TYPE(%s) WHEN 'OBJECT' THEN 'object' WHEN 'ARRAY' THEN 'array' ]]
  .. [[WHEN 'STRING' THEN 'string' WHEN 'BOOLEAN' THEN 'boolean' WHEN 'NULL' THEN 'null' ]]
  .. [[ELSE IF(%s IS NULL, NULL, 'number') END]]

-- JSON has a binary collation of its own, which does not mix with that of the columns.
for name, template in pairs {
  json_at = "%s",
  json_text = "CASE WHEN JSON_TYPE(%s) <> 'NULL' THEN JSON_UNQUOTE(%s) COLLATE %s END",
  json_type = JSON_TYPES,
  json_length = "JSON_LENGTH(%s)",
} do
  spellings[name] = function(writer, node)
    local part = is_mariadb(writer) and "JSON_EXTRACT(CONVERT($1 USING utf8mb4), $2)" or "JSON_EXTRACT($1, $2)"
    local collation = is_mariadb(writer) and "utf8mb4_nopad_bin" or "utf8mb4_0900_bin"
    local operands = { node[1], tree.text(json.path_text(node.path)) }
    -- It takes anything but an array for the first member of one.
    if node.path[#node.path] == 0 then
      operands[3] = tree.text(json.path_text(table.move(node.path, 1, #node.path - 1, 1, {})))
      part = ("IF(JSON_TYPE(%s) = 'ARRAY', %s, NULL)"):format(part:gsub("%$2", "$3"), part)
    end
    return writer:fill(template:format(part, part, collation), operands)
  end
end

-- MariaDB knows a member for JSON only if a JSON function gives it.
local function json_member(node)
  if node.type.kind == "boolean" then node = build.spelled_truth(node, tree.JSON) end
  if node.op == "cast" and node[1].type.kind == "boolean" then
    return tree.op("add", node.type, node, tree.number(0))
  end
  return node.type.kind == "json" and json.at("json_at", node) or node
end

for name, template in pairs {
  json_object = "JSON_OBJECT($*)",
  json_array = "JSON_ARRAY($*)",
  json_group = "JSON_ARRAYAGG($1{order})",
} do
  spellings[name] = function(writer, node)
    if node.order and not is_mariadb(writer) then writer:lacks "order in a JSON aggregate" end
    return writer:fill(template, list.merge(node, list.map(node, json_member)))
  end
end

function spellings.next_value(writer, node)
  if not is_mariadb(writer) then writer:lacks "sequences" end
  return "NEXTVAL(" .. writer.target:qualify(node.ref) .. ")", true
end

local function first_by(writer, node, order)
  if node.over or node.type.kind ~= "text" then writer:lacks "way to pick a value by another's order" end
  local template = "SUBSTRING_INDEX(GROUP_CONCAT($1{order} SEPARATOR {separator}), {separator}, 1)"
  return writer:fill(template, list.merge(node, { order = order, separator = "\0" }))
end

for _, name in ipairs { "min", "max" } do
  spellings[name] = function(writer, node)
    if not node.key then return writer:fill(operations[name], node) end
    return first_by(writer, node, { { node.key, descending = name == "max", nulls_first = name == "min" } })
  end
end

function spellings.any(writer, node)
  if node.order then writer:lacks "way to take columns from the row of a group's MIN or MAX" end
  local sql, closed = writer:result(node[1])
  if is_mariadb(writer) then return sql, closed end
  return "ANY_VALUE(" .. sql .. ")", true
end

function spellings.join_group(writer, node)
  if node.over then writer:lacks "GROUP_CONCAT over a window" end
  if not is_mariadb(writer) then
    writer:differs "MySQL cuts GROUP_CONCAT at group_concat_max_len, 1024 bytes by default"
  end
  if node.distinct and node.key ~= node[1] then
    writer:lacks "GROUP_CONCAT that is distinct by another collation"
  end
  return writer:fill("GROUP_CONCAT({distinct}$1{order} SEPARATOR {separator})", node)
end

-- It takes no LIMIT directly in a subquery of IN, ANY or ALL.
for _, name in ipairs { "in_query", "quantified" } do
  spellings[name] = function(writer, node)
    local query = (node.query.limit or node.query.offset) and shapes.wrap(node.query) or node.query
    return writer:fill(operations[name], list.merge(node, { query = query }))
  end
end

local casts = {
  integer = "CAST($1 AS SIGNED)",
  ["boolean integer"] = "$1",
  decimal = "CAST($1 AS DECIMAL(65, 30))",
  ["integer decimal"] = "CAST($1 AS DECIMAL(65, 0))",
  float = "CAST($1 AS DOUBLE)",
  text = "CAST($1 AS CHAR)",
  ["text text"] = "CONCAT($1)",
  ["text uuid"] = "LOWER($1)",
  ["text json"] = "$1",
  binary = "CAST($1 AS BINARY)",
  time = "CAST($1 AS TIME(6))",
  ["datetime instant"] = "$1",
  ["instant datetime"] = "$1",
}

casts["decimal text"] = function(writer, node)
  local scale = math.min(build.scale(node[1].type), 30)
  return writer:fill(("CAST(CAST($1 AS DECIMAL(65, %d)) AS CHAR)"):format(scale), node)
end

function casts.date(writer, node)
  if node[1].op ~= "now" then return writer:fill("CAST($1 AS DATE)", node) end
  writer:must_vary "current time"
  return node[1].utc and "UTC_DATE()" or "CURRENT_DATE()", true
end

function casts.datetime(writer, node)
  return writer:fill(("CAST($1 AS DATETIME(%d))"):format(times.precision(node.type)), node)
end

casts.instant = casts.datetime

local MySQL = Writer:extend {
  title = "MySQL",
  operations = spellings,
  casts = casts,
  has_nul = true,
  keeps_duplicates = true,
  no_limit = "18446744073709551615",
  no_table = " FROM DUAL",
  time_codes = {
    year = "%Y",
    short_year = "%y",
    iso_year = "%x",
    month = "%m",
    bare_month = "%c",
    iso_week = "%v",
    day = "%d",
    bare_day = "%e",
    day_of_year = "%j",
    weekday = "%w",
    hour = "%H",
    bare_hour = "%k",
    hour12 = "%h",
    bare_hour12 = "%l",
    half_day = "%p",
    minute = "%i",
    second = "%s",
    microsecond = "%f",
  },
  -- MariaDB counts DATE_FORMAT as depending on the session's locale.
  formats_are_mutable = true,
}

function MySQL:loader(node)
  local stored = node.stored
  if tree.family(node.type) == "number" and stored.kind == "text" then return casts.decimal end
  return nil
end

function MySQL:match(text, items)
  return self:fill("$1 REGEXP $2", { text, tree.text("(?s-i)" .. patterns.regex(items, "\\z")) })
end

function MySQL:lateral()
  return is_mariadb(self) and tree.refuse "MariaDB has no LATERAL subqueries" or "LATERAL "
end

function MySQL:rollup(keys)
  return keys .. " WITH ROLLUP"
end

---HAVING sees only the columns that are keys themselves, MySQL finds no key within a larger expression, and
---MariaDB sorts no rollup.
local function needs_outer_query(writer, select)
  local computed = list.find(select.group or {}, function(key)
    return key.op ~= "column"
  end)
  local function is_loose(node)
    return node.op == "any"
  end
  return computed and (select.having or not is_mariadb(writer))
    or select.having and tree.search(select.having, is_loose)
    or select.rollup and select.order
end

function MySQL:select(select, loaded)
  if select.ref and needs_outer_query(self, select) then select = shapes.lift(select) end
  return Writer.select(self, select, loaded)
end

local function rows_of(item, where)
  return build.exists(shapes.set_outputs({ from = item, where = where }, { tree.number(1) }, {}))
end

-- It has no FULL JOIN. Side 1 gives the left join, and side 2 the right rows that have no partner.
function MySQL:join(join)
  if join.kind ~= "FULL" then return Writer.join(self, join) end
  local function numbered(side)
    return shapes.set_outputs({}, { tree.number(side) }, { "side" })
  end
  local both = { op = "combine", name = "UNION", all = true, left = numbered(1), right = numbered(2) }
  both.columns = both.left.columns
  local sides, columns = shapes.wrap(both)
  local first, second = build.compare("=", columns[1], 1), build.compare("=", columns[1], 2)
  local on = join.on or tree.boolean(true)
  local left = { op = "join", kind = "LEFT", left = sides.from, right = join.left, on = first }
  local right =
    { op = "join", kind = "LEFT", left = left, right = join.right, on = build.chain("or", { second, on }) }
  local wanted = build.chain("or", {
    build.chain("and", { first, rows_of(join.left) }),
    build.chain("and", { second, rows_of(join.right), build.negated(rows_of(join.left, on), true) }),
  })
  return self:join { kind = "INNER", left = right, right = shapes.wrap(numbered(1)).from, on = wanted }
end

-- MySQL takes only a comparison or the like as a check.
function MySQL:table_expression(node)
  local is_value = self.context.purpose == "check" and not tree.is_condition(node)
  return Writer.table_expression(self, is_value and build.compare("<>", node, 0) or node)
end

function MySQL:default(node)
  local column = self.context.column.target
  local type = column.type or node.type
  if node.op == "now" and not node.utc and type.kind == "datetime" then
    local precision = times.precision(type)
    return precision > 0 and "CURRENT_TIMESTAMP(" .. precision .. ")" or "CURRENT_TIMESTAMP"
  end
  if node.op == "time" then return self:quote(node.value) end
  -- MySQL takes a literal for a TEXT, BLOB or JSON column only as an expression.
  local native = (column.native_type or ""):lower()
  local is_large = native:find "text" or native:find "blob" or native:find "json"
  if is_large and node.op ~= "null" and not is_mariadb(self) then return "(" .. self:value(node) .. ")" end
  return Writer.default(self, node)
end

return MySQL
