-- What `sync` asks of a dialect: of a source, what may yet commit and what its clock says; of a target, new
-- columns.
local list = require "migrate.list"

---A transaction or statement that has not ended, and so may yet commit a row with a value that it took
---earlier.
---@class Work
---@field id string the same for as long as it lasts
---@field label string for people
---@field writes? true|table<string, true> any table, or those with these ids; nil if it has only read the clock
---@field began? number seconds since 1970, if the account may know

---@class Dialect
---@field open_work? fun(self, connection: Connection): Work[]?, string? nil and why, if it cannot tell
---@field read_uncommitted? string has a connection see the rows of open transactions
---@field clock fun(self, connection: Connection, moments: integer[]): integer, integer[] see below
local Dialect = {}

-- Only a dialect with `open_work` can be polled. `clock` gives the server's time in seconds since 1970, and
-- for each moment how many seconds the server's own zone is ahead of UTC then.

---Whether a column's values sort as they compare, and have exact literals.
---@param column Column
---@return boolean
function Dialect:can_rise(column)
  return #self:paging_columns { columns = { column }, key = { column } } == 1
end

---Whether the engine gives a column a new value with each change to its row.
---@param _column Column
---@return boolean
function Dialect:is_version(_column)
  return false
end

---The literal of a value as people write it; bytes come as hexadecimal digits.
---@param column Column
---@param text string
---@return string
function Dialect:given_literal(column, text)
  if column.type.kind ~= "binary" then return self:literal(column, text) end
  return self:quote_bytes((text:gsub("..", function(digits)
    return string.char(tonumber(digits, 16))
  end)))
end

---One row of an ordered query.
---@param query string
---@param skipped integer how many precede it
---@return string
function Dialect:row_after(query, skipped)
  return ("%s LIMIT 1 OFFSET %d"):format(query, skipped)
end

---@param relation Relation
---@param columns Column[] nullable; the rows that are there take their defaults
---@return string[]
function Dialect:add_columns(relation, columns)
  return list.map(columns, function(column)
    return self:alter(relation, "ADD " .. self:column_definition(column, relation))
  end)
end

---The partitions that a table lacks of its source's; none if it is partitioned in a way of its own.
---@param _relation Relation as the target's catalog has it
---@param _source Relation
---@param _planner Planner
---@return {name: string, sql: string[]}[]
function Dialect:missing_partitions(_relation, _source, _planner)
  return {}
end

---Moves a table's counters past the numbers that its rows have brought, where the engine does not. A counter
---that the account may not set stays as it is, and does not stop the statements that follow.
---@param _relation Relation
---@return string[]
function Dialect:advance_counters(_relation)
  return {}
end

---Makes the open transaction durable, though it began as a lazy one.
---@return string[]
function Dialect:harden()
  return {}
end

return Dialect
