-- How far a table has settled: below which value no more rows can turn up.
--
-- A row that is below the greatest value of some moment, and cannot be seen then, belongs to work that is
-- open then. So that value has settled for every snapshot that is taken after all such work has ended. Work
-- can pass its rows on once, from a statement to its transaction or from there to a prepared one, so two
-- rounds of it must end.
local Cursor = require "migrate.sync.cursor"
local clock = require "migrate.sync.clock"
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"
local lockstep = require "migrate.sync.lockstep"
local lookup = require "migrate.lookup"

---A table's greatest value at some moment.
---@class Sighting
---@field top Bound
---@field present? Bound the clock's value then, which rows may go on taking though `top` is greater
---@field waits? string[] the ids of the work that must end
---@field rounds? integer how many rounds of work have ended
---@field due? integer when it counts as settled, where open work cannot be seen

local horizon = {}

-- Most transactions end within this time, which spares remembering the rows that they would hold back.
local PATIENCE_SECONDS, GLANCE_SECONDS = 0.3, 0.02

-- So many rows from the future show that a column is not kept by the clock.
local STRAYS = 10000

-- How many rows are remembered for work that is open, and on a first run for work that may be.
local MOST_HELD, HELD_BLINDLY = 1000000, 100000

-- A number as large as this may be a time since 1970.
local LEAST_EPOCH = 1e9

local function sight(synced)
  local cursor, time = synced.cursor, synced.time
  if not time then return { top = cursor:greatest() } end
  local limit, repeating = clock.limit(cursor, time)
  local unclocked = not repeating and cursor:greatest(cursor:is(">", limit), STRAYS)
  return {
    top = cursor:greatest(not unclocked and cursor:is("<=", limit) or nil),
    present = clock.least(cursor, time, time.now),
  }
end

local function may_write(work, cursor)
  local relation = cursor.relation
  return work.writes == true
    or work.writes and (relation.select or relation.was_view or work.writes[lookup.id(relation)])
end

local function concerning(synced, open)
  local cursor = synced.cursor
  local number = not cursor.is_id and tonumber(synced.sighting.top[1]:match "^'?(%d+)")
  local stamped = cursor.is_time or (number or 0) >= LEAST_EPOCH
  return list.filter(open, function(work)
    return stamped or may_write(work, cursor)
  end)
end

local function has_settled(sighting, work)
  if sighting.due then return os.time() >= sighting.due end
  local ids = list.pluck(work, "id")
  local is_open = list.set(ids)
  for _, id in ipairs(sighting.waits or {}) do
    if is_open[id] then return false end
  end
  sighting.rounds, sighting.waits = sighting.waits and sighting.rounds + 1 or 0, ids
  return #ids == 0 or sighting.rounds == 2
end

local function settle(synced, sighting)
  synced.settled = { top = sighting.top, present = sighting.present }
end

---Sets `settled` and `pending` by the work that is open now.
local function judge(synced, open, lag_seconds)
  local sighting = synced.sighting
  synced.work = open and concerning(synced, open)
  local oldest = synced.pending or sighting
  for _, candidate in ipairs { oldest, oldest ~= sighting and sighting or nil } do
    candidate.due = not open and (candidate.due or os.time() + lag_seconds) or nil
    if has_settled(candidate, synced.work) then
      settle(synced, candidate)
      synced.pending = candidate ~= sighting and sighting or nil
    else
      synced.pending = synced.pending or candidate
    end
  end
end

local function has_writer(synced)
  return list.find(synced.work or {}, function(work)
    return may_write(work, synced.cursor)
  end)
end

---The value that is so many rows from the top, if that many have not settled.
local function overflow(synced, rows)
  local cursor = synced.cursor
  return cursor:greatest(synced.settled and cursor:is(">", synced.settled.top), rows)
end

---A first run has no earlier sighting to fall back on. Work that has written nothing can only stamp rows with
---the time at which it began.
local function settle_roughly(synced)
  local began = list.pluck(synced.work or {}, "began")
  local top
  if synced.time and synced.work and #began == #synced.work then
    local least = clock.least(synced.cursor, synced.time, math.min(table.unpack(began)))
    top =
      synced.cursor:greatest(Cursor.both(synced.cursor:is("<", least), synced.cursor:is("<=", synced.sighting.top)))
  else
    top = overflow(synced, HELD_BLINDLY)
  end
  synced.settled = top and { top = top, present = synced.sighting.present }
end

local function look(job, waiting)
  local open, cause = job.source:open_work(job.readers[1])
  return list.filter(waiting, function(synced)
    judge(synced, open, job.options.lag)
    synced.blind = cause
    return synced.pending
  end)
end

local function look_until(job, waiting, deadline, pause)
  local function worth_it(synced)
    return synced.work and synced.has_news
  end
  waiting = look(job, waiting)
  while list.find(waiting, worth_it) and core.clock() < deadline do
    if core.stop_asked() then failure.raise("stopped", "stopped") end
    core.sleep(pause)
    waiting = look(job, waiting)
  end
  return waiting
end

local function holds_too_many(synced)
  if not synced.mark and not has_writer(synced) then return settle_roughly(synced) end
  local top = synced.has_news and overflow(synced, MOST_HELD)
  if top and not synced.work then synced.settled = { top = top, present = synced.sighting.present } end
  return top and synced.work
end

---Sets each table's `settled` and `pending`. The snapshot must be taken after it.
---@param job Job
---@param tables Synced[]
function horizon.find(job, tables)
  lockstep.each(job, tables, function(synced)
    synced.sighting = sight(synced)
  end)
  local waiting = list.filter(tables, function(synced)
    local mark = synced.mark or {}
    synced.settled, synced.blind = mark.settled, mark.blind
    synced.pending = mark.pending and list.merge(mark.pending)
    local top = synced.sighting.top
    synced.has_news = not Cursor.same(top, mark.top)
    return top and not Cursor.same(top, mark.settled and mark.settled.top)
  end)
  if #waiting == 0 then return end
  waiting = look_until(job, waiting, core.clock() + PATIENCE_SECONDS, GLANCE_SECONDS)
  waiting = lockstep.filter(job, waiting, holds_too_many)
  for _, synced in ipairs(waiting) do
    local labels = table.concat(list.keys(list.set(list.pluck(synced.work, "label"))), ", ")
    job.context.progress:say(
      ("%s: waiting for older transactions in the source to end: %s"):format(synced.name, labels)
    )
  end
  if waiting[1] then look_until(job, waiting, math.huge, PATIENCE_SECONDS) end
end

return horizon
