-- What a statement in the binary log means for the followed tables.
local Clause = require "migrate.sql.outline"
local definition = require "dialects.mysql.definition"
local failure = require "migrate.failure"
local list = require "migrate.list"

---@class Meaning
---@field kind "truncate"|"add"|"change"|"drop"|"write"
---@field tables Followed[]
---@field columns? {name: string, first?: boolean, after?: string}[] those that are added, in order

local statements = {}

local WRITES = list.set "INSERT UPDATE DELETE REPLACE LOAD SELECT DO CALL WITH ("
local NOISE =
  list.set "OR REPLACE ONLINE IGNORE IF NOT EXISTS UNIQUE FULLTEXT SPATIAL VECTOR COLUMN LOCAL NO_WRITE_TO_BINLOG"
local NOT_COLUMNS =
  list.set "INDEX KEY PRIMARY UNIQUE FULLTEXT SPATIAL VECTOR CONSTRAINT FOREIGN CHECK PARTITION PERIOD SYSTEM"
local MORE_THAN_A_COLUMN = { "KEY", "UNIQUE", "AUTO_INCREMENT", "SERIAL", "REFERENCES", "CHECK" }
local METHODS = list.set "ALGORITHM LOCK"

local function past_noise(clause, position)
  while NOISE[clause:word_at(position) or ""] do
    position = position + 1
  end
  return position
end

---@class Reading
---@field find fun(database: string, name: string): Followed?
---@field database string the statement's default one
local Reading = {}
Reading.__index = Reading

---The followed table that is named at a position, and the position after the name.
function Reading:table_at(clause, position)
  local qualified = clause:word_at(position + 1) == "." and clause[position + 2]
  local name = (qualified or clause[position] or {}).value
  return name and self.find(qualified and clause[position].value or self.database, name),
    position + (qualified and 3 or 1)
end

---The followed tables that are named after any of some keywords.
function Reading:tables_after(clause, words)
  local keywords = list.set(words)
  return list.map(clause, function(token, position)
    return keywords[token.word or ""] and (self:table_at(clause, past_noise(clause, position + 1)))
  end)
end

local function column_at(piece, position)
  local after = piece:after("AFTER", position + 2)
  local more = list.find(MORE_THAN_A_COLUMN, function(word)
    return piece:after(word, position + 1)
  end)
  return not more
    and piece[position + 1]
    and {
      name = piece[position].value,
      first = piece:word_at(#piece) == "FIRST" or nil,
      after = after == #piece and piece[after].value or nil,
    }
end

---The columns that one action of an ALTER adds; nil if it does anything else.
local function added_by(piece, start)
  if METHODS[piece:word_at(start) or ""] then return {} end
  if piece:word_at(start) ~= "ADD" or NOT_COLUMNS[piece:word_at(start + 1) or ""] then return nil end
  local position = start + (piece:word_at(start + 1) == "COLUMN" and 2 or 1)
  position = position + (piece:word_at(position) == "IF" and 3 or 0)
  local several = piece[position] and piece[position].kind == "group" and piece[position]:pieces()
  local columns = list.map(several or { piece }, function(part)
    return not (several and NOT_COLUMNS[part:word_at(1) or ""]) and column_at(part, several and 1 or position)
  end)
  return #columns == #(several or { piece }) and columns or nil
end

function Reading:alter(clause, position)
  local followed, start = self:table_at(clause, past_noise(clause, position))
  if not followed then
    local involved = clause:after("PARTITION", start) and self:tables_after(clause, "TABLE") or {}
    return { kind = "change", tables = involved }
  end
  local columns = {}
  for i, piece in ipairs(clause:pieces()) do
    local added = added_by(piece, i == 1 and start or 1)
    if not added then return { kind = "change", tables = { followed } } end
    list.extend(columns, added)
  end
  return { kind = "add", tables = { followed }, columns = columns }
end

function Reading:mentions(clause, wanted)
  for position, token in ipairs(clause) do
    if token.kind == "group" and self:mentions(token, wanted) then return true end
    if token.value and clause:word_at(position + 1) == "." and wanted(token.value) then return true end
  end
  return false
end

function Reading:meaning(clause, tables, is_source)
  local verb, position = clause:word_at(1) or "(", past_noise(clause, 2)
  local object = clause:word_at(position)
  local is_table = object == "TABLE" or object == "TABLES"
  if WRITES[verb] then
    return (is_source(self.database) or self:mentions(clause, is_source)) and { kind = "write", tables = tables }
  elseif verb == "TRUNCATE" then
    return { kind = "truncate", tables = { (self:table_at(clause, is_table and 3 or 2)) } }
  elseif verb == "ALTER" and is_table then
    return self:alter(clause, position + 1)
  elseif (object == "DATABASE" or object == "SCHEMA") and (verb == "DROP" or clause:word_at(2) == "OR") then
    return is_source(clause[past_noise(clause, position + 1)].value) and { kind = "drop", tables = tables }
  elseif is_table and (verb == "DROP" or verb == "RENAME" or verb == "REPAIR") then
    return { kind = verb == "DROP" and "drop" or "change", tables = self:tables_after(clause, "TABLE TABLES , TO") }
  elseif is_table then
    return clause:word_at(2) == "OR" and { kind = "change", tables = self:tables_after(clause, "TABLE") }
  end
  local trigger = verb == "CREATE" and clause:after "TRIGGER"
  local on = (object == "INDEX" or trigger) and clause:after("ON", trigger or position)
  return on and { kind = "change", tables = { (self:table_at(clause, on)) } }
end

---@param text string
---@param database string the statement's default one
---@param source Dialect
---@param tables Followed[]
---@param find fun(database: string, name: string): Followed?
---@return Meaning? meaning nil if it concerns none of the tables
function statements.read(text, database, source, tables, find)
  local function is_source(name)
    return name == source.database or source.traits.folds_tables and name:lower() == source.database:lower()
  end
  local failed, clause = failure.catch(Clause.parse, definition.uncover(text, source), source)
  if failed then -- such as quotes of another sql_mode
    return (is_source(database) or text:find(source.database, 1, true)) and { kind = "write", tables = tables }
      or nil
  end
  local inner = clause:after "SET STATEMENT" == 3 and clause:after "FOR"
  if inner then return statements.read(clause:source(inner), database, source, tables, find) end
  local reading = setmetatable({ find = find, database = database }, Reading)
  local meaning = clause[1] and reading:meaning(clause, tables, is_source)
  return meaning and meaning.tables[1] and meaning or nil
end

return statements
