-- One point in time for all readers. SQL Server cannot hand a snapshot from one session to another, so the
-- readers agree by way of shared table locks: for a moment under snapshot isolation, and otherwise to the
-- end.
local failure = require "migrate.failure"
local list = require "migrate.list"

---@class Mssql
local Mssql = {}

-- How long writers may be kept waiting behind a lock that is only wanted for more readers.
local PATIENCE = "SET LOCK_TIMEOUT 2000"
local NO_HURRY = "SET LOCK_TIMEOUT -1"

local VEILS = {
  policy = {
    "a row-level security policy may hide some of its rows",
    "turn the policy off, or copy the rows that this login sees with --query",
  },
  memory = {
    "it is memory-optimized, and so cannot be read at the same moment as other tables",
    "leave it out with --exclude, or make the database READ_ONLY while it is copied",
  },
  mask = { "it has masked columns", "GRANT UNMASK to this login" },
  encryption = {
    "it has Always Encrypted columns, which only the application can read",
    "leave it out with --exclude, or copy its other columns with --query",
  },
}

local function refuse_veiled(self, connection, tables)
  local rows = self:ask(connection, "veiled")
  if not rows[1] then return end
  local _, listed = self:list(connection)
  local wanted = list.set(list.map(tables, function(item)
    return self:qualify(item)
  end))
  for _, row in ipairs(rows) do
    local item = listed[row.object_id]
    if item and wanted[self:qualify(item)] and not (row.cause == "memory" and self.read_only) then
      failure.refuse(
        ("%s cannot be copied as it is: %s"):format(self:label(item), VEILS[row.cause][1]),
        VEILS[row.cause][2]
      )
    end
  end
end

local function touch(self, item)
  return "SELECT TOP (1) 1 FROM " .. self:qualify(item)
end

local function locking(self, tables)
  local locks = list.map(tables, function(item)
    return touch(self, item) .. " WITH (TABLOCK, HOLDLOCK)"
  end)
  return list.extend(self:begin(), locks)
end

---The first reader, and those of the others that see what it sees. The rest are closed.
---@param first Connection
---@param others Connection[]
---@param agrees fun(reader: Connection): any
---@return Connection[]
function Mssql:keep_readers(first, others, agrees)
  local readers = { first }
  for _, reader in ipairs(others) do
    if agrees(reader) then
      table.insert(readers, reader)
    else
      reader:close()
    end
  end
  return readers
end

---Whether the shared locks of all the tables came without a long wait. If not, none is kept.
local function try_locks(self, connection, tables)
  local failed = failure.catch(connection.execute, connection, list.extend({ PATIENCE }, locking(self, tables)))
  if failed and failed.kind ~= "conflict" then error(failed, 0) end
  connection:execute(list.extend({ NO_HURRY }, failed and self:rollback()))
  return not failed
end

local function under_snapshots(self, connection, tables, others)
  local guard <close> = others[1] and self:connect_more("read", 1)[1] or nil
  local locked = guard and try_locks(self, guard, tables)
  local readers = self:keep_readers(connection, others, function()
    return locked
  end)
  for _, reader in ipairs(readers) do
    -- A snapshot dates from its transaction's first read.
    reader:execute {
      "SET TRANSACTION ISOLATION LEVEL SNAPSHOT",
      "BEGIN TRANSACTION",
      tables[1] and touch(self, tables[1]),
    }
  end
  if locked then guard:execute(self:rollback()) end -- fails if the guard was lost, and its locks with it
  return readers
end

local function under_locks(self, connection, tables, others)
  connection:execute(list.extend({ "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE" }, locking(self, tables)))
  return self:keep_readers(connection, others, function(reader)
    return try_locks(self, reader, tables)
  end)
end

---@param connection Connection
---@param wanted Listed[]
---@param count integer
---@return Connection[]
function Mssql:start_readers(connection, wanted, count)
  if self.read_only then return list.extend({ connection }, self:connect_more("read", count - 1)) end
  local tables = list.filter(wanted, function(item)
    return item.kind == "table"
  end)
  -- A view or a query may read tables that nobody has locked.
  local others = tables[1] and #tables == #wanted and self:connect_more("read", count - 1) or {}
  return (self.snapshots and under_snapshots or under_locks)(self, connection, tables, others)
end

function Mssql:snapshot(connection, wanted, count)
  refuse_veiled(self, connection, wanted)
  return self:start_readers(connection, wanted, count)
end

return Mssql
