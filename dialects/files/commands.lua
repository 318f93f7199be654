-- The files driver's commands, which stand where other dialects have SQL.
local json = require "migrate.json"
local list = require "migrate.list"

local commands = {}

---@param op string
---@param arguments? table
---@return string statement
function commands.of(op, arguments)
  return json.encode(list.merge(arguments, { op = op }))
end

---@param connection Connection
---@param op string
---@param arguments? table
---@return any answer
function commands.ask(connection, op, arguments)
  local row = connection:execute(commands.of(op, arguments))[1]
  return row and json.decode(row[1])
end

local function escape(name)
  local function encode(character)
    return ("%%%02X"):format(character:byte())
  end
  return (name:gsub('[%c%%./\\:*?"<>|=]', encode):gsub("^_", encode))
end

---A table's key in the manifest and the name of its directory, which is never hidden, `..` or a partition.
---@param relation {schema?: string, name: string}
---@return string
function commands.key(relation)
  return (relation.schema and escape(relation.schema) .. "." or "") .. escape(relation.name)
end

---Hive escapes a partition's values in the same way.
---@param text string
---@return string
function commands.unescape(text)
  return (text:gsub("%%([0-7]%x)", function(digits)
    return string.char(tonumber(digits, 16))
  end))
end

---@param key string
---@return {schema?: string, name: string}
function commands.relation(key)
  local schema, name = key:match "^([^.]+)%.([^.]+)$"
  return { schema = schema and commands.unescape(schema), name = commands.unescape(name or key) }
end

return commands
