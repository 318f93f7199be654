-- The outline of a CREATE statement, for catalogs that have only its text: tokens, nested by parentheses.
local failure = require "migrate.failure"
local tokens = require "migrate.sql.tokens"

---A run of tokens. What stands in parentheses is one token of kind `group`, which is a Clause itself.
---@class Clause: Token[]
---@field text string all of the statement
local Clause = {}
Clause.__index = Clause

local function new(text)
  return setmetatable({ text = text }, Clause)
end

---@param text string
---@param dialect Dialect
---@return Clause
function Clause.parse(text, dialect)
  local scanned, reason = tokens.scan(text, dialect)
  if not scanned then failure.raise("other", ("cannot read `%s`: %s"):format(text:sub(1, 60), reason)) end
  local open = { new(text) }
  for _, token in ipairs(scanned) do
    local symbol, inner = token.kind == "symbol" and token.value, open[#open]
    if symbol == "(" then
      local group = new(text)
      group.kind, group.from, group.to = "group", token.from, #text
      inner[#inner + 1], open[#open + 1] = group, group
    elseif symbol == ")" and #open > 1 then
      table.remove(open).to = token.to
    else
      token.word = token.kind == "word" and token.value:upper() or symbol or nil
      inner[#inner + 1] = token
    end
  end
  return open[1]
end

---The keyword or symbol at a position, in capitals.
---@param position integer
---@return string?
function Clause:word_at(position)
  return self[position] and self[position].word
end

local phrases = setmetatable({}, {
  __index = function(known, text)
    known[text] = {}
    for word in text:gmatch "%S+" do
      table.insert(known[text], word)
    end
    return known[text]
  end,
})

---Where some keywords first stand in a row.
---@param words string with spaces between them
---@param start? integer
---@return integer? after the position that follows them
function Clause:after(words, start)
  local phrase = phrases[words]
  local first, length = phrase[1], #phrase
  for position = start or 1, #self - length + 1 do
    if self[position].word == first then
      local matched = 1
      while matched < length and self[position + matched].word == phrase[matched + 1] do
        matched = matched + 1
      end
      if matched == length then return position + length end
    end
  end
end

---The value of the token that follows some keywords and an optional `=`.
---@param words string
---@param start? integer
---@return string?
function Clause:value_after(words, start)
  local position = self:after(words, start)
  local token = position and self[self:word_at(position) == "=" and position + 1 or position]
  return token and token.value
end

---@param start? integer
---@return Clause? group the first from that position on
---@return integer? position
function Clause:group(start)
  for position = start or 1, #self do
    if self[position].kind == "group" then return self[position], position end
  end
end

---The pieces between commas.
---@return Clause[]
function Clause:pieces()
  local pieces = { new(self.text) }
  for _, token in ipairs(self) do
    if token.word == "," then
      pieces[#pieces + 1] = new(self.text)
    else
      table.insert(pieces[#pieces], token)
    end
  end
  return pieces
end

---The text of some tokens, as it was written.
---@param first? integer
---@param last? integer
---@return string
function Clause:source(first, last)
  first, last = first or 1, last or #self
  return first <= last and self.text:sub(self[first].from, self[last].to) or ""
end

return Clause
