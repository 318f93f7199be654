-- The schema, from ODBC's catalog functions. Their results are read by position, since drivers differ in the
-- names.
local failure = require "migrate.failure"
local json = require "migrate.json"
local list = require "migrate.list"

---@class Odbc
---@field types_query? fun(self, relation: Listed): string gives each column's name, type and perhaps default
---@field own_schema_only? boolean other schemas are listed only if --schema or --table asks for them
---@field ignores_database? boolean the catalog functions take no database
local Odbc = {}

local KINDS = {
  TABLE = "table",
  ["BASE TABLE"] = "table",
  ["PARTITIONED TABLE"] = "table",
  ["SYSTEM VERSIONED"] = "table",
  VIEW = "view",
  MATVIEW = "view",
  ["MATERIALIZED VIEW"] = "view",
  ["MATERIALIZED QUERY TABLE"] = "view",
  ["FOREIGN TABLE"] = "view",
}

local RULES = { ["0"] = "CASCADE", ["1"] = "RESTRICT", ["2"] = "SET NULL", ["4"] = "SET DEFAULT" }

local SYNONYMS = { NOW = "CURRENT_TIMESTAMP", SYSTIMESTAMP = "CURRENT_TIMESTAMP", CURDATE = "CURRENT_DATE" }

local function present(text)
  return text ~= "" and text or nil
end

-- Some functions take patterns, and drivers differ in how those are escaped. So whatever might be special
-- becomes a wildcard, and the rows are filtered afterwards.
local function pattern(name)
  return name and (name:gsub("[%%\\']", "_"))
end

local function call(self, connection, name, schema, table_name)
  local database = not self.ignores_database and self.database
  return connection:execute(json.encode { name, database or false, schema or false, table_name or false })
end

local function asks_for_schemas(options)
  return options.schema or list.find(options.table or {}, function(glob)
    return glob:find "%."
  end)
end

function Odbc:list(connection)
  local only = self.own_schema_only and not asks_for_schemas(self.options) and self.default_schema or nil
  local listed = list.map(call(self, connection, "tables", pattern(only), "%"), function(row)
    local schema, kind = present(row[2]), KINDS[row[4]]
    local elsewhere = only and schema ~= only
      or self.database and (present(row[1]) or self.database) ~= self.database
    return kind and not elsewhere and { schema = schema, name = row[3], kind = kind, comment = present(row[5]) }
  end)
  local schemas = list.keys(list.set(list.pluck(listed, "schema")))
  self.default_schema = self.default_schema or #schemas == 1 and schemas[1] or nil
  table.sort(listed, function(a, b)
    return self:qualify(a) < self:qualify(b)
  end)
  return listed
end

---A default, if it is one of those that mean the same in every engine.
local function portable(default)
  local bare = default:gsub("::[%w_ ]+$", ""):gsub("^([%a_]+)%(%d?%)$", "%1")
  while bare:find "^%b()$" do
    bare = bare:sub(2, -2)
  end
  local word = bare:upper():gsub("^CURRENT ", "CURRENT_")
  word = SYNONYMS[word] or word
  return (bare:find "^%-?%d+%.?%d*$" or bare:gsub("''", ""):find "^'[^'\\]*'$" or bare == "''") and bare
    or list.set "TRUE FALSE CURRENT_DATE CURRENT_TIMESTAMP"[word] and word
    or nil
end

local function set_default(relation, column, text, objects)
  text = present(text and text:match "^%s*(.-)%s*$")
  if not text or text:upper() == "NULL" or column.identity then return end
  column.default = portable(text)
  if column.default then return end
  objects[#objects + 1] = {
    kind = "default",
    table = { schema = relation.schema, name = relation.name },
    name = column.name,
    definition = text,
    reason = "only constants and the current time are carried from ODBC",
  }
end

local function by_name(rows, position)
  local found = {}
  for _, row in ipairs(rows) do
    found[row[position]] = row
  end
  return found
end

-- The columns are those of a SELECT, which all drivers describe well. It also names those that `*` leaves
-- out.
local function read_columns(self, connection, relation, objects)
  local matching = call(self, connection, "columns", pattern(relation.schema), pattern(relation.name))
  local rows = list.filter(matching, function(row)
    return row[3] == relation.name and present(row[2]) == relation.schema
  end)
  local typed = self.types_query and connection:execute(self:types_query(relation)) or {}
  local names = typed[1] and list.pluck(typed, 1) or list.pluck(rows, 4)
  local listed, declared = by_name(rows, 4), by_name(typed, 1)
  local fields = connection:describe(self:query(relation, names[1] and self:quote_names(names) or "*", "1 = 0"))
  return list.map(fields, function(field, position)
    local column, name = self:column_of(field), names[position] or field.name
    local row, own = listed[name] or {}, declared[name] or {}
    if own[2] then column = { native_type = own[2], type = self:parse_type(own[2]) } end
    column.name, column.nullable, column.comment = name, row[11] ~= "0", present(row[12])
    column.identity = field.numbered == 1 and column.type.kind == "integer" and {} or nil
    if relation.kind == "table" then set_default(relation, column, own[3] or row[13], objects) end
    return column
  end)
end

local function in_order(rows, position)
  table.sort(rows, function(a, b)
    return tonumber(a[position]) < tonumber(b[position])
  end)
  return rows
end

local function read_primary_key(self, connection, relation)
  local rows = in_order(call(self, connection, "primary_key", relation.schema, relation.name), 5)
  return rows[1]
    and { name = rows[1][6] ~= "PRIMARY" and present(rows[1][6]) or nil, columns = list.pluck(rows, 4) }
end

---The rows under each name, in order. Where there is no name, each first part starts a group.
local function grouped(rows, name_at, sequence_at)
  local groups = {}
  for _, row in ipairs(rows) do
    local name = present(row[name_at])
    local group = name and list.named(groups, name) or not name and row[sequence_at] ~= "1" and groups[#groups]
    if not group then
      group = { name = name }
      table.insert(groups, group)
    end
    table.insert(group, row)
  end
  return list.map(groups, function(group)
    return in_order(group, sequence_at)
  end)
end

local function read_indexes(self, connection, relation, objects)
  local rows = list.filter(call(self, connection, "indexes", relation.schema, relation.name), function(row)
    return row[7] ~= "0" and row[8] -- not the table's own statistics
  end)
  local key = relation.primary_key and table.concat(relation.primary_key.columns, "\0")
  return list.map(grouped(rows, 6, 8), function(group)
    local index = { name = group.name, unique = group[1][4] == "0" or nil }
    index.parts = list.map(group, function(row)
      return list.named(relation.columns, row[9]) and { column = row[9], descending = row[10] == "D" or nil }
    end)
    if #index.parts == #group and not present(group[1][13]) then
      return not (index.unique and table.concat(list.pluck(group, 9), "\0") == key) and index
    end
    objects[#objects + 1] = {
      kind = "index",
      table = { schema = relation.schema, name = relation.name },
      name = group.name or "unnamed",
      definition = list.words(table.concat(list.pluck(group, 9), ", "), group[1][13]),
      reason = "it has an expression or a condition, which ODBC does not describe",
    }
  end)
end

local function read_foreign_keys(self, connection, relation)
  local rows = call(self, connection, "foreign_keys", relation.schema, relation.name)
  return list.map(grouped(rows, 12, 9), function(group)
    local first = group[1]
    local elsewhere = self.database and present(first[1]) and first[1] ~= self.database
    return {
      name = group.name,
      columns = list.pluck(group, 8),
      parent = {
        schema = elsewhere and first[1] or present(first[2]),
        name = first[3],
        columns = list.pluck(group, 4),
      },
      on_update = RULES[first[10] or ""],
      on_delete = RULES[first[11] or ""],
    }
  end)
end

local function read_relation(self, connection, listed, objects)
  local relation = list.merge(listed, { indexes = {}, foreign_keys = {}, checks = {} })
  relation.columns = read_columns(self, connection, listed, objects)
  if listed.kind == "view" then return relation end
  relation.primary_key = read_primary_key(self, connection, relation)
  -- Some drivers call a numbered column nullable, since a NULL asks for its next number.
  for _, name in ipairs(relation.primary_key and relation.primary_key.columns or {}) do
    list.named(relation.columns, name).nullable = false
  end
  relation.indexes = read_indexes(self, connection, relation, objects)
  relation.foreign_keys = read_foreign_keys(self, connection, relation)
  return relation
end

function Odbc:catalog(connection, wanted)
  local objects = {}
  local tables = list.map(wanted, function(listed)
    if listed.kind == "table" or listed.as_table then
      return failure.within(self:label(listed), read_relation, self, connection, listed, objects)
    end
    objects[#objects + 1] = {
      kind = "view",
      schema = listed.schema,
      name = listed.name,
      definition = "",
      needed = true,
      reason = "ODBC does not give its text; name it with --table to copy its rows",
    }
  end)
  objects[#objects + 1] = {
    kind = "objects",
    name = "such as checks, triggers, sequences, routines and generated columns' formulas",
    definition = "",
    needed = true,
    reason = "ODBC does not list them",
  }
  return {
    dialect = self.name,
    default_schema = self.default_schema,
    tables = tables,
    views = {},
    sequences = {},
    objects = objects,
  }
end

function Odbc:describe(connection, query)
  return list.map(connection:describe(self:query({ select = query }, "*", "1 = 0")), function(field)
    return list.merge(self:column_of(field), { nullable = true })
  end)
end

return Odbc
