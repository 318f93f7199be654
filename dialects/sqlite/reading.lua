-- SQLite as a source: one snapshot for several readers, and pages.
local Base = require "migrate.dialect"
local core = require "migrate.core"
local list = require "migrate.list"

local SQLite = {}

local BEGIN = { "BEGIN", "SELECT count(*) FROM sqlite_master" }

local function state_of(path)
  return list.join({ path, path .. "-wal" }, " ", function(name)
    local file = core.stat(name)
    return file and file.size > 0 and ("%s %d %s"):format(file.identity, file.size, file.changed)
  end)
end

-- The readers see the same moment if nothing was committed while they began, which a further connection can
-- tell.
function SQLite:snapshot(connection, _, count)
  local readers = list.extend({ connection }, self:connect_more("read", count > 1 and count or 0))
  local watcher <close> = #readers > 1 and table.remove(readers) or nil
  local function version()
    return watcher and watcher:execute "PRAGMA data_version"[1][1]
  end
  local version_before, state_before = version(), state_of(self.path)
  connection:execute(BEGIN)
  -- With a rollback journal, a writer that waits for the first reader keeps the others out.
  local failed = not pcall(function()
    for i = 2, #readers do
      readers[i]:execute(list.extend({ "PRAGMA busy_timeout = 0" }, BEGIN))
    end
    assert(not watcher or watcher:execute "PRAGMA busy_timeout = 0" and version() == version_before)
  end)
  while failed and #readers > 1 do
    table.remove(readers):close()
  end
  self.state = state_of(self.path) == state_before and state_before or nil
  return readers
end

function SQLite:change_token()
  return self.state
end

-- Between double quotes, the name of a column that is gone would be read as a text.
function SQLite:value_of(column)
  return column.value and Base.value_of(self, column) or "`" .. column.name:gsub("`", "``") .. "`"
end

function SQLite:literal_expression(column)
  return ("quote(%s)"):format(self:value_of(column))
end

function SQLite:literal(_, text)
  return text:find "^%-?Inf" and text:gsub("Inf", "9e999") or text
end

-- Values of any types compare in one order.
function SQLite:paging_columns(relation)
  local native = relation.native
  local rowid = native
    and not relation.was_view
    and not native.without_rowid
    and not relation.paged_by_key
    and list.find({ "rowid", "_rowid_", "oid" }, function(name)
      return not list.find(relation.columns, function(column)
        return column.name:lower() == name
      end) and not relation.narrowed
    end)
  return rowid and { { name = rowid, type = { kind = "integer", bits = 64 } } } or relation.key or {}
end

-- Spelled out, it would have each step start at the first row that has the bound's first part.
function SQLite:key_beyond(key, bound)
  return ("(%s) > (%s)"):format(table.concat(key, ", "), table.concat(bound, ", "))
end

function SQLite:find_bounds(connection, relation, ...)
  return (relation.select and Base.find_bounds or self.walk_bounds)(self, connection, relation, ...)
end

return SQLite
