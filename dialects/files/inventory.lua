-- Which tables a location holds, and in which files: those of its manifest, and those that others put there.
local commands = require "dialects.files.commands"
local failure = require "migrate.failure"
local list = require "migrate.list"
local location = require "dialects.files.location"

---@class DataFile
---@field path string from the location
---@field name string for messages
---@field bytes integer
---@field codec? string
---@field constants? table<string, string> the values of the partition that it lies in
---@field rows? integer from the manifest, as is `xxh3`
---@field xxh3? string

---@class Holding
---@field schema? string
---@field name string
---@field entry? table the manifest's
---@field parts DataFile[] those that the manifest lists
---@field lost string[] the names of those of them that are not there
---@field strays DataFile[] those that it does not
---@field twins? string[] the names of two of those that may be one file in two forms
---@field others string[] the names of files that are not in the format
---@field partitions string[] the names of the columns that directories stand for

local inventory = {}

-- Enough for a table's directory and its partitions.
local DEPTH = 12

local BYTES_PER_ROW = 100

local function is_hidden(path)
  return path:find "^[._]" or path:find "/[._]"
end

-- Hive and NiFi give their files numbers or UUIDs for names, and often no extension.
local function is_part(name)
  return name:find "^part%-[%l-]*%d"
    or name:find "^%d+_%d+"
    or name:find "^%x+%-%x+%-%x+%-%x+%-%x+"
    or name:find "^%d+$"
end

local function is_data(name, format)
  local _, extension, codec = location.split_name(name, format)
  return extension or is_part(name) and not (codec and name:match "^(.*)%." or name):find "%."
end

local function describe(files, file, path)
  local name = file.path == "" and files.location.file or path:match "[^/]*$"
  local shown = files.location.shown == "-" and "standard input" or files.location.shown
  return {
    path = file.path,
    name = file.path == "" and shown or shown .. "/" .. path,
    bytes = file.bytes,
    modified = file.modified,
    codec = name and select(3, location.split_name(name, files.name)),
  }
end

local function holding(holdings, key, named)
  holdings[key] = holdings[key]
    or list.merge(named, { parts = {}, lost = {}, strays = {}, others = {}, partitions = {} })
  return holdings[key]
end

---A part that is committed may still have its hidden name, if its run was killed just then.
local function add_exported(files, holdings, tables, present)
  for key, entry in pairs(tables) do
    local held = holding(holdings, key, commands.relation(key))
    held.entry = entry
    for _, part in ipairs(entry.parts) do
      local path = entry.directory .. "/" .. part.name
      local file = present[path] or present[("%s/.%s.tmp"):format(entry.directory, part.name)]
      local described = describe(files, file or { path = path }, path)
      held.parts[#held.parts + 1] =
        list.merge(described, { bytes = part.bytes, rows = part.rows, xxh3 = part.xxh3 })
      held.lost[#held.lost + 1] = not file and described.name or nil
      present[path] = nil
    end
  end
end

---Hive keeps a partition's values in its path, as `year=2024/`.
local function add_partitions(held, file)
  for name, text in file.path:gmatch "%f[^/\0]([^/=]+)=([^/]*)/" do
    file.constants = file.constants or {}
    file.constants[name] = text ~= "__HIVE_DEFAULT_PARTITION__" and commands.unescape(text) or nil
    held.partitions[#held.partitions + 1] = not list.set(held.partitions)[name] and name or nil
  end
end

---The table that a file belongs to: its directory's, its own, or that of the location itself.
local function owner(files, path)
  local directory, name = path:match "^([^/]*)/", path:match "[^/]*$"
  if directory and not directory:find "=" then
    return directory, files.is_target and commands.relation(directory) or { name = directory }
  end
  if files.is_target or not is_data(name, files.name) then return nil end
  local stem = (directory or is_part(name)) and files.location.identity:match "[^/:]*$"
    or location.split_name(name, files.name)
  return "/" .. stem, { name = stem }
end

---A file's archive sorts just after it. Outside a subdirectory, two files with one stem would make one table.
local function find_twins(files, held, file)
  local last = held.strays[#held.strays]
  if not last then return nil end
  local is_archive = file.codec and file.path:match "^(.*)%." == last.path
  local same_stem = location.split_name(file.path, files.name) == location.split_name(last.path, files.name)
  return (is_archive or same_stem and not file.path:find "/") and { last.name, file.name } or nil
end

local function add_foreign(files, holdings, present)
  for _, path in ipairs(list.keys(present)) do
    local key, named = owner(files, path)
    if key and not is_hidden(path) then
      local held, file = holding(holdings, key, named), describe(files, present[path], path)
      if is_data(path:match "[^/]*$", files.name) then
        held.twins = held.twins or find_twins(files, held, file)
        add_partitions(held, file)
        held.strays[#held.strays + 1] = file
      else
        held.others[#held.others + 1] = file.name
      end
    end
  end
end

local function single(files, file)
  local holdings, name = {}, files.location.file
  local stem = name and not files.location.stream and location.split_name(name, files.name) or "stdin"
  holding(holdings, "", { name = stem }).strays[1] = describe(files, file, "")
  return holdings
end

-- To a target, any directory with a file in it is a table.
local function by_label(files, holdings)
  local found = {}
  for key, held in pairs(holdings) do
    local label = files:label(held)
    local is_table = held.entry and not held.entry.staged or not held.entry and held.strays[1]
    if files.is_target or is_table and key == (files.location.only or key) then
      if found[label] then
        failure.refuse(("a file and a directory are both called %s"):format(label), "rename one")
      end
      found[label] = held
    end
  end
  return found
end

---@param files Dialect
---@param connection Connection
---@return table<string, Holding> by label
function inventory.take(files, connection)
  local present, holdings = {}, {}
  for _, file in ipairs(commands.ask(connection, "list", { depth = DEPTH })) do
    present[file.path] = file
  end
  if present[""] then return by_label(files, single(files, present[""])) end
  if not files.is_target and not next(present) and not files.location.exists then
    local shown = files.location.shown
    local hint = shown:find "[*?]" and "name the directory, and choose among its files with --table"
    failure.refuse("there is no file or directory " .. shown, hint)
  end
  local exported = next(present) and commands.ask(connection, "manifest", { member = "tables" })
  add_exported(files, holdings, exported or {}, present)
  add_foreign(files, holdings, present)
  local found = by_label(files, holdings)
  if not (files.is_target or exported or next(found)) then
    failure.refuse(
      ("there are no %s files in %s"):format(files.name, files.location.shown),
      "name one file, if it has another extension"
    )
  end
  return found
end

---@param held Holding
---@return DataFile[]
function inventory.files(held)
  return list.extend({}, held.parts, held.strays)
end

---The rows of a file or a piece of one, or a guess if they have not been counted.
---@param file DataFile
---@return integer
function inventory.rows(file)
  return file.rows or file.bytes // BYTES_PER_ROW + 1
end

return inventory
