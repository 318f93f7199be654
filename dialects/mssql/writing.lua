-- SQL Server as a target: transactions, locks, the ledger, and getting rows in.
local Dialect = require "migrate.dialect"
local failure = require "migrate.failure"
local list = require "migrate.list"

---@class Mssql
local Mssql = { savepoint = { set = "SAVE TRANSACTION piece", undo = "ROLLBACK TRANSACTION piece" } }

-- FreeTDS 1.3 cannot send these in bulk, or not as they are.
local INSERTED_ONLY = list.set "xml json geometry other"

function Mssql:begin()
  return { "BEGIN TRANSACTION" }
end

-- Some errors end the transaction by themselves.
function Mssql:rollback()
  return { "IF @@TRANCOUNT > 0 ROLLBACK" }
end

local function app_lock(self, connection, procedure, name, arguments)
  local call = "DECLARE @result int; EXEC @result = %s @Resource = %s, @LockOwner = 'Session'%s; SELECT @result"
  local result = connection:execute(call:format(procedure, self:quote_text("migrate:" .. name), arguments))[1][1]
  return tonumber(result) >= 0
end

function Mssql:lock(connection, name)
  return app_lock(self, connection, "sp_getapplock", name, ", @LockMode = 'Exclusive', @LockTimeout = 0")
end

function Mssql:unlock(connection, name)
  app_lock(self, connection, "sp_releaseapplock", name, "")
end

local LEDGER = "CREATE TABLE %s (run nvarchar(64) %s, item nvarchar(128) %s, value nvarchar(max) NOT NULL, "
  .. "PRIMARY KEY (run, item))"

function Mssql:ledger_create()
  local exact = "COLLATE " .. self.collations.exact .. " NOT NULL"
  return { LEDGER:format(self:ledger_table(), exact, exact) }
end

local function is_identity(column)
  return column.identity
end

local function create_temporary(self, name, columns, more)
  local definitions = list.map(columns, function(column)
    -- Without a collation it would get tempdb's, which may have another code page.
    local default = column.type.kind == "text"
      and not column.native_type:lower():find "%scollate%s"
      and "DATABASE_DEFAULT"
    return self:plain_definition(list.merge(column, { collation = column.collation or default }))
  end)
  return ("CREATE TABLE %s (%s)"):format(name, table.concat(list.extend(definitions, more), ", "))
end

function Mssql:stage(columns)
  return { name = "#migrate_stage", columns = columns }
end

function Mssql:create_stage(stage)
  return list.extend(self:drop_stage(stage), { create_temporary(self, self:qualify(stage), stage.columns) })
end

---@param statement string
---@param relation Relation
---@param columns Column[] that it gives values
local function with_identities(self, statement, relation, columns)
  if not list.find(columns, is_identity) then return statement end
  local allow = "SET IDENTITY_INSERT " .. self:qualify(relation)
  return self:scoped(("%s ON; %s; %s OFF"):format(allow, statement, allow))
end

---Bulk copy skips checks and foreign keys, and fills no column by itself; an INSERT from the stage does all
---that.
local function needs_stage(relation, columns)
  local existed = relation.object_id ~= nil
  return #columns < #relation.columns or existed and (relation.checks[1] or relation.foreign_keys[1])
end

local function through_stage(self, relation, columns)
  local stage, names = self:stage(columns), self:quote_names(list.pluck(columns, "name"))
  local insert = ("INSERT INTO %s (%s) SELECT %s FROM %s"):format(
    self:qualify(relation),
    names,
    names,
    self:qualify(stage)
  )
  return list.merge(self:load(stage, columns), {
    before = self:create_stage(stage),
    after = list.extend({ with_identities(self, insert, relation, columns) }, self:drop_stage(stage)),
  })
end

-- See src/drivers/mssql/private.h for `format` and `bulk`.
function Mssql:load(relation, columns)
  local version = list.find(columns, function(column)
    return self:system_type(column) == "rowversion"
  end)
  if version then
    failure.refuse(
      ("the target's column %s is a rowversion, which takes no values"):format(version.name),
      "leave it out with --columns, or make it a binary(8)"
    )
  end
  local in_bulk = not list.find(columns, function(column)
    return INSERTED_ONLY[column.type.kind]
  end)
  if in_bulk and needs_stage(relation, columns) then return through_stage(self, relation, columns) end
  return list.merge(Dialect.load(self, relation, columns), {
    format = self:qualify(relation),
    bulk = in_bulk and create_temporary(self, "#migrate_twin", columns, { "[migrate probe] int NULL DEFAULT 1" })
      or "",
  })
end

-- The plain comparison can use an index. No collation tells `a` from `a `, nor 0x01 from 0x0100.
function Mssql:same_key(column)
  local name, kind = self:quote_name(column.name), column.type.kind
  return list.words(
    Dialect.same_key(self, column),
    kind == "text" and ("AND t.%s = s.%s COLLATE %s"):format(name, name, self.collations.exact),
    (kind == "text" or kind == "binary") and ("AND DATALENGTH(t.%s) = DATALENGTH(s.%s)"):format(name, name)
  )
end

function Mssql:update_from(relation, stage, columns, match)
  local joined = ("FROM %s AS t JOIN %s AS s ON %s"):format(self:qualify(relation), self:qualify(stage), match)
  local function pair(column, operator)
    return ("%s %s s.%s"):format(self:quote_name(column.name), operator, self:quote_name(column.name))
  end
  local sets = list.join(columns, ", ", function(column)
    return not column.identity and pair(column, "=")
  end)
  local identity = list.find(columns, is_identity)
  return list.words(
    identity
      and ("IF EXISTS (SELECT 1 %s WHERE t.%s) RAISERROR ('%s', 16, 1);"):format(
        joined,
        pair(identity, "<>"),
        "a row with the same key has another identity value, which SQL Server cannot update"
      ),
    sets ~= "" and ("UPDATE t SET %s %s"):format(sets, joined)
  )
end

function Mssql:insert_from(relation, stage, match)
  return with_identities(self, Dialect.insert_from(self, relation, stage, match), relation, stage.columns)
end

function Mssql:delete_from(relation, stage, match)
  return ("DELETE t FROM %s AS t JOIN %s AS s ON %s"):format(self:qualify(relation), self:qualify(stage), match)
end

function Mssql:delete_where(relation, condition)
  return ("DELETE t FROM %s AS t WHERE %s"):format(self:qualify(relation), condition)
end

-- CONVERT's styles that keep every digit.
local STYLES = { float = 3, binary = 1, datetime = 126, instant = 126 }

function Mssql:fingerprint(alias, columns)
  local parts = list.join(columns, " + ", function(column)
    local value = alias .. "." .. self:quote_name(column.name)
    local style = column.native_type:find "money" and 2 or STYLES[column.type.kind]
    local text = (style and "CONVERT(nvarchar(max), %s, %d)" or "CAST(%s AS nvarchar(max))"):format(value, style)
    return ("COALESCE(N'\"' + REPLACE(%s COLLATE %s, N'\"', N'\"\"') + N'\",', N',')"):format(
      text,
      self.collations.exact
    )
  end)
  return ("HASHBYTES('SHA2_256', %s)"):format(parts)
end

return Mssql
