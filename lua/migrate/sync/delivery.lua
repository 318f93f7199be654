-- Writing what a poll has found. All its tables' rows and marks commit in one transaction.
local Cursor = require "migrate.sync.cursor"
local Marks = require "migrate.run.marks"
local Rejects = require "migrate.run.rejects"
local compare = require "migrate.run.compare"
local core = require "migrate.core"
local failure = require "migrate.failure"
local flows = require "migrate.run.flows"
local list = require "migrate.list"
local lockstep = require "migrate.sync.lockstep"
local lookup = require "migrate.lookup"
local pages = require "migrate.run.pages"
local planning = require "migrate.plan"
local shape = require "migrate.sync.shape"
local window = require "migrate.sync.window"

local delivery = {}

---Parents come before their children. A table that is its own ancestor gets `circular`.
local function in_order(tables)
  local by_id, ordered, states = {}, {}, {}
  for _, synced in ipairs(tables) do
    by_id[lookup.id(synced.mapping.target)] = synced
  end
  local function visit(synced)
    if states[synced] then return end
    states[synced] = "open"
    for _, key in ipairs(synced.mapping.target.foreign_keys) do
      local parent = by_id[lookup.id(key.parent)]
      synced.circular = synced.circular or parent and states[parent] == "open"
      if parent then visit(parent) end
    end
    states[synced], ordered[#ordered + 1] = "done", synced
  end
  for _, synced in ipairs(tables) do
    visit(synced)
  end
  return ordered
end

---The statements that put aside the foreign keys which no order of tables satisfies, and bring them back.
local function suspension(plan, tables)
  local before, after = {}, {}
  for _, synced in ipairs(plan.target.traits.transactional_ddl and tables or {}) do
    local mapping = synced.mapping
    if synced.circular or not synced.mark and plan.target.traits.rows_only then
      planning.suspend(plan, mapping)
      list.extend(before, table.unpack(list.pluck(mapping.suspending, "sql")))
      list.extend(after, table.unpack(list.pluck(mapping.restoring, "sql")))
    end
  end
  return before, after
end

-- Rows are compared whole, since a table that only gains rows may hold several versions of one.
local function find_missing(job, mapping)
  if job.target.require_readable and failure.catch(job.target.require_readable, job.target) then
    failure.refuse(
      ("%s: the rows that it has already cannot be read"):format(mapping.name),
      "write it anew with --if-exists replace"
    )
  end
  local keyless = list.merge(mapping, { key = false })
  return compare.tables(job, { keyless }, { [keyless] = pages.of(job.source, keyless) })[1]
end

---The condition on the rows up to the mark that have a value in a column which the table has gained.
local function newly_filled(source, synced)
  local gained, beyond = shape.gained(synced), synced.news.beyond
  if synced.appends or not gained[1] then return nil end
  local filled = list.join(gained, " OR ", function(column)
    return source:value_of(column) .. " IS NOT NULL"
  end)
  return Cursor.both(filled, beyond and ("CASE WHEN %s THEN 1 ELSE 0 END = 0"):format(beyond))
end

---@alias Pass fun(options: MoveOptions): Moved

---@return Pass?
local function completing(job, mapping)
  local verdict = find_missing(job, mapping)
  if verdict.missing == 0 then return nil end
  return function(options)
    local flow = flows.from_target(job, mapping, flows.load(job, mapping))
    return verdict.comparison:load("missing", flow, job.control, options)
  end
end

---@return Pass[] passes that deliver a table's rows
local function passes(job, synced, flow)
  local mapping, news, reader, writer = synced.mapping, synced.news, job.readers[1], job.control
  local function moving(condition)
    return function(options)
      return flow:move(reader, job.source:select(mapping.source, mapping.columns, condition), writer, options)
    end
  end
  local function sifting(options)
    local columns = list.extend({}, mapping.columns, news.sieve_columns)
    return news.sieve:move(flow, reader, job.source:select(mapping.source, columns, news.window), writer, options)
  end
  if synced.from_now then return {} end
  if synced.way == "append" then return { moving() } end
  if synced.way == "complete" then return { completing(job, mapping) } end
  local filled = newly_filled(job.source, synced)
  return list.extend(
    { news.sieve and sifting },
    { filled and moving(filled) },
    { news.beyond and moving(news.beyond) }
  )
end

local function prepare(job, synced)
  local mapping = synced.mapping
  synced.appends = synced.appends or synced.way == "append" and not mapping.target.key
  local load = flows.load(job, mapping, not synced.appends and synced.mark and "upsert" or nil)
  local flow = flows.from_source(job, mapping, load)
  synced.passes = passes(job, synced, flow)
  return {
    name = synced.name,
    done = function()
      return flow:progress()
    end,
  }
end

local function item_of(synced)
  return ("poll:%s:%d"):format(synced.id, (synced.stored or { runs = 0 }).runs + 1)
end

local function deliver(synced, options, draft)
  local began, rejected_before, rows, altered = core.clock(), draft.count, 0, {}
  for _, pass in ipairs(synced.passes) do
    local moved = failure.within(synced.name, pass, options)
    rows = rows + moved.rows
    for position, counts in pairs(moved.altered) do
      for kind, count in pairs(counts) do
        local what = kind .. ":" .. synced.mapping.columns[position].name
        altered[what] = (altered[what] or 0) + count
      end
    end
  end
  return { rows = rows, rejected = draft.count - rejected_before, altered = altered, seconds = core.clock() - began }
end

-- The file of rejects keeps the lines of every poll but one that did not commit.
local function open_rejects(job, marks, tables)
  local uncommitted = list.set(list.map(tables, item_of))
  return Rejects.open(job.options, {
    run = marks.ledger.run,
    items = {},
    get = function(_, item)
      return not uncommitted[item]
    end,
  })
end

local function match(plan, tables)
  plan.options.presets = {}
  plan.mappings = list.map(tables, function(synced)
    plan.options.presets[synced.id] = synced.mark and not synced.appends and "upsert" or "append"
    return synced.mapping
  end)
  planning.match(plan)
  local gone = list.find(plan.mappings, function(mapping)
    return mapping.creates
  end)
  if gone then
    failure.refuse(
      ("the target's table %s is gone"):format(plan.target:label(gone.target)),
      "copy it again with --restart"
    )
  end
end

local function transact(plan, marks, tables)
  local job, before, after = plan.job, suspension(plan, tables)
  -- A table without transactions keeps its rows through a kill, so it has no mark until they are all there.
  local volatile = list.map(tables, function(synced)
    return synced.appends and synced.mapping.target.volatile and synced.id
  end)
  marks:clear(volatile)
  flows.transact(job, job.control, open_rejects(job, marks, tables), function(options_for, draft)
    local changes = {}
    job.control:execute(before)
    for _, synced in ipairs(tables) do
      synced.totals = deliver(synced, options_for(synced.name, item_of(synced)), draft)
      local mark = window.count(synced.next_mark, synced, synced.totals.rows)
      Marks.store(changes, marks.ledger, synced.id, mark, synced.seen)
    end
    draft:keep()
    marks.ledger:commit(job.control, changes, list.extend({}, after, job.target:harden()))
  end, volatile[1] ~= nil)
end

-- The rows are in, so an account that may not set a counter goes without.
local function advance_counters(job, tables)
  for _, synced in ipairs(tables) do
    failure.catch(job.control.execute, job.control, job.target:advance_counters(synced.mapping.target))
  end
end

---Delivers rows into tables that the target has, and sets each table's `totals`.
---@param plan Planner as `planning.begin` leaves it
---@param marks Marks
---@param tables Synced[]
function delivery.run(plan, marks, tables)
  local job = plan.job
  match(plan, tables)
  tables = in_order(tables)
  local gauges = list.map(tables, function(synced)
    return prepare(job, synced)
  end)
  lockstep.each(job.readers[1], tables, function(synced)
    synced.next_mark, synced.seen = window.advance(synced)
  end)
  marks:begin(job)
  job.context.progress:show("rows", "row", gauges)
  job:work_through({ tables }, 1, function()
    transact(plan, marks, tables)
  end)
  job.context.progress:hide()
  advance_counters(job, tables)
end

return delivery
