-- PostgreSQL's types, to and from the neutral ones, and how each travels.
local list = require "migrate.list"
local row_types = require "dialects.postgresql.row_types"

local PostgreSQL = {}

local function plain(kind, wire, fields)
  return {
    wire = wire,
    make = function()
      return list.merge({ kind = kind }, fields)
    end,
  }
end

local function timed(kind, wire)
  return {
    wire = wire,
    make = function(digits)
      return { kind = kind, precision = digits or 6 }
    end,
  }
end

local function sized(kind, wire, fixed)
  return {
    wire = wire,
    make = function(length)
      return { kind = kind, length = length or fixed and 1, fixed = fixed }
    end,
  }
end

local function numeric(precision, scale)
  scale = scale or precision and 0
  return {
    kind = "decimal",
    precision = precision and math.max(precision - math.min(scale, 0), scale),
    scale = scale and math.max(scale, 0),
  }
end

-- A type with a `wire` has a binary codec in the driver; any other travels as its text.
local TYPES = {
  boolean = plain("boolean", "bool"),
  smallint = plain("integer", "int2", { bits = 16 }),
  integer = plain("integer", "int4", { bits = 32 }),
  bigint = plain("integer", "int8", { bits = 64 }),
  oid = plain("integer", nil, { bits = 32, unsigned = true }),
  real = plain("float", "float4", { bits = 32 }),
  ["double precision"] = plain("float", "float8", { bits = 64 }),
  numeric = { wire = "numeric", make = numeric },
  money = plain("decimal", nil, { precision = 19 }),
  text = plain("text", "text"),
  citext = plain("text", "text"),
  bpchar = plain("text", "text"),
  name = plain("text", nil, { length = 63 }),
  ["character varying"] = sized("text", "text"),
  character = sized("text", "text", true),
  bytea = plain("binary", "bytea"),
  bit = sized("bits", nil, true),
  ["bit varying"] = sized "bits",
  date = plain("date", "date"),
  time = timed("time", "time"),
  timestamp = timed("datetime", "timestamp"),
  ["timestamp with time zone"] = timed("instant", "timestamptz"),
  uuid = plain("uuid", "uuid"),
  json = plain("json", "text"),
  jsonb = plain("json", "jsonb", { normalized = true }),
  xml = plain "xml",
  geometry = plain("geometry", "hex"),
  geography = plain("geometry", "hex"),
}

for alias, name in pairs {
  bool = "boolean",
  int2 = "smallint",
  int = "integer",
  int4 = "integer",
  int8 = "bigint",
  float4 = "real",
  float8 = "double precision",
  float = "double precision",
  decimal = "numeric",
  varchar = "character varying",
  char = "character",
  varbit = "bit varying",
  timestamptz = "timestamp with time zone",
} do
  TYPES[alias] = TYPES[name]
end

local function split(native_type)
  local arguments = native_type:match "%((.*)%)" or ""
  local name =
    native_type:lower():gsub("%b()", ""):gsub("%s+", " "):gsub(" without time zone", ""):match "^ ?(.-) ?$"
  local extension = name:match "%.(%a+)$"
  return list.set "citext geometry geography"[extension or ""] and extension or name, arguments
end

---A type's name with domains resolved, and its labels if it is an enum. `user_types` is from the catalog.
local function resolve(self, native_type)
  local user_type = (self.user_types or {})[native_type]
  if user_type and user_type.base then return resolve(self, user_type.base) end
  return native_type, user_type and user_type.labels
end

function PostgreSQL:parse_type(native_type)
  local base, labels = resolve(self, native_type)
  local name, arguments = split(base)
  if labels or not TYPES[name] then return { kind = labels and "enum" or "other", labels = labels, name = base } end
  local type = TYPES[name].make(tonumber(arguments:match "^%s*(%d+)"), tonumber(arguments:match ",%s*(%-?%d+)"))
  if name == "money" then
    type.scale = self.money_scale
  elseif type.kind == "geometry" then
    local shape = (arguments:match "^%a+" or "geometry"):lower()
    type.shape, type.srid = shape ~= "geometry" and shape or nil, tonumber(arguments:match ",%s*(%d+)")
  end
  return type
end

local function with_digits(name, suffix)
  return function(type)
    return name .. ((type.precision or 6) < 6 and ("(%d)"):format(type.precision) or "") .. (suffix or "")
  end
end

local NATIVE = {
  integer = function(type)
    local bits = type.bits + (type.unsigned and 1 or 0)
    return bits <= 16 and "smallint" or bits <= 32 and "integer" or bits <= 64 and "bigint" or "numeric(20,0)"
  end,
  decimal = function(type)
    return type.precision and type.precision <= 1000 and ("numeric(%d,%d)"):format(type.precision, type.scale or 0)
      or "numeric"
  end,
  float = function(type)
    return type.bits == 32 and "real" or "double precision"
  end,
  -- Never char(n), which would pad.
  text = function(type)
    return type.length and type.length > 0 and type.length <= 10485760 and ("varchar(%d)"):format(type.length)
      or "text"
  end,
  bits = function(type)
    return (type.fixed and "bit" or "varbit") .. (type.length and "(" .. type.length .. ")" or "")
  end,
  time = with_digits "time",
  datetime = with_digits "timestamp",
  instant = with_digits("timestamp", " with time zone"),
  json = function(type)
    return type.normalized and "jsonb" or "json"
  end,
}

local SAME = { boolean = "boolean", binary = "bytea", date = "date", uuid = "uuid", xml = "xml" }

local function enum_type(self, column, planner)
  local labels = column.type.labels
  if list.find(labels, function(label)
    return #label > 63 or label:find "\0"
  end) then return "text" end
  local name = { schema = column.table.schema, name = column.table.name .. "_" .. column.name }
  local question = "enum " .. self:qualify(name)
  local present = planner:recall(
    question,
    list.find(self.present_enums or {}, function(enum)
      return enum.schema == name.schema
        and enum.name:sub(1, 40) == name.name:sub(1, 40)
        and table.concat(enum.labels, "\0") == table.concat(labels, "\0")
    end)
  )
  name.name = present and present.name or planner:claim(name.schema, name.name)
  column.own_enum = not present and name or nil
  return self:qualify(name), column.type
end

function PostgreSQL:native_type(column, planner)
  local type = column.type
  if column.like then
    column.wire_type = resolve(planner.source, column.source.native_type)
    return row_types.native_type(column, planner) or column.source.native_type, type
  elseif type.kind == "enum" then
    return enum_type(self, column, planner)
  elseif type.kind == "duration" then
    return "interval", type
  elseif type.kind == "geometry" and self.postgis then
    return self.postgis
      .. ".geometry"
      .. (type.srid and ("(%s,%d)"):format(type.shape or "geometry", type.srid) or "")
  end
  return NATIVE[type.kind] and NATIVE[type.kind](type)
    or SAME[type.kind]
    or type.kind == "geometry" and "bytea"
    or "text"
end

---The name of a column's type, with domains resolved and without its arguments.
---@param column Column
---@return string
function PostgreSQL:base_name(column)
  return (split(column.wire_type or resolve(self, column.native_type)))
end

-- A number has no unit, so it must be refused as a time would refuse it; the server would take it for seconds.
local AS_DURATION = list.set "duration time integer decimal float"

local function is_duration(self, column)
  return AS_DURATION[(column.source or column).type.kind] and self:base_name(column):find "^interval"
end

---The driver's codec for a column, if it has one.
---@param column Column
---@return string?
function PostgreSQL:wire(column)
  local name = self:base_name(column)
  -- What a sum of money means depends on the locale, so between like engines it travels as it is stored.
  return name == "money" and self:is_like(column) and "money"
    or is_duration(self, column) and "interval"
    or column.type.kind == "enum" and "text"
    or TYPES[name] and TYPES[name].wire
end

-- Types without a codec whose binary form is the same on every server.
local PORTABLE = list.set [[inet cidr macaddr macaddr8 interval bit tsvector point line lseg box path polygon
  circle int4range int8range numrange daterange tsrange tstzrange]]

---A word that two columns share only if one takes the other's binary values as they are; nil if none would.
---@param column Column
---@return string?
function PostgreSQL:binary_form(column)
  if column.type.kind == "enum" then return "label" end
  local resolved = column.wire_type or resolve(self, column.native_type)
  local element = resolved:match "^(.*)%[%]$"
  local name = split(element or resolved)
  local extension = name == "citext" or (TYPES[name] or {}).wire == "hex" -- an array holds its element's number
  return (PORTABLE[name] or (TYPES[name] or {}).wire and not (element and extension)) and resolved or nil
end

local WITH_SECONDS = list.set "time timetz timestamp timestamptz interval tsrange tstzrange"
local CUTTING_ELEMENTS = list.set { "real", "double precision", "date", "time", "timestamp" }

---The name and arguments of a type or of its elements, and whether it is an array.
local function element_of(self, native_type)
  local element = resolve(self, native_type):match "^(.*)%[%]$"
  local name, arguments = split(resolve(self, element or native_type))
  return name, arguments, element ~= nil
end

local function changes_type(column)
  local source = column.source
  return source and (source.type.name or source.native_type) ~= (column.type.name or column.native_type)
end

---How many digits after the point the server keeps of the numerals in a value's text, if it rounds them.
local function digits_kept(self, column)
  local name, arguments = element_of(self, column.native_type)
  if WITH_SECONDS[name:match "^%S*"] then return tonumber(arguments) or 6 end
  return TYPES[name] == TYPES.numeric and arguments ~= "" and (tonumber(arguments:match ",%s*(%d+)") or 0) or nil
end

---Whether the server would round or cut values of the source's type in a way that no check here could see.
---@param column Column of the target
---@return boolean?
function PostgreSQL:would_cut(column)
  if not changes_type(column) then return false end
  local name, arguments, is_array = element_of(self, column.native_type)
  local from = split((column.source.type.name or ""):match "^(.*)%[%]$" or "")
  if TYPES[name] == TYPES.numeric then return arguments:find "%-" ~= nil end
  if name:find "^interval ." then return not name:find "second$" end
  local widens = from == name or from == "real" and name == "double precision"
  return is_array and CUTTING_ELEMENTS[name] and TYPES[from] and not widens
end

-- From 4713 BC, in days and microseconds since 2000.
local FIRST_DAY, LAST_DAY = -2451545, 2145031948
local FIRST_MICROSECOND, LAST_MICROSECOND = -211813488000000000, 9223371331199999999

function PostgreSQL:transfer(column)
  local transfer, wire = self:neutral_transfer(column), self:wire(column)
  transfer.wire, transfer.holds_nan = wire, true
  transfer.holds_infinity = transfer.kind ~= "decimal" or not transfer.precision and self.version >= 140000
  if wire == "date" then
    transfer.min, transfer.max = FIRST_DAY, LAST_DAY
  elseif wire == "timestamp" or wire == "timestamptz" then
    transfer.min, transfer.max = FIRST_MICROSECOND, LAST_MICROSECOND
  elseif wire == "interval" then
    transfer.kind, transfer.precision = "time", digits_kept(self, column)
  elseif wire == "money" then
    transfer.kind = "integer"
  elseif column.type.kind == "other" and changes_type(column) then
    transfer.scale = digits_kept(self, column)
  end
  return transfer
end

-- Writers read money as the C locale spells it. The rest of the query may be the user's, and keeps its
-- locale.
local IN_C_LOCALE =
  "(ARRAY[set_config('lc_monetary', 'C', true), %s::text, set_config('lc_monetary', %s, true)])[2]"

function PostgreSQL:read_expression(column)
  local value, name = self:value_of(column), self:base_name(column)
  if name == "money" and not self:wire(column) then return value .. "::numeric::text" end
  -- The cast takes the padding off a char(n). format() gives a type's own text where a cast would not, as of
  -- inet.
  if name == "character" or name == "char" or column.retyped and not column.epoch_micros then
    return value .. "::text"
  end
  if self:wire(column) then return value end
  if self:is_like(column) and self.local_types[column.native_type] then
    return IN_C_LOCALE:format(value, self:quote_text(self.money_locale))
  end
  return name == "inet" and ("CASE WHEN %s IS NOT NULL THEN format('%%s', %s) END"):format(value, value)
    or value .. "::text"
end

return PostgreSQL
