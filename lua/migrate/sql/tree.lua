-- The neutral tree. Every node is one operation whose meaning is the same on all engines; the
-- operations and their meanings are listed in `migrate.sql.operations`.
local list = require "migrate.list"

---A column's type, with what an expression adds to it.
---@class ValueType: Type
---@field kind TypeKind|"null"|"row"|"array"|"interval"
---@field folded? boolean text that the source compares without regard to case
---@field padded? boolean text that the source compares without its trailing spaces
---@field exact? boolean text whose collation overrules that of a folded operand
---@field unrounded? boolean a decimal that has more digits than its scale until it is shown
---@field ragged? boolean a decimal whose values may have fewer digits than its scale
---@field untyped? boolean text from a JSON document that may stand for a number
---@field mixed? boolean text or bytes from a column that also holds numbers
---@field in_words? boolean a boolean that the source may hold as text
---@field filled? integer the width to which a number's text is filled with zeros
---@field money? boolean a decimal that the source treats as a sum of money
---@field charset? string

---@class Node
---@field op string
---@field type ValueType
---@field [integer] Node the operands
---@field value? any a constant's value
---@field ref? table what the node points to outside the tree: a range, a relation or a sequence
---@field [string] any what its operation adds

local tree = {
  NULL = { kind = "null" },
  BOOLEAN = { kind = "boolean" },
  INTEGER = { kind = "integer", bits = 32 },
  BIGINT = { kind = "integer", bits = 64 },
  DECIMAL = { kind = "decimal" },
  FLOAT = { kind = "float", bits = 64 },
  TEXT = { kind = "text" },
  BINARY = { kind = "binary" },
  DATE = { kind = "date" },
  TIME = { kind = "time", precision = 0 },
  DATETIME = { kind = "datetime", precision = 0 },
  JSON = { kind = "json" },
  UUID = { kind = "uuid" },
}

---Gives up on the expression or query; `migrate.sql.translate` returns the reason.
---@param reason string a format
function tree.refuse(reason, ...)
  error({ refusal = reason:format(...) })
end

---@param op string
---@param type ValueType
---@param ... Node
---@return Node
function tree.op(op, type, ...)
  return { op = op, type = type, ... }
end

---@param op string
---@param ... Node
---@return Node
function tree.test(op, ...)
  return tree.op(op, tree.BOOLEAN, ...)
end

local FAMILIES = {
  integer = "number",
  decimal = "number",
  float = "number",
  enum = "text",
  set = "text",
  date = "moment",
  datetime = "moment",
  instant = "moment",
  duration = "time",
}

---The group of kinds whose values can be compared with each other.
---@param type ValueType
---@return string
function tree.family(type)
  return FAMILIES[type.kind] or type.kind
end

---The first of some nodes whose type is of a kind, or of a family of kinds.
---@param nodes Node[]
---@param kind string
---@return Node?
function tree.first_of(nodes, kind)
  return (
    list.find(nodes, function(node)
      return node.type.kind == kind or tree.family(node.type) == kind
    end)
  )
end

---@param type? ValueType
---@return Node
function tree.null(type)
  return { op = "null", type = type or tree.NULL }
end

---@param value boolean
---@return Node
function tree.boolean(value)
  return { op = "boolean", type = tree.BOOLEAN, value = value }
end

---@param value string
---@param type? ValueType
---@return Node
function tree.text(value, type)
  return { op = "text", type = type or tree.TEXT, value = value }
end

---@param value string
---@return Node
function tree.bytes(value)
  return { op = "bytes", type = tree.BINARY, value = value }
end

---A numeric constant, which keeps its digits; nothing if the text is not a number.
---@param digits string|integer
---@return Node?
function tree.number(digits)
  local value = tostring(digits):match "^%s*%+?([-%d.][-+%d.eE]*)%s*$"
  local number = value and tonumber(value)
  if not number then return nil end
  local type = { kind = "decimal", scale = #(value:match "%.(%d*)" or "") }
  if value:find "[eE]" then
    type = tree.FLOAT
  elseif math.type(number) == "integer" then
    type = (number > -2 ^ 31 and number < 2 ^ 31) and tree.INTEGER or tree.BIGINT
  end
  return { op = "number", type = type, value = value }
end

---The value of a node that is a whole constant.
---@param node? Node
---@return integer?
function tree.whole(node)
  return node and node.op == "number" and math.tointeger(tonumber(node.value)) or nil
end

local CONSTANTS = list.set "null boolean number text bytes bits time"

---@param node Node
---@return boolean?
function tree.is_constant(node)
  return CONSTANTS[node.op]
end

local CONDITIONS = list.set [[and or not compare same is_null between in in_query quantified exists like match
  json_holds json_valid]]

---Whether a node is a test, as opposed to a value that happens to be a boolean.
---@param node Node
---@return boolean?
function tree.is_condition(node)
  return CONDITIONS[node.op]
end

local NEVER_NULL = list.set "boolean number text bytes bits time count is_null same exists now row_number rank"
local STRICT = list.set "add subtract multiply negate concat fold lower upper trim length compare not abs"

---Whether a node is known never to be NULL.
---@param node Node
---@return boolean
function tree.is_required(node)
  if node.op == "column" then return node.required and not (node.ref and node.ref.optional) or false end
  if node.op == "coalesce" then return tree.is_required(node[#node]) end
  if not STRICT[node.op] or #node > 1 and node[1] == node[2] then return NEVER_NULL[node.op] or false end
  return not list.find(node, function(operand)
    return not tree.is_required(operand)
  end)
end

local OUTSIDE = list.set "type ref stored columns"

---A copy of a node, or of a list or clause in one, with each part passed through `change`.
---@param node table
---@param change fun(part: table): table
---@return table
function tree.rebuild(node, change)
  local copy = {}
  for key, part in pairs(node) do
    copy[key] = type(part) == "table" and not OUTSIDE[key] and change(part) or part
  end
  return copy
end

---A copy of a tree in which each node that `change` returns something for is replaced, and not entered.
---@param root table
---@param change fun(node: Node): Node?
---@return table
function tree.replace(root, change)
  local done = {}
  local function visit(part)
    done[part] = done[part] or part.op and change(part) or tree.rebuild(part, visit)
    return done[part]
  end
  return visit(root)
end

---The first node of a tree that passes a test.
---@param root table
---@param test fun(node: Node): any
---@return Node?
function tree.search(root, test)
  local found
  tree.replace(root, function(node)
    found = found or test(node) and node or nil
    return found
  end)
  return found
end

---Whether a tree reads the clock.
---@param root Node
---@return boolean
function tree.has_now(root)
  local function is_now(node)
    return node.op == "now"
  end
  return tree.search(root, is_now) ~= nil
end

---Makes a function that gives equal numbers to equal expressions. Operands are often shared, so each is
---visited once.
---@return fun(node: table): integer
function tree.numbering()
  local by_node, by_shape, count = {}, {}, 0
  local function number(node)
    if by_node[node] then return by_node[node] end
    local fields = { node.type and node.type.kind }
    for key, part in pairs(node) do
      if key ~= "type" and key ~= "columns" then
        local shape = type(part) == "table" and not OUTSIDE[key] and number(part) or tostring(part)
        fields[#fields + 1] = ("%s=%q"):format(key, shape)
      end
    end
    table.sort(fields)
    local shape = table.concat(fields, " ")
    if not by_shape[shape] then
      count, by_shape[shape] = count + 1, count + 1
    end
    by_node[node] = by_shape[shape]
    return by_node[node]
  end
  return number
end

return tree
