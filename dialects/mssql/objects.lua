-- Reading what is neither table nor view from the catalog: sequences, types, routines, triggers and the rest.
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"

---@class Mssql
local Mssql = {}

-- By the codes of sys.objects.
local MODULES = { P = "procedure", FN = "function", IF = "function", TF = "function", TR = "trigger" }
local KINDS = list.merge(MODULES, {
  SN = "synonym",
  SO = "sequence",
  F = "foreign_key",
  C = "check",
  PK = "primary_key",
  UQ = "index",
  D = "default",
  R = "rule",
})

local function integer(text)
  return text and math.tointeger(tonumber(text))
end

---@param connection Connection
---@return Sequence[]
function Mssql:sequences(connection)
  return list.map(self:ask(connection, "sequences"), function(row)
    local step, min, max, used = integer(row.step), integer(row.minimum), integer(row.maximum), integer(row.used)
    local last, first = step > 0 and max or min, step > 0 and min or max
    local exhausted = used and last and (step > 0 and used > last - step or step < 0 and used < last - step)
    local cycle = row.is_cycling == "1" or nil
    return {
      schema = row.schema_name,
      name = row.name,
      step = step,
      min = min,
      max = max,
      cycle = cycle,
      start = integer(row.start),
      native = { type = self:spell_type(row.base_type, row) },
      next = exhausted and (cycle and first or last) or used and used + step or integer(row.start),
    }
  end)
end

local function alias_type(self, row)
  local object = { kind = "type", schema = row.schema_name, name = row.name, early = true }
  if row.is_table_type == "1" or row.is_assembly_type == "1" then
    return list.merge(object, { definition = "", reason = "table types and CLR types are not recreated" })
  end
  object.definition = ("CREATE TYPE %s FROM %s%s"):format(
    self:qualify(object),
    self:spell_type(row.base_type, row),
    row.is_nullable == "0" and " NOT NULL" or ""
  )
  object.absorbed = true
  object.statements, object.drop = { object.definition }, "DROP TYPE IF EXISTS " .. self:qualify(object)
  return object
end

---The stored text keeps the name that it was written with, which may lack the schema or predate a renaming.
local function under_own_name(self, object, words)
  local _, at = list.find(words, function(token)
    return token.kind == "word" and list.set "PROC PROCEDURE FUNCTION TRIGGER"[token.value:upper()]
  end)
  local last = words[at + 2].value == "." and words[at + 3] or words[at + 1]
  return object.definition:sub(1, words[at + 1].from - 1)
    .. self:qualify(object)
    .. object.definition:sub(last.to + 1)
end

local function recreate_module(self, object, row)
  local words = tokens.scan(row.definition, self)
  if not words then return end
  local create = under_own_name(self, object, words)
  if row.uses_ansi_nulls == "0" or row.uses_quoted_identifier == "0" then
    create = self:scoped(
      ("SET ANSI_NULLS %s; SET QUOTED_IDENTIFIER %s; %s"):format(
        row.uses_ansi_nulls == "0" and "OFF" or "ON",
        row.uses_quoted_identifier == "0" and "OFF" or "ON",
        self:scoped(create)
      )
    )
  end
  object.statements = {
    create,
    row.is_disabled == "1" and self:alter(object.table, "DISABLE TRIGGER " .. self:quote_name(object.name)) or nil,
  }
  -- A scalar function may be part of a table, and needs no table itself unless it is bound to one.
  local needs_table = row.is_schema_bound == "1" and row.definition:upper():find "%f[%w]FROM%f[%W]"
  object.early = row.type == "FN" and not needs_table or nil
end

local function other_object(self, row, listed)
  local owner = listed[row.parent_object_id]
  local object = {
    kind = KINDS[row.type] or row.type_desc:lower():gsub("_", " "),
    schema = row.schema_name,
    name = row.name,
    table = owner and { schema = owner.schema, name = owner.name },
    definition = row.definition or "",
    disabled = row.is_disabled == "1" or nil,
  }
  if row.type == "SN" then
    object.definition = ("CREATE SYNONYM %s FOR %s"):format(self:qualify(object), row.base_object_name)
    object.statements = { object.definition }
  elseif MODULES[row.type] and row.definition then
    recreate_module(self, object, row)
  end
  if object.statements then
    object.drop = ("DROP %s IF EXISTS %s"):format(object.kind:upper(), self:qualify(object))
  else
    object.reason = MODULES[row.type] and "its text is encrypted, or the login lacks VIEW DEFINITION"
      or "objects of this kind are not recreated"
  end
  return object
end

local function leftover(kind, name, owner, definition)
  return {
    kind = kind,
    name = name,
    schema = owner and owner.schema,
    definition = definition or "",
    table = owner and { schema = owner.schema, name = owner.name },
    reason = "objects of this kind are not recreated",
  }
end

---@param connection Connection
---@param listed table<string, Listed> by id
---@param views Relation[] their indexes become objects
---@return NativeObject[]
function Mssql:objects(connection, listed, views)
  local objects = list.map(self:ask(connection, "alias_types"), function(row)
    return alias_type(self, row)
  end)
  for _, row in ipairs(self:ask(connection, "objects")) do
    objects[#objects + 1] = other_object(self, row, listed)
  end
  for _, row in ipairs(self:ask(connection, "leftovers")) do
    objects[#objects + 1] = leftover(row.kind, row.name, listed[row.object_id or ""], row.definition)
  end
  for _, view in ipairs(views) do
    for _, index in ipairs(view.indexes) do
      objects[#objects + 1] = leftover("index of a view", index.name, view, self:create_index(index, view))
    end
    view.indexes = {}
  end
  return objects
end

function Mssql:names(connection)
  local relations, listed = self:list(connection)
  local others = list.map(self:ask(connection, "names"), function(row)
    local owner = listed[row.parent_object_id] or {}
    return { schema = row.schema_name, name = row.name, kind = KINDS[row.type] or row.type, table = owner.name }
  end)
  return list.extend(relations, others)
end

function Mssql:dependents(connection)
  local _, listed = self:list(connection)
  return list.map(self:ask(connection, "dependents"), function(row)
    local dependent, on = listed[row.object_id], listed[row.referenced_object_id]
    return dependent and on and { kind = dependent.kind, schema = dependent.schema, name = dependent.name, on = on }
  end)
end

return Mssql
