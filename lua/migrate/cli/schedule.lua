-- Repeating commands by --every or --cron, one at a time, until a signal asks for a stop.
local core = require "migrate.core"
local cron = require "migrate.cli.cron"
local failure = require "migrate.failure"
local list = require "migrate.list"

local schedule = {}

-- How long a run may go on after a stop is asked for, so that a short one ends whole.
local GRACE_SECONDS = 2

local UNITS = {
  [0.001] = "ms milli millis millisecond milliseconds",
  [1] = "s sec secs second seconds",
  [60] = "m min mins minute minutes",
  [3600] = "h hr hrs hour hours",
  [86400] = "d day days",
}

---@param name string of the option
---@param text string such as `90s` or `5 min`
---@return number
function schedule.seconds(name, text)
  local number, unit = text:match "^(%d+%.?%d*) ?(%a*)$"
  for seconds, names in pairs(number and UNITS or {}) do
    if list.set(names)[unit == "" and "s" or unit:lower()] then return number * seconds end
  end
  failure.refuse(("--%s takes a time such as 500ms, 60s, 5m, 2h or 1d, not %s"):format(name, text))
end

---When a command is due.
---@class Timer
---@field wait fun(): number seconds from now, or since if it is negative
---@field began fun() notes that a run begins
---@field ended fun()

local function nothing() end

local function by_interval(seconds)
  local due = core.clock()
  return {
    wait = function()
      return due - core.clock()
    end,
    began = function()
      due = math.max(due + seconds, core.clock() + seconds / 2)
    end,
    ended = nothing,
  }
end

-- The times that pass during a run are skipped.
local function by_calendar(next_after, progress)
  local due = next_after(os.time())
  progress:say("the first run is at " .. os.date("%F %T %z", due))
  return {
    -- os.time gives whole seconds, so the last one is watched closely.
    wait = function()
      return due - os.time() > 1 and 1 or due > os.time() and 0.02 or due - os.time()
    end,
    began = nothing,
    ended = function()
      due = next_after(math.max(due, os.time()))
    end,
  }
end

---Refuses a schedule that is wrong, before anything runs.
---@param options table
---@return boolean scheduled
function schedule.check(options)
  if not (options.every or options.cron) then return false end
  if options.every then schedule.seconds("every", options.every) end
  if options.cron then cron.parse(options.cron) end
  if options.command == "copy" and options.if_exists == "fail" then
    failure.refuse(
      "a copy that repeats finds its own tables there",
      "add --if-exists replace, truncate, upsert or append"
    )
  end
  return not options.dry_run
end

---The progress display, which also ends a run's workers once a stop is asked for. What they have committed
---stays.
local function stoppable(progress)
  local deadline
  return setmetatable({
    tick = function(self)
      deadline = deadline or core.stop_asked() and core.clock() + GRACE_SECONDS
      if deadline and core.clock() > deadline then failure.raise("stopped", "stopped") end
      progress.tick(self)
    end,
    hide = function(self)
      self:clear()
      self.phase = nil
    end,
  }, { __index = progress })
end

local function run_once(entry, context, perform)
  local own = { progress = stoppable(context.progress) }
  local failed, result = failure.catch(perform, entry.options, own, entry.result)
  own.progress:clear()
  entry.result = result or entry.result
  context.wrote, entry.proven = context.wrote or own.wrote, entry.proven or not failed or own.wrote
  if own.wrote or not failed then entry.options = list.merge(entry.options, { restart = false }) end
  if not failed or core.stop_asked() and failure.is_passing(failed) then return end
  if not (entry.proven and failure.is_outage(failed)) then error(failed, 0) end
  context.progress:say(("%s %s; trying again at the next run"):format(os.date "%F %T", failed.message))
end

---@param commands table[] the options of each
---@param context Context
---@param perform fun(options: table, context: Context, previous: table?): table runs one, and gives its result
function schedule.run(commands, context, perform)
  core.stop_gently()
  local entries = list.map(commands, function(options)
    local timer = options.every and by_interval(schedule.seconds("every", options.every))
    return { options = options, timer = timer or by_calendar(cron.parse(options.cron), context.progress) }
  end)
  while not core.stop_asked() do
    local wait = math.huge
    for _, entry in ipairs(entries) do
      if entry.timer.wait() <= 0 and not core.stop_asked() then
        entry.timer.began()
        run_once(entry, context, perform)
        entry.timer.ended()
        collectgarbage() -- it cannot see the memory that C holds for it
      end
    end
    for _, entry in ipairs(entries) do
      wait = math.min(wait, entry.timer.wait())
    end
    core.sleep(wait)
  end
end

return schedule
