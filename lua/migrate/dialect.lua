-- The base of every dialect. An instance stands for one endpoint. This file has what concerns the endpoint
-- and its words; the methods that read, define and write tables are in dialect/*.lua. A dialect overrides
-- what its engine does otherwise, and must supply the methods that are only declared (`@field`).
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"
local url = require "migrate.url"

---@class Traits
---@field schemas? boolean tables live in named schemas
---@field sequences? boolean
---@field transactional_ddl? boolean
---@field clustered? boolean rows are stored by primary key, so it is created with the table and loaded in order
---@field single_writer? boolean
---@field rows_only? boolean it stores tables and nothing else, so keys, defaults and views are not missed
---@field no_decimals? boolean it has no exact number wider than 64 bits
---@field name_bytes? integer the longest name
---@field name_characters? integer the same, where characters count
---@field folds_columns? boolean the names of columns, indexes and constraints that differ only in case clash
---@field folds_tables? boolean and so do those of tables
---@field system_columns? table<string, true> names that no column may have
---@field shared_names? table<string, true> which of `index`, `foreign_key` and `check` are named per schema

---@alias Role "read"|"write"

---@class Dialect
---@field name string dialects of one name are like engines
---@field driver string
---@field capture? string the module for its change log; see dialect/capture.lua
---@field traits Traits
---@field expressions table see sql/translate.lua
---@field options table the command's options, with underscores for dashes
---@field location table what `locate` found
---@field display string the endpoint without secrets
---@field takes_stdout? boolean rows are written to standard output
---@field starts_over? boolean its ledger does not outlast its connections
---@field any_database? boolean it only lists databases, so its URL need not name one
---@field unmatched? string[] the patterns of --exclude that match none of its tables
---@field is_target? boolean
---@field distant? boolean of a target: round trips to it are worth sparing
---@field flavor? string which product of a family
---@field version integer major * 10000 + minor * 100 + patch
---@field database? string
---@field default_schema? string
---@field identity string equal for two endpoints only if they are the same database
---@field parameters fun(self, role: Role): table<string, string> what the driver connects with
---@field greet fun(self, connection: Connection) learns the fields from `flavor` to `identity`
---@field parse_type fun(self, native_type: string): Type
---@field databases? fun(self, connection: Connection): string[] the users' databases on the same server
---@field login_hints string[][] a pattern of a message on logging in, and the way out
local Dialect = { traits = {}, login_hints = {}, expressions = {}, version = 0 }

---A dialect that overrides this one with the fields of the given tables.
---@param ... table
---@return Dialect
function Dialect:extend(...)
  return setmetatable(list.merge(...), { __index = self })
end

---Reads the endpoint as the user wrote it, without any `jdbc:` before it.
---@param text string
function Dialect:locate(text)
  self.location = url.parse(text)
  self.display = url.display(self.location)
end

---Turns to another database of the same server.
---@param name string
function Dialect:choose_database(name)
  self.location.database = name
  self.display = url.display(self.location)
end

---Stands in for `locate` and `greet` when there is no server.
---@param name string what followed --dialect
function Dialect:assume(name)
  self.display = name
end

---The statements that set up each new connection.
---@param _role Role
---@return string[]
function Dialect:session(_role)
  return {}
end

---@param role Role
---@return Connection
function Dialect:connect(role)
  local connection
  local failed = failure.catch(function()
    connection = core.connect(self.driver, self:parameters(role))
    if not self.identity then self:greet(connection) end
    connection:execute(self:session(role))
  end)
  if not failed then return connection end
  if connection then connection:close() end
  local known = list.find(self.login_hints, function(hint)
    return failed.message:find(hint[1])
  end)
  failure.unconnected(failed, self.display, failed.hint or known and known[2])
end

---Statements that do nothing but take a round trip.
---@return string[]
function Dialect:ping()
  return self.traits.rows_only and {} or { "SELECT 1" }
end

---@param connection Connection
---@return number seconds as first measured
function Dialect:round_trip(connection)
  for _ = 1, self.least_round_trip and 0 or 2 do
    local began = core.clock()
    connection:execute(self:ping())
    self.least_round_trip = math.min(self.least_round_trip or math.huge, core.clock() - began)
  end
  return self.least_round_trip
end

---Opens further connections side by side. A server that has no room for more gives fewer.
---@param role Role
---@param count integer
---@return Connection[]
function Dialect:connect_more(role, count)
  local opened = {}
  core.parallel(math.max(0, count), function()
    local _, connection = failure.catch(self.connect, self, role)
    opened[#opened + 1] = connection
  end)
  return opened
end

---A name like the given one, without whatever the engine forbids even in quotes. Its length is cut later.
---@param name string
---@return string
function Dialect:legal_name(name)
  return name == "" and "_" or name
end

---@param name string
---@return string
function Dialect:quote_name(name)
  return '"' .. name:gsub('"', '""') .. '"'
end

---@param text string
---@return string
function Dialect:quote_text(text)
  return "'" .. text:gsub("'", "''") .. "'"
end

---@param bytes string
---@return string
function Dialect:quote_bytes(bytes)
  return "X'" .. bytes:gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end) .. "'"
end

---@param object {schema?: string, name: string}
---@return string
function Dialect:qualify(object)
  return (object.schema and self:quote_name(object.schema) .. "." or "") .. self:quote_name(object.name)
end

---@param names string[]
---@return string quoted with commas between them
function Dialect:quote_names(names)
  return list.join(names, ", ", function(name)
    return self:quote_name(name)
  end)
end

---@param texts string[]
---@return string quoted with commas between them
function Dialect:quote_texts(texts)
  return list.join(texts, ", ", function(text)
    return self:quote_text(text)
  end)
end

---An object's name for people: without quotes, and without the default schema.
---@param object {schema?: string, name: string}
---@return string
function Dialect:label(object)
  return object.schema and object.schema ~= self.default_schema and object.schema .. "." .. object.name
    or object.name
end

---A query cut to its first rows.
---@param query string starts with SELECT
---@param rows integer
---@return string
function Dialect:limit(query, rows)
  return ("%s LIMIT %d"):format(query, rows)
end

return Dialect:extend(
  require "migrate.dialect.transfer",
  require "migrate.dialect.reading",
  require "migrate.dialect.paging",
  require "migrate.dialect.ddl",
  require "migrate.dialect.writing",
  require "migrate.dialect.polling",
  require "migrate.dialect.fleeting",
  require "migrate.dialect.ledger"
)
