-- A dialect as a source: its catalog, its snapshot and its SELECTs.
local list = require "migrate.list"

---@class Listed
---@field schema? string
---@field name string
---@field kind "table"|"view"
---@field rows? integer an estimate
---@field bytes? integer an estimate
---@field unreadable? string why this account cannot read all of it

---@class Dialect
---@field list fun(self, connection: Connection): Listed[] the users' tables and views, sorted
---@field catalog fun(self, connection: Connection, wanted: Listed[]): Schema those, and all other objects
---@field describe fun(self, connection: Connection, query: string): Column[] a query's result columns
local Dialect = {}

---Starts transactions that all see the same moment.
---@param connection Connection
---@param _tables Listed[] what will be read
---@param _count integer how many readers are wanted; there may be fewer
---@return Connection[] readers of which the first is `connection`
function Dialect:snapshot(connection, _tables, _count)
  connection:execute(self:begin())
  return { connection }
end

---One object for each account, to be listed and never recreated.
---@param kind "privileges"|"ownership"
---@param statements table<string, string[]> by account
---@return NativeObject[]
function Dialect:account_objects(kind, statements)
  return list.map(list.keys(statements), function(account)
    return {
      kind = kind,
      name = "of " .. account,
      definition = table.concat(statements[account], ";\n"),
      needed = true,
      reason = "accounts and their rights are not carried",
    }
  end)
end

---Has `rest` let go of what a reader holds, by going back to the savepoint `unlocked`, which it has just set.
---@param reader Connection
---@param relations integer how many it may hold
function Dialect:limit_locks(reader, relations)
  self.locks = self.locks or {}
  self.locks[reader] = { held = 0, most = relations }
end

---Is told that a reader has read some more relations. A transaction keeps the locks of all that it has read.
---@param reader Connection
---@param relations integer
function Dialect:rest(reader, relations)
  local locks = (self.locks or {})[reader]
  if not locks then return end
  locks.held = locks.held + relations
  if locks.held < locks.most then return end
  reader:execute "ROLLBACK TO SAVEPOINT unlocked"
  locks.held = 0
end

---Gives up whatever `snapshot` holds besides the readers.
function Dialect:release() end

---A text that is the same for two snapshots only if no row changed between them, if the engine can tell.
---@param _connection Connection the snapshot's first reader
---@param _tables Relation[]
---@return string?
function Dialect:change_token(_connection, _tables) end

---Corrects columns' `type` and `nullable` by what they hold, where their declaration does not tell the
---planner's target enough. Unless `thorough`, it may guess at rare values and set `assumed` on the column: if
---a row then proves unfit there, the run is planned again, thoroughly.
---@param _readers Connection[]
---@param _tables Relation[]
---@param _thorough boolean
---@param _planner Planner
function Dialect:examine(_readers, _tables, _thorough, _planner) end

---For `examine`: another engine's primary key takes no NULL.
---@param relation Relation
---@param planner Planner
function Dialect.loosen_null_key(_, relation, planner)
  local parts, nullable = {}, false
  for i, name in ipairs((relation.primary_key or {}).columns or {}) do
    parts[i], nullable = { column = name }, nullable or (list.named(relation.columns, name) or {}).nullable
  end
  if not nullable then return end
  planner:note_for("a primary key that holds NULL becomes a unique index", relation.name)
  relation.primary_key = nil
  table.insert(relation.indexes, { unique = true, parts = parts })
end

---@class Measure
---@field length? integer of text in characters, of binary in bytes
---@field whole_digits? integer of decimals
---@field scale? integer of decimals
---@field nonfinite? boolean NaN or an infinity occurs

---The SQL for the fields of a Measure, as a select list of aggregates.
---@param column Column
---@param value string the SQL of its value
---@return string
function Dialect:measures(column, value)
  return column.type.kind == "decimal" and "NULL AS scale" or ("MAX(LENGTH(%s)) AS length"):format(value)
end

---Scans a column for its largest values. A target asks when it has no type without a limit.
---@param connection Connection
---@param relation Relation
---@param column Column
---@return Measure
function Dialect:measure(connection, relation, column)
  local row = connection:execute(self:query(relation, self:measures(column, self:value_of(column))))[1]
  return {
    length = tonumber(row.length),
    whole_digits = tonumber(row.whole_digits),
    scale = tonumber(row.scale),
    nonfinite = tonumber(row.nonfinite) == 1,
  }
end

---@param column Column
---@return string sql the column, or the expression that a hook gave it
function Dialect:value_of(column)
  return column.value and "(" .. column.value .. ")" or self:quote_name(column.name)
end

---The select-list item that gives a column's values in the form that `transfer` describes.
---@param column Column
---@return string
function Dialect:read_expression(column)
  return self:value_of(column)
end

---What follows FROM.
---@param relation Relation
---@return string
function Dialect:from(relation)
  return relation.select and "(" .. relation.select .. "\n) AS q" or self:qualify(relation)
end

---@param relation Relation whose `where` applies
---@param select_list string
---@param condition? string
---@return string
function Dialect:query(relation, select_list, condition)
  local conditions = { relation.where and "(" .. relation.where .. "\n)" or nil }
  conditions[#conditions + 1] = condition and "(" .. condition .. ")"
  return list.words(
    "SELECT",
    select_list,
    "FROM",
    self:from(relation),
    conditions[1] and "WHERE",
    table.concat(conditions, " AND ")
  )
end

---The query of one page, which the driver's reader runs.
---@param relation Relation
---@param columns Column[]
---@param condition? string one of `page_conditions`
---@return string
function Dialect:select(relation, columns, condition)
  local items = list.join(columns, ", ", function(column)
    return self:read_expression(column)
  end)
  local order = relation.ordered and self:quote_names(list.pluck(relation.key, "name"))
  return self:query(relation, items, condition) .. (order and " ORDER BY " .. order or "")
end

---Fails if the user's SQL in a relation's `where` or a column's `value` is wrong. Reads no rows.
---@param connection Connection
---@param relation Relation
function Dialect:check_select(connection, relation)
  connection:describe(self:select(relation, relation.columns))
end

return Dialect
