-- Reads calls of a source's own routines, which the target lacks, where the definition is one expression.
local aggregates = require "migrate.sql.aggregates"
local build = require "migrate.sql.build"
local list = require "migrate.list"
local mentions = require "migrate.sql.mentions"
local names = require "migrate.sql.names"
local parser = require "migrate.sql.parser"
local readings = require "migrate.sql.readings"
local Scope = require "migrate.sql.scope"
local tokens = require "migrate.sql.tokens"
local tree = require "migrate.sql.tree"

local word = mentions.word

local routines = {}

local MAX_CALL_DEPTH = 8

---@class Definition
---@field text string
---@field tokens Token[]
---@field after table<string, integer> the token that follows the first use of each word

---@return Definition?
local function definition_of(reader, schema, name)
  local context = reader.context
  local object = context.find_object and context.find_object(names.schema(context, schema), name)
  local scanned = object and tokens.scan(object.definition, context.source)
  if not scanned then return nil end
  local after = {}
  for i = #scanned, 1, -1 do
    after[word(scanned[i])] = i + 1
  end
  return { text = object.definition, tokens = scanned, after = after }
end

local function text_of(definition, first, last)
  return definition.text:sub(definition.tokens[first].from, definition.tokens[last].to)
end

---The parameters in the first parentheses, each as its first and last token.
local function parameters_of(definition)
  local parameters, depth, first = {}, 1, definition.after["("]
  for i = first, #definition.tokens do
    local symbol = word(definition.tokens[i])
    depth = depth + (symbol == "(" and 1 or symbol == ")" and -1 or 0)
    if depth == 0 or depth == 1 and symbol == "," then
      if i > first then parameters[#parameters + 1] = { first = first, last = i - 1 } end
      first = i + 1
    end
    if depth == 0 then break end
  end
  return parameters
end

---The one expression that a function in SQL returns.
---@return Syntax?
local function body_of(reader, definition)
  local scanned, after, source = definition.tokens, definition.after, reader.context.source
  if not after.FUNCTION or not after.RETURNS or word(scanned[after.LANGUAGE]) ~= "SQL" then return nil end
  if after.SETOF or after.SECURITY or after.VARIADIC or after.DEFAULT or after.OUT then return nil end
  local quoted = scanned[after.AS] and scanned[after.AS].kind == "string" and scanned[after.AS].value
  local text = quoted or after.RETURN and "SELECT " .. text_of(definition, after.RETURN, #scanned)
  if not text then return nil end
  local ok, query = pcall(parser.parse, text, "query", source)
  local select = ok and #query == 1 and not (query.with or query.limit) and query[1]
  if not select or select.tag ~= "select" or #select ~= 1 or select.from or select.where then return nil end
  return select[1][1]
end

---Reads a function's body with some nodes for its parameters.
local function expand(reader, definition, body, arguments)
  local parameters, scope = parameters_of(definition), Scope.new()
  if #parameters ~= #arguments then return nil end
  for i, parameter in ipairs(parameters) do
    local name = names.of(definition.tokens[parameter.first], reader.context.source)
    list.extend(scope.entries, { { name = "$" .. i, node = arguments[i] }, { name = name, node = arguments[i] } })
  end
  local inner = setmetatable({ scope = scope, calls = (reader.calls or 0) + 1 }, { __index = reader })
  if inner.calls > MAX_CALL_DEPTH then return nil end
  local type = reader:cast_type(text_of(definition, definition.after.RETURNS, definition.after.LANGUAGE - 2))
  local node = reader:convert(inner:read(body), type)
  return definition.after.STRICT and build.unless_null(arguments, node) or node
end

---The separator of an aggregate whose step appends each text that is not NULL to those before it.
local function separator_of(reader, definition)
  local scanned, after = definition.tokens, definition.after
  if not after.AGGREGATE or not after.SFUNC or after.FINALFUNC or after.INITCOND then return nil end
  local first = after.SFUNC + 1
  local schema, name =
    names.split(text_of(definition, first, mentions.path_end(scanned, first)), reader.context.source)
  local step = definition_of(reader, schema, name)
  local body = step and body_of(reader, step)
  local state, value = { op = "column", type = tree.TEXT, name = 1 }, { op = "column", type = tree.TEXT, name = 2 }
  local node = body and expand(reader, step, body, { state, value })
  if not node or node.op ~= "case" or #node ~= 5 then return nil end
  local function passes(i, missing, other)
    return node[i].op == "is_null" and not node[i].negated and node[i][1] == missing and node[i + 1] == other
  end
  local skips_null = passes(1, value, state) and passes(3, state, value)
    or passes(1, state, value) and passes(3, value, state)
  local joined = node[5]
  local appends = joined.op == "concat" and #joined == 3 and joined[1] == state and joined[3] == value
  return skips_null and appends and joined[2].op == "text" and joined[2].value or nil
end

---@param reader Reader
---@param schema? string
---@param name string
---@return Reading?
function routines.reading(reader, schema, name)
  local definition = definition_of(reader, schema, name)
  if not definition or not definition.after["("] then return nil end
  local separator, body = separator_of(reader, definition), body_of(reader, definition)
  if separator then
    return aggregates.define("text", function(_, aggregate, call, text)
      return aggregates.join_texts(reader, aggregate, call, text, separator)
    end)
  end
  return body
    and readings.define("any*", function(_, ...)
      return expand(reader, definition, body, { ... }) or tree.refuse("the function %s is not translated", name)
    end)
end

return routines
