-- A table's columns as the fields of a file, and the Avro schema of them.
local json = require "migrate.json"
local list = require "migrate.list"
local types = require "dialects.files.types"

local layout = {}

---@param name string
---@return string name of letters, digits and underscores, with no digit first
local function legal(name)
  local plain = name:gsub(utf8.charpattern, function(character)
    return character:match "^[%w_]$" or "_"
  end)
  return (plain:gsub("^%d", "_%0"))
end

---Unique names that Avro allows, and with `lower` that Hive does. A name that needs no change keeps it, and
---the others are numbered in order.
---@param names string[]
---@param lower? boolean
---@return string[]
function layout.field_names(names, lower)
  local function allowed(name)
    return lower and legal(name):lower() or legal(name)
  end
  local wanted = list.map(names, allowed)
  local taken = list.set(list.filter(names, function(name)
    return name == allowed(name)
  end))
  return list.map(wanted, function(base, position)
    if base == names[position] then return base end
    local name, number = base, 1
    while taken[name] do
      number = number + 1
      name = base .. "_" .. number
    end
    taken[name] = true
    return name
  end)
end

local AVRO_TYPES = {
  json = "string",
  clock = "string",
  uuid = { type = "string", logicalType = "uuid" },
  date = { type = "int", logicalType = "date" },
  time = { type = "long", logicalType = "time-micros" },
}

local function avro_type(field)
  if field.type == "decimal" then
    return { type = "bytes", logicalType = "decimal", precision = field.precision, scale = field.scale }
  end
  if field.type == "millis" or field.type == "micros" then
    return { type = "long", logicalType = (field["local"] and "local-timestamp-" or "timestamp-") .. field.type }
  end
  return AVRO_TYPES[field.type] or field.type
end

---@param name string
---@param columns Column[]
---@param fields table[] what layout.fields gave
---@return table
function layout.avro_schema(name, columns, fields)
  return {
    type = "record",
    name = legal(name),
    namespace = "migrate",
    fields = list.map(fields, function(field, i)
      local type = field.type == "any" and { "null", "long", "double", "string", "bytes" }
        or field.nullable and { "null", avro_type(field) }
        or avro_type(field)
      return {
        name = field.name,
        type = type,
        default = field.nullable and json.raw "null" or nil,
        columnName = field.name ~= columns[i].name and columns[i].name or nil,
        columnType = types.spell(columns[i].type),
      }
    end),
  }
end

---@param columns Column[]
---@param format string
---@param profile? string
---@return table[] fields each a Storage with `name` and `nullable`
function layout.fields(columns, format, profile)
  local names = list.pluck(columns, "name")
  if format == "avro" or format == "parquet" and profile then names = layout.field_names(names, profile ~= nil) end
  return list.map(columns, function(column, i)
    return list.merge(types.storage(column.type, format, profile), { name = names[i], nullable = column.nullable })
  end)
end

return layout
