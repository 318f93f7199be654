-- Hive's external tables over an export, for `plan --dialect hive`. The source is the export, or the database
-- that it will be made from with the same options.
local failure = require "migrate.failure"
local json = require "migrate.json"
local layout = require "dialects.files.layout"
local list = require "migrate.list"
local settings = require "dialects.files.settings"

local Hive = { name = "hive" }

local MOST_DIGITS, USE_PROFILE = 38, "export it with --profile hive"

local TYPES = {
  boolean = "BOOLEAN",
  int = "INT",
  long = "BIGINT",
  float = "FLOAT",
  double = "DOUBLE",
  bytes = "BINARY",
  date = "DATE",
}

-- Hive would take Avro's microseconds for milliseconds, and shift a wall clock, so these stay numbers.
local COUNTS =
  { time = "microseconds since midnight", micros = "microseconds since 1970", millis = "milliseconds since 1970" }

function Hive:locate()
  failure.refuse(
    "Hive is no target, but reads an export",
    "copy to avro:LOCATION, then plan from it with --dialect hive"
  )
end

function Hive:assume(name)
  self.display = name
end

function Hive:adapt() end

function Hive:quote_name(name)
  return "`" .. name:gsub("`", "``") .. "`"
end

-- Hive's clients split a script at semicolons and expand ${...}, even in quotes.
function Hive:quote_text(text)
  local escaped = text:gsub("[%c\\';$]", function(character)
    return ("\\%03o"):format(character:byte())
  end)
  return "'" .. escaped .. "'"
end

local function column_type(self, field, format)
  if field.type == "any" or field.type == "decimal" and field.precision > MOST_DIGITS then
    failure.refuse(("Hive has no type for the column %s"):format(field.name), USE_PROFILE)
  end
  return field.type == "decimal" and ("DECIMAL(%d,%d)"):format(field.precision, field.scale)
    or field.type == "millis" and not field["local"] and format == "avro" and "TIMESTAMP"
    or COUNTS[field.type] and "BIGINT COMMENT " .. self:quote_text(COUNTS[field.type])
    or TYPES[field.type]
    or "STRING"
end

local function column_lines(self, fields, format)
  local names = layout.field_names(list.pluck(fields, "name"), true)
  return list.join(fields, ",\n    ", function(field, i)
    if field.name:lower() ~= names[i] then
      failure.refuse(("Hive cannot name the column %s"):format(field.name), USE_PROFILE)
    end
    return self:quote_name(names[i]) .. " " .. column_type(self, field, format)
  end)
end

---Hive's own names are in lower case, and Avro matches fields by their exact names, so others need the
---schema.
local function avro_properties(self, relation, fields)
  if not table.concat(list.pluck(fields, "name")):find "%u" then return nil end
  local schema = layout.avro_schema(relation.name, relation.columns, fields)
  for _, field in ipairs(schema.fields) do
    field.columnName, field.columnType = nil, nil
  end
  return ("TBLPROPERTIES ('avro.schema.literal' = %s)"):format(self:quote_text(json.encode(schema)))
end

local function export_of(self, relation)
  local export = (relation.source.native or {}).export
    or { format = "avro", profile = settings.profile(self.options) }
  if export.format ~= "avro" and export.format ~= "parquet" then
    failure.refuse(
      ("Hive cannot read %s exactly: it ends a row at any line break, and loses NULLs or digits"):format(
        export.format
      ),
      "export to avro: or parquet: with --profile hive"
    )
  elseif export.foreign then
    failure.refuse(
      ("%s has no manifest"):format(relation.name),
      "name the directory that holds the export's tables"
    )
  end
  return export
end

function Hive:create_table(relation)
  local export = export_of(self, relation)
  local fields = layout.fields(relation.columns, export.format, export.profile)
  local name = self:quote_name(layout.field_names({ self:label(relation) }, true)[1])
  local clauses = list.extend(
    { ("CREATE EXTERNAL TABLE %s (\n    %s\n)"):format(name, column_lines(self, fields, export.format)) },
    { "STORED AS " .. export.format:upper() },
    { export.location and "LOCATION " .. self:quote_text(export.location) },
    { export.format == "avro" and avro_properties(self, relation, fields) or nil }
  )
  return { table.concat(clauses, "\n") }
end

function Hive:script_statement(statement)
  return statement .. ";"
end

return require("dialects.files"):extend(Hive)
