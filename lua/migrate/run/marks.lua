-- Where a sync has got to with each table. docs/sync.md describes the format.
--
-- The marks are a run in the target's ledger that never ends and claims no table. Each has a lock of its own,
-- so syncs of different tables can share a target.
local Ledger = require "migrate.run.ledger"
local failure = require "migrate.failure"
local json = require "migrate.json"
local list = require "migrate.list"

---@class Mark
---@field version integer
---@field name string
---@field target string
---@field source string
---@field identity string
---@field settings table<string, string> what decides which rows go where
---@field columns {name: string, type: string}[]
---@field start? string the condition that --start-after made
---@field appends boolean rows are added and never updated
---@field history? boolean that is so although the source has a key
---@field top? Bound the greatest value that has been delivered
---@field floor? Floor
---@field settled? Sighting
---@field pending? Sighting the oldest that has not settled
---@field blind? string why open transactions could not be seen
---@field clock? Reading
---@field remembered integer how many rows have fingerprints
---@field runs integer that have written
---@field rows integer that they delivered
---@field last {at: string, rows: integer}
---@field cleared? boolean nothing of it counts but that a sync filled the table

---@class Marks
---@field ledger Ledger
---@field claim string
local Marks = { COMMAND = "marks", VERSION = 1, DIGITS_PER_ROW = 32 }
Marks.__index = Marks

-- Well within any server's longest statement.
local PIECE_BYTES = 256 * 1024

local function claim_of(job)
  return "marks" .. (job.options.claim_suffix or "")
end

-- The locks go by the claim, which is known before the ledger is read.
local function lock(target, connection, claim, ids)
  Ledger.hold_each({ target = target, connection = connection, run = claim }, list.keys(list.set(ids)))
end

local function read_fingerprints(ledger)
  for _, entry in ipairs(ledger.record and ledger.target:ledger_read(ledger.connection, ledger.run) or {}) do
    if entry.run == ledger.run then
      ledger.items[entry.item] = failure.within("the ledger is damaged", json.decode, entry.value)
    end
  end
end

local function find(job)
  local claim = claim_of(job)
  return setmetatable({ ledger = Ledger.find(job.target, job.control, { claim }), claim = claim }, Marks)
end

---Locks the marks of some tables for as long as the job's connection lasts, and reads them.
---@param job Job
---@param mappings Mapping[]
---@return Marks
function Marks.open(job, mappings)
  lock(job.target, job.control, claim_of(job), list.pluck(mappings, "id"))
  local marks = find(job)
  read_fingerprints(marks.ledger)
  return marks
end

---@param ledger Ledger
---@return Marks
function Marks.of(ledger)
  return setmetatable({ ledger = ledger, claim = ledger.record.claims[1] }, Marks)
end

---@return string[] ids of the tables that have marks
function Marks:ids()
  return list.map(list.keys(self.ledger.items), function(item)
    return item:match "^mark:(.*)"
  end)
end

---@param id string
---@return Mark?
function Marks:get(id)
  local mark = self.ledger:get("mark:" .. id)
  if mark and mark.version ~= Marks.VERSION then
    failure.refuse(
      ("the mark of %s is of version %s, which this program does not know"):format(mark.name, mark.version),
      "go on with the release that wrote it, or a later one"
    )
  end
  return mark
end

local function piece(id, number)
  return ("seen:%s:%d"):format(id, number)
end

local function pieces(ledger, id)
  local items = {}
  while ledger:get(piece(id, #items + 1)) do
    items[#items + 1] = piece(id, #items + 1)
  end
  return items
end

local function stored_seen(ledger, id)
  return list.join(pieces(ledger, id), "", function(item)
    return ledger:get(item).rows
  end)
end

---@param id string
---@return string seen the fingerprints of the table's window
function Marks:seen(id)
  local seen, mark = stored_seen(self.ledger, id), self:get(id)
  if #seen == mark.remembered * Marks.DIGITS_PER_ROW then return seen end
  failure.refuse(("the mark of %s is damaged"):format(mark.name), "have all its rows read again with --restart")
end

---Adds to the changes of a ledger those that store a mark in it.
---@param changes table<string, table|false>
---@param ledger Ledger
---@param id string
---@param mark Mark
---@param seen string the fingerprints
function Marks.store(changes, ledger, id, mark, seen)
  changes["mark:" .. id] = mark
  for _, item in ipairs(pieces(ledger, id)) do
    changes[item] = false
  end
  for first = 1, #seen, PIECE_BYTES do
    changes[piece(id, first // PIECE_BYTES + 1)] = { rows = seen:sub(first, first + PIECE_BYTES - 1) }
  end
end

---Records the run that holds the marks, unless it is there.
---@param job Job
function Marks:begin(job)
  job.context.wrote = true
  if self.ledger.record then return end
  local record = { command = Marks.COMMAND, source = job.source.display, claims = { self.claim } }
  local failed = failure.catch(self.ledger.begin, self.ledger, record, {})
  if failed and failed.kind ~= "conflict" then error(failed, 0) end
  if not failed then return end
  job.target:unlock(job.control, "ledger")
  self.ledger = find(job).ledger -- a sync of other tables was first
end

---Takes over the marks that a finished copy has kept, and ends that run, at one stroke.
---@param job Job
---@param copy Ledger
---@param marks table<string, Mark> by their tables' ids
function Marks:inherit(job, copy, marks)
  if not copy.fresh then read_fingerprints(copy) end
  self:begin(job)
  local changes = {}
  for id, mark in pairs(marks) do
    Marks.store(changes, self.ledger, id, mark, stored_seen(copy, id))
  end
  self.ledger:put(changes, job.target:ledger_delete(copy.run))
end

---Has the next sync of some tables read all their rows.
---@param ids string[]
function Marks:clear(ids)
  local changes = {}
  for _, id in ipairs(ids) do
    local mark = self:get(id)
    if mark and not mark.cleared then
      local kept = {
        version = mark.version,
        name = mark.name,
        runs = mark.runs,
        history = mark.history,
        clock = mark.clock,
        cleared = true,
      }
      Marks.store(changes, self.ledger, id, kept, "")
    end
  end
  if next(changes) then self.ledger:put(changes) end
end

---Locks all the marks, and reads them again.
function Marks:lock_all()
  local ledger = self.ledger
  lock(ledger.target, ledger.connection, self.claim, self:ids())
  self.ledger = Ledger.find(ledger.target, ledger.connection, { self.claim })
end

---Keeps syncs away from the tables that another command is about to write, and clears the marks that it
---outdates.
---@param job Job
---@param mappings Mapping[]
function Marks.yield(job, mappings)
  local marks = find(job)
  local marked = list.filter(mappings, function(mapping)
    return marks:get(mapping.id) and mapping.action ~= "skip"
  end)
  if #marked == 0 then return end
  marks = Marks.open(job, marked)
  marks:clear(list.map(marked, function(mapping)
    return (mapping.action ~= "compare" or marks:get(mapping.id).appends) and mapping.id
  end))
end

return Marks
