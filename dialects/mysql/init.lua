-- MySQL and MariaDB: their endpoint and their sessions.
local Base = require "migrate.dialect"
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"
local spelling = require "migrate.spelling"

local MySQL = {
  name = "mysql",
  driver = "mysql",
  capture = "dialects.mysql.log",
  traits = { clustered = true, name_characters = 64, folds_columns = true },
  expressions = require "dialects.mysql.expressions",
  login_hints = {
    { "Unknown database", "check its name; a target's database must be created first" },
    { "using password: NO", "put the password in the URL, in ~/.my.cnf or in MYSQL_PWD" },
    { "at 'handshake", "is this the port of a MySQL or MariaDB server?" },
  },
  ledger_value_type = "LONGTEXT",
  -- An id of 0 stays 0, and a date that a lax source holds is taken as it is.
  write_mode = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES",
}

local PASSED_ON =
  { "socket", "ssl-ca", "ssl-capath", "ssl-cert", "ssl-key", "ssl-cipher", "ssl-crl", "connect-timeout" }
local ALIASES =
  { sslmode = "ssl-mode", ["unix-socket"] = "socket", localsocket = "socket", serversslcert = "ssl-ca" }
local TLS_MODES = {
  disabled = {},
  disable = {},
  preferred = { tls = "preferred" },
  required = { tls = "required" },
  trust = { tls = "required" },
  ["verify-ca"] = { tls = "required", needs_ca = true },
  ["verify-identity"] = { tls = "required", ["tls-verify-host"] = "1" },
  ["verify-full"] = { tls = "required", ["tls-verify-host"] = "1" },
}

local function normal(name)
  return (name:lower():gsub("_", "-"))
end

local function jdbc_tls_mode(given)
  return given.usessl == "false" and "disabled"
    or given.verifyservercertificate == "true" and "verify-ca"
    or (given.requiressl == "true" or given.usessl == "true") and "required"
end

function MySQL:parameters()
  local place, given = self.location, {}
  local known = list.set(list.extend({ "ssl-mode" }, PASSED_ON))
  for name, value in pairs(place.parameters) do
    local own = ALIASES[normal(name)] or normal(name)
    -- Names in camel case are for a JDBC driver.
    if not known[own] and not name:find "%l%u" and own ~= "charset" then
      failure.refuse("the URL has an unknown parameter, " .. name, spelling.hint(name, list.keys(known)))
    end
    given[own] = value
  end
  local asked = given["ssl-mode"] or jdbc_tls_mode(given) or given["ssl-ca"] and "verify-ca"
  local mode = TLS_MODES[normal(asked or (given.socket and "disabled" or "preferred"))]
    or failure.refuse("ssl-mode is one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA and VERIFY_IDENTITY")
  if mode.needs_ca and not (given["ssl-ca"] or given["ssl-capath"]) then
    failure.refuse("ssl-mode=VERIFY_CA needs the authority's certificate", "add ssl-ca=FILE to the URL")
  end
  local parameters = {
    host = place.host,
    port = place.port,
    user = place.user,
    password = place.password,
    database = place.database,
    tls = mode.tls,
    ["tls-verify-host"] = mode["tls-verify-host"],
  }
  for _, name in ipairs(PASSED_ON) do
    parameters[name] = (mode.tls or not name:find "^ssl") and given[name] or nil
  end
  if not mode.needs_ca and not mode["tls-verify-host"] then
    parameters["ssl-ca"], parameters["ssl-capath"] = nil, nil
  end
  return parameters
end

local function become(self, flavor, version, folds_tables)
  self.flavor, self.version = flavor, version
  self.traits = list.merge(self.traits, {
    sequences = flavor == "mariadb",
    folds_tables = folds_tables,
    shared_names = list.set(flavor == "mysql" and "foreign_key check" or "foreign_key"),
  })
end

function MySQL:assume(name)
  self.display = name
  become(self, name == "mariadb" and name or "mysql", name == "mariadb" and 101100 or 80400)
end

function MySQL:greet(connection)
  local server = connection:execute([[SELECT VERSION() AS version, DATABASE() AS db, @@local_infile AS local_infile,
    CONCAT_WS(':', @@hostname, @@port, @@datadir) AS place, @@lower_case_table_names AS folds,
    @@innodb_autoinc_lock_mode AS counter_locks, @@max_allowed_packet AS packet_bytes,
    @@log_bin AND @@binlog_format = 'STATEMENT' AS logs_statements]])[1]
  if not server.db and not self.any_database then
    failure.refuse("the URL names no database", "end it with /DATABASE")
  end
  local major, minor, patch = server.version:match "^(%d+)%.(%d+)%.(%d+)"
  become(
    self,
    server.version:find "MariaDB" and "mariadb" or "mysql",
    math.tointeger(major * 10000 + minor * 100 + patch),
    server.folds ~= "0"
  )
  self.server, self.database, self.identity = server, server.db, server.place .. "/" .. (server.db or "")
end

function MySQL:session(role)
  local mariadb, writes = self.flavor == "mariadb", role == "write"
  local settings = {
    "time_zone = '+00:00'",
    "net_write_timeout = 86400",
    "net_read_timeout = 86400",
    "wait_timeout = 2147483",
    "autocommit = 1",
    "sql_select_limit = 18446744073709551615",
    "sql_safe_updates = 0",
    "sql_big_selects = 1",
    "sql_quote_show_create = 1",
    "sql_notes = 1",
    ("sql_mode = '%s'"):format(writes and self.write_mode or "NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES"),
  }
  list.extend(
    settings,
    mariadb
        and {
          "max_statement_time = 0",
          "idle_transaction_timeout = 0",
          "idle_readonly_transaction_timeout = 0",
          "idle_write_transaction_timeout = 0",
        }
      or { "max_execution_time = 0" },
    not mariadb and self.version >= 80000 and { "information_schema_stats_expiry = 0" } or nil,
    writes and { "foreign_key_checks = 0" } or { "lock_wait_timeout = 60" },
    writes and (not mariadb or self.version >= 101000) and { "explicit_defaults_for_timestamp = 1" } or nil
  )
  -- Gap locks would only make the writers wait for each other.
  local level = writes and self.server.logs_statements ~= "1" and "READ COMMITTED" or "REPEATABLE READ"
  return {
    "SET NAMES utf8mb4",
    "SET SESSION " .. table.concat(settings, ", "),
    "SET SESSION TRANSACTION ISOLATION LEVEL " .. level .. (writes and "" or ", READ ONLY"),
  }
end

function MySQL:script_preamble()
  return {
    "SET NAMES utf8mb4;",
    ("SET time_zone = '+00:00', foreign_key_checks = 0, sql_mode = '%s';"):format(self.write_mode),
  }
end

function MySQL:script_statement(statement)
  if not statement:find ";" then return Base.script_statement(self, statement) end
  local delimiter = "//"
  while statement:find(delimiter, 1, true) do
    delimiter = delimiter .. "/"
  end
  return ("DELIMITER %s\n%s\n%s\nDELIMITER ;"):format(delimiter, statement, delimiter)
end

function MySQL:legal_name(name)
  return Base.legal_name(self, (name:gsub("[\xF0-\xF4][\x80-\xBF]*", "_"):gsub("%s$", "_")))
end

function MySQL:quote_name(name)
  return "`" .. name:gsub("`", "``") .. "`"
end

function MySQL:quote_text(text)
  return "'"
    .. text:gsub("[\\'%z\r\26]", { ["\\"] = "\\\\", ["'"] = "''", ["\0"] = "\\0", ["\r"] = "\\r", ["\26"] = "\\Z" })
    .. "'"
end

function MySQL:databases(connection)
  local own = list.set "information_schema mysql performance_schema sys"
  return list.map(connection:execute "SHOW DATABASES", function(row)
    return not own[row[1]] and row[1]
  end)
end

local function lock_name(self, name)
  return self:quote_text("migrate " .. core.hash(self.database .. " " .. name))
end

function MySQL:lock_query(name)
  return ("SELECT GET_LOCK(%s, 0)"):format(lock_name(self, name))
end

function MySQL:unlock(connection, name)
  connection:execute(("DO RELEASE_LOCK(%s)"):format(lock_name(self, name)))
end

return Base:extend(
  MySQL,
  require "dialects.mysql.types",
  require "dialects.mysql.catalog",
  require "dialects.mysql.reading",
  require "dialects.mysql.paging",
  require "dialects.mysql.limits",
  require "dialects.mysql.ddl",
  require "dialects.mysql.polling",
  require "dialects.mysql.writing"
)
