-- The columns of a query that differ each time it is run, and so say nothing about whether a row has changed.
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"

---@class Dialect
local Dialect = {}

-- No engine gives one of these names another meaning, so one list serves them all, and products behind ODBC
-- too.
local KEYWORDS =
  list.set "CURRENT_TIMESTAMP CURRENT_DATE CURRENT_TIME LOCALTIME LOCALTIMESTAMP UTC_TIMESTAMP UTC_DATE UTC_TIME"

local FUNCTIONS = list.set [[
NOW SYSDATE CURDATE CURTIME CLOCK_TIMESTAMP STATEMENT_TIMESTAMP TRANSACTION_TIMESTAMP TIMEOFDAY GETDATE GETUTCDATE
SYSDATETIME SYSUTCDATETIME SYSDATETIMEOFFSET RAND RANDOM RANDOMBLOB UUID UUID_SHORT GEN_RANDOM_UUID NEWID]]

-- These read the clock only when they are given nothing.
local WITHOUT_ARGUMENTS = list.set "UNIX_TIMESTAMP UNIXEPOCH DATE TIME DATETIME JULIANDAY"

local function is_symbol(token, value)
  return token and token.kind == "symbol" and token.value == value
end

local function is_fleeting(all, i)
  local token = all[i]
  local word, called = token.kind == "word" and token.value:upper(), is_symbol(all[i + 1], "(")
  return KEYWORDS[word]
    or called and (FUNCTIONS[word] or WITHOUT_ARGUMENTS[word] and is_symbol(all[i + 2], ")"))
    or token.kind == "string" and token.value == "now" and not is_symbol(all[i - 1], "=")
end

---The items of the outermost select list, each with its last token and whether it is `fleeting`.
local function select_items(all)
  local items, depth = {}, 0
  for i, token in ipairs(all) do
    depth = depth + (is_symbol(token, "(") and 1 or is_symbol(token, ")") and -1 or 0)
    local word, item = depth == 0 and token.kind == "word" and token.value:upper(), items[#items]
    if item and word == "FROM" then break end
    if word == "SELECT" or item and depth == 0 and is_symbol(token, ",") then
      items[#items + 1] = {}
    elseif item then
      item.last, item.fleeting = token, item.fleeting or is_fleeting(all, i)
    end
  end
  return items
end

---Items and columns go together by position, unless a `*` or --columns has shifted them.
local function add_selected(names, relation, items)
  local by_position = not relation.narrowed
  for position, item in ipairs(items) do
    by_position = by_position and not is_symbol(item.last, "*")
    for i, column in ipairs(item.fleeting and relation.columns or {}) do
      if by_position and i == position or not by_position and column.name:lower() == item.last.value:lower() then
        names[column.name] = true
      end
    end
  end
end

---@param relation Relation
---@return table<string, true> names
function Dialect:fleeting_columns(relation)
  local names = {}
  if relation.select then add_selected(names, relation, select_items(tokens.scan(relation.select, self) or {})) end
  for _, column in ipairs(relation.columns) do
    local all = column.value and tokens.scan(column.value, self) or {}
    for i = 1, #all do
      if is_fleeting(all, i) then names[column.name] = true end
    end
  end
  return names
end

return Dialect
