-- Files as a target. A table is an entry in the manifest, and so is the ledger, so both commit with the
-- parts.
local commands = require "dialects.files.commands"
local failure = require "migrate.failure"
local json = require "migrate.json"
local layout = require "dialects.files.layout"
local list = require "migrate.list"
local schema = require "dialects.files.schema"
local settings = require "dialects.files.settings"
local types = require "dialects.files.types"

---@class Files
---@field mappings Mapping[] those of the plan
local Files = { savepoint = false }

---The parts of a lazy commit may stay hidden until the next, which only a copy is sure to make soon.
function Files:begin(lazy)
  return { commands.of("begin", { lazy = lazy and self.options.command == "copy" }) }
end

function Files:commit()
  return { commands.of "commit" }
end

function Files:rollback()
  return { commands.of "rollback" }
end

function Files:create_schema()
  return {}
end

function Files:native_type(column)
  local mixes = self.name ~= "parquet" and not settings.profile(self.options)
  return types.spell(column.type.kind == "any" and not mixes and { kind = "text" } or column.type)
end

local function final_key(relation)
  return commands.key { schema = relation.schema, name = relation.final_name or relation.name }
end

---A single file is always written anew, so it has no table to find, unless it is to be verified.
function Files:names(connection)
  if not self:is_single() then return self:list(connection) end
  local options = self.options
  local found = options.command == "verify" and self:list(connection)[1]
  if not found then return {} end
  return list.map(list.extend({ found.name, options.into or "query" }, options.table), function(name)
    return { name = name, kind = "table" }
  end)
end

local function check_single(self, plan)
  local options, shown = self.options, self.location.shown
  if #plan.mappings ~= 1 then
    failure.refuse(
      ("%s holds one table, but %d are selected"):format(self.display, #plan.mappings),
      "choose one with --table, or name a directory"
    )
  elseif options.each or options.each_query or options.each_file then
    failure.refuse(("many databases cannot share %s"):format(self.display), "name a directory")
  elseif self.location.stream then
    return options.verify and failure.refuse "what goes to a stream cannot be verified"
  end
  local reader <close> = self:connect "read"
  local there = commands.ask(reader, "list", { depth = 1 })[1]
  if there and options.if_exists ~= "replace" and options.if_exists ~= "truncate" then
    failure.refuse(
      ("the file %s is there already"):format(shown),
      "overwrite it with --if-exists replace, or name a directory, to which rows can be added"
    )
  end
end

function Files:adapt(_, plan)
  self.mappings = plan.mappings
  settings.check_for_writing(self.options, self.name, plan.source.driver == self.driver)
  if plan.options.verify then self:require_readable() end
  if self:is_single() then check_single(self, plan) end
  for _, mapping in ipairs(plan.mappings) do
    self:load(mapping.target, mapping.target.columns) -- a bad option is refused before anything is written
  end
end

---Rows that a later run adds may repeat keys.
local function describe(self, relation, with_counters)
  local described = schema.describe(relation, with_counters)
  described.profile = settings.profile(self.options)
  described.csv = self.name == "csv" and settings.csv(self.options, self.location.file) or nil
  return self.options.command == "copy" and described or schema.without_keys(described)
end

function Files:create_table(relation)
  return {
    commands.of("create", {
      table = commands.key(relation),
      directory = final_key(relation),
      staged = relation.final_name and true,
      schema = describe(self, relation),
    }),
  }
end

function Files:add_columns(relation, columns)
  local described = list.merge(self:holding(relation).entry.schema)
  local added = schema.describe { columns = columns, indexes = {}, foreign_keys = {} }
  described.columns = list.extend({}, described.columns, added.columns)
  return { commands.of("describe", { table = commands.key(relation), schema = described }) }
end

function Files:suspend(connection, relation)
  local entry = self:holding(relation).entry
  local adds = self.options.if_exists ~= "truncate" and self:have_rows(connection, { relation })[1]
  if not (adds and entry and entry.schema) then return {}, {} end
  local change =
    commands.of("describe", { table = commands.key(relation), schema = schema.without_keys(entry.schema) })
  return { { kind = "keys", name = self:label(relation), sql = { change } } }, {}
end

---Files in the table's directory that another program wrote go too, as long as they are in the format.
local function clear(self, op, relations)
  local statements = {}
  for _, relation in ipairs(relations) do
    local held = self:holding(relation)
    if held and held.others[1] then
      failure.refuse(
        ("%s is not named like a %s file, so it will not be removed"):format(held.others[1], self.name),
        "move it away, or choose another directory"
      )
    end
    list.extend(statements, {
      commands.of(op, { table = commands.key(relation) }),
      held and held.strays[1] and commands.of("discard", { paths = list.pluck(held.strays, "path") }) or nil,
    })
  end
  return statements
end

function Files:drop_tables(relations)
  return clear(self, "drop", relations)
end

function Files:empty_tables(relations)
  return clear(self, "empty", relations)
end

function Files:delete_rows(relation)
  return { commands.of("empty", { table = commands.key(relation) }) }
end

function Files:swap(relations)
  local statements = {}
  for _, new in ipairs(relations) do
    list.extend(statements, self:drop_tables { { schema = new.schema, name = new.final_name } }, {
      commands.of("rename", { table = commands.key(new), to = final_key(new) }),
    })
  end
  return statements
end

function Files:have_rows(_, relations)
  local answers = {}
  for i, relation in ipairs(relations) do
    local held = self:holding(relation)
    answers[i] = held.strays[1] ~= nil or list.sum(held.parts, function(part)
      return part.rows
    end) > 0
  end
  return answers
end

local function layout_of(self, relation, columns, codec)
  local entry = relation.existed and self:holding(relation).entry
  local stored = list.map(columns, function(column)
    return self:as_stored(column)
  end)
  local fields = layout.fields(stored, self.name, self:profile_of(columns[1]))
  local described = { format = self.name, codec = codec, fields = fields }
  described.binary = self.name == "avro" or self.name == "parquet" or codec ~= "null"
  if self.name == "csv" then
    local kept = entry and entry.schema and entry.schema.csv
    if kept and not kept.header and #columns < #relation.columns then
      failure.refuse(("the parts of %s have no header, so each needs every column"):format(relation.name))
    end
    return list.merge(described, kept or settings.csv(self.options, self.location.file))
  elseif self.name == "avro" then
    described.schema = json.encode(layout.avro_schema(relation.final_name or relation.name, columns, fields))
    described.metadata = { ["writer.time.zone"] = "UTC", ["writer.proleptic"] = "true" } -- or Hive 3 shifts times
  end
  return described
end

---The command that says how a table's files are written.
local function writing(self, op, key, relation, columns)
  local codec, extension = settings.codec(self.options, self.name, self.location.file)
  return commands.of(op, {
    table = key,
    directory = final_key(relation),
    extension = extension,
    part_bytes = settings.part_bytes(self.options),
    layout = layout_of(self, relation, columns, codec),
  })
end

function Files:load(relation, columns)
  if #columns == 0 then
    failure.refuse(("%s has no columns, which files need"):format(relation.name), "leave it out with --exclude")
  end
  return { bulk = writing(self, "load", commands.key(relation), relation, columns) }
end

function Files:load_upsert()
  failure.refuse("rows in files cannot be changed or deleted", "use --if-exists append, truncate or replace")
end

Files.load_delete = Files.load_upsert

---Records the counters, gives each empty table a part, and publishes a single file.
function Files:finish(connection)
  local statements = {}
  for _, mapping in ipairs(self.mappings or {}) do
    local relation, key = mapping.target, final_key(mapping.target)
    if mapping.creates and not relation.existed then
      statements[#statements + 1] =
        commands.of("describe", { table = key, schema = describe(self, relation, true) })
    end
    if mapping.action ~= "skip" then
      statements[#statements + 1] = writing(self, "complete", key, relation, relation.columns)
    end
  end
  self.mappings = nil
  connection:execute(statements)
end

---Any lock also keeps other processes from the location, until this one's last connection closes.
function Files:lock(connection, name)
  return commands.ask(connection, "lock", { name = name }).locked
end

function Files:unlock(connection, name)
  commands.ask(connection, "unlock", { name = name })
end

function Files:ledger_read(connection)
  local entries = {}
  for run, items in pairs(commands.ask(connection, "manifest", { member = "ledger" }) or {}) do
    for item, value in pairs(items) do
      entries[#entries + 1] = { run = run, item = item, value = value }
    end
  end
  return entries[1] and entries
end

function Files:ledger_runs(connection)
  return list.keys(commands.ask(connection, "manifest", { member = "ledger" }) or {})
end

function Files:ledger_create()
  return {}
end

function Files:ledger_drop()
  return { commands.of "forget" }
end

function Files:ledger_insert(entries)
  return { commands.of("record", { entries = entries }) }
end

function Files:ledger_delete(run, items)
  return { commands.of("forget", { run = run, items = items }) }
end

local DOINGS = {
  create = "create %s",
  drop = "remove %s",
  empty = "remove the parts of %s",
  discard = "remove %s",
  rename = "publish the new parts of %s",
  describe = "take the keys of %s out of the manifest",
}

---No client runs these commands, so a plan tells in words what they do.
function Files:script_statement(statement)
  local command = json.decode(statement)
  local place = self:is_single() and self.location.shown or command.to or command.directory or command.table
  local lines = list.map(command.op == "create" and command.schema.columns or {}, function(column)
    return list.words("\n--    ", json.encode(column.name), column.type, not column.nullable and "not null")
  end)
  return "-- " .. DOINGS[command.op]:format(json.encode(place or command.paths)) .. table.concat(lines)
end

return Files
