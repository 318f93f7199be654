-- The neutral operations, each with its meaning and its spelling in standard SQL, which a dialect's writer
-- overrides where its engine differs. Unless it says otherwise, an operation is NULL if any operand is.
--
-- A spelling is a template for `Writer:fill`, or a function that returns what `fill` returns, or another
-- node to write in its place. `false` marks an operation that only dialects can spell.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local patterns = require "migrate.sql.patterns"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"

---@alias Spelling string|false|fun(writer: Writer, node: Node): string|Node, boolean?

---@type table<string, Spelling>
local operations = {
  null = "NULL",
  row = "($*)",
  ["not"] = "NOT ?1",
  compare = "$1 {operator} $2",
  is_null = "$1 IS {negated}NULL",
  between = "$1 {negated}BETWEEN $2 AND $3",
  in_query = "$1 {negated}IN ({query})",
  quantified = "$1 {operator} {quantifier} ({query})",
  exists = "EXISTS ({query})",
  subquery = "({query})",
  same = "$1 IS NOT DISTINCT FROM $2", -- equality that takes NULL as a value
  coalesce = "COALESCE($*)",
  null_if = "NULLIF($1, $2)",
  greatest = "GREATEST($*)",
  least = "LEAST($*)",
  widen = false, -- the same value, in a type that holds any value of its kind

  add = "$1 + $2",
  subtract = "$1 - $2",
  multiply = "$1 * $2",
  divide = "$1 / $2", -- keeps the fraction, to at least the scale of its type
  quotient = "$1 / $2", -- drops the fraction
  remainder = "$1 % $2", -- has the dividend's sign
  negate = "-$1",
  abs = "ABS($1)",
  sign = "SIGN($1)",
  floor = "FLOOR($1)",
  ceiling = "CEILING($1)",
  round = "ROUND($1, {digits})", -- halves go away from zero
  round_even = "ROUND($1)", -- of a float; halves go to the even neighbour
  truncate = "TRUNC($1, {digits})",
  power = "POWER($1, $2)",
  sqrt = "SQRT($1)",
  exp = "EXP($1)",
  ln = "LN($1)",
  log10 = "LOG10($1)",
  sin = "SIN($1)",
  cos = "COS($1)",
  tan = "TAN($1)",
  atan = "ATAN($1)",
  degrees = "DEGREES($1)",
  radians = "RADIANS($1)",
  pi = "PI()",
  bit_and = "$1 & $2", -- of signed 64-bit integers, as are the next three
  bit_or = "$1 | $2",
  shift_left = "$1 << $2", -- by 0 to 63 places
  shift_right = "$1 >> $2",

  length = "CHAR_LENGTH($1)", -- in characters
  byte_length = "OCTET_LENGTH($1)", -- in UTF-8
  fold = "LOWER($1)", -- a key for comparing without regard to case
  reverse = "REVERSE($1)",
  replace = "REPLACE($1, $2, $3)", -- minds case
  replace_matches = false, -- each match of the pattern `items` by a constant, with no special characters
  position = "POSITION($1 IN $2)", -- minds case; 0 if absent
  substring = "SUBSTR($*)", -- from a place that is at least 1, and perhaps a count that is at least 0
  pad_left = "LPAD($1, $2, $3)", -- cuts a longer text
  pad_right = "RPAD($1, $2, $3)",
  ["repeat"] = "REPEAT($1, $2)",
  md5 = "MD5($1)",
  hex = false, -- of bytes, in upper case
  like = false, -- with a computed pattern and an optional `escape`; minds case

  now = false, -- in UTC or the session's zone
  add_months = false,
  add_days = false,
  add_seconds = false,
  add_fraction = false, -- fewer than a million microseconds, to an instant of whole seconds
  days_between = false, -- two dates
  seconds_between = false,
  extract = false, -- a whole `field`

  json_at = false, -- the document at `path`
  json_text = false, -- its text, without quotes; NULL for JSON's null
  json_type = false, -- `object`, `array`, `string`, `number`, `boolean` or `null`
  json_length = false, -- of an array
  json_holds = false, -- a document is the given string, or an array with that as a member
  json_valid = false,
  json_object = false, -- of keys and values in turn; never NULL
  json_array = false,
  json_group = false, -- an aggregate: the array of a group's values, NULL among them; NULL for no rows

  random = false, -- from 0 up to 1
  random_bytes = false,
  uuid = false,
  next_value = false, -- of the sequence `ref`
  user = false,

  -- Aggregates skip NULL. These and the window functions may have `distinct` and `over`.
  sum = "SUM({distinct}$1){over}",
  avg = "AVG({distinct}$1){over}",
  min = "MIN($1){over}", -- by `key`, if it has one
  max = "MAX($1){over}",
  any = false, -- of one row of the group: the first by `order`, if it has one
  join_group = false, -- texts with a `separator`, in `order`, and distinct by `key`
  grouping = "GROUPING($1)",
}

local PLAIN_CALLS = list.set [[stddev_pop stddev_samp var_pop var_samp row_number rank dense_rank ntile
  percent_rank cume_dist first_value last_value nth_value lag lead]]

for name in pairs(PLAIN_CALLS) do
  operations[name] = name:upper() .. "({distinct}$*){over}"
end

-- With `ascii`, only the letters A to Z change.
for _, name in ipairs { "lower", "upper" } do
  operations[name] = function(writer, node)
    if node.ascii then
      writer:differs(("the %s of %s also changes letters beyond ASCII"):format(name:upper(), writer.title))
    end
    return writer:fill(name:upper() .. "($1)", node)
  end
end

function operations.count(writer, node)
  return writer:fill(node[1] and "COUNT({distinct}$1){over}" or "COUNT(*){over}", node)
end

function operations.boolean(_, node)
  return node.value and "TRUE" or "FALSE", true
end

function operations.number(_, node)
  local is_whole_float = node.type.kind == "float" and not node.value:find "[.eE]"
  return is_whole_float and node.value .. ".0" or node.value, not node.value:find "^%-"
end

---Spells `number` for an engine in which only an exponent makes a constant a float.
function operations.number_with_exponent(writer, node)
  if node.type.kind ~= "float" or node.value:find "[eE]" then return operations.number(writer, node) end
  return node.value .. "e0", not node.value:find "^%-"
end

function operations.text(writer, node)
  return writer:quote(node.value), true
end
function operations.bytes(writer, node)
  return writer.target:quote_bytes(node.value), true
end
function operations.bits(_, node)
  return "B'" .. node.value .. "'", true
end

-- A date or time, in ISO form; an instant is in UTC.
operations.time = operations.text

function operations.column(writer, node)
  local name = writer.target:quote_name(node.name)
  return node.ref and writer:alias(node.ref) .. "." .. name or name, true
end

function operations.interval()
  tree.refuse "it has an interval as a value, which the target lacks"
end
function operations.array()
  tree.refuse "it has an array as a value, which the target lacks"
end

---The placeholders of a node's operands.
local function marks(node)
  return list.map(node, function(_, i)
    return "$" .. i
  end)
end

operations["in"] = function(writer, node)
  return writer:fill("$1 {negated}IN (" .. table.concat(marks(node), ", ", 2) .. ")", node)
end

for _, name in ipairs { "and", "or" } do
  operations[name] = function(writer, node)
    local parts = list.map(node, function(operand)
      local sql = writer:condition(operand)
      return (operand.op == "and" or operand.op == "or") and "(" .. sql .. ")" or sql
    end)
    return table.concat(parts, " " .. name:upper() .. " ")
  end
end

-- Pairs of condition and result, and perhaps a result for all other cases.
function operations.case(writer, node)
  local parts = {}
  for i = 1, #node - 1, 2 do
    parts[#parts + 1] = (" WHEN %s THEN %s"):format(writer:condition(node[i]), (writer:value(node[i + 1])))
  end
  local otherwise = #node % 2 == 1 and " ELSE " .. writer:value(node[#node]) or ""
  return "CASE" .. table.concat(parts) .. otherwise .. " END", true
end

-- A value, and pairs of choice and result.
function operations.lookup(writer, node)
  local parts = {}
  for i = 2, #node, 2 do
    parts[#parts + 1] = (" WHEN $%d THEN $%d"):format(i, i + 1)
  end
  return writer:fill("CASE $1" .. table.concat(parts) .. " END", node)
end

-- The value in the node's type. The reader has already rounded it; text may be `lenient`.
function operations.cast(writer, node)
  local from, to = node[1].type.kind, node.type.kind
  local casts = writer.casts
  local spelling = casts[from .. " " .. to] or casts[tree.family(node[1].type) .. " " .. to] or casts[to]
  if not spelling then writer:lacks(("conversion of %s to %s"):format(from, to)) end
  return writer:spell(spelling, node)
end

function operations.concat(writer, node)
  return writer:fill(table.concat(marks(node), writer.concatenation), node)
end

-- A separator and texts, of which those that are NULL are left out.
function operations.join(_, node)
  local parts = {}
  for i = 2, #node do
    parts[i - 1] = build.coalesce(build.concat { node[1], node[i] }, "")
  end
  return build.substring(build.concat(parts), build.add(build.length(node[1]), 1))
end

local MAX_SPELLED_FILLING = 100

---Spells `pad_left` and `pad_right` for an engine that has no functions for them.
function operations.spelled_padding(_, node)
  local text, width, filler = table.unpack(node)
  local is_short = (tree.whole(width) or math.huge) < MAX_SPELLED_FILLING
  local all = is_short and tree.text(filler.value:rep(tree.whole(width)))
    or tree.op("repeat", tree.TEXT, filler, width)
  local filling = build.substring(all, 1, build.at_least(build.subtract(width, build.length(text)), 0))
  return build.substring(build.concat(node.op == "pad_left" and { filling, text } or { text, filling }), 1, width)
end

local TRIMS = { BOTH = "TRIM", LEADING = "LTRIM", TRAILING = "RTRIM" }

-- Takes spaces, or any of a set of characters, from a `side`.
function operations.trim(writer, node)
  return writer:fill(TRIMS[node.side] .. "($*)", node)
end

-- Text by a `layout`, as `times.format` describes it. Each run of parts that the target has codes for is one
-- call; the others are spelled out.
function operations.format_time(writer, node)
  local has_codes = not (writer.immutable and writer.formats_are_mutable)
  local pieces, run = {}, nil
  for text, part in (node.layout .. "{}"):gmatch "(.-){([%w_]*)}" do
    local literal, code = run and writer:time_literal(text), has_codes and writer.time_codes[part]
    if text ~= "" and literal then
      run.format = run.format .. literal
    elseif text ~= "" then
      pieces[#pieces + 1], run = text, nil
    end
    if code and run then
      run.format = run.format .. code
    elseif code then
      run = { op = "format_codes", type = tree.TEXT, format = code, node[1] }
      pieces[#pieces + 1] = run
    elseif part ~= "" then
      pieces[#pieces + 1], run = times.parts[part](node[1]), nil
    end
  end
  return node.layout:find "{" and build.concat(pieces) or build.unless_null({ node[1] }, tree.text(node.layout))
end

-- Text by a `format` in the target's own codes.
operations.format_codes = false

local LIKE = { one = "_", many = "%", special = "[%%_!]", escaped = "!%0" }

-- Whether a text fits the pattern `items`; it minds case unless `folded`.
function operations.match(writer, node)
  local text, items = node[1], node.items
  if node.folded then
    text, items = build.fold(text), patterns.folded(items)
  end
  local pattern = patterns.wildcards(items, list.merge(LIKE, writer.like_style or {}))
  if not pattern then return writer:match(text, items) end
  local like = tree.test("like", text, tree.text(pattern))
  local needs_escape = not writer.like_style and pattern:find "[!\\]"
  return list.merge(like, { escape = needs_escape and "!" or nil, plain = not needs_escape, folded = node.folded })
end

return operations
