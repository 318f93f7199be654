-- Renders the neutral tree as SQL. A dialect extends this class with what its engine spells differently.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local patterns = require "migrate.sql.patterns"
local tree = require "migrate.sql.tree"

---@class Writer
---@field context TranslationContext
---@field target table the dialect
---@field title string the engine's name
---@field operations table<string, Spelling>
---@field casts table<string, Spelling> by `FROM TO` or `TO`; FROM is a kind or a family
---@field time_codes table<string, string> the engine's code for each part of a layout that it has one for
---@field like_style? table how its LIKE differs, for `patterns.wildcards`
---@field notes string[] how the result may differ from the source's
---@field immutable boolean the result must depend on the row alone
---@field formats_are_mutable? boolean
---@field checks_may_vary? boolean a check may read the clock
local Writer = list.merge(require "migrate.sql.clauses", {
  operations = require "migrate.sql.operations",
  casts = {},
  time_codes = {},
  concatenation = " || ",
})

-- Spellings may repeat their operands, so that the SQL could grow exponentially.
local MAX_NODES = 200000

local VOLATILE = list.set "random random_bytes uuid next_value"
local VARYING = list.merge(VOLATILE, list.set "now user")
local PURPOSES = {
  check = "a check",
  generated = "a generated column",
  index = "an index",
  predicate = "an index's filter",
}

---A class of writers that has the given fields; its operations add to these.
---@param fields table
---@return Writer
function Writer:extend(fields)
  return list.merge(self, fields, { operations = list.merge(self.operations, fields.operations or {}) })
end

---@param context TranslationContext
---@return Writer
function Writer:new(context)
  local purpose = context.purpose
  return setmetatable({
    context = context,
    target = context.target,
    immutable = PURPOSES[purpose] ~= nil and not (purpose == "check" and self.checks_may_vary),
    written = 0,
    notes = {},
    drawn = {},
    aliases = {},
    taken = {},
  }, { __index = self })
end

---Gives up, because the target has nothing that means the same.
---@param what string
function Writer:lacks(what)
  tree.refuse("%s has no %s", self.title, what)
end

---Gives up unless the result may depend on more than the row.
---@param what string
function Writer:must_vary(what)
  if self.immutable then tree.refuse("%s allows no %s in %s", self.title, what, PURPOSES[self.context.purpose]) end
end

---Says that rare values give another result. A generated column is then refused, so its values are copied.
---@param how string
function Writer:differs(how)
  if self.context.purpose == "generated" then tree.refuse("%s", how) end
  if not list.set(self.notes)[how] then table.insert(self.notes, how) end
end

---@param text string
---@return string
function Writer:quote(text)
  if not utf8.len(text) then tree.refuse "it has a string that is not UTF-8" end
  if text:find("\0", 1, true) and not self.has_nul then self:lacks "NUL character in text" end
  return self.target:quote_text(text)
end

---Literal text within a format of times; nothing if it cannot be there.
---@param text string
---@return string?
function Writer:time_literal(text)
  return (text:gsub("%%", "%%%%"))
end

---@param spelling Spelling
---@param node Node
---@return string sql
---@return boolean? closed it needs no parentheses as an operand
function Writer:spell(spelling, node)
  if type(spelling) == "string" then return self:fill(spelling, node) end
  local sql, closed = spelling(self, node)
  if type(sql) == "table" then return self:write(sql) end
  return sql, closed
end

---@param node Node
---@return string sql
---@return boolean? closed
function Writer:write(node)
  self.written = self.written + 1
  if self.written > MAX_NODES then tree.refuse "its translation would be too long" end
  if VARYING[node.op] then self:must_vary(node.op == "now" and "current time" or "value that varies") end
  if VOLATILE[node.op] then
    if self.drawn[node] then tree.refuse "its translation would draw a new value more than once" end
    self.drawn[node] = true
  end
  return self:spell(self.operations[node.op] or self:lacks("counterpart of " .. node.op:gsub("_", " ")), node)
end

---How to read a column as the type that it has in the source, if the target holds it as another.
---@param _ Node
---@return string? template
function Writer:loader(_)
  return nil
end

---A node as an operand.
---@param node Node
---@return string sql
---@return boolean? closed
function Writer:value(node)
  local loader = node.stored and self:loader(node)
  if loader then return self:fill(loader, { list.merge(node, { stored = false }) }) end
  return self:write(node)
end

---A node as a result, which may stay as the target holds it.
---@param node Node
function Writer:result(node)
  return self:value(node.stored and list.merge(node, { stored = false }) or node)
end

---A node where the engine needs a condition.
---@param node Node
---@return string sql
---@return boolean? closed
function Writer:condition(node)
  return self:value(node)
end

local function is_closed(template)
  local rest = template:gsub("{over}$", "")
  return rest:find "^[%w_]*%b()$" or rest:find "^CASE .* END$" or rest:find "^[%w_]+$" or rest:find "^EXISTS %b()$"
end

local FIELDS = {
  negated = function(_, node)
    return node.negated and "NOT " or ""
  end,
  distinct = function(_, node)
    return node.distinct and "DISTINCT " or ""
  end,
  query = function(writer, node)
    return writer:query(node.query)
  end,
  over = function(writer, node)
    return node.over and " OVER (" .. writer:window(node.over) .. ")" or ""
  end,
  order = function(writer, node)
    return writer:order_clause(node.order, " ")
  end,
  separator = function(writer, node)
    return writer:quote(node.separator)
  end,
  format = function(writer, node)
    return writer:quote(node.format)
  end,
}

local function is_delimited(template, first, after)
  local before, next = template:sub(math.max(first - 12, 1), first - 1), template:sub(after, after + 6)
  local opens = before:find "%($" or before:find ", $" or before:find "{distinct}$" or before:find " THEN $"
  return opens and (next:find "^[,)]" or next:find "^ AS " or next:find "^ END" or next:find "^{order}")
end

local function placeholder(writer, node, mark, name, delimited)
  if mark == "{" then return FIELDS[name] and FIELDS[name](writer, node) or tostring(node[name]) end
  if name == "*" then return writer:list(node) end
  local text, closed = writer[mark == "?" and "condition" or "value"](writer, node[tonumber(name)])
  return (closed or delimited) and text or "(" .. text .. ")"
end

---Fills in a template: `$1` is an operand, `?1` one that is a condition, `$*` all of them, and `{name}` a
---field of the node. Operands get the parentheses that they need.
---@param template string
---@param node Node|table
---@return string sql
---@return boolean? closed
function Writer:fill(template, node)
  if template == "$1" then return self:value(node[1]) end
  -- Not gsub: nested calls from C would limit the depth of an expression.
  local pieces, position = {}, 1
  for first, mark, name, after in template:gmatch "()([$?{])([%w_*]+)}?()" do
    local text = placeholder(self, node, mark, name, is_delimited(template, first, after))
    pieces[#pieces + 1], position = template:sub(position, first - 1) .. text, after
  end
  return table.concat(pieces) .. template:sub(position), is_closed(template) ~= nil
end

---@param nodes Node[]
---@return string
function Writer:list(nodes)
  return list.join(nodes, ", ", function(node)
    return (self:value(node))
  end)
end

---A match that wildcards cannot say, on an engine with no regular expressions.
---@param text Node
---@param items PatternItem[]
---@return string|Node
function Writer:match(text, items)
  local strangers, min, max = patterns.as_run(items)
  if not strangers then self:lacks "regular expressions" end
  local tests = { build.negated(list.merge(tree.test("match", text), { items = strangers }), true) }
  tests[#tests + 1] = min > 0 and build.compare(">=", build.length(text), min) or nil
  tests[#tests + 1] = max < math.huge and build.compare("<=", build.length(text), max) or nil
  return build.chain("and", tests)
end

---A default as it follows DEFAULT.
---@param node Node
---@return string
function Writer:default(node)
  local sql = self:value(node)
  return tree.is_constant(node) and sql or "(" .. sql .. ")"
end

local function is_inexact(node)
  return node.op == "divide" or (node.type or {}).kind == "float"
end

---@param node Node
---@return string
function Writer:table_expression(node)
  local purpose = self.context.purpose
  if purpose == "default" then return self:default(node) end
  if purpose == "generated" and node.type.kind == "decimal" and not build.scale(node.type) then
    if tree.search(node, is_inexact) then self:differs "engines give a quotient different numbers of digits" end
  end
  return (self[(purpose == "check" or purpose == "predicate") and "condition" or "value"](self, node))
end

return Writer
