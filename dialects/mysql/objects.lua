-- What only MySQL and MariaDB can recreate: routines, triggers and events; and the rights on tables,
-- which are only listed.
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"

local objects = {}

local NAMES = [[
SELECT routine_type AS kind, routine_name AS name, NULL AS owner, 0 AS place FROM information_schema.routines
WHERE routine_schema = DATABASE()
UNION ALL SELECT 'TRIGGER', trigger_name, event_object_table, action_order FROM information_schema.triggers
WHERE event_object_schema = DATABASE()
UNION ALL SELECT 'EVENT', event_name, NULL, 0 FROM information_schema.events WHERE event_schema = DATABASE()
ORDER BY 1, 3, 4, 2]]

-- Rights on the whole database belong to the account, and those of the account that reads to the migration.
local RIGHTS = [[
SELECT grantee, table_name, privilege_type, column_name FROM (
  SELECT grantee, table_schema, table_name, privilege_type, NULL AS column_name FROM information_schema.table_privileges
  UNION ALL SELECT grantee, table_schema, table_name, privilege_type, column_name
  FROM information_schema.column_privileges) AS rights
WHERE table_schema = DATABASE() AND REPLACE(grantee, '''', '') <> CURRENT_USER() ORDER BY 1, 2, 3, 4]]

---A definition without its DEFINER, who may not exist in the target, and without the name of its own
---database, through which it would go on using the source.
local function portable(dialect, text, kind)
  local scanned, pieces, from = tokens.scan(text, dialect) or {}, { "CREATE " }, nil
  for i, token in ipairs(scanned) do
    local word = token.kind == "word" and token.value:upper()
    from = from or (word == kind:match "%u+" or word == "AGGREGATE") and token.from or nil
    local qualifies = token.value == dialect.database
      and token.kind ~= "string"
      and (scanned[i + 1] or {}).value == "."
    if from and qualifies and scanned[i - 1].value ~= "." then
      pieces[#pieces + 1], from = text:sub(from, token.from - 1), scanned[i + 1].to + 1
    end
  end
  return from and table.concat(pieces) .. text:sub(from) or text
end

---Statements that create an object under the SQL mode that it was written in.
---@param dialect Dialect
---@param text string
---@param mode string
---@return string[]
function objects.in_mode(dialect, text, mode)
  -- MySQL 8 no longer knows this mode, which has no bearing on a routine.
  mode = mode:gsub("NO_AUTO_CREATE_USER,?", ""):gsub(",$", "")
  return { ("SET sql_mode = '%s'"):format(mode), text, ("SET sql_mode = '%s'"):format(dialect.write_mode) }
end

local function clockwork(dialect, name, text, mode)
  local head, rest = text:match "^(.- PRESERVE) ENABLE( .*)$"
  local alter = "ALTER EVENT " .. dialect:quote_name(name)
  return head
    and {
      stopped = objects.in_mode(dialect, portable(dialect, head .. " DISABLE" .. rest, "EVENT"), mode),
      stop = objects.in_mode(dialect, alter .. " DISABLE", mode),
      start = objects.in_mode(dialect, alter .. " ENABLE", mode),
    }
end

---@param dialect Dialect
---@param connection Connection
---@return NativeObject[]
function objects.read(dialect, connection)
  local named = connection:execute(NAMES)
  local shown = connection:execute(list.map(named, function(row)
    return ("SHOW CREATE %s %s"):format(row.kind, dialect:quote_name(row.name))
  end))
  return list.map(named, function(row, i)
    local text, mode = shown[i][row.kind == "EVENT" and 4 or 3], shown[i].sql_mode
    return {
      kind = row.kind:lower(),
      name = row.name,
      table = row.owner and { name = row.owner },
      definition = text or "-- hidden from this account",
      reason = not text and "this account may not see its text" or nil,
      statements = text and objects.in_mode(dialect, portable(dialect, text, row.kind), mode),
      clockwork = row.kind == "EVENT" and text and clockwork(dialect, row.name, text, mode) or nil,
      native = { mode = mode },
      drop = ("DROP %s IF EXISTS %s"):format(row.kind, dialect:quote_name(row.name)),
    }
  end)
end

---One object for each account that has rights on single tables or columns.
---@param dialect Dialect
---@param connection Connection
---@param selected table<string, true> the names of tables and views
---@return NativeObject[]
function objects.rights(dialect, connection, selected)
  local grants = {}
  for _, row in ipairs(connection:execute(RIGHTS)) do
    local account, table_name, right, column = table.unpack(row, 1, 4)
    if selected[table_name] then
      local part = column and "(" .. dialect:quote_name(column) .. ")"
      local grant = list.words("GRANT", right, part, "ON", dialect:quote_name(table_name), "TO", account)
      list.add_under(grants, account, grant)
    end
  end
  return dialect:account_objects("privileges", grants)
end

return objects
