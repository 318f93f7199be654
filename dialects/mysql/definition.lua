-- A table from the text of SHOW CREATE TABLE. Unlike information_schema, that tells an account with nothing
-- but SELECT about foreign keys and checks, and spells expressions as SQL on every server.
local Clause = require "migrate.sql.outline"
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"

local definition = {}

---The text with its executable comments, such as /*!80023 INVISIBLE */, opened.
---@param text string
---@param dialect Dialect
---@return string
function definition.uncover(text, dialect)
  if not text:find "/%*M?!" then return text end
  local pieces, from = {}, 1
  for _, token in ipairs(list.extend(tokens.scan(text, dialect) or {}, { { from = #text + 1, to = #text } })) do
    list.extend(
      pieces,
      { (text:sub(from, token.from - 1):gsub("/%*M?!%d*(.-)%*/", " %1 ")), text:sub(token.from, token.to) }
    )
    from = token.to + 1
  end
  return table.concat(pieces)
end

local ENDS_DEFAULT =
  list.set "ON COMMENT AUTO_INCREMENT INVISIBLE CHECK WITHOUT WITH COLUMN_FORMAT STORAGE SRID REF_SYSTEM_ID"
local TYPE_WORDS, COLLATED = list.set "UNSIGNED ZEROFILL", list.set "text enum set json"

local function read_default(clause, start)
  local first = clause:after("DEFAULT", start)
  local last = first
  while last and clause[last + 1] and not ENDS_DEFAULT[clause:word_at(last + 1) or ""] do
    last = last + 1
  end
  return first and (last > first or clause:word_at(first) ~= "NULL") and clause:source(first, last) or nil
end

local function read_collation(clause, column, start, relation)
  local charset = clause:value_after("CHARACTER SET", start)
  column.collation = clause:value_after("COLLATE", start) or not charset and relation.native.collation or nil
  column.charset = charset or column.collation and column.collation:match "^[^_]+"
  column.case_insensitive = not column.collation or column.collation:find "_ci$" and true
end

local function read_column_check(dialect, clause, column, relation, start)
  local position = clause:after("CHECK", start)
  local expression = position and clause[position]:source()
  if
    expression == ("json_valid(%s)"):format(dialect:quote_name(column.name)) and column.native_type == "longtext"
  then
    column.native_type, column.type = "json", { kind = "json" }
    column.charset, column.collation, column.case_insensitive = nil, nil, nil
  elseif expression then
    table.insert(relation.checks, { expression = expression })
  end
end

---Notes something that changes what users see, and that no other engine gets.
local function add_attribute(relation, kind, name, action)
  list.add_under(relation.native, "attributes", { kind, name, action })
end

local function read_column(dialect, clause, relation)
  local start = clause[3] and clause[3].kind == "group" and 4 or 3
  while TYPE_WORDS[clause:word_at(start) or ""] do
    start = start + 1
  end
  local native_type, computed = clause:source(2, start - 1), clause:after("GENERATED ALWAYS AS", start)
  local column = {
    name = clause[1].value,
    native_type = native_type,
    type = dialect:parse_type(native_type),
    nullable = not clause:after("NOT NULL", start),
    default = read_default(clause, start),
    comment = clause:value_after("COMMENT", start),
    on_update_now = clause:after("ON UPDATE", start) and true,
    identity = clause:after("AUTO_INCREMENT", start) and { next = relation.native.next },
    native = clause:after("INVISIBLE", start) and { invisible = true },
  }
  if column.native then add_attribute(relation, "invisibility", column.name, "MODIFY " .. clause:source()) end
  if clause:word_at(start - 1) == "ZEROFILL" then
    add_attribute(relation, "zero filling", column.name, "MODIFY " .. clause:source())
  end
  if clause:word_at(start) == "COMPRESSED" then column.native = list.merge(column.native, { compressed = true }) end
  if computed and clause[computed].kind == "group" then
    column.generated = { expression = clause[computed]:source(), stored = not clause:after("VIRTUAL", computed) }
  end
  column.type.srid = tonumber(clause:value_after("SRID", start))
  if COLLATED[column.type.kind] and not column.type.normalized then
    read_collation(clause, column, start, relation)
  end
  read_column_check(dialect, clause, column, relation, start)
  table.insert(relation.columns, column)
end

local function names_in(group)
  return list.map(group:pieces(), function(piece)
    return piece[1].value
  end)
end

local function read_index(clause, relation)
  local group, position = clause:group()
  local first = clause:word_at(1)
  local parts = list.map(group:pieces(), function(piece)
    local descending = piece:word_at(#piece) == "DESC" or nil
    if piece[1].kind == "group" then return { expression = piece[1]:source(), descending = descending } end
    return {
      column = piece[1].value,
      descending = descending,
      prefix = first ~= "SPATIAL" and piece[2] and piece[2].kind == "group" and tonumber(piece[2][1].value) or nil,
    }
  end)
  local name, words =
    first == "PRIMARY" and first or clause:value_after "KEY", clause[position + 1] and clause:source(position + 1)
  if words and clause:after("COMMENT", position) then
    add_attribute(relation, "comment", name, "ADD " .. clause:source())
  end
  if words and clause:after("WITH PARSER", position) then
    add_attribute(relation, "parser", name, "ADD " .. clause:source())
  end
  if first == "PRIMARY" then
    relation.primary_key = { columns = list.pluck(parts, "column"), native = { parts = parts, words = words } }
    return
  end
  table.insert(relation.indexes, {
    name = name,
    parts = parts,
    unique = first == "UNIQUE" or nil,
    method = first ~= "KEY" and first ~= "UNIQUE" and first:lower() or nil,
    definition = clause:source(),
    native = words and { words = words },
  })
end

local function read_action(clause, event, start)
  local position = clause:after("ON " .. event, start)
  local action = position and clause:word_at(position)
  return action == "SET" and "SET " .. clause:word_at(position + 1) or action ~= "NO" and action or nil
end

local function read_constraint(dialect, clause, relation)
  local name, group, position = clause:value_after "CONSTRAINT", clause:group()
  if clause:after "CHECK" then
    local idle = clause:after "NOT ENFORCED" and true
    return table.insert(
      relation.checks,
      { name = name, expression = group:source(), unvalidated = idle, unenforced = idle }
    )
  end
  local parent_columns, after = clause:group(position + 1)
  local database = clause:word_at(after - 2) == "." and clause[after - 3].value
  table.insert(relation.foreign_keys, {
    name = name,
    columns = names_in(group),
    definition = clause:source(),
    parent = {
      schema = database ~= dialect.database and database or nil,
      name = clause[after - 1].value,
      columns = names_in(parent_columns),
    },
    on_delete = read_action(clause, "DELETE", after),
    on_update = read_action(clause, "UPDATE", after),
  })
end

-- The options that say how a table is stored. Those that name files or other servers are not among them.
local STORAGE =
  list.set [[STATS_PERSISTENT STATS_AUTO_RECALC STATS_SAMPLE_PAGES KEY_BLOCK_SIZE COMPRESSION ENCRYPTION
  PAGE_COMPRESSED PAGE_COMPRESSION_LEVEL ENCRYPTED ENCRYPTION_KEY_ID AUTOEXTEND_SIZE MIN_ROWS MAX_ROWS AVG_ROW_LENGTH
  PACK_KEYS CHECKSUM DELAY_KEY_WRITE TRANSACTIONAL PAGE_CHECKSUM]]

local function read_storage(statement, first, last)
  local options = {}
  for position = first + 1, last - 2 do
    local name = statement:word_at(position + 1) == "=" and statement[position].value:upper()
    if name and STORAGE[name] then
      options[#options + 1] = name .. "=" .. statement:source(position + 2, position + 2)
    end
  end
  return options[1] and table.concat(options, " ")
end

---@param dialect Dialect
---@param name string
---@param text string
---@param collation? string the table's default, which older servers leave out of the text
---@return Relation
function definition.read(dialect, name, text, collation)
  local statement = Clause.parse(definition.uncover(text, dialect), dialect)
  local body, options = statement:group()
  local partitioning, counter =
    statement:after("PARTITION BY", options), statement:value_after("AUTO_INCREMENT", options)
  local comment = statement:after("COMMENT", options)
  local relation = {
    name = name,
    kind = "table",
    columns = {},
    indexes = {},
    foreign_keys = {},
    checks = {},
    comment = comment and comment < (partitioning or math.huge) and statement[comment + 1].value or nil,
    partitioning = partitioning and statement:source(partitioning - 2),
    native = {
      engine = statement:value_after("ENGINE", options),
      options = read_storage(statement, options, partitioning or #statement),
      row_format = statement:value_after("ROW_FORMAT", options),
      collation = statement:value_after("COLLATE", options) or collation,
      next = counter and (math.tointeger(tonumber(counter)) or counter),
      versioned = statement:after("WITH SYSTEM VERSIONING", options) and true,
    },
  }
  for _, clause in ipairs(body:pieces()) do
    local first = clause:word_at(1)
    if not first then
      read_column(dialect, clause, relation)
    elseif first == "CONSTRAINT" or first == "CHECK" then
      read_constraint(dialect, clause, relation)
    elseif first == "PERIOD" then
      relation.native.period = clause:word_at(3) ~= "SYSTEM_TIME" and clause:source() or relation.native.period
    else
      read_index(clause, relation)
    end
  end
  return relation
end

return definition
