-- The one LPeg grammar of expressions and queries. Its subject has one byte for each token, which
-- `migrate.sql.parser` chooses by the dialect's words. No two alternatives share a start that can nest,
-- so matching takes linear time.
local lpeg = require "lpeg"
local list = require "migrate.list"

local P, V = lpeg.P, lpeg.V
local Cc, Cg, Cp, Ct, Cmt = lpeg.Cc, lpeg.Cg, lpeg.Cp, lpeg.Ct, lpeg.Cmt

---A piece of the source's syntax, before names and meanings are known.
---@class Syntax
---@field tag string
---@field [integer] Syntax|Token
---@field [string] any

---What the grammar calls on while it matches.
---@class GrammarActions
---@field token fun(position: integer): Token
---@field text fun(first: integer, after: integer): string the source's text of a run of tokens
---@field reached fun(position: integer)
---@field nest fun(items: Syntax[]): Syntax orders operands and operators by precedence

local grammar = {}

---Words that are never names.
grammar.reserved = list.set [[ALL AND AS BETWEEN CASE COLLATE CROSS DISTINCT ELSE END ESCAPE EXCEPT FROM FULL
  GROUP HAVING IN INNER INTERSECT IS JOIN LEFT LIKE LIMIT NATURAL NOT ON OR ORDER OUTER RIGHT SELECT THEN
  UNION USING VALUES WHEN WHERE WITH]]

---Words that are names too.
grammar.unreserved = list.set [[ASC AT BOTH BY CURRENT DESC FETCH FILTER FIRST FOLLOWING FOR LAST LEADING
  MATERIALIZED NEXT NULLS OFFSET ONLY OVER PARTITION PRECEDING PRECISION RANGE RECURSIVE ROLLUP ROW ROWS
  SEPARATOR TIME TRAILING UNBOUNDED VARYING WINDOW WITHIN WITHOUT ZONE]]

-- Those of them that begin a clause, and so are no alias without AS.
local CLAUSE_WORDS = "FETCH FOR OFFSET WINDOW"

---Words that start syntax of their own when a parenthesis follows.
grammar.special = list.set "ANY CAST CONVERT EXISTS EXTRACT POSITION SOME TRIM"

---The byte of each word, symbol and kind of token that the grammar mentions.
---@type table<string, string>
grammar.codes = {}

local code_count = 0

---Matches any of the given words, symbols or kinds of token.
local function T(names)
  local bytes = ""
  for name in names:gmatch "%S+" do
    if not grammar.codes[name] then
      code_count = code_count + 1
      grammar.codes[name] = string.char(code_count)
    end
    bytes = bytes .. grammar.codes[name]
  end
  return lpeg.S(bytes)
end

local function any_of(set)
  local pattern = P(false)
  for word in pairs(set) do
    pattern = pattern + T(word)
  end
  return pattern
end

local function node(tag, pattern)
  return Ct(Cg(Cc(tag), "tag") * pattern)
end
local function flag(name, pattern)
  return (pattern * Cg(Cc(true), name)) ^ -1
end
local function field(name, pattern)
  return Cg(pattern, name)
end
local function list_of(pattern)
  return pattern * (T "," * pattern) ^ 0
end

local open, close = T "( query(", T ")"
local function parenthesized(pattern)
  return open * pattern * close
end

local Expression, Operand, Query = V "Expression", V "Operand", V "Query"
local Subquery = T "query(" * Query * close

---The patterns that capture from tokens.
---@param actions GrammarActions
local function terminals(actions)
  local function token(pattern)
    return Cp() * pattern / actions.token
  end
  local function text(pattern)
    return Cp() * pattern * Cp() / actions.text
  end
  local function keyword(names)
    return token(T(names)) / function(found)
      return found.value:upper()
    end
  end
  return {
    token = token,
    keyword = keyword,
    text = text,
    type_name = text((1 - open - close + parenthesized((1 - close) ^ 0)) ^ 1),
    name = token(T "word name" + any_of(grammar.unreserved)),
    bare_alias = token(T "word name" + (any_of(grammar.unreserved) - T(CLAUSE_WORDS))),
    -- Building a rule's value at once keeps captures shallow, and LPeg limits their depth.
    built = function(pattern, build)
      return Cmt(pattern, function(_, position, value)
        actions.reached(position)
        return true, build and build(value) or value
      end)
    end,
  }
end

local function add_operators(rules, t, actions)
  local negated = flag("negated", T "NOT")
  local function infix(pattern)
    return node("infix", pattern)
  end
  local operator = infix(field("name", t.keyword "operator * AND OR ESCAPE"))
    + infix(field("name", t.keyword "IS") * negated * flag("distinct", T "DISTINCT" * T "FROM"))
    + infix(negated * field("name", t.keyword "BETWEEN LIKE matcher"))
    + infix(field("name", t.keyword "AT") * T "TIME" * T "ZONE")
  local members = field("query", Subquery) + T "(" * list_of(Expression) ^ -1 * close
  local suffix = node("in", negated * T "IN" * members)
    + node("null_test", T "ISNULL" + (T "NOTNULL" + T "NOT" * T "NULL") * field("negated", Cc(true)))
  local prefixed = node("prefix", field("name", t.keyword "operator NOT BINARY")) ^ 0 * Operand
  rules.Expression = t.built(Ct(prefixed * (operator * prefixed + suffix) ^ 0), actions.nest)

  local type_words = T "VARYING PRECISION WITH WITHOUT TIME ZONE" ^ 0
  local type_size = (T "(" * list_of(T "number word") * close) ^ -1
  local type_name = t.name * (T "." * t.name) ^ -1 / 0 * type_words * type_size * type_words
  local postfix = node("cast", T "::" * field("type_name", t.text(type_name * (T "[" * T "]") ^ 0)))
    + node("collate", T "COLLATE" * field("name", (t.name / 0 * T ".") ^ -1 * (t.name + t.token(T "BINARY"))))
    + node("subscript", T "[" * field("index", Expression) * T "]")
  rules.Operand = t.built(Ct(V "Primary" * postfix ^ 0), function(chain)
    for i = 2, #chain do
      chain[i][1] = chain[i - 1]
    end
    return chain[#chain]
  end)
end

local function add_calls(rules, t)
  local direction = (T "ASC" + T "DESC" * field("descending", Cc(true))) ^ -1
  local key = Ct(Expression * direction * (T "NULLS" * field("nulls", t.keyword "FIRST LAST")) ^ -1)
  rules.Order = T "ORDER" * T "BY" * Ct(list_of(key))

  local distance = t.keyword "UNBOUNDED" + t.token(T "number") / function(number)
    return number.value
  end
  local bound = Ct(t.keyword "CURRENT" * t.keyword "ROW" + distance * t.keyword "PRECEDING FOLLOWING")
  local frame = Ct(field("unit", t.keyword "ROWS RANGE") * (T "BETWEEN" * bound * T "AND" * bound + bound))
  rules.Window = parenthesized(
    Ct(
      field("base", t.token(T "word name")) ^ -1
        * (T "PARTITION" * T "BY" * field("partition", Ct(list_of(Expression)))) ^ -1
        * field("order", V "Order") ^ -1
        * field("frame", frame) ^ -1
    )
  )

  local arguments = T "*" * field("star", Cc(true))
    + T "ALL" ^ -1
      * flag("distinct", T "DISTINCT")
      * (Expression * ((T ", FROM" + T "FOR" * field("has_for", Cc(true))) * Expression) ^ 0) ^ -1
      * field("order", V "Order") ^ -1
      * (T "SEPARATOR" * field("separator", Operand)) ^ -1
      * (T "USING" * field("charset", t.token(1))) ^ -1
      * (T "RETURNING" * field("returning", t.type_name)) ^ -1
  rules.Call = node(
    "call",
    (field("schema", t.name) * T ".") ^ -1
      * field("name", t.name)
      * parenthesized(arguments)
      * (T "WITHIN" * T "GROUP" * parenthesized(field("order", V "Order"))) ^ -1
      * (T "FILTER" * parenthesized(T "WHERE" * field("filter", Expression))) ^ -1
      * (T "OVER" * field("over", V "Window" + Ct(field("base", t.name)))) ^ -1
  )
end

local function add_primaries(rules, t)
  local type_name = field("type_name", t.type_name)
  local when = Ct(T "WHEN" * Expression * T "THEN" * Expression)
  local otherwise = (T "ELSE" * field("otherwise", Expression)) ^ -1
  local side = field("side", t.keyword "BOTH LEADING TRAILING") ^ -1
  local trimmed = Expression ^ -1 * (T "FROM" * field("from", Expression) + T "," * Expression) ^ -1
  local path = t.name * (T "." * t.token(1 - T "*")) ^ 0
  rules.Path = path
  rules.Primary = node("constant", t.token(T "string number blob bits NULL"))
    + node("subquery", field("query", Subquery))
    + node("row", T "ROW" ^ -1 * T "(" * list_of(Expression) * close)
    + node("case", T "CASE" * field("subject", Expression) ^ -1 * when ^ 1 * otherwise * T "END")
    + node("cast", T "CAST" * parenthesized(Expression * T "AS" * type_name))
    + node("cast", T "CONVERT" * parenthesized(Expression * (T "," + #T "USING") * type_name))
    + node("exists", T "EXISTS" * field("query", Subquery))
    + node("extract", T "EXTRACT" * parenthesized(field("name", t.token(1)) * T "FROM" * Expression))
    + node("next_value", T "NEXT" * T "word" * T "FOR" * path)
    + node("position", T "POSITION" * parenthesized(Operand * T "IN" * Expression))
    + node("trim", T "TRIM" * parenthesized(side * trimmed))
    + node("interval", T "INTERVAL" * Expression * field("unit", t.name))
    + node("array", T "ARRAY" * T "[" * list_of(Expression) ^ -1 * T "]")
    + node("quantifier", field("name", t.keyword "ANY SOME ALL") * (field("query", Subquery) + V "Primary"))
    + node("typed", field("name", t.name) * node("constant", t.token(T "string blob")))
    + V "Call"
    + node("column", path * -open)
end

local function add_from(rules, t)
  local alias = (T "AS" * field("alias", t.name) + field("alias", t.bare_alias))
    * (T "(" * field("columns", Ct(list_of(t.name))) * close) ^ -1
  local hint = (T "WITH" + T "hint" * T "word") * T "(" * (1 - close) ^ 0 * close
    + T "INDEXED" * T "BY" * 1
    + T "NOT" * T "INDEXED"
  rules.Item = node("derived", flag("lateral", T "LATERAL") * field("query", Subquery) * alias ^ -1)
    + T "(" * V "From" * close
    + node("table_function", V "Call" * alias ^ -1)
    + node("table", flag("only", T "ONLY" * #T "word name") * V "Path" * alias ^ -1 * hint ^ 0)
  local kind = (field("kind", t.keyword "LEFT RIGHT FULL") * T "OUTER" ^ -1 + T "INNER CROSS") ^ -1
  local joiner = T "," * field("comma", Cc(true))
    + flag("natural", T "NATURAL") * kind * T "JOIN"
    + field("apply", t.keyword "CROSS OUTER") * T "APPLY"
  local condition = T "ON" * field("on", Expression)
    + T "USING" * parenthesized(field("using", Ct(list_of(t.name))))
  rules.From = t.built(node("joins", V "Item" * Ct(joiner * V "Item" * condition ^ -1) ^ 0))
end

local function add_queries(rules, t)
  local alias = T "AS" * field("alias", t.token(1)) + field("alias", t.bare_alias + t.token(T "string"))
  local output = node("star", (t.name * T ".") ^ 0 * T "*") + node("output", Expression * alias ^ -1)
  local distinct_on = T "ON" * parenthesized(field("distinct_on", Ct(list_of(Expression))))
  local select = node(
    "select",
    T "SELECT"
      * (T "ALL" + T "DISTINCT" * (distinct_on + field("distinct", Cc(true)))) ^ -1
      * (T "TOP" * field("top", V "Primary") * flag("percent", T "PERCENT")) ^ -1
      * list_of(output) ^ -1
      * (T "FROM" * field("from", V "From")) ^ -1
      * (T "WHERE" * field("where", Expression)) ^ -1
      * (T "GROUP" * T "BY" * field("group", Ct(list_of(Expression * T "ASC DESC" ^ -1)))) ^ -1
      * flag("rollup", T "WITH" * T "ROLLUP")
      * (T "HAVING" * field("having", Expression)) ^ -1
      * (T "WINDOW" * field("windows", Ct(list_of(Ct(t.name * T "AS" * V "Window"))))) ^ -1
  )
  local values = node("values", T "VALUES" * list_of(T "ROW" ^ -1 * parenthesized(Ct(list_of(Expression)))))
  local combiner = field("name", t.keyword "UNION INTERSECT EXCEPT") * (T "DISTINCT" + flag("all", T "ALL"))
  local cte = field("name", t.name)
    * (T "(" * field("columns", Ct(list_of(t.name))) * close) ^ -1
    * (T "AS" * (T "NOT" ^ -1 * T "MATERIALIZED") ^ -1 * field("query", Subquery))
  local with = T "WITH" * Ct(flag("recursive", T "RECURSIVE") * list_of(Ct(cte)))
  local rows = T "ROW ROWS"
  local limit = T "LIMIT" * (T "ALL" + field("limit", Expression) * (T "," * field("count", Expression)) ^ -1)
    + T "OFFSET" * field("offset", Expression) * rows ^ -1
    + T "FETCH" * T "FIRST NEXT" * field("limit", Operand) * rows * T "ONLY"
  local body = V "Term" * Ct(combiner * V "Term") ^ 0
  local tail = field("order", V "Order") ^ -1 * limit ^ -2
  rules.Term = select + values + Subquery
  rules.Query = t.built(node("query", field("with", with) ^ -1 * body * tail))
end

---@param actions GrammarActions
---@return userdata pattern whose subject starts with the code of `expression:` or `query:`
function grammar.build(actions)
  local rules, t = {}, terminals(actions)
  for _, add in ipairs { add_operators, add_calls, add_primaries, add_from, add_queries } do
    add(rules, t, actions)
  end
  rules[1] = (T "expression:" * Expression + T "query:" * Query) * T ";" ^ -1 * -1
  return P(rules)
end

return grammar
