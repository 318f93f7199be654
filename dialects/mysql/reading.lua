-- MySQL and MariaDB as a source: one snapshot for several readers, and the values that a lax server holds.
local Base = require "migrate.dialect"
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"

local MySQL = {}

local BEGIN = { "START TRANSACTION WITH CONSISTENT SNAPSHOT", "SAVEPOINT unlocked" }

-- For each table that it opens, the server goes through all the locks that the transaction has.
local LOCKED_AT_ONCE = 256

local function lock_tables(self, tables)
  return tables[1]
    and "LOCK TABLES "
      .. list.join(tables, ", ", function(listed)
        return self:qualify(listed) .. " READ"
      end)
end

---A new connection that holds the first of some locks that the account may take and gets within moments.
local function holding(self, attempts)
  for _, statements in ipairs(attempts) do
    local holder = self:connect_more("read", 1)[1]
    local sql = list.extend({ "SET lock_wait_timeout = 2", "SET SESSION TRANSACTION READ WRITE" }, statements)
    if holder and not failure.catch(holder.execute, holder, sql) then return holder end
    if holder then holder:close() end
  end
end

---A connection that keeps the tables' writers from committing until it is closed, if the account can.
---@param tables Listed[]
---@return Connection?
function MySQL:hold_commits(tables)
  local locks = { lock_tables(self, tables) }
  local mariadb = self.flavor == "mariadb"
  return holding(
    self,
    list.extend(
      { mariadb and { "BACKUP STAGE START", "BACKUP STAGE BLOCK_COMMIT" } or nil },
      { locks[1] and locks },
      { not mariadb and { "FLUSH TABLES WITH READ LOCK" } or nil }
    )
  )
end

-- A snapshot cannot be shared, so the readers take theirs while nothing can commit. Tables without
-- transactions have no snapshots, and stay locked until they are read.
---@param meanwhile? function called while nothing can commit, if that can be had
function MySQL:snapshot(connection, tables, count, meanwhile)
  local volatile = list.filter(tables, function(listed)
    return listed.volatile
  end)
  self.holder = volatile[1] and holding(self, { { lock_tables(self, volatile) } })
  self.unguarded = not self.holder and volatile or {}
  local readers = list.extend({ connection }, self:connect_more("read", count - 1))
  local pause <close> = (#readers > 1 or meanwhile) and self:hold_commits(tables) or nil
  if pause and meanwhile then meanwhile() end
  while not pause and #readers > 1 do
    table.remove(readers):close()
  end
  core.parallel(#readers, function(i)
    readers[i]:execute(BEGIN)
    self:limit_locks(readers[i], LOCKED_AT_ONCE)
  end)
  return readers
end

function MySQL:release()
  if self.holder then self.holder:close() end
end

-- A writer that waits for the holder's lock would otherwise be served first, and the reader never.
function MySQL:query(relation, select_list, condition)
  return Base.query(self, relation, (relation.volatile and "HIGH_PRIORITY " or "") .. select_list, condition)
end

function MySQL:measures(column, value)
  return ("MAX(%s(%s)) AS length"):format(column.type.kind == "text" and "CHAR_LENGTH" or "LENGTH", value)
end

---A rare value that a column may hold, and what follows if it does or does not.
---@class Doubt
---@field column Column
---@field condition string
---@field settle fun(found: boolean)

local function is_unsigned_64(column)
  return column.type.kind == "integer" and column.type.unsigned and column.type.bits == 64
end

local function doubt_about(self, column, relation, planner)
  local type, value = column.type, self:value_of(column)
  if type.kind == "enum" and not list.set(type.labels)[""] then
    return value .. " + 0 = 0",
      function(found)
        if found then table.insert(type.labels, planner.like and #type.labels + 1 or 1, "") end
      end
  elseif planner.like or column.retyped then
    return nil
  elseif type.kind == "duration" then
    local hours = tonumber((column.default or ""):match "^'(%-?%d+):" or 0)
    if hours >= 24 or (column.default or ""):find "^'%-" then return nil end
    return ("%s < '00:00' OR %s >= '24:00'"):format(value, value),
      function(found)
        type.kind = found and type.kind or "time"
      end
  elseif (type.kind == "date" or type.kind == "datetime" or type.kind == "instant") and not column.nullable then
    if column.default and column.default:find "^'0000%-00%-00" then
      column.default, column.nullable = nil, not list.set((relation.primary_key or {}).columns or {})[column.name]
      if column.nullable then return nil end
    end
    return value .. " + 0 = 0", function(found)
      column.nullable = found
    end
  end
end

---For each TABLE.COLUMN that foreign keys link, the list of all that are linked with it.
local function link_groups(tables)
  local groups = {}
  for _, relation in ipairs(tables) do
    for _, key in ipairs(relation.foreign_keys) do
      for i, name in ipairs(key.columns) do
        local child, parent = relation.name .. "." .. name, key.parent.name .. "." .. key.parent.columns[i]
        groups[parent] = groups[parent] or { parent }
        for _, member in ipairs(groups[child] ~= groups[parent] and (groups[child] or { child }) or {}) do
          groups[member] = list.extend(groups[parent], { member })
        end
      end
    end
  end
  return groups
end

---Unsigned 64-bit columns that number or link rows should be plain integers where they can: those that
---foreign keys link with each other, all or none.
local function narrowing(tables, planner)
  if planner.like then return {} end
  local linked, groups = link_groups(tables), {}
  for _, relation in ipairs(tables) do
    for _, column in ipairs(list.filter(relation.columns, is_unsigned_64)) do
      groups[column] = linked[relation.name .. "." .. column.name]
        or (column.identity or planner.target.traits.no_decimals) and {}
        or nil
      if groups[column] and column.identity and type(column.identity.next) == "string" then
        groups[column].wide = true
      end
    end
  end
  return groups
end

local function doubts_about(self, relation, planner, groups)
  return list.map(relation.columns, function(column)
    local condition, settle = doubt_about(self, column, relation, planner)
    if groups[column] then
      condition = self:value_of(column) .. " > 9223372036854775807"
      settle = function(found)
        groups[column].wide = groups[column].wide or found
      end
    end
    return condition and { column = column, condition = condition, settle = settle }
  end)
end

-- The rights without which the server hides objects of a kind altogether.
local REVEALING = {
  { "triggers", { "TRIGGER" } },
  { "routines", { "EXECUTE", "ALTER ROUTINE", "SHOW_ROUTINE", "SELECT.* ON %*%.%*" } },
  { "events", { "EVENT" } },
}

local function note_hidden_objects(connection, planner)
  local grants = list.pluck(connection:execute "SHOW GRANTS", 1)
  local function granted(right)
    return list.find(grants, function(grant)
      return grant:find("[ ,]" .. right)
    end)
  end
  local hidden = list.map(granted "ALL PRIVILEGES" and {} or REVEALING, function(entry)
    return not list.find(entry[2], granted) and entry[1]
  end)
  if hidden[1] then
    planner:note(
      ("this account cannot see the source's %s, so any that it has are left behind"):format(
        table.concat(hidden, " or ")
      )
    )
  end
end

function MySQL:examine(readers, tables, thorough, planner)
  if tables[1] and not tables[1].select and not planner.target.traits.rows_only then
    note_hidden_objects(readers[1], planner)
  end
  local groups = narrowing(tables, planner)
  local doubted = list.map(tables, function(relation)
    local doubts = doubts_about(self, relation, planner, groups)
    return doubts[1] and { relation = relation, doubts = doubts }
  end)
  planner.job:work_through(list.chunks(doubted, 1 + #doubted // 16), #readers, function(chunk, worker)
    local answers = readers[worker]:execute(list.map(thorough and chunk or {}, function(entry)
      return self:query(
        entry.relation,
        list.join(entry.doubts, ", ", function(doubt)
          return "MAX(" .. doubt.condition .. ")"
        end)
      )
    end))
    for position, entry in ipairs(chunk) do
      for i, doubt in ipairs(entry.doubts) do
        doubt.settle(thorough and answers[position][i] == "1" or false)
        doubt.column.assumed = not thorough or nil
      end
    end
  end)
  for _, entry in ipairs(doubted) do
    self:loosen_null_key(entry.relation, planner)
  end
  for column, group in pairs(groups) do
    column.type.unsigned = group.wide or nil
  end
  for _, listed in ipairs(self.unguarded or {}) do
    planner:note_for("without transactions or the right to LOCK TABLES, these are read as they change", listed.name)
  end
end

return MySQL
