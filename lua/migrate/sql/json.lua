-- Builds the neutral operations on JSON documents, and reads and writes the paths into them.
local lpeg = require "lpeg"
local aggregates = require "migrate.sql.aggregates"
local build = require "migrate.sql.build"
local list = require "migrate.list"
local readings = require "migrate.sql.readings"
local tree = require "migrate.sql.tree"

local P, R, S, C = lpeg.P, lpeg.R, lpeg.S, lpeg.C

---@alias JsonPath (string|integer)[] keys, and places in arrays from 0

local json = {}

local key = "." * ('"' * C((1 - S '"\\') ^ 0) * '"' + C((1 - S '.["* ') ^ 1))
local path_pattern = lpeg.Ct("$" * (key + "[" * (R "09" * R "09" ^ -8 / tonumber) * "]") ^ 0) * P(-1)

---@param text string such as `$.a[0]`
---@return JsonPath
function json.parse_path(text)
  return path_pattern:match(text) or tree.refuse("the JSON path %s is not translated", text)
end

local function step_text(step)
  if type(step) == "number" then return "[" .. step .. "]" end
  if step:find '["\\%c]' then tree.refuse("the JSON key %s is not translated", step) end
  return step:find "^[%a_][%w_]*$" and "." .. step or '."' .. step .. '"'
end

---@param path JsonPath
---@return string
function json.path_text(path)
  return "$" .. list.join(path, "", step_text)
end

local TYPES = { json_at = tree.JSON, json_length = tree.INTEGER }

---An operation on the part of a document at a path.
---@param name "json_at"|"json_text"|"json_type"|"json_length"
---@param document Node
---@param path? JsonPath
---@return Node
function json.at(name, document, path)
  local whole = {}
  if document.op == "json_at" then
    whole, document = list.merge(document.path), document[1]
  end
  return { op = name, type = TYPES[name] or tree.TEXT, path = list.extend(whole, path or {}), document }
end

---The text at a path, or NULL if an object or array is there.
---@param document Node
---@param path JsonPath
---@return Node
function json.scalar(document, path)
  local nests = tree.test("in", json.at("json_type", document, path), tree.text "object", tree.text "array")
  return build.case(tree.TEXT, build.negated(nests, true), json.at("json_text", document, path))
end

---The text of part of a document, with 1 and 0 for true and false.
---@param part Node a `json_at`
---@param text Node its text
---@param type ValueType
---@return Node
function json.with_digits(part, text, type)
  local is_truth = build.compare("=", json.at("json_type", part), "boolean")
  return build.case(type, is_truth, build.lookup(text, { "true", "false" }, { "1", "0" }), text)
end

local MEMBERS = list.set "null boolean number text json uuid"

---A value as a member of a document.
---@param reader Reader
---@param node Node
---@return Node
function json.member(reader, node)
  if node.type.kind == "boolean" and reader.numbers_are_truths then return reader:number(node) end
  if node.type.kind == "date" or tree.family(node.type) == "text" then return reader:text(node) end
  if not MEMBERS[tree.family(node.type)] then
    tree.refuse("it puts a %s into JSON, which engines spell differently", node.type.kind)
  end
  return build.shown(node)
end

---The reading of a function that builds an object or an array.
---@param name "json_object"|"json_array"
---@return Reading
function json.builder(name)
  return readings.define("any*", function(reader, ...)
    local members = list.map({ ... }, function(node)
      return json.member(reader, node)
    end)
    if #members == 0 then return tree.text(name == "json_object" and "{}" or "[]", tree.JSON) end
    return tree.op(name, tree.JSON, table.unpack(members))
  end)
end

json.group = aggregates.define("any", function(reader, aggregate, call, node)
  if call.filter or call.distinct or call.over then
    tree.refuse("this form of %s is not translated", call.name.value)
  end
  local order = call.order and reader:order(call.order)
  return list.merge(aggregate("json_group", tree.JSON, json.member(reader, node)), { order = order })
end)

return json
