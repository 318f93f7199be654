-- The first run of some tables: a copy like any other, whose ledger also keeps the marks of its snapshot.
local Ledger = require "migrate.run.ledger"
local Marks = require "migrate.run.marks"
local copy = require "migrate.run.copy"
local list = require "migrate.list"
local lockstep = require "migrate.sync.lockstep"
local lookup = require "migrate.lookup"
local window = require "migrate.sync.window"

local first = {}

---Takes out of a schema whatever would change or refuse the rows that later polls write.
local function pacify(schema, partial)
  local notes = {}
  for _, object in ipairs(schema.objects) do
    if object.kind == "trigger" then
      object.statements, object.reason = nil, "it would act again on every row that is synced"
    end
  end
  for _, relation in ipairs(schema.tables) do
    for _, column in ipairs(relation.columns) do
      notes[#notes + 1] = column.on_update_now
          and ("%s.%s takes the source's times, so ON UPDATE is left out"):format(relation.name, column.name)
        or nil
      column.on_update_now = nil
    end
    relation.foreign_keys = list.filter(relation.foreign_keys, function(key)
      if not partial[lookup.id(key.parent)] then return true end
      notes[#notes + 1] = ("%s lacks its earlier rows, so the foreign key of %s to it is left out"):format(
        key.parent.name,
        relation.name
      )
    end)
  end
  return notes
end

---A key that the user has named needs an index, by which the upserts find their rows.
local function index_key(synced)
  local relation, key = synced.cursor.relation, synced.cursor.key
  if synced.appends or relation.key_is_unique then return end
  local parts = list.map(key, function(column)
    return { column = column.name }
  end)
  table.insert(relation.indexes, { parts = parts })
end

---Plans a copy that skips the tables which `presets` says to. The objects that belong to no table came with
---the first tables that were synced.
local function prepare(job, presets, partial)
  local schema = job.schema
  job.options.presets = presets
  if next(presets) then
    schema.views = {}
    schema.objects = list.filter(schema.objects, function(object)
      return object.early or object.table
    end)
  end
  local notes = pacify(schema, partial)
  local plan, ledger = job:timed("planning", copy.prepare, job)
  for _, note in ipairs(notes) do
    plan:note(note)
  end
  return plan, ledger
end

local function complete(plan, ledger, presets)
  plan.job:release_source()
  local result = copy.complete(plan, ledger)
  result.tables = list.map(result.tables, function(entry, i)
    return presets[plan.mappings[i].id] ~= "skip" and entry
  end)
  return result
end

-- A copy that resumes brings its pages to its own snapshot, so each attempt replaces the marks until all rows
-- are in.
local function mark_snapshot(job, ledger, tables)
  local changes = {}
  lockstep.each(job, tables, function(synced)
    Marks.store(changes, ledger, synced.id, window.advance(synced))
    if synced.from_now then synced.cursor.relation.where = "1 = 0" end
  end)
  ledger:put(changes)
end

---@param entries table[] of a result's tables
---@return table<string, table>
function first.by_name(entries)
  local named = {}
  for _, entry in ipairs(entries) do
    named[entry.name] = entry
  end
  return named
end

---Copies the tables whose `way` is to be copied, in the job's snapshot, and gives them marks.
---@param job Job
---@param marks Marks
---@param tables Synced[] all that are selected
---@return table result
function first.run(job, marks, tables)
  local presets, partial = {}, {}
  for _, synced in ipairs(tables) do
    presets[synced.id] = synced.way == "upsert" and "upsert" or synced.way ~= "copy" and "skip" or nil
    partial[lookup.id(synced.cursor.relation)] = synced.start or synced.from_now
    if synced.way == "copy" then index_key(synced) end
  end
  local plan, ledger = prepare(job, presets, partial)
  copy.create(plan, ledger)
  local loaded = list.map(tables, function(synced, i)
    return plan.mappings[i].action ~= "skip" and synced
  end)
  if not ledger:get "sealed" then mark_snapshot(job, ledger, loaded) end
  copy.fill(plan, ledger)
  local result, counted = complete(plan, ledger, presets), {}
  local entries = first.by_name(result.tables)
  for _, synced in ipairs(loaded) do
    counted[synced.id] = window.count(ledger:get("mark:" .. synced.id), synced, entries[synced.name].rows)
  end
  marks:inherit(job, ledger, counted)
  return result
end

---Creates the tables that the databases of an --each are to share, but for those that a sync has filled.
---@param job Job
---@param mappings Mapping[]
---@return table result
function first.share(job, mappings)
  local presets = {}
  for _, ledger in ipairs(not job.options.restart and Ledger.all(job.target, job.control) or {}) do
    for _, mapping in ipairs(mappings) do
      local mark = ledger.record.command == Marks.COMMAND and Marks.of(ledger):get(mapping.id)
      presets[mapping.id] = presets[mapping.id] or mark and not mark.cleared and "skip" or nil
    end
  end
  if #list.keys(presets) == #mappings then return { tables = {}, notes = {}, problems = {}, not_carried = {} } end
  local plan, ledger = prepare(job, presets, {})
  copy.create(plan, ledger)
  local result = complete(plan, ledger, presets)
  ledger:remove()
  return result
end

return first
