-- MySQL and MariaDB as a target: what they have already, and getting rows in.
local Base = require "migrate.dialect"
local list = require "migrate.list"
local objects = require "dialects.mysql.objects"

local MySQL = {}

local PARALLEL_BYTES, ROOMY_PACKET_BYTES = 8 * 1024 * 1024, 4 * 1024 * 1024

local NAMES = {
  [[SELECT table_name AS name, CASE table_type WHEN 'VIEW' THEN 'view' WHEN 'SEQUENCE' THEN 'sequence' ELSE 'table' END
    AS kind FROM information_schema.tables WHERE table_schema = DATABASE()]],
  [[SELECT routine_name AS name, LOWER(routine_type) AS kind FROM information_schema.routines
    WHERE routine_schema = DATABASE()]],
  "SELECT event_name AS name, 'event' AS kind FROM information_schema.events WHERE event_schema = DATABASE()",
  [[SELECT constraint_name AS name, 'constraint' AS kind, IF(constraint_type = 'CHECK', NULL, table_name) AS `table`
    FROM information_schema.table_constraints WHERE table_schema = DATABASE()
    AND constraint_type IN ('FOREIGN KEY', 'CHECK')]],
}

local DEPENDENTS = [[
SELECT table_name AS name, referenced_table_name AS parent, NULLIF(constraint_schema, DATABASE()) AS other
FROM information_schema.referential_constraints WHERE unique_constraint_schema = DATABASE() ORDER BY 1]]

function MySQL:names(connection)
  local collations = self.flavor == "mariadb"
      and self.version >= 101000
      and "SELECT full_collation_name FROM information_schema.collation_character_set_applicability"
    or "SHOW COLLATION"
  self.collations = list.set(list.pluck(connection:execute(collations), 1))
  return connection:execute(NAMES)
end

function MySQL:dependents(connection)
  return list.map(connection:execute(DEPENDENTS), function(row)
    return { kind = "table", schema = row.other, name = row.name, on = { name = row.parent } }
  end)
end

-- A trigger cannot be switched off, only dropped and created again: for its definer, if this account may.
function MySQL:suspend(connection, relation, own)
  local suspending, restoring = Base.suspend(self, connection, relation, own)
  for _, trigger in
    ipairs(list.filter(own, function(object)
      return object.kind == "trigger"
    end))
  do
    local function step(kind, statements)
      return self:part_step(kind, relation, trigger, table.unpack(statements))
    end
    table.insert(suspending, list.merge(step("suspension of the trigger", { trigger.drop }), { optional = false }))
    table.insert(
      restoring,
      list.merge(
        step("trigger", objects.in_mode(self, trigger.definition, trigger.native.mode)),
        { parts = { step("trigger", trigger.statements) } }
      )
    )
  end
  return suspending, restoring
end

function MySQL:placeholder(column)
  local expression = self:write_expression(column, "given.v")
  -- A parameter has its type and character set already.
  if not expression or expression:find "^CONVERT%(" or expression == "given.v + 0" then return "?" end
  -- An expression may use its value several times.
  local given = (column.type.kind == "geometry" or column.type.kind == "enum") and "CAST(? AS BINARY)" or "?"
  return expression:find "given%.v.*given%.v"
      and ("(SELECT %s FROM (SELECT %s AS v) AS given)"):format(expression, given)
    or self:write_expression(column, "?")
end

local function takes_plain_values(self, load)
  return tonumber(self.server.packet_bytes) >= ROOMY_PACKET_BYTES and load.insert_row:find "^%(%?[, ?]*%)$"
end

-- MariaDB 10.11 computes some expressions only once for a whole array of rows.
local function takes_arrays(self, load)
  return self.flavor == "mariadb" and takes_plain_values(self, load)
end

function MySQL:load(relation, columns)
  local load, sets = Base.load(self, relation, columns), {}
  local fields = list.join(columns, ", ", function(column, i)
    local expression = self:write_expression(column, "@v" .. i)
    sets[#sets + 1] = expression and self:quote_name(column.name) .. " = " .. expression
    return expression and "@v" .. i or self:quote_name(column.name)
  end)
  load.bulk = self.server.local_infile == "1"
      and list.words(
        "LOAD DATA LOCAL INFILE 'rows' INTO TABLE",
        self:qualify(relation),
        "CHARACTER SET binary (" .. fields .. ")",
        sets[1] and "SET",
        table.concat(sets, ", ")
      )
    or nil
  -- Unless the lock mode is 2, LOAD DATA locks a table that has a counter, so its pages would load one at a
  -- time.
  local locks = self.server.counter_locks == "1"
    and list.find(relation.columns, function(column)
      return column.identity
    end)
  local large = ((relation.source or {}).bytes or 0) > PARALLEL_BYTES and self.options.jobs ~= 1
  load.format = takes_arrays(self, load) and (not load.bulk or locks and large) and "arrays"
    or self.distant and "gathered"
    or nil
  load.packet_bytes = math.tointeger(tonumber(self.server.packet_bytes))
  load.spelling = takes_plain_values(self, load) and { "SHOW WARNINGS LIMIT 1" } or nil
  return load
end

function MySQL:load_replacing(relation, columns)
  local load = self:load(relation, columns)
  load.insert_head, load.replaces = load.insert_head:gsub("^INSERT", "REPLACE"), true
  load.bulk = load.bulk and load.bulk:gsub("INTO TABLE", "REPLACE %0", 1)
  load.format = takes_arrays(self, load) and "arrays" or load.format
  return load
end

function MySQL:drop_stage(stage)
  return { "DROP TEMPORARY TABLE IF EXISTS " .. self:qualify(stage) }
end

-- A temporary table outlives a rollback.
function MySQL:create_stage(stage, relation)
  return list.extend(self:drop_stage(stage), {
    ("CREATE TEMPORARY TABLE %s %s"):format(self:qualify(stage), self:stage_model(stage, relation)),
  })
end

function MySQL:same_key(column)
  local name = self:quote_name(column.name)
  return Base.same_key(self, column)
    .. (
      column.type.kind == "text" and (" AND CAST(t.%s AS BINARY) = CAST(s.%s AS BINARY)"):format(name, name) or ""
    )
end

-- A column that is set to itself is not stamped with the time.
function MySQL:update_from(relation, stage, columns, match)
  local set = list.set(list.pluck(columns, "name"))
  local stamped = list.filter(relation.columns, function(column)
    return column.on_update_now and column.source and not set[column.name]
  end)
  return ("UPDATE %s AS s STRAIGHT_JOIN %s AS t ON %s SET %s"):format(
    self:qualify(stage),
    self:qualify(relation),
    match,
    list.join(list.extend(stamped, columns), ", ", function(column)
      local name = self:quote_name(column.name)
      return ("t.%s = %s.%s"):format(name, set[column.name] and "s" or "t", name)
    end)
  )
end

function MySQL:update_counting(...)
  return { self:update_from(...), "SELECT ROW_COUNT()" }
end

function MySQL:delete_from(relation, stage, match)
  return ("DELETE t FROM %s AS s STRAIGHT_JOIN %s AS t ON %s"):format(
    self:qualify(stage),
    self:qualify(relation),
    match
  )
end

function MySQL:delete_where(relation, condition)
  return ("DELETE t FROM %s AS t WHERE %s"):format(self:qualify(relation), condition)
end

-- A FLOAT's own text has only six digits.
function MySQL:fingerprint(alias, columns)
  return ("UNHEX(SHA2(CONCAT_WS(',', %s), 256))"):format(list.join(columns, ", ", function(column)
    local value = alias .. "." .. self:quote_name(column.name) .. (column.type.kind == "float" and " * 1e0" or "")
    return ("IFNULL(SHA2(CAST(%s AS BINARY), 256), '')"):format(value)
  end))
end

function MySQL:ledger_create()
  return { Base.ledger_create(self)[1] .. " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin" }
end

return MySQL
