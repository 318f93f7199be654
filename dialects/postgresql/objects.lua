-- What only PostgreSQL can recreate: extensions, types, routines, triggers, rules and policies.
local list = require "migrate.list"

local objects = {}

---The condition that an object in the namespace `n` is the users' own, and no extension's.
---@param catalog string
---@param oid string
---@return string
function objects.of_users(catalog, oid)
  return ([[n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND NOT EXISTS (SELECT FROM pg_depend e
  WHERE (e.classid, e.objid, e.deptype) = ('%s'::regclass, %s, 'e')) ]]):format(catalog, oid)
end

local function in_schema(catalog, namespace, select_list, condition)
  return ("SELECT o.oid, nspname AS schema, %s FROM %s o JOIN pg_namespace n ON n.oid = %s WHERE %s AND %s"):format(
    select_list,
    catalog,
    namespace,
    condition,
    objects.of_users(catalog, "o.oid")
  )
end

local function user_type(kind, condition, definition)
  return in_schema(
    "pg_type",
    "typnamespace",
    (
      "'type' AS kind, typname AS name, true AS early, true AS absorbed, "
      .. "format('CREATE %s %%s AS %%s', o.oid::regtype, %s) AS sql, "
      .. "format('DROP %s IF EXISTS %%s', o.oid::regtype) AS drop"
    ):format(kind, definition, kind),
    condition
  )
end

local function only_named(kind, catalog, prefix)
  return in_schema(
    catalog,
    prefix .. "namespace",
    ("'%s' AS kind, %sname AS name, '-- ' || pg_describe_object('%s'::regclass, o.oid, 0) AS text"):format(
      kind,
      prefix,
      catalog
    ),
    "true"
  )
end

local ROUTINE = [[CASE prokind WHEN 'p' THEN 'procedure' WHEN 'a' THEN 'aggregate' ELSE 'function' END AS kind,
  proname AS name, true AS early, format('DROP ROUTINE IF EXISTS %s', o.oid::regprocedure) AS drop,
  CASE WHEN prokind <> 'a' THEN rtrim(pg_get_functiondef(o.oid), E'\n') ELSE
    (SELECT format('CREATE AGGREGATE %s.%I(%s) (%s)', n.oid::regnamespace, proname,
       coalesce(nullif(pg_get_function_arguments(o.oid), ''), '*'), concat_ws(', ', 'SFUNC = ' || aggtransfn,
       'STYPE = ' || aggtranstype::regtype, 'FINALFUNC = ' || nullif(aggfinalfn, 0)::regproc,
       CASE WHEN aggfinalextra THEN 'FINALFUNC_EXTRA' END, 'COMBINEFUNC = ' || nullif(aggcombinefn, 0)::regproc,
       'SERIALFUNC = ' || nullif(aggserialfn, 0)::regproc, 'DESERIALFUNC = ' || nullif(aggdeserialfn, 0)::regproc,
       'MSFUNC = ' || nullif(aggmtransfn, 0)::regproc, 'MINVFUNC = ' || nullif(aggminvtransfn, 0)::regproc,
       'MSTYPE = ' || nullif(aggmtranstype, 0)::regtype, 'MFINALFUNC = ' || nullif(aggmfinalfn, 0)::regproc,
       CASE WHEN aggmfinalextra THEN 'MFINALFUNC_EXTRA' END, 'MINITCOND = ' || quote_literal(aggminitval),
       CASE WHEN aggfinalmodify = 'w' THEN 'FINALFUNC_MODIFY = READ_WRITE' END,
       CASE WHEN aggkind = 'h' THEN 'HYPOTHETICAL' END, 'SORTOP = OPERATOR(' || nullif(aggsortop, 0)::regoper || ')',
       'PARALLEL = ' || CASE proparallel WHEN 's' THEN 'SAFE' WHEN 'r' THEN 'RESTRICTED' END,
       'INITCOND = ' || quote_literal(agginitval))) FROM pg_aggregate WHERE aggfnoid = o.oid) END AS sql]]

local FREE = {
  [[SELECT e.oid, nspname AS schema, 'extension' AS kind, extname AS name, true AS early, true AS absorbed,
    format('CREATE EXTENSION IF NOT EXISTS %I WITH SCHEMA %I', extname, nspname) AS sql
  FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace WHERE extname <> 'plpgsql']],
  user_type(
    "TYPE",
    "typtype = 'e'",
    [['ENUM (' || coalesce((SELECT string_agg(quote_literal(enumlabel), ', '
    ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = o.oid), '') || ')']]
  ),
  user_type(
    "DOMAIN",
    "typtype = 'd'",
    [[concat_ws(' ', format_type(typbasetype, typtypmod),
    (SELECT 'COLLATE ' || o.typcollation::regcollation WHERE o.typcollation NOT IN (0, 100)),
    'DEFAULT ' || pg_get_expr(typdefaultbin, 0), CASE WHEN typnotnull THEN 'NOT NULL' END,
    (SELECT string_agg(format('CONSTRAINT %I CHECK (%s)', conname, pg_get_expr(conbin, 0)), ' ' ORDER BY conname)
     FROM pg_constraint WHERE contypid = o.oid AND contype = 'c' AND convalidated))]]
  ),
  user_type(
    "TYPE",
    "(SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c'",
    [['(' || coalesce((SELECT
    string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
      'COLLATE ' || nullif(nullif(attcollation, 0), 100)::regcollation), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = typrelid AND NOT attisdropped), '') || ')']]
  ),
  user_type(
    "TYPE",
    "typtype = 'r'",
    [[(SELECT format('RANGE (%s)', concat_ws(', ', 'SUBTYPE = ' || rngsubtype::regtype,
    'SUBTYPE_DIFF = ' || nullif(rngsubdiff, 0)::regproc,
    'COLLATION = ' || nullif(nullif(rngcollation, 0), 100)::regcollation,
    (SELECT 'SUBTYPE_OPCLASS = ' || opcnamespace::regnamespace || '.' || quote_ident(opcname) FROM pg_opclass
     WHERE oid = rngsubopc AND NOT opcdefault),
    'MULTIRANGE_TYPE_NAME = ' || (to_jsonb(r) ->> 'rngmultitypid')::oid::regtype))
    FROM pg_range r WHERE rngtypid = o.oid)]]
  ),
  in_schema(
    "pg_constraint",
    "connamespace",
    [['constraint' AS kind, contypid::regtype || '.' || conname AS name, true AS absorbed,
    format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', contypid::regtype, conname, pg_get_constraintdef(o.oid)) AS sql]],
    "contypid <> 0 AND NOT convalidated"
  ),
  in_schema(
    "pg_collation",
    "collnamespace",
    [['collation' AS kind, collname AS name, true AS early, true AS absorbed,
    format('CREATE COLLATION %s (PROVIDER = %s, %s, DETERMINISTIC = %s%s)', o.oid::regcollation,
      CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
      CASE collprovider WHEN 'c' THEN format('LC_COLLATE = %L, LC_CTYPE = %L', collcollate, collctype) ELSE
        format('LOCALE = %L', coalesce(to_jsonb(o) ->> 'colllocale', to_jsonb(o) ->> 'colliculocale', collcollate)) END,
      collisdeterministic::text, ', RULES = ' || quote_literal(to_jsonb(o) ->> 'collicurules')) AS sql,
    format('DROP COLLATION IF EXISTS %s', o.oid::regcollation) AS drop]],
    "true"
  ),
  in_schema(
    "pg_proc",
    "pronamespace",
    ROUTINE,
    "NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_proc'::regclass, o.oid, 'i'))"
  ),
  in_schema(
    "pg_class",
    "relnamespace",
    "'foreign table' AS kind, relname AS name, '-- its rows are elsewhere' AS text",
    "relkind = 'f'"
  ),
  only_named("operator", "pg_operator", "opr"),
  only_named("operator class", "pg_opclass", "opc"),
  only_named("text search configuration", "pg_ts_config", "cfg"),
  only_named("text search dictionary", "pg_ts_dict", "dict"),
  only_named("conversion", "pg_conversion", "con"),
  "SELECT oid, 'foreign server' AS kind, srvname AS name, '-- see pg_foreign_server' AS text FROM pg_foreign_server",
  [[SELECT oid, 'subscription' AS kind, subname AS name, '-- see pg_subscription' AS text FROM pg_subscription
  WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())]],
  "SELECT oid, 'event trigger' AS kind, evtname AS name, '-- runs ' || evtfoid::regproc AS text FROM pg_event_trigger",
  [[SELECT oid, 'publication' AS kind, pubname AS name, '-- see pg_publication_tables' AS text FROM pg_publication
  WHERE pubname !~ '^_?migrate_']],
  [[SELECT oid, 'cast' AS kind, castsource::regtype || ' to ' || casttarget::regtype AS name, '-- see pg_cast' AS text
  FROM pg_cast o WHERE oid >= 16384
    AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid) = (o.tableoid, o.oid) AND deptype IN ('e', 'i'))]],
  [[SELECT min(oid) AS oid, 'large objects' AS kind, count(*)::text AS name, '-- see pg_largeobject' AS text
  FROM pg_largeobject_metadata HAVING count(*) > 0]],
}

local function of_table(relation, select_list, from)
  return ("SELECT o.oid, coalesce(pg_partition_root(%s)::oid, %s) AS owner, %s FROM %s"):format(
    relation,
    relation,
    select_list,
    from
  )
end

local IN_PARTITION = "(SELECT relispartition FROM pg_class WHERE oid = %s)"

local BOUND = {
  of_table(
    "tgrelid",
    [['trigger' AS kind, tgname AS name, pg_get_triggerdef(o.oid) AS sql, tgenabled AS enabled,
    tgrelid::regclass AS relation]],
    [[pg_trigger o WHERE NOT tgisinternal
    AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_trigger'::regclass, o.oid, 'P'))]]
  ),
  of_table(
    "ev_class",
    "'rule' AS kind, rulename AS name, rtrim(pg_get_ruledef(o.oid), ';') AS sql",
    "pg_rewrite o WHERE rulename <> '_RETURN'"
  ),
  of_table(
    "conrelid",
    [['constraint' AS kind, conname AS name, format('ALTER TABLE %s ADD CONSTRAINT %I %s',
    conrelid::regclass, conname, pg_get_constraintdef(o.oid)) AS sql]],
    "pg_constraint o WHERE conrelid <> 0 "
      .. "AND conparentid = 0 AND conislocal AND (contype = 'x' OR contype IN ('c', 'f', 'p', 'u') AND "
      .. IN_PARTITION:format "conrelid"
      .. ")"
  ),
  of_table(
    "indrelid",
    "'index' AS kind, relname AS name, pg_get_indexdef(o.oid) AS sql",
    "pg_index JOIN pg_class o ON o.oid = indexrelid WHERE NOT relispartition AND "
      .. IN_PARTITION:format "indrelid"
      .. " AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conindid) = (indrelid, indexrelid))"
  ),
  of_table(
    "polrelid",
    [['policy' AS kind, polname AS name, concat_ws(' ',
    format('CREATE POLICY %I ON %s', polname, polrelid::regclass),
    CASE WHEN NOT polpermissive THEN 'AS RESTRICTIVE' END,
    'FOR', CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE'
      ELSE 'ALL' END, 'TO ' || (SELECT string_agg(r::regrole::text, ', ') FROM unnest(polroles) r WHERE r <> 0),
    'USING (' || pg_get_expr(polqual, polrelid) || ')',
    'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')') AS sql]],
    "pg_policy o"
  ),
  of_table(
    "o.oid",
    [['row security' AS kind, CASE WHEN relispartition THEN relname ELSE 'enabled' END AS name,
    format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY%s',
    o.oid::regclass, CASE WHEN relforcerowsecurity THEN ', FORCE ROW LEVEL SECURITY' END) AS sql]],
    "pg_class o WHERE relrowsecurity"
  ),
  of_table(
    "stxrelid",
    "'extended statistics' AS kind, stxname AS name, pg_get_statisticsobjdef(o.oid) AS sql",
    "pg_statistic_ext o"
  ),
}

-- What a relation has beyond its CREATE, and a partition beyond its parent. It means nothing to another
-- engine. A server may keep options of its own on a column, which cannot be set.
local SETTINGS = [[
SELECT c.oid, coalesce(pg_partition_root(c.oid)::oid, c.oid) AS owner, 'settings' AS kind, true AS absorbed,
  CASE WHEN relispartition THEN relname END AS name,
  format('ALTER TABLE %s %s', c.oid::regclass, string_agg(action, ', ' ORDER BY action)) AS sql
FROM (
  SELECT attrelid, format('ALTER %I SET %s', attname, setting)
  FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid, unnest(ARRAY[
    'STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL'
      WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
    'COMPRESSION ' || CASE {compression} WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
    'STATISTICS ' || nullif(attstattarget, -1),
    (SELECT '(' || string_agg(o, ', ') || ')' FROM unnest(attoptions) o WHERE o ~ '^n_distinct')]) setting
  WHERE attrelid >= 16384 AND attnum > 0 AND setting IS NOT NULL
    AND (attstorage <> typstorage OR {compression} <> '' OR attstattarget >= 0 OR attoptions::text ~ 'n_distinct')
  UNION ALL SELECT c.oid, format('ALTER %I SET %s', a.attname, setting)
  FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (c.oid, a.attnum)
    LEFT JOIN pg_attribute p ON (p.attrelid, p.attname) = (pg_partition_root(c.oid), a.attname)
    LEFT JOIN pg_attrdef e ON (e.adrelid, e.adnum) = (p.attrelid, p.attnum),
    unnest(ARRAY[CASE WHEN a.attnotnull > p.attnotnull THEN 'NOT NULL' END,
      'DEFAULT ' || nullif(pg_get_expr(d.adbin, d.adrelid), pg_get_expr(e.adbin, e.adrelid))]) setting
  WHERE c.oid >= 16384 AND (relispartition OR relkind = 'v') AND a.attgenerated = '' AND setting IS NOT NULL
  UNION ALL SELECT c.oid, unnest(ARRAY[
    'REPLICA IDENTITY ' || CASE c.relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END,
    'OF ' || nullif(c.reloftype, 0)::regtype, 'SET (toast.' || array_to_string(t.reloptions, ', toast.') || ')',
    CASE WHEN c.relforcerowsecurity > c.relrowsecurity THEN 'FORCE ROW LEVEL SECURITY' END,
    CASE WHEN c.relispartition THEN 'SET (' || array_to_string(c.reloptions, ', ') || ')' END,
    CASE WHEN c.relispartition AND c.relpersistence = 'u' THEN 'SET UNLOGGED' END])
  FROM pg_class c LEFT JOIN pg_class t ON t.oid = c.reltoastrelid WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'm')
  UNION ALL SELECT indrelid, unnest(ARRAY[CASE WHEN indisclustered THEN format('CLUSTER ON %I', relname) END,
    CASE WHEN indisreplident THEN format('REPLICA IDENTITY USING INDEX %I', relname) END])
  FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indisclustered OR indisreplident
  UNION ALL SELECT ev_class, format('%s RULE %I',
    CASE ev_enabled WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE ALWAYS' END, rulename)
  FROM pg_rewrite WHERE ev_enabled <> 'O'
) AS actions (oid, action) JOIN pg_class c USING (oid) WHERE action IS NOT NULL AND relkind <> 't'
GROUP BY c.oid, relname, relispartition ORDER BY c.oid]]

-- The comments that do not come with a table or a view. Those on a part of one have an `owner`.
local COMMENTS = [[
SELECT objoid AS oid, objsubid, coalesce(pg_partition_root(owner)::oid, owner) AS owner, 'comment' AS kind,
  CASE WHEN owner IS NULL THEN (SELECT nspname FROM pg_namespace
    WHERE quote_ident(nspname) = o.schema OR (tableoid, oid) = (classoid, objoid)) END AS schema,
  CASE WHEN objsubid > 0 THEN c.relname || '.' || (SELECT attname FROM pg_attribute
    WHERE (attrelid, attnum) = (objoid, objsubid))
    WHEN o.type = 'schema' THEN '*' ELSE coalesce(conname, c.relname, o.name, o.identity) END AS name,
  format('COMMENT ON %s IS %L', CASE WHEN objsubid > 0 THEN 'COLUMN ' || o.identity
    WHEN contypid <> 0 THEN format('CONSTRAINT %I ON DOMAIN %s', conname, contypid::regtype)
    ELSE upper(replace(replace(o.type, 'table ', ''), ' object', '')) || ' ' || o.identity END, description) AS sql
FROM pg_description d LEFT JOIN pg_class c ON (classoid, objoid) = (c.tableoid, c.oid)
  LEFT JOIN pg_index ON indexrelid = c.oid LEFT JOIN pg_constraint k ON (classoid, objoid) = (k.tableoid, k.oid),
  pg_identify_object(classoid, objoid, objsubid) o,
  coalesce(indrelid, nullif(conrelid, 0), CASE WHEN c.relispartition THEN c.oid END, (SELECT min(refobjid)
    FROM pg_depend WHERE (classid, objid, refclassid) = (classoid, objoid, 'pg_class'::regclass)
      AND deptype IN ('a', 'i'))) AS owner
WHERE objoid >= 16384 AND classoid NOT IN ('pg_extension'::regclass, 'pg_largeobject'::regclass)
  AND (c.oid IS NULL OR c.relispartition OR c.relkind IN ('i', 'I', 'S', 'c'))
  AND description <> 'standard public schema'
  AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (classoid, objoid, 'e'))]]

-- With each `root`, what it depends on through its own parts, short of further relations.
local USED = [[
WITH RECURSIVE used (root, classid, objid) AS (%s
  UNION
  SELECT root, next.* FROM used u, LATERAL (
    SELECT refclassid, refobjid FROM pg_depend d WHERE (d.classid, d.objid) = (u.classid, u.objid)
      AND NOT EXISTS (SELECT FROM pg_class WHERE oid = refobjid AND relkind NOT IN ('c', 'S'))
      AND refclassid <> 'pg_namespace'::regclass
    UNION ALL
    SELECT classid, objid FROM pg_depend d WHERE (refclassid, refobjid) = (u.classid, u.objid)
      AND deptype IN ('a', 'i')) next)
]]

local NEEDED = USED:format "SELECT 0, 'pg_class'::regclass::oid, unnest($)" .. "SELECT objid FROM used"

-- What the users' types and routines depend on, with the relation that each of those needs, if any. A sequence
-- does not need the table that owns it.
local USES = USED:format [[
  SELECT o.oid, o.tableoid, o.oid FROM (
    SELECT oid, tableoid, pronamespace FROM pg_proc UNION ALL SELECT oid, tableoid, typnamespace FROM pg_type
    WHERE typtype IN ('d', 'r', 'm') OR typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c')) o
  WHERE o.oid >= 16384
    AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (o.tableoid, o.oid, 'e'))]] .. [[
SELECT DISTINCT root, u.objid, nspname AS schema, relname AS name FROM used u LEFT JOIN (pg_depend d
  JOIN pg_class c ON (c.tableoid, c.oid) = (refclassid, refobjid) AND relkind NOT IN ('c', 'S')
  JOIN pg_namespace n ON n.oid = relnamespace AND ]] .. objects.of_users("pg_class", "c.oid") .. [[)
  ON (d.classid, d.objid) = (u.classid, u.objid) AND deptype <> 'a' ORDER BY 1, 2, 3, 4]]

---The oids of what some relations need, if only part of the database is selected.
---@param dialect Dialect
---@param connection Connection
---@param oids string[]
---@return table<string, true>
function objects.needed(dialect, connection, oids)
  local partial = dialect.options.table or dialect.options.schema
  return partial and list.set(list.pluck(dialect:catalog_rows(connection, { NEEDED }, oids)[1], "objid")) or {}
end

local FIRING = { O = "ENABLE", D = "DISABLE", R = "ENABLE REPLICA", A = "ENABLE ALWAYS" }

local function to_object(dialect, row, owner)
  local object = {
    kind = row.kind,
    schema = row.schema,
    name = row.name,
    definition = row.sql or row.text,
    statements = row.sql and { row.sql },
    drop = row.drop,
    early = row.early and not row.relations or nil,
    relations = row.relations,
    absorbed = row.absorbed and true,
    table = owner and { schema = owner.schema, name = owner.name },
    reason = not row.sql and "this program does not recreate objects of its kind" or nil,
  }
  if row.enabled then
    local function switch(state)
      return ("ALTER TABLE %s %s TRIGGER %s"):format(row.relation, state, dialect:quote_name(row.name))
    end
    object.native = { firing = row.enabled, enable = switch(FIRING[row.enabled]), disable = switch "DISABLE" }
    object.statements[2] = row.enabled ~= "O" and object.native.enable or nil
  end
  if object.statements then list.extend(object.statements, { row.comment }) end
  return object
end

---A comment goes with its object's row, or else is a row of its own.
local function add_comments(rows, comments, by_oid)
  for _, comment in ipairs(comments) do
    if by_oid[comment.oid] and comment.objsubid == "0" then
      by_oid[comment.oid].comment = comment.sql
    else
      table.insert(rows, comment)
    end
  end
end

---The rows by age, but each after those that it uses.
local function in_order(rows, by_oid, uses)
  local ordered, seen = {}, {}
  local function visit(row)
    if not row or seen[row] then return end
    seen[row] = true
    for _, use in ipairs(uses[row.oid] or {}) do
      if (by_oid[use.objid] or {}).early then visit(by_oid[use.objid]) end
    end
    ordered[#ordered + 1] = row
  end
  table.sort(rows, function(a, b)
    if a.oid == b.oid then return a.kind .. a.name < b.kind .. b.name end
    return tonumber(a.oid) < tonumber(b.oid)
  end)
  for _, row in ipairs(rows) do
    visit(row)
  end
  return ordered
end

local function relations_in(uses)
  return list.map(uses or {}, function(use)
    return use.name and { schema = use.schema, name = use.name }
  end)
end

---Tells a column whose type holds rows of which relations, and which objects make up that type.
local function explain_type(column, uses, rows)
  local used, relations = list.set(list.pluck(uses or {}, "objid")), relations_in(uses)
  if not relations[1] then return end
  column.native = list.merge(column.native, {
    rows_of = relations,
    made_of = list.map(rows, function(row)
      return used[row.oid] and row.relations and row.sql
    end),
  })
end

---@param dialect Dialect
---@param connection Connection
---@param relations table<string, Relation> by oid
---@param needed table<string, true>
---@param typed table<Column, string> the oids of the users' types that columns have
---@return NativeObject[] objects in an order in which they can be created
function objects.read(dialect, connection, relations, needed, typed)
  local settings = SETTINGS:gsub("{compression}", dialect.version >= 140000 and "attcompression" or "''")
  local results = dialect:catalog_rows(connection, list.extend({ COMMENTS, settings, USES }, FREE, BOUND))
  local rows, by_oid, uses = list.extend({}, table.unpack(results, 4)), {}, {}
  for _, use in ipairs(results[3]) do
    list.add_under(uses, use.root, use)
  end
  for _, row in ipairs(rows) do
    local used = relations_in(uses[row.oid])
    by_oid[row.oid], row.relations = row, used[1] and used
  end
  add_comments(rows, results[1], by_oid)
  rows = list.extend(in_order(rows, by_oid, uses), results[2])
  for column, oid in pairs(typed) do
    explain_type(column, uses[oid], rows)
  end
  return list.map(rows, function(row)
    local owner = row.owner and relations[row.owner]
    return (owner or not row.owner) and list.merge(to_object(dialect, row, owner), { needed = needed[row.oid] })
  end)
end

return objects
