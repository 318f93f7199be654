-- Which of the source's tables, columns and rows take part.
local failure = require "migrate.failure"
local files = require "migrate.files"
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local spelling = require "migrate.spelling"

local selection = {}

local EPOCH_MICROS = { s = 1000000, ms = 1000, us = 1 }

local function glob_pattern(glob)
  local pieces, position = {}, 1
  while position <= #glob do
    local negated, set, after = glob:match("^%[([!^]?)([^]]+)%]()", position)
    local char = glob:sub(position, position)
    pieces[#pieces + 1] = set and "[" .. (negated ~= "" and "^" or "") .. set:gsub("[%%^]", "%%%0") .. "]"
      or char == "*" and (pieces[#pieces] == ".*" and "" or ".*")
      or char == "?" and utf8.charpattern
      or char:gsub("%p", "%%%0")
    position = after or position + 1
  end
  return "^" .. table.concat(pieces) .. "$"
end

---@param glob string with `*`, `?` and `[...]`; it also matches the name that it spells
---@return fun(name: string): boolean
function selection.matcher(glob)
  local pattern = glob_pattern(glob)
  return function(name)
    return name == glob or name:find(pattern) ~= nil
  end
end

local function names_of(relation)
  return { relation.name, relation.schema and relation.schema .. "." .. relation.name }
end

local function matching(relations, glob)
  local exact = list.filter(relations, function(relation)
    return list.set(names_of(relation))[glob]
  end)
  local matches = selection.matcher(glob)
  if exact[1] then return exact, true end
  return list.filter(relations, function(relation)
    return list.find(names_of(relation), matches)
  end)
end

local function in_schemas(options, object)
  return not options.schema
    or list.find(options.schema, function(glob)
      return selection.matcher(glob)(object.schema or "")
    end)
end

local function check_schemas(listed, options, source)
  local schemas = list.keys(list.set(list.pluck(listed, "schema")))
  for _, glob in ipairs(options.schema or {}) do
    if not list.find(schemas, selection.matcher(glob)) then
      failure.refuse(
        ("no schema with tables in %s matches --schema %s"):format(source.display, glob),
        source.traits.schemas and spelling.hint(glob, schemas) or "this engine has no schemas"
      )
    end
  end
end

---Applies --schema, --table and --exclude. A view that is named exactly gets `as_table`.
---@param listed Listed[]
---@param options table
---@param source Dialect
---@return Listed[]
function selection.choose(listed, options, source)
  check_schemas(listed, options, source)
  local chosen = {}
  listed = list.filter(listed, function(relation)
    return relation.name ~= source.ledger_name
      and not relation.name:find "^_migrate_"
      and in_schemas(options, relation)
  end)
  for _, name in ipairs(list.keys(options.per_table or {})) do
    if not select(2, matching(listed, name)) then
      failure.refuse(
        ("per_table: %s has no table %s"):format(source.display, name),
        spelling.hint(name, list.pluck(listed, "name"))
      )
    end
  end
  for _, glob in ipairs(options.table or {}) do
    local found, exact = matching(listed, glob)
    if #found == 0 then
      failure.refuse(
        ("no table in %s matches --table %s"):format(source.display, glob),
        glob:find "," and "give --table once for each table"
          or spelling.hint(glob, list.pluck(listed, "name"), "`migrate tables` lists those that this account sees")
      )
    end
    for _, relation in ipairs(found) do
      chosen[relation] = true
      relation.as_table = relation.as_table or exact and relation.kind == "view" or nil
    end
  end
  for _, glob in ipairs(options.exclude or {}) do
    local found = matching(listed, glob)
    source.unmatched = list.extend(source.unmatched or {}, { not found[1] and glob or nil })
    for _, relation in ipairs(found) do
      chosen[relation] = false
    end
  end
  local selected = list.filter(listed, function(relation)
    return chosen[relation] or chosen[relation] == nil and not options.table
  end)
  if listed[1] and not selected[1] then
    failure.refuse(("--exclude leaves no table of %s"):format(source.display))
  end
  return selected
end

---@param options table
---@return string? query that of --query or --query-file
function selection.query(options)
  local text = options.query or options.query_file and files.read(options.query_file)
  if text and not text:find "[^%s;]" then failure.refuse "the query is empty" end
  return text
end

local function without_semicolon(text, source)
  local tokens = source.expressions.lexical and require("migrate.sql.tokens").scan(text, source) or {}
  local _, position = list.find(tokens, function(token)
    return token.kind == "symbol" and token.value == ";"
  end)
  if
    position
    and list.find({ table.unpack(tokens, position) }, function(token)
      return token.value ~= ";"
    end)
  then
    failure.refuse("the query has several statements", "give one SELECT")
  end
  return position and text:sub(1, tokens[position].from - 1) or text
end

---A query as a schema with one table.
---@param text string
---@param source Dialect
---@param connection Connection
---@return Schema
function selection.query_schema(text, source, connection)
  text = without_semicolon(text, source)
  local columns, seen = failure.within("the query", source.describe, source, connection, text), {}
  if #columns == 0 then failure.refuse("the query has no result", "give one SELECT") end
  for _, column in ipairs(columns) do
    if seen[column.name] then
      failure.refuse("the query has two columns named " .. column.name, "give one of them another name with AS")
    end
    seen[column.name] = true
  end
  local relation = {
    name = source.options.into or "query",
    schema = source.default_schema,
    kind = "table",
    select = text,
    columns = columns,
    indexes = {},
    foreign_keys = {},
    checks = {},
  }
  return {
    dialect = source.name,
    default_schema = source.default_schema,
    tables = { relation },
    views = {},
    sequences = {},
    objects = {},
  }
end

---Keeps of a catalog what goes with the chosen relations.
---@param schema Schema
---@param chosen Listed[]
---@param options table
function selection.narrow(schema, chosen, options)
  local by_id = {}
  for _, listed in ipairs(chosen) do
    by_id[lookup.id(listed)] = listed
  end
  local relations = list.filter(list.extend(schema.tables, schema.views), function(relation)
    local listed = by_id[lookup.id(relation)]
    if listed and listed.as_table then
      relation.kind, relation.was_view, relation.query = "table", true, nil
    end
    if listed then
      relation.rows, relation.bytes = listed.rows, listed.bytes
    end
    return listed
  end)
  schema.tables = list.filter(relations, function(relation)
    return relation.kind == "table"
  end)
  schema.views = list.filter(relations, function(relation)
    return relation.kind == "view"
  end)
  local function belongs(object)
    if object.table then return by_id[lookup.id(object.table)] end
    return object.needed or not options.table and in_schemas(options, object)
  end
  schema.sequences, schema.objects = list.filter(schema.sequences, belongs), list.filter(schema.objects, belongs)
end

---An option's value for one table: its own from `options.per_table`, or the common one.
---@param options table
---@param relation Relation
---@param name string
---@return any
function selection.setting(options, relation, name)
  for _, known_as in ipairs(names_of(relation)) do
    local own = (options.per_table or {})[known_as]
    if own and own[name] ~= nil then return own[name] end
  end
  return options[name]
end

---The columns that an option names.
---@param relation Relation
---@param names string[]
---@param option string
---@return Column[]
function selection.columns(relation, names, option)
  return list.map(names, function(name)
    return lookup.column(relation, name)
      or failure.refuse(
        ("%s: %s has no column %s"):format(option, relation.name, name),
        spelling.hint(name, list.pluck(relation.columns, "name"))
      )
  end)
end

---The columns of the primary key, or else of a unique index that has no NULLs.
---@param relation Relation
---@return Column[]?
function selection.natural_key(relation)
  local candidates = list.map(relation.indexes, function(index)
    local names = list.pluck(index.parts, "column")
    return index.unique and not index.where and #names == #index.parts and names
  end)
  if relation.primary_key then table.insert(candidates, 1, relation.primary_key.columns) end
  for _, names in ipairs(candidates) do
    local columns = list.map(names, function(name)
      local column = list.named(relation.columns, name)
      return column and not column.nullable and column
    end)
    if #columns == #names then return columns end
  end
end

---Calls `apply(column, value)` for each column that an option's TABLE.COLUMN=VALUE names.
---@param schema Schema
---@param pair string
---@param apply fun(column: Column, value: string)
---@return boolean found
function selection.each_named(schema, pair, apply)
  local path, value = pair:match "^(.-)%s*=%s*(.*)$"
  local found = false
  for _, relation in ipairs(schema.tables) do
    for _, name in ipairs(names_of(relation)) do
      local column = path:sub(1, #name + 1) == name .. "." and lookup.column(relation, path:sub(#name + 2))
      if column then apply(column, value) end
      found = found or column and true or false
    end
  end
  return found
end

local COLUMN_OPTIONS = {
  charset = function(column, name)
    column.true_charset = name
  end,
  epoch = function(column, unit)
    column.epoch_micros = EPOCH_MICROS[unit] or failure.refuse("the unit of --epoch is s, ms or us, not " .. unit)
    column.type = { kind = column.type.kind == "date" and "date" or "instant", precision = 6 }
    column.retyped = true
  end,
}

local function refine_table(relation, options)
  local wanted, key = selection.setting(options, relation, "columns"), selection.setting(options, relation, "key")
  relation.where = selection.setting(options, relation, "where")
  relation.rename = selection.setting(options, relation, "into")
  relation.key = key and selection.columns(relation, key, "--key") or selection.natural_key(relation)
  relation.key_is_unique = relation.key and not key or nil
  if wanted then
    wanted = list.set(selection.columns(relation, wanted, "--columns"))
    for _, column in ipairs(relation.columns) do
      column.skip = not wanted[column] or nil
    end
  end
end

---Applies the options that concern parts of tables.
---@param schema Schema
---@param options table
function selection.refine(schema, options)
  if options.into and #schema.tables ~= 1 then
    failure.refuse(("--into names one table, but %d are selected"):format(#schema.tables), "choose it with --table")
  end
  for _, relation in ipairs(schema.tables) do
    refine_table(relation, options)
  end
  for name, apply in pairs(COLUMN_OPTIONS) do
    for _, pair in ipairs(options[name] or {}) do
      if not selection.each_named(schema, pair, apply) then
        failure.refuse(("--%s %s names no selected table.column"):format(name, pair))
      end
    end
  end
end

local function kept(items)
  return list.filter(items, function(item)
    return not item.skip
  end)
end

---Removes whatever is marked `skip`, and completes the columns that a hook added.
---@param schema Schema
function selection.settle(schema)
  for _, field in ipairs { "tables", "views", "sequences", "objects" } do
    schema[field] = kept(schema[field])
  end
  for _, relation in ipairs(schema.tables) do
    local width, all = #relation.columns, relation.columns
    for _, field in ipairs { "columns", "indexes", "foreign_keys", "checks" } do
      relation[field] = kept(relation[field])
    end
    relation.narrowed = #relation.columns < width
    relation.unselected = relation.narrowed and list.filter(all, function(column)
      return column.skip
    end) or nil
    for _, column in ipairs(relation.columns) do
      if not column.type then
        column.type, column.native_type, column.retyped = { kind = "text" }, "text", true
        column.value, column.nullable = column.value or "NULL", column.nullable ~= false
      end
    end
  end
end

return selection
