-- PostgreSQL's change log: a publication and a logical replication slot, both under the capture's name.
local Capture = require "migrate.dialect.capture"
local core = require "migrate.core"
local failure = require "migrate.failure"
local json = require "migrate.json"
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local shapes = require "dialects.postgresql.log_shapes"

local Log = { holds_log = true, shapes = {} }

local SERVER = [[
SELECT current_setting('wal_level') AS wal_level, current_setting('max_wal_senders')::int AS senders,
  (SELECT count(*) FROM pg_stat_replication) AS busy_senders, current_setting('max_replication_slots')::int AS slots,
  (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> %s) AS busy_slots, pg_is_in_recovery() AS standby,
  rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication'
    AND pg_has_role(r.oid, 'MEMBER')) AS replicates,
  has_database_privilege(current_database(), 'CREATE') AS creates, quote_ident(rolname) AS role,
  quote_ident(current_database()) AS database
FROM pg_roles WHERE rolname = current_user]]

local function server_obstacles(self, add)
  local server = self.connection:execute(SERVER:format(self.source:quote_text(self.name)))[1]
  local function setting(problem, name, value)
    add(problem, ("ALTER SYSTEM SET %s = %s; then restart the server"):format(name, value))
  end
  if self.source.version < 130000 then add("the server is older than PostgreSQL 13", "upgrade it, or use copy") end
  if server.standby == "t" then add("the server is a standby", "follow its primary") end
  if server.wal_level ~= "logical" then setting("wal_level is " .. server.wal_level, "wal_level", "logical") end
  if server.senders - server.busy_senders < 1 then
    setting("no WAL sender is free", "max_wal_senders", tonumber(server.senders) + 2)
  end
  if server.slots - server.busy_slots < 2 then
    setting("two replication slots must be free", "max_replication_slots", tonumber(server.slots) + 2)
  end
  if server.replicates == "f" then
    add("the account may not replicate", ("ALTER ROLE %s REPLICATION;"):format(server.role))
  end
  if server.creates == "f" then
    add(
      "the account may not create a publication",
      ("GRANT CREATE ON DATABASE %s TO %s;"):format(server.database, server.role)
    )
  end
  return server
end

---The columns of a table's replica identity, if all its partitions have the same and they are selected.
local function identity_of(relation, layout)
  local names = (layout.leaves[1] or {}).key or list.pluck(relation.key or {}, "name")
  local other = list.find(layout.leaves, function(leaf)
    return leaf.identity == "n" or json.encode(list.set(leaf.key or {})) ~= json.encode(list.set(names))
  end)
  return not other and names[1] and lookup.stored(relation, names) or nil
end

---"s" for a stored generated column, "v" for a virtual one.
local function generation(column)
  return column.rules:match "^%S+ %S* ([sv]) "
end

function Log:obstacles(relations)
  local found = {}
  local function add(problem, remedy)
    found[#found + 1] = { problem = problem, remedy = remedy }
  end
  local role = server_obstacles(self, add).role
  self.shapes = {}
  for i, layout in ipairs(shapes.read(self, relations)) do
    self.shapes[self.source:qualify(relations[i])] = layout
    local identity = identity_of(relations[i], layout)
    local virtual = list.find(layout.columns, function(column)
      return generation(column) == "v"
    end)
    for _, leaf in ipairs(layout.leaves) do
      local function alter(problem, action)
        add(leaf.name .. " " .. problem, ("ALTER TABLE %s %s;"):format(leaf.name, action))
      end
      if not leaf.logged then alter("is not logged", "SET LOGGED") end
      if not leaf.owned then alter("can only be published by its owner", "OWNER TO " .. role) end
      if virtual and (leaf.identity == "f" or not identity) then
        add(
          leaf.name .. " has a virtual column; publishing its whole rows would break its updates",
          "give it a primary key and REPLICA IDENTITY DEFAULT, or leave it out with --exclude"
        )
      elseif not identity and leaf.identity ~= "f" then
        alter("has no key that the log would carry; publishing it would break its updates", "REPLICA IDENTITY FULL")
      end
    end
  end
  return found
end

-- A deferred key may be held by two rows for a while, and so tells none apart.
function Log:key(relation)
  local layout = self.shapes[self.source:qualify(relation)] or shapes.read(self, { relation })[1]
  return identity_of(relation, layout) or not relation.key_is_unique and relation.key or nil
end

function Log:has_old_rows(layout)
  return not list.find(layout.leaves, function(leaf)
    return leaf.identity ~= "f"
  end)
end

function Log:stand_in(column)
  return column.generated and ("CAST(%s AS %s)"):format(column.generated.expression, column.native_type)
end

-- The rows that were there have the default that the column was added with, which need not be today's.
local FILLED = [[
SELECT bool_and((attmissingval::text::text[])[1] IS NOT DISTINCT FROM %s) FROM pg_attribute
WHERE attname = %s AND attrelid IN (%s)]]

function Log:has_filled_with_default(column, layout, before)
  local default = column.default and ("format('%%s', CAST(%s AS %s))"):format(column.default, column.native_type)
  local leaves = table.concat(list.extend({ 0 }, list.pluck(before.leaves, "oid")), ", ")
  local query = FILLED:format(default or "NULL", self.source:quote_text(column.name), leaves)
  return not (layout.reworked and not default) and self.connection:execute(query)[1][1] ~= "f"
end

local function connect_as_replica(self)
  local source = self.source
  local replica = source:extend {
    parameters = function()
      return list.merge(source:parameters "read", { replication = "database" })
    end,
  }
  return replica:connect "read"
end

local function on_slot(self, select_list)
  return ("SELECT %s FROM pg_replication_slots WHERE slot_name = %s AND database = current_database()"):format(
    select_list,
    self.source:quote_text(self.name)
  )
end

---The sender of a run that was killed lives on until it notices.
local function await_slot(self)
  local deadline = core.clock() + 5
  while true do
    local slot = self.connection:execute(on_slot(self, "*, confirmed_flush_lsn - '0/0' AS confirmed"))[1]
    if not slot or slot.active == "f" then return slot end
    if core.clock() > deadline then
      failure.raise("conflict", ("the slot %s is in use by process %s"):format(self.name, slot.active_pid))
    end
    core.sleep(0.05)
  end
end

local function write(self, statements)
  return self.connection:execute(
    list.extend({ "BEGIN READ WRITE", "SET LOCAL synchronous_commit = local" }, statements, { "COMMIT" })
  )
end

function Log:discard()
  if await_slot(self) then self.connection:execute(on_slot(self, "pg_drop_replication_slot(slot_name)")) end
  write(self, { "DROP PUBLICATION IF EXISTS " .. self.source:quote_name(self.name) })
end

---A partition is published with its root, but only its own entry keeps it from being set to UNLOGGED.
local function members(self)
  local names = {}
  for name, layout in pairs(self.shapes) do
    list.extend(names, { name }, list.pluck(layout.leaves, "name"))
  end
  return table.concat(names, ", ONLY ")
end

-- The slot is a temporary one until the target has a record of it, so that none is ever left behind unknown.
function Log:snapshot(connection, _, count)
  local source, names = self.source, list.keys(self.shapes)
  self:discard()
  write(self, {
    list.words(
      ("CREATE PUBLICATION %s FOR TABLE ONLY %s"):format(source:quote_name(self.name), members(self)),
      -- From version 18, an update fails if a column of the replica identity is not published.
      source.version >= 180000 and "WITH (publish_generated_columns = stored)"
    ),
  })
  for _, layout in pairs(self.shapes) do
    layout.republished = nil -- that was of the one before
  end
  self.founder = connect_as_replica(self)
  self.passing_slot = self.name .. "_" .. self.founder:execute("SELECT pg_backend_pid()")[1][1]
  local slot = self.founder:execute(
    ("CREATE_REPLICATION_SLOT %s TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT"):format(self.passing_slot)
  )[1]
  local readers = list.extend({ connection }, source:connect_more("read", count - 1))
  source:import_snapshot(slot.snapshot_name, readers)
  connection:execute(("LOCK %s IN ACCESS SHARE MODE"):format(table.concat(names, ", ")))
  local high, low = slot.consistent_point:match "^(%x+)/(%x+)$"
  self.start = {
    position = tonumber(high, 16) << 32 | tonumber(low, 16),
    system = self.founder:execute("IDENTIFY_SYSTEM")[1].systemid,
  }
  return readers
end

function Log:keep()
  local founder <close> = self.founder
  local copy = "SELECT pg_copy_logical_replication_slot(%s, false)"
  self.connection:execute(copy:format(self.source:quote_texts { self.passing_slot, self.name }))
  founder:execute("DROP_REPLICATION_SLOT " .. self.passing_slot)
end

function Log:layouts(relations)
  return list.map(relations, function(relation)
    return self.shapes[self.source:qualify(relation)]
      or failure.raise("conflict", self.source:label(relation) .. " was created just now")
  end)
end

function Log:show(position)
  return ("%X/%X"):format(position >> 32, position & 0xFFFFFFFF)
end

local function check_slot(self, position)
  local slot, name = await_slot(self), "the replication slot " .. self.name
  if not slot then self:lost(name .. " is gone, as after a restore or a failover") end
  if slot.wal_status == "lost" or slot.invalidation_reason then
    self:lost("the server has given up the WAL of " .. name)
  end
  if tonumber(slot.confirmed) > position then
    self:lost(("%s is at %s, past the target's %s"):format(name, slot.confirmed_flush_lsn, self:show(position)))
  end
  if self:backlog(position) < 0 then self:lost "the server's log ends before the target's position" end
end

function Log:open(bookmark, all)
  local replica, start = connect_as_replica(self), "START_REPLICATION SLOT %s LOGICAL %s (%s)"
  if replica:execute("IDENTIFY_SYSTEM")[1].systemid ~= bookmark.system then self:lost "this is another server" end
  check_slot(self, bookmark.position)
  self.tables, self.system, self.leaves = all, bookmark.system, {}
  for _, followed in ipairs(all) do
    for _, leaf in ipairs(followed.layout.leaves) do
      self.leaves[leaf.oid] = followed
    end
  end
  -- A batch may take any time to apply. With 0, for no limit, the sender would poll for a reply after each message.
  replica:execute "SET wal_sender_timeout = '24d'"
  -- Money inside another value must be spelled as the copy spells it.
  if all[1] and all[1].source.target.like then replica:execute "SET lc_monetary = 'C'" end
  local options = "proto_version '1', publication_names " .. self.source:quote_text(self.name)
  return core.log(
    replica,
    { start = start:format(self.name, self:show(bookmark.position), options) },
    bookmark.position
  )
end

function Log:bookmark(place)
  return { position = place.position, system = self.system }
end

-- What was committed without waiting is not read until something flushes it.
function Log:head()
  return tonumber(write(self, { "SELECT pg_logical_emit_message(true, 'migrate', '') - '0/0'" })[1][1]) + 1
end

function Log:backlog(position)
  return tonumber(self.connection:execute("SELECT pg_current_wal_insert_lsn() - '0/0'")[1][1]) - position
end

local function describe(followed, change)
  return ("%s has changed in the source: %s"):format(followed.name, change)
end

local function react(self, followed, layout)
  local change = shapes.change(self, followed.layout, layout)
  if change then
    local id = core.hash(followed.name .. change .. shapes.fingerprint(layout)):sub(1, 8)
    self:stop_unless_accepted(id, describe(followed, change))
  end
  layout.since, layout.gone = self:head(), not layout.oid or nil
  layout.reworked = followed.entry.unfilled and followed.layout.reworked or shapes.is_reworked(followed.layout, layout)
  if change and layout.oid and layout.leaves[1] and not layout.leaves[1].published then
    self:lost(("%s is not in the publication %s"):format(followed.name, self.name))
  end
  self:reshape(followed, layout, change ~= nil)
end

function Log:inspect()
  for i, layout in ipairs(shapes.read(self, list.pluck(self.tables, "source"))) do
    local followed = self.tables[i]
    local old = followed.layout
    local change = shapes.change(self, old, layout)
    if change or #layout.columns > #old.columns or #layout.leaves > #old.leaves then
      return function()
        react(self, followed, layout)
      end, change and describe(followed, change)
    end
    old.file, old.columns, old.leaves, old.types = layout.file, layout.columns, layout.leaves, layout.types
  end
end

local function field_of(self, followed, name)
  local slot = followed.slots[name]
  if not slot then return {} end
  local column = followed.logged[slot]
  local base = self.source:base_name(column)
  local transfer = self.source:transfer(column)
  local as_text = not transfer.wire or column.retyped and not column.epoch_micros
  return {
    slot = slot,
    kind = as_text and "text"
      or column.epoch_micros and self.source:parse_type(column.native_type).kind
      or transfer.kind,
    form = base == "money" and "money" or (base == "character" or base == "char") and "padded" or nil,
    size = base == "money" and self.source.money_scale or column.type.bits,
  }
end

---Whether the log has generated columns depends on the server and the publication. They are not read from it.
local function is_as_known(layout, described)
  local lacking = list.set(list.filter(layout.columns, function(column)
    return not generation(column)
  end))
  for _, part in ipairs(described) do
    local column = list.named(layout.columns, part[1])
    if not column or column.oid ~= part[2] or column.modifier ~= part[3] then return false end
    lacking[column] = nil
  end
  return not next(lacking)
end

---A partition that is newer than the layouts belongs to the root that it has now. If it has none, its rows
---have left with it.
local function find_table(self, event)
  if self.leaves[event.oid] then return self.leaves[event.oid] end
  local root = tonumber(self.connection:execute(("SELECT pg_partition_root(%d)::oid"):format(event.oid))[1][1])
  local followed = list.find(self.tables, function(candidate)
    return candidate.layout.oid == root
  end)
  if followed then react(self, followed, shapes.read(self, { followed.source })[1]) end
end

local function bind(self, event)
  local followed, described = find_table(self, event), json.decode(event.columns)
  if not followed then return nil end
  if event.position >= (followed.layout.since or 0) and not is_as_known(followed.layout, described) then
    react(self, followed, shapes.read(self, { followed.source })[1])
  end
  return {
    number = followed.number,
    width = #followed.logged,
    fields = list.map(described, function(part)
      return field_of(self, followed, part[1])
    end),
  }
end

local function truncate(self, event, journal)
  local oids = list.set(event.oids)
  for _, followed in ipairs(self.tables) do
    local emptied = list.filter(followed.layout.leaves, function(leaf)
      return oids[tostring(leaf.oid)]
    end)
    if emptied[1] and #emptied == #followed.layout.leaves then
      journal:add_truncate(followed.number, event.position)
    elseif emptied[1] then
      local what = ("%s, a partition of %s, was truncated"):format(emptied[1].name, followed.name)
      self:stop_unless_accepted(core.hash(what .. event.time):sub(1, 8), what)
    end
  end
end

function Log:listen(event, journal)
  return (event.event == "table" and bind or truncate)(self, event, journal)
end

function Log:literal(column, value)
  local source, kind = self.source, column.type.kind
  local text = math.type(value) == "float" and (value ~= value and "NaN" or ("%.17g"):format(value))
    or tostring(value)
  local given = value == nil and "NULL"
    or (kind == "binary" or kind == "geometry") and source:quote_bytes(value)
    or source:quote_text(text)
  if math.type(value) == "integer" and kind == "decimal" then
    given = ("%s::numeric / 1e%d"):format(given, self.source.money_scale)
  end
  return list.words(
    ("CAST(%s AS %s)"):format(given, column.native_type),
    column.collation and "COLLATE " .. column.collation
  )
end

return Capture:extend(Log)
