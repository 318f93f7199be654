-- SELECTs: of queries that users wrote, of pages, and of a column's largest values.
local Dialect = require "migrate.dialect"
local failure = require "migrate.failure"
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"

---@class Mssql
local Mssql = {}

local MOMENTS = list.set "date time datetime instant"

function Mssql:describe(connection, query)
  return list.map(connection:describe(query), function(row)
    if not row.name then
      failure.refuse(("column %s of the query has no name"):format(row.column_ordinal), "give it one with AS")
    end
    return self:column_from(row, (row.system_type_name or row.user_type_name):match "[%w_]+")
  end)
end

---T-SQL allows neither WITH nor a bare ORDER BY in a derived table.
---@return string with the query's common table expressions
---@return string select the rest, fit to be nested
local function split_query(self, query)
  local first, depth, seen = {}, 0, {}
  for _, token in ipairs(tokens.scan(query, self) or {}) do
    if token.kind == "symbol" then
      depth = depth + (token.value == "(" and 1 or token.value == ")" and -1 or 0)
    elseif token.kind == "word" and depth == 0 then
      first[1] = first[1] or token.value:upper()
      seen[token.value:upper()] = seen[token.value:upper()] or token
    end
  end
  local start = first[1] == "WITH" and seen.SELECT and seen.SELECT.from or 1
  local bare_order = seen.ORDER and not seen.TOP and not seen.OFFSET and not seen.FOR
  return query:sub(1, start - 1), query:sub(start) .. (bare_order and "\nOFFSET 0 ROWS" or "")
end

function Mssql:query(relation, select_list, condition)
  if not relation.select then return Dialect.query(self, relation, select_list, condition) end
  local with, select = split_query(self, relation.select)
  return with .. Dialect.query(self, list.merge(relation, { select = select }), select_list, condition)
end

function Mssql:paging(connection, relation, page_rows)
  if relation.select and split_query(self, relation.select) ~= "" then return nil end
  return Dialect.paging(self, connection, relation, page_rows)
end

-- A literal must be of its column's very type. A varchar sorts otherwise once it meets an nvarchar, and a
-- datetime's third of a hundredth is not the millisecond that it is shown as.
function Mssql:literal(column, text)
  local literal, name = Dialect.literal(self, column, text), self:system_type(column)
  if name == "char" or name == "varchar" then
    return ("CAST(%s AS varchar(8000))"):format(
      list.words(literal, column.collation and "COLLATE " .. column.collation)
    )
  end
  local typed = MOMENTS[column.type.kind] or column.type.kind == "uuid"
  return typed and ("CAST(%s AS %s)"):format(literal, column.native_type) or literal
end

function Mssql:literal_expression(column)
  return column.type.kind == "text" and self:read_expression(column) or self:value_of(column)
end

function Mssql:examine(_, tables, _, planner)
  if not self.snapshots and not self.read_only then
    planner:note(
      "the source's writers wait while its rows are read, unless it is set to ALLOW_SNAPSHOT_ISOLATION ON"
    )
  end
  for _, relation in ipairs(planner.like and {} or tables) do
    for _, column in ipairs(relation.columns) do
      if column.type.kind == "instant" and not column.cast then
        planner:note_for(
          "these keep their instants but not their offsets, which --cast datetimeoffset=text keeps",
          planner:part_label(relation, column)
        )
      end
    end
  end
end

function Mssql:measures(column, value)
  local type = column.type
  if type.kind == "decimal" then
    local digits = ("CAST(ABS(CAST(%s AS decimal(38, %d))) AS varchar(50))"):format(value, type.scale)
    return ("MAX(CHARINDEX('.', %s + '.')) - 1 AS whole_digits, %d AS scale"):format(digits, type.scale)
  end
  local bytes = type.kind == "binary" and "DATALENGTH(%s)" or "DATALENGTH(CAST(%s AS nvarchar(max))) / 2"
  return ("MAX(%s) AS length"):format(bytes:format(value))
end

return Mssql
