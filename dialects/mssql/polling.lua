-- SQL Server under `sync`.
local failure = require "migrate.failure"
local list = require "migrate.list"

---@class Mssql
local Mssql = { read_uncommitted = "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED" }

-- Running statements come first, since one that ends may leave its transaction open.
local OPEN_WORK = {
  [[SELECT transaction_id AS id, session_id FROM sys.dm_exec_requests WHERE database_id = DB_ID()
    AND session_id <> @@SPID AND command IN ('INSERT', 'UPDATE', 'MERGE', 'BULK INSERT')]],
  [[SELECT d.transaction_id AS id, s.session_id FROM sys.dm_tran_database_transactions AS d
    LEFT JOIN sys.dm_tran_session_transactions AS s ON s.transaction_id = d.transaction_id
    WHERE d.database_id = DB_ID() AND d.database_transaction_begin_time IS NOT NULL]],
}

-- GETDATE() is the time of the statement there too, so a transaction that has only read does not count.
local BABELFISH_OPEN_WORK = [[
SELECT DISTINCT CAST(virtualtransaction AS varchar(40)) AS id, pid AS session_id FROM pg_catalog.pg_locks
WHERE mode = 'RowExclusiveLock' AND (pid IS NULL OR pid <> pg_catalog.pg_backend_pid())
  AND CAST(relation AS int) IN (SELECT object_id FROM sys.tables)]]

function Mssql:open_work(connection)
  if self.read_only then return nil, "a replica does not know the primary's open transactions" end
  local failed, rows =
    failure.catch(connection.execute, connection, self.flavor == "babelfish" and BABELFISH_OPEN_WORK or OPEN_WORK)
  if failed and failure.is_passing(failed) then error(failed, 0) end
  if failed then return nil, "without VIEW SERVER STATE, this login cannot see open transactions" end
  return list.map(rows, function(row)
    return {
      id = tostring(row.id),
      label = row.session_id and "session " .. row.session_id or "transaction " .. row.id,
      writes = true,
    }
  end)
end

-- It tells only the present offset of its own zone, so the end of summer time looks like a change of zone.
function Mssql:clock(connection, moments)
  local row =
    connection:execute [[SELECT DATEDIFF(minute, '19700101', GETUTCDATE()), DATEPART(second, GETUTCDATE()),
    DATEDIFF(second, GETUTCDATE(), GETDATE())]][1]
  return tonumber(row[1]) * 60 + tonumber(row[2]),
    list.map(moments, function()
      return (tonumber(row[3]) + 30) // 60 * 60
    end)
end

function Mssql:row_after(query, skipped)
  return ("%s OFFSET %d ROWS FETCH NEXT 1 ROWS ONLY"):format(query, skipped)
end

-- Babelfish fills the rows that are there unasked.
function Mssql:add_columns(relation, columns)
  return list.map(columns, function(column)
    local filling = column.default and self.flavor ~= "babelfish" and "WITH VALUES"
    return self:alter(relation, list.words("ADD", self:column_definition(column, relation), filling))
  end)
end

function Mssql:is_version(column)
  return column.native_type == "rowversion"
end

return Mssql
