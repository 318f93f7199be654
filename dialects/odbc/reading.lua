-- Reading through ODBC: one transaction, and pages in SQL that any engine takes.
local Base = require "migrate.dialect"
local failure = require "migrate.failure"
local list = require "migrate.list"

---@class Odbc
---@field snapshot_statements? string[] what starts a snapshot once autocommit is off
---@field pages_text? boolean the product compares text in the order in which it sorts it
local Odbc = {}

-- ODBC has no way to share a snapshot, so there is one reader.
function Odbc:snapshot(connection)
  self.serializable = connection:execute '["begin"]'[1].serializable == 1
  connection:execute(self.snapshot_statements or {})
  return { connection }
end

function Odbc:examine(_, _, _, planner)
  if self.serializable ~= false or self.snapshot_statements then return end
  planner:note "the ODBC driver has no serializable transactions, so tables are read as they change"
end

-- Oracle takes no AS before a table's alias.
function Odbc:from(relation)
  return relation.select and "(" .. relation.select .. "\n) q" or self:qualify(relation)
end

function Odbc:query(...)
  local sql = Base.query(self, ...)
  if not sql:find "[\240-\244]" then return sql end
  failure.refuse(
    "the ODBC driver manager may garble a character beyond U+FFFF in a name or in SQL",
    "spell it with the engine's own escape, or read the table through a view"
  )
end

function Odbc:check_select(connection, relation)
  connection:describe(self:select(relation, relation.columns, "1 = 0"))
end

-- No function that all engines have counts a number's digits, so the target must be ready for any.
function Odbc:measures(column, value)
  return column.type.kind == "decimal" and "MAX(1) AS nonfinite"
    or ("MAX({fn OCTET_LENGTH(%s)}) AS length"):format(value)
end

function Odbc:paging_columns(relation)
  local columns = {}
  for _, column in ipairs(Base.paging_columns(self, relation)) do
    local kind = column.type.kind
    if kind ~= "integer" and kind ~= "decimal" and not (kind == "text" and self.pages_text) then break end
    columns[#columns + 1] = column
  end
  return columns
end

---The literal for a key's text, unless a driver or a character set might change it on its way back.
local function safe_literal(self, column, text)
  if column.type.kind ~= "text" then return text:match "^%-?%d*%.?%d+$" end
  return text:find "^[ -~]+$" and not text:find "[\\?]" and self:quote_text(text)
end

---@param dividend string
---@param divisor integer
---@return string
function Odbc:remainder(dividend, divisor)
  return ("{fn MOD(%s, %d)}"):format(dividend, divisor)
end

-- Any bound may be left out, which only makes a page longer. So may all, where the engine cannot number rows.
function Odbc:find_bounds(connection, relation, columns, page_rows)
  local key = list.map(columns, function(column)
    return self:value_of(column)
  end)
  local outputs = list.map(key, function(value, i)
    return ("%s AS k%d"):format(value, i)
  end)
  table.insert(outputs, ("ROW_NUMBER() OVER (ORDER BY %s) - 1 AS n"):format(table.concat(key, ", ")))
  local numbered = self:query(relation, table.concat(outputs, ", "), self:key_present(key))
  local sql = ("SELECT * FROM (%s) numbered WHERE n > 0 AND %s = 0 ORDER BY n"):format(
    numbered,
    self:remainder("n", page_rows)
  )
  local failed, rows = failure.catch(connection.execute, connection, sql)
  if failed and failure.is_passing(failed) then error(failed, 0) end
  return list.map(rows or {}, function(row)
    local bound = list.map(columns, function(column, i)
      return safe_literal(self, column, row[i])
    end)
    return #bound == #columns and bound
  end)
end

return Odbc
