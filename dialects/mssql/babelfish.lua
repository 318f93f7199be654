-- Where Babelfish for PostgreSQL differs from SQL Server. What its sys views lack is read from PostgreSQL's
-- catalog.
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"
local reading = require "dialects.mssql.reading"

local queries = {}

queries.server_identity = "SELECT CAST(system_identifier AS text) FROM pg_catalog.pg_control_system()"

queries.relations = [[
SELECT o.object_id, NAME(SCHEMA_NAME(o.schema_id)) AS schema_name, NAME(o.name) AS name, RTRIM(o.type) AS type,
  CAST(pg_catalog.array_to_json(c.reloptions) AS nvarchar(max)) AS options,
  CASE WHEN c.reltuples >= 0 THEN CAST(c.reltuples AS bigint) END AS row_count,
  CASE WHEN c.relkind <> 'v' THEN pg_catalog.pg_table_size(c.oid) END AS bytes
FROM (SELECT object_id, schema_id, name, type FROM sys.tables WHERE is_ms_shipped = 0
  UNION ALL SELECT object_id, schema_id, name, type FROM sys.views WHERE name <> 'sysdatabases') AS o
JOIN pg_catalog.pg_class AS c ON c.oid = o.object_id]]

queries.columns = [[
SELECT c.*, NAME(c.name) AS name, NAME(t.name) AS type_name,
  NAME(SCHEMA_NAME(t.schema_id)) AS type_schema, t.is_user_defined,
  TYPE_NAME(c.system_type_id) AS base_type, CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int) AS code_page,
  CAST(pg_catalog.array_to_json(a.attoptions) AS nvarchar(max)) AS options
FROM sys.columns AS c LEFT JOIN sys.types AS t ON t.user_type_id = c.user_type_id AND t.is_user_defined = 1
JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.object_id AND a.attnum = c.column_id
WHERE ONLY(c.object_id) ORDER BY c.object_id, c.column_id]]

local SEQUENCES = [[
FROM pg_catalog.pg_sequence AS s JOIN pg_catalog.pg_class AS c ON c.oid = s.seqrelid
LEFT JOIN pg_catalog.pg_depend AS d ON d.objid = s.seqrelid AND d.deptype = 'i'
WHERE c.relnamespace IN (SELECT schema_id FROM sys.schemas)]]

queries.identities = [[
SELECT CAST(d.refobjid AS int) AS object_id, d.refobjsubid AS column_id, s.seqstart AS seed, s.seqincrement AS step,
  NAME(SCHEMA_NAME(c.relnamespace)) AS schema_name, NAME(c.relname) AS name ]] .. SEQUENCES .. " AND ONLY(d.refobjid)"

queries.sequences = [[
SELECT NAME(SCHEMA_NAME(c.relnamespace)) AS schema_name, NAME(c.relname) AS name,
  TYPE_NAME(s.seqtypid) AS base_type, s.seqstart AS start,
  s.seqincrement AS step, s.seqmin AS minimum, s.seqmax AS maximum, s.seqcycle AS is_cycling
]] .. SEQUENCES .. " AND d.objid IS NULL ORDER BY 1, 2"

---Babelfish 4.2 fails on an expression that has other nodes than these, such as CASE or COALESCE, and
---crashes if it is given NULL. Such an expression is taken as hidden.
local function printable(tree, text)
  local known = "VAR|CONST|FUNCEXPR|OPEXPR|NULLTEST|SCALARARRAYOPEXPR|BOOLEXPR|RELABELTYPE|ARRAYEXPR|COERCEVIAIO|"
    .. "COERCETODOMAIN|COLLATEEXPR"
  local unknown = ("pg_catalog.regexp_count(CAST(%s AS text), CAST('[{](?!(%s) )' AS text))"):format(tree, known)
  return ("CAST(CASE %s WHEN 0 THEN %s END AS nvarchar(max))"):format(unknown, text)
end

local function expression(tree, relation)
  return printable(tree, ("sys.tsql_get_expr(CAST(%s AS text), %s)"):format(tree, relation))
end

local function column_expressions(generated)
  return ([[
SELECT CAST(adrelid AS int) AS object_id, adnum AS column_id, 1 AS is_persisted, %s AS definition
FROM pg_catalog.pg_attrdef JOIN pg_catalog.pg_attribute ON attrelid = adrelid AND attnum = adnum
WHERE ONLY(adrelid) AND CAST(attgenerated AS text) = '%s']]):format(expression("adbin", "adrelid"), generated)
end

queries.defaults, queries.computed = column_expressions "", column_expressions "s"

queries.checks = ([[
SELECT k.parent_object_id AS object_id, NAME(k.name) AS name, %s AS definition, k.is_disabled, k.is_not_trusted
FROM sys.check_constraints AS k JOIN pg_catalog.pg_constraint AS c ON c.oid = k.object_id
WHERE ONLY(k.parent_object_id) ORDER BY k.name]]):format(printable("c.conbin", "k.definition"))

queries.indexes = [[
SELECT CAST(i.indrelid AS int) AS object_id, CAST(i.indexrelid AS int) AS index_id,
  NAME(c.relname) AS name,
  CASE CAST(i.indisprimary AS int) WHEN 1 THEN 'CLUSTERED' ELSE 'NONCLUSTERED' END AS type_desc,
  i.indisunique AS is_unique, i.indisprimary AS is_primary_key,
  CASE WHEN i.indpred IS NOT NULL THEN 1 END AS has_filter,
  ]] .. expression("i.indpred", "i.indrelid") .. [[ AS filter_definition,
  (SELECT COUNT(*) FROM pg_catalog.pg_constraint WHERE conindid = i.indexrelid AND contype = 'u')
    AS is_unique_constraint
FROM pg_catalog.pg_index AS i JOIN pg_catalog.pg_class AS c ON c.oid = i.indexrelid
WHERE ONLY(i.indrelid) AND c.relnamespace IN (SELECT schema_id FROM sys.schemas) ORDER BY 1, 2]]

queries.index_columns = [[
SELECT p.object_id, CAST(i.indexrelid AS int) AS index_id, p.column_id, p.key_ordinal, 0 AS partition_ordinal,
  p.is_descending_key, p.is_included_column
FROM sys.index_columns AS p JOIN (SELECT indrelid, indexrelid,
  1 + ROW_NUMBER() OVER (PARTITION BY indrelid ORDER BY indexrelid) AS index_id FROM pg_catalog.pg_index) AS i
  ON i.indrelid = p.object_id AND i.index_id = p.index_id
WHERE ONLY(p.object_id) ORDER BY 1, 2, p.index_column_id]]

queries.foreign_keys = [[
SELECT k.parent_object_id AS object_id, NAME(k.name) AS name, k.referenced_object_id,
  k.update_referential_action_desc AS on_update,
  k.delete_referential_action_desc AS on_delete, p.parent_column_id AS column_id,
  NAME(a.attname) AS referenced_column,
  CAST(pg_catalog.array_to_json(a.attoptions) AS nvarchar(max)) AS options
FROM sys.foreign_keys AS k JOIN sys.foreign_key_columns AS p ON p.constraint_object_id = k.object_id
JOIN pg_catalog.pg_attribute AS a ON a.attrelid = p.referenced_object_id AND a.attnum = p.referenced_column_id
WHERE ONLY(k.parent_object_id) ORDER BY k.parent_object_id, k.name, p.constraint_column_id]]

queries.leftovers = [[
SELECT 'extended property' AS kind, NAME(name) AS name, CASE class WHEN 1 THEN major_id END AS object_id,
  CAST(value AS nvarchar(4000)) AS definition FROM sys.extended_properties WHERE name <> 'MS_Description']]

queries.veiled = [[
SELECT CAST(oid AS int) AS object_id, 'policy' AS cause FROM pg_catalog.pg_class
WHERE CAST(relrowsecurity AS int) = 1 AND CAST(pg_catalog.row_security_active(oid) AS int) = 1]]

queries.dependents = [[
SELECT parent_object_id AS object_id, referenced_object_id FROM sys.foreign_keys
UNION SELECT CAST(r.ev_class AS int), CAST(d.refobjid AS int) FROM pg_catalog.pg_depend AS d
JOIN pg_catalog.pg_rewrite AS r ON r.oid = d.objid
WHERE r.ev_class <> d.refobjid AND r.ev_class IN (SELECT object_id FROM sys.views)]]

-- GETDATE() is the time of the statement there too, so a transaction that has only read does not count.
queries.open_work = [[
SELECT DISTINCT CAST(virtualtransaction AS varchar(40)) AS id, pid AS session_id FROM pg_catalog.pg_locks
WHERE mode = 'RowExclusiveLock' AND (pid IS NULL OR pid <> pg_catalog.pg_backend_pid())
  AND CAST(relation AS int) IN (SELECT object_id FROM sys.tables)]]

---@class Mssql
local Babelfish = {
  holds_nul = false,
  filling = false, -- a new column's default goes into the rows that are there unasked
  geometry_type = "varbinary(max)",
  most_fraction = 6,
  collations = { exact = "Latin1_General_100_BIN2", caseless = "Latin1_General_CI_AS" },
}

-- Its CONVERT rounds, but its plain text of a variant is exact. It does not keep a variant's declared length.
Babelfish.variant_text = "CAST(CAST($ AS text) AS nvarchar(max))"
Babelfish.variant_type = [[@base + CASE WHEN @base IN ('decimal', 'numeric') THEN CONCAT('(38,', @scale, ')')
  WHEN @base IN ('nchar', 'nvarchar', 'char', 'varchar') THEN CONCAT('(', DATALENGTH(CAST($ AS text)) + 1, ')')
  WHEN @base IN ('binary', 'varbinary') THEN '(8000)' ELSE '' END]]

Babelfish.reseed = [[
DECLARE @sequence nvarchar(max) = (SELECT CAST(CAST(objid AS regclass) AS text) FROM pg_catalog.pg_depend
  WHERE refobjid = $id AND deptype = 'i' AND objid IN (SELECT seqrelid FROM pg_catalog.pg_sequence));
DECLARE @next bigint = (SELECT $furthest(n) FROM (VALUES ($next), (IDENT_CURRENT($text)),
  ((SELECT CAST($furthest($column) AS decimal(38, 0)) FROM $table) + $step)) AS candidates (n));
DECLARE @done bigint = pg_catalog.setval(CAST(CAST(@sequence AS text) AS regclass), @next, CAST(0 AS boolean))]]

function Babelfish:name_in(row)
  for _, option in ipairs(row.options and core.json_decode(row.options) or {}) do
    local name = option:match "^bbf_original_rel_name=(.*)" or option:match "^bbf_original_name=(.*)"
    if name then return name end
  end
  return row.name
end

-- It appends the table's name and a hash.
function Babelfish:index_name(row, relation)
  local name = row.name:match("^(.*)" .. ("%x"):rep(32) .. "$")
  local owner = relation.name:lower()
  return name and (name:sub(-#owner) == owner and name:sub(1, -#owner - 1) or name) or row.name
end

function Babelfish:collation_name(name)
  local page, rules = name:match "^bbf_unicode_(%w+)_?(.*)$"
  return page == "bin2" and self.collations.exact
    or page == "general" and "Latin1_General_" .. rules:upper()
    or page and ("SQL_Latin1_General_%s_%s"):format(page:upper(), rules:upper())
    or name
end

-- Only a sequence itself knows whether its value has been given out.
function Babelfish:ask(connection, name, ids)
  local rows = connection:execute(self:catalog_query(name, ids))
  for _, row in ipairs((name == "identities" or name == "sequences") and rows or {}) do
    local state = connection:execute(
      "SELECT last_value, is_called FROM " .. self:qualify { schema = row.schema_name, name = row.name }
    )[1]
    row.next_value = tonumber(state.last_value) + (state.is_called == "1" and tonumber(row.step) or 0)
    row.used = state.is_called == "1" and state.last_value or nil
    row.start = row.used and row.start or state.last_value
  end
  return rows
end

function Babelfish:describe(connection, query)
  local columns = reading.describe(self, connection, query)
  if columns[1] then return columns end
  failure.refuse(
    "Babelfish describes only a query that starts with SELECT",
    "make it a view, and name that with --table"
  )
end

local BEGIN = { "SET TRANSACTION ISOLATION LEVEL SNAPSHOT", "BEGIN TRANSACTION" }
local SNAPSHOT = "SELECT CAST(pg_catalog.pg_current_snapshot() AS text)"

-- It ignores lock hints, but tells which transactions a snapshot sees, so readers that see the same are kept.
function Babelfish:start_readers(connection, _, count)
  local function begin(reader)
    return reader:execute(list.extend({}, BEGIN, { SNAPSHOT }))[1][1]
  end
  local others, first = self:connect_more("read", count - 1), begin(connection)
  return self:keep_readers(connection, others, function(reader)
    return begin(reader) == first
  end)
end

function Babelfish:change_token(connection)
  return connection:execute(SNAPSHOT)[1][1]
end

local function advisory_lock(self, connection, action, name)
  local key = tonumber(core.hash(self.database .. ":" .. name):sub(1, 15), 16)
  return connection:execute(("SELECT pg_catalog.%s(CAST(%d AS bigint))"):format(action, key))[1][1] == "1"
end

-- Babelfish 4.2 can crash in sp_getapplock.
function Babelfish:lock(connection, name)
  return advisory_lock(self, connection, "pg_try_advisory_lock", name)
end

function Babelfish:unlock(connection, name)
  advisory_lock(self, connection, "pg_advisory_unlock", name)
end

-- It has neither NOCHECK nor UPDATE STATISTICS, and renames no constraint.
function Babelfish:add_constraint(relation, _, definition)
  return self:alter(relation, "ADD " .. definition)
end

function Babelfish:key_switches(key, relation)
  local definition =
    self:foreign_key_definition(list.merge(key, { parent = list.merge(key.parent, { table = key.parent }) }))
  local exists = ("EXISTS (%s) "):format(self:key_row(key, relation))
  return "IF " .. exists .. self:alter(relation, "DROP CONSTRAINT " .. self:quote_name(key.name)),
    nil,
    "IF NOT " .. exists .. self:alter(relation, "ADD " .. definition)
end

function Babelfish:analyze()
  return {}
end

function Babelfish:passing_key_name() end

-- An index keeps the name of the table that it was made on as a part of its own.
Babelfish.after_swap = { indexes = true, checks = true }

function Babelfish:rename(object, name)
  return ("EXEC sp_rename %s, %s, 'OBJECT'"):format(
    self:quote_text(object.schema .. "." .. object.name),
    self:quote_text(name)
  )
end

---Makes a dialect that has greeted its server speak to Babelfish.
---@param dialect Mssql
return function(dialect)
  for name, field in pairs(Babelfish) do
    dialect[name] = field
  end
  dialect.queries = list.merge(dialect.queries, queries)
end
