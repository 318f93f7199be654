-- Reading tables and views from the catalog.
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"

---@class Mssql
local Mssql = {}

-- Past this many wanted relations it is quicker to read about all.
local LISTED_IDS = 500

local HIDDEN = "/* hidden: the login lacks VIEW DEFINITION, or the server cannot print it */"
local METHODS =
  { SPATIAL = "spatial", XML = "xml", ["NONCLUSTERED HASH"] = false, CLUSTERED = false, NONCLUSTERED = false }

local function flag(text)
  return text == "1" or nil
end

---The catalog's name for a table or column, as it was written.
---@param row Row
---@return string
function Mssql:name_in(row)
  return row.name
end

---@param name string of one of the `queries`
---@param ids? string[] of the wanted relations
---@return string
function Mssql:catalog_query(name, ids)
  local only = ids and #ids <= LISTED_IDS and "%1 IN (" .. table.concat(ids, ", ") .. ")" or "%1 > 0"
  return (self.queries[name]:gsub("ONLY(%b())", only):gsub("%f[%w_]NAME(%b())", "CAST(%1 AS nvarchar(128))"))
end

---@param connection Connection
---@param name string
---@param ids? string[]
---@return Row[] rows of that `catalog_query`
function Mssql:ask(connection, name, ids)
  return connection:execute(self:catalog_query(name, ids))
end

---@param connection Connection
---@return Listed[] listed
---@return table<string, Listed> by_id
function Mssql:list(connection)
  local listed, by_id = {}, {}
  for i, row in ipairs(self:ask(connection, "relations")) do
    listed[i] = {
      schema = row.schema_name,
      name = self:name_in(row),
      kind = row.type == "V" and "view" or "table",
      rows = tonumber(row.row_count),
      bytes = tonumber(row.bytes),
    }
    by_id[row.object_id] = listed[i]
  end
  table.sort(listed, function(a, b)
    return a.schema < b.schema or a.schema == b.schema and a.name < b.name
  end)
  return listed, by_id
end

---@param row Row of sys.columns or of sp_describe_first_result_set
---@param type_name string
---@return Column
function Mssql:column_from(row, type_name)
  local native_type = self:spell_type(type_name, row)
  local column = {
    name = self:name_in(row),
    native_type = native_type,
    type = self:parse_type(native_type),
    nullable = row.is_nullable == "1",
    native = {},
  }
  if column.type.kind == "text" and row.collation_name then
    column.collation = self:collation_name(row.collation_name)
    column.case_insensitive = row.collation_name:upper():find "_CI_" and true
    column.charset = row.code_page and not type_name:find "^n" and self:charset_of(row.code_page) or nil
  end
  return column
end

---@param name string as the catalog has it
---@return string
function Mssql:collation_name(name)
  return name
end

---Each reader takes a row of the query of its name, and the draft of that row's relation.
local readers = {}

function readers.columns(self, row, draft)
  -- A column set only shows other columns again, and a graph table's hidden columns cannot be read.
  if row.is_column_set == "1" or row.graph_type and row.is_hidden == "1" then return end
  local alias = row.is_user_defined == "1" and row.is_assembly_type ~= "1"
  local column = self:column_from(row, not alias and row.type_name or row.base_type)
  column.native.alias = alias and { schema = row.type_schema, name = row.type_name } or nil
  column.native.sparse, column.native.rowguid = flag(row.is_sparse), flag(row.is_rowguidcol)
  draft.columns[row.column_id] = column
  table.insert(draft.relation.columns, column)
end

function readers.computed(_, row, _, column)
  if column then column.generated = { expression = row.definition or HIDDEN, stored = row.is_persisted == "1" } end
end

function readers.defaults(_, row, _, column)
  if not column or column.generated or column.native_type == "rowversion" then return end
  column.default = row.definition or HIDDEN
  column.native.default_name = row.is_system_named == "0" and row.name or nil
end

function readers.identities(_, row, draft, column)
  if not column or draft.relation.kind == "view" then return end
  local next_value = row.next_value or row.seed
  column.identity =
    { next = math.tointeger(tonumber(next_value)) or next_value, step = tonumber(row.step), always = true }
  column.native.seed = row.seed
end

function readers.descriptions(_, row, draft, column)
  (column or row.column_id == "0" and draft.relation or {}).comment = row.description
end

function readers.indexes(self, row, draft)
  local method = METHODS[row.type_desc]
  draft.indexes[row.index_id] = {
    name = self:index_name(row, draft.relation),
    parts = {},
    unique = flag(row.is_unique),
    constraint = flag(row.is_unique_constraint),
    method = method == nil and row.type_desc:lower() or method or nil,
    where = row.filter_definition or flag(row.has_filter) and HIDDEN,
    native = { clustered = row.type_desc == "CLUSTERED" or nil, primary = flag(row.is_primary_key) },
  }
  if row.is_disabled == "1" then draft.indexes[row.index_id].method = "disabled" end
  table.insert(draft.relation.indexes, draft.indexes[row.index_id])
end

---@param row Row
---@param _relation Relation
---@return string
function Mssql:index_name(row, _relation)
  return row.name
end

function readers.index_columns(_, row, draft, column)
  local index = draft.indexes[row.index_id]
  if not column then return end
  if row.partition_ordinal ~= "0" and tonumber(row.index_id) < 2 then
    draft.relation.partitioning = "by a partition scheme on " .. column.name
  end
  if not index then return end
  if row.key_ordinal ~= "0" or index.method then
    table.insert(index.parts, { column = column.name, descending = flag(row.is_descending_key) })
  elseif row.is_included_column == "1" then
    index.include = list.extend(index.include or {}, { column.name })
  end
end

local function action(description)
  return description ~= "NO_ACTION" and (description:gsub("_", " ")) or nil
end

function readers.foreign_keys(self, row, draft, column, listed)
  local keys, parent = draft.relation.foreign_keys, listed[row.referenced_object_id]
  if not parent or not column then return end
  if not keys[1] or keys[#keys].name ~= row.name then
    keys[#keys + 1] = {
      name = row.name,
      columns = {},
      on_update = action(row.on_update),
      on_delete = action(row.on_delete),
      parent = { schema = parent.schema, name = parent.name, columns = {} },
      unvalidated = flag(row.is_not_trusted),
      native = { disabled = flag(row.is_disabled) },
    }
  end
  table.insert(keys[#keys].columns, column.name)
  table.insert(keys[#keys].parent.columns, self:name_in { name = row.referenced_column, options = row.options })
end

function readers.checks(_, row, draft)
  table.insert(draft.relation.checks, {
    name = row.name,
    expression = row.definition or HIDDEN,
    unvalidated = flag(row.is_not_trusted),
    native = { disabled = flag(row.is_disabled) },
  })
end

-- The catalog has the whole CREATE VIEW, in which the query follows the first AS.
function readers.view_texts(self, row, draft)
  local words = tokens.scan(row.definition or "", self) or {}
  local as = list.find(words, function(token)
    return token.kind == "word" and token.value:upper() == "AS"
  end)
  if not as then return end
  local last = words[#words].kind == "symbol" and words[#words].value == ";" and #words - 1 or #words
  draft.relation.query = row.definition:sub(as.to + 1, words[last].to):match "^%s*(.*)"
end

local READING_ORDER = {
  "columns",
  "computed",
  "defaults",
  "identities",
  "descriptions",
  "indexes",
  "index_columns",
  "foreign_keys",
  "checks",
  "view_texts",
}

local function separate_primary_key(relation)
  local key, position = list.find(relation.indexes, function(index)
    return index.native.primary
  end)
  if not key or key.method then return end
  table.remove(relation.indexes, position)
  relation.primary_key = {
    name = key.name,
    columns = list.pluck(key.parts, "column"),
    native = { clustered = key.native.clustered or false },
  }
end

local function read_parts(self, connection, drafts, listed)
  local ids = list.keys(drafts)
  for _, part in ipairs(READING_ORDER) do
    for _, row in ipairs(self:ask(connection, part, ids)) do
      local draft = drafts[row.object_id]
      if draft then readers[part](self, row, draft, draft.columns[row.column_id or ""], listed) end
    end
  end
end

---Marks the types, functions and sequences whose names the tables use.
local function mark_needed(self, schema)
  local used = {}
  local function note_names(sql)
    for _, token in ipairs(sql and tokens.scan(sql, self) or {}) do
      used[token.value:lower()] = true
    end
  end
  for _, relation in ipairs(schema.tables) do
    for _, column in ipairs(relation.columns) do
      note_names(column.default or column.generated and column.generated.expression)
      note_names(column.native.alias and self:qualify(column.native.alias))
    end
    for _, check in ipairs(relation.checks) do
      note_names(check.expression)
    end
  end
  local early = list.filter(schema.objects, function(object)
    return object.early
  end)
  for _, object in ipairs(list.extend(early, schema.sequences)) do
    object.needed = used[object.name:lower()]
  end
end

function Mssql:catalog(connection, wanted)
  local schema = { dialect = self.name, default_schema = self.default_schema, tables = {}, views = {} }
  local _, listed = self:list(connection)
  local ids, drafts = {}, {}
  for id, item in pairs(listed) do
    ids[self:qualify(item)] = id
  end
  for _, item in ipairs(wanted) do
    local id = ids[self:qualify { schema = item.schema or self.default_schema, name = item.name }]
    if id then
      local relation = list.merge(
        listed[id],
        { object_id = tonumber(id), columns = {}, indexes = {}, foreign_keys = {}, checks = {} }
      )
      drafts[id] = { relation = relation, columns = {}, indexes = {} }
      table.insert(relation.kind == "view" and schema.views or schema.tables, relation)
    end
  end
  if next(drafts) then read_parts(self, connection, drafts, listed) end
  for _, relation in ipairs(schema.tables) do
    separate_primary_key(relation)
  end
  schema.sequences, schema.objects = self:sequences(connection), self:objects(connection, listed, schema.views)
  mark_needed(self, schema)
  return schema
end

return Mssql
