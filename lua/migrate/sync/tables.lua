-- The tables of one sync, and the way in which each gets its rows.
local Cursor = require "migrate.sync.cursor"
local Ledger = require "migrate.run.ledger"
local clock = require "migrate.sync.clock"
local list = require "migrate.list"
local lockstep = require "migrate.sync.lockstep"
local resume = require "migrate.run.resume"
local selection = require "migrate.plan.selection"
local shape = require "migrate.sync.shape"

---@alias Way
---| "poll"     # what is new since its mark
---| "copy"     # all rows, as `copy` would
---| "upsert"   # all rows, over those that an earlier sync left
---| "append"   # all rows, after the table's own
---| "complete" # the rows that the table lacks

---@class Synced
---@field id string
---@field name string
---@field mapping Mapping
---@field cursor Cursor
---@field shape table see `shape.of`
---@field way Way
---@field stored? Mark as the ledger has it
---@field mark? Mark the same, if it still counts
---@field found? Named the target's table, if it was looked for
---@field appends boolean
---@field start? string
---@field from_now? boolean
---@field time? Clock
---@field settled? Sighting
---@field pending? Sighting
---@field blind? string why the source's open transactions cannot be seen
---@field news? News
---@field verdict? Verdict of a table that is completed
---@field load? Load
---@field flow? Flow
---@field passes? Pass[]
---@field totals? table what has been delivered

local tables = {}

local TABLE, EMPTYING = list.set "table", list.set "truncate replace"

local function set_start(job, synced)
  local relation = synced.cursor.relation
  local given = selection.setting(job.options, relation, "start_after")
  synced.from_now = given == "now" and not synced.mark
  synced.start = synced.mark and synced.mark.start
    or not synced.mark and given and given ~= "now" and synced.cursor:after(given)
    or nil
  if synced.start then relation.where = Cursor.both(relation.where, synced.start) end
end

local function open(job, mapping, stored)
  local cursor = Cursor.new(job, mapping.source)
  return {
    id = mapping.id,
    name = mapping.name,
    mapping = mapping,
    cursor = cursor,
    shape = shape.of(job, mapping, cursor),
    stored = stored,
    mark = stored and not stored.cleared and stored or nil,
    appends = job.target.traits.rows_only or not cursor.key or false,
  }
end

---Has a table polled if its mark still holds.
local function check_mark(job, synced)
  local cursor, stored = synced.cursor, synced.stored
  if synced.mark then
    shape.check(synced)
    synced.appends = stored.appends
  end
  set_start(job, synced)
  if synced.mark and synced.time and clock.fell_below(cursor, synced.time, stored.clock, stored.floor) then
    job.context.progress:say(
      ("%s: the source's clock has gone back, so all its rows are read again"):format(synced.name)
    )
    synced.mark = nil
  end
  synced.way = synced.mark and "poll"
end

local function first_way(job, synced, unfinished)
  local options, entry = job.options, unfinished:get("table:" .. synced.id)
  if entry and entry.action ~= "skip" then return entry.action == "upsert" and "upsert" or "copy" end
  if not synced.found or EMPTYING[options.if_exists] then return "copy" end
  if synced.stored then
    synced.appends = synced.appends or synced.stored.history or false
    return synced.appends and "complete" or "upsert"
  end
  if options.if_exists == "append" then return "append" end
  if options.if_exists ~= "upsert" or not synced.appends then return "copy" end
  return options.origin and job.target.traits.rows_only and "append" or "complete"
end

---Reads the marks of a plan's tables, and gives the target any columns that they have gained.
---@param plan Planner as `planning.begin` leaves it
---@param marks Marks
---@return Synced[]
function tables.open(plan, marks)
  local job = plan.job
  local all = list.map(plan.mappings, function(mapping)
    return open(job, mapping, marks:get(mapping.id))
  end)
  clock.read(job, all)
  lockstep.each(job, all, function(synced)
    check_mark(job, synced)
  end)
  local changed = list.filter(all, function(synced)
    return shape.gained(synced)[1]
  end)
  if #changed == 0 then return all end
  plan:survey(job.target:names(job.control))
  local unfinished = Ledger.find(job.target, job.control, resume.claims(plan))
  local growing = {}
  for _, synced in ipairs(changed) do
    synced.found = plan:find(synced.mapping.target, TABLE)
    synced.way = synced.way or first_way(job, synced, unfinished)
    if synced.found and synced.stored and synced.way ~= "copy" then table.insert(growing, synced) end
  end
  shape.extend(plan, growing)
  return all
end

local function matches_any(globs, label)
  return list.find(globs, function(glob)
    local matches = selection.matcher(glob)
    return matches(label) or matches(label:match "^[^.]*%.(.*)$" or label)
  end)
end

---The tables that this sync would select and has filled before, but that the source no longer has.
---@param job Job
---@param marks Marks
---@return string[] names
function tables.vanished(job, marks)
  local source, options = job.source, job.options
  local function label(listed)
    return source:label(listed)
  end
  local selected = list.set(list.map(job.listed, label))
  local left_out = list.map(job.query and {} or marks:ids(), function(id)
    local mark = marks:get(id)
    local is_ours = not mark.cleared and shape.has_source(mark, source) and not mark.settings.query
    local is_wanted = matches_any(options.table or { "*" }, mark.name)
      and not matches_any(options.exclude or {}, mark.name)
    return is_ours and is_wanted and not selected[mark.name] and mark.name
  end)
  local present = left_out[1] and list.set(list.map(source:list(job.readers[1]), label))
  return list.filter(left_out, function(name)
    return not present[name]
  end)
end

return tables
