-- The types of MySQL and MariaDB, to and from the neutral ones, and how each travels.
local failure = require "migrate.failure"
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"

local MySQL = {}

local INTEGERS =
  { tinyint = 8, smallint = 16, mediumint = 24, int = 32, integer = 32, bigint = 64, bool = 8, boolean = 8 }
local TEXTS, BLOBS =
  list.set "tinytext text mediumtext longtext", list.set "tinyblob blob mediumblob longblob vector"
local SHAPES =
  list.set "geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection"
local TIMES = { time = "duration", datetime = "datetime", timestamp = "instant" }

local function labels_of(self, native_type)
  return list.map(tokens.scan(native_type, self) or {}, function(token)
    return token.kind == "string" and token.value
  end)
end

local function sized(kind, fixed)
  return function(length)
    return { kind = kind, length = length or 1, fixed = fixed }
  end
end

local function plain(kind, bits)
  return function()
    return { kind = kind, bits = bits }
  end
end

local function numeric(precision, scale)
  return { kind = "decimal", precision = precision or 10, scale = scale or 0 }
end

-- Each takes the numbers in its type's parentheses.
local PARSE = {
  year = plain("integer", 16),
  decimal = numeric,
  numeric = numeric,
  float = plain("float", 32),
  double = plain("float", 64),
  real = plain("float", 64),
  bit = function(length)
    return (length or 1) == 1 and { kind = "boolean" } or { kind = "bits", length = length, fixed = true }
  end,
  char = sized("text", true),
  varchar = sized "text",
  binary = sized("binary", true),
  varbinary = sized "binary",
  date = plain "date",
  uuid = plain "uuid",
}

function MySQL:parse_type(native_type)
  local lower = native_type:lower()
  local name, first, second = lower:match "^%s*([%w_]*)%s*%(?%s*(%d*)%s*,?%s*(%d*)"
  first, second = tonumber(first), tonumber(second)
  name = name == "geomcollection" and "geometrycollection" or name
  if PARSE[name] then return PARSE[name](first, second) end
  if name == "enum" or name == "set" then return { kind = name, labels = labels_of(self, native_type) } end
  return INTEGERS[name] and { kind = "integer", bits = INTEGERS[name], unsigned = lower:find "unsigned" and true }
    or TEXTS[name] and { kind = "text" }
    or BLOBS[name] and { kind = "binary" }
    or TIMES[name] and { kind = TIMES[name], precision = first or 0 }
    or name == "json" and { kind = "json", normalized = self.flavor == "mysql" or nil }
    or SHAPES[name] and { kind = "geometry", shape = name ~= "geometry" and name or nil }
    or { kind = "other", name = name }
end

local MOST_DIGITS, MOST_DECIMALS, LONGEST_VARCHAR = 65, 30, 16383

local function decimal(column, planner)
  local precision, scale = column.type.precision, column.type.scale or 0
  if not precision or precision > MOST_DIGITS or scale > MOST_DECIMALS then
    local seen = planner:measure(column)
    local whole = seen.whole_digits or 0
    if seen.nonfinite or (seen.scale or 0) > MOST_DECIMALS or whole + (seen.scale or 0) > MOST_DIGITS then
      planner:note_for(
        "numbers that no DECIMAL holds are kept as their text",
        planner:part_label(column.table.source, column)
      )
      return "longtext"
    end
    precision, scale = MOST_DIGITS, math.min(MOST_DECIMALS, MOST_DIGITS - whole)
  end
  return ("decimal(%d,%d)"):format(precision, scale)
end

local function text(column)
  local length = column.type.length
  return not length and "longtext"
    or column.type.fixed and length <= 255 and ("char(%d)"):format(length)
    or length <= LONGEST_VARCHAR and ("varchar(%d)"):format(length)
    or "longtext"
end

local function timed(name)
  return function(column)
    local digits = math.min(column.type.precision or 6, 6)
    return digits > 0 and ("%s(%d)"):format(name, digits) or name
  end
end

local NATIVE = {
  boolean = function()
    return "tinyint(1)"
  end,
  integer = function(column)
    local type = column.type
    return (type.bits <= 8 and "tinyint" or type.bits <= 16 and "smallint" or type.bits <= 32 and "int" or "bigint")
      .. (type.unsigned and " unsigned" or "")
  end,
  decimal = decimal,
  float = function(column)
    return column.type.bits == 32 and "float" or "double"
  end,
  text = text,
  binary = function(column)
    local length = column.type.length
    return not length and "longblob"
      or column.type.fixed and length <= 255 and ("binary(%d)"):format(length)
      or length <= LONGEST_VARCHAR and ("varbinary(%d)"):format(length)
      or "longblob"
  end,
  bits = function(column)
    local type = column.type
    return type.fixed and type.length <= 64 and ("bit(%d)"):format(type.length) or text(column)
  end,
  date = function()
    return "date"
  end,
  time = timed "time",
  duration = timed "time",
  datetime = timed "datetime",
  instant = timed "datetime", -- TIMESTAMP ends in 2038
  uuid = function()
    return "char(36)" -- MariaDB's own type refuses some values
  end,
  geometry = function(column)
    local shape = column.type.shape or "geometry"
    return SHAPES[shape] and shape or "longblob"
  end,
}

local function labelled(self, type)
  return ("%s(%s)"):format(type.kind, self:quote_texts(type.labels))
end

local function like_type(self, column, planner)
  local type, native_type = column.type, column.source.native_type
  if type.labels then return labelled(self, type), type end
  if planner.source.flavor == self.flavor then return native_type, type end
  if type.kind == "other" or type.kind == "uuid" then
    return type.kind == "uuid" and "char(36)" or "varchar(255)"
  end
  -- MariaDB keeps a document's text, and MySQL's JSON would not.
  return type.kind == "json" and not type.normalized and "longtext" or native_type
end

function MySQL:native_type(column, planner)
  local type = column.type
  if column.like then return like_type(self, column, planner) end
  if type.kind == "enum" and type.labels[1] then
    -- The server would trim a label.
    local spaced = list.find(type.labels, function(label)
      return label:find " $"
    end)
    return spaced and "varchar(255)" or labelled(self, type)
  elseif type.kind == "json" and (type.normalized or self.flavor == "mariadb") then
    return "json"
  end
  return NATIVE[type.kind] and NATIVE[type.kind](column, planner) or "longtext"
end

local LONGEST_MICROS = (839 * 3600 - 1) * 1000000

function MySQL:transfer(column)
  local transfer, kind = self:neutral_transfer(column), column.type.kind
  transfer.holds_nul = true
  -- The server stores surrogates, as which older programs wrote characters of four bytes.
  transfer.holds_bad_text = kind == "text" and column.like and not column.source.true_charset
  if transfer.normalized then
    transfer.precision = 64 -- its numbers are integers or floats of that many bits
  elseif kind == "float" and column.source and column.source.native_type ~= column.native_type then
    transfer.scale = tonumber(column.native_type:match ",%s*(%d+)") -- it rounds with no warning
  elseif kind == "duration" then
    transfer.min, transfer.max = -LONGEST_MICROS - 999999, LONGEST_MICROS + 999999
  elseif kind == "date" or kind == "datetime" or kind == "instant" then
    transfer.holds_bad_dates, transfer.zero_date_is_null = true, true
  end
  return transfer
end

local function fill(template, value)
  return (template:gsub("%$", { ["$"] = value }))
end

-- The server keeps an SRID of four bytes, then little-endian WKB with longitude first. EWKB has a flag in the
-- type's last byte, and the SRID after it.
local TO_EWKB =
  "IF(LEFT($, 4) = X'00000000', SUBSTRING($, 5), CONCAT(SUBSTRING($, 5, 4), X'20', LEFT($, 4), SUBSTRING($, 10)))"
local FROM_EWKB = "IF(SUBSTRING($, 5, 1) = X'20', CONCAT(SUBSTRING($, 6, 4), LEFT($, 4), X'00', SUBSTRING($, 10)), "
  .. "CONCAT(X'00000000', $))"

function MySQL:read_expression(column)
  local value, type = self:value_of(column), column.type
  if column.true_charset then
    if not column.true_charset:find "^[%w_]+$" then
      failure.refuse("there is no character set " .. column.true_charset)
    end
    local bytes = ("CAST(%s AS BINARY)"):format(value)
    return column.true_charset:lower():find "^utf%-?8" and bytes
      or ("CONVERT(%s USING %s)"):format(bytes, column.true_charset)
  end
  -- As a plain DOUBLE, each of these is printed in full.
  local rounded = not column.value and (column.native_type:find "^float" or column.native_type:find "^double%(")
  return rounded and value .. " * 1e0"
    or type.kind == "boolean" and value .. " + 0"
    or type.kind == "bits" and ("LPAD(BIN(%s + 0), %d, '0')"):format(value, type.length)
    or type.kind == "geometry" and fill(TO_EWKB, ("CAST(%s AS BINARY)"):format(value))
    or value
end

---The server alters some values to fit without a warning. This turns those into one that it refuses.
local function guard(self, column, value)
  if not (column.table and column.table.existed or column.source and column.source.cast) then return nil end
  local declared, kind = column.native_type:lower(), column.type.kind
  local template = declared:find "^year" and "IF($ BETWEEN 1 AND 99, 100, $ + 0)"
    or kind == "enum"
      and ("IF(CAST($ AS BINARY) NOT IN (%s), '65536 ?', CONVERT($ USING utf8mb4))"):format(
        list.join(column.type.labels, ", ", function(label)
          return self:quote_bytes(label)
        end)
      )
  return template and fill(template, value)
end

---The SQL that makes a column's value from what travels, where the server would misread that as it comes.
---@param column Column
---@param value string
---@return string?
function MySQL:write_expression(column, value)
  local kind = column.type.kind
  local recoded = column.charset and not column.charset:find "^utf8"
    or kind == "uuid"
    or kind == "other"
    or kind == "json" and self.flavor == "mysql"
  return guard(self, column, value)
    or kind == "geometry" and fill(FROM_EWKB, value)
    or (kind == "bits" or kind == "boolean") and ("CAST(CONV(%s, 2, 10) AS UNSIGNED)"):format(value)
    or column.native_type:lower():find "^year" and value .. " + 0" -- the text 0 means 2000
    or recoded and ("CONVERT(%s USING utf8mb4)"):format(value)
    or nil
end

-- The protocol's numbers for the types of a result.
local RESULT_TYPES = {
  [1] = "tinyint",
  [2] = "smallint",
  [3] = "int",
  [8] = "bigint",
  [9] = "mediumint",
  [4] = "float",
  [5] = "double",
  [10] = "date",
  [13] = "year",
  [245] = "json",
  [255] = "geometry",
  [6] = "longtext",
}
local RESULT_TIMES = { [7] = "timestamp", [11] = "time", [12] = "datetime" }
local RESULT_DECIMAL, RESULT_BIT, RESULT_VARCHAR, RESULT_CHAR = 246, 16, 253, 254

local function result_type(field)
  if field.format == "json" or field.format == "uuid" then return field.format end
  if RESULT_TYPES[field.type] then
    return RESULT_TYPES[field.type]
      .. (field.unsigned and RESULT_TYPES[field.type]:find "int" and " unsigned" or "")
  elseif RESULT_TIMES[field.type] then
    return ("%s(%d)"):format(RESULT_TIMES[field.type], math.min(field.decimals, 6))
  elseif field.type == RESULT_DECIMAL then
    local digits = field.length - (field.decimals > 0 and 1 or 0) - (field.unsigned and 0 or 1)
    return ("decimal(%d,%d)"):format(math.min(MOST_DIGITS, math.max(digits, field.decimals, 1)), field.decimals)
  elseif field.type == RESULT_BIT then
    return ("bit(%d)"):format(field.length)
  end
  local length = field.binary and field.length or field.length // 4
  local bounded = (field.type == RESULT_VARCHAR or field.type == RESULT_CHAR) and length > 0 and length <= 1024
  return bounded and (field.binary and "varbinary(%d)" or "varchar(%d)"):format(length)
    or field.binary and "longblob"
    or "longtext"
end

function MySQL:describe(connection, query)
  return list.map(connection:describe(query), function(field)
    local native_type = result_type(field)
    return { name = field.name, native_type = native_type, type = self:parse_type(native_type), nullable = true }
  end)
end

return MySQL
