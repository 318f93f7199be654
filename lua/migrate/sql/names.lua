-- Looks up the names in a source's SQL, by that engine's rules of case.
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"
local tree = require "migrate.sql.tree"

local names = {}

---The name that a token stands for.
---@param token Token
---@param dialect table
---@return string
function names.of(token, dialect)
  return token.kind == "word" and dialect.expressions.exact_names and token.value:lower() or token.value
end

---The item of a list whose `name` a token means.
---@generic T
---@param items T[]
---@param token Token
---@param dialect table
---@return T?, integer?
function names.find(items, token, dialect)
  local name = names.of(token, dialect)
  local item, position = list.named(items, name)
  if item or dialect.expressions.exact_names then return item, position end
  return list.find(items, function(candidate)
    return candidate.name:lower() == name:lower()
  end)
end

---The schema that a qualifier means: none, if it only names the source's own database.
---@param context {source: table}
---@param qualifier? string
---@return string?
function names.schema(context, qualifier)
  local own = context.source.expressions.own_qualifier
  return not (own and qualifier == own(context.source)) and qualifier or nil
end

---The parts of a name that is given as a string, such as `public."Order_id_seq"`.
---@param text string
---@param dialect table
---@return string? schema
---@return string? name
function names.split(text, dialect)
  local scanned = tokens.scan(text, dialect) or {}
  local schema, name = scanned[#scanned - 2], scanned[#scanned]
  return schema and names.of(schema, dialect), name and names.of(name, dialect)
end

---@param context TranslationContext
---@param schema? string
---@param name string
---@return Sequence?
function names.sequence(context, schema, name)
  return context.find_sequence and context.find_sequence(names.schema(context, schema), name)
end

---Refuses a relation, column or sequence that has no counterpart.
---@generic T
---@param object T
---@return T
function names.carried(object)
  return object.target and object or tree.refuse("it uses %s, which is not carried", object.name)
end

return names
