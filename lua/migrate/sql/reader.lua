-- Gives syntax its meaning as a neutral tree. A dialect extends this class with what its engine does
-- differently.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local names = require "migrate.sql.names"
local operators = require "migrate.sql.operators"
local parser = require "migrate.sql.parser"
local routines = require "migrate.sql.routines"
local Scope = require "migrate.sql.scope"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"

local op, test, family = tree.op, tree.test, tree.family

---@class Reader
---@field context TranslationContext
---@field scope Scope
---@field functions table<string, Reading> by lower-case name
---@field aggregates table<string, Reading>
---@field operators table<string, fun(reader: Reader, a: Node, b: Node, syntax: Syntax): Node>
---@field words table<string, fun(reader: Reader): Node> bare words that are values
---@field lenient? boolean text becomes the number that it starts with, and division by zero gives NULL
---@field stops_at_last? boolean a search from a given place does not begin behind the last character
---@field truncates? boolean a cast to an integer drops the fraction
---@field wide_integers? boolean integer arithmetic has 64 bits
---@field keeps_scales? boolean each decimal value has a scale of its own
---@field mixes_as_text? boolean results that are text in some rows and numbers in others are text
---@field compares_labels? boolean `<` compares the labels of an enum, not their places
---@field trims_fractions? boolean a time as text has no zeros at the end of its fraction
---@field rounds_times? boolean a cast to a lower precision rounds
---@field rounds_floats_to_even? boolean
---@field numbers_are_truths? boolean it has no boolean values
---@field exact_sums? boolean the sum of 64-bit integers is a decimal
---@field extremes_skip_null? boolean GREATEST and LEAST do
---@field sorts_distinct? boolean an aggregate of distinct values takes them in order
---@field last_character? integer the highest code that CHAR takes as Unicode
---@field system_schema? string the schema of the built-in functions
---@field extensions? table<string, Reading> functions that may be in any schema
---@field nulls_last? boolean NULL sorts after all values
---@field like_escape? string the escape character of a LIKE that names none
---@field like_sets? boolean brackets in a LIKE pattern are a set of characters
local Reader = list.merge(require "migrate.sql.conversions", require "migrate.sql.queries", operators.methods, {
  functions = require "migrate.sql.functions",
  aggregates = require("migrate.sql.aggregates").readings,
  operators = operators.readings,
  words = {},
  tags = { prefix = operators.methods.prefix, infix = operators.methods.infix },
})

local MAX_DEPTH = 1000

local tags = Reader.tags

---A class of readers that has the given fields; its tables of readings add to these.
---@param fields table
---@return Reader
function Reader:extend(fields)
  local class = list.merge(self, fields)
  for _, name in ipairs { "functions", "aggregates", "operators", "words", "tags" } do
    class[name] = list.merge(self[name], fields[name] or {})
  end
  return class
end

---@param context TranslationContext
---@return Reader
function Reader:new(context)
  return setmetatable({ context = context, depth = 0, scope = Scope.new() }, { __index = self })
end

---@param syntax Syntax
---@return Node
function Reader:read(syntax)
  local reading = self.tags[syntax.tag] or tree.refuse("its %s is not translated", syntax.tag:gsub("_", " "))
  self.depth = self.depth + 1
  if self.depth > MAX_DEPTH then tree.refuse("it is nested more than %d deep", MAX_DEPTH) end
  local node = reading(self, syntax)
  self.depth = self.depth - 1
  return node
end

---@param items Syntax[]
---@return Node[]
function Reader:read_all(items)
  return list.map(items, function(syntax)
    return self:read(syntax)
  end)
end

---The type of a source's column in expressions.
---@param column Column
---@return ValueType
function Reader:column_type(column)
  local type = column.type or { kind = "any" }
  if type.kind == "integer" and type.unsigned and type.bits == 64 then
    return list.merge(type, { kind = "decimal", precision = 20, scale = 0 })
  end
  return family(type) == "text" and list.merge(type, { folded = column.case_insensitive }) or type
end

---@param name string
---@return ValueType
function Reader:cast_type(name)
  return self.context.source:parse_type(name)
end

local NEEDS_CONDITION = list.set "check predicate"

---Reads a default, a check, a generated column, or an index's expression or predicate.
---@param syntax Syntax
---@return Node
function Reader:table_expression(syntax)
  local context = self.context
  if context.purpose ~= "default" then self.scope:add_own_table(self, context.relation) end
  local node = self:read(syntax)
  if NEEDS_CONDITION[context.purpose] then return self:condition(node) end
  if context.purpose == "index" then return node end
  node = self:assign(node, self:column_type(context.column))
  local stored = names.carried(context.column).target.type
  local is_widened = stored and stored.kind == "float" and stored.bits > (context.column.type.bits or 64)
  if is_widened and node.op == "number" then return self:single(node) end
  local retyped = stored and family(stored) ~= family(node.type)
  return retyped and (stored.kind == "boolean" or family(stored) == "number") and self:convert(node, stored) or node
end

---The value that a column of some type takes from an expression.
---@param node Node
---@param type ValueType
function Reader:assign(node, type)
  if node.op == "number" and type.kind == "decimal" and (node.type.scale or 0) <= (type.scale or math.huge) then
    return node
  end
  node = self:convert(node, type)
  if node.op ~= "now" then return node end
  return times.now(node.type.kind, math.min(times.precision(type), node.type.precision), node.utc)
end

function tags:constant(syntax)
  local token = syntax[1]
  if token.kind == "string" then return tree.text(token.value) end
  if token.kind == "blob" then return tree.bytes(token.value) end
  if token.kind == "bits" then return { op = "bits", type = { kind = "bits" }, value = token.value } end
  if token.kind == "word" then return tree.null() end
  return tree.number(token.value:find "^0[xX]" and tonumber(token.value) or token.value)
    or tree.refuse("the number %s is not understood", token.value)
end

function Reader.words.TRUE()
  return tree.boolean(true)
end
function Reader.words.FALSE()
  return tree.boolean(false)
end

---What a name that is no column means.
---@param token Token
---@return Node
function Reader:unknown_name(token)
  return tree.refuse("it uses %s, which is not a known column", token.value)
end

---What a generated column computes, for a target in which one cannot use another.
local function formula_of(reader, column)
  local type = reader:column_type(column)
  local syntax = parser.parse(column.generated.expression, "expression", reader.context.source)
  local node = reader:cast(reader:read(syntax), type)
  return family(type) == "text" and list.merge(node, { type = type }) or node
end

function tags:column(syntax)
  local token = syntax[#syntax]
  local constant = #syntax == 1 and token.kind == "word" and self.words[token.value:upper()]
  if constant then return constant(self) end
  local entry = self.scope:find(self, syntax)
  if not entry then return self:unknown_name(token) end
  local spelled_out = self.context.purpose == "generated" and self.context.target.expressions.flat_formulas
  return spelled_out and entry.generated and formula_of(self, entry.generated) or Scope.node_of(entry)
end

function tags:row(syntax)
  return #syntax == 1 and self:read(syntax[1]) or op("row", { kind = "row" }, table.unpack(self:read_all(syntax)))
end

function tags:cast(syntax)
  return self:cast(self:read(syntax[1]), self:cast_type(syntax.type_name))
end

function tags:typed(syntax)
  return self:cast(self:read(syntax[1]), self:cast_type(syntax.name.value))
end

function tags:collate(syntax)
  local node = self:read(syntax[1])
  if family(node.type) ~= "text" then return node end
  node = self:text(node)
  return list.merge(node, { type = self:collated_type(syntax.name.value:lower()) })
end

---The type of text that has a collation.
---@param name string in lower case
---@return ValueType
function Reader:collated_type(name)
  return tree.refuse("the collation %s is not translated", name)
end

---A CASE from conditions and the results that go with them; one more result is for all other cases.
---@param conditions Node[]
---@param results Node[]
function Reader:choose(conditions, results)
  local values, type = self:unify(results)
  local case = op("case", type)
  for i, value in ipairs(values) do
    case[#case + 1] = conditions[i] and self:condition(conditions[i])
    if conditions[i] or value.op ~= "null" then case[#case + 1] = value end
  end
  return case
end

function tags:case(syntax)
  local subject = syntax.subject and self:read(syntax.subject)
  local conditions = list.map(syntax, function(when)
    return subject and self:compare("=", subject, self:read(when[1])) or self:read(when[1])
  end)
  local results = list.map(syntax, function(when)
    return self:read(when[2])
  end)
  results[#results + 1] = syntax.otherwise and self:read(syntax.otherwise)
  return self:choose(conditions, results)
end

function tags:null_test(syntax)
  return build.negated(build.is_null(self:read(syntax[1])), syntax.negated)
end

---@param node Node
---@param members Node[]
function Reader:membership(node, members)
  if #members == 0 then return tree.boolean(false) end
  if node.op == "row" then
    local tests = list.map(members, function(member)
      return self:compare("=", node, member)
    end)
    return build.chain("or", tests)
  end
  return list.merge(self:comparable(list.extend({ node }, members)), test "in")
end

tags["in"] = function(self, syntax)
  local members = self:read_all(syntax)
  local node = table.remove(members, 1)
  local found = syntax.query and self:quantified(node, "=", "ANY", syntax.query) or self:membership(node, members)
  return build.negated(found, syntax.negated)
end

function tags:exists(syntax)
  return build.exists(self:query(syntax.query))
end

function tags:subquery(syntax)
  local query = self:query(syntax.query)
  if #query.columns > 1 then tree.refuse "it uses a subquery of several columns as a value" end
  return { op = "subquery", type = query.columns[1].type, query = query, stored = query.columns[1].stored }
end

function tags:interval(syntax)
  local count, unit = self:read(syntax[1]), syntax.unit.value:lower()
  return times.interval_of(unit == "second" and self:number(count) or self:integer(count), unit)
end

function tags:extract(syntax)
  return self:extract(syntax.name.value:lower(), self:read(syntax[1]))
end

---@param field string as the source names it, in lower case
---@param node Node
function Reader:extract(field, node)
  return times.extract(field, self:moment(node, "time"))
end

---Where one text starts in another, by their collation.
function Reader:position(needle, haystack)
  needle, haystack = self:text(needle), self:text(haystack)
  if build.is_caseless(needle) or not self:text_type({ needle, haystack }).folded then
    return build.position(needle, haystack)
  end
  return build.position(build.fold(needle), build.fold(haystack))
end

function tags:position(syntax)
  return self:position(self:read(syntax[1]), self:read(syntax[2]))
end

---@param side "BOTH"|"LEADING"|"TRAILING"
---@param characters? Node
function Reader:trim(side, node, characters)
  return build.trim(side, self:text(node), characters and self:text(characters))
end

function tags:trim(syntax)
  local operands = self:read_all(syntax)
  if syntax.from then table.insert(operands, 1, self:read(syntax.from)) end
  if #operands == 0 then tree.refuse "its TRIM has no operand" end
  return self:trim(syntax.side or "BOTH", operands[1], operands[2])
end

---@param schema? string
---@param name string
function Reader:next_value(schema, name)
  local sequence = names.sequence(self.context, schema, name)
  if not sequence then tree.refuse("it uses the sequence %s, which is not carried", name) end
  return { op = "next_value", type = tree.BIGINT, ref = names.carried(sequence).target }
end

function tags:next_value(syntax)
  return self:next_value(syntax[#syntax - 1] and syntax[#syntax - 1].value, syntax[#syntax].value)
end

function tags:call(syntax)
  local name, source = syntax.name.value:lower(), self.context.source
  local schema = syntax.schema and names.of(syntax.schema, source)
  local built_in = not schema or schema == self.system_schema
  local reading = built_in and (self.functions[name] or self.aggregates[name])
    or self.extensions and self.extensions[name]
  if built_in and self.aggregates[name] and (#syntax <= 1 or not self.functions[name]) then
    reading = self.aggregates[name]
  end
  reading = reading or routines.reading(self, schema, names.of(syntax.name, source))
  if not reading then tree.refuse("the function %s is not translated", syntax.name.value) end
  return reading(self, syntax)
end

return Reader
