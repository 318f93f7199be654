-- Splitting a table into pages: adjoining ranges of its key, open at both ends, which the source compares.
local list = require "migrate.list"

---How a table is split. The ledger keeps it as JSON, so a resumed copy has the same pages.
---@class Paging
---@field key string[] the SQL of the values that are compared
---@field bounds string[][] rising; each holds the literals that start a page, for the first parts of the key
---@field nullable? boolean one more page has the rows with a NULL in the key

---@class Dialect
local Dialect = {}

-- The kinds that sort as they compare, and whose literals are exact.
local ORDERED = list.set "integer decimal text binary uuid date time duration datetime instant"

---The leading columns of a relation's `key` that can bound a page.
---@param relation Relation
---@return Column[]
function Dialect:paging_columns(relation)
  local columns = {}
  for _, column in ipairs(relation.key or {}) do
    if not ORDERED[column.type.kind] then break end
    columns[#columns + 1] = column
  end
  return columns
end

---The SQL for a text from which `literal` can make a column's exact value again.
---@param column Column
---@return string
function Dialect:literal_expression(column)
  return self:value_of(column)
end

---@param column Column
---@param text string what `literal_expression` gave
---@return string
function Dialect:literal(column, text)
  local kind = column.type.kind
  return (kind == "integer" or kind == "decimal") and tostring(text):match "^%-?[%d.]+$"
    or kind == "binary" and self:quote_bytes(text)
    or self:quote_text(text)
end

---Compares a tuple, spelled out so that every engine can use an index for it.
---@param key string[]
---@param bound string[]
---@param operator "<"|"<="|">"|">="
---@return string
function Dialect:compare_key(key, bound, operator)
  local text = ("%s %s %s"):format(key[#bound], operator, bound[#bound])
  for i = #bound - 1, 1, -1 do
    text = ("(%s %s %s OR %s = %s AND %s)"):format(key[i], operator:sub(1, 1), bound[i], key[i], bound[i], text)
  end
  return #bound > 1 and ("%s %s= %s AND %s"):format(key[1], operator:sub(1, 1), bound[1], text) or text
end

---@param key string[]
---@return string
function Dialect:key_present(key)
  return list.join(key, " AND ", function(part)
    return part .. " IS NOT NULL"
  end)
end

---Every so many real keys, in order.
---@param connection Connection
---@param relation Relation
---@param columns Column[]
---@param page_rows integer
---@return string[][]
function Dialect:find_bounds(connection, relation, columns, page_rows)
  local key = list.map(columns, function(column)
    return self:value_of(column)
  end)
  local texts = list.join(columns, ", ", function(column, i)
    return ("%s AS migrate_key%d"):format(self:literal_expression(column), i)
  end)
  local numbering = ("%s, ROW_NUMBER() OVER (ORDER BY %s) - 1 AS migrate_row"):format(texts, table.concat(key, ", "))
  local rows = connection:execute(
    ("SELECT * FROM (%s) AS numbered WHERE migrate_row > 0 AND migrate_row %% %d = 0 ORDER BY migrate_row"):format(
      self:query(relation, numbering, self:key_present(key)),
      page_rows
    )
  )
  return list.map(rows, function(row)
    return list.map(columns, function(column, i)
      return self:literal(column, row[i])
    end)
  end)
end

---The condition with which `walk_bounds` steps on.
---@param key string[]
---@param bound string[]
---@return string
function Dialect:key_beyond(key, bound)
  return self:compare_key(key, bound, ">")
end

---The same as `find_bounds` by stepping along the key's index, for engines that are slow to number rows.
---@param connection Connection
---@param relation Relation
---@param columns Column[]
---@param page_rows integer
---@return string[][]
function Dialect:walk_bounds(connection, relation, columns, page_rows)
  local key, bounds = list.map(columns, function(column)
    return self:value_of(column)
  end), {}
  local texts = list.join(columns, ", ", function(column)
    return self:literal_expression(column)
  end)
  while true do
    local last = bounds[#bounds]
    local condition = self:key_present(key) .. (last and " AND " .. self:key_beyond(key, last) or "")
    local row = connection:execute(
      ("%s ORDER BY %s LIMIT %d, 1"):format(
        self:query(relation, texts, condition),
        table.concat(key, ", "),
        last and page_rows - 1 or page_rows
      )
    )[1]
    local bound = row and list.map(columns, function(column, i)
      return self:literal(column, row[i])
    end)
    local text = bound and table.concat(bound, ",")
    if not bound or not utf8.len(text) or last and text == table.concat(last, ",") then return bounds end
    bounds[#bounds + 1] = bound
  end
end

---@param connection Connection
---@param relation Relation
---@param page_rows integer about how many rows a page should have
---@return Paging? paging nil for a single page
function Dialect:paging(connection, relation, page_rows)
  local columns = self:paging_columns(relation)
  if #columns == 0 then return nil end
  return {
    key = list.map(columns, function(column)
      return self:value_of(column)
    end),
    bounds = self:find_bounds(connection, relation, columns, page_rows),
    nullable = list.find(columns, function(column)
      return column.nullable
    end) and true,
  }
end

---The parts that both bounds share are equalities. Else an index would be scanned through all rows that have
---those parts, for each of their pages.
local function between(self, key, low, high)
  local parts, shared = {}, 0
  while low and high and shared + 1 < math.min(#low, #high) and low[shared + 1] == high[shared + 1] do
    shared = shared + 1
    parts[shared] = ("%s = %s"):format(key[shared], low[shared])
  end
  local function rest(values)
    return table.move(values, shared + 1, #values, 1, {})
  end
  parts[#parts + 1] = low and self:compare_key(rest(key), rest(low), ">=")
  parts[#parts + 1] = high and self:compare_key(rest(key), rest(high), "<")
  return table.concat(parts, " AND ")
end

---Conditions of which each row meets exactly one.
---@param paging Paging
---@return string[] conditions none for a single page
function Dialect:page_conditions(paging)
  local conditions, bounds = {}, paging.bounds
  if #bounds == 0 then return conditions end
  local present = paging.nullable and self:key_present(paging.key) .. " AND " or ""
  for page = 0, #bounds do
    conditions[page + 1] = present .. between(self, paging.key, bounds[page], bounds[page + 1])
  end
  conditions[#conditions + 1] = paging.nullable and "NOT (" .. self:key_present(paging.key) .. ")" or nil
  return conditions
end

return Dialect
