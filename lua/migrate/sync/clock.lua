-- What the source's clock says about the stamps that it may yet give out.
local list = require "migrate.list"

---What a mark keeps of the clock, in seconds.
---@class Reading
---@field now integer since 1970
---@field offset integer of the server's zone from UTC
---@field high integer the latest that the server's wall clock may have shown

---@class Clock: Reading
---@field low integer the earliest that its wall clock may show from now on
---@field rezoned boolean the server has been moved to a zone further west since the last reading

local clock = {}

local HOUR = 3600

-- No end of summer time repeats more than this, and no zone is further ahead of UTC.
local REPEATED, FURTHEST_EAST = 2 * HOUR, 14 * HOUR

local MOMENTS_AT_ONCE = 1000

local function ask(job, moments)
  local offsets, now = {}, nil
  for _, chunk in ipairs(list.chunks(list.keys(list.set(moments)), MOMENTS_AT_ONCE)) do
    local time, found = job.source:clock(job.readers[1], chunk)
    now = now or time
    for i, moment in ipairs(chunk) do
      offsets[moment] = math.tointeger(found[i])
    end
  end
  return now, offsets
end

---Reads the clock once, and sets the `time` of the tables whose values can be compared with it.
---@param job Job
---@param tables Synced[]
function clock.read(job, tables)
  local timed = list.filter(tables, function(synced)
    return synced.cursor.is_time and not synced.cursor.columns[1].epoch_micros
  end)
  if #timed == 0 then return end
  local about, lasts = os.time(), list.pluck(list.pluck(timed, "stored"), "clock")
  local now, offsets =
    ask(job, list.extend({ about, about - REPEATED, about + REPEATED }, list.pluck(lasts, "now")))
  local offset, before, soon = offsets[about], offsets[about - REPEATED], offsets[about + REPEATED]
  for _, synced in ipairs(timed) do
    local last = synced.stored and synced.stored.clock or { now = about, offset = offset, high = 0 }
    synced.time = {
      now = now,
      offset = offset,
      high = math.max(last.high, now + math.max(offset, before, last.offset)),
      low = now + math.min(offset, soon),
      rezoned = offsets[last.now] < last.offset,
    }
  end
end

local function is_instant(cursor)
  return cursor.columns[1].type.kind == "instant"
end

---The least stamp that a row may have been given at a moment, by UTC or by the server's zone.
---@param cursor Cursor
---@param reading Reading
---@param moment number
---@return Bound
function clock.least(cursor, reading, moment)
  return cursor:moment(math.floor(moment) + (is_instant(cursor) and 0 or math.min(0, reading.offset)))
end

---The stamp past which a row says nothing about the rows to come.
---@param cursor Cursor
---@param time Clock
---@return Bound limit
---@return boolean repeating whether that is because the wall clock shows some hours twice
function clock.limit(cursor, time)
  if is_instant(cursor) then return cursor:moment(time.now + 1), false end
  local repeating = time.low < time.high
  return cursor:moment(repeating and time.low or time.now + FURTHEST_EAST), repeating
end

---Whether stamps that were given since the last reading may lie below a floor.
---@param cursor Cursor
---@param time Clock
---@param last? Reading
---@param floor? Floor
---@return boolean
function clock.fell_below(cursor, time, last, floor)
  if not (time.rezoned and floor) or is_instant(cursor) then return false end
  local since = cursor:is(">=", cursor:moment(last.now + time.offset))
  return cursor:greatest(cursor.both(since, cursor:is("<=", floor.bound))) ~= nil
end

return clock
