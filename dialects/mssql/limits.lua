-- Fitting new tables to SQL Server's rules for keys, identities and names.
local list = require "migrate.list"

---@class Mssql
local Mssql = {}

local CLUSTERED_KEY_BYTES, KEY_BYTES = 900, 1700

Mssql.collations = { exact = "Latin1_General_100_BIN2", caseless = "Latin1_General_100_CI_AS_SC" }

local UNIT_BYTES = { text = 2, binary = 1 }
local WITHIN_U_FFFF = list.set "ascii latin1 latin2 cp1250 cp1251 ucs2 utf8 utf8mb3"

local function is_ours(column)
  return not column.like and not column.source.cast
end

local function columns_named(relation, names)
  return list.map(names, function(name)
    return list.named(relation.columns, name)
  end)
end

local function retype(self, column, type, planner)
  column.type = type
  column.native_type = self:native_type(column, planner)
  column.type = self:parse_type(column.native_type)
end

local function is_unlimited(column)
  local kind = column.type.kind
  return UNIT_BYTES[kind] and not column.type.length or kind == "xml" or kind == "geometry"
end

local function key_bytes(columns)
  return list.sum(columns, function(column)
    return (column.type.length or 8) * (UNIT_BYTES[column.type.kind] or 1)
  end)
end

-- The length of an nvarchar counts a character beyond U+FFFF twice. Few columns are that full of them, so
-- lengths stay as they are until such a value turns up.
local function fit_length(self, column, planner)
  local source, length = column.source, column.type.length
  if not length or source.type.kind ~= "text" or WITHIN_U_FFFF[source.charset or ""] then return end
  if not planner.thorough then
    column.assumed = true
  elseif planner.resumed and not planner.options.schema_only then
    local crowded = 2 * (planner:measure(column).length or 0) > length
    if crowded then retype(self, column, { kind = "text", length = 2 * length }, planner) end
  end
end

-- A table has one identity at most, which is a whole number and NOT NULL.
local function number_by_sequence(column, relation, planner)
  local name, identity =
    planner:claim(relation.schema, ("%s_%s_seq"):format(relation.name, column.name)), column.identity
  column.identity = nil
  column.sequence =
    { schema = relation.schema, name = name, next = identity.next or 1, step = identity.step or 1, creates = true }
  table.insert(planner.sequences, column.sequence)
end

local function fit_columns(self, relation, planner)
  local numbered = false
  for _, column in ipairs(relation.columns) do
    if is_ours(column) and self:system_type(column) == "nvarchar" then
      fit_length(self, column, planner)
      column.case_insensitive = column.source.case_insensitive
      column.collation = self.collations[column.case_insensitive and "caseless" or "exact"]
    end
    local whole = column.type.kind == "integer" or column.type.kind == "decimal" and column.type.scale == 0
    if column.identity and (numbered or not whole or column.nullable) then
      number_by_sequence(column, relation, planner)
    end
    numbered = numbered or column.identity
  end
end

-- No key can have a (max) column, so one gets the longest length that a key allows, if its values fit.
local function fit_key(self, columns, planner)
  for _, column in ipairs(columns) do
    local unit = UNIT_BYTES[column.type.kind]
    if unit and is_unlimited(column) and is_ours(column) then
      local longest = planner:measure(column).length or 0
      local length = (longest * unit * 2 <= CLUSTERED_KEY_BYTES and CLUSTERED_KEY_BYTES or KEY_BYTES) // unit
      if longest <= length then
        retype(self, column, { kind = column.type.kind, length = length }, planner)
        planner:note_for(
          ("to be part of a key, these are limited to %s"):format(column.native_type),
          planner:part_label(column.table.source, column.source)
        )
      end
    end
  end
end

local function fit_keys(self, relation, planner)
  for _, index in ipairs(relation.indexes) do
    if index.unique then fit_key(self, columns_named(relation, list.pluck(index.parts, "column")), planner) end
  end
  for _, key in ipairs(relation.foreign_keys) do
    fit_key(self, columns_named(relation, key.columns), planner)
  end
  local key = relation.primary_key
  if not key then return end
  local columns = columns_named(relation, key.columns)
  fit_key(self, columns, planner)
  if list.find(columns, is_unlimited) or list.pluck(columns, "nullable")[1] then
    relation.primary_key = nil
    planner:omit(
      "primary key",
      planner.source:label(relation.source),
      "it has NULLs, or values too long for a key",
      self:primary_key_definition { primary_key = key }
    )
  end
end

local function as_decimal(type)
  return type.kind == "integer"
      and { kind = "decimal", precision = math.ceil(type.bits * math.log(2, 10)), scale = 0 }
    or type
end

---A type that holds the values of two, if there is one.
local function wider(a, b)
  if a.kind == "integer" and b.kind == "integer" then return a.bits >= b.bits and a or b end
  a, b = as_decimal(a), as_decimal(b)
  if a.kind ~= b.kind or UNIT_BYTES[a.kind] and not (a.length and b.length) then return nil end
  if UNIT_BYTES[a.kind] then
    return {
      kind = a.kind,
      length = math.max(a.length, b.length),
      fixed = a.fixed and b.fixed and a.length == b.length,
    }
  elseif a.kind == "decimal" then
    local scale = math.max(a.scale, b.scale)
    local precision = math.max(a.precision - a.scale, b.precision - b.scale) + scale
    return precision <= 38 and { kind = a.kind, precision = precision, scale = scale } or nil
  end
  return (a.precision or a.bits or 0) >= (b.precision or b.bits or 0) and a or b
end

---Both ends of a foreign key must agree in type, length and collation.
---@return boolean changed
local function link(self, child, parent, created, planner)
  local changed, type = false, wider(child.type, parent.type)
  local collation = child.collation == self.collations.exact and created[parent.table] and child.collation
    or parent.collation
  for _, column in ipairs(type and { child, parent } or {}) do
    if created[column.table] and is_ours(column) then
      local before = list.words(column.native_type, column.collation)
      retype(self, column, type, planner)
      column.collation = column.collation and collation or column.collation
      column.case_insensitive = column.case_insensitive and column.collation ~= self.collations.exact or nil
      changed = changed or before ~= list.words(column.native_type, column.collation)
    end
  end
  return changed
end

local function link_all(self, tables, planner)
  local created = list.set(tables)
  for _ = 1, #tables + 1 do
    local changed = false
    for _, relation in ipairs(tables) do
      for _, key in ipairs(relation.foreign_keys) do
        local parents = columns_named(key.parent.table, key.parent.columns)
        for i, child in ipairs(columns_named(relation, key.columns)) do
          changed = parents[i] and link(self, child, parents[i], created, planner) or changed
        end
      end
    end
    if not changed then return end
  end
end

local function in_any_order(names)
  return table.concat(list.keys(list.set(names)), "\0")
end

local function mark_referenced_indexes(relation)
  for _, key in ipairs(relation.foreign_keys) do
    local wanted = in_any_order(key.parent.columns)
    for _, index in ipairs(key.parent.table.indexes or {}) do
      if in_any_order(list.pluck(index.parts, "column")) == wanted then index.referenced = true end
    end
  end
end

-- An index's name is its table's own, but the names of keys, defaults and triggers are the whole schema's.
local function claim_names(relation, planner)
  local function claim(name)
    return planner:claim(relation.schema, planner.names.style(name))
  end
  local key = relation.primary_key
  if key then key.rename = claim(key.rename or key.name or relation.name .. "_pkey") end
  for _, index in ipairs(relation.indexes) do
    index.constraint = relation.like and index.constraint
    if index.constraint then index.rename = claim(index.rename or index.name) end
  end
  for _, column in ipairs(relation.columns) do
    column.default_name = column.native and column.native.default_name and claim(column.native.default_name)
    if column.on_update_now and not key then
      planner:omit(
        "ON UPDATE rule",
        planner:part_label(relation.source, column.source),
        "the trigger that stands in for it needs a primary key"
      )
    elseif column.on_update_now then
      relation.stamping_trigger = relation.stamping_trigger or claim(relation.name .. "_on_update")
    end
  end
end

local function list_losses(relation, planner)
  local source = relation.source
  if relation.partitioning then
    planner:omit(
      "partitioning",
      planner.source:label(source),
      "its rows are copied into one partition",
      relation.partitioning
    )
  end
  for _, column in ipairs(relation.like and relation.columns or {}) do
    if column.source.native_type == "rowversion" then
      planner:omit(
        "row version",
        planner:part_label(source, column.source),
        "a rowversion takes no values, so they are copied into a binary(8)",
        "rowversion"
      )
    end
  end
end

function Mssql:adapt(tables, planner)
  self.cascades = {}
  for _, relation in ipairs(tables) do
    fit_columns(self, relation, planner)
    fit_keys(self, relation, planner)
    mark_referenced_indexes(relation)
    claim_names(relation, planner)
    list_losses(relation, planner)
  end
  link_all(self, tables, planner)
  for _, relation in ipairs(tables) do
    local key = relation.primary_key
    if key and not key.native then
      key.native = { clustered = key_bytes(columns_named(relation, key.columns)) <= CLUSTERED_KEY_BYTES }
    end
  end
end

function Mssql:adapt_index(index, relation)
  if index.method and not (relation.like and index.method:find "columnstore$") then
    return ("%s indexes are not recreated in SQL Server"):format(index.method)
  end
  local columns = columns_named(relation, list.pluck(index.parts, "column"))
  if #columns < #index.parts then return "SQL Server has no indexes on expressions" end
  if index.unique and list.pluck(index.parts, "prefix")[1] then return "SQL Server cannot make a prefix unique" end
  local unlimited = not index.method and list.find(columns, is_unlimited)
  if unlimited then
    return ("SQL Server cannot index %s, which is %s"):format(unlimited.name, unlimited.native_type)
  end
  -- Elsewhere a UNIQUE admits any number of NULLs, and here only one.
  if index.unique and not relation.like then
    local nullable = list.map(columns, function(column)
      return column.nullable and self:quote_name(column.name)
    end)
    index.present = nullable[1] and self:key_present(nullable)
  end
end

return Mssql
