-- MySQL and MariaDB as a target: their DDL.
local Base = require "migrate.dialect"
local failure = require "migrate.failure"
local list = require "migrate.list"
local lookup = require "migrate.lookup"

local MySQL = {}

local SMALL_BYTES = 1024 * 1024

-- Tables of these engines are loaded as InnoDB, so that a page commits with its entry, and then changed.
local LOCAL_ENGINES = list.set "MyISAM Aria MEMORY ARCHIVE"

---The collation under which no two different texts are equal.
---@return string
function MySQL:exact_collation()
  return self.flavor == "mariadb" and "utf8mb4_nopad_bin"
    or self.version >= 80017 and "utf8mb4_0900_bin"
    or "utf8mb4_bin"
end

local function table_collation(self, relation)
  local own = (relation.native or {}).collation
  return own and (not self.collations or self.collations[own]) and own or self:exact_collation()
end

---As much of a comment as the catalog holds.
---@param owner Relation|Column
---@return string?
function MySQL.kept_comment(_, owner)
  local text, most_characters = owner.comment, owner.columns and 2048 or 1024
  return text
    and (text:sub(1, (utf8.offset(text, most_characters + 1) or #text + 1) - 1):gsub("[\240-\244]...", "?"))
end

local function comment(self, owner)
  return owner.comment and "COMMENT " .. self:quote_text(self:kept_comment(owner))
end

function MySQL:column_definition(column, relation)
  local generated, type = column.generated, column.type
  local own_collation = column.collation and column.collation ~= table_collation(self, relation)
  return list.words(
    self:quote_name(column.name),
    column.native_type,
    (column.native or {}).compressed and self.flavor == "mariadb" and "COMPRESSED",
    own_collation and ("CHARACTER SET %s COLLATE %s"):format(column.charset, column.collation)
      or not column.collation and column.charset and "CHARACTER SET " .. column.charset,
    generated
      and ("GENERATED ALWAYS AS (%s) %s"):format(generated.expression, generated.stored and "STORED" or "VIRTUAL"),
    not (generated and self.flavor == "mariadb")
      and (not column.nullable and "NOT NULL" or type.kind == "instant" and "NULL"),
    type.srid and self.flavor == "mysql" and "SRID " .. type.srid,
    column.default and "DEFAULT " .. column.default,
    column.on_update_now and ("ON UPDATE CURRENT_TIMESTAMP(%d)"):format(type.precision or 0),
    column.identity and "AUTO_INCREMENT",
    (column.native or {}).invisible and "INVISIBLE",
    comment(self, column)
  )
end

function MySQL:index_part(part)
  return list.words(
    part.column and self:quote_name(part.column) .. (part.prefix and "(" .. part.prefix .. ")" or "")
      or "(" .. part.expression .. ")",
    part.descending and "DESC"
  )
end

function MySQL:primary_key_definition(relation)
  local key = relation.primary_key
  local parts = list.map(key.columns, function(name, i)
    return list.merge(key.native and key.native.parts[i], { column = name })
  end)
  return list.words("PRIMARY KEY", self:index_parts { parts = parts }, key.native and key.native.words)
end

function MySQL:check_definition(check)
  return list.words(Base.check_definition(self, check), check.unenforced and "NOT ENFORCED")
end

local function index_definition(self, index)
  return list.words(
    index.unique and "UNIQUE" or index.method and index.method:upper(),
    "KEY",
    self:quote_name(index.name),
    self:index_parts(index),
    (index.native or {}).words
  )
end

function MySQL:create_index(index, relation)
  return self:alter(relation, "ADD " .. index_definition(self, index))
end

---A key must start with the column that is numbered, from the first moment.
local function counter_index(relation)
  local column = list.find(relation.columns, function(candidate)
    return candidate.identity
  end)
  if not column or relation.primary_key and relation.primary_key.columns[1] == column.name then return nil end
  return list.find(relation.indexes, function(index)
    return index.parts[1].column == column.name
  end) or { name = "auto_increment_key", parts = { { column = column.name } } }
end

-- Adding a check later copies the whole table, so one that the rows should meet is there from the start.
local function is_early(relation, check)
  return (relation.like or relation.wager) and not check.unvalidated
end

local function is_sure(key, relation)
  local parent = key.parent.table
  if
    parent.existed
    or parent.replaces
    or parent.partitioning
    or relation.partitioning
    or not parent.primary_key
    or table.concat(parent.primary_key.columns, "\0") ~= table.concat(key.parent.columns, "\0")
  then
    return false
  end
  for i, name in ipairs(key.columns) do
    local own, other = list.named(relation.columns, name), list.named(parent.columns, key.parent.columns[i])
    local nulls = key.on_delete == "SET NULL" or key.on_update == "SET NULL"
    if own.type.kind ~= "integer" or own.native_type ~= other.native_type or nulls and not own.nullable then
      return false
    end
  end
  return not relation.checks[1]
    and not list.find(relation.columns, function(column)
      return column.generated
    end)
end

---Each ALTER costs several writes to the disk, which is more than a small table's rows do. So such a table
---starts with those parts that no row can break and the server cannot refuse.
---@param relation Relation
---@return table<table, true> parts
local function early_parts(relation)
  local early = { [counter_index(relation) or false] = true }
  for _, index in ipairs(relation.small and relation.indexes or {}) do
    local plain = not index.method and #list.pluck(index.parts, "column") == #index.parts
    early[index] = early[index]
      or plain and (relation.like or not index.unique and #index.parts <= 16) and #relation.indexes < 32
  end
  local all_early = relation.small
    and not relation.replaces
    and not list.find(relation.indexes, function(index)
      return not early[index]
    end)
  for _, key in ipairs(all_early and relation.foreign_keys or {}) do
    early[key] = is_sure(key, relation)
  end
  return early
end

---Decides, once for the whole run, which new tables are small, where their counters start, and whether their
---translated checks are trusted.
---@param tables Relation[]
---@param planner Planner
function MySQL:weigh(tables, planner)
  for _, relation in ipairs(tables) do
    local source = relation.source
    local numbered = list.find(relation.columns, function(column)
      return column.identity
    end)
    relation.small = not planner:recall("large " .. relation.name, (source.bytes or math.huge) > SMALL_BYTES)
    relation.counter = numbered and planner:recall("counter " .. relation.name, numbered.identity.next)
    local wager = "checks " .. relation.name
    local may_replan = not (planner.thorough or planner.options.shard)
    relation.wager = planner:recall(wager, may_replan and not relation.like and source.checks[1] ~= nil) and wager
    relation.replaces = planner.replaced[lookup.id(relation)]
  end
end

function MySQL:table_elements(relation)
  local early, counted = early_parts(relation), counter_index(relation)
  local indexes =
    list.extend({ not list.set(relation.indexes)[counted or false] and counted or nil }, relation.indexes)
  return list.extend(
    Base.table_elements(self, relation),
    list.map(indexes, function(index)
      return (early[index] or index == counted) and index_definition(self, index)
    end),
    list.map(relation.foreign_keys, function(key)
      return early[key] and self:foreign_key_definition(key)
    end),
    list.map(relation.checks, function(check)
      return is_early(relation, check) and self:check_definition(check)
    end)
  )
end

local function foreign_engine(relation)
  local engine = (relation.native or {}).engine
  return LOCAL_ENGINES[engine or ""] and engine
end

---Lists what a new table of a like engine cannot have.
---@param relation Relation
---@param planner Planner
function MySQL.adapt_engine(_, relation, planner)
  local native, label = relation.native or {}, planner.source:label(relation.source)
  if native.engine and native.engine ~= "InnoDB" and not foreign_engine(relation) then
    planner:omit(
      "engine",
      label,
      "its rows are copied into InnoDB",
      list.words("ENGINE=" .. native.engine, relation.partitioning)
    )
    relation.partitioning = nil
  elseif native.versioned and relation.partitioning then
    planner:omit("partitioning", label, "its history is left behind", relation.partitioning)
    relation.partitioning = nil
  end
end

function MySQL:create_table(relation)
  local native, collation = relation.native or {}, table_collation(self, relation)
  local create = list.words(
    Base.create_table(self, relation)[1],
    "ENGINE=InnoDB",
    relation.counter and "AUTO_INCREMENT=" .. relation.counter,
    ("DEFAULT CHARSET=%s COLLATE=%s"):format(collation:match "^[^_]+", collation),
    native.engine == "InnoDB" and native.row_format and "ROW_FORMAT=" .. native.row_format,
    comment(self, relation),
    native.engine == "InnoDB" and relation.partitioning and "\n" .. relation.partitioning
  )
  -- In strict mode InnoDB refuses a table if some row could be too large, and otherwise only such a row.
  return relation.oversized and { "SET innodb_strict_mode = 0", create } or { create }
end

---One ALTER for several parts, which reads the table once. If it is refused, each is tried alone.
local function combined(self, kind, relation, parts, definition_of)
  local steps = list.map(parts, function(part)
    return self:part_step(kind, relation, part, self:alter(relation, "ADD " .. definition_of(self, part)))
  end)
  if #steps < 2 then return steps end
  local all = self:alter(
    relation,
    list.join(parts, ",\n    ", function(part)
      return "ADD " .. definition_of(self, part)
    end)
  )
  return { list.merge(self:part_step(kind, relation, {}, all), { parts = steps }) }
end

function MySQL:index_steps(relation)
  local early = early_parts(relation)
  local steps = combined(
    self,
    "index",
    relation,
    list.filter(relation.indexes, function(index)
      return not early[index] and not index.method
    end),
    index_definition
  )
  for _, index in ipairs(relation.indexes) do
    list.extend(steps, index.method and combined(self, "index", relation, { index }, index_definition))
  end
  return list.extend(
    steps,
    combined(
      self,
      "check",
      relation,
      list.filter(relation.checks, function(check)
        return not is_early(relation, check)
      end),
      self.check_definition
    )
  )
end

-- The session does not check foreign keys: that would copy the table, where a join only reads it.
function MySQL:foreign_key_steps(relation)
  local early = early_parts(relation)
  local later = list.filter(relation.foreign_keys, function(key)
    return not early[key]
  end)
  return combined(self, "foreign key", relation, later, self.foreign_key_definition),
    list.map(relation.foreign_keys, function(key)
      return not key.unvalidated and self:orphan_step(key, relation)
    end)
end

function MySQL:set_counter(column, relation)
  local next = column.identity.next
  return { next and next ~= relation.counter and self:alter(relation, "AUTO_INCREMENT = " .. next) or nil }
end

function MySQL:create_sequence(sequence)
  -- MariaDB keeps the two outermost numbers for itself.
  return Base.create_sequence(
    self,
    list.merge(sequence, {
      min = sequence.min and math.max(sequence.min, math.mininteger + 1),
      max = sequence.max and math.min(sequence.max, math.maxinteger - 1),
    })
  )
end

function MySQL:finishing_steps(relation)
  local engine, counted = foreign_engine(relation), counter_index(relation)
  -- These engines number by the later column of a key, afresh for each value of the earlier ones.
  local per_group = counted and not counted.source and (engine == "MyISAM" or engine == "Aria")
  local change = engine
    and list.words(
      per_group and "DROP KEY " .. counted.name .. ",",
      "ENGINE=" .. engine,
      relation.native.row_format and "ROW_FORMAT=" .. relation.native.row_format,
      relation.partitioning
    )
  local options = (relation.native or {}).options
  return list.extend(
    { change and self:part_step("engine", relation, {}, self:alter(relation, change)) or nil },
    { options and self:part_step("table options", relation, {}, self:alter(relation, options)) }
  )
end

function MySQL:check_type(connection, native_type)
  -- Only the syntax is checked so far, and the account may lack the right to the rest.
  local create = ("CREATE TEMPORARY TABLE _migrate_probe (probe %s\n)"):format(native_type)
  local failed = failure.catch(connection.execute, connection, "PREPARE probe FROM " .. self:quote_text(create))
  if failed and (failed.message:find "SQL syntax" or failed.message:find "Unknown data type") then
    error(failed, 0)
  end
end

function MySQL:renew(object)
  return object.statements
end

function MySQL:drop_tables(relations)
  return list.map(list.chunks(relations, 100), function(some)
    return "DROP TABLE IF EXISTS "
      .. list.join(some, ", ", function(relation)
        return self:qualify(relation)
      end)
  end)
end

function MySQL:empty_tables(relations)
  return list.map(relations, function(relation)
    return "TRUNCATE TABLE " .. self:qualify(relation)
  end)
end

function MySQL:swap(relations)
  local old = list.map(relations, function(new)
    return { name = (new.name:gsub("_new_", "_old_")) }
  end)
  return list.extend({
    "RENAME TABLE " .. list.join(relations, ", ", function(new, i)
      local final = self:quote_name(new.final_name)
      return ("%s TO %s, %s TO %s"):format(final, self:qualify(old[i]), self:qualify(new), final)
    end),
  }, self:drop_tables(old))
end

function MySQL:create_view(view)
  local native = view.native or {}
  return {
    list.words(
      native.security == "INVOKER" and "CREATE SQL SECURITY INVOKER" or "CREATE",
      Base.create_view(self, view)[1]:sub(8),
      native.checked and ("WITH %s CHECK OPTION"):format(native.checked)
    ),
  }
end

-- InnoDB counts a small table's rows well enough by itself.
function MySQL:analyze(relation)
  return { not relation.small and "ANALYZE TABLE " .. self:qualify(relation) or nil }
end

return MySQL
