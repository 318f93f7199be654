-- SQL Server under `sync`.
local failure = require "migrate.failure"
local list = require "migrate.list"

---@class Mssql
local Mssql = { read_uncommitted = "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", filling = "WITH VALUES" }

function Mssql:open_work(connection)
  if self.read_only then return nil, "a replica does not know the primary's open transactions" end
  local failed, rows = failure.catch(connection.execute, connection, self.queries.open_work)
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

function Mssql:add_columns(relation, columns)
  return list.map(columns, function(column)
    local filling = column.default and self.filling
    return self:alter(relation, list.words("ADD", self:column_definition(column, relation), filling))
  end)
end

function Mssql:is_version(column)
  return column.native_type == "rowversion"
end

return Mssql
