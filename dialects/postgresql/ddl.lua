-- PostgreSQL as a target: its DDL.
local Base = require "migrate.dialect"
local core = require "migrate.core"
local list = require "migrate.list"
local row_types = require "dialects.postgresql.row_types"

local PostgreSQL = {}

local DROPPED_AT_ONCE = 50

local function native_of(object)
  return object.native or {}
end

---The name that a table's part has until `swap`.
local function passing(relation, object)
  local staged = relation.final_name and relation.name ~= relation.final_name
  local name = staged and "_migrate_new_" .. core.hash(object.schema .. "." .. object.name) or object.name
  return { schema = object.schema, name = name }
end

function PostgreSQL:create_schema(name)
  return { "CREATE SCHEMA IF NOT EXISTS " .. self:quote_name(name) }
end

function PostgreSQL:create_sequence(sequence)
  local native, create = native_of(sequence), Base.create_sequence(self, sequence)[1]
  return {
    list.words(
      native.unlogged and self.version >= 150000 and "CREATE UNLOGGED" .. create:sub(7) or create,
      native.type and "AS " .. native.type,
      native.cache and native.cache ~= "1" and "CACHE " .. native.cache
    ),
  }
end

local function identity_sequence(column, relation)
  return passing(relation, { schema = relation.schema, name = column.identity.name })
end

local function identity_clause(self, column, relation)
  local identity, own, sequence = column.identity, native_of(column).sequence, identity_sequence(column, relation)
  local options = list.words(
    sequence.name ~= ("%s_%s_seq"):format(relation.name, column.name) and "SEQUENCE NAME " .. self:qualify(sequence),
    (identity.step or 1) ~= 1 and "INCREMENT BY " .. identity.step,
    own and ("MINVALUE %d MAXVALUE %d START WITH %d"):format(own.min, own.max, own.start),
    own and own.native.cache ~= "1" and "CACHE " .. own.native.cache,
    own and own.cycle and "CYCLE"
  )
  return list.words(
    "GENERATED",
    identity.always and column.like and "ALWAYS" or "BY DEFAULT",
    "AS IDENTITY",
    options ~= "" and "(" .. options .. ")"
  )
end

function PostgreSQL:column_definition(column, relation)
  if column.generated and not (column.like and self.version >= 180000) then column.generated.stored = true end
  return list.words(
    Base.column_definition(self, column, relation),
    column.identity and identity_clause(self, column, relation)
  )
end

local function comments(self, kind, relation)
  local name = self:qualify(relation)
  return list.extend(
    { relation.comment and ("COMMENT ON %s %s IS %s"):format(kind, name, self:quote_text(relation.comment)) },
    list.map(relation.columns, function(column)
      return column.comment
        and ("COMMENT ON COLUMN %s.%s IS %s"):format(
          name,
          self:quote_name(column.name),
          self:quote_text(column.comment)
        )
    end)
  )
end

local function storage(object)
  local options = native_of(object).options
  return options and "WITH (" .. options .. ")"
end

local function create_enums(self, columns)
  return list.map(columns, function(column)
    return column.own_enum
      and ("CREATE TYPE %s AS ENUM (%s)"):format(self:qualify(column.own_enum), self:quote_texts(column.type.labels))
  end)
end

function PostgreSQL:add_columns(relation, columns)
  return list.extend(create_enums(self, columns), Base.add_columns(self, relation, columns))
end

function PostgreSQL:create_partition(partition, parent)
  return list.words(
    "CREATE TABLE",
    self:qualify(partition),
    "PARTITION OF",
    self:qualify(parent),
    partition.bound,
    partition.key and "PARTITION BY " .. partition.key
  )
end

function PostgreSQL:create_table(relation)
  local create = Base.create_table(self, relation)[1]
  return list.extend(
    row_types.creating(relation),
    create_enums(self, relation.columns),
    {
      list.words(
        native_of(relation).unlogged and "CREATE UNLOGGED" .. create:sub(7) or create,
        relation.partitioning,
        storage(relation)
      ),
    },
    list.map(relation.partitions or {}, function(partition)
      local parent = partition.parent == relation and relation or passing(relation, partition.parent)
      return self:create_partition(list.merge(partition, passing(relation, partition)), parent)
    end),
    comments(self, "TABLE", relation)
  )
end

local function names_of(self, relations, spell)
  return list.join(relations, ", ", function(relation)
    return (spell or self.qualify)(self, relation)
  end)
end

local function drop(self, relations)
  return "DROP TABLE IF EXISTS " .. names_of(self, relations)
end

---One statement may need more locks than the server has. Without their foreign keys, most go in portions.
local function drop_in_portions(self, relations)
  local statements = {}
  for _, relation in ipairs(relations) do
    for _, key in ipairs(relation.foreign_keys) do
      local template = "ALTER TABLE IF EXISTS %s DROP CONSTRAINT IF EXISTS %s"
      table.insert(statements, template:format(self:qualify(relation), self:quote_name(key.name)))
    end
  end
  for _, portion in ipairs(list.chunks(relations, DROPPED_AT_ONCE)) do
    table.insert(statements, drop(self, portion))
  end
  return statements
end

function PostgreSQL:drop_tables(relations, lenient)
  local statements = list.extend(
    row_types.dropping(self, relations),
    lenient and #relations > DROPPED_AT_ONCE * 4 and drop_in_portions(self, relations) or {},
    { drop(self, relations) }
  )
  for _, relation in ipairs(relations) do
    list.extend(
      statements,
      list.map(relation.columns or {}, function(column)
        return column.own_enum and "DROP TYPE IF EXISTS " .. self:qualify(column.own_enum)
      end)
    )
  end
  return statements
end

function PostgreSQL:empty_tables(relations)
  return { "TRUNCATE " .. names_of(self, relations, self.from) }
end

function PostgreSQL:swap(relations)
  local detaching, renaming = {}, {}
  local function rename(kind, object, name)
    table.insert(
      renaming,
      ("ALTER %s IF EXISTS %s RENAME TO %s"):format(kind, self:qualify(object), self:quote_name(name))
    )
  end
  for _, relation in ipairs(relations) do
    for _, index in ipairs(list.extend({ relation.primary_key }, relation.indexes)) do
      rename("INDEX", { schema = relation.schema, name = index.name }, index.final_name)
    end
    for _, partition in ipairs(relation.partitions or {}) do
      rename("TABLE", passing(relation, partition), partition.name)
    end
    for _, column in ipairs(relation.columns) do
      if column.identity then rename("SEQUENCE", identity_sequence(column, relation), column.identity.name) end
      local shared = self:owned_sequence(column)
      detaching[#detaching + 1] = shared and ("ALTER SEQUENCE %s OWNED BY NONE"):format(self:qualify(shared)) or nil
    end
  end
  return list.extend(detaching, Base.swap(self, relations), renaming)
end

local function deferral(part)
  local deferrable = native_of(part).deferrable
  return deferrable and "DEFERRABLE INITIALLY " .. deferrable:upper()
end

function PostgreSQL:primary_key_definition(relation)
  return list.words(Base.primary_key_definition(self, relation), deferral(relation.primary_key))
end

function PostgreSQL:check_definition(check)
  return list.words(Base.check_definition(self, check), native_of(check).words, check.unvalidated and "NOT VALID")
end

function PostgreSQL:index_part(part)
  return list.words(Base.index_part(self, part), part.nulls and "NULLS " .. part.nulls)
end

function PostgreSQL:create_index(index, relation)
  local nulls = index.nulls_equal and "NULLS NOT DISTINCT"
  local include = index.include and "INCLUDE (" .. self:quote_names(index.include) .. ")"
  local plain = not list.find(index.parts, function(part)
    return part.expression or part.descending
  end)
  if index.constraint and plain and not index.where then
    return self:alter(
      relation,
      "ADD "
        .. self:constraint(
          index.name,
          list.words("UNIQUE", nulls, self:index_parts(index), include, storage(index), deferral(index))
        )
    )
  end
  return list.words(
    "CREATE",
    index.unique and "UNIQUE",
    "INDEX",
    self:quote_name(index.name),
    "ON",
    self:qualify(relation),
    index.method and "USING " .. index.method,
    self:index_parts(index),
    include,
    nulls,
    storage(index),
    index.where and "WHERE " .. index.where
  )
end

---The same rule by a hash of the values, which has no limit on their length.
local function hashed(self, index, relation)
  local plain =
    list.merge(index, { method = "hash", parts = { list.merge(index.parts[1], { descending = false }) } })
  if not index.unique then return self:create_index(plain, relation) end
  local rule = ("EXCLUDE USING hash (%s WITH =)"):format(self:index_part(plain.parts[1]))
  return self:alter(
    relation,
    "ADD " .. self:constraint(index.name, list.words(rule, index.where and "WHERE (" .. index.where .. ")"))
  )
end

local function may_be_long(self, index, relation)
  local type = index.parts[1].column and list.named(relation.columns, index.parts[1].column).type
    or { kind = "text" }
  return (type.kind == "text" or type.kind == "binary") and (type.length or math.huge) > self.indexed_characters
end

-- Another engine may have indexed values that are too long for a B-tree. A hash index still finds them.
function PostgreSQL:index_steps(relation)
  local steps, first = Base.index_steps(self, relation), relation.primary_key and 1 or 0
  for i, index in ipairs(relation.like and {} or relation.indexes) do
    local simple = not index.method and #index.parts == 1 and not index.include and not index.nulls_equal
    if simple and (not index.unique or may_be_long(self, index, relation)) then
      steps[first + i].parts = { self:part_step("index", relation, index, hashed(self, index, relation)) }
    end
  end
  return steps
end

-- Adding a key locks both tables, but checking it does not keep other checks waiting.
function PostgreSQL:foreign_key_steps(relation)
  local adding, checking = Base.foreign_key_steps(self, relation)
  for i, key in ipairs(relation.partitioning and {} or relation.foreign_keys) do
    adding[i].sql[1] = adding[i].sql[1] .. " NOT VALID"
    local validate = self:alter(relation, "VALIDATE CONSTRAINT " .. self:quote_name(key.name))
    checking[#checking + 1] = not key.unvalidated
        and list.merge(
          self:part_step("foreign key check", relation, key, validate),
          { needs = adding[i], orphans = adding[i].orphans }
        )
      or nil
  end
  return adding, checking
end

local function view_kind(view)
  return native_of(view).materialized and "MATERIALIZED VIEW" or "VIEW"
end

function PostgreSQL:create_view(view)
  local names, unmoved = self:quote_names(list.pluck(view.columns, "name")), view.like and view.source
  if unmoved and self:qualify(unmoved) ~= self:qualify(view) then unmoved = nil end
  local native = native_of(view)
  -- Its constants are in the C locale, but its rows are computed in the database's own.
  local refresh = native.materialized
      and not native.unpopulated
      and self.money_locale
      and { "RESET lc_monetary", "REFRESH MATERIALIZED VIEW " .. self:qualify(view), "SET lc_monetary = 'C'" }
    or nil
  return list.extend({
    list.words(
      "CREATE",
      view_kind(view),
      self:qualify(view),
      names ~= "" and "(" .. names .. ")",
      storage(view),
      "AS\n" .. view.query,
      (native.unpopulated or refresh) and "WITH NO DATA"
    ),
  }, refresh, unmoved and list.pluck(unmoved.indexes, "definition") or nil, comments(self, view_kind(view), view))
end

function PostgreSQL:drop_view(view)
  return list.extend({}, view.dependents, { ("DROP %s IF EXISTS %s"):format(view_kind(view), self:qualify(view)) })
end

return PostgreSQL
