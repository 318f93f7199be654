-- Writing what a poll has found. All its tables' rows and marks commit in one transaction.
local Cursor = require "migrate.sync.cursor"
local Marks = require "migrate.run.marks"
local Outbox = require "migrate.run.outbox"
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
local reads = require "migrate.run.reads"
local shape = require "migrate.sync.shape"
local window = require "migrate.sync.window"

local delivery = {}

-- From here on, reading the rows takes longer than a round trip.
local MANY_ROWS = 10000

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

---Sets the `verdict` of the tables that are to be completed. Rows are compared whole, since a table that only
---gains rows may hold several versions of one.
local function find_missing(job, tables)
  local partial, all_pages = {}, {}
  local keyless = list.map(tables, function(synced)
    if synced.way ~= "complete" or synced.from_now then return nil end
    local mapping = list.merge(synced.mapping, { key = false })
    partial[#partial + 1], all_pages[mapping] = synced, pages.of(job.source, mapping)
    return mapping
  end)
  if #partial == 0 then return end
  if job.target.require_readable and failure.catch(job.target.require_readable, job.target) then
    failure.refuse(
      ("%s: the rows that it has already cannot be read"):format(partial[1].name),
      "write it anew with --if-exists replace"
    )
  end
  for i, verdict in ipairs(compare.tables(job, keyless, all_pages)) do
    partial[i].verdict = verdict
  end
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

---Delivers some of a table's rows.
---@class Pass: Read
---@field synced Synced
---@field move fun(options: MoveOptions): Moved

---@return Pass[]
local function passes_of(job, synced)
  local mapping, news, flow, reader, writer = synced.mapping, synced.news, synced.flow, job.readers[1], job.control
  local function moving(condition, sieve)
    local columns = list.extend({}, mapping.columns, sieve and news.sieve_columns)
    local query = job.source:select(mapping.source, columns, condition)
    local function move(options)
      if sieve then return sieve:move(flow, reader, query, writer, options) end
      return flow:move(reader, query, writer, options)
    end
    local alone = not sieve and synced.cursor:greatest(condition, MANY_ROWS) ~= nil
    return { synced = synced, query = query, move = move, alone = alone }
  end
  local function complete(options)
    return synced.verdict.comparison:load("missing", flows.from_target(job, mapping, synced.load), writer, options)
  end
  if synced.from_now then return {} end
  if synced.way == "append" then return { moving() } end
  if synced.verdict then return { synced.verdict.missing > 0 and { synced = synced, move = complete } or nil } end
  local filled = newly_filled(job.source, synced)
  return list.extend(
    { news.sieve and moving(news.window, news.sieve) },
    { filled and moving(filled) },
    { news.beyond and moving(news.beyond) }
  )
end

local function prepare(job, synced)
  local mapping = synced.mapping
  synced.appends = synced.appends or synced.way == "append" and not mapping.target.key
  synced.load = flows.load(job, mapping, not synced.appends and synced.mark and "upsert" or nil)
  synced.flow = flows.from_source(job, mapping, synced.load)
  return {
    name = synced.name,
    done = function()
      return synced.flow:progress()
    end,
  }
end

local function item_of(synced)
  return ("poll:%s:%d"):format(synced.id, (synced.stored or { runs = 0 }).runs + 1)
end

---A pass with few rows leaves them in the outbox. Any other sends that first, so that parents precede
---children.
local function move(pass, options, outbox)
  local synced = pass.synced
  options.spell = options.spell and synced.load.spelling and Outbox.suits(synced.mapping)
  function options.before_bulk()
    outbox:send()
  end
  if not options.spell then outbox:send() end
  local moved = failure.within(synced.name, pass.move, options)
  outbox:add_spelled(synced.load, moved)
  return moved
end

local function deliver(pass, options, outbox, draft)
  local synced, began, rejected_before = pass.synced, core.clock(), draft.count
  local totals, moved = synced.totals, move(pass, options, outbox)
  totals.rows, totals.rejected = totals.rows + moved.rows, totals.rejected + draft.count - rejected_before
  totals.seconds = totals.seconds + core.clock() - began
  for position, counts in pairs(moved.altered) do
    for kind, count in pairs(counts) do
      local what = kind .. ":" .. synced.mapping.columns[position].name
      totals.altered[what] = (totals.altered[what] or 0) + count
    end
  end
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
    local changes, passes, outbox = {}, {}, Outbox.new(job.control)
    for _, synced in ipairs(tables) do
      synced.totals = { rows = 0, rejected = 0, seconds = 0, altered = {} }
      list.extend(passes, synced.passes)
    end
    job.control:execute(before)
    reads.each(job.source, job.readers[1], passes, function(pass)
      local options = options_for(pass.synced.name, item_of(pass.synced))
      -- Only a second try can tell what went wrong in an outbox.
      options.spell = job.target.distant and not options.savepoint and not volatile[1]
      deliver(pass, options, outbox, draft)
    end)
    outbox:send()
    for _, synced in ipairs(tables) do
      local mark = window.count(synced.next_mark, synced, synced.totals.rows)
      Marks.store(changes, marks.ledger, synced.id, mark, synced.seen)
    end
    draft:keep()
    marks.ledger:commit(job.control, changes, list.extend({}, after, job.target:harden()))
  end, volatile[1] ~= nil)
end

-- The rows are in, so a failure here is not the poll's.
local function advance_counters(job, tables)
  for _, chunk in ipairs(list.chunks(tables, reads.AT_ONCE)) do
    local statements = {}
    for _, synced in ipairs(chunk) do
      list.extend(statements, job.target:advance_counters(synced.mapping.target))
    end
    failure.catch(job.control.execute, job.control, statements)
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
  find_missing(job, tables)
  lockstep.each(job, tables, function(synced)
    synced.passes = passes_of(job, synced)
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
