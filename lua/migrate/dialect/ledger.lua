-- A dialect as a target: where it keeps the ledger, a set of texts under a run and an item.
-- Runs and items are ASCII, of at most 64 and 128 characters.
local failure = require "migrate.failure"
local list = require "migrate.list"

---@class Entry
---@field run string
---@field item string
---@field value string JSON

---@class Dialect
---@field lock_query? fun(self, name: string): string gives 1 if it gets a lock; without it, override `lock`
---@field unlock fun(self, connection: Connection, name: string)
local Dialect = { ledger_name = "_migrate_ledger", ledger_value_type = "TEXT" }

local ROWS_PER_STATEMENT = 500

---Tries a lock, which closing the connection frees.
---@param connection Connection
---@param name string
---@return boolean
function Dialect:lock(connection, name)
  return connection:execute(self:lock_query(name))[1][1] == "1"
end

---Tries several locks at one stroke if it can, and gives the names of those that it does not hold yet.
---@param connection Connection
---@param names string[]
---@return string[]
function Dialect:lock_each(connection, names)
  if not self.lock_query then return names end
  local rows = connection:execute(list.map(names, function(name)
    return self:lock_query(name)
  end))
  return list.map(names, function(name, i)
    return rows[i][1] ~= "1" and name
  end)
end

---@return string
function Dialect:ledger_table()
  return self:qualify { schema = self.ledger_schema or self.default_schema, name = self.ledger_name }
end

local function read(self, connection, select_list, condition)
  local query = list.words("SELECT", select_list, "FROM", self:ledger_table(), condition and "WHERE " .. condition)
  local failed, rows = failure.catch(connection.execute, connection, query)
  if failed and failed.kind ~= "missing" then error(failed, 0) end
  return rows
end

---The items `seen:...` are large, and may come empty unless they are asked for.
---@param connection Connection outside a transaction
---@param seen_of? string a run, of which only those items are wanted
---@return Entry[]? entries nil if there is no ledger
function Dialect:ledger_read(connection, seen_of)
  if seen_of then
    return read(self, connection, "run, item, value", "item LIKE 'seen:%' AND run = " .. self:quote_text(seen_of))
  end
  return read(self, connection, "run, item, CASE WHEN item LIKE 'seen:%' THEN '{}' ELSE value END AS value")
end

---@param connection Connection outside a transaction
---@return string[]? runs nil if there is no ledger
function Dialect:ledger_runs(connection)
  local rows = read(self, connection, "DISTINCT run")
  return rows and list.pluck(rows, "run")
end

---@return string[]
function Dialect:ledger_create()
  return {
    (
      "CREATE TABLE %s (run VARCHAR(64) NOT NULL, item VARCHAR(128) NOT NULL, value %s NOT NULL, "
      .. "PRIMARY KEY (run, item))"
    ):format(self:ledger_table(), self.ledger_value_type),
  }
end

---@return string[]
function Dialect:ledger_drop()
  return { "DROP TABLE " .. self:ledger_table() }
end

---Statements that fail, as unfit, if an item is there already.
---@param entries Entry[]
---@return string[]
function Dialect:ledger_insert(entries)
  return list.map(list.chunks(entries, ROWS_PER_STATEMENT), function(chunk)
    return ("INSERT INTO %s (run, item, value) VALUES %s"):format(
      self:ledger_table(),
      list.join(chunk, ", ", function(entry)
        return "(" .. self:quote_texts { entry.run, entry.item, entry.value } .. ")"
      end)
    )
  end)
end

---@param run string
---@param items? string[] all of the run's if nil
---@return string[]
function Dialect:ledger_delete(run, items)
  local delete = ("DELETE FROM %s WHERE run = %s"):format(self:ledger_table(), self:quote_text(run))
  return not items and { delete }
    or list.map(list.chunks(items, ROWS_PER_STATEMENT), function(chunk)
      return ("%s AND item IN (%s)"):format(delete, self:quote_texts(chunk))
    end)
end

return Dialect
