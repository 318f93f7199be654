-- What SQLite's declared types suggest, and which to declare. A declaration only sets a column's affinity, so
-- the names here are chosen to keep values as they are and to be understood again when the file is a source.
local list = require "migrate.list"

local SQLite = {}

-- So many digits survive a double.
local EXACT_DIGITS = 15

---@param native_type string
---@return "integer"|"text"|"blob"|"real"|"numeric"
local function affinity(native_type)
  local name = native_type:upper()
  return name:find "INT" and "integer"
    or (name:find "CHAR" or name:find "CLOB" or name:find "TEXT") and "text"
    or (name == "" or name:find "BLOB") and "blob"
    or (name:find "REAL" or name:find "FLOA" or name:find "DOUB") and "real"
    or "numeric"
end

local NAMED = {
  boolean = { kind = "boolean" },
  bool = { kind = "boolean" },
  bit = { kind = "boolean" },
  date = { kind = "date" },
  time = { kind = "time", precision = 6 },
  datetime = { kind = "datetime", precision = 6 },
  timestamp = { kind = "datetime", precision = 6 },
  timestamptz = { kind = "instant", precision = 6 },
  ["timestamp without time zone"] = { kind = "datetime", precision = 6 },
  ["timestamp with time zone"] = { kind = "instant", precision = 6 },
  uuid = { kind = "uuid" },
  guid = { kind = "uuid" },
  json = { kind = "json" },
  json_text = { kind = "json" },
  tinyint = { kind = "integer", bits = 16 },
  smallint = { kind = "integer", bits = 16 },
  mediumint = { kind = "integer", bits = 32 },
  int = { kind = "integer", bits = 32 },
  binary = { kind = "binary" },
  varbinary = { kind = "binary" },
  bytea = { kind = "binary" },
}
local DECIMALS = list.set "decimal numeric number money decimal_text"

function SQLite:parse_type(native_type)
  local name, first, second = native_type:lower():match "^%s*([^(]-)%s*%f[(%z]%(?%s*(%d*)%s*,?%s*(%d*)"
  first, second = tonumber(first or ""), tonumber(second or "")
  local stored = affinity(native_type)
  if NAMED[name or ""] then return list.merge(NAMED[name]) end
  if DECIMALS[name or ""] then
    return { kind = "decimal", precision = first and math.max(first, second or 0, 1), scale = second or first and 0 }
  end
  return stored == "integer"
      and not name:find "point"
      and not name:find "interval"
      and { kind = "integer", bits = 64 }
    or stored == "text" and { kind = "text", length = first ~= 0 and first or nil }
    or stored == "real" and { kind = "float", bits = 64 }
    or stored == "blob" and native_type ~= "" and { kind = "binary" }
    or { kind = "any" }
end

local function decimal(column, planner)
  local type = column.type
  if type.precision then
    return ("%s(%d,%d)"):format(
      type.precision <= EXACT_DIGITS and "DECIMAL" or "DECIMAL_TEXT",
      type.precision,
      type.scale or 0
    )
  end
  local seen = planner:measure(column)
  return not seen.nonfinite and (seen.whole_digits or 0) + (seen.scale or 0) <= EXACT_DIGITS and "DECIMAL"
    or "DECIMAL_TEXT"
end

local NATIVE = {
  boolean = "BOOLEAN",
  float = "REAL",
  binary = "BLOB",
  geometry = "BLOB",
  date = "DATE",
  time = "TIME",
  duration = "TIME",
  datetime = "DATETIME",
  instant = "TIMESTAMPTZ",
  uuid = "UUID",
  json = "JSON_TEXT",
  any = "",
}

function SQLite:native_type(column, planner)
  local type = column.type
  if column.like then return column.source.native_type end
  if type.kind == "decimal" then return decimal(column, planner) end
  if type.kind == "integer" then
    local bits = type.bits + (type.unsigned and 1 or 0)
    return bits <= 16 and "SMALLINT" or bits <= 32 and "INT" or bits <= 64 and "BIGINT" or "DECIMAL_TEXT(20,0)"
  end
  return type.kind == "text" and type.length and ("VARCHAR(%d)"):format(type.length) or NATIVE[type.kind] or "TEXT"
end

-- A column holds more than it declares: any integer, any length, any fraction of a second.
function SQLite:transfer(column)
  local neutral, stored = self:neutral_transfer(column), affinity(column.native_type)
  local numeric = stored ~= "text" and stored ~= "blob"
  local kind = self:is_like(column) and "any" or neutral.kind
  if kind == "any" and numeric and column.source and not column.like then kind = "text" end
  local bounded = kind == "date" or kind == "datetime" or kind == "instant"
  if column.source and column.source.type.kind == "enum" and not column.table.existed then
    neutral.min, bounded = self:neutral_transfer(column.source).min, true
  end
  return {
    name = neutral.name,
    type_name = neutral.type_name,
    nullable = neutral.nullable or column.like and not column.identity and (column.native or {}).nullable,
    kind = kind,
    epoch_unit_micros = neutral.epoch_unit_micros,
    assumed = neutral.assumed,
    min = bounded and neutral.min or nil,
    max = bounded and neutral.max or nil,
    precision = kind == "decimal" and numeric and EXACT_DIGITS or nil,
    reads_numerals = numeric,
    holds_nul = true,
    holds_nan = kind == "decimal" and not numeric,
    holds_infinity = kind == "float" or kind == "any" or kind == "decimal" and not numeric,
  }
end

function SQLite:describe(connection, query)
  return list.map(connection:describe(query), function(field)
    return { name = field.name, native_type = field.type, type = self:parse_type(field.type), nullable = true }
  end)
end

return SQLite
