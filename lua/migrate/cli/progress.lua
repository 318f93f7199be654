-- What a run is doing, on standard error: bars on a terminal, and a line now and then elsewhere.
local core = require "migrate.core"
local format = require "migrate.format"
local list = require "migrate.list"

---One thing that is counted towards an end.
---@class Gauge
---@field name string
---@field total? integer an estimate
---@field done fun(): integer
---@field active? boolean it is being worked on, and gets a bar of its own

---@class Progress
local Progress = {}
Progress.__index = Progress

local QUIET_SECONDS, LINE_EVERY_SECONDS, MOST_BARS = 0.25, 5, 8

---@return Progress
function Progress.new()
  return setmetatable({ drawn = 0, live = core.terminal_width() and os.getenv "TERM" ~= "dumb" }, Progress)
end

---Takes the bars off the screen.
function Progress:clear()
  if self.drawn > 0 then io.stderr:write(("\27[%dA\r\27[J"):format(self.drawn)) end
  self.drawn = 0
end

---@param message string
function Progress:say(message)
  self:clear()
  io.stderr:write(format.printable(message) .. "\n")
end

---A line that the next one replaces on a terminal.
---@param line string
function Progress:status(line)
  self:say(self.live and line:sub(1, (core.terminal_width() or 80) - 1) or line)
  self.drawn = self.live and 1 or 0
end

---Starts to show a phase.
---@param name string
---@param unit string what its gauges count
---@param gauges Gauge[]
function Progress:show(name, unit, gauges)
  self.phase = {
    name = name,
    unit = unit,
    gauges = gauges,
    began = core.clock(),
    said = core.clock(),
    done_before = list.sum(gauges, function(gauge)
      return gauge.done()
    end),
  }
end

local function fit(text, width)
  local length = format.width(text)
  if length <= width then return text .. (" "):rep(width - length) end
  return text:sub(1, (utf8.len(text) and utf8.offset(text, width) or width) - 1) .. "~"
end

local function fraction(done, total)
  return total and total > 0 and math.min(done / total, 0.99) or 0
end

local function bar(name, done, total, details, width)
  local name_width = math.max(8, math.min(24, width // 4))
  local room = math.min(40, width - name_width - 56)
  local filled = math.floor(fraction(done, total) * room + 0.5)
  return fit(
    list.words(
      fit(format.printable(name), name_width),
      room >= 8 and "[" .. ("="):rep(filled) .. (" "):rep(room - filled) .. "]",
      total and ("%2.0f%%"):format(fraction(done, total) * 100),
      details
    ),
    width - 1
  )
end

local function overall(phase)
  local done = list.sum(phase.gauges, function(gauge)
    return gauge.done()
  end)
  local total = list.sum(phase.gauges, function(gauge)
    return math.max(gauge.total or 0, gauge.done())
  end)
  local rate = (done - phase.done_before) / (core.clock() - phase.began)
  if phase.unit ~= "row" then return done, total, ("%d of %s"):format(done, format.several(total, phase.unit)) end
  local details = ("%s, %s/s"):format(format.several(done, "row"), format.count(rate))
  if rate > 0 and total > done then
    local left = format.duration(math.max(1, (total - done) // rate)):gsub("%.00", "")
    details = ("%s, %s left"):format(details, left)
  end
  return done, total, details
end

---Called ten times a second while workers run.
function Progress:tick()
  local phase, now = self.phase, core.clock()
  if not phase or now - phase.said < (self.live and QUIET_SECONDS or LINE_EVERY_SECONDS) then return end
  local done, total, details = overall(phase)
  if not self.live then
    phase.said = now
    return self:say(("%s: %.0f%%, %s"):format(phase.name, fraction(done, total) * 100, details))
  end
  local width, lines = math.max(20, core.terminal_width() or 80), {}
  for _, gauge in ipairs(phase.gauges) do
    if gauge.active and #lines < MOST_BARS and #phase.gauges > 1 then
      lines[#lines + 1] =
        bar(gauge.name, gauge.done(), gauge.total, format.several(gauge.done(), phase.unit), width)
    end
  end
  lines[#lines + 1] = bar(#phase.gauges == 1 and phase.gauges[1].name or phase.name, done, total, details, width)
  io.stderr:write(
    (self.drawn > 0 and ("\27[%dA\r"):format(self.drawn) or "") .. table.concat(lines, "\n") .. "\n\27[J"
  )
  self.drawn = #lines
end

---Ends the phase that `show` began.
function Progress:hide()
  local phase = self.phase
  self:clear()
  self.phase = nil
  if not phase or self.live then return end
  local seconds = core.clock() - phase.began
  if phase.unit == "row" or seconds >= 1 then
    local done = format.several(overall(phase), phase.unit)
    self:say(("%s: %s in %s"):format(phase.name, done, format.duration(seconds)))
  end
end

return Progress
