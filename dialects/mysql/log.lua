-- The binary log of MySQL and MariaDB, in row format. Nothing is created in the source.
local Capture = require "migrate.dialect.capture"
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local setup = require "dialects.mysql.log_setup"
local statements = require "dialects.mysql.log_statements"
local values = require "dialects.mysql.log_values"

local Log = { obstacles = setup.obstacles }

-- Under both of the names that each has had. Heartbeats are in nanoseconds.
local REPLICA_SESSION = [[SET @master_binlog_checksum = @@global.binlog_checksum, @mariadb_slave_capability = 4,
  @source_binlog_checksum = @@global.binlog_checksum, @master_heartbeat_period = 100000000,
  @source_heartbeat_period = 100000000]]

local function variable(self, name)
  self.variables = self.variables or setup.variables(self.connection)
  return self.variables[name]
end

-- From 9.6 on, MySQL has foreign keys act above the storage engine, and logs what they do.
function Log:hides_cascades()
  return variable(self, "innodb_native_foreign_keys") ~= "OFF"
end

function Log:show(position)
  local base = (variable(self, "log_bin_basename") or ""):match "[^/\\]*$"
  return ("%s.%06d:%d"):format(base, position >> 32, position & 0xFFFFFFFF)
end

---The log, read as far as the event that describes its file, and that file's stamp.
local function dump(self, file, position)
  local replica = self.source:connect "read"
  replica:execute(REPLICA_SESSION)
  local log = core.log(replica, {
    file = file,
    server_id = tostring(tonumber(core.hash(self.name):sub(1, 7), 16) | 1 << 30), -- no two replicas may share one
    checksums = variable(self, "binlog_checksum") ~= "NONE" and "yes" or nil,
  }, position)
  local nothing <close> = core.journal()
  while true do
    local place, failed = log:read(nothing, function() end, 0)
    if failed then
      log:close()
      error(failed, 0)
    end
    if place.stamp ~= 0 then return log, place.stamp end
  end
end

---@param file string empty for the first
---@param position integer
---@return integer
function Log:stamp(file, position)
  local log <close>, stamp = dump(self, file, position)
  return log and stamp
end

-- MariaDB knows the position of a snapshot. MySQL only knows where the log ends, while nothing can commit.
function Log:snapshot(connection, tables, count)
  local source, file, offset = self.source, nil, nil
  local function note_end()
    file, offset = table.unpack(self.connection:execute(setup.status(source))[1], 1, 2)
  end
  local readers = source:snapshot(connection, tables, count, source.flavor == "mysql" and note_end or nil)
  for _, row in
    ipairs(source.flavor == "mariadb" and connection:execute "SHOW STATUS LIKE 'binlog_snapshot_%'" or {})
  do
    file, offset = row[1]:find "file" and row[2] or file, row[1]:find "position" and row[2] or offset
  end
  if not file then failure.raise("conflict", "the source's writers could not be paused for a moment") end
  if source.unguarded[1] then
    failure.raise("conflict", source.unguarded[1].name .. " has no transactions, and LOCK TABLES failed on it")
  end
  local position = setup.position(file, offset)
  self.start = { position = position, stamp = self:stamp(file, position) }
  return readers
end

local function layout_of(relation)
  return {
    columns = list.map(relation.columns, function(column)
      return { name = column.name, native_type = column.native_type, type = column.type, charset = column.charset }
    end),
    hidden = list.sum(relation.indexes, function(index)
      local hashed = index.unique and index.definition:find "USING HASH"
      return #list.pluck(index.parts, "expression") + (hashed and 1 or 0)
    end),
  }
end

function Log:layouts(relations)
  self.source:list(self.connection)
  local catalog = self.source:catalog(self.connection, relations)
  return list.map(relations, function(relation)
    local found = list.named(catalog.tables, relation.name)
    return found and layout_of(found) or { columns = {}, gone = true }
  end)
end

function Log:head()
  return setup.position(table.unpack(self.connection:execute(setup.status(self.source))[1], 1, 2))
end

function Log:backlog(position)
  return list.sum(self.connection:execute "SHOW BINARY LOGS", function(file)
    local start = setup.position(file[1], 0)
    return start + (1 << 32) > position and tonumber(file[2]) - math.max(0, position - start)
  end)
end

local function fold(self, name)
  return self.source.traits.folds_tables and name:lower() or name
end

local function find_file(self, position)
  if variable(self, "log_bin") ~= "ON" then self:lost "the binary log has been turned off" end
  local file = list.find(self.connection:execute "SHOW BINARY LOGS", function(row)
    return setup.position(row[1], 0) >> 32 == position >> 32
      and tonumber(row[2]) >= position & 0xFFFFFFFF
  end)
  return file and file[1]
    or self:lost(("the binary log no longer has %s; it was purged or reset"):format(self:show(position)))
end

-- The rows of an XA transaction are logged when it is prepared, so a bookmark reaches back to the oldest that
-- is undecided, and what lies between is read again for those alone.
function Log:open(bookmark, tables)
  local start, by_name = bookmark.back or bookmark, {}
  self.tables, self.words, self.prepared, self.savepoints = tables, {}, {}, {}
  self.applied = bookmark.position
  for _, followed in ipairs(tables) do
    by_name[fold(self, self.source.database .. "\0" .. followed.source.name)] = followed
  end
  function self.find(database, name)
    return by_name[fold(self, database .. "\0" .. name)]
  end
  local log, stamp = dump(self, find_file(self, start.position), start.position)
  if stamp ~= start.stamp then
    self:lost(
      ("%s is of another log; the server was reset, restored or replaced"):format(self:show(start.position))
    )
  end
  local skipped <close> = core.journal()
  local position = start.position
  while position < bookmark.position do
    local place, failed = log:read(skipped, function(event)
      return self:listen(event, skipped)
    end, 1, bookmark.position)
    if failed then error(failed, 0) end
    skipped:rewind(0)
    position = place.position
  end
  return log
end

function Log:bookmark(place)
  local back
  for _, prepared in pairs(self.prepared) do
    back = (not back or prepared.position < back.position)
        and { position = prepared.position, stamp = prepared.stamp }
      or back
  end
  return { position = place.position, stamp = place.stamp, back = back }
end

local function bind(self, event)
  local followed = self.find(event.database, event.name)
  if not followed then return nil end
  if not values.match(followed.layout, event.types) then
    if event.position < self.applied then return nil end -- no undecided transaction has touched what was altered
    failure.raise(
      "other",
      ("at %s, the rows of %s do not have the columns that are known"):format(
        self:show(event.position),
        followed.name
      ),
      Capture.RESTART
    )
  end
  local fields = {}
  for i = 1, #event.types do
    local stored = followed.layout.columns[i]
    local slot = stored and followed.slots[stored.name]
    fields[i] = slot and list.merge(values.field(self, stored, followed.logged[slot]), { slot = slot }) or {}
  end
  return { number = followed.number, width = #followed.logged, fields = fields }
end

local function prepare(self, event, journal)
  local changes = core.journal()
  changes:append(journal, event.settled)
  journal:rewind(event.settled)
  self.prepared[event.xid] = { position = event.position, stamp = event.stamp, changes = changes }
end

local function decide(self, event, journal, decision, xid)
  local prepared = self.prepared[xid]
  if not prepared and decision == "COMMIT" and event.position >= self.applied then
    self:stop_unless_accepted(
      self:show(event.position),
      ("the XA transaction %s was prepared before the copy and has now committed, so its rows are unknown"):format(
        xid
      )
    )
  end
  if prepared and decision == "COMMIT" then journal:append(prepared.changes, 0) end
  if prepared then prepared.changes:close() end
  self.prepared[xid] = nil
end

---Handles a statement that ends or undoes work, and tells whether it was one.
local function control(self, event, journal)
  local text = event.text
  local decision, xid = text:match "^XA (%u+) (X'%x*',X'%x*',%-?%d+)$"
  local set, undone = text:match "^SAVEPOINT (.+)$", text:match "^ROLLBACK TO (.+)$"
  if set then
    self.savepoints = self.savepoints[0] == event.position and self.savepoints or { [0] = event.position }
    self.savepoints[set:lower()] = journal:size()
  elseif undone or text == "ROLLBACK" then
    journal:rewind(undone and assert(self.savepoints[undone:lower()], "the log lacks a savepoint") or event.settled)
  elseif decision and decision ~= "END" then
    decide(self, event, journal, decision, xid:lower():gsub("x", "X"))
  end
  return set or undone or decision or text == "ROLLBACK"
end

---The layout after an ALTER that only adds columns; nil if the catalog no longer tells what they were.
local function widened(self, followed, added)
  local now, columns = self:layouts({ followed.source })[1], list.extend({}, followed.layout.columns)
  for _, wanted in ipairs(added) do
    local column = lookup.column(now, wanted.name)
    if not column or values.obstacle(column) then return nil end
    if not list.named(columns, column.name) then
      local previous = wanted.after and lookup.column({ columns = columns }, wanted.after)
      local place = wanted.first and 0 or previous and select(2, list.named(columns, previous.name)) or #columns
      table.insert(columns, place + 1, column)
    end
  end
  return list.merge(followed.layout, { columns = columns })
end

local function follow_change(self, event, meaning)
  local id, first = self:show(event.position), meaning.tables[1]
  if meaning.kind == "add" and first.layout.changed_at ~= event.position then
    local layout = widened(self, first, meaning.columns)
    if layout and #layout.columns == #first.layout.columns then return end
    if layout then self:reshape(first, list.merge(layout, { changed_at = event.position }), false) end
  end
  local pending = list.find(meaning.tables, function(followed)
    return followed.layout.changed_at ~= event.position
  end)
  if not pending then return end
  -- Only the start of a write is shown, as the rest may hold secrets.
  local text = meaning.kind == "write" and event.text:match "^[^'\"]*" or event.text
  local what = meaning.kind == "write" and "a session logged a statement in place of its rows (binlog_format)"
    or pending.name .. " has changed in the source"
  self:stop_unless_accepted(id, ("at %s, %s: %s"):format(id, what, text:sub(1, 300)))
  if meaning.kind == "write" then return end
  local layout = meaning.kind == "drop" and { columns = {}, gone = true } or self:layouts({ pending.source })[1]
  self:reshape(pending, list.merge(layout, { changed_at = event.position }), true)
end

-- A longer statement is no DDL, and its hexadecimal might not fit a packet.
local CONVERTED_BYTES = 1 << 20

---A statement is logged in the character set of its client, names and all.
local function as_utf8(self, text, collation)
  if #text > CONVERTED_BYTES or not text:find "[\128-\255]" then return text end
  local query = "SELECT CHARACTER_SET_NAME FROM information_schema.COLLATIONS WHERE ID = %d"
  local charset = (self.connection:execute(query:format(collation))[1] or { "binary" })[1]
  if charset == "binary" or charset:find "^utf8" then return text end
  local conversion = "SELECT CONVERT(CONVERT(%s USING %s) USING utf8mb4)"
  return self.connection:execute(conversion:format(self.source:quote_bytes(text), charset))[1][1] or text
end

function Log:listen(event, journal)
  if event.event == "table" then return bind(self, event) end
  if event.event == "prepare" then return prepare(self, event, journal) end
  if control(self, event, journal) or event.position < self.applied then return nil end
  event.text = as_utf8(self, event.text, event.collation)
  local meaning = statements.read(event.text, event.database, self.source, self.tables, self.find)
  if meaning and meaning.kind == "truncate" then
    journal:add_truncate(meaning.tables[1].number, event.position)
  elseif meaning then
    follow_change(self, event, meaning)
  end
end

function Log:literal(column, value)
  return values.literal(self.source, column, value)
end

return Capture:extend(Log)
