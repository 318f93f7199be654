-- The tables in files. An export's manifest gives their schema; other files are surveyed for theirs.
local commands = require "dialects.files.commands"
local failure = require "migrate.failure"
local inventory = require "dialects.files.inventory"
local json = require "migrate.json"
local list = require "migrate.list"
local location = require "dialects.files.location"
local settings = require "dialects.files.settings"
local types = require "dialects.files.types"

---@class Files: Dialect
---@field holdings table<string, Holding> what `list` last found; `catalog` adds `pieces` and `settings`
local Files = {}

function Files:list(connection)
  self.holdings = inventory.take(self, connection)
  return list.map(list.keys(self.holdings), function(label)
    local held = self.holdings[label]
    local files = inventory.files(held)
    local bytes = list.sum(files, function(file)
      return file.bytes
    end)
    return {
      schema = held.schema,
      name = held.name,
      kind = "table",
      rows = list.sum(files, inventory.rows),
      bytes = bytes,
    }
  end)
end

---@param relation {schema?: string, name: string}
---@return Holding?
function Files:holding(relation)
  local holdings = self.holdings or {}
  return self:is_single() and select(2, next(holdings)) or holdings[self:label(relation)]
end

local function column_of(described, type, native)
  return {
    name = described.name,
    native_type = types.spell(type),
    type = type,
    nullable = described.nullable or false,
    identity = described.identity,
    comment = described.comment,
    native = native,
  }
end

---How this program's own files are read.
local function exact_settings(self, csv, names)
  local own = { format = self.name, exact = true, names = names }
  return list.merge(own, csv and { delimiter = csv.delimiter, null = csv.null, no_header = not csv.header })
end

local function from_manifest(self, held)
  local schema = held.entry.schema
  held.pieces, held.settings = held.parts, exact_settings(self, schema.csv, list.pluck(schema.columns, "name"))
  return {
    comment = schema.comment,
    primary_key = schema.primary_key,
    indexes = schema.indexes,
    foreign_keys = schema.foreign_keys,
    columns = list.map(schema.columns, function(column)
      return column_of(column, types.parse(column.type), { exact = true, profile = schema.profile })
    end),
  }
end

local DOUBTS = {
  mixed = "is text, because of %s in line %d",
  numbers = "is text, because %s in line %d can be read in two ways; --decimal-mark makes it numbers",
  dates = "is text, because the day or the month may come first in %s in line %d; --date-format makes it dates",
}

local function surveyed_column(self, held, found)
  local example, line = found.example and json.encode(found.example.text), found.example and found.example.line
  if found.doubt == "thousands" and not self.is_target then
    failure.refuse(
      ("%s: line %d: the point in %s may be a decimal point or group thousands"):format(held.name, line, example),
      "give --decimal-mark . or --decimal-mark ,"
    )
  end
  local failed, declared = failure.catch(types.parse, found.declared or "")
  local doubt = DOUBTS[found.doubt] and DOUBTS[found.doubt]:format(example, line)
  return column_of(found, not failed and declared or found.type, { reading = found.reading, doubt = doubt })
end

---A single file that is a target was written by this program, with these options.
local function from_survey(self, connection, held)
  self:require_readable()
  local files, options = inventory.files(held), self.options
  if self.is_target and self:is_single() then
    held.settings = exact_settings(self, settings.csv(options, self.location.file))
  else
    held.settings = settings.foreign(options, self.name)
  end
  local report =
    commands.ask(connection, "survey", { settings = held.settings, files = files, piece_rows = options.page_rows })
  if not report.columns[1] then
    failure.refuse(
      ("%s is empty, so it has no columns"):format(files[1] and files[1].name or held.name),
      "leave it out with --exclude, or see whether whatever wrote it failed"
    )
  end
  held.empty_rows = report.empty_rows
  held.pieces = list.map(report.pieces, function(piece)
    return list.merge(files[piece.file], piece)
  end)
  local columns = list.map(report.columns, function(found)
    return surveyed_column(self, held, found)
  end)
  for _, name in ipairs(held.partitions) do
    if not list.named(columns, name) then
      columns[#columns + 1] = column_of({ name = name, nullable = true }, { kind = "text" }, { reading = "" })
    end
  end
  return { columns = columns }
end

---Fails unless a table's files are those that its manifest lists, and each is there once.
---@param held Holding
function Files:require_intact(held)
  if held.lost[1] then
    failure.refuse(
      ("%s is in the manifest, but is not there"):format(held.lost[1]),
      "restore it, or export the table again"
    )
  elseif held.entry and held.entry.schema and held.strays[1] then
    failure.refuse(
      ("%s is not in the manifest"):format(held.strays[1].name),
      "move it away; to load it, name it alone"
    )
  elseif held.twins then
    failure.refuse(
      ("%s and %s may hold the same rows"):format(table.unpack(held.twins)),
      "move one away, or rename it"
    )
  end
end

---What the Hive dialect needs to know.
local function export_of(self, held)
  local schema = held.entry and held.entry.schema
  return {
    format = self.name,
    foreign = not schema or nil,
    profile = schema and schema.profile,
    location = schema and location.hadoop_url(self.location, held.entry.directory),
  }
end

function Files:catalog(connection, wanted)
  local reader <close> = self.is_target and self:connect "read" or nil
  if reader then self:list(reader) end
  local tables = list.map(wanted, function(listed)
    local held = self:holding(listed)
    if not self.is_target then self:require_intact(held) end
    local described = held.entry and held.entry.schema and from_manifest(self, held)
      or from_survey(self, reader or connection, held)
    listed.rows = list.sum(held.pieces, inventory.rows)
    local rest = { indexes = {}, foreign_keys = {}, checks = {}, native = { export = export_of(self, held) } }
    return list.merge(rest, listed, described)
  end)
  return { dialect = self.name, tables = tables, views = {}, sequences = {}, objects = {} }
end

---The survey has seen every value. This only tells the user what it made of them.
function Files:examine(_, _, _, plan)
  for _, mapping in ipairs(plan.mappings) do
    local held = self:holding(mapping.source)
    for _, column in ipairs(mapping.creates and mapping.source.columns or {}) do
      local doubt = not column.cast and (column.native or {}).doubt
      if doubt then plan:note(("column %s.%s %s"):format(mapping.name, column.name, doubt)) end
    end
    if (held.empty_rows or 0) > 0 then
      local note = "%s: rows with no value at all were passed over: %d; --null '' keeps them"
      plan:note(note:format(mapping.name, held.empty_rows))
    end
    for _, name in ipairs(held.others) do
      plan:note_for(("files that are not named like %s were passed over"):format(self.name), name)
    end
  end
end

return Files
