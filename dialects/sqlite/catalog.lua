-- A SQLite file as the neutral schema: from its pragmas, and from its CREATE statements for what they leave
-- out.
local Clause = require "migrate.sql.outline"
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"

local SQLite = {}

local ENTRIES = [[
SELECT type, name, tbl_name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name]]

local TABLES = "SELECT name, type AS sort, wr, strict, ncol FROM pragma_table_list WHERE schema = 'main'"

-- In a join, SQLite would list all tables again for each entry.
local function read_entries(connection)
  local tables = {}
  for _, row in ipairs(connection:execute(TABLES)) do
    tables[row.name] = row
  end
  return list.map(connection:execute(ENTRIES), function(entry)
    local details = entry.type == "table" and tables[entry.name] or {}
    return details.sort ~= "shadow" and list.merge(details, entry)
  end)
end

-- Up to this size, counting the rows takes no time.
local COUNTED_BYTES = 64 * 1024 * 1024

local SAMPLED_ROWS = 64

local function module_of(entry)
  return entry.sort == "virtual" and (entry.sql:lower():match "%susing%s+([%w_]+)" or "")
end

---Whether an entry has rows of its own. A full-text table may only index another's.
local function is_table(entry)
  local module = module_of(entry)
  return entry.type == "table"
    and (
      not module
      or module:find "^rtree"
      or module:find "^fts[345]$" and not entry.sql:lower():find "[(,]%s*content%s*="
    )
end

local function pragma(self, connection, name, argument)
  return connection:execute(("PRAGMA %s(%s)"):format(name, self:quote_name(argument)))
end

---About how many bytes a row takes, by the first few.
local function row_bytes(self, connection, entry)
  local lengths = list.join(pragma(self, connection, "table_info", entry.name), ", ", function(column)
    return ("avg(ifnull(length(%s), 0))"):format(self:quote_name(column.name))
  end)
  local sample = ("SELECT %s FROM (SELECT * FROM %s LIMIT %d)"):format(lengths, self:qualify(entry), SAMPLED_ROWS)
  return entry.ncol + 4 + list.sum(connection:execute(sample)[1], tonumber)
end

local function estimate(self, connection, entry, size)
  local name, small = self:qualify(entry), size < COUNTED_BYTES
  local counted = small or entry.wr == 1
  local query = counted and "SELECT count(*) FROM " .. name
    or ("SELECT (SELECT max(_rowid_) FROM %s) - (SELECT min(_rowid_) FROM %s) + 1"):format(name, name)
  local rows, width =
    connection:execute(query)[1][1] or 0, small and entry.ncol or row_bytes(self, connection, entry)
  entry.rows = math.floor(counted and rows or math.min(rows, size / width)) -- rowids may have gaps
  entry.weight = entry.rows * width
end

function SQLite:list(connection)
  local entries = list.filter(read_entries(connection), function(entry)
    return is_table(entry) or entry.type == "view"
  end)
  local size, weight = core.stat(self.path).size + (core.stat(self.path .. "-wal") or { size = 0 }).size, 0
  for _, entry in ipairs(entries) do
    if entry.type == "table" then estimate(self, connection, entry, size) end
    weight = weight + (entry.weight or 0)
  end
  return list.map(entries, function(entry)
    return {
      name = entry.name,
      kind = entry.type,
      rows = entry.rows,
      bytes = entry.rows and math.floor(size * (entry.weight / math.max(weight, 1))),
    }
  end)
end

local function read_columns(self, connection, relation)
  local key = {}
  for _, row in ipairs(pragma(self, connection, "table_xinfo", relation.name)) do
    if row.hidden ~= 1 then
      local native_type = row.type:gsub("%s*GENERATED ALWAYS$", "")
      table.insert(relation.columns, {
        name = row.name,
        native_type = native_type,
        type = self:parse_type(native_type),
        nullable = row.notnull == 0,
        default = row.dflt_value and row.dflt_value:upper() ~= "NULL" and row.dflt_value or nil,
        generated = row.hidden > 1 and { stored = row.hidden == 3 } or nil,
      })
      if row.pk > 0 then key[row.pk] = row.name end
    end
  end
  relation.primary_key = key[1] and { columns = key }
end

local function constraint_name(clause, position)
  return clause:word_at(position - 2) == "CONSTRAINT" and clause[position - 1].value or nil
end

---Reads checks, collations and generated columns, and gives what is said of each foreign key, in order.
local function read_clauses(relation, body)
  local references = {}
  for place, clause in ipairs(body:pieces()) do
    local column = place <= #relation.columns and relation.columns[place] or {}
    for position, token in ipairs(clause) do
      local following = clause[position + 1]
      if token.word == "CHECK" and following.kind == "group" then
        table.insert(relation.checks, { name = constraint_name(clause, position), expression = following:source() })
      elseif token.word == "AS" and column.generated then
        column.generated.expression = following:source()
      elseif token.word == "COLLATE" and following.value:upper() ~= "BINARY" then
        column.collation, column.case_insensitive = following.value, following.value:upper() == "NOCASE" or nil
      elseif token.word == "CONFLICT" and clause:word_at(position - 1) == "ON" and following.word ~= "ABORT" then
        relation.native.conflicts = list.extend(relation.native.conflicts or {}, { clause:source() })
      elseif token.word == "REFERENCES" then
        local start = clause:after "FOREIGN KEY"
        local deferred = clause:after("INITIALLY DEFERRED", position)
          and not clause:after("NOT DEFERRABLE", position)
        table.insert(references, {
          name = constraint_name(clause, start and start - 2 or position),
          deferrable = deferred and "deferred" or nil,
        })
      end
    end
    relation.native.autoincrement = relation.native.autoincrement
      or clause:after "AUTOINCREMENT" and true
      or clause:after "PRIMARY KEY" and clause:group() and clause:group():after "AUTOINCREMENT" and true
      or nil
  end
  return references
end

local function read_foreign_keys(self, connection, relation, references)
  local keys = {}
  for _, row in ipairs(pragma(self, connection, "foreign_key_list", relation.name)) do
    local place = #references - row.id -- the pragma numbers them backwards
    keys[place] = keys[place]
      or list.merge(references[place], {
        columns = {},
        parent = { name = row.table, columns = {} },
        on_update = row.on_update ~= "NO ACTION" and row.on_update or nil,
        on_delete = row.on_delete ~= "NO ACTION" and row.on_delete or nil,
      })
    table.insert(keys[place].columns, row.from)
    keys[place].parent.columns[row.seq + 1] = row.to
  end
  relation.foreign_keys = keys
end

local function read_index(self, connection, row, text)
  local statement = text and Clause.parse(text, self)
  local group, position = nil, nil
  if statement then
    group, position = statement:group()
  end
  local pieces, where = group and group:pieces(), statement and statement:after("WHERE", position)
  local parts = list.map(pragma(self, connection, "index_xinfo", row.name), function(part, i)
    local piece = part.key == 1 and not part.name and pieces[i]
    local last = piece and #piece - (list.set "ASC DESC"[piece:word_at(#piece) or ""] and 1 or 0)
    return part.key == 1
      and {
        column = part.name,
        expression = piece and piece:source(1, last) or nil,
        descending = part.desc == 1 or nil,
        native = part.name and part.coll:upper() ~= "BINARY" and "COLLATE " .. part.coll or nil,
      }
  end)
  return {
    name = text and row.name,
    parts = parts,
    unique = row.unique == 1 or nil,
    constraint = not text or nil,
    where = where and statement:source(where),
    definition = text,
  }
end

---Gives whether the primary key has an index of its own, and so is not the rowid.
local function read_indexes(self, connection, relation, texts)
  local rows, keyed = pragma(self, connection, "index_list", relation.name), false
  table.sort(rows, function(a, b)
    return a.name < b.name
  end)
  for _, row in ipairs(rows) do
    keyed = keyed or row.origin == "pk"
    if row.origin ~= "pk" then
      table.insert(relation.indexes, read_index(self, connection, row, texts[row.name]))
    end
  end
  return keyed
end

-- Only the rowid and the key of a table without one refuse NULL by themselves.
local function settle_key(self, connection, relation, is_rowid, counters)
  for _, name in ipairs(relation.primary_key.columns) do
    local column = list.named(relation.columns, name)
    column.native = { nullable = column.nullable }
    column.nullable = column.nullable
      and not is_rowid
      and connection:execute(self:limit(self:query(relation, "1", self:quote_name(name) .. " IS NULL"), 1))[1]
        ~= nil
    column.identity = is_rowid and { next = counters[relation.name] } or nil
  end
end

local function new_relation(entry)
  return {
    name = entry.name,
    kind = entry.type,
    columns = {},
    indexes = {},
    foreign_keys = {},
    checks = {},
    native = {},
  }
end

local function read_table(self, connection, entry, texts, counters)
  local relation, statement = new_relation(entry), Clause.parse(entry.sql, self)
  read_columns(self, connection, relation)
  local module = module_of(entry)
  if module then
    relation.native = { virtual = statement:source(statement:after "USING" - 1) }
    if module:find "^fts" then
      table.insert(
        relation.columns,
        1,
        { name = "rowid", native_type = "INTEGER", type = self:parse_type "INTEGER", nullable = false }
      )
    end
    return relation
  end
  local body, position = statement:group()
  relation.native =
    { body = statement:source(position), without_rowid = entry.wr == 1 or nil, strict = entry.strict == 1 or nil }
  read_foreign_keys(self, connection, relation, read_clauses(relation, body))
  local keyed = read_indexes(self, connection, relation, texts)
  if relation.primary_key then settle_key(self, connection, relation, not keyed, counters) end
  return relation
end

local function read_view(self, connection, entry)
  local view, statement = new_relation(entry), Clause.parse(entry.sql, self)
  view.query, view.definition = statement:source(statement:after "AS"), entry.sql
  -- One that names a table that is gone has no columns.
  if failure.catch(read_columns, self, connection, view) then view.columns = {} end
  return view
end

local function read_object(self, entry, spellings)
  local name, module = self:quote_name(entry.name), module_of(entry)
  if not module then
    return {
      kind = "trigger",
      name = entry.name,
      table = { name = spellings[entry.tbl_name:lower()] },
      definition = entry.sql,
      statements = { entry.sql },
    }
  end
  local content = module:find "^fts" and entry.sql:lower():match "[(,]%s*content%s*=%s*([^,)]*)"
  local derived = content and not content:find "^['\"]*%s*$"
  return {
    kind = "virtual table",
    name = entry.name,
    definition = entry.sql,
    drop = "DROP TABLE IF EXISTS " .. name,
    statements = derived and { entry.sql, ("INSERT INTO %s (%s) VALUES ('rebuild')"):format(name, name) } or nil,
    reason = "its contents are kept by the module " .. module .. ", and are left behind",
  }
end

---A foreign key may spell its parent in another case, and leave out the parent's columns.
local function resolve_parents(self, connection, relation, spellings)
  for _, key in ipairs(relation.foreign_keys) do
    local parent = new_relation { name = spellings[key.parent.name:lower()] or key.parent.name }
    if not key.parent.columns[1] then read_columns(self, connection, parent) end
    key.parent =
      { name = parent.name, columns = parent.primary_key and parent.primary_key.columns or key.parent.columns }
  end
end

---The numbers in the file's header by which an application knows its file and the version of its schema.
local function read_stamps(connection)
  return list.map({ "application_id", "user_version" }, function(name)
    local number = connection:execute("PRAGMA " .. name)[1][1]
    local setting = ("PRAGMA %s = %d"):format(name, number)
    return number ~= 0
      and {
        kind = "setting",
        name = name,
        definition = setting,
        statements = { setting },
        early = true,
        absorbed = true,
      }
  end)
end

---The next number of each AUTOINCREMENT table that has had rows.
local function read_counters(connection)
  local counters, kept = {}, connection:execute "SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'"[1]
  for _, row in ipairs(kept and connection:execute "SELECT name, seq FROM sqlite_sequence" or {}) do
    counters[row.name] = math.tointeger(row.seq) and row.seq + 1
  end
  return counters
end

function SQLite:catalog(connection, wanted)
  local counters = read_counters(connection)
  local names, entries, texts, spellings = list.set(list.pluck(wanted, "name")), read_entries(connection), {}, {}
  local schema = { dialect = self.name, tables = {}, views = {}, sequences = {}, objects = read_stamps(connection) }
  for _, entry in ipairs(entries) do
    if entry.type == "index" then texts[entry.name] = entry.sql end
    if entry.type == "table" or entry.type == "view" then spellings[entry.name:lower()] = entry.name end
  end
  for _, entry in ipairs(entries) do
    if entry.type == "trigger" or entry.type == "table" and not is_table(entry) then
      table.insert(schema.objects, read_object(self, entry, spellings))
    elseif names[entry.name] and entry.type == "view" then
      table.insert(schema.views, read_view(self, connection, entry))
    elseif names[entry.name] and entry.type == "table" then
      table.insert(schema.tables, read_table(self, connection, entry, texts, counters))
      resolve_parents(self, connection, schema.tables[#schema.tables], spellings)
    end
  end
  return schema
end

return SQLite
