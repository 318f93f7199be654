-- What MySQL and MariaDB must have before their binary log can be followed, and where that log is.
local expressions = require "dialects.mysql.log_expressions"
local failure = require "migrate.failure"
local list = require "migrate.list"
local values = require "dialects.mysql.log_values"

local setup = {}

local VARIABLES = [[SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'log_bin_basename', 'binlog_format',
  'binlog_row_image', 'binlog_row_value_options', 'binlog_checksum', 'innodb_native_foreign_keys',
  'log_slave_updates', 'log_replica_updates')]]

---@param connection Connection
---@return table<string, string>
function setup.variables(connection)
  local variables = {}
  for _, row in ipairs(connection:execute(VARIABLES)) do
    variables[row[1]] = row[2]
  end
  return variables
end

local function is_mysql_from(source, version)
  return source.flavor == "mysql" and source.version >= version
end

---@param source Dialect
---@return string statement that tells where the log ends
function setup.status(source)
  return is_mysql_from(source, 80200) and "SHOW BINARY LOG STATUS" or "SHOW MASTER STATUS"
end

---@param file string
---@param offset string|integer
---@return integer
function setup.position(file, offset)
  return tonumber(file:match "%d+$") << 32 | tonumber(offset)
end

local function refusal(connection, sql)
  local failed, rows = failure.catch(connection.execute, connection, sql)
  if failed and failure.is_passing(failed) then error(failed, 0) end
  return failed, rows or {}
end

local function check_settings(capture, variables, add)
  local persist = capture.source.flavor == "mysql" and "SET PERSIST %s = '%s';"
    or "SET GLOBAL %s = '%s'; and the same in the server's option file"
  if variables.log_bin ~= "ON" then
    add("the binary log is off", "put log_bin and a server_id in the server's option file, and restart it")
  end
  for _, wanted in ipairs {
    { "binlog_format", "ROW" },
    { "binlog_row_image", "FULL" },
    { "binlog_row_value_options", "" },
  } do
    local name, value = table.unpack(wanted)
    if (variables[name] or value) ~= value and variables[name] ~= "FULL_NODUP" then
      add(
        ("%s is %s"):format(name, variables[name]),
        persist:format(name, value) .. " then reconnect the application"
      )
    end
  end
  local replicas = is_mysql_from(capture.source, 80022) and "SHOW REPLICA STATUS" or "SHOW SLAVE STATUS"
  local name = variables.log_replica_updates and "log_replica_updates" or "log_slave_updates"
  if variables[name] ~= "ON" and select(2, refusal(capture.connection, replicas))[1] then
    add("the server is a replica that does not log what it applies", ("start it with %s"):format(name))
  end
end

local function check_filters(source, status, add)
  local function has_database(names)
    return ("," .. names .. ","):find("," .. source.database .. ",", 1, true)
  end
  if
    status.Binlog_Do_DB ~= "" and not has_database(status.Binlog_Do_DB) or has_database(status.Binlog_Ignore_DB)
  then
    add("the log leaves out this database", "restart the server without binlog_do_db and binlog_ignore_db")
  end
end

local function check_grants(capture, variables, relations, add)
  local source, connection = capture.source, capture.connection
  local user, host = connection:execute("SELECT CURRENT_USER()")[1][1]:match "^(.*)@(.-)$"
  local function grant(problem, privilege, on)
    add(
      problem,
      ("GRANT %s ON %s TO %s@%s;"):format(privilege, on, source:quote_text(user), source:quote_text(host))
    )
  end
  local failed, rows = refusal(connection, setup.status(source))
  if failed then grant("the account may not see where the log ends", "REPLICATION CLIENT", "*.*") end
  if rows[1] then check_filters(source, rows[1], add) end
  local denied = failure.catch(capture.stamp, capture, "", 4)
  if denied and (denied.message:find "denied" or denied.message:find "privilege") then
    grant("the account may not read the log", "REPLICATION SLAVE", "*.*")
  end
  if source.flavor == "mysql" and variables.log_bin == "ON" then
    local holder <close> = source:hold_commits { relations[1] }
    if not holder then
      grant(
        "the account could not pause the writers for a moment",
        "LOCK TABLES",
        source:quote_name(source.database) .. ".*"
      )
    end
  end
end

---@param capture Capture
---@param relations Relation[]
---@return Obstacle[]
function setup.obstacles(capture, relations)
  local found, variables = {}, setup.variables(capture.connection)
  local function add(problem, remedy)
    found[#found + 1] = { problem = problem, remedy = remedy }
  end
  check_settings(capture, variables, add)
  check_grants(capture, variables, relations, add)
  for _, relation in ipairs(relations) do
    list.extend(found, expressions.obstacles(capture.source, relation))
    if relation.native.versioned then
      add(relation.name .. " is system-versioned", "leave it out with --exclude")
    end
    for _, column in ipairs(relation.columns) do
      local reason = not column.value and values.obstacle(column)
      if reason then
        add(
          ("%s.%s %s, which cannot be read from the log"):format(relation.name, column.name, reason),
          "convert it, or leave it out"
        )
      end
    end
  end
  return found
end

return setup
