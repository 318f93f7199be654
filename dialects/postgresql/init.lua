-- PostgreSQL: its endpoint and its sessions.
local core = require "migrate.core"
local list = require "migrate.list"

local PostgreSQL = {
  name = "postgresql",
  driver = "postgresql",
  money_scale = 2,
  capture = "dialects.postgresql.log",
  traits = {
    schemas = true,
    sequences = true,
    transactional_ddl = true,
    name_bytes = 63,
    shared_names = list.set "index",
    system_columns = list.set "tableoid xmin cmin xmax cmax ctid",
  },
  expressions = require "dialects.postgresql.expressions",
  login_hints = {
    { 'database ".*" does not exist', "check its name; a target's database must be created first" },
    { "no password supplied", "put the password in the URL, in ~/.pgpass or in PGPASSWORD" },
    { "response to SSL negotiation", "is this the port of a PostgreSQL server?" },
  },
}

-- JDBC's parameters under libpq's names; false for those that only concern that driver.
local JDBC = {
  ApplicationName = "application_name",
  connectTimeout = "connect_timeout",
  loginTimeout = false,
  socketTimeout = false,
  tcpKeepAlive = false,
  reWriteBatchedInserts = false,
  stringtype = false,
  defaultRowFetchSize = false,
  prepareThreshold = false,
  sslfactory = false,
  currentSchema = false,
  ssl = false,
}

function PostgreSQL:parameters()
  local place = self.location
  local parameters = {
    host = place.host,
    port = place.port,
    user = place.user,
    password = place.password,
    dbname = place.database or self.any_database and "postgres" or nil,
    fallback_application_name = "migrate",
    connect_timeout = os.getenv "PGCONNECT_TIMEOUT" or "15",
    sslmode = place.parameters.ssl == "true" and "require" or nil,
  }
  for name, value in pairs(place.parameters) do
    if JDBC[name] ~= false then parameters[JDBC[name] or name] = value end
  end
  if place.parameters.currentSchema then
    parameters.options =
      list.words(parameters.options, "-c search_path=" .. place.parameters.currentSchema:gsub("[ \\]", "\\%0"))
  end
  parameters.client_encoding = "UTF8"
  return parameters
end

function PostgreSQL:assume(name)
  self.display, self.version, self.default_schema = name, 150000, "public"
end

local GREETING = [[
SELECT current_setting('server_version_num') AS version, current_database() AS database,
  coalesce(current_schema(), 'public') AS schema, current_setting('server_encoding') AS encoding,
  extract(epoch FROM pg_postmaster_start_time()) || ':' || current_setting('port') AS server,
  current_setting('lc_monetary') AS monetary, (-1234)::money AS debt, scale(1::money::numeric) AS money_scale,
  current_setting('is_superuser') AS superuser, current_setting('autovacuum') AS autovacuum,
  current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int AS locks,
  coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create,
  (SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression') AS lz4,
  current_setting('wal_compression') AS wal_compression,
  (SELECT setting::bigint < 262144 FROM pg_settings WHERE name = 'maintenance_work_mem') AS little_memory,
  (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'postgis') AS postgis,
  (SELECT min(nspname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
   WHERE relname = '_migrate_ledger' AND has_schema_privilege(n.oid, 'USAGE')
     AND has_table_privilege(c.oid, 'INSERT')) AS ledger_schema]]

function PostgreSQL:greet(connection)
  local server = connection:execute(GREETING)[1]
  self.server, self.version = server, tonumber(server.version)
  self.database, self.default_schema, self.postgis = server.database, server.schema, server.postgis
  -- Money is stored as a count of the locale's smallest coin, and the locale spells it. Most do so as C does.
  self.money_scale = tonumber(server.money_scale)
  self.money_locale = server.debt ~= "-$1,234.00" and server.monetary or nil
  -- A restored backup has the same system identifier, but not the same start time.
  self.identity = server.server .. "/" .. server.database
  self.ledger_schema = server.ledger_schema or server.may_create == "f" and self.options.target_schema or nil
end

function PostgreSQL:session(role)
  local writes = role == "write"
  local settings = {
    TimeZone = "UTC",
    DateStyle = "ISO, MDY",
    IntervalStyle = "postgres",
    extra_float_digits = "3",
    bytea_output = "hex",
    standard_conforming_strings = "on",
    xmloption = "content",
    array_nulls = "on",
    statement_timeout = "0",
    idle_in_transaction_session_timeout = "0",
    jit = "off",
    idle_session_timeout = self.version >= 140000 and "0" or nil,
    transaction_timeout = self.version >= 170000 and "0" or nil,
    -- DDL that queues behind one reader's lock makes the others wait, while that one waits for them.
    lock_timeout = writes and "0" or "60s",
    row_security = not writes and "off" or nil,
    -- Such a database holds any bytes; it is for the converter to name the row that is not UTF-8.
    client_encoding = self.server.encoding == "SQL_ASCII" and "SQL_ASCII" or nil,
  }
  if writes then
    settings.check_function_bodies, settings.lc_monetary = "off", "C"
    settings.default_toast_compression = self.server.lz4 == "t" and "lz4" or nil
    -- Also how long a new key waits before it interrupts an autovacuum that the load has set off.
    settings.deadlock_timeout = self.server.superuser == "on" and "20ms" or nil
    -- A load fills each new file of the WAL at once, and syncs it, so writing it with zeros first gains nothing.
    settings.wal_init_zero = self.server.superuser == "on" and self.version >= 120000 and "off" or nil
    -- Changes are scattered, so most of their WAL is the images of whole pages, which also hasten checkpoints.
    local scatters = self.options.command == "follow" and self.server.superuser == "on"
    local has_lz4 = self.server.lz4 == "t" and self.version >= 150000
    settings.wal_compression = scatters and has_lz4 and self.server.wal_compression == "off" and "lz4" or nil
    settings.maintenance_work_mem = self.server.little_memory == "t" and "256MB" or nil
  end
  return list.map(list.keys(settings), function(name)
    return ("SET %s = '%s'"):format(name, settings[name])
  end)
end

function PostgreSQL:script_preamble()
  return {
    "SET client_encoding = 'UTF8';",
    "SET standard_conforming_strings = on;",
    "SET TimeZone = 'UTC';",
    "SET check_function_bodies = off;",
    "SET lc_monetary = 'C';",
  }
end

function PostgreSQL:quote_bytes(bytes)
  return "'\\x" .. bytes:gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end) .. "'::bytea"
end

function PostgreSQL:databases(connection)
  return list.pluck(
    connection:execute "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate ORDER BY 1",
    "datname"
  )
end

local function advisory(action, name)
  return ("SELECT pg_%s(x'%s'::bigint)::int"):format(action, core.hash("migrate " .. name))
end

function PostgreSQL:lock_query(name)
  return advisory("try_advisory_lock", name)
end

function PostgreSQL:unlock(connection, name)
  connection:execute(advisory("advisory_unlock", name))
end

return require("migrate.dialect"):extend(
  PostgreSQL,
  require "dialects.postgresql.types",
  require "dialects.postgresql.catalog",
  require "dialects.postgresql.reading",
  require "dialects.postgresql.limits",
  require "dialects.postgresql.ddl",
  require "dialects.postgresql.finishing",
  require "dialects.postgresql.polling",
  require "dialects.postgresql.writing"
)
