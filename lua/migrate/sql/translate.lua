-- Translates expressions and view queries from one engine's SQL to another's. The source's reader builds a
-- neutral tree, which the target's writer renders; between like engines the text is carried instead.
local carry = require "migrate.sql.carry"
local mentions = require "migrate.sql.mentions"
local names = require "migrate.sql.names"
local parser = require "migrate.sql.parser"
local tokens = require "migrate.sql.tokens"
local tree = require "migrate.sql.tree"

---A dialect's `expressions`.
---@class ExpressionRules
---@field lexical Lexical
---@field syntax? SyntaxRules
---@field reader? string the module of its Reader
---@field writer? string the module of its Writer
---@field exact_names? boolean names are compared exactly, and those without quotes are in lower case
---@field catalog_quotes_names? boolean the catalog prints each column quoted and qualified
---@field flat_formulas? boolean a generated column cannot use another
---@field printed_wrappers? table<string, true> calls that the catalog prints and the server cannot read
---@field own_qualifier? fun(dialect: Dialect): string? the qualifier that only names the database itself
---@field is_bare_default? fun(scanned: Token[], context: TranslationContext): any it needs no parentheses

---@class TranslationContext
---@field source table a dialect
---@field target table a dialect
---@field relation Relation the source's table, or the view
---@field purpose? "default"|"check"|"generated"|"index"|"predicate" absent for a query
---@field column? Column the source's column, for a default or a generated column
---@field find_relation? fun(schema: string?, name: string): Relation?
---@field find_sequence? fun(schema: string?, name: string): Sequence?
---@field find_object? fun(schema: string?, name: string): NativeObject? a routine or type of the source

---@class Translation
---@field notes? string[] the rare values for which the target gives another result

local translate = {}

---Turns a refusal into nil and its reason. So too a fault: one odd view must not cost the whole run.
local function attempt(work, text, context)
  local ok, result, info = pcall(work, text, context)
  if ok then return result, info end
  return nil, type(result) == "table" and result.refusal or "its translation failed: " .. tostring(result)
end

---@param context TranslationContext
local function reader_and_writer(context)
  local reader, writer = context.source.expressions.reader, context.target.expressions.writer
  if not reader or not writer then
    tree.refuse("SQL is not translated from %s to %s", context.source.name, context.target.name)
  end
  return require(reader):new(context), require(writer):new(context)
end

local function convert_expression(text, context)
  local reader, writer = reader_and_writer(context)
  local node = reader:table_expression(parser.parse(text, "expression", context.source))
  return writer:table_expression(node), { notes = writer.notes }
end

local function convert_query(text, context)
  local reader, writer = reader_and_writer(context)
  return writer:view(reader:view(parser.parse(text, "query", context.source))), { notes = writer.notes }
end

---A default is returned as it must follow DEFAULT; any other expression has no parentheses of its own.
---@param text string
---@param context TranslationContext
---@return string? sql
---@return Translation|string info or why it cannot be translated
function translate.expression(text, context)
  local alike = context.source.name == context.target.name
  return attempt(alike and carry.expression or convert_expression, text, context)
end

---@param text string
---@param context TranslationContext
---@return string? sql
---@return Translation|string info or why it cannot be translated
function translate.query(text, context)
  local alike = context.source.name == context.target.name
  return attempt(alike and carry.query or convert_query, text, context)
end

---The relations that a query reads, even if its syntax is not understood.
---@param text string
---@param dialect table
---@return {schema?: string, name: string}[]
function translate.references(text, dialect)
  local references = {}
  for _, mention in ipairs((mentions.find(tokens.scan(text, dialect) or {}))) do
    if not mention.local_name then
      local schema = names.schema({ source = dialect }, mention.schema)
      references[#references + 1] = { schema = schema, name = mention.name }
    end
  end
  return references
end

return translate
