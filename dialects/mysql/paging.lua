-- Pages of a MySQL table without reading it: ranges of the primary key are halved until the index estimates
-- each to be small. Every end is a real key, so gaps cost nothing, and only the server compares keys.
local Base = require "migrate.dialect"
local list = require "migrate.list"

---@class Range
---@field low string[] the values of its first key
---@field high string[] and of its last
---@field rows? integer an estimate
---@field missed? boolean a guess at its middle lay outside it, as the collation has another order
---@field final? boolean it is small enough, or cannot be halved

local MySQL = {}

local MOST_ROUNDS = 64
local COMMON = "0123456789abcdefghijklmnopqrstuvwxyz"

local function first_difference(low, high)
  local position = 1
  while position < #high and low:byte(position) == high:byte(position) do
    position = position + 1
  end
  return position, low:byte(position) or -1, high:byte(position) or -1
end

local function middle_number(low, high)
  return ("%.9f"):format(tonumber(low) / 2 + tonumber(high) / 2)
end

local function seconds_of(text)
  local year, month, day, hour, minute, second = text:match "^(%d+)-(%d+)-(%d+) ?(%d*):?(%d*):?(%d*)"
  year = math.max(1001, tonumber(year)) -- earlier ones may not be valid
  hour, minute, second = tonumber(hour) or 0, tonumber(minute), tonumber(second)
  return os.time { year = year, month = month, day = day, hour = hour, min = minute, sec = second }
end

local function middle_moment(low, high)
  return os.date("%Y-%m-%d %H:%M:%S", (seconds_of(low) + seconds_of(high) + 1) // 2)
end

local function reverse_groups(uuid)
  return (uuid:gsub("(%x+)-(%x+)-(%x+)-(%x+)-(%x+)", "%5-%4-%3-%2-%1"))
end

-- MariaDB orders versions 1 to 5 by their last group first, and in older tables all versions.
local function middle_uuid(low, high, _, missed)
  local reversed = (high:sub(15, 15) < "6") ~= (missed or false)
  if reversed then
    low, high = reverse_groups(low), reverse_groups(high)
  end
  local position = first_difference(low, high)
  local digit = (tonumber(low:sub(position, position), 16) + tonumber(high:sub(position, position), 16) + 1) // 2
  -- The zeros end with the group, which spares the version and the variant.
  local middle = ("%s%x%s"):format(
    high:sub(1, position - 1),
    digit,
    high:sub(position + 1):gsub("^%x*", function(digits)
      return ("0"):rep(#digits)
    end)
  )
  return reversed and reverse_groups(middle) or middle
end

-- Each guesses at a value above `low`, up to `high` and about halfway.
local MIDDLE = {
  integer = function(low, high)
    local least, most = math.tointeger(tonumber(low)), math.tointeger(tonumber(high))
    return least and most and ("%d"):format(least // 2 + most // 2 + ((least | most) & 1)) or middle_number(low, high)
  end,
  decimal = middle_number,
  date = middle_moment,
  datetime = middle_moment,
  instant = middle_moment,
  uuid = middle_uuid,
  binary = function(low, high)
    local position, least, most = first_difference(low, high)
    return least < most and high:sub(1, position - 1) .. string.char((least + most + 1) // 2)
  end,
  text = function(low, high, column, missed)
    if column.case_insensitive then
      low, high = low:lower(), high:lower()
    end
    local position, least, most = first_difference(low, high)
    local between = COMMON:gsub(".", function(char)
      return (char:byte() <= least or char:byte() > most) and ""
    end)
    local half = #between // 2 + 1
    local char = (between == "" or missed) and high:match("^.[\x80-\xBF]*", position) or between:sub(half, half)
    return char ~= "" and high:sub(1, position - 1) .. char
  end,
}

---@class Bisection
---@field columns Column[]
---@field key string[] their SQL
local Bisection = {}
Bisection.__index = Bisection

function Bisection:literals(values)
  return list.map(self.columns, function(column, i)
    return self.dialect:literal(column, values[i])
  end)
end

function Bisection:within(range)
  local dialect, key = self.dialect, self.key
  return dialect:compare_key(key, self:literals(range.low), ">=")
    .. " AND "
    .. dialect:compare_key(key, self:literals(range.high), "<=")
end

---Gives, for each probe, the first or last key that meets its condition, if there is one.
---@param probes {condition: string?, direction: "ASC"|"DESC"}[]
function Bisection:find_keys(probes)
  local found, key = {}, self.key
  local rows = self.connection:execute(list.map(probes, function(probe, i)
    local query = self.dialect:query(self.relation, ("%s, %d"):format(table.concat(key, ", "), i), probe.condition)
    return ("%s ORDER BY %s %s LIMIT 1"):format(
      query,
      table.concat(key, " " .. probe.direction .. ", "),
      probe.direction
    )
  end))
  for _, row in ipairs(rows) do
    found[tonumber(row[#key + 1])] = row
    for i, column in ipairs(self.columns) do
      if column.type.kind ~= "binary" and not utf8.len(row[i]) then found[tonumber(row[#key + 1])] = nil end
    end
  end
  return found
end

function Bisection:estimate(ranges, page_rows)
  local plans = self.connection:execute(list.map(ranges, function(range)
    return "EXPLAIN FORMAT=TRADITIONAL " .. self.dialect:query(self.relation, "*", self:within(range))
  end))
  for i, range in ipairs(ranges) do
    range.rows = tonumber(plans[i].rows) or 1
    range.final = range.rows <= page_rows
  end
end

---The SQL of a column in which a range's keys differ first, and of a value at which to part them.
function Bisection:middle(range)
  for i, column in ipairs(self.columns) do
    if range.low[i] ~= range.high[i] then
      local guess = MIDDLE[column.type.kind]
      local value = guess and guess(range.low[i], range.high[i], column, range.missed)
      return value and self.key[i], value and self.dialect:literal(column, value)
    end
  end
end

---The ranges, in order, with those that are not final halved.
function Bisection:halve(ranges)
  local probes, places = {}, {}
  for _, range in ipairs(ranges) do
    local column, value = self:middle(range)
    if column and not range.final then
      local within = self:within(range)
      list.extend(probes, {
        { condition = ("%s AND %s < %s"):format(within, column, value), direction = "DESC" },
        { condition = ("%s AND %s >= %s"):format(within, column, value), direction = "ASC" },
      })
      places[range] = #probes
    end
  end
  local keys, halves = self:find_keys(probes), {}
  for _, range in ipairs(ranges) do
    local below, above = keys[(places[range] or 0) - 1], keys[places[range] or 0]
    range.final, range.missed = not places[range] or range.missed, true
    list.extend(
      halves,
      below and above and { { low = range.low, high = below }, { low = above, high = range.high } } or { range }
    )
  end
  return halves
end

function Bisection:ranges(page_rows)
  local ends = self:find_keys { { direction = "ASC" }, { direction = "DESC" } }
  local ranges = { ends[1] and ends[2] and { low = ends[1], high = ends[2] } or nil }
  for round = 1, MOST_ROUNDS do
    local fresh = list.filter(ranges, function(range)
      return not range.rows
    end)
    self:estimate(fresh, page_rows)
    if #list.pluck(ranges, "final") == #ranges or round == MOST_ROUNDS then return ranges end
    ranges = self:halve(ranges)
  end
end

---Gives nil if the estimates are not to be trusted, or some range stays much larger than a page.
function Bisection:bounds(page_rows)
  local ranges, bounds, rows = self:ranges(page_rows), {}, 0
  local largest, total = 0, 0
  for _, range in ipairs(ranges) do
    largest, total = math.max(largest, range.rows), total + range.rows
  end
  if total < self.relation.rows / 4 or largest > math.min(page_rows * 4, math.max(page_rows, total / 3)) then
    return nil
  end
  -- The estimates of ranges run high, so they are scaled to the table's.
  local scale = math.min(1, math.max(0.25, self.relation.rows / math.max(1, total)))
  for _, range in ipairs(ranges) do
    if rows >= page_rows * 0.8 then
      bounds[#bounds + 1], rows = self:literals(range.low), 0
    end
    rows = rows + range.rows * scale
  end
  return bounds
end

function MySQL:find_bounds(connection, relation, columns, page_rows)
  if relation.select or relation.was_view then
    return Base.find_bounds(self, connection, relation, columns, page_rows)
  end
  local primary = (relation.primary_key or {}).columns or {}
  local indexed = #list.map(columns, function(column, i)
    return primary[i] == column.name and not column.value
  end) == #columns
  local bisection = indexed
    and relation.rows
    and not self.options.page_rows
    and setmetatable({
      dialect = self,
      connection = connection,
      relation = list.merge(relation, { where = false }),
      columns = columns,
      key = list.map(columns, function(column)
        return self:value_of(column)
      end),
    }, Bisection)
  return bisection and bisection:bounds(page_rows) or self:walk_bounds(connection, relation, columns, page_rows)
end

return MySQL
