-- PostgreSQL under `sync`.
local list = require "migrate.list"
local lookup = require "migrate.lookup"

local PostgreSQL = {}

-- Every transaction holds a lock on its own virtual id, which any account can see, from the moment that now()
-- gives it. A prepared one holds its locks without a process. Autovacuum has no user.
local OPEN_WORK = [[
WITH locks AS (SELECT * FROM pg_locks WHERE pid IS DISTINCT FROM pg_backend_pid())
SELECT l.virtualtransaction AS id, l.pid, extract(epoch FROM a.xact_start) AS began, n.nspname, c.relname,
  c.relkind = 'S' OR c.relispartition AS elsewhere
FROM locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
LEFT JOIN pg_class c ON c.oid = l.relation
LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE (l.pid IS NULL OR a.usesysid IS NOT NULL) AND l.mode NOT IN ('AccessShareLock', 'RowShareLock')
  AND (l.locktype = 'virtualxid' AND l.granted AND a.datname = current_database()
    OR l.locktype = 'relation' AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database()))]]

function PostgreSQL:open_work(connection)
  if connection:execute "SELECT pg_is_in_recovery()"[1][1] == "t" then
    return nil, "a standby does not know the primary's open transactions"
  end
  local work = {}
  for _, lock in ipairs(connection:execute(OPEN_WORK)) do
    local own = work[lock.id]
      or {
        id = lock.id,
        label = lock.pid and "process " .. lock.pid or "a prepared transaction",
        began = tonumber(lock.began),
      }
    work[lock.id] = own
    -- A sequence's number and a partition's row end up under another name.
    if lock.elsewhere == "t" then
      own.writes = true
    elseif lock.relname and own.writes ~= true then
      own.writes = list.merge(own.writes, { [lookup.id { schema = lock.nspname, name = lock.relname }] = true })
    end
  end
  return list.map(list.keys(work), function(id)
    return work[id]
  end)
end

function PostgreSQL:clock(connection, moments)
  local rows = connection:execute(
    ([[
SELECT floor(extract(epoch FROM now())), floor(extract(epoch FROM to_timestamp(moment) AT TIME ZONE reset_val)) - moment
FROM pg_settings, unnest(ARRAY[%s]) WITH ORDINALITY AS m (moment, n) WHERE name = 'TimeZone' ORDER BY n]]):format(
      table.concat(moments, ", ")
    )
  )
  return tonumber(rows[1][1]), list.map(rows, function(row)
    return tonumber(row[2])
  end)
end

-- Only a key's greatest value is found without a scan.
function PostgreSQL:advance_counters(relation)
  local first = relation.key and relation.key[1]
  return list.map(first and first.identity and self:set_counter(first, relation) or {}, function(statement)
    local block = "BEGIN EXECUTE %s; EXCEPTION WHEN OTHERS THEN NULL; END"
    return "DO " .. self:quote_text(block:format(self:quote_text(statement)))
  end)
end

function PostgreSQL:harden()
  return { "SET LOCAL synchronous_commit TO DEFAULT" }
end

return PostgreSQL
