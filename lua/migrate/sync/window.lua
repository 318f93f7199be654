-- The rows near a table's mark, which every poll reads again: those from its floor up, and those with no
-- value.
local Cursor = require "migrate.sync.cursor"
local Marks = require "migrate.run.marks"
local list = require "migrate.list"

local window = {}

-- Some rows below the settled value stay in the window, for writers whose values were taken where no server
-- sees it: from an application's clock, or from a block of numbers.
local MARGIN_ROWS, LEAST_MARGIN_ROWS, MARGIN_BYTES = 500, 20, 2 * 1024 * 1024

-- A poll that finds nothing still writes, once, if that spares the next ones so many rows.
local WORTH_A_WRITE = 10000

local MOST_PEEKED_ROWS = 1000000

local function margin_rows(relation)
  local width = relation.bytes and relation.rows and relation.rows >= MARGIN_ROWS and relation.bytes / relation.rows
    or 1
  return math.floor(math.max(LEAST_MARGIN_ROWS, math.min(MARGIN_ROWS, MARGIN_BYTES / math.max(1, width))))
end

local function peeker_of(job)
  if not job.peeker then
    job.peeker = job.source:connect "read"
    table.insert(job.spare, job.peeker)
    job.peeker:execute(job.source.read_uncommitted)
  end
  return job.peeker
end

---Whether some rows can be read only by looking into transactions that the snapshot does not see.
local function has_hidden_rows(cursor, condition)
  local sieve <close>, columns = cursor:sieve(list.pluck(list.extend({}, cursor.columns, cursor.key), "name"))
  cursor:scan(sieve, columns, condition)
  sieve:recall(sieve:seen())
  cursor:scan(sieve, columns, condition, peeker_of(cursor.job))
  return sieve:sift(true) > 0
end

---Where open transactions cannot be listed, their rows may still be seen, and the floor stays below them.
local function below_hidden_rows(cursor, floor, wanted)
  local passed = Cursor.both(cursor:above(floor), cursor:is("<=", wanted.bound))
  local lowest = cursor:greatest(passed, MOST_PEEKED_ROWS)
  floor = lowest and { bound = lowest, open = true } or floor
  if has_hidden_rows(cursor, Cursor.both(passed, cursor:above(floor))) then return floor end
  return wanted
end

local function next_floor(synced)
  local cursor, floor, settled = synced.cursor, synced.mark and synced.mark.floor, synced.settled
  local bound = settled
    and cursor:greatest(
      Cursor.both(cursor:above(floor), cursor:is("<=", settled.top)),
      margin_rows(cursor.relation)
    )
  -- Rows that tie with the settled value may be joined by more.
  local open = bound and cursor:greatest(Cursor.both(cursor:is(">", bound), cursor:is("<=", settled.top))) ~= nil
  if not bound then return floor end
  local wanted = { bound = bound, open = open }
  if synced.blind and cursor.job.source.read_uncommitted then return below_hidden_rows(cursor, floor, wanted) end
  return wanted
end

---The condition on the rows from a mark's floor to its top, if it has one.
local function up_to_mark(cursor, mark)
  return mark.top and Cursor.both(cursor:above(mark.floor), cursor:is("<=", mark.top))
end

---The rows that the last poll may have seen, in ranges, each with whether a change to one of its rows counts.
---Where rows are only added, a change counts if it may have come with the very stamp that the row had.
---@return {condition: string, changes: boolean}[]
local function ranges(cursor, mark)
  local known, settled, all = up_to_mark(cursor, mark), mark.settled, {}
  local function add(condition, changes)
    all[#all + 1] = { condition = condition, changes = changes }
  end
  if cursor.nullable then add(cursor:absent(), not (mark.appends and cursor.key)) end
  if known and mark.appends and not cursor.is_id and settled then
    local stale = Cursor.both(cursor:is("<", settled.top), settled.present and cursor:is("<", settled.present))
    add(Cursor.both(known, stale), false)
    add(Cursor.both(known, "NOT (" .. stale .. ")"), true)
  elseif known then
    add(known, not (mark.appends and cursor.is_id))
  end
  return all
end

---What a poll has to deliver of one table.
---@class News
---@field sieve? Sieve knows the window's fresh rows, if there are any
---@field sieve_columns Column[]
---@field window string the condition on the window's rows
---@field beyond? string the condition on the rows past the mark, if there are any

---Looks at a table in the job's snapshot.
---@param synced Synced with a mark
---@param marks Marks
---@return News
function window.inspect(synced, marks)
  local cursor, mark, fresh = synced.cursor, synced.mark, 0
  local sieve, columns = cursor:sieve(list.pluck(mark.columns, "name"))
  sieve:recall(marks:seen(synced.id))
  for _, range in ipairs(ranges(cursor, mark)) do
    cursor:scan(sieve, columns, range.condition)
    fresh = sieve:sift(range.changes)
  end
  local beyond = Cursor.both(cursor:above(mark.floor), mark.top and cursor:is(">", mark.top))
  local known = up_to_mark(cursor, mark)
  return {
    sieve = fresh > 0 and sieve or nil,
    sieve_columns = columns,
    window = table.concat(list.extend({ known }, { cursor.nullable and cursor:absent() or nil }), " OR "),
    beyond = cursor:greatest(beyond) and beyond,
  }
end

---Whether a window that was held open has become much smaller.
---@param synced Synced with a mark
---@return boolean
function window.has_shrunk(synced)
  local cursor, mark = synced.cursor, synced.mark
  if mark.remembered <= WORTH_A_WRITE or not synced.settled then return false end
  local floor = next_floor(synced)
  return floor
    and cursor:greatest(Cursor.both(cursor:above(mark.floor), cursor:is("<", floor.bound)), WORTH_A_WRITE) ~= nil
end

---A table's mark, once all the rows of the job's snapshot are delivered.
---@param synced Synced
---@return Mark
---@return string seen the fingerprints of its window
function window.advance(synced)
  local cursor, time, floor = synced.cursor, synced.time, next_floor(synced)
  local sieve <close>, columns = cursor:sieve()
  cursor:scan(sieve, columns, cursor:above(floor))
  if cursor.nullable then cursor:scan(sieve, columns, cursor:absent()) end
  local seen = sieve:seen()
  local mark = list.merge(synced.shape, {
    version = Marks.VERSION,
    start = synced.start,
    appends = synced.appends,
    history = synced.appends and cursor.key and true or nil,
    top = cursor:greatest(),
    floor = floor,
    settled = synced.settled,
    pending = synced.pending,
    blind = synced.blind,
    clock = time and { now = time.now, offset = time.offset, high = time.high },
    remembered = #seen // Marks.DIGITS_PER_ROW,
  })
  return mark, seen
end

---Counts a run in a mark.
---@param mark Mark the new one
---@param synced Synced
---@param rows integer
---@return Mark mark
function window.count(mark, synced, rows)
  mark.runs, mark.rows = (synced.stored or { runs = 0 }).runs + 1, (synced.mark or { rows = 0 }).rows + rows
  mark.last = { at = os.date "!%F %T UTC", rows = rows }
  return mark
end

return window
