-- Cron expressions, in local time: five fields, or NiFi's six with the seconds first.
local failure = require "migrate.failure"
local list = require "migrate.list"

local cron = {}

local MINUTE, HOUR, DAY = 60, 3600, 86400

-- The 29th of February can take forty years to fall on a given weekday.
local FURTHEST_SECONDS = 41 * 366 * DAY

local FIELDS = {
  { name = "second", least = 0, most = 59 },
  { name = "minute", least = 0, most = 59 },
  { name = "hour", least = 0, most = 23 },
  { name = "day", least = 1, most = 31 },
  { name = "month", least = 1, most = 12, words = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC" },
  { name = "weekday", least = 0, most = 7, words = "SUN MON TUE WED THU FRI SAT" },
}

local NICKNAMES = {
  ["@hourly"] = "0 * * * *",
  ["@daily"] = "0 0 * * *",
  ["@weekly"] = "0 0 * * 0",
  ["@monthly"] = "0 0 1 * *",
  ["@yearly"] = "0 0 1 1 *",
}

local function refuse(cause, hint)
  failure.refuse("--cron: " .. cause, hint or "write it as '[SECOND] MINUTE HOUR DAY MONTH WEEKDAY', in quotes")
end

local function number_of(field, text)
  local position = text:find "^%u%u%u$" and (field.words or ""):find(text, 1, true)
  local number = position and position // 4 + field.least or text:find "^%d%d?$" and tonumber(text)
  if number and number >= field.least and number <= field.most then return number end
  refuse(("the %s cannot be %s; it is from %d to %d"):format(field.name, text, field.least, field.most))
end

local function add_range(field, item, chosen)
  local range, step = item:match "^([^/]+)/(%d%d?)$"
  range, step = range or item, tonumber(step or 1)
  local from, to = range:match "^(%w+)%-(%w+)$"
  local first = (range == "*" or range == "?") and field.least or number_of(field, from or range)
  local last = to and number_of(field, to) or (range ~= item or range:find "^%p") and field.most or first
  if step == 0 then refuse(("the step of the %s is 0"):format(field.name)) end
  local count = field.name == "weekday" and 7 or field.most - field.least + 1
  for number = first, last < first and last + count or last, step do
    chosen[(number - field.least) % count + field.least] = true
  end
end

local function read_field(field, text)
  local chosen = { any = text:find "^[*?]" ~= nil }
  for item in (text .. ","):gmatch "(.-)," do
    if item == "L" and field.name == "day" then
      chosen.last = true
    else
      add_range(field, item, chosen)
    end
  end
  return chosen
end

---The six fields, and whether they were given in cron's own form.
local function split(text)
  local words = {}
  for word in (NICKNAMES[text] or text):upper():gmatch "%S+" do
    words[#words + 1] = word
  end
  if #words == 7 and words[7] == "*" then words[7] = nil end
  if #words == 5 then return list.extend({ "0" }, words), true end
  if #words ~= 6 then refuse(("it has %d fields, not 5 or 6"):format(#words)) end
  if words[6]:find "%d" then
    local hint = "name them, as in MON-FRI, which is 2-6 in NiFi 1 and Quartz, and 1-5 in NiFi 2 and Spring"
    refuse("with six fields, weekday 1 may be Sunday or Monday", hint)
  end
  return words, false
end

local function day_matches(fields, wall)
  local date = os.date("!*t", wall)
  local by_day = fields.day[date.day] or fields.day.last and os.date("!*t", wall + DAY).day == 1
  local by_weekday = fields.weekday[date.wday - 1]
  if fields.either_day then return fields.month[date.month] and (by_day or by_weekday) end
  return fields.month[date.month] and by_day and by_weekday
end

---The first reading of a wall clock after the given one that matches.
local function next_reading(fields, wall)
  local limit = wall + FURTHEST_SECONDS
  wall = wall + 1
  while wall < limit do
    local unit = not day_matches(fields, wall) and DAY
      or not fields.hour[wall % DAY // HOUR] and HOUR
      or not fields.minute[wall % HOUR // MINUTE] and MINUTE
      or not fields.second[wall % MINUTE] and 1
    if not unit then return wall end
    wall = (wall // unit + 1) * unit
  end
  refuse("no day matches it", "check the day against the month")
end

local function offset_at(moment)
  local sign, hours, minutes = os.date("%z", moment):match "(.)(%d%d)(%d%d)"
  return (tonumber(hours) * HOUR + tonumber(minutes) * MINUTE) * (sign == "-" and -1 or 1)
end

---The first moment after `from`, up to `to`, at which the zone's offset is another.
local function next_shift(from, to)
  local offset, shifted = offset_at(from), from
  repeat
    if shifted == to then return nil end
    from, shifted = shifted, math.min(to, shifted + DAY)
  until offset_at(shifted) ~= offset
  while shifted - from > 1 do
    local middle = (from + shifted) // 2
    if offset_at(middle) == offset then
      from = middle
    else
      shifted = middle
    end
  end
  return shifted
end

-- As in cron, a run at a given hour happens once on the days that skip or repeat that hour, and the others
-- keep pace.
local function next_moment(fields, after)
  local wall = after + offset_at(after)
  local recent = not fields.hour.any and next_shift(after - DAY, after)
  wall = recent and math.max(wall, recent - 1 + offset_at(recent - 1)) or wall
  while true do
    local moment = next_reading(fields, wall) - offset_at(after)
    if moment <= after then return after end
    local shift = next_shift(after, moment)
    if not shift then return moment end
    wall, after = shift - 1 + offset_at(fields.hour.any and shift or shift - 1), shift
  end
end

---@param text string
---@return fun(after: integer): integer next the first moment that it names after one, in seconds since 1970
function cron.parse(text)
  local fields, words, is_classic = {}, split(text)
  for position, word in ipairs(words) do
    fields[FIELDS[position].name] = read_field(FIELDS[position], word)
  end
  -- Given both a day and a weekday, cron takes either, NiFi 2 needs both, and NiFi 1 refuses.
  fields.either_day = is_classic and not fields.day.any and not fields.weekday.any
  next_reading(fields, os.time())
  return function(after)
    return next_moment(fields, after)
  end
end

return cron
