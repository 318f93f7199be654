-- A MySQL or MariaDB database as the neutral schema.
local definition = require "dialects.mysql.definition"
local failure = require "migrate.failure"
local list = require "migrate.list"
local objects = require "dialects.mysql.objects"

local MySQL = {}

local TABLES = [[
SELECT table_name AS name, table_type AS type, engine AS engine, table_rows AS estimate, data_length AS bytes,
  table_collation AS collation FROM information_schema.tables WHERE table_schema = DATABASE()]]

local PARTLY_GRANTED =
  "SELECT DISTINCT table_name FROM information_schema.column_privileges WHERE table_schema = DATABASE()"

local TRANSACTIONAL = list.set "InnoDB ROCKSDB TokuDB"

local function tables_of(self, connection)
  self.tables = connection:execute(TABLES)
  table.sort(self.tables, function(a, b)
    return a.name < b.name
  end)
  return self.tables
end

function MySQL:list(connection)
  local partly = list.set(list.pluck(connection:execute(PARTLY_GRANTED), 1))
  return list.map(tables_of(self, connection), function(row)
    -- Columns that the account may not read are hidden from it, and would be left behind unnoticed.
    local hidden = partly[row.name]
      and failure.catch(connection.execute, connection, ("SELECT * FROM %s LIMIT 0"):format(self:qualify(row)))
    return row.type ~= "SEQUENCE"
      and {
        name = row.name,
        kind = row.type == "VIEW" and "view" or "table",
        rows = tonumber(row.estimate),
        bytes = tonumber(row.bytes),
        unreadable = hidden and hidden.message or nil,
        volatile = row.engine and not TRANSACTIONAL[row.engine],
      }
  end)
end

-- The catalog is in a character set of three bytes, and shows any other character or byte as a question mark.
local function true_labels(self, connection, relation, column)
  local name, table_name, labels = self:quote_name(column.name), self:qualify(relation), column.type.labels
  local function number(i)
    return column.type.kind == "set" and 1 << i - 1 or i
  end
  local query = self.flavor == "mariadb"
      and ("BEGIN NOT ATOMIC DECLARE v TYPE OF %s.%s; %s END"):format(
        table_name,
        name,
        list.join(labels, " ", function(_, i)
          return ("SET v = %d; SELECT %d, CONCAT(v);"):format(number(i), number(i))
        end)
      )
    or ("SELECT DISTINCT %s + 0, CONCAT(%s) FROM %s"):format(name, name, table_name)
  local found = {}
  for _, row in ipairs(connection:execute(query)) do
    found[row[1] or ""] = row[2]
  end
  for i in ipairs(labels) do
    labels[i] = found[tostring(number(i))] or labels[i]
  end
end

local function true_default(self, connection, relation, column)
  local query = ("SELECT DEFAULT(%s) FROM %s LIMIT 1"):format(self:quote_name(column.name), self:qualify(relation))
  local value = (connection:execute(query)[1] or {})[1]
  column.default = value and (column.type.kind == "binary" and self:quote_bytes(value) or self:quote_text(value))
    or column.default
end

local function restore_lost_characters(self, connection, relation)
  for _, column in ipairs(relation.columns) do
    if column.type.labels and column.native_type:find "?" then true_labels(self, connection, relation, column) end
    if
      column.default
      and column.default:find "^'.*'$"
      and (column.default:find "?" or not utf8.len(column.default))
    then
      true_default(self, connection, relation, column)
    end
  end
end

local FOREIGN_KEY_COLUMNS = [[
SELECT constraint_name AS name, column_name AS own, referenced_column_name AS parent
FROM information_schema.key_column_usage
WHERE table_schema = DATABASE() AND table_name = %s AND referenced_column_name IS NOT NULL
ORDER BY ordinal_position]]

local function has_odd_foreign_key(text)
  for line in text:gmatch "[^\n]+" do
    local odd = line:find("` FOREIGN KEY (`", 1, true) and line:gsub("`[^`]+`", "N")
    if odd and (odd:find "[^%u (),.]" or odd:find "NN") then return true end
  end
end

local function misquoted(names)
  return "`" .. table.concat(names, "`, `") .. "`"
end

---Replaces the first `wrong` from a position on, and gives the last position of what took its place.
local function replace(text, wrong, right, from)
  local first, last = text:find(wrong, from, true)
  if not first then return text end
  return text:sub(1, first - 1) .. right .. text:sub(last + 1), first + #right - 1
end

local KEY_HEAD, KEY_TAIL = "CONSTRAINT %s FOREIGN KEY (%s) REFERENCES ", "` (%s)"

local function requote(self, text, name, own, parents)
  local wrong = KEY_HEAD:format(misquoted { name }, misquoted(own))
  local mended, after = replace(text, wrong, KEY_HEAD:format(self:quote_name(name), self:quote_names(own)), 1)
  if not after then return text end
  local stop = mended:find("\n  CONSTRAINT `", after, true) or #mended
  local head, right = mended:sub(1, stop), KEY_TAIL:format(self:quote_names(parents))
  return replace(head, KEY_TAIL:format(misquoted(parents)), right, after) .. mended:sub(stop + 1)
end

-- MariaDB 10.11.18 does not double a backtick in a foreign key's name and columns.
local function mend_foreign_keys(self, connection, name, text)
  local keys = {}
  for _, row in
    ipairs(
      has_odd_foreign_key(text) and connection:execute(FOREIGN_KEY_COLUMNS:format(self:quote_text(name))) or {}
    )
  do
    list.add_under(keys, row.name, row)
  end
  for key, rows in pairs(keys) do
    text = requote(self, text, key, list.pluck(rows, "own"), list.pluck(rows, "parent"))
  end
  return text
end

local function read_tables(self, connection, rows)
  local texts = connection:execute(list.map(rows, function(row)
    return "SHOW CREATE TABLE " .. self:qualify(row)
  end))
  return list.map(rows, function(row, i)
    local text = mend_foreign_keys(self, connection, row.name, texts[i][2])
    local relation = definition.read(self, row.name, text, row.collation)
    relation.volatile = not TRANSACTIONAL[row.engine] or nil
    restore_lost_characters(self, connection, relation)
    return relation
  end)
end

local VIEWS = [[
SELECT table_name AS name, view_definition AS query, security_type AS security, check_option AS checked
FROM information_schema.views WHERE table_schema = DATABASE()]]

local VIEW_COLUMNS = [[
SELECT table_name AS view, column_name AS name, column_type AS type, collation_name AS collation
FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name IN (%s) ORDER BY ordinal_position]]

local function read_views(self, connection, rows)
  if #rows == 0 then return {} end
  local views = {}
  for _, row in ipairs(connection:execute(VIEWS)) do
    local checked = row.checked ~= "NONE" and row.checked or nil
    local rules = list.words(
      row.security == "INVOKER" and "SQL SECURITY INVOKER",
      checked and "WITH " .. checked .. " CHECK OPTION"
    )
    views[row.name] = {
      name = row.name,
      kind = "view",
      query = row.query,
      columns = {},
      indexes = {},
      foreign_keys = {},
      checks = {},
      rules = rules ~= "" and rules or nil,
      native = { security = row.security, checked = checked },
    }
  end
  for _, row in ipairs(connection:execute(VIEW_COLUMNS:format(self:quote_texts(list.pluck(rows, "name"))))) do
    table.insert((views[row.view] or { columns = {} }).columns, {
      name = row.name,
      native_type = row.type,
      type = self:parse_type(row.type),
      nullable = true,
      collation = row.collation,
      charset = row.collation and row.collation:match "^[^_]+",
      case_insensitive = row.collation and row.collation:find "_ci$" and true,
    })
  end
  return list.map(rows, function(row)
    return views[row.name]
  end)
end

local function read_sequences(self, connection, rows)
  local states = connection:execute(list.map(rows, function(row)
    return "SELECT * FROM " .. self:qualify(row)
  end))
  return list.map(states, function(state, i)
    return {
      name = rows[i].name,
      next = tonumber(state.next_not_cached_value),
      start = tonumber(state.start_value),
      step = state.increment == "0" and 1 or tonumber(state.increment),
      min = tonumber(state.minimum_value),
      max = tonumber(state.maximum_value),
      cycle = state.cycle_option == "1" or nil,
    }
  end)
end

---Adds what a table has beyond the neutral schema. Unless it has a reason, another MySQL gets it with the
---table.
local function add_attributes(self, found, relation)
  local function add(kind, name, action, reason)
    table.insert(found, {
      kind = kind,
      name = name,
      table = { name = relation.name },
      reason = reason or "only MySQL and MariaDB take it over",
      inline = not reason or nil,
      definition = self:alter(relation, action),
    })
  end
  local native = relation.native
  if native.versioned then
    local reason = "only the current rows are copied, and their history is left behind"
    add("system versioning", "history", "ADD SYSTEM VERSIONING", reason)
  end
  if native.period then
    add("period", "application time", "ADD " .. native.period, "its columns are copied as plain ones")
  end
  for _, attribute in ipairs(native.attributes or {}) do
    add(table.unpack(attribute))
  end
end

function MySQL:catalog(connection, wanted)
  local names, by_type = list.set(list.pluck(wanted, "name")), { VIEW = {}, SEQUENCE = {}, TABLE = {} }
  for _, row in ipairs(not self.is_target and self.tables or tables_of(self, connection)) do
    if names[row.name] or row.type == "SEQUENCE" then table.insert(by_type[row.type] or by_type.TABLE, row) end
  end
  local schema = {
    dialect = self.name,
    tables = read_tables(self, connection, by_type.TABLE),
    views = read_views(self, connection, by_type.VIEW),
    sequences = read_sequences(self, connection, by_type.SEQUENCE),
    objects = list.extend(objects.read(self, connection), objects.rights(self, connection, names)),
  }
  for _, relation in ipairs(schema.tables) do
    add_attributes(self, schema.objects, relation)
    for _, sequence in ipairs(schema.sequences) do
      sequence.needed = sequence.needed
        or list.find(relation.columns, function(column)
            return column.default and column.default:find(self:quote_name(sequence.name), 1, true)
          end)
          and true
    end
  end
  return schema
end

return MySQL
