-- The commands and their options. The parser, --help, the reference and job files all read these two lists.
-- A command NAME is run by the module migrate.commands.NAME; `run` is a list of those, from cli/jobfile.lua.

---@class CommandSpec
---@field name string
---@field operands string[] the options that its words stand for; one that ends in `?` may be absent
---@field help string

---@class OptionSpec
---@field name string
---@field help string
---@field commands string the names of those that take it
---@field value? string what its value is called; absent for a switch
---@field choices? string[]
---@field least? integer it is a whole number, and no smaller than this
---@field most? integer
---@field repeats? boolean it gives a list
---@field commas? boolean one value may hold several items of the list
---@field pair? boolean its value is NAME=VALUE
---@field default? any
---@field group string

---@type CommandSpec[]
local commands = {
  { name = "tables", operands = { "source" }, help = "list tables and views, with estimated rows and size" },
  { name = "schema", operands = { "source" }, help = "print the catalog as JSON, as scripts receive it" },
  { name = "plan", operands = { "source", "target?" }, help = "print the DDL that copy would run" },
  { name = "copy", operands = { "source", "target" }, help = "copy schema and rows; run it again to resume" },
  { name = "verify", operands = { "source", "target" }, help = "compare every value" },
  { name = "sync", operands = { "source", "target" }, help = "move new and changed rows, by a rising column" },
  { name = "follow", operands = { "source", "target" }, help = "copy, then apply the source's change log" },
  { name = "state", operands = { "action", "target" }, help = "show or clear what is recorded in a target" },
  { name = "run", operands = { "job" }, help = "run the steps of a job file" },
}

local MOVING = "copy verify sync follow"
local MAPPING = "plan " .. MOVING
local WRITING = "plan copy sync follow"
local READING = "schema " .. MAPPING
local ALL = "tables state run " .. READING

---@type OptionSpec[]
local options = {}

local function group(name, members)
  for _, option in ipairs(members) do
    option.group = name
    options[#options + 1] = option
  end
end

group("Selection", {
  {
    name = "table",
    value = "GLOB",
    repeats = true,
    commands = "tables " .. READING,
    help = "only these tables; a view named exactly is copied as a table",
  },
  {
    name = "exclude",
    value = "GLOB",
    repeats = true,
    commands = "tables " .. READING,
    help = "leave out these tables and views",
  },
  {
    name = "schema",
    value = "GLOB",
    repeats = true,
    commands = "tables " .. READING,
    help = "only these schemas of the source",
  },
  {
    name = "columns",
    value = "A,B",
    repeats = true,
    commas = true,
    commands = READING,
    help = "only these columns",
  },
  { name = "where", value = "SQL", commands = READING, help = "only the rows that meet this condition" },
  { name = "query", value = "SQL", commands = READING, help = "read this SELECT as the one table" },
  { name = "query-file", value = "FILE", commands = READING, help = "the same, from a file" },
  {
    name = "key",
    value = "A,B",
    repeats = true,
    commas = true,
    commands = MAPPING,
    help = "the unique key for paging and upsert, where the catalog has none",
  },
})

group("Many databases", {
  {
    name = "each",
    value = "GLOB",
    commands = "plan copy verify sync",
    help = "run on each such database of the source's server",
  },
  {
    name = "each-query",
    value = "SQL",
    commands = "plan copy verify sync",
    help = "run on each database that this query lists",
  },
  {
    name = "each-file",
    value = "FILE",
    commands = "plan copy verify sync",
    help = "run on each URL or name in this file",
  },
})

group("Mapping", {
  { name = "into", value = "NAME", commands = MAPPING, help = "the target's name for one table or query" },
  { name = "target-schema", value = "NAME", commands = MAPPING, help = "put all tables in this schema" },
  {
    name = "names",
    value = "STYLE",
    choices = { "keep", "lower", "snake" },
    default = "keep",
    commands = MAPPING,
    help = "how the target spells names",
  },
  {
    name = "cast",
    value = "FROM=TYPE",
    repeats = true,
    pair = true,
    commands = MAPPING,
    help = "the target type for a source type, such as tinyint(1), or for table.column",
  },
  {
    name = "charset",
    value = "COLUMN=NAME",
    repeats = true,
    pair = true,
    commands = READING,
    help = "the true character set of a mislabelled MySQL table.column",
  },
  {
    name = "epoch",
    value = "COLUMN=UNIT",
    repeats = true,
    pair = true,
    commands = READING,
    help = "the numbers in table.column count s, ms or us since 1970",
  },
  {
    name = "script",
    value = "FILE",
    commands = READING,
    help = "Lua hooks that change the schema, the DDL or the rows",
  },
  {
    name = "dialect",
    value = "NAME",
    commands = "plan",
    help = "plan for postgresql, mariadb, mysql, sqlite, mssql or hive, with no target",
  },
  { name = "dialect-path", value = "DIR", commands = ALL, help = "look here first for dialects" },
})

group("Writing", {
  {
    name = "if-exists",
    value = "MODE",
    choices = { "fail", "skip", "append", "upsert", "truncate", "replace" },
    default = "fail",
    commands = WRITING,
    help = "what to do with a table that the target has",
  },
  { name = "schema-only", commands = "plan copy", help = "create the schema and copy no rows" },
  { name = "data-only", commands = WRITING, help = "fill existing, empty tables" },
  { name = "dry-run", commands = "copy sync run", help = "the same as plan" },
  { name = "strict", commands = WRITING, help = "refuse if any object cannot be carried" },
  {
    name = "todo-file",
    value = "FILE",
    default = "migrate-todo.sql",
    commands = WRITING,
    help = "where to write the objects that are not carried",
  },
  { name = "verify", commands = "plan copy", help = "then compare every value, in the same snapshot" },
  { name = "repair", commands = "verify", help = "also mend the rows that differ" },
})

group("Syncing and repeating", {
  {
    name = "by",
    value = "A,B",
    repeats = true,
    commas = true,
    commands = "sync",
    help = "the column that rises: an id, a time or a rowversion; several compare as a tuple",
  },
  {
    name = "start-after",
    value = "VALUE",
    commands = "sync",
    help = "have the first run leave out the rows up to this value, or all with `now`",
  },
  {
    name = "lag",
    value = "SECONDS",
    least = 0,
    default = 900,
    commands = "sync",
    help = "the longest transaction, where the source does not show the open ones",
  },
  { name = "every", value = "TIME", commands = "copy sync", help = "repeat it, such as every 60s, 5m or 1h" },
  {
    name = "cron",
    value = "EXPR",
    commands = "copy sync",
    help = "repeat it by five cron fields, or six with the seconds first",
  },
})

group("Unfit values", {
  {
    name = "coerce",
    value = "KIND",
    repeats = true,
    commas = true,
    commands = MAPPING,
    choices = { "nul", "fraction", "dates", "floats", "encoding" },
    help = "alter such values, and count them",
  },
  {
    name = "max-rejects",
    value = "N",
    least = 0,
    default = 0,
    commands = MAPPING,
    help = "set aside up to N unfit rows in a file",
  },
  {
    name = "rejects-file",
    value = "FILE",
    default = "migrate-rejects.jsonl",
    commands = MAPPING,
    help = "that file",
  },
})

group("Following", {
  { name = "until-caught-up", commands = "follow", help = "stop at the log's present end, ready for the switch" },
  {
    name = "accept-change",
    value = "ID",
    repeats = true,
    commands = "follow",
    help = "go past a change that stopped the run, once the target has it too",
  },
  { name = "source", value = "URL", commands = "state", help = "where to drop a follow's slot and publication" },
  { name = "keep-slot", commands = "state", help = "clear a follow without reaching its source" },
})

group("Files", {
  {
    name = "codec",
    value = "NAME",
    commands = MAPPING,
    help = "compress with snappy, deflate, gzip, zstd or null",
  },
  { name = "part-size", value = "SIZE", commands = MAPPING, help = "the size of part files, such as 128MB" },
  { name = "file-mode", value = "MODE", commands = MAPPING, help = "the permissions of new files, in octal" },
  { name = "file-group", value = "GROUP", commands = MAPPING, help = "the group of new files" },
  { name = "profile", value = "NAME", commands = MAPPING, help = "write what a reader such as hive takes" },
  { name = "delimiter", value = "CHAR", commands = "tables " .. READING, help = "what separates CSV fields" },
  { name = "encoding", value = "NAME", commands = "tables " .. READING, help = "the character set of a text file" },
  { name = "no-header", commands = "tables " .. READING, help = "a CSV file has no line of names" },
  {
    name = "skip-lines",
    value = "N",
    least = 0,
    commands = "tables " .. READING,
    help = "lines to skip at the top of a CSV file",
  },
  { name = "null", value = "TEXT", commands = "tables " .. READING, help = "what stands for NULL in CSV" },
  { name = "date-format", value = "ORDER", commands = "tables " .. READING, help = "how a CSV file writes dates" },
  { name = "decimal-mark", value = "CHAR", commands = "tables " .. READING, help = "a CSV file's decimal point" },
})

group("Running", {
  {
    name = "jobs",
    value = "N",
    least = 1,
    most = 256,
    commands = MAPPING,
    help = "pages at a time; by default chosen from cores and size",
  },
  {
    name = "page-rows",
    value = "N",
    least = 1,
    commands = MAPPING,
    help = "rows in a page; by default chosen from their width",
  },
  { name = "max-rows-per-second", value = "N", least = 1, commands = MAPPING, help = "spare a busy source" },
  {
    name = "retries",
    value = "N",
    least = 0,
    default = 8,
    commands = MAPPING,
    help = "tries after a lost connection, without progress between them",
  },
  {
    name = "shard",
    value = "PART",
    commands = "copy",
    help = "do one part of a copy on many machines: prepare, I/N for worker I of N, or finish",
  },
  { name = "restart", commands = WRITING, help = "discard an unfinished run's work and begin again" },
  {
    name = "assume-unchanged",
    commands = "plan copy sync",
    help = "resume without checking the copied pages against the source",
  },
  { name = "json", commands = ALL, help = "print the result as one JSON object" },
})

return { commands = commands, options = options }
