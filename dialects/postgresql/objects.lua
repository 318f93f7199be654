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
  proname AS name, format('DROP ROUTINE IF EXISTS %s', o.oid::regprocedure) AS drop,
  NOT EXISTS (SELECT FROM pg_depend d LEFT JOIN pg_type t ON t.oid = refobjid LEFT JOIN pg_type e ON e.oid = t.typelem
    LEFT JOIN pg_class r ON r.oid IN (refobjid, t.typrelid, e.typrelid)
    WHERE (d.classid, d.objid) = ('pg_proc'::regclass, o.oid) AND r.relkind NOT IN ('c', 'S')) AS early,
  CASE WHEN prokind <> 'a' THEN rtrim(pg_get_functiondef(o.oid), E'\n') ELSE
    (SELECT format('CREATE AGGREGATE %s.%I(%s) (%s)', n.oid::regnamespace, proname,
       coalesce(nullif(pg_get_function_arguments(o.oid), ''), '*'), concat_ws(', ', 'SFUNC = ' || aggtransfn,
       'STYPE = ' || aggtranstype::regtype, 'FINALFUNC = ' || nullif(aggfinalfn, 0)::regproc,
       CASE WHEN aggfinalextra THEN 'FINALFUNC_EXTRA' END, 'COMBINEFUNC = ' || nullif(aggcombinefn, 0)::regproc,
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
    string_agg(quote_ident(attname) || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = typrelid AND NOT attisdropped), '') || ')']]
  ),
  user_type(
    "TYPE",
    "typtype = 'r'",
    [[(SELECT format('RANGE (%s)', concat_ws(', ', 'SUBTYPE = ' || rngsubtype::regtype,
    'SUBTYPE_DIFF = ' || nullif(rngsubdiff, 0)::regproc)) FROM pg_range WHERE rngtypid = o.oid)]]
  ),
  in_schema(
    "pg_collation",
    "collnamespace",
    [['collation' AS kind, collname AS name, true AS early, true AS absorbed,
    format('CREATE COLLATION %s (PROVIDER = %s, LOCALE = %L, DETERMINISTIC = %s)', o.oid::regcollation,
      CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
      coalesce(to_jsonb(o) ->> 'colllocale', to_jsonb(o) ->> 'colliculocale', collcollate),
      collisdeterministic::text) AS sql, format('DROP COLLATION IF EXISTS %s', o.oid::regcollation) AS drop]],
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
    [['row security' AS kind, 'enabled' AS name, format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY%s',
    o.oid::regclass, CASE WHEN relforcerowsecurity THEN ', FORCE ROW LEVEL SECURITY' END) AS sql]],
    "pg_class o WHERE relrowsecurity"
  ),
  of_table(
    "o.oid",
    [['replica identity' AS kind, 'full' AS name, true AS absorbed,
    format('ALTER TABLE %s REPLICA IDENTITY FULL', o.oid::regclass) AS sql]],
    "pg_class o WHERE relreplident = 'f'"
  ),
  of_table(
    "stxrelid",
    "'extended statistics' AS kind, stxname AS name, pg_get_statisticsobjdef(o.oid) AS sql",
    "pg_statistic_ext o"
  ),
}

-- Comments on what is neither table, view nor column. Those on an index or a constraint have an `owner`.
local COMMENTS = [[
SELECT objoid AS oid, coalesce(indrelid, nullif(conrelid, 0)) AS owner, 'comment' AS kind,
  coalesce(conname, o.name) AS name,
  format('COMMENT ON %s %s IS %L', upper(replace(o.type, 'table ', '')), o.identity, description) AS sql
FROM pg_description d LEFT JOIN pg_index ON (classoid, objoid) = ('pg_class'::regclass, indexrelid)
  LEFT JOIN pg_constraint k ON (classoid, objoid) = ('pg_constraint'::regclass, k.oid),
  pg_identify_object(classoid, objoid, 0) o
WHERE objoid >= 16384 AND objsubid = 0 AND classoid <> 'pg_extension'::regclass
  AND (classoid <> 'pg_class'::regclass OR indrelid IS NOT NULL)]]

-- What relations depend on, through their own parts, other than further tables.
local NEEDED = [[
WITH RECURSIVE used (classid, objid) AS (
  SELECT 'pg_class'::regclass::oid, unnest($)
  UNION
  SELECT next.* FROM used u, LATERAL (
    SELECT refclassid, refobjid FROM pg_depend d WHERE (d.classid, d.objid) = (u.classid, u.objid)
      AND NOT EXISTS (SELECT FROM pg_class WHERE oid = refobjid AND relkind NOT IN ('c', 'S'))
    UNION ALL
    SELECT classid, objid FROM pg_depend d WHERE (refclassid, refobjid) = (u.classid, u.objid)
      AND deptype IN ('a', 'i')) next)
SELECT objid FROM used]]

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
    early = row.early == "t" or nil,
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

---A comment goes with its object's row, or else is a row of its own table.
local function add_comments(rows, comments)
  local by_oid = {}
  for _, row in ipairs(rows) do
    by_oid[row.oid] = row
  end
  for _, comment in ipairs(comments) do
    if by_oid[comment.oid] then
      by_oid[comment.oid].comment = comment.sql
    elseif comment.owner then
      table.insert(rows, comment)
    end
  end
end

---@param dialect Dialect
---@param connection Connection
---@param relations table<string, Relation> by oid
---@param needed table<string, true>
---@return NativeObject[] objects in the order in which they were created
function objects.read(dialect, connection, relations, needed)
  local results = dialect:catalog_rows(connection, list.extend({ COMMENTS }, FREE, BOUND))
  local rows = list.extend({}, table.unpack(results, 2))
  add_comments(rows, results[1])
  table.sort(rows, function(a, b)
    return tonumber(a.oid) < tonumber(b.oid)
  end)
  return list.map(rows, function(row)
    local owner = row.owner and relations[row.owner]
    return (owner or not row.owner) and list.merge(to_object(dialect, row, owner), { needed = needed[row.oid] })
  end)
end

return objects
