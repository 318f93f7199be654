-- MySQL and MariaDB under `sync`.
local failure = require "migrate.failure"
local list = require "migrate.list"

local MySQL = { read_uncommitted = "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED" }

-- NOW() is the time at which a statement began, even if it then waits for a lock before its first row.
local STATEMENTS = [[
SELECT id, %s AS statement FROM information_schema.processlist
WHERE id <> CONNECTION_ID() AND info IS NOT NULL AND UPPER(LEFT(info, 4)) NOT IN ('SELE', 'SHOW')]]

-- MySQL numbers a transaction that has written nothing from here up, and MariaDB not at all.
local FIRST_READER = 1 << 48

-- information_schema.innodb_trx would be simpler, but stays stale for as long as anyone keeps reading it.
local function writers(status)
  local work = {}
  for id in status:gmatch "\n%-%-%-TRANSACTION (%d+), ACTIVE" do
    work[#work + 1] = tonumber(id) < FIRST_READER and { id = id, label = "transaction " .. id, writes = true }
      or nil
  end
  return work
end

function MySQL:open_work(connection)
  local statements = connection:execute(STATEMENTS:format(self.flavor == "mariadb" and "query_id" or "CRC32(info)"))
  local failed, rows =
    failure.catch(connection.execute, connection, { "SHOW ENGINE INNODB STATUS", "SELECT @@read_only" })
  if failed and failure.is_passing(failed) then error(failed, 0) end
  if failed then return nil, "without the PROCESS privilege, this account cannot see open transactions" end
  if rows[2][1] ~= "0" and rows[2][1] ~= "OFF" then
    return nil, "a replica does not know the primary's open transactions"
  end
  if rows[1].Status:find("... truncated...", 1, true) then
    return nil, "the server's list of transactions is cut short"
  end
  return list.extend(
    writers(rows[1].Status),
    list.map(statements, function(row)
      return { id = row[1] .. ":" .. row[2], label = "connection " .. row[1], writes = true }
    end)
  )
end

function MySQL:clock(connection, moments)
  local offsets = list.join(moments, ", ", function(moment)
    local utc = os.date("!'%F %T'", moment)
    return ("TIMESTAMPDIFF(SECOND, %s, CONVERT_TZ(%s, '+00:00', @@global.time_zone))"):format(utc, utc)
  end)
  local row = connection:execute("SELECT UNIX_TIMESTAMP(), " .. offsets)[1]
  return tonumber(row[1]), list.map(moments, function(_, i)
    return tonumber(row[i + 1])
  end)
end

-- Each ALTER commits, and may copy the table.
function MySQL:add_columns(relation, columns)
  local additions = list.join(columns, ", ", function(column)
    return "ADD " .. self:column_definition(column, relation)
  end)
  return { self:alter(relation, additions) }
end

return MySQL
