-- SQLite as a target: what it has already, and getting rows in. The driver fires no triggers.
local Base = require "migrate.dialect"
local list = require "migrate.list"

local SQLite = {}

function SQLite:names(connection)
  return connection:execute [[SELECT name, type AS kind, CASE WHEN type = 'index' THEN tbl_name END AS "table"
    FROM sqlite_master WHERE type <> 'trigger'
    UNION ALL SELECT name, 'virtual table', NULL FROM pragma_table_list WHERE type = 'virtual'
    UNION ALL SELECT 'application_id', 'setting', NULL FROM pragma_application_id WHERE application_id
    UNION ALL SELECT 'user_version', 'setting', NULL FROM pragma_user_version WHERE user_version]]
end

function SQLite:dependents(connection)
  return list.map(
    connection:execute [[SELECT DISTINCT m.name, p.name AS parent FROM sqlite_master m,
    pragma_foreign_key_list(m.name) k JOIN sqlite_master p ON p.name = k."table" COLLATE NOCASE
    WHERE m.type = 'table' AND m.rootpage > 0 ORDER BY 1]],
    function(row)
      return { kind = "table", name = row.name, on = { name = row.parent } }
    end
  )
end

function SQLite:begin()
  return { "BEGIN IMMEDIATE" }
end

-- A table's own ON CONFLICT clause would replace or skip rows.
local function on_conflict(action, statement)
  return (statement:gsub("^%u+", "%0 OR " .. action))
end

-- ABORT would keep a journal for each statement, though the caller rolls back more than that.
function SQLite:load(relation, columns)
  local load = Base.load(self, relation, columns)
  return list.merge(load, { insert_head = on_conflict("FAIL", load.insert_head) })
end

function SQLite:load_replacing(relation, columns)
  local load = Base.load(self, relation, columns)
  return list.merge(load, { insert_head = on_conflict("REPLACE", load.insert_head) })
end

function SQLite:stage(columns)
  return list.merge(Base.stage(self, columns), { schema = "temp" })
end

function SQLite:create_stage(stage, relation)
  return {
    ("CREATE TABLE %s AS %s"):format(self:qualify(stage), self:stage_model(stage, relation)),
  }
end

function SQLite:same_key(column)
  local same = Base.same_key(self, column)
  return column.collation and ("%s AND %s COLLATE BINARY"):format(same, same) or same
end

function SQLite:update_from(...)
  return on_conflict("ABORT", Base.update_from(self, ...))
end

function SQLite:update_counting(...)
  return { self:update_from(...), "SELECT changes()" }
end

-- With EXISTS, it would read the whole table.
function SQLite:delete_from(relation, stage, match, key)
  local names = list.join(key, ", ", function(column)
    return "t." .. self:quote_name(column.name)
  end)
  local found = ("SELECT %s FROM %s AS s CROSS JOIN %s AS t ON %s"):format(
    names,
    self:qualify(stage),
    self:qualify(relation),
    match
  )
  return self:delete_where(relation, ("(%s) IN (%s)"):format(names, found))
end

-- quote() ends a text at its first NUL, and hex() would round a float.
function SQLite:fingerprint(alias, columns)
  local parts = list.map(columns, function(column)
    local value = alias .. "." .. self:quote_name(column.name)
    return ("iif(typeof(%s) = 'text', 't' || hex(%s), quote(%s))"):format(value, value, value)
  end)
  return list.join(list.chunks(parts, 100), " || ", function(chunk)
    return ("json_array(%s)"):format(table.concat(chunk, ", "))
  end)
end

function SQLite:insert_from(...)
  return on_conflict("ABORT", Base.insert_from(self, ...))
end

return SQLite
