-- A run's record in the target. docs/guarantees.md describes the format.
--
-- Each run claims its target tables. Runs with no table in common may share a target at the same time: a
-- short lock guards the claims and the ledger's own table, and each run holds a lock of its own while it
-- lives.
local core = require "migrate.core"
local failure = require "migrate.failure"
local json = require "migrate.json"
local list = require "migrate.list"

---The item `run`.
---@class Record
---@field version integer
---@field command string
---@field source string
---@field started string
---@field claims string[] the ids of its mappings

---@class Ledger
---@field target Dialect
---@field connection Connection
---@field run string
---@field items table<string, table>
---@field fresh? boolean it began in this attempt
---@field record? Record nil until the run has begun
local Ledger = {}
Ledger.__index = Ledger

local VERSION = 1

-- The server needs a moment to notice that a killed run's connection is gone.
local PATIENCE_SECONDS = 3

-- Well within any server's largest packet.
local BYTES_PER_ROUND_TRIP = 1024 * 1024

local function new(target, connection, run)
  return setmetatable({ target = target, connection = connection, run = run, items = {} }, Ledger)
end

---The runs that a target has recorded.
---@param target Dialect
---@param connection Connection
---@return Ledger[] runs
---@return boolean exists whether it has a ledger at all
function Ledger.all(target, connection)
  local entries, by_run = target:ledger_read(connection), {}
  for _, entry in ipairs(entries or {}) do
    by_run[entry.run] = by_run[entry.run] or new(target, connection, entry.run)
    by_run[entry.run].items[entry.item] = failure.within("the ledger is damaged", json.decode, entry.value)
  end
  return list.map(list.keys(by_run), function(run)
    local ledger = by_run[run]
    ledger.record = ledger.items.run
    if ledger.record and ledger.record.version ~= VERSION then
      failure.refuse(
        ("the ledger in %s is of version %s, which this program does not know"):format(
          target.display,
          ledger.record.version
        ),
        "go on with the release that wrote it, or a later one"
      )
    end
    return ledger.record and ledger
  end),
    entries ~= nil
end

local function acquire(target, connection, name, patience_seconds)
  local deadline = core.clock() + patience_seconds
  while not target:lock(connection, name) do
    if core.clock() > deadline then
      failure.raise(
        "unavailable",
        ("another run is writing to these tables in %s"):format(target.display),
        "wait until it ends, or stop it"
      )
    end
    core.sleep(0.05)
  end
end

local function guarded(self, action)
  acquire(self.target, self.connection, "ledger", self.target.traits.single_writer and PATIENCE_SECONDS or 60)
  action()
  self.target:unlock(self.connection, "ledger")
end

local function overlapping(runs, claims)
  local claimed = list.set(claims)
  return list.find(runs, function(ledger)
    return list.find(ledger.record.claims, function(id)
      return claimed[id]
    end)
  end)
end

---The recorded run that claims any of these, or else a run that has not begun. Takes no lock.
---@param target Dialect
---@param connection Connection
---@param claims string[]
---@return Ledger
function Ledger.find(target, connection, claims)
  local runs = Ledger.all(target, connection)
  local run = core.hash(table.concat(list.keys(list.set(claims))))
  return overlapping(runs, claims)
    or list.find(runs, function(ledger)
      return ledger.run == run
    end)
    or new(target, connection, run)
end

local function lock_name(self, item)
  return item and core.hash(self.run .. item) or self.run
end

---Takes the lock of the run or of one of its items, which lasts as long as the connection.
---@param item? string
---@param patience_seconds? number
function Ledger:hold(item, patience_seconds)
  acquire(self.target, self.connection, lock_name(self, item), patience_seconds or PATIENCE_SECONDS)
end

---Takes the locks of several items, which are mostly free.
---@param items string[]
function Ledger:hold_each(items)
  local names = list.map(items, function(item)
    return lock_name(self, item)
  end)
  for _, name in ipairs(self.target:lock_each(self.connection, names)) do
    acquire(self.target, self.connection, name, PATIENCE_SECONDS)
  end
end

---@param item? string
function Ledger:let_go(item)
  self.target:unlock(self.connection, lock_name(self, item))
end

-- The workers of a split copy hold locks of their own, and the run's only while they enrol.
local function await_workers(self)
  for _, item in ipairs(self:named "worker:") do
    self:hold(item)
    self:let_go(item)
  end
end

---Has the run to itself for as long as the connection lasts.
function Ledger:lock()
  self:hold()
  await_workers(self)
end

---Finds a run, and takes its lock.
---@param target Dialect
---@param connection Connection
---@param claims string[]
---@return Ledger
function Ledger.open(target, connection, claims)
  if target.traits.single_writer then acquire(target, connection, "ledger", PATIENCE_SECONDS) end
  local seen = Ledger.find(target, connection, claims)
  seen:hold()
  local ledger = Ledger.find(target, connection, claims)
  if ledger.run ~= seen.run then ledger:hold() end
  await_workers(ledger)
  return ledger
end

---@param item string
---@return table?
function Ledger:get(item)
  return self.items[item]
end

---The names of the items that start with a prefix.
---@param prefix string
---@return string[]
function Ledger:named(prefix)
  local names = {}
  for item in pairs(self.items) do
    names[#names + 1] = item:sub(1, #prefix) == prefix and item or nil
  end
  return names
end

---Commits the open transaction with changes to the run's items.
---@param connection Connection
---@param changes table<string, table|false> false removes an item
---@param statements? string[] to run first, in the same round trip
function Ledger:commit(connection, changes, statements)
  local entries, bytes, items = {}, 0, list.keys(changes)
  local removed = list.filter(items, function(item)
    return self.items[item]
  end)
  statements = list.extend({}, statements, removed[1] and self.target:ledger_delete(self.run, removed))
  for _, item in ipairs(items) do
    local value = changes[item] and json.encode(changes[item])
    entries[#entries + 1] = value and { run = self.run, item = item, value = value } or nil
    bytes = bytes + #(value or "")
    if bytes > BYTES_PER_ROUND_TRIP then
      connection:execute(list.extend(statements, self.target:ledger_insert(entries)))
      entries, bytes, statements = {}, 0, {}
    end
  end
  connection:execute(
    list.extend(statements, entries[1] and self.target:ledger_insert(entries), self.target:commit())
  )
  for item, value in pairs(changes) do
    self.items[item] = value or nil
  end
end

---Changes items in a transaction of their own.
---@param changes table<string, table|false>
---@param statements? string[] to run in it as well
function Ledger:put(changes, statements)
  self:commit(self.connection, changes, list.extend({}, self.target:begin(), statements))
end

---Stores changed fields of the record.
---@param fields table
function Ledger:update(fields)
  self.record = list.merge(self.record, fields)
  self:put { run = self.record }
end

---Begins a new run.
---@param record table all of a Record but its version and start
---@param items table<string, table>
function Ledger:begin(record, items)
  guarded(self, function()
    local runs, exists = Ledger.all(self.target, self.connection)
    if overlapping(runs, record.claims) then
      failure.raise("conflict", "another run has just claimed these tables")
    end
    local failed = not exists
      and failure.catch(self.connection.execute, self.connection, self.target:ledger_create())
    if failed then
      failure.raise(
        failed.kind,
        ("cannot create a table in %s: %s"):format(self.target.display, failed.message),
        failed.kind == "other"
            and "grant this account the right to; even a run that only fills tables keeps a ledger"
          or nil
      )
    end
    record = list.merge(record, { version = VERSION, started = os.date "!%Y-%m-%d %H:%M:%S UTC" })
    self:put(list.merge(items, { run = record }))
    self.record, self.fresh = record, true
  end)
end

---Removes the run, and the ledger's table if no other run is in it.
---@param runs? string[] all that are to go at the same stroke
function Ledger:remove(runs)
  runs = runs or { self.run }
  guarded(self, function()
    local recorded, leaving = self.target:ledger_runs(self.connection), list.set(runs)
    local shared = list.find(recorded or {}, function(run)
      return not leaving[run]
    end)
    local statements = list.extend({}, self.target:begin(), not shared and self.target:ledger_drop() or nil)
    for _, run in ipairs(shared and runs or {}) do
      list.extend(statements, self.target:ledger_delete(run))
    end
    if recorded then self.connection:execute(list.extend(statements, self.target:commit())) end
    self.items, self.record = {}, nil
  end)
end

return Ledger
