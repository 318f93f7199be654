-- A dialect as a target: the statements that define its schema.
--
-- The planner hands over relations of the neutral shape, with the target's names, types and SQL. Each
-- relation, column and sequence has its counterpart as `source`, and `like` is set on it if that is of the
-- same engine; only then are `native`, `charset`, `collation` and `partitioning` passed on. A foreign key's
-- `parent.table` is the target's relation. A table that replaces another is built under a passing `name`, and
-- has a `final_name`, as have its indexes and primary key where their names are shared; after `swap` all have
-- their final names.
local list = require "migrate.list"

---A piece of the plan, which is done once.
---@class Step
---@field kind string what it creates, such as `index`
---@field name string for people; unique among the steps of its kind
---@field sql string[]
---@field parts? Step[] to be run one by one instead, if the target refuses the whole
---@field optional? boolean the run goes on without it; `definition` is then listed as not carried
---@field definition? string
---@field orphans? string a query for some keys that break it, run if the target finds its rows unfit
---@field unchecked? boolean the target does not look at the rows, so `orphans` is always run
---@field needs? Step it only checks that step, and is skipped if the target refused it
---@field alone? boolean it cannot run in a transaction

---What `adapt` may ask of the planner.
---@class Planner
---@field omit fun(self, kind: string, name: string, reason: string, definition?: string) lists as not carried
---@field note fun(self, text: string)
---@field claim fun(self, schema: string?, name: string): string a free name like this one, among the tables'
---@field measure fun(self, column: Column): Measure of the source's values for a target column
---@field recall fun(self, question: string, answer: any): any the answer that it got when the run began

---@class Dialect
---@field native_type fun(self, column: Column, planner: Planner): string, Type? see below
local Dialect = {}

-- `native_type` gives a type that holds every value of the column's neutral `type`, and that type's own
-- neutral form if `parse_type` could not tell it. The column's `table` is its relation.

---Changes the tables to be created so that they keep within the engine's limits. It runs once columns have
---their types, and before defaults, checks and indexes' expressions are translated.
---@param _tables Relation[]
---@param _planner Planner
function Dialect:adapt(_tables, _planner) end

---Changes an index, whose expressions are translated, to one that the engine has and that accepts the same
---rows.
---@param index Index
---@param _relation Relation
---@param _planner Planner
---@return string? reason why there is none
function Dialect:adapt_index(index, _relation, _planner)
  return index.method and ("%s has no %s indexes"):format(self.name, index.method)
    or index.nulls_equal and self.name .. " lets a unique index take several NULLs"
    or nil
end

---For engines with no prefix indexes: has each prefix indexed as an expression.
---@param index Index
---@param whole_up_to integer a plain index takes the whole of a value that is at most this long
---@param relation Relation
function Dialect:spell_out_prefixes(index, whole_up_to, relation)
  for _, part in ipairs(index.parts) do
    local length = part.prefix and (list.named(relation.columns, part.column).type.length or math.maxinteger)
    if length and (index.unique or length > whole_up_to) then
      part.expression, part.column = ("substr(%s, 1, %d)"):format(self:quote_name(part.column), part.prefix), nil
    end
    part.prefix = nil
  end
end

---Takes auto-numbering from a column that cannot have it here.
---@param column Column
---@param planner Planner
---@param reason string
function Dialect:omit_identity(column, planner, reason)
  planner:omit(
    "auto-numbering",
    planner:part_label(column.table.source, column.source),
    reason,
    ("-- the next value is %s"):format(column.identity.next or "the largest plus one")
  )
  column.identity = nil
end

---As `adapt_index`, for a foreign key. It is called for the keys in order.
---@param _key ForeignKey
---@param _relation Relation
---@param _planner Planner
---@return string? reason
function Dialect:adapt_foreign_key(_key, _relation, _planner) end

---As `adapt_index`, for a check that is still in the source's SQL.
---@param check Check
---@return string? reason
function Dialect:adapt_check(check)
  return check.unenforced and "the source does not enforce it, and the target would" or nil
end

---Fails if a type that the user wrote is none of the engine's. Writes nothing.
---@param _connection Connection
---@param _native_type string
function Dialect:check_type(_connection, _native_type) end

---The statements that make an object which the target has like the source's. One that is not `early` has been
---dropped by then.
---@param _object NativeObject of a like engine
---@param _planner Planner
---@return string[]? statements nil if it must stay as it is
function Dialect:renew(_object, _planner) end

---@param name string
---@return string[]
function Dialect:create_schema(name)
  return { "CREATE SCHEMA " .. self:quote_name(name) }
end

---@param sequence Sequence
---@return string[]
function Dialect:create_sequence(sequence)
  return {
    list.words(
      "CREATE SEQUENCE",
      self:qualify(sequence),
      "INCREMENT BY " .. sequence.step,
      sequence.min and "MINVALUE " .. sequence.min,
      sequence.max and "MAXVALUE " .. sequence.max,
      "START WITH " .. (sequence.start or sequence.min or sequence.next),
      sequence.cycle and "CYCLE"
    ),
  }
end

---@param sequence Sequence
---@return string[]
function Dialect:set_sequence(sequence)
  return { ("ALTER SEQUENCE %s RESTART WITH %s"):format(self:qualify(sequence), sequence.next) }
end

---@param sequence Sequence
---@return string[]
function Dialect:drop_sequence(sequence)
  return { "DROP SEQUENCE IF EXISTS " .. self:qualify(sequence) }
end

---@param column Column
---@param _relation Relation
---@return string
function Dialect:column_definition(column, _relation)
  local generated = column.generated
  return list.words(
    self:quote_name(column.name),
    column.native_type,
    column.collation and "COLLATE " .. column.collation,
    not column.nullable and "NOT NULL",
    generated
      and ("GENERATED ALWAYS AS (%s) %s"):format(generated.expression, generated.stored and "STORED" or "VIRTUAL"),
    column.default and "DEFAULT " .. column.default
  )
end

---@param name? string
---@param body string
---@return string
function Dialect:constraint(name, body)
  return name and ("CONSTRAINT %s %s"):format(self:quote_name(name), body) or body
end

---@param relation Relation
---@return string
function Dialect:primary_key_definition(relation)
  local key = relation.primary_key
  return self:constraint(key.name, ("PRIMARY KEY (%s)"):format(self:quote_names(key.columns)))
end

---@param check Check
---@return string
function Dialect:check_definition(check)
  return self:constraint(check.name, ("CHECK (%s)"):format(check.expression))
end

---@param key ForeignKey
---@return string
function Dialect:foreign_key_definition(key)
  local parent = key.parent.table
  return self:constraint(
    key.name,
    list.words(
      ("FOREIGN KEY (%s) REFERENCES %s (%s)"):format(
        self:quote_names(key.columns),
        self:qualify { schema = parent.schema, name = parent.final_name or parent.name },
        self:quote_names(key.parent.columns)
      ),
      key.match_full and "MATCH FULL",
      key.on_update and "ON UPDATE " .. key.on_update,
      key.on_delete and "ON DELETE " .. key.on_delete,
      key.deferrable and "DEFERRABLE INITIALLY " .. key.deferrable:upper()
    )
  )
end

---The columns and constraints between CREATE TABLE's parentheses.
---@param relation Relation
---@return string[]
function Dialect:table_elements(relation)
  local elements = list.map(relation.columns, function(column)
    return self:column_definition(column, relation)
  end)
  if self.traits.clustered and relation.primary_key then
    elements[#elements + 1] = self:primary_key_definition(relation)
  end
  return elements
end

---@param relation Relation
---@return string[]
function Dialect:create_table(relation)
  local elements = table.concat(self:table_elements(relation), ",\n    ")
  return { ("CREATE TABLE %s (\n    %s\n)"):format(self:qualify(relation), elements) }
end

---Drops those of the tables that exist, which may refer to each other. Never by cascade.
---@param relations {schema?: string, name: string}[]
---@param _lenient? boolean they are Relations, and each statement is a transaction that is allowed to fail
---@return string[]
function Dialect:drop_tables(relations, _lenient)
  return list.map(relations, function(relation)
    return "DROP TABLE IF EXISTS " .. self:qualify(relation)
  end)
end

---Empties tables that may refer to each other. Never by cascade.
---@param relations Relation[]
---@return string[]
function Dialect:empty_tables(relations)
  return list.map(relations, function(relation)
    return "DELETE FROM " .. self:qualify(relation)
  end)
end

---Drops the tables called `final_name`, and gives the new ones and their parts those names, at one stroke.
---@param relations Relation[]
---@return string[]
function Dialect:swap(relations)
  local old = list.map(relations, function(new)
    return { schema = new.schema, name = new.final_name }
  end)
  return list.extend(
    self:drop_tables(old),
    list.map(relations, function(new)
      return self:alter(new, "RENAME TO " .. self:quote_name(new.final_name))
    end)
  )
end

---@param relation {schema?: string, name: string}
---@param action string
---@return string
function Dialect:alter(relation, action)
  return ("ALTER TABLE %s %s"):format(self:qualify(relation), action)
end

---The optional step that creates a part of a table.
---@param kind string
---@param relation Relation
---@param part {name?: string, final_name?: string, definition?: string}
---@param ... string its statements
---@return Step
function Dialect:part_step(kind, relation, part, ...)
  local owner = self:label { schema = relation.schema, name = relation.final_name or relation.name }
  local name = part.final_name or part.name
  return {
    kind = kind,
    name = name and owner .. "." .. name or owner,
    sql = { ... },
    optional = true,
    definition = part.definition or ...,
  }
end

---@param part IndexPart
---@return string
function Dialect:index_part(part)
  return list.words(
    part.column and self:quote_name(part.column) or "(" .. part.expression .. ")",
    part.native,
    part.descending and "DESC"
  )
end

---@param index Index
---@return string
function Dialect:index_parts(index)
  return "(" .. list.join(index.parts, ", ", function(part)
    return self:index_part(part)
  end) .. ")"
end

---@param index Index
---@param relation Relation
---@return string
function Dialect:create_index(index, relation)
  return list.words(
    "CREATE",
    index.unique and "UNIQUE",
    "INDEX",
    self:quote_name(index.name),
    "ON",
    self:qualify(relation),
    self:index_parts(index),
    index.include and "INCLUDE (" .. self:quote_names(index.include) .. ")",
    index.where and "WHERE " .. index.where
  )
end

---The keys, indexes and checks that follow a table's rows. Tables take these steps side by side.
---@param relation Relation
---@return Step[]
function Dialect:index_steps(relation)
  local steps = {}
  if relation.primary_key and not self.traits.clustered then
    local add = self:alter(relation, "ADD " .. self:primary_key_definition(relation))
    steps[1] = self:part_step("primary key", relation, relation.primary_key, add)
  end
  return list.extend(
    steps,
    list.map(relation.indexes, function(index)
      return self:part_step("index", relation, index, self:create_index(index, relation))
    end),
    list.map(relation.checks, function(check)
      return self:part_step("check", relation, check, self:alter(relation, "ADD " .. self:check_definition(check)))
    end)
  )
end

---A query for a few of a foreign key's values that have no parent.
---@param key ForeignKey
---@param relation Relation
---@return string
function Dialect:orphans(key, relation)
  local own = list.map(key.columns, function(name)
    return "c." .. self:quote_name(name)
  end)
  local matches = list.join(own, " AND ", function(name, i)
    return ("p.%s = %s"):format(self:quote_name(key.parent.columns[i]), name)
  end)
  return self:limit(
    ("SELECT %s FROM %s AS c WHERE %s AND NOT EXISTS (SELECT 1 FROM %s AS p WHERE %s)"):format(
      table.concat(own, ", "),
      self:qualify(relation),
      self:key_present(own),
      self:qualify(key.parent.table or key.parent),
      matches
    ),
    5
  )
end

---The step that only looks for a foreign key's orphans.
---@param key ForeignKey
---@param relation Relation
---@return Step
function Dialect:orphan_step(key, relation)
  local step = self:part_step("foreign key check", relation, { name = key.name or table.concat(key.columns, ",") })
  step.orphans, step.unchecked = self:orphans(key, relation), true
  return step
end

---The steps that add a table's foreign keys, for one table after another, and those that then check them, for
---tables side by side.
---@param relation Relation
---@return Step[] adding
---@return Step[] checking
function Dialect:foreign_key_steps(relation)
  return list.map(relation.foreign_keys, function(key)
    local add = self:alter(relation, "ADD " .. self:foreign_key_definition(key))
    return list.merge(self:part_step("foreign key", relation, key, add), { orphans = self:orphans(key, relation) })
  end),
    {}
end

---Has a column go on numbering from `identity.next`, or past its rows if that is further. The table may be
---one that existed before.
---@param _column Column
---@param _relation Relation
---@return string[]
function Dialect:set_counter(_column, _relation)
  return {}
end

---What a new table needs once all rows are in, such as triggers that stand in for `on_update_now`.
---@param _relation Relation
---@return Step[]
function Dialect:finishing_steps(_relation)
  return {}
end

---@param view Relation
---@return string[]
function Dialect:create_view(view)
  local names = self:quote_names(list.pluck(view.columns, "name"))
  return { ("CREATE VIEW %s (%s) AS\n%s"):format(self:qualify(view), names, view.query) }
end

---@param view {schema?: string, name: string}
---@return string[]
function Dialect:drop_view(view)
  return { "DROP VIEW IF EXISTS " .. self:qualify(view) }
end

---Brings the optimizer's statistics up to date.
---@param relation Relation
---@return string[]
function Dialect:analyze(relation)
  return { "ANALYZE " .. self:qualify(relation) }
end

---The lines that start a plan's script, so that the engine's own client runs it as this program would.
---@return string[]
function Dialect:script_preamble()
  return {}
end

---A statement as it stands in a script for that client.
---@param statement string
---@return string
function Dialect:script_statement(statement)
  return statement .. (statement:find "%-%-[^\n]*$" and "\n;" or ";")
end

return Dialect
