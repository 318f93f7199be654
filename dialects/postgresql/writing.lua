-- PostgreSQL as a target: what it has already, and getting rows in.
local Base = require "migrate.dialect"
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"
local lookup = require "migrate.lookup"

local PostgreSQL = {}

-- A table's own row type shares its name, so the names of types count too.
local NAMES = [[
SELECT nspname AS schema, name, kind, o.table FROM (
  SELECT relnamespace, c.relname AS name,
    CASE WHEN c.relkind IN ('r', 'p') THEN 'table' WHEN c.relkind IN ('v', 'm') THEN 'view'
      WHEN c.relkind = 'S' THEN 'sequence' WHEN c.relkind IN ('i', 'I') THEN 'index' ELSE 'type' END AS kind,
    (SELECT relname FROM pg_class WHERE oid = coalesce(
      (SELECT coalesce(pg_partition_root(indrelid), indrelid) FROM pg_index WHERE indexrelid = c.oid),
      CASE WHEN c.relispartition THEN pg_partition_root(c.oid) END,
      (SELECT refobjid FROM pg_depend WHERE c.relkind = 'S' AND (classid, objid) = ('pg_class'::regclass, c.oid)
        AND refclassid = classid LIMIT 1))) AS table
  FROM pg_class c
  UNION ALL SELECT typnamespace, typname, 'type', NULL FROM pg_type WHERE typtype IN ('e', 'd', 'r')
  UNION ALL SELECT collnamespace, collname, 'collation', NULL FROM pg_collation
  UNION ALL SELECT pronamespace, proname,
    CASE prokind WHEN 'p' THEN 'procedure' WHEN 'a' THEN 'aggregate' ELSE 'function' END, NULL FROM pg_proc) o
JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema']]

local DEPENDENTS = [[
SELECT DISTINCT d.kind, dn.nspname AS schema, dc.relname AS name, n.nspname, c.relname FROM (
  SELECT 'table' AS kind, conrelid AS dependent, confrelid AS used FROM pg_constraint WHERE contype = 'f'
  UNION ALL SELECT 'view', inhrelid, inhparent FROM pg_inherits
  UNION ALL SELECT 'view', ev_class, refobjid FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
  WHERE (classid, refclassid) = ('pg_rewrite'::regclass, 'pg_class'::regclass)) d
JOIN pg_class dc ON dc.oid = coalesce(pg_partition_root(dependent), dependent)
JOIN pg_class c ON c.oid = coalesce(pg_partition_root(used), used)
JOIN pg_namespace dn ON dn.oid = dc.relnamespace JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE dc.oid <> c.oid AND c.oid >= 16384
UNION SELECT 'routine', dn.nspname, proname, n.nspname, c.relname
FROM pg_depend d JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
  LEFT JOIN pg_type t ON (t.tableoid, t.oid) = (refclassid, refobjid)
  JOIN pg_class c ON c.oid = coalesce(t.typrelid, refobjid)
  JOIN pg_namespace dn ON dn.oid = pronamespace JOIN pg_namespace n ON n.oid = c.relnamespace
ORDER BY 2, 3]]

local FOREIGN_KEYS = [[
SELECT k.oid, conrelid::regclass AS relation, conname, pg_get_constraintdef(k.oid) AS definition, convalidated,
  c.relkind, n.nspname AS schema, c.relname AS name, pn.nspname AS parent_schema, p.relname AS parent_name,
  confdeltype NOT IN ('a', 'r') AS cascades
FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
WHERE contype = 'f' AND conparentid = 0 AND pg_has_role(c.relowner, 'USAGE') ORDER BY conname]]

function PostgreSQL:names(connection)
  local named, schemas, collations = table.unpack(self:catalog_rows(connection, {
    NAMES,
    "SELECT nspname AS name, 'schema' AS kind FROM pg_namespace",
    "SELECT oid::regcollation AS name FROM pg_collation",
  }))
  self:learn_types(connection)
  self.collations = list.set(list.pluck(collations, "name"))
  self.present_enums = list.map(list.keys(self.user_types), function(name)
    return self.user_types[name].labels and self.user_types[name]
  end)
  return list.extend(named, schemas)
end

function PostgreSQL:dependents(connection)
  return list.map(connection:execute(DEPENDENTS), function(row)
    return {
      kind = row.kind,
      schema = row.schema,
      name = row.name,
      on = { schema = row.nspname, name = row.relname },
    }
  end)
end

local function is_superuser(self)
  return self.server.superuser == "on"
end

---By table, the foreign keys that act when its rows change and that this account may drop: its own, and in a
---repair others' that would cascade.
local function acting_keys(self, connection)
  local keys = {}
  local function add(owner, key)
    list.add_under(keys, lookup.id(owner), key)
  end
  for _, key in ipairs(self:catalog_rows(connection, { FOREIGN_KEYS })[1]) do
    add(key, key)
    if self.options.repair and key.cascades == "t" then
      add({ schema = key.parent_schema, name = key.parent_name }, key)
    end
  end
  return keys
end

local function suspend_key(self, relation, key, suspending, restoring)
  local name, late = self:quote_name(key.conname), key.convalidated == "t" and key.relkind ~= "p"
  local function step(kind, ...)
    return self:part_step(kind, relation, { name = key.conname }, list.words("ALTER TABLE", key.relation, ...))
  end
  table.insert(suspending, step("suspension", "DROP CONSTRAINT", name))
  table.insert(restoring, step("foreign key", "ADD CONSTRAINT", name, key.definition, late and "NOT VALID"))
  if not late then return end
  local check = step("foreign key check", "VALIDATE CONSTRAINT", name)
  local own = lookup.id(key) == lookup.id(relation) and list.named(relation.foreign_keys, key.conname)
  table.insert(restoring, list.merge(check, { orphans = own and self:orphans(own, relation) or nil }))
end

local function suspend_keys(self, connection, relation, suspending, restoring)
  self.acting_keys = self.acting_keys or acting_keys(self, connection)
  for _, key in ipairs(self.acting_keys[lookup.id(relation)] or {}) do
    if not key.suspended then suspend_key(self, relation, key, suspending, restoring) end
    key.suspended = true
  end
end

-- A superuser's loads run as a replica, which fires no ordinary trigger and checks no foreign key.
function PostgreSQL:suspend(connection, relation, objects)
  local suspending, restoring = {}, {}
  if is_superuser(self) then
    suspending, restoring = Base.suspend(self, connection, relation, objects)
  elseif relation.foreign_keys[1] or self.options.repair then
    suspend_keys(self, connection, relation, suspending, restoring)
  end
  for _, trigger in ipairs(objects) do
    local firing = trigger.native and trigger.native.firing
    if firing == "A" or firing == (is_superuser(self) and "R" or "O") then
      local disabling =
        self:part_step("suspension of the trigger", relation, { name = trigger.name }, trigger.native.disable)
      table.insert(suspending, list.merge(disabling, { optional = false }))
      table.insert(restoring, self:part_step("trigger", relation, { name = trigger.name }, trigger.native.enable))
    end
  end
  return suspending, restoring
end

local function as_replica(self, relation)
  return is_superuser(self) and relation.existed and { "SET LOCAL session_replication_role = replica" } or {}
end

function PostgreSQL:begin(lazy)
  return { "BEGIN", lazy and "SET LOCAL synchronous_commit = off" or nil }
end

function PostgreSQL:delete_rows(relation)
  return list.extend(as_replica(self, relation), Base.delete_rows(self, relation))
end

local function copy_in(self, relation, columns, binary)
  local names = columns[1] and " (" .. self:quote_names(list.pluck(columns, "name")) .. ")" or ""
  return {
    format = binary and "binary" or "text",
    before = as_replica(self, relation),
    bulk = ("COPY %s%s FROM STDIN%s"):format(self:qualify(relation), names, binary and " (FORMAT binary)" or ""),
  }
end

function PostgreSQL:check_column(relation, column)
  local label = self:label(relation) .. "." .. column.name
  -- The text of a number would be taken for hundredths.
  if self.money_scale ~= 2 and not column.like and self:base_name(column) == "money" then
    failure.refuse(
      ("%s is money, which has %d decimals in the target's locale and is only loaded with 2"):format(
        label,
        self.money_scale
      ),
      "load it as numeric, and change its type afterwards"
    )
  elseif self:would_cut(column) then
    failure.refuse(
      ("%s is %s, to which the server would round or cut values of %s"):format(
        label,
        column.native_type,
        column.source.native_type
      ),
      "load them into a type that holds them whole, and change its type afterwards"
    )
  end
end

function PostgreSQL:load(relation, columns)
  local as_text = list.find(columns, function(column)
    return not self:wire(column)
  end)
  local load = copy_in(self, relation, columns, not as_text)
  load.insert_head = Base.load(self, relation, columns).insert_head:gsub("VALUES $", "OVERRIDING SYSTEM VALUE %0")
  load.spelling = columns[1] and {}
  return load
end

-- An older server may take a new value, such as an infinite interval, for another.
function PostgreSQL:load_relayed(source, relation, columns)
  local unchecked = source.server.encoding == "SQL_ASCII" or self.server.encoding == "SQL_ASCII"
  local differs = list.find(columns, function(column)
    local form = source:binary_form(column)
    return not form or form ~= self:binary_form(column.target)
  end)
  if unchecked or differs or self.version // 10000 < source.version // 10000 then return nil end
  return copy_in(self, relation, list.pluck(columns, "target"), true)
end

-- Each table that a transaction creates holds several locks to its end, of which the server has only so many.
-- So a stage lasts as long as the session, and serves all tables with such columns.
function PostgreSQL:stage(columns)
  local stage = Base.stage(self, columns)
  local shape = list.join(columns, ",", function(column)
    return list.words(self:quote_name(column.name), column.native_type, column.collation)
  end)
  return list.merge(stage, { schema = "pg_temp", name = stage.name .. "_" .. core.hash(shape) })
end

function PostgreSQL:create_stage(stage, relation)
  return list.extend(as_replica(self, relation), {
    ("CREATE TABLE IF NOT EXISTS %s AS %s"):format(self:qualify(stage), self:stage_model(stage, relation)),
  })
end

function PostgreSQL:drop_stage(stage)
  return { "TRUNCATE " .. self:qualify(stage) }
end

function PostgreSQL:same_key(column)
  local name = self:quote_name(column.name)
  return Base.same_key(self, column)
    .. (column.case_insensitive and (' AND t.%s::text COLLATE "C" = s.%s::text'):format(name, name) or "")
end

function PostgreSQL:update_from(relation, stage, columns, match)
  local settable = list.filter(columns, function(column)
    return not (column.identity and column.identity.always)
  end)
  local function row(alias)
    return list.join(settable, ", ", function(column)
      return alias .. "." .. self:quote_name(column.name)
    end)
  end
  -- Rewriting a row that stays the same would only leave a dead one behind.
  local changed = ("%s AND record_image_ne(ROW(%s), ROW(%s))"):format(match, row "t", row "s")
  return settable[1] and Base.update_from(self, relation, stage, settable, changed)
end

function PostgreSQL:fingerprint(alias, columns)
  return ('(ROW(%s)::text COLLATE "C")'):format(list.join(columns, ", ", function(column)
    return alias .. "." .. self:quote_name(column.name)
  end))
end

-- The driver fills in the column of that name.
function PostgreSQL:update_counting(...)
  return { Base.update_from(self, ...), "SELECT NULL AS _migrate_changed" }
end

local function joins(setting)
  return list.map({ "hashjoin", "mergejoin", "seqscan" }, function(method)
    return ("SET LOCAL enable_%s = %s"):format(method, setting)
  end)
end

-- Knowing nothing of the stage, the planner would hash the whole table each time. One that is nearly empty
-- it would scan for each row, while the statement itself makes it grow.
function PostgreSQL:by_index(relation, key, statements)
  local matched = list.set(key)
  local indexed = relation.key
    and not list.find(relation.key, function(column)
      return not matched[column]
    end)
  return indexed and list.extend(joins "off", statements, joins "DEFAULT") or statements
end

function PostgreSQL:insert_from(relation, stage, match)
  return Base.insert_from(self, relation, stage, match, "OVERRIDING SYSTEM VALUE")
end

function PostgreSQL:ledger_create()
  local elsewhere = self.ledger_schema and not self.server.ledger_schema
  local schema = elsewhere
    and ("DO %s"):format(
      self:quote_text(
        ("BEGIN IF to_regnamespace(%s) IS NULL THEN %s; END IF; END"):format(
          self:quote_text(self:quote_name(self.ledger_schema)),
          self:create_schema(self.ledger_schema)[1]
        )
      )
    )
  return list.extend({ schema or nil }, Base.ledger_create(self))
end

return PostgreSQL
