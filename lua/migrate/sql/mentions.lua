-- Finds the relations that a query reads, by its tokens alone, so that unknown syntax does no harm.
local list = require "migrate.list"

---A relation's name in a FROM clause.
---@class Mention
---@field schema? string
---@field name string
---@field first integer its first token
---@field last integer
---@field alias? integer the token of its alias
---@field local_name? boolean it names a query of a WITH clause

local mentions = {}

local JOINS = list.set "JOIN STRAIGHT_JOIN APPLY"
local AFTER_FROM = list.set [[WHERE GROUP HAVING ORDER LIMIT OFFSET FETCH WINDOW UNION INTERSECT EXCEPT SELECT
  VALUES FOR]]
local AFTER_TABLE = list.set [[ON USING LEFT RIGHT FULL INNER OUTER CROSS NATURAL WITH USE FORCE IGNORE INDEXED NOT
  TABLESAMPLE PARTITION]]
local NOT_ALIASES = list.merge(AFTER_FROM, JOINS, AFTER_TABLE)
local BEFORE_NAME = list.set "ONLY LATERAL"

---A symbol, or a bare word in upper case; the empty string for any other token.
---@param token? Token
---@return string
function mentions.word(token)
  return token and (token.kind == "word" or token.kind == "symbol") and token.value:upper() or ""
end

---@param token? Token
---@return boolean
function mentions.is_name(token)
  return token ~= nil and (token.kind == "word" or token.kind == "name")
end

local word, is_name = mentions.word, mentions.is_name

---The last token of the dotted name that starts at `first`.
---@param scanned Token[]
---@param first integer
---@return integer
function mentions.path_end(scanned, first)
  local last = first
  while word(scanned[last + 1]) == "." and is_name(scanned[last + 2]) do
    last = last + 2
  end
  return last
end

---@return Mention?
local function mention_at(scanned, first)
  local last = mentions.path_end(scanned, first)
  if word(scanned[last + 1]) == "(" then return nil end
  local alias = word(scanned[last + 1]) == "AS" and last + 2 or last + 1
  return {
    schema = last > first and scanned[last - 2].value or nil,
    name = scanned[last].value,
    first = first,
    last = last,
    alias = is_name(scanned[alias]) and not NOT_ALIASES[word(scanned[alias])] and alias or nil,
  }
end

---Follows one token within one level of parentheses; true if a relation's name starts there.
local function step(level, token, before)
  local text, expected = word(token), level.expects
  level.expects = nil
  if text == "WITH" and (before == "" or before == "(") and not level.selects then
    level.clause, level.expects = "with", "definition"
  elseif text == "FROM" and level.selects and before ~= "DISTINCT" or JOINS[text] and level.clause then
    level.clause, level.expects = "from", "relation"
  elseif AFTER_FROM[text] then
    level.clause, level.selects = nil, true
  elseif text == "," and level.clause then
    level.expects = level.clause == "with" and "definition" or "relation"
  elseif BEFORE_NAME[text] or text == "RECURSIVE" then
    level.expects = expected
  elseif text == "TABLE" or text == "IN" then
    level.expects = "name"
  else
    return expected
  end
end

---@param scanned Token[]
---@return Mention[] found
---@return table<integer, boolean> definitions the tokens that give WITH queries their names
function mentions.find(scanned)
  local found, definitions, levels = {}, {}, { { defined = {} } }
  for i, token in ipairs(scanned) do
    local level, text, before = levels[#levels], word(token), word(scanned[i - 1])
    local expected = before ~= "." and step(level, token, before)
    if text == "(" or text == "[" then
      local joins = expected == "relation"
      local defined = setmetatable({}, { __index = level.defined })
      levels[#levels + 1] = { defined = defined, clause = joins and "from", expects = joins and expected }
    elseif (text == ")" or text == "]") and #levels > 1 then
      levels[#levels] = nil
    elseif expected == "definition" and is_name(token) then
      definitions[i], level.defined[token.value:lower()] = true, true
    elseif expected and is_name(token) then
      local mention = mention_at(scanned, i)
      if mention then
        mention.local_name = not mention.schema and level.defined[mention.name:lower()]
        found[#found + 1] = mention
      end
    end
  end
  return found, definitions
end

return mentions
