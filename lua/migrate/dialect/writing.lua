-- A dialect as a target: what is there already, transactions, and getting rows in.
local list = require "migrate.list"

---@class Named
---@field schema? string
---@field name string
---@field kind string `schema`, `table`, `view`, `sequence`, `index`, `foreign_key`, `check`, or a NativeObject's
---@field table? string the table that it is a part of

---@class Dependent
---@field kind "table"|"view"|"routine"
---@field schema? string
---@field name string
---@field on {schema?: string, name: string}

---@class Dialect
---@field create_stage fun(self, stage: Relation, relation: Relation): string[] an empty temporary table, see `stage`
---@field fingerprint fun(self, alias: string, columns: Column[]): string SQL, equal for the very same values
---@field load_replacing? fun(self, relation: Relation, columns: Column[]): Load a row takes the place of its key's
---@field update_counting? fun(self, ...): string[] as `update_from`, and gives one row: how many it matched
local Dialect = {
  savepoint = { set = "SAVEPOINT piece", undo = "ROLLBACK TO SAVEPOINT piece", keep = "RELEASE SAVEPOINT piece" },
}

---Everything in the target whose name a new object must not take.
---@param connection Connection
---@return Named[]
function Dialect:names(connection)
  return self:list(connection)
end

---What would break if a table or view were dropped: tables with a foreign key to it, and views bound to it.
---@param _connection Connection
---@return Dependent[]
function Dialect:dependents(_connection)
  return {}
end

---@param connection Connection
---@param relations Relation[]
---@return boolean[]
function Dialect:have_rows(connection, relations)
  local rows = connection:execute(list.map(relations, function(relation)
    return ("SELECT CASE WHEN EXISTS (SELECT 1 FROM %s) THEN 1 ELSE 0 END"):format(self:qualify(relation))
  end))
  local answers = {}
  for i, row in ipairs(rows) do
    answers[i] = tonumber(row[1]) == 1
  end
  return answers
end

---Keeps an existing table's triggers and foreign keys out of the way of a load, where `session` does not.
---Both lists are stored in the ledger before the first is run.
---@param _connection Connection
---@param relation Relation as `catalog` gave it
---@param _objects NativeObject[] those that belong to it
---@return Step[] suspending
---@return Step[] restoring which also check the foreign keys
function Dialect:suspend(_connection, relation, _objects)
  return {},
    list.map(relation.foreign_keys, function(key)
      return not key.unvalidated and self:orphan_step(key, relation)
    end)
end

---@param _lazy? boolean a crash of the server may lose it whole, until a later one that is not lazy commits
---@return string[]
function Dialect:begin(_lazy)
  return { "BEGIN" }
end

---@return string[]
function Dialect:commit()
  return { "COMMIT" }
end

---@return string[]
function Dialect:rollback()
  return { "ROLLBACK" }
end

---Deletes the rows that meet the relation's `where`, or all, inside a transaction.
---@param relation Relation
---@return string[]
function Dialect:delete_rows(relation)
  return { list.words("DELETE FROM", self:from(relation), relation.where and "WHERE " .. relation.where) }
end

---The last act of a run that has succeeded, before its ledger is removed. It may be repeated.
---@param _connection Connection
function Dialect:finish(_connection) end

---The placeholder of a column's value in an INSERT.
---@param _column Column
---@return string
function Dialect:placeholder(_column)
  return "?"
end

---Refuses, before anything is written, a column whose values the engine would alter unseen.
---@param _relation Relation
---@param _column Column
function Dialect:check_column(_relation, _column) end

---How to add rows to a table.
---@param relation Relation
---@param columns Column[]
---@return Load
function Dialect:load(relation, columns)
  local names = self:quote_names(list.pluck(columns, "name"))
  return {
    insert_head = ("INSERT INTO %s (%s) VALUES "):format(self:qualify(relation), names),
    insert_row = "(" .. list.join(columns, ", ", function(column)
      return self:placeholder(column)
    end) .. ")",
  }
end

---How to add rows just as a like source sends them, if the driver can and every value would stay what it is.
---@param _source Dialect
---@param _relation Relation
---@param _columns Column[] the source's, each with its `target`
---@return Load?
function Dialect:load_relayed(_source, _relation, _columns) end

---The temporary table through which rows reach `load_upsert` and `load_delete`.
---@param columns Column[]
---@return Relation
function Dialect:stage(columns)
  return { name = "_migrate_stage", columns = columns }
end

---The query that has a stage's columns and no rows. One with `stands_for` is like the table's of that name.
---@param stage Relation
---@param relation Relation
---@return string
function Dialect:stage_model(stage, relation)
  local items = list.join(stage.columns, ", ", function(column)
    return self:quote_name(column.stands_for or column.name) .. " AS " .. self:quote_name(column.name)
  end)
  return ("SELECT %s FROM %s LIMIT 0"):format(items, self:qualify(relation))
end

---After these, `create_stage` gives an empty one again.
---@param stage Relation
---@return string[]
function Dialect:drop_stage(stage)
  return self:drop_tables { stage }
end

---Whether a key column of the table `t` has the very value of the stage's, `s`: no collation may merge two
---keys.
---@param column Column
---@return string
function Dialect:same_key(column)
  local name = self:quote_name(column.name)
  return ("t.%s = s.%s"):format(name, name)
end

---@param key Column[]
---@return string match
function Dialect:same_keys(key)
  return list.join(key, " AND ", function(column)
    return self:same_key(column)
  end)
end

---Has statements that join a stage to a table look each row up in the key's index, if there is one.
---@param _relation Relation
---@param _key Column[]
---@param statements string[]
---@return string[]
function Dialect:by_index(_relation, _key, statements)
  return statements
end

---@param relation Relation
---@param stage Relation
---@param columns Column[] those to set
---@param match string
---@return string
function Dialect:update_from(relation, stage, columns, match)
  local sets = list.join(columns, ", ", function(column)
    return ("%s = s.%s"):format(self:quote_name(column.name), self:quote_name(column.name))
  end)
  return ("UPDATE %s AS t SET %s FROM %s AS s WHERE %s"):format(
    self:from(relation),
    sets,
    self:qualify(stage),
    match
  )
end

---@param relation Relation
---@param stage Relation
---@param match string
---@param words? string what stands before SELECT
---@return string
function Dialect:insert_from(relation, stage, match, words)
  local names, name = self:quote_names(list.pluck(stage.columns, "name")), self:qualify(relation)
  return ("INSERT INTO %s (%s) %s %s FROM %s AS s WHERE NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s)"):format(
    name,
    names,
    list.words(words, "SELECT"),
    names,
    self:qualify(stage),
    name,
    match
  )
end

---@param relation Relation
---@param stage Relation
---@param match string
---@param _key Column[] the table's columns that `match` compares
---@return string
function Dialect:delete_from(relation, stage, match, _key)
  return self:delete_where(relation, ("EXISTS (SELECT 1 FROM %s AS s WHERE %s)"):format(self:qualify(stage), match))
end

---@param relation Relation
---@param condition string in which the table is `t`
---@return string
function Dialect:delete_where(relation, condition)
  return ("DELETE FROM %s AS t WHERE %s"):format(self:from(relation), condition)
end

local function staged_load(self, relation, columns, key, apply)
  local stage = self:stage(columns)
  local load = self:load(stage, columns)
  local applying = self:by_index(relation, key, apply(stage, self:same_keys(key)))
  load.before = list.extend(self:create_stage(stage, relation), load.before)
  load.after = list.extend(load.after or {}, applying, self:drop_stage(stage))
  return load
end

---How to update the rows that have the same key, and add the others.
---@param relation Relation
---@param columns Column[]
---@param key Column[]
---@return Load
function Dialect:load_upsert(relation, columns, key)
  local in_key = list.set(key)
  local others = list.filter(columns, function(column)
    return not in_key[column]
  end)
  return staged_load(self, relation, columns, key, function(stage, match)
    return list.extend(
      { others[1] and self:update_from(relation, stage, others, match) },
      { self:insert_from(relation, stage, match) }
    )
  end)
end

---How to delete the rows that have the same key.
---@param relation Relation
---@param columns Column[]
---@param key Column[]
---@return Load
function Dialect:load_delete(relation, columns, key)
  return staged_load(self, relation, columns, key, function(stage, match)
    return { self:delete_from(relation, stage, match, key) }
  end)
end

return Dialect
