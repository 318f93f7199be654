-- Any database with an ODBC driver, as a source. The methods here rely on the ODBC standard alone; once the
-- server has said what it is, those of its file in products/ take their place.
local Base = require "migrate.dialect"
local address = require "dialects.odbc.address"
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"
local products = require "dialects.odbc.products"

---@class Odbc: Dialect
---@field address Address
---@field info {product: string, server: string, database: string, quote: string} what the driver says
---@field settings? string what the product's driver should be told, unless the user says otherwise
---@field session_statements? string[]
local Odbc = {
  name = "odbc",
  driver = "odbc",
  traits = { schemas = true },
  expressions = { lexical = { name_quotes = { '""' } }, syntax = {}, reader = "dialects.odbc.expressions_reader" },
}

local function refuse_as_target()
  failure.refuse("odbc: can only be a source", "name the target by its own scheme, such as postgresql://")
end

function Odbc:locate(text)
  self.address = address.parse(text:match "^%w+:(.*)$")
  self.display, self.settings = self.address.display, products.named(self.address.driver or "").settings
end

Odbc.assume = refuse_as_target

-- Of a setting that is given twice, drivers differ in which they take.
function Odbc:parameters()
  local given = ";" .. self.address.text:lower():gsub("%s", "")
  local more = (self.settings or ""):gsub("(%w+)=[^;]*;", function(name)
    return given:find(";" .. name:lower() .. "=", 1, true) and ""
  end)
  return { connection_string = self.address.text .. more }
end

local function log_in(self)
  local failed, connection = failure.catch(core.connect, self.driver, self:parameters())
  if not failed then return connection end
  local unknown = failed.message:find "%[Driver Manager%]"
  failure.unconnected(
    list.merge(failed, { message = address.conceal(self.address, failed.message) }),
    self.display,
    unknown and "`odbcinst -q -d` lists the installed drivers, and `odbcinst -q -s` the data sources" or failed.hint
  )
end

function Odbc:connect(role)
  if self.is_target then refuse_as_target() end
  local connection = log_in(self)
  if not self.info then
    self.info = connection:execute '["info"]'[1]
    local told = self.settings
    for name, member in pairs(products.named(self.info.product)) do
      self[name] = member
    end
    if self.settings ~= told then
      connection:close()
      connection = log_in(self)
    end
    self:greet(connection)
  end
  connection:execute(self:session(role, connection))
  return connection
end

function Odbc:greet()
  self.flavor, self.database = self.info.product, self.info.database ~= "" and self.info.database or nil
  self.identity = list.words(self.display, self.info.server, self.database)
end

function Odbc:session()
  return self.session_statements or {}
end

-- No query without a table suits every product.
function Odbc:ping()
  return {}
end

-- A driver that quotes no names says so with a space.
function Odbc:quote_name(name)
  local quote = self.info.quote:match "^%S$" or '"'
  return quote .. name:gsub("%" .. quote, "%0%0") .. quote
end

return Base:extend(
  Odbc,
  require "dialects.odbc.types",
  require "dialects.odbc.catalog",
  require "dialects.odbc.reading",
  require "dialects.odbc.polling"
)
