-- From an endpoint as the user writes it to the dialect that serves it.
local core = require "migrate.core"
local failure = require "migrate.failure"
local files = require "migrate.files"
local list = require "migrate.list"
local spelling = require "migrate.spelling"

local endpoint = {}

local ALIASES = {
  postgres = "postgresql",
  mariadb = "mysql",
  sqlserver = "mssql",
  sqlite3 = "sqlite",
  pgsql = "postgresql",
  psql = "postgresql",
  pg = "postgresql",
}
local SCHEMES = { "mysql", "mariadb", "postgresql", "mssql", "sqlite", "odbc", "avro", "jsonl", "csv", "parquet" }

local THROUGH_ODBC, NAME_A_FORMAT = "read it through odbc:CONNECTION-STRING", "put a format before it, as in avro:"
local NO_DIALECT = {
  oracle = THROUGH_ODBC,
  db2 = THROUGH_ODBC,
  s3 = NAME_A_FORMAT .. "s3://BUCKET/PATH",
  hdfs = NAME_A_FORMAT .. "hdfs://NAMENODE/PATH",
  file = NAME_A_FORMAT .. "PATH",
}

-- The scheme that a path lacks, by its extension.
local FORMATS = {
  csv = "csv",
  tsv = "csv",
  jsonl = "jsonl",
  ndjson = "jsonl",
  json = "jsonl",
  avro = "avro",
  parquet = "parquet",
}

local search_path

local function search_directory(module)
  local name = search_path and module:match "^dialects%.(.+)$"
  if not name then return nil end
  local base = search_path .. "/" .. name:gsub("%.", "/")
  local path = list.find({ base .. ".lua", base .. "/init.lua" }, core.stat)
  return path and files.load(path)
end

table.insert(package.searchers, 1, search_directory)

local function new_dialect(scheme, options)
  search_path = options.dialect_path
  if search_path and not core.stat(search_path) then failure.refuse("there is no directory " .. search_path) end
  scheme = scheme:gsub("%+.*", "") -- SQLAlchemy's URLs name a driver there
  local module = "dialects." .. (ALIASES[scheme] or scheme)
  local found = list.find(package.searchers, function(search)
    return search(module)
  end)
  if not found then
    failure.refuse(
      "there is no dialect " .. scheme,
      NO_DIALECT[scheme] or spelling.hint(scheme, SCHEMES, "it is one of: " .. table.concat(SCHEMES, ", "))
    )
  end
  return require(module):extend { options = options }
end

local function named_connection(name)
  local variable = "MIGRATE_CONNECTION_" .. name:upper():gsub("%W", "_")
  if os.getenv(variable) then return os.getenv(variable) end
  local path = (os.getenv "XDG_CONFIG_HOME" or (os.getenv "HOME" or "") .. "/.config") .. "/migrate/connections"
  for line in (core.stat(path) and files.read(path) or ""):gmatch "[^\r\n]+" do
    local key, text = line:match "^%s*([^#=]-)%s*=%s*(.-)%s*$"
    if key == name then return text end
  end
  failure.refuse(
    "there is no connection @" .. name,
    ("set %s, or add a line `%s = URL` to %s"):format(variable, name, path)
  )
end

---A mistyped URL or a missing scheme must not quietly become a new SQLite file.
local function check_bare_path(path, file)
  local extension = (path:lower():gsub("%.gz$", ""):match "%.(%w+)$" or "")
  local is_directory = file and file.kind == "directory" or path:find "/$"
  local format = FORMATS[extension] or is_directory and "avro"
  if format then
    failure.refuse(path .. " is not a SQLite file", ("say what it holds, as in %s:%s"):format(format, path))
  elseif extension == "sql" then
    failure.refuse(path .. " is not a SQLite file", "load a dump into a server first, and give that server's URL")
  elseif not file and not list.set "db db3 sqlite sqlite3"[extension] then
    failure.refuse(
      path .. " is neither a URL nor a file",
      ("write a server as SCHEME://USER@HOST/DATABASE, or a new SQLite file as sqlite:%s"):format(path)
    )
  end
end

---@param text string
---@param options table
---@return Dialect
function endpoint.open(text, options)
  if text:find "^@[%w_.-]+$" then text = named_connection(text:sub(2)) end
  text = text:gsub("^jdbc:", "")
  local scheme = text:match "^(%a[%w+]+):"
  local file = core.stat(text)
  local is_known, is_file = list.set(SCHEMES)[scheme or ""], file and file.kind == "file"
  -- The later messages repeat the text, so whatever may hold a password is refused here.
  if not is_known and not is_file and (not scheme or text:find "^[^/]*:[^/]*@") and text:find "[@=]" then
    failure.refuse("an endpoint is neither a URL nor a file", "write it as SCHEME://USER:PASSWORD@HOST/DATABASE")
  end
  if not scheme or file and not is_known then
    check_bare_path(text, file)
    scheme, text = "sqlite", "sqlite:" .. text
  end
  local dialect = new_dialect(scheme:lower(), options)
  dialect:locate(text)
  return dialect
end

---A dialect with no server behind it.
---@param name string
---@param options table
---@return Dialect
function endpoint.assume(name, options)
  local dialect = new_dialect(name:lower(), options)
  dialect:assume(name:lower())
  return dialect
end

return endpoint
