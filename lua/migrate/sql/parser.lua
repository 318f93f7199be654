-- Turns SQL into syntax: classifies its tokens by the dialect's words, matches the grammar and applies
-- the dialect's operator precedence.
local lpeg = require "lpeg"
local grammar = require "migrate.sql.grammar"
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"
local tree = require "migrate.sql.tree"

---@class SyntaxRules
---@field precedence? table<string, integer> further operators, and those that bind otherwise than usual
---@field keywords? table<string, string> further words of the grammar, each with its part there

local parser = {}

local MAX_BYTES = 1024 * 1024
local MAX_NESTING = 200
-- Each level of nesting holds a few dozen choice points.
local MAX_CHOICES = MAX_NESTING * 100

-- Higher binds tighter. Operators that are not listed bind at OTHER.
local PRECEDENCE = {
  OR = 1,
  AND = 3,
  IS = 5,
  BETWEEN = 6,
  IN = 6,
  LIKE = 6,
  AT = 14,
  ["="] = 5,
  ["<>"] = 5,
  ["!="] = 5,
  ["<"] = 5,
  ["<="] = 5,
  [">"] = 5,
  [">="] = 5,
  ["+"] = 10,
  ["-"] = 10,
  ["*"] = 11,
  ["/"] = 11,
  ["%"] = 11,
}
local NOT, OTHER, UNARY = 4, 7, 15

local PUNCTUATION = list.set "( ) [ ] , . ; :: *"
local QUERY_STARTS = list.set "SELECT WITH VALUES"
local AFTER_QUERY = list.set "UNION INTERSECT EXCEPT ORDER LIMIT OFFSET FETCH )"
local OPERAND_ENDS = list.set "word name string number blob bits NULL END ) ]"
local SIDES = list.set "LEFT RIGHT"

local pattern
---The parse under way. Token number N is byte N + 1 of the subject.
---@type {text: string, tokens: Token[], rules: SyntaxRules, furthest: integer}
local current

local function refuse_syntax()
  local token = current.tokens[math.min(current.furthest - 1, #current.tokens)]
  if not token then tree.refuse "its text is hidden or empty" end
  local excerpt = current.text:match("^" .. ("[^\128-\191]?[\128-\191]*"):rep(30), token.from)
  tree.refuse("its syntax is not understood near: %s", (excerpt:gsub("%s+", " ")))
end

---@param item Syntax
local function precedence_of(item)
  local name = item.tag == "in" and "IN" or item.tag == "null_test" and "IS" or item.name
  if name == "ESCAPE" then return 0 end
  return (current.rules.precedence or PRECEDENCE)[name] or PRECEDENCE[name] or OTHER
end

---Precedence climbing over a flat list of operands and operators.
---@param items Syntax[]
---@return Syntax
local function nest(items)
  local position, climb = 1, nil
  local function take()
    position = position + 1
    return items[position - 1]
  end
  local function next_is(name)
    return items[position] and items[position].name == name and take()
  end
  local function add_operands(operator, level)
    operator[2] = climb(level + 1)
    if operator.name == "BETWEEN" then
      operator[3] = next_is "AND" and climb(level + 1) or refuse_syntax()
    elseif level == precedence_of { name = "LIKE" } and next_is "ESCAPE" then
      operator[3] = climb(level + 1)
    end
  end
  function climb(minimum)
    local left = take()
    if left.tag == "prefix" then left[1] = climb(left.name == "NOT" and NOT or UNARY) end
    while items[position] and precedence_of(items[position]) >= minimum do
      local operator = take()
      table.insert(operator, 1, left)
      if operator.tag == "infix" then add_operands(operator, precedence_of(operator)) end
      left = operator
    end
    return left
  end
  local result = climb(1)
  return items[position] and refuse_syntax() or result
end

---@type GrammarActions
local actions = {
  token = function(position)
    return current.tokens[position - 1]
  end,
  text = function(first, after)
    return current.text:sub(current.tokens[first - 1].from, current.tokens[after - 2].to)
  end,
  reached = function(position)
    current.furthest = math.max(current.furthest, position)
  end,
  nest = nest,
}

---The grammar's name for a token.
---@param token Token
---@param before? Token
---@param after? Token
local function classify(token, before, after)
  if token.kind == "symbol" then return PUNCTUATION[token.value] and token.value or "operator" end
  if token.kind ~= "word" then return token.kind end
  if before and before.kind == "symbol" and before.value == "." then return "word" end
  local word = token.value:upper()
  local called = after and after.kind == "symbol" and after.value == "("
  local own = current.rules.keywords and current.rules.keywords[word]
  if own then return own end
  if called and SIDES[word] then return "word" end
  local known = grammar.reserved[word] or grammar.unreserved[word] or called and grammar.special[word]
  return (known or word == "NULL") and word or "word"
end

---Marks the parentheses that hold a query, so that the grammar never has to try both readings of one.
---@param names string[]
local function mark_queries(names)
  local open, closer, depth = {}, {}, 0
  for i, name in ipairs(names) do
    if name == "(" then
      open[#open + 1] = i
    elseif name == ")" and #open > 0 then
      closer[table.remove(open)] = i
    end
    depth = depth + (name == "CASE" and 1 or name == "END" and -1 or 0)
    if #open + depth > MAX_NESTING then tree.refuse("it is nested more than %d deep", MAX_NESTING) end
  end
  for i = #names, 1, -1 do
    local holds_query = names[i + 1] == "query(" and closer[i + 1] and AFTER_QUERY[names[closer[i + 1] + 1]]
    if names[i] == "(" and (QUERY_STARTS[names[i + 1]] or holds_query) then names[i] = "query(" end
  end
end

---Some words are an operator after an operand, and a function elsewhere.
---@param names string[]
---@param scanned Token[]
local function mark_functions(names, scanned)
  for i, name in ipairs(names) do
    local ambiguous = scanned[i].kind == "word" and (name == "operator" or name == "matcher")
    local before = names[i - 1] == "NOT" and names[i - 2] or names[i - 1]
    if ambiguous and not (OPERAND_ENDS[before] or grammar.unreserved[before]) then names[i] = "word" end
  end
end

local QUALIFIABLE = list.set "= <> < <= > >= ~~ !~~ ~~* !~~*"

---One token for the several that start at `i`, if they are a parameter such as `$1`, or a comparison from an
---extension such as `OPERATOR(public.=)`.
---@param scanned Token[]
---@param i integer
---@return Token? token
---@return integer? count
local function compound(scanned, i)
  local function value(offset)
    return (scanned[i + offset] or {}).value
  end
  local token = scanned[i]
  if token.kind == "symbol" and token.value == "$" and value(1) and scanned[i + 1].kind == "number" then
    return { kind = "name", value = "$" .. value(1), from = token.from, to = scanned[i + 1].to }, 2
  elseif token.kind == "word" and token.value == "OPERATOR" and QUALIFIABLE[value(4)] and value(5) == ")" then
    return { kind = "symbol", value = value(4), from = token.from, to = scanned[i + 5].to }, 6
  end
end

---@param scanned Token[]
---@return Token[]
local function join_compounds(scanned)
  local joined, i = {}, 1
  while scanned[i] do
    local token, count = compound(scanned, i)
    joined[#joined + 1], i = token or scanned[i], i + (count or 1)
  end
  return joined
end

---@param text string
---@param start "expression"|"query"
---@param dialect table
---@return Syntax
function parser.parse(text, start, dialect)
  if #text > MAX_BYTES then tree.refuse("it is longer than %d bytes", MAX_BYTES) end
  local scanned, reason = tokens.scan(text, dialect)
  if not scanned then tree.refuse("%s", reason) end
  scanned = join_compounds(scanned)
  if not pattern then
    lpeg.setmaxstack(MAX_CHOICES)
    pattern = grammar.build(actions)
  end
  current = { text = text, tokens = scanned, rules = dialect.expressions.syntax or {}, furthest = 2 }
  local names = list.map(scanned, function(token, i)
    return classify(token, scanned[i - 1], scanned[i + 1])
  end)
  mark_functions(names, scanned)
  mark_queries(names)
  local subject = list.map(names, function(name)
    return grammar.codes[name]
  end)
  return pattern:match(grammar.codes[start .. ":"] .. table.concat(subject)) or refuse_syntax()
end

return parser
