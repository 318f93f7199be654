-- PostgreSQL's tables, views and sequences, as the neutral schema.
local access = require "dialects.postgresql.access"
local json = require "migrate.json"
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local objects = require "dialects.postgresql.objects"

local PostgreSQL = {}

local RELATIONS = [[
SELECT c.oid, nspname AS schema, relname AS name, relkind %s
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm') AND NOT relispartition AND ]] .. objects.of_users("pg_class", "c.oid") .. [[
ORDER BY nspname COLLATE "C", relname COLLATE "C"]]

local SIZES = [[,
  row_security_active(c.oid) AS guarded, has_table_privilege(c.oid, 'SELECT') AS lockable,
  has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT') AS readable,
  CASE WHEN relkind = 'p' THEN (SELECT sum(pg_table_size(relid)) FROM pg_partition_tree(c.oid))
    WHEN relkind <> 'v' THEN pg_table_size(c.oid) END AS bytes,
  CASE WHEN relkind = 'p' THEN (SELECT sum(pg_stat_get_live_tuples(relid)) FROM pg_partition_tree(c.oid))
    WHEN relkind <> 'v' THEN coalesce(nullif(pg_stat_get_live_tuples(c.oid), 0), greatest(reltuples, 0)::bigint)
  END AS rows]]

local DETAILS = [[,
  obj_description(c.oid, 'pg_class') AS comment, array_to_string(reloptions, ', ') AS options, relpersistence,
  CASE WHEN relkind = 'r' AND relhassubclass THEN (
    SELECT json_agg(json_build_object('schema', s.nspname, 'name', h.relname) ORDER BY h.relname) FROM pg_inherits
    JOIN pg_class h ON h.oid = inhrelid JOIN pg_namespace s ON s.oid = h.relnamespace
    WHERE inhparent = c.oid) END AS heirs,
  relispopulated, CASE WHEN relkind = 'p' THEN pg_get_partkeydef(c.oid) END AS partitioning]]

local VIEWS = "SELECT oid, pg_get_viewdef(oid) AS query FROM pg_class WHERE oid = ANY ($) AND relkind IN ('v', 'm')"

local COLUMNS = [[
SELECT attrelid AS oid, attname AS name, format_type(atttypid, atttypmod) AS type, attnotnull, attidentity,
  attgenerated, attinhcount, pg_get_expr(adbin, adrelid) AS expression, d.description AS comment,
  CASE WHEN attcollation <> typcollation THEN attcollation::regcollation END AS collation,
  NOT collisdeterministic OR typname = 'citext' AS loose, attnum,
  CASE WHEN t.oid >= 16384 THEN CASE WHEN typtype = 'b' THEN typelem ELSE t.oid END END AS user_type,
  CASE WHEN t.oid >= 16384 THEN (SELECT json_build_object('schema', nspname, 'name', relname)
    FROM pg_type r JOIN pg_class c ON c.oid = r.typrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE r.oid IN (t.oid, t.typelem) AND relkind <> 'c'
      AND ]] .. objects.of_users("pg_class", "c.oid") .. [[) END AS row_of
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  LEFT JOIN pg_collation o ON o.oid = attcollation
  LEFT JOIN pg_description d ON (objoid, classoid, objsubid) = (attrelid, 'pg_class'::regclass, attnum)
WHERE attrelid = ANY ($) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum]]

local INDEXES = [[
SELECT indrelid AS oid, relname AS name, indisprimary, indisunique, amname, indnkeyatts, indkey, indoption,
  pg_get_expr(indpred, indrelid) AS predicate, pg_get_indexdef(indexrelid) AS definition, contype, condeferrable,
  condeferred, array_to_string(reloptions, ', ') AS options, to_jsonb(i) ->> 'indnullsnotdistinct' AS nulls_equal,
  (SELECT json_agg(json_build_object(
     'expression', CASE WHEN indkey[k] = 0 THEN pg_get_indexdef(indexrelid, k + 1, false) END,
     'words', concat_ws(' ',
       (SELECT 'COLLATE ' || indcollation[k]::regcollation WHERE indcollation[k] NOT IN (0, coalesce(
         (SELECT attcollation FROM pg_attribute WHERE (attrelid, attnum) = (indrelid, indkey[k])), 100))),
       (SELECT opcnamespace::regnamespace || '.' || quote_ident(opcname) FROM pg_opclass
        WHERE oid = indclass[k] AND (NOT opcdefault OR a.attoptions IS NOT NULL)),
       '(' || array_to_string(a.attoptions, ', ') || ')')) ORDER BY k)
   FROM generate_series(0, indnkeyatts - 1) k JOIN pg_attribute a ON (a.attrelid, a.attnum) = (indexrelid, k + 1))
   AS parts
FROM pg_index i JOIN pg_class c ON c.oid = indexrelid JOIN pg_am m ON m.oid = relam
  LEFT JOIN pg_constraint ON (conrelid, conindid) = (indrelid, indexrelid) AND contype IN ('p', 'u', 'x')
WHERE indrelid = ANY ($) AND (indisvalid OR relkind = 'I') AND NOT indisexclusion ORDER BY relname COLLATE "C"]]

local CONSTRAINTS = [[
SELECT conrelid AS oid, conname AS name, contype, convalidated, condeferrable, condeferred, confupdtype, confdeltype,
  confmatchtype, conkey, connoinherit, pg_get_expr(conbin, conrelid) AS expression, nspname, relname,
  pg_get_constraintdef(k.oid) AS definition, to_jsonb(k) ->> 'confdelsetcols' AS partial_action,
  (SELECT json_agg(attname ORDER BY array_position(confkey, attnum)) FROM pg_attribute
   WHERE attrelid = confrelid AND attnum = ANY (confkey)) AS parent_columns
FROM pg_constraint k LEFT JOIN pg_class p ON p.oid = confrelid LEFT JOIN pg_namespace n ON n.oid = relnamespace
WHERE conrelid = ANY ($) AND contype IN ('c', 'f') AND conparentid = 0 ORDER BY conname COLLATE "C"]]

local FAMILY = [[
SELECT coalesce(pg_partition_root(c.oid)::oid, c.oid) AS oid, c.relispartition, n.nspname AS schema, c.relname AS name,
  pn.nspname AS parent_schema, p.relname AS parent_name, pg_get_expr(c.relpartbound, c.oid) AS bound,
  CASE WHEN c.relkind = 'p' THEN pg_get_partkeydef(c.oid) END AS key
FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_class p ON p.oid = inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
WHERE c.relkind IN ('r', 'p')
ORDER BY (SELECT count(*) FROM pg_partition_ancestors(c.oid)), c.relname COLLATE "C", inhseqno]]

-- With each sequence, the column that owns it and those whose default is nothing but its next value. Without
-- the OFFSET, a catalog that has no statistics yet would be searched through all defaults for each sequence.
local SEQUENCES = [[
SELECT c.oid, nspname AS schema, relname AS name, format_type(seqtypid, NULL) AS type, seqstart, seqincrement, seqmin,
  seqmax, seqcache, seqcycle, relpersistence, o.refobjid || '.' || o.refobjsubid AS owner, o.deptype,
  has_schema_privilege(n.oid, 'USAGE') AND has_sequence_privilege(c.oid, 'SELECT') AS readable,
  (SELECT string_agg(adrelid || '.' || adnum, ' ')
   FROM (SELECT * FROM pg_depend WHERE (refclassid, refobjid) = ('pg_class'::regclass, c.oid) OFFSET 0) d
     JOIN pg_attrdef a ON a.oid = d.objid JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
   WHERE d.classid = 'pg_attrdef'::regclass AND attinhcount = 0) AS users
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
  LEFT JOIN pg_depend o ON (o.classid, o.objid, o.refclassid) = ('pg_class'::regclass, c.oid, 'pg_class'::regclass)
    AND o.deptype IN ('a', 'i')
WHERE ]] .. objects.of_users("pg_class", "c.oid") .. [[ ORDER BY nspname COLLATE "C", relname COLLATE "C"]]

local USER_TYPES = [[
SELECT format_type(t.oid, NULL) AS name, CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod) END AS base,
  typnotnull, pg_get_expr(typdefaultbin, 0) AS default, nspname, typname,
  (SELECT json_agg(json_build_object('expression', pg_get_expr(conbin, 0),
     'unvalidated', nullif(NOT convalidated, false)) ORDER BY conname)
   FROM pg_constraint WHERE contypid = t.oid AND contype = 'c') AS checks,
  CASE WHEN typtype = 'e' THEN (SELECT coalesce(json_agg(enumlabel ORDER BY enumsortorder), '[]') FROM pg_enum
   WHERE enumtypid = t.oid) END AS labels
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE typtype IN ('d', 'e')]]

-- The arrays, domains, composites, rows and ranges that hold money, at any depth.
local MONEY_TYPES = [[
WITH RECURSIVE parts (whole, part) AS (
  SELECT oid, greatest(typelem, typbasetype) FROM pg_type
  UNION ALL SELECT reltype, atttypid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE reltype >= 16384
  UNION ALL SELECT unnest(ARRAY[rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid]), rngsubtype FROM pg_range r),
holders (oid) AS (SELECT 'money'::regtype::oid UNION SELECT whole FROM parts JOIN holders ON oid = part)
SELECT format_type(oid, NULL) AS name FROM holders]]

local NEXT_VALUE = "SELECT %s AS oid, last_value::numeric + CASE WHEN is_called THEN %s ELSE 0 END AS next FROM %s"

local ACTIONS = { r = "RESTRICT", c = "CASCADE", n = "SET NULL", d = "SET DEFAULT" }

---Runs queries in one round trip, with every name that they print qualified and money as the C locale
---spells it. If there are `oids`, `$` stands for them, and the queries must hold no user's text.
---@param connection Connection
---@param queries string[]
---@param oids? string[]
---@return Row[][] results
function PostgreSQL:catalog_rows(connection, queries, oids)
  local statements, results = { "SET search_path = pg_catalog", "SET lc_monetary = 'C'" }, {}
  local array = oids and ("('{%s}'::oid[])"):format(table.concat(oids, ","))
  for _, query in ipairs(queries) do
    list.extend(statements, { "SELECT 1 AS next_result", array and query:gsub("%(%$%)", array) or query })
  end
  list.extend(statements, { "RESET search_path", not self.is_target and "RESET lc_monetary" or nil })
  for _, row in ipairs(connection:execute(statements)) do
    if row.next_result then
      results[#results + 1] = {}
    else
      table.insert(results[#results], row)
    end
  end
  return results
end

function PostgreSQL:list(connection)
  return list.map(connection:execute(RELATIONS:format(SIZES)), function(row)
    return {
      schema = row.schema,
      name = row.name,
      kind = row.relkind:find "[rp]" and "table" or "view",
      rows = tonumber(row.rows),
      bytes = tonumber(row.bytes),
      lockable = row.lockable == "t" and row.relkind ~= "m",
      unreadable = row.readable == "f" and "permission denied"
        or row.guarded == "t" and "row-level security hides rows"
        or nil,
    }
  end)
end

---Learns the domains and enums, which `parse_type` needs, and the types whose text depends on the locale.
---@param connection Connection
function PostgreSQL:learn_types(connection)
  local types, holders =
    table.unpack(self:catalog_rows(connection, { USER_TYPES, self.money_locale and MONEY_TYPES }))
  self.user_types, self.local_types = {}, list.set(list.pluck(holders or {}, "name"))
  for _, row in ipairs(types) do
    self.user_types[row.name] = {
      base = row.base,
      not_null = row.typnotnull == "t",
      default = row.default,
      checks = row.checks and json.decode(row.checks),
      labels = row.labels and json.decode(row.labels),
      schema = row.nspname,
      name = row.typname,
    }
  end
end

local function add_column(self, relation, row, numbered)
  local generated = row.attgenerated ~= "" and { expression = row.expression, stored = row.attgenerated == "s" }
  local column = {
    name = row.name,
    native_type = row.type,
    type = self:parse_type(row.type),
    nullable = row.attnotnull == "f",
    default = not generated and row.expression or nil,
    generated = generated or nil,
    identity = row.attidentity ~= "" and { always = row.attidentity == "a" or nil } or nil,
    comment = row.comment,
    collation = row.collation,
    case_insensitive = row.loose == "t" or nil,
    native = row.row_of and { row_of = json.decode(row.row_of) },
  }
  numbered[row.oid .. "." .. row.attnum] = column
  table.insert(relation.columns, column)
  return column
end

local function deferrable(row)
  return row.condeferrable == "t" and (row.condeferred == "t" and "deferred" or "immediate") or nil
end

local function add_index(relation, row, numbered)
  local details, flags, parts, include = json.decode(row.parts), row.indoption:gmatch "%d+", {}, {}
  for number in row.indkey:gmatch "%d+" do
    local column, detail = numbered[row.oid .. "." .. number], details[#parts + 1]
    local flag = detail and tonumber(flags())
    table.insert(detail and parts or include, not detail and column.name or {
      column = column and column.name,
      expression = detail.expression,
      descending = flag & 1 == 1 or nil,
      native = detail.words ~= "" and detail.words or nil,
      nulls = flag == 1 and "LAST" or flag == 2 and "FIRST" or nil,
    })
  end
  local native = { options = row.options, deferrable = deferrable(row) }
  if row.indisprimary == "t" then
    relation.primary_key = { name = row.name, columns = list.pluck(parts, "column"), native = native }
  else
    table.insert(relation.indexes, {
      name = row.name,
      parts = parts,
      include = include[1] and include,
      native = native,
      unique = row.indisunique == "t" or nil,
      constraint = row.contype and true,
      where = row.predicate,
      method = row.amname ~= "btree" and row.amname or nil,
      nulls_equal = row.nulls_equal == "true" or nil,
      definition = row.definition,
    })
  end
end

local function add_constraint(relation, row, numbered)
  local unvalidated, columns = row.convalidated == "f" or nil, {}
  if row.contype == "c" then
    return table.insert(relation.checks, {
      name = row.name,
      expression = row.expression,
      unvalidated = unvalidated,
      native = row.connoinherit == "t" and { words = "NO INHERIT" } or nil,
    })
  end
  for number in row.conkey:gmatch "%d+" do
    columns[#columns + 1] = numbered[row.oid .. "." .. number].name
  end
  local nulled = {}
  for number in (row.partial_action or ""):gmatch "%d+" do
    table.insert(nulled, numbered[row.oid .. "." .. number].name)
  end
  table.insert(relation.foreign_keys, {
    name = row.name,
    columns = columns,
    unvalidated = unvalidated,
    parent = { schema = row.nspname, name = row.relname, columns = json.decode(row.parent_columns) },
    on_update = ACTIONS[row.confupdtype],
    on_delete = ACTIONS[row.confdeltype],
    deferrable = deferrable(row),
    match_full = row.confmatchtype == "f" or nil,
    on_delete_columns = nulled[1] and nulled,
    definition = row.definition,
  })
end

local function add_family(relation, row)
  local parent, field = { schema = row.parent_schema, name = row.parent_name }, "parents"
  if row.relispartition == "t" then
    field, parent =
      "partitions", { schema = row.schema, name = row.name, parent = parent, bound = row.bound, key = row.key }
  end
  relation.native[field] = list.extend(relation.native[field] or {}, { parent })
end

local function next_values(self, connection, rows)
  local nexts = {}
  for _, chunk in ipairs(list.chunks(rows, 500)) do
    local queries = list.map(chunk, function(row)
      return row.readable == "t" and NEXT_VALUE:format(row.oid, row.seqincrement, self:qualify(row))
    end)
    for _, state in ipairs(connection:execute(queries)) do
      nexts[state.oid] = math.tointeger(tonumber(state.next)) or state.next
    end
    self:rest(connection, #chunk)
  end
  return nexts
end

local function read_sequences(self, connection, rows, numbered, needed)
  local nexts = next_values(self, connection, rows)
  return list.map(rows, function(row)
    local sequence = {
      schema = row.schema,
      name = row.name,
      next = nexts[row.oid],
      step = tonumber(row.seqincrement),
      start = tonumber(row.seqstart),
      min = tonumber(row.seqmin),
      max = tonumber(row.seqmax),
      cycle = row.seqcycle == "t" or nil,
      needed = needed[row.oid],
      native = { type = row.type, cache = row.seqcache, unlogged = row.relpersistence == "u" or nil },
    }
    local owner, user = numbered[row.owner or ""], numbered[row.users or ""]
    if owner then owner.native = { sequence = sequence } end
    if user and user.type.kind == "integer" and user.default:find "^nextval%('.*'::regclass%)$" then
      user.identity, sequence.absorbed = { sequence = { schema = row.schema, name = row.name } }, true
    end
    if sequence.absorbed then user.native = list.merge(user.native, { numbered_by = sequence }) end
    local counted = row.deptype == "i" and owner or sequence.absorbed and user
    if counted then
      counted.identity.next, counted.identity.step = sequence.next, sequence.step
    end
    return row.deptype ~= "i" and (owner or not row.owner or sequence.needed) and sequence
  end)
end

local function new_relation(row)
  return {
    schema = row.schema,
    name = row.name,
    kind = row.relkind:find "[rp]" and "table" or "view",
    columns = {},
    indexes = {},
    foreign_keys = {},
    checks = {},
    comment = row.comment,
    rules = row.relkind == "v" and row.options and "WITH (" .. row.options .. ")" or nil,
    partitioning = row.partitioning and "PARTITION BY " .. row.partitioning,
    native = {
      options = row.options,
      heirs = row.heirs and json.decode(row.heirs),
      unlogged = row.relpersistence == "u" or nil,
      materialized = row.relkind == "m" or nil,
      unpopulated = row.relispopulated == "f" or nil,
    },
  }
end

function PostgreSQL:catalog(connection, wanted)
  local ids, by_oid, numbered = list.set(list.map(wanted, lookup.id)), {}, {}
  local schema = { dialect = self.name, default_schema = self.default_schema, tables = {}, views = {} }
  self:learn_types(connection)
  for _, row in ipairs(self:catalog_rows(connection, { RELATIONS:format(DETAILS) })[1]) do
    by_oid[row.oid] = ids[lookup.id(row)] and new_relation(row) or nil
    if by_oid[row.oid] then table.insert(schema[by_oid[row.oid].kind .. "s"], by_oid[row.oid]) end
  end
  local oids = list.keys(by_oid)
  local columns, indexes, constraints, views, family, sequences =
    table.unpack(self:catalog_rows(connection, { COLUMNS, INDEXES, CONSTRAINTS, VIEWS, FAMILY, SEQUENCES }, oids))
  local typed = {}
  for _, row in ipairs(columns) do
    typed[add_column(self, by_oid[row.oid], row, numbered)] = row.user_type
  end
  for _, row in ipairs(indexes) do
    add_index(by_oid[row.oid], row, numbered)
  end
  for _, row in ipairs(constraints) do
    add_constraint(by_oid[row.oid], row, numbered)
  end
  for _, row in ipairs(views) do
    by_oid[row.oid].query = row.query:match "^%s*(.-);?$"
  end
  for _, row in ipairs(family) do
    if by_oid[row.oid] then add_family(by_oid[row.oid], row) end
  end
  local needed = objects.needed(self, connection, oids)
  schema.sequences = read_sequences(self, connection, sequences, numbered, needed)
  schema.objects =
    list.extend(objects.read(self, connection, by_oid, needed, typed), access.read(self, connection, oids, needed))
  return schema
end

function PostgreSQL:describe(connection, query)
  local described = connection:describe(query)
  self:learn_types(connection)
  local types = self:catalog_rows(
    connection,
    list.map(described, function(field)
      return ("SELECT format_type(%d, %d)"):format(field.oid, field.modifier)
    end)
  )
  return list.map(described, function(field, i)
    return {
      name = field.name,
      native_type = types[i][1][1],
      type = self:parse_type(types[i][1][1]),
      nullable = true,
    }
  end)
end

return PostgreSQL
