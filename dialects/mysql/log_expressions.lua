-- `--where` and computed columns are evaluated on literals, which cannot be of every type that a column can.
-- This finds the uses of a column in which a literal would act otherwise.
local Clause = require "migrate.sql.outline"
local list = require "migrate.list"

local expressions = {}

local ARITHMETIC = list.set "+ - * / % & | ^ ~ << >> DIV MOD"
local COMPARISON = list.set "= <> != < > <= >= <=> IN BETWEEN IS"

---What stands on one side of a position: whether that is arithmetic, and what is compared with.
local function beside(clause, position, step)
  position = position + step
  if clause:word_at(position) == "NOT" and step > 0 then position = position + 1 end
  if clause:word_at(position) == "." then position = position + 2 * step end
  local word = clause:word_at(position) or ""
  local other = COMPARISON[word] and clause[position + step] or nil
  return ARITHMETIC[word], other and other.kind == "group" and other[1] or other
end

local function misuse(column, clause, position)
  local left, before = beside(clause, position, -1)
  local right, after = beside(clause, position, 1)
  local computed, other, declared = left or right, after or before or {}, column.native_type:lower()
  if column.type.labels then
    return (computed or other.kind == "number") and "as a number", "compare it with its labels, or use FIND_IN_SET"
  elseif declared:find "^year" then
    return other.value ~= "0" and (other.value or ""):find "^%d%d?$" and "with a year of two digits",
      "write all four"
  end
  return not (computed or other.kind) and "as a text with zeros", ("write LPAD(%s + 0, ...)"):format(column.name)
end

local function search(clause, columns)
  for position, token in ipairs(clause) do
    local named = (token.kind == "word" or token.kind == "name") and columns[token.value:lower()]
    local how, remedy
    if named then how, remedy = misuse(named, clause, position) end
    if how then return ("uses %s %s"):format(named.name, how), remedy end
    if token.kind == "group" then how, remedy = search(token, columns) end
    if how then return how, remedy end
  end
end

---@param source Dialect
---@param relation Relation
---@return Obstacle[]
function expressions.obstacles(source, relation)
  local columns = {}
  for _, column in ipairs(list.extend({}, relation.columns, relation.unselected)) do
    local declared = not column.value and column.native_type:lower()
    if declared and (column.type.labels or declared:find "^year" or declared:find "zerofill$") then
      columns[column.name:lower()] = column
    end
  end
  if not next(columns) then return {} end
  return list.map(list.extend({ relation.where }, list.pluck(relation.columns, "value")), function(text)
    local how, remedy = search(Clause.parse(text, source), columns)
    local problem = how and ("%s: `%s` %s, which cannot be done to logged values"):format(relation.name, text, how)
    return problem and { problem = problem, remedy = remedy }
  end)
end

return expressions
