-- Carries SQL between like engines. Only the tokens that name a moved or renamed object are replaced, so
-- any syntax passes.
local grammar = require "migrate.sql.grammar"
local list = require "migrate.list"
local mentions = require "migrate.sql.mentions"
local names = require "migrate.sql.names"
local tokens = require "migrate.sql.tokens"
local tree = require "migrate.sql.tree"

local word, is_name = mentions.word, mentions.is_name

local carry = {}

local NOT_BEFORE_COLUMN = list.set ":: COLLATE"
-- As in NEXTVAL(name) and NEXT VALUE FOR name.
local SEQUENCE_WORDS = list.set "NEXTVAL LASTVAL VALUE"
local KEYWORDS = list.merge(grammar.reserved, list.set "NULL BY ASC DESC")

---The text under way, and the replacements that it has received.
---@class Draft
---@field context TranslationContext
---@field text string
---@field tokens Token[]
---@field edits table<integer, {last: integer, text: string}> by first token
---@field settled table<integer, boolean> tokens that are known not to name a column
local Draft = {}
Draft.__index = Draft

local function new_draft(text, context)
  local scanned, reason = tokens.scan(text, context.source)
  if not scanned then tree.refuse("%s", reason) end
  if #scanned == 0 then tree.refuse "its text is hidden or empty" end
  return setmetatable({ context = context, text = text, tokens = scanned, edits = {}, settled = {} }, Draft)
end

function Draft:replace(first, last, text)
  self.edits[first] = { last = last, text = text }
  for i = first, last do
    self.settled[i] = true
  end
end

---The text from its first token to its last: a comment at its end would swallow what follows it.
function Draft:finish()
  local pieces, position, scanned = {}, self.tokens[1].from, self.tokens
  for i, token in ipairs(scanned) do
    local edit = self.edits[i]
    if edit then
      pieces[#pieces + 1] = self.text:sub(position, token.from - 1) .. edit.text
      position = scanned[edit.last].to + 1
    end
  end
  local last = word(scanned[#scanned]) == ";" and scanned[#scanned - 1] or scanned[#scanned]
  return table.concat(pieces) .. self.text:sub(position, last.to)
end

---Whether a token can be the name of a column.
function Draft:may_be_column(i)
  local token, before, after = self.tokens[i], word(self.tokens[i - 1]), word(self.tokens[i + 1])
  if self.settled[i] or not is_name(token) or after == "(" or after == "." then return false end
  if NOT_BEFORE_COLUMN[before] then return false end
  if token.kind == "name" or before == "." then return true end
  if self.context.source.expressions.catalog_quotes_names or KEYWORDS[word(token)] then return false end
  -- As in AT TIME ZONE, and in the names of types.
  for first = i - 1, i + 1 do
    if word(self.tokens[first]) == "TIME" and word(self.tokens[first + 1]) == "ZONE" then return false end
  end
  local is_type = before == "AS" and after == ")"
  return not is_type and not (before == "(" and word(self.tokens[i - 2]) == "EXTRACT")
end

---The tokens that name columns of a relation, each with its column.
function Draft:columns_of(relation)
  local found = {}
  for i, token in ipairs(self.tokens) do
    local column = self:may_be_column(i) and names.find(relation.columns, token, self.context.source)
    if column then found[#found + 1] = { position = i, column = column } end
  end
  return found
end

---Points a sequence's name, which a string holds, to its counterpart.
function Draft:move_sequence(i)
  local context = self.context
  local schema, name = names.split(self.tokens[i].value, context.source)
  local sequence = name and names.sequence(context, schema, name)
  if sequence and sequence.target then
    self:replace(i, i, context.target:quote_text(context.target:qualify(sequence.target)))
  end
end

---Moves the dotted name at `first`, which is not in a FROM clause.
---@param read table<string, boolean> the relations that the text reads, by `schema.name`
function Draft:move_path(first, read)
  local scanned, context = self.tokens, self.context
  local last = mentions.path_end(scanned, first)
  local schema, name = scanned[first].value, scanned[first + 2].value
  local is_column = last > first + 2 or word(scanned[last + 1]) == "."
  local is_object = word(scanned[last + 1]) == "(" or word(scanned[first - 1]) == "::"
  self.settled[last] = self.settled[last] or is_object
  local own_database = not names.schema(context, schema)
  local takes_sequence = SEQUENCE_WORDS[word(scanned[first - 2])] and last == first + 2
  local sequence = takes_sequence and names.sequence(context, schema, name)
  local object = is_object and context.find_object and context.find_object(schema, name)
  local moved = sequence and sequence.target or object and object.target
  if moved then
    self:replace(first, first + 2, context.target:qualify(moved))
  elseif is_column and read[schema .. "." .. name] or own_database and (is_column or is_object) then
    self:replace(first, first + 1, "")
  end
end

---Leaves only the first argument, in its parentheses, of the call whose name is token `first`.
function Draft:unwrap(first)
  local depth, comma = 0, nil
  for i = first + 1, #self.tokens do
    local symbol = word(self.tokens[i])
    depth = depth + (symbol == "(" and 1 or symbol == ")" and -1 or 0)
    if depth == 1 and symbol == "," then comma = comma or i end
    if depth == 0 then
      self:replace(first, first, "")
      return comma and self:replace(comma, i - 1, "")
    end
  end
end

function Draft:move_objects(read)
  local wrappers = self.context.source.expressions.printed_wrappers or {}
  local scanned = self.tokens
  for i, token in ipairs(scanned) do
    local after = word(scanned[i + 1])
    if token.kind == "string" and after == "::" and word(scanned[i + 2]) == "REGCLASS" then
      self:move_sequence(i)
    elseif wrappers[word(token)] and after == "(" then
      self:unwrap(i)
    elseif is_name(token) and not self.settled[i] and word(scanned[i - 1]) ~= "." then
      if mentions.path_end(scanned, i) > i then self:move_path(i, read) end
    end
  end
end

---The renamed column that each token names, or nothing if the relations disagree on a new name or names would
---clash.
---@param relations Relation[]
---@return table<integer, Column>?
function Draft:named_columns(relations)
  local columns, new_names, owners = {}, {}, {}
  for _, relation in ipairs(relations) do
    for _, use in ipairs(self:columns_of(relation)) do
      local new_name = (use.column.target or use.column).name
      if (new_names[use.position] or new_name) ~= new_name then return nil end
      new_names[use.position], owners[new_name:lower()] = new_name, use.column.name:lower()
      columns[use.position] = new_name ~= use.column.name and use.column or columns[use.position]
    end
  end
  for i, token in ipairs(self.tokens) do
    local old_name = self:may_be_column(i) and token.value:lower()
    local owner = old_name and owners[(new_names[i] or old_name):lower()]
    if owner and owner ~= old_name then return nil end
  end
  return columns
end

-- A bare word may also be a keyword, so it stays as long as it still names the column.
function Draft:rename_column(i, column)
  local token, new_name = self.tokens[i], column.target.name
  local stays = new_name == column.name or token.kind == "word" and new_name == token.value:lower()
  if not stays then self:replace(i, i, self.context.target:quote_name(new_name)) end
end

---A relation's counterpart, showing its columns under their old names.
local function under_old_names(relation, target)
  local carried = list.filter(relation.columns, function(column)
    return column.target
  end)
  local outputs = list.map(carried, function(column)
    return ("%s AS %s"):format(target:quote_name(column.target.name), target:quote_name(column.name))
  end)
  return ("(SELECT %s FROM %s)"):format(table.concat(outputs, ", "), target:qualify(relation.target))
end

---@param mention Mention
---@param disguised boolean its columns must keep their old names
function Draft:move_relation(mention, relation, disguised)
  local target = self.context.target
  local text = disguised and under_old_names(relation, target) or target:qualify(relation.target)
  local aliased = mention.alias or word(self.tokens[mention.first - 1]) == "IN"
  if not aliased and (disguised or relation.target.name ~= relation.name) then
    text = text .. " AS " .. target:quote_name(mention.name)
  end
  self:replace(mention.first, mention.last, text)
end

---@param text string
---@param context TranslationContext
---@return string sql
---@return Translation
function carry.query(text, context)
  local draft = new_draft(text, context)
  local found, definitions = mentions.find(draft.tokens)
  local relations, moved, read = {}, {}, {}
  draft.settled = definitions
  for _, mention in ipairs(found) do
    for i = mention.first, mention.alias or mention.last do
      draft.settled[i] = true
    end
    local schema = names.schema(context, mention.schema)
    local relation = not mention.local_name and context.find_relation(schema, mention.name)
    if relation then
      relations[#relations + 1], moved[#moved + 1] = names.carried(relation), mention
      read[("%s.%s"):format(mention.schema, mention.name)] = true
    elseif mention.schema and not schema then
      draft:replace(mention.first, mention.last - 1, "")
    end
  end
  draft:move_objects(read)
  local renamed = draft:named_columns(relations)
  for i, mention in ipairs(moved) do
    draft:move_relation(mention, relations[i], not renamed)
  end
  for i, column in pairs(renamed or {}) do
    draft:rename_column(i, column)
  end
  return draft:finish(), {}
end

---@param text string
---@param context TranslationContext
---@return string sql
---@return Translation
function carry.expression(text, context)
  local draft, relation = new_draft(text, context), context.relation
  draft:move_objects {}
  local has_columns = context.purpose ~= "default" or context.source.expressions.catalog_quotes_names
  for _, use in ipairs(has_columns and relation and draft:columns_of(relation) or {}) do
    local i = use.position
    if word(draft.tokens[i - 1]) == "." then draft:replace(i - 2, i - 1, "") end
    draft:rename_column(i, names.carried(use.column))
  end
  local sql, is_bare = draft:finish(), context.source.expressions.is_bare_default
  if context.purpose == "default" and is_bare and not is_bare(draft.tokens, context) then
    sql = "(" .. sql .. ")"
  end
  return sql, {}
end

return carry
