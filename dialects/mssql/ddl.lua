-- The statements that define a schema in SQL Server. Each is a batch of its own.
local Dialect = require "migrate.dialect"
local list = require "migrate.list"

---@class Mssql
local Mssql = {}

function Mssql:create_sequence(sequence)
  return {
    list.words(
      "CREATE SEQUENCE",
      self:qualify(sequence),
      "AS",
      sequence.native and sequence.native.type or "bigint",
      "START WITH " .. (sequence.start or sequence.next),
      "INCREMENT BY " .. sequence.step,
      sequence.min and "MINVALUE " .. sequence.min,
      sequence.max and "MAXVALUE " .. sequence.max,
      sequence.cycle and "CYCLE"
    ),
  }
end

local function collate(column)
  return column.collation and "COLLATE " .. column.collation
end

local function computed_definition(self, column)
  local generated = column.generated
  local sql = column.like and generated.expression
    or list.words(("CAST(%s AS %s)"):format(generated.expression, column.native_type), collate(column))
  return list.words(
    self:quote_name(column.name),
    "AS (" .. sql .. ")",
    generated.stored and "PERSISTED",
    generated.stored and not column.nullable and "NOT NULL"
  )
end

---A column with only what decides which values it takes.
---@param column Column
---@return string
function Mssql:plain_definition(column)
  local identity = column.identity
  local step = identity and (identity.step or 1)
  local seed = identity and (column.native and column.native.seed or step < 0 and (identity.next or -1) or 1)
  return list.words(
    self:quote_name(column.name),
    column.native_type,
    collate(column),
    column.native and column.native.sparse and "SPARSE",
    identity and ("IDENTITY(%s, %s)"):format(seed, step),
    column.nullable and "NULL" or "NOT NULL"
  )
end

function Mssql:column_definition(column, relation)
  if column.generated then return computed_definition(self, column) end
  local native = column.native or {}
  -- An alias type takes no COLLATE, so it serves only where the database's collation is the column's.
  if native.alias and (not column.collation or column.collation == self.collation) then
    column = list.merge(column, { native_type = self:qualify(native.alias), collation = false })
  end
  -- A name that the replaced table still holds is left to the server.
  local name = not relation.final_name and column.default_name or nil
  local value = column.sequence and "NEXT VALUE FOR " .. self:qualify(column.sequence) or column.default
  local default = value and not column.identity and self:constraint(name, "DEFAULT " .. value)
  return list.words(self:plain_definition(column), native.rowguid and "ROWGUIDCOL", default)
end

---@param relation Relation that replaces another
---@return string? name that its primary key has until then
function Mssql:passing_key_name(relation)
  return relation.name .. "_key"
end

function Mssql:primary_key_definition(relation)
  local key = relation.primary_key
  local name = key.name
  if relation.final_name then name = self:passing_key_name(relation) end
  return self:constraint(
    name,
    list.words(
      "PRIMARY KEY",
      key.native and key.native.clustered == false and "NONCLUSTERED",
      "(" .. self:quote_names(key.columns) .. ")"
    )
  )
end

local DROP_FOREIGN_KEYS = [[
DECLARE @key int = -2147483648, @sql nvarchar(max);
WHILE 1 = 1
BEGIN
  SELECT TOP (1) @key = object_id, @sql = N'ALTER TABLE ' + QUOTENAME(SCHEMA_NAME(schema_id)) + N'.'
    + QUOTENAME(OBJECT_NAME(parent_object_id)) + N' DROP CONSTRAINT ' + QUOTENAME(name)
  FROM sys.foreign_keys WHERE object_id > @key AND parent_object_id IN (%s) ORDER BY object_id;
  IF @@ROWCOUNT = 0 BREAK;
  EXEC (@sql);
END]]

function Mssql:drop_tables(relations)
  local function id_of(relation)
    return self:object_id(relation)
  end
  local statements = list.map(#relations > 1 and list.chunks(relations, 200) or {}, function(chunk)
    return DROP_FOREIGN_KEYS:format(list.join(chunk, ", ", id_of))
  end)
  return list.extend(statements, Dialect.drop_tables(self, relations))
end

---@param object {schema?: string, name: string}
---@param name string
---@return string
function Mssql:rename(object, name)
  return ("EXEC sp_rename %s, %s, 'OBJECT'"):format(self:quote_text(self:qualify(object)), self:quote_text(name))
end

function Mssql:swap(relations)
  local old = list.map(relations, function(new)
    return { schema = new.schema, name = new.final_name }
  end)
  local statements = self:drop_tables(old)
  for _, new in ipairs(relations) do
    local key = new.primary_key and self:passing_key_name(new)
    list.extend(statements, {
      self:rename(new, new.final_name),
      key and self:rename({ schema = new.schema, name = key }, new.primary_key.name),
    })
  end
  return statements
end

function Mssql:create_index(index, relation)
  local clustered, name = index.native and index.native.clustered and "CLUSTERED", self:quote_name(index.name)
  if index.constraint and not relation.final_name then
    return self:alter(
      relation,
      "ADD " .. self:constraint(index.name, list.words("UNIQUE", clustered, self:index_parts(index)))
    )
  end
  -- A filter is nothing but comparisons joined by AND.
  local where = index.where and index.present and index.where .. " AND " .. index.present
    or index.where
    or index.present
  return list.words(
    "CREATE",
    index.unique and "UNIQUE",
    index.method and index.method:upper() or clustered,
    "INDEX",
    name,
    "ON",
    self:qualify(relation),
    index.method ~= "clustered columnstore" and self:index_parts(index),
    index.include and "INCLUDE (" .. self:quote_names(index.include) .. ")",
    where and "WHERE " .. where
  )
end

---Adds a check or a foreign key, which is as trusted and as active as its source.
---@param relation Relation
---@param part Check|ForeignKey
---@param definition string
---@return string ...
function Mssql:add_constraint(relation, part, definition)
  local adding = self:alter(relation, (part.unvalidated and "WITH NOCHECK ADD " or "ADD ") .. definition)
  if not (part.native or {}).disabled then return adding end
  return adding, self:alter(relation, "NOCHECK CONSTRAINT " .. self:quote_name(part.name))
end

-- No foreign key can refer to a filtered index, so one that is referred to is filtered only if its rows need
-- it.
local function index_step(self, index, relation)
  local step = self:part_step("index", relation, index, self:create_index(index, relation))
  if not (index.present and index.referenced) then return step end
  local unfiltered = self:create_index(list.merge(index, { present = false }), relation)
  return list.merge(step, { sql = { unfiltered }, parts = { step } })
end

local function constraint_step(self, kind, relation, part, definition)
  return self:part_step(kind, relation, part, self:add_constraint(relation, part, definition))
end

local function part_steps(self, relation, wanted)
  local indexes = list.map(wanted.indexes and relation.indexes or {}, function(index)
    return index_step(self, index, relation)
  end)
  local checks = list.map(wanted.checks and relation.checks or {}, function(check)
    return constraint_step(self, "check", relation, check, self:check_definition(check))
  end)
  return list.extend(indexes, checks)
end

-- The parts of a replacing table that must wait until the old one has given up their names.
Mssql.after_swap = { checks = true }

function Mssql:index_steps(relation)
  local late = relation.final_name and self.after_swap or {}
  return part_steps(self, relation, { indexes = not late.indexes, checks = not late.checks })
end

function Mssql:foreign_key_steps(relation)
  local steps = list.map(relation.foreign_keys, function(key)
    local step = constraint_step(self, "foreign key", relation, key, self:foreign_key_definition(key))
    return list.merge(step, { orphans = self:orphans(key, relation) })
  end)
  return list.extend(part_steps(self, relation, relation.final_name and self.after_swap or {}), steps), {}
end

-- After RESEED, a table that has never had a row gives that very number, and any other gives the one after
-- it. Babelfish takes no variable there.
Mssql.reseed = [[
DECLARE @held decimal(38, 0) = (SELECT $furthest($column) FROM $table);
DECLARE @last decimal(38, 0) = $last;
DECLARE @seed decimal(38, 0) = (SELECT $furthest(n) - CASE WHEN @last IS NULL THEN 0 ELSE $step END
  FROM (VALUES ($next), (@last + $step), (@held + $step)) AS candidates (n));
DECLARE @sql nvarchar(max) = $command + CAST(@seed AS nvarchar(40)) + N') WITH NO_INFOMSGS';
IF @seed IS NOT NULL EXEC (@sql)]]

local LAST_IDENTITY = "(SELECT CAST(last_value AS decimal(38, 0)) FROM sys.identity_columns WHERE object_id = %s)"

function Mssql:set_counter(column, relation)
  local step = column.identity.step or 1
  local name = self:quote_text(self:qualify(relation))
  local fields = {
    id = self:object_id(relation),
    step = ("(%d)"):format(step),
    next = ("CAST(%s AS decimal(38, 0))"):format(column.identity.next or "NULL"),
    furthest = step < 0 and "MIN" or "MAX",
    column = self:quote_name(column.name),
    table = self:qualify(relation),
    text = name,
    -- A script for no server in particular has only new tables, and may meet Babelfish, whose sys view is
    -- wrong and whose DBCC takes no N before a name.
    last = self.database and LAST_IDENTITY:format(self:object_id(relation)) or "@held",
    command = self:quote_text(("DBCC CHECKIDENT (%s, RESEED, "):format(name:match "^N([ -~]*)$" or name)),
  }
  return { (self.reseed:gsub("%$(%a+)", fields)) }
end

local DESCRIBE = "DECLARE @text nvarchar(4000) = %s;\nEXEC sp_addextendedproperty N'MS_Description', @text, %s"

local function descriptions(self, relation)
  local path = { "SCHEMA", relation.schema, relation.kind == "view" and "VIEW" or "TABLE", relation.name }
  local function describe(comment, more)
    return comment and DESCRIBE:format(self:quote_text(comment), self:quote_texts(list.extend({}, path, more)))
  end
  local of_columns = list.map(relation.columns, function(column)
    return describe(column.comment, { "COLUMN", column.name })
  end)
  return list.extend({ describe(relation.comment) }, of_columns)
end

-- As MySQL's ON UPDATE: it stamps the rows that changed, unless the statement set the column itself.
local STAMPING = [[
CREATE TRIGGER %s ON %s AFTER UPDATE AS
BEGIN
  SET NOCOUNT ON;
%s
  IF %s UPDATE t SET %s
  FROM %s AS t JOIN (SELECT %s FROM inserted EXCEPT SELECT %s FROM deleted) AS s ON %s;
END]]

local function stamping_trigger(self, relation)
  local stamped = list.filter(relation.columns, function(column)
    return column.on_update_now
  end)
  local function each(separator, pattern)
    return list.join(stamped, separator, function(column, i)
      local clock = column.type.kind == "instant" and "SYSDATETIMEOFFSET()" or "SYSDATETIME()"
      local now = ("CAST(%s AS %s)"):format(clock, column.native_type)
      return (pattern:gsub("%$(%a+)", { n = i, column = self:quote_name(column.name), now = now }))
    end)
  end
  local name = self:qualify(relation)
  local row = list.join(relation.columns, ", ", function(column)
    local pattern = column.type.kind == "geometry" and "CAST(%s AS varbinary(max)) AS %s" or "%s"
    return pattern:format(self:quote_name(column.name), self:quote_name(column.name))
  end)
  return STAMPING:format(
    self:qualify { schema = relation.schema, name = relation.stamping_trigger },
    name,
    each("\n", "  DECLARE @given$n bit = 0; IF UPDATE($column) SET @given$n = 1;"),
    each(" OR ", "@given$n = 0"),
    each(", ", "$column = CASE @given$n WHEN 1 THEN t.$column ELSE $now END"),
    name,
    row,
    row,
    list.join(relation.primary_key.columns, " AND ", function(key)
      return ("t.%s = s.%s"):format(self:quote_name(key), self:quote_name(key))
    end)
  )
end

function Mssql:finishing_steps(relation)
  local steps, comments = {}, descriptions(self, relation)
  steps[1] = comments[1] and self:part_step("comments", relation, {}, table.unpack(comments))
  steps[#steps + 1] = relation.stamping_trigger
    and self:part_step("trigger", relation, { name = relation.stamping_trigger }, stamping_trigger(self, relation))
  return steps
end

function Mssql:check_type(connection, native_type)
  connection:execute(("SELECT CAST(NULL AS %s\n)"):format((native_type:lower():gsub("%scollate%s.*", ""))))
end

function Mssql:renew(object)
  return not object.early and list.extend({ object.drop }, object.statements) or nil
end

function Mssql:create_view(view)
  return list.extend(Dialect.create_view(self, view), descriptions(self, view))
end

function Mssql:analyze(relation)
  return { "UPDATE STATISTICS " .. self:qualify(relation) }
end

return Mssql
