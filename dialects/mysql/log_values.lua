-- The binary log has bare values. This tells the driver what a query would have made of them.
local list = require "migrate.list"

local values = {}

-- The protocol's numbers for the types under which a column may be logged.
local LOGGED_AS = {}
for codes, names in pairs {
  ["\1"] = "tinyint",
  ["\2"] = "smallint",
  ["\3"] = "int",
  ["\4"] = "float",
  ["\5"] = "double",
  ["\8"] = "bigint",
  ["\9"] = "mediumint",
  ["\10"] = "date",
  ["\13"] = "year",
  ["\16"] = "bit",
  ["\17"] = "timestamp",
  ["\18"] = "datetime",
  ["\19"] = "time",
  ["\246"] = "decimal",
  ["\15\141"] = "varchar varbinary",
  ["\15\242"] = "vector",
  ["\245\252"] = "json",
  ["\252\140"] = "tinytext text mediumtext longtext tinyblob blob mediumblob longblob",
  ["\254"] = "char binary enum set uuid inet4 inet6",
} do
  for name in names:gmatch "%S+" do
    LOGGED_AS[name] = codes
  end
end

local PADDED = { uuid = 16, inet4 = 4, inet6 = 16 }
local WIDE = { ucs2 = "UCS-2BE", utf16 = "UTF-16BE", utf16le = "UTF-16LE", utf32 = "UTF-32BE" }
local DOUBLE_BYTE, UNREADABLE = list.set "big5 cp932 euckr gb2312 gbk sjis", list.set "eucjpms gb18030 ujis"

local function type_name(column)
  return column.native_type:lower():match "^[%w_]*"
end

---Whether the types of a table map are those of a layout. Hidden columns, for some indexes, follow the
---others.
---@param layout Layout
---@param types string
---@return boolean
function values.match(layout, types)
  for i, column in ipairs(layout.columns) do
    local codes = column.type.kind == "geometry" and "\255" or LOGGED_AS[type_name(column)]
    if i > #types or not (codes or ""):find(types:sub(i, i), 1, true) then return false end
  end
  return #types <= #layout.columns + layout.hidden
end

---@param column Column
---@return string? reason why its values cannot be decoded
function values.obstacle(column)
  local charset = column.true_charset or column.charset
  return UNREADABLE[charset or ""] and not column.type.labels and "is in the character set " .. charset
    or column.type.kind ~= "geometry" and not LOGGED_AS[type_name(column)] and "is of type " .. column.native_type
    or nil
end

local BYTES = "(SELECT a.n * 16 + b.n AS n FROM digits a, digits b)"

---What the server makes of each code of a character set. Two bytes that are not one character have no word.
local function words_of(capture, charset)
  local digits = "WITH digits AS (SELECT "
    .. list.join({ 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 }, " UNION ALL SELECT ", function(n)
      return n .. " AS n"
    end)
    .. ") "
  local codes = DOUBLE_BYTE[charset]
      and ("(SELECT h.n * 256 + l.n AS n FROM %s h, %s l WHERE h.n = 0 OR h.n >= 128)"):format(BYTES, BYTES)
    or BYTES
  local query =
    "SELECT n, CONVERT(CONVERT(UNHEX(LPAD(HEX(n), IF(n < 256, 2, 4), '0')) USING %s) USING utf8mb4) FROM %s c"
  local words = {}
  for _, row in ipairs(capture.connection:execute(digits .. query:format(charset, codes))) do
    local code = tonumber(row[1])
    words[code + 1] = row[2] and utf8.len(row[2], 1, -1, true) == 1 and row[2] or code < 256 and "?" or ""
  end
  for code = 1, DOUBLE_BYTE[charset] and 65536 or 256 do
    words[code] = words[code] or ""
  end
  return words
end

local function text_field(capture, charset)
  if not charset or charset:find "^utf%-?8" or charset == "binary" then return {} end
  if WIDE[charset] then return { form = "wide", words = { WIDE[charset] } } end
  capture.words[charset] = capture.words[charset] or words_of(capture, charset)
  return { form = "mapped", words = capture.words[charset] }
end

---@param capture Capture
---@param stored Column as in the layout
---@param column Column as it is selected
---@return table field for a Binding, without its slot
function values.field(capture, stored, column)
  local name, type = type_name(stored), stored.type
  local field = PADDED[name] and { form = name, size = PADDED[name] }
    or name == "binary" and { form = "padded", size = type.length }
    or type.labels and { words = type.labels }
    or type.unsigned and { form = "unsigned" }
    or text_field(capture, column.true_charset and column.true_charset:lower() or stored.charset)
  field.kind = type.kind == "decimal" and "decimal" or capture.source:transfer(column).kind
  return field
end

local CASTS = { date = "DATE", duration = "TIME(%d)", datetime = "DATETIME(%d)", instant = "DATETIME(%d)" }

---@param source Dialect
---@param column Column
---@param value any as a row hook would get it
---@return string
function values.literal(source, column, value)
  local kind = column.type.kind
  if value == nil then return "NULL" end
  if type(value) ~= "string" then return (math.type(value) == "float" and "%.17e" or "%d"):format(value) end
  if kind == "decimal" or kind == "integer" then return value end
  if kind == "binary" or kind == "geometry" then
    return source:write_expression(column, source:quote_bytes(value)) or source:quote_bytes(value)
  end
  local text = source:quote_text(CASTS[kind] and value:gsub("%+00:00$", "") or value)
  return CASTS[kind] and ("CAST(%s AS %s)"):format(text, CASTS[kind]:format(column.type.precision or 6))
    or kind == "bits" and source:write_expression(column, text)
    or column.type.normalized and ("CAST(%s AS JSON)"):format(text)
    or column.charset and list.words(
      ("CONVERT(%s USING %s)"):format(text, column.charset),
      column.collation and "COLLATE " .. column.collation
    )
    or text
end

return values
