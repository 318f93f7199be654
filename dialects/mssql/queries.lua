-- What the dialect asks of the catalog. `ONLY(x)` stands for the condition that x is a wanted relation's id.
-- `NAME(x)` is the name x in Unicode; Babelfish would send it in a code page.
-- A `*` brings whatever columns the server's version has; a row's later column hides an earlier namesake.
local queries = {}

queries.greeting = [[
SELECT NAME(name) AS name, collation_name, snapshot_isolation_state, is_read_only, @@VERSION AS product,
  NAME(SCHEMA_NAME()) AS default_schema, CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(128)) AS version,
  CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int) AS code_page
FROM sys.databases WHERE name = DB_NAME()]]

-- Containers often share a server name, but hardly the millisecond in which a database was made.
queries.server_identity = [[
SELECT CONCAT(CAST(SERVERPROPERTY('ServerName') AS nvarchar(256)), ':', CONVERT(varchar(30), create_date, 126))
FROM sys.databases WHERE name = DB_NAME()]]

queries.databases = [[
SELECT NAME(name) AS name FROM sys.databases
WHERE name NOT IN ('master', 'model', 'msdb', 'tempdb') AND state = 0 ORDER BY name]]

queries.relations = [[
SELECT o.object_id, SCHEMA_NAME(o.schema_id) AS schema_name, o.name, RTRIM(o.type) AS type,
  (SELECT SUM(p.rows) FROM sys.partitions AS p WHERE p.object_id = o.object_id AND p.index_id < 2) AS row_count,
  (SELECT SUM(a.used_pages) * 8192 FROM sys.partitions AS p
   JOIN sys.allocation_units AS a ON a.container_id = p.partition_id
   WHERE p.object_id = o.object_id AND p.index_id < 2) AS bytes
FROM sys.objects AS o WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0]]

queries.columns = [[
SELECT c.*, t.name AS type_name, SCHEMA_NAME(t.schema_id) AS type_schema, t.is_user_defined, t.is_assembly_type,
  TYPE_NAME(c.system_type_id) AS base_type, CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int) AS code_page
FROM sys.columns AS c LEFT JOIN sys.types AS t ON t.user_type_id = c.user_type_id
WHERE ONLY(c.object_id) ORDER BY c.object_id, c.column_id]]

queries.defaults = [[
SELECT parent_object_id AS object_id, parent_column_id AS column_id, name, is_system_named, definition
FROM sys.default_constraints WHERE ONLY(parent_object_id)]]

queries.computed = [[
SELECT object_id, column_id, definition, is_persisted FROM sys.computed_columns WHERE ONLY(object_id)]]

-- Until a table has had a row, the current value is the next; after that it is the last.
queries.identities = [[
SELECT object_id, column_id, CAST(seed_value AS decimal(38, 0)) AS seed,
  CAST(increment_value AS decimal(38, 0)) AS step,
  ISNULL(CAST(last_value AS decimal(38, 0)) + CAST(increment_value AS decimal(38, 0)),
    IDENT_CURRENT(QUOTENAME(OBJECT_SCHEMA_NAME(object_id)) + '.' + QUOTENAME(OBJECT_NAME(object_id)))) AS next_value
FROM sys.identity_columns WHERE ONLY(object_id)]]

queries.indexes = [[
SELECT i.object_id, i.index_id, i.name, i.type_desc, i.is_unique, i.is_primary_key, i.is_unique_constraint,
  i.is_disabled, i.has_filter, i.filter_definition
FROM sys.indexes AS i
WHERE i.index_id > 0 AND i.is_hypothetical = 0 AND ONLY(i.object_id) ORDER BY i.object_id, i.index_id]]

queries.index_columns = [[
SELECT object_id, index_id, column_id, key_ordinal, partition_ordinal, is_descending_key, is_included_column
FROM sys.index_columns WHERE ONLY(object_id) ORDER BY object_id, index_id, key_ordinal, index_column_id]]

queries.foreign_keys = [[
SELECT k.parent_object_id AS object_id, k.name, k.is_disabled, k.is_not_trusted, k.referenced_object_id,
  k.update_referential_action_desc AS on_update, k.delete_referential_action_desc AS on_delete,
  p.parent_column_id AS column_id, COL_NAME(p.referenced_object_id, p.referenced_column_id) AS referenced_column
FROM sys.foreign_keys AS k JOIN sys.foreign_key_columns AS p ON p.constraint_object_id = k.object_id
WHERE ONLY(k.parent_object_id) ORDER BY k.parent_object_id, k.name, p.constraint_column_id]]

queries.checks = [[
SELECT parent_object_id AS object_id, NAME(name) AS name, definition, is_disabled, is_not_trusted
FROM sys.check_constraints WHERE ONLY(parent_object_id) ORDER BY name]]

queries.descriptions = [[
SELECT major_id AS object_id, minor_id AS column_id, CAST(value AS nvarchar(4000)) AS description
FROM sys.extended_properties WHERE class = 1 AND name = 'MS_Description' AND ONLY(major_id)]]

queries.view_texts = [[
SELECT object_id, definition FROM sys.sql_modules
WHERE object_id IN (SELECT object_id FROM sys.views) AND ONLY(object_id)]]

-- last_used_value came with SQL Server 2017. Without it, a sequence that is still at its start skips one
-- number.
queries.sequences = [[
DECLARE @used nvarchar(40) = CASE WHEN COL_LENGTH('sys.sequences', 'last_used_value') IS NULL THEN 'current_value'
  ELSE 'last_used_value' END;
EXEC ('SELECT SCHEMA_NAME(schema_id) AS schema_name, name, TYPE_NAME(system_type_id) AS base_type, [precision], scale,
  CAST(start_value AS decimal(38, 0)) AS start, CAST(increment AS decimal(38, 0)) AS step,
  CAST(minimum_value AS decimal(38, 0)) AS minimum, CAST(maximum_value AS decimal(38, 0)) AS maximum, is_cycling,
  CAST(' + @used + ' AS decimal(38, 0)) AS used
FROM sys.sequences WHERE is_ms_shipped = 0 ORDER BY 1, 2')]]

queries.alias_types = [[
SELECT NAME(SCHEMA_NAME(schema_id)) AS schema_name, NAME(name) AS name, TYPE_NAME(system_type_id) AS base_type,
  max_length, [precision], scale, is_nullable, is_table_type, is_assembly_type
FROM sys.types WHERE is_user_defined = 1 ORDER BY 1, 2]]

-- All but tables, views, sequences, table types and the constraints of tables.
queries.objects = [[
SELECT NAME(SCHEMA_NAME(o.schema_id)) AS schema_name, NAME(o.name) AS name, RTRIM(o.type) AS type, o.type_desc,
  o.parent_object_id, m.definition, m.uses_ansi_nulls, m.uses_quoted_identifier, m.is_schema_bound,
  t.is_disabled, s.base_object_name
FROM sys.objects AS o
LEFT JOIN sys.sql_modules AS m ON m.object_id = o.object_id
LEFT JOIN sys.triggers AS t ON t.object_id = o.object_id
LEFT JOIN sys.synonyms AS s ON s.object_id = o.object_id
WHERE o.is_ms_shipped = 0 AND o.type NOT IN ('U', 'V', 'SO', 'TT', 'PK', 'UQ', 'F', 'C')
  AND NOT (o.type = 'D' AND o.parent_object_id > 0)
ORDER BY o.object_id]]

-- Each row is something that is listed and never recreated.
queries.leftovers = [[
SELECT 'database trigger' AS kind, name COLLATE DATABASE_DEFAULT AS name, NULL AS object_id,
  OBJECT_DEFINITION(object_id) COLLATE DATABASE_DEFAULT AS definition
FROM sys.triggers WHERE parent_class = 0
UNION ALL SELECT 'full-text index', OBJECT_NAME(object_id), object_id, NULL FROM sys.fulltext_indexes
UNION ALL SELECT 'IGNORE_DUP_KEY option', name, object_id, NULL FROM sys.indexes WHERE ignore_dup_key = 1
UNION ALL SELECT 'XML schema collection', name, NULL, NULL FROM sys.xml_schema_collections
  WHERE xml_collection_id > 1
UNION ALL SELECT 'extended property', name, CASE class WHEN 1 THEN major_id END, CAST(value AS nvarchar(4000))
  FROM sys.extended_properties WHERE name NOT LIKE 'MS[_]Diagram%' AND (name <> 'MS_Description' OR class <> 1
    OR major_id NOT IN (SELECT object_id FROM sys.objects WHERE type IN ('U', 'V')));
IF COL_LENGTH('sys.tables', 'temporal_type') IS NOT NULL
  EXEC ('SELECT ''system versioning'' AS kind, name, object_id FROM sys.tables WHERE temporal_type = 2');
IF COL_LENGTH('sys.tables', 'is_memory_optimized') IS NOT NULL
  EXEC ('SELECT ''memory optimization'' AS kind, name, object_id FROM sys.tables WHERE is_memory_optimized = 1')]]

-- Tables that this login cannot read as they are. SQL Server 2012 has none of these kinds, and 2014 only the
-- first.
queries.veiled = [[
IF COL_LENGTH('sys.tables', 'is_memory_optimized') IS NOT NULL
  EXEC ('SELECT object_id, ''memory'' AS cause FROM sys.tables WHERE is_memory_optimized = 1');
IF COL_LENGTH('sys.columns', 'is_masked') IS NOT NULL
  EXEC ('SELECT p.target_object_id AS object_id, ''policy'' AS cause FROM sys.security_predicates AS p
    JOIN sys.security_policies AS s ON s.object_id = p.object_id WHERE s.is_enabled = 1 AND p.predicate_type = 0
    UNION SELECT object_id, ''encryption'' FROM sys.columns WHERE encryption_type IS NOT NULL
    UNION SELECT object_id, ''mask'' FROM sys.columns
    WHERE is_masked = 1 AND HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), ''DATABASE'', ''UNMASK'') = 0')]]

queries.names = [[
SELECT NAME(SCHEMA_NAME(schema_id)) AS schema_name, NAME(name) AS name, RTRIM(type) AS type, parent_object_id
FROM sys.objects WHERE type NOT IN ('U', 'V')
UNION ALL SELECT NULL, NAME(name), 'schema', 0 FROM sys.schemas
UNION ALL SELECT NAME(SCHEMA_NAME(schema_id)), NAME(name), 'type', 0 FROM sys.types WHERE is_user_defined = 1]]

queries.dependents = [[
SELECT parent_object_id AS object_id, referenced_object_id FROM sys.foreign_keys;
IF HAS_PERMS_BY_NAME('sys.sql_expression_dependencies', 'OBJECT', 'SELECT') = 1
  SELECT DISTINCT referencing_id AS object_id, referenced_id AS referenced_object_id
  FROM sys.sql_expression_dependencies WHERE is_schema_bound_reference = 1 AND referencing_id <> referenced_id]]

-- Running statements come first, since one that ends may leave its transaction open.
queries.open_work = {
  [[SELECT transaction_id AS id, session_id FROM sys.dm_exec_requests WHERE database_id = DB_ID()
    AND session_id <> @@SPID AND command IN ('INSERT', 'UPDATE', 'MERGE', 'BULK INSERT')]],
  [[SELECT d.transaction_id AS id, s.session_id FROM sys.dm_tran_database_transactions AS d
    LEFT JOIN sys.dm_tran_session_transactions AS s ON s.transaction_id = d.transaction_id
    WHERE d.database_id = DB_ID() AND d.database_transaction_begin_time IS NOT NULL]],
}

return queries
