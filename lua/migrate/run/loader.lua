-- Moves a group of pages in one transaction, with their entries in the ledger. Small tables' queries are sent
-- together, and so are their rows if the target is distant.
local Outbox = require "migrate.run.outbox"
local Rejects = require "migrate.run.rejects"
local core = require "migrate.core"
local failure = require "migrate.failure"
local flows = require "migrate.run.flows"
local format = require "migrate.format"
local list = require "migrate.list"
local reads = require "migrate.run.reads"
local relay = require "migrate.run.relay"

---@class Loader
---@field gauges table[] one for each table, also by its mapping
local Loader = {}
Loader.__index = Loader

local function gauge_of(mapping, before)
  local gauge = { name = mapping.name, total = mapping.source.rows, read = {} }
  function gauge.done()
    local done = before
    for _, read in pairs(gauge.read) do -- by page: its rows, or the flow that is reading them
      done = done + (math.type(read) and read or read:progress())
    end
    return done
  end
  return gauge
end

---@param job Job
---@param ledger Ledger
---@param pending Page[]
---@param read_before fun(mapping: Mapping): integer
---@return Loader
function Loader.new(job, ledger, pending, read_before)
  local gauges = {}
  for _, page in ipairs(pending) do
    local mapping = page.mapping
    if not gauges[mapping] then
      gauges[mapping] = gauge_of(mapping, read_before(mapping))
      table.insert(gauges, gauges[mapping])
    end
    gauges[mapping].final_page = page
  end
  return setmetatable(
    { job = job, ledger = ledger, rejects = Rejects.open(job.options, ledger), gauges = gauges },
    Loader
  )
end

---How one page is moved.
---@class Way: Read
---@field page Page
---@field flow Flow
---@field relayed? boolean
---@field spelled? Load if its rows go as INSERTs

---@return Way
function Loader:choose_way(page, shared, careful)
  local job, mapping = self.job, page.mapping
  local spells = shared and job.target.distant and Outbox.suits(mapping) and not careful
  local relaying = not (careful or spells) and relay.flow_for(job, mapping)
  local way = { page = page, bytes = page.bytes, alone = careful, relayed = relaying and true or nil }
  if relaying then
    way.flow, way.query = relaying, relay.select(job, page)
  else
    local load = flows.load(job, mapping, mapping.action == "upsert" and "upsert" or nil)
    way.flow, way.spelled = flows.from_source(job, mapping, load), spells and load.spelling and load or nil
    way.query = job.source:select(mapping.source, mapping.columns, page.condition)
  end
  return way
end

local function altered_by_name(mapping, moved)
  local altered
  for position, counts in pairs(moved.altered) do
    for kind, count in pairs(counts) do
      altered = list.merge(altered, { [kind .. ":" .. mapping.columns[position].name] = count })
    end
  end
  return altered
end

---Gives the page's entry, without its rejected rows, and what the flow told.
function Loader:move(page, way, reader, writer, options)
  local mapping, gauge = page.mapping, self.gauges[page.mapping]
  gauge.began, gauge.active = gauge.began or core.clock(), true
  gauge.read[page] = way.flow
  options.read_ahead, options.spell = page.read_ahead, way.spelled ~= nil
  local failed, moved = failure.catch(way.flow.move, way.flow, reader, way.query, writer, options)
  if failed then
    if way.relayed and failed.from_target and failed.kind == "other" then failed.kind = "unfit" end
    error(list.merge(failed, { message = mapping.name .. ": " .. failed.message, mapping = mapping }), 0)
  end
  gauge.read[page], gauge.active = moved.read, page.condition and page ~= gauge.final_page
  -- Pages overlap, and each is charged only the time that no earlier one was.
  local since = math.max(gauge.began, gauge.accounted or 0)
  gauge.accounted = core.clock()
  return {
    read = moved.read,
    rows = moved.rows,
    digest = moved.digest,
    relayed = way.relayed,
    altered = altered_by_name(mapping, moved),
    seconds = format.rounded(gauge.accounted - since),
  },
    moved
end

---A row that the server has refused may only be at odds with what the plan wagered on.
local function give_up_wagers(group)
  local lost = {}
  for _, page in ipairs(group) do
    if page.mapping.target.wager then lost[page.mapping.target.wager] = false end
  end
  if next(lost) then error({ kind = "replan", message = "the target refused a row", lost = lost }, 0) end
end

function Loader:fill(group, reader, writer, options_for, draft)
  local careful = options_for("", "").savepoint ~= nil
  if careful then give_up_wagers(group) end
  local ways = list.map(group, function(page)
    return self:choose_way(page, #group > 1, careful)
  end)
  local entries, outbox = {}, Outbox.new(writer)
  reads.each(self.job.source, reader, ways, function(way)
    local page, rejected_before = way.page, draft.count
    local entry, moved = self:move(page, way, reader, writer, options_for(page.mapping.name, page.item))
    entries[page.item], entry.rejected = entry, draft.count - rejected_before
    outbox:add_spelled(way.spelled, moved)
  end)
  outbox:send()
  draft:keep()
  self.ledger:commit(writer, entries)
end

---@param group Page[]
---@param reader Connection
---@param writer Connection
function Loader:load(group, reader, writer)
  local volatile = list.find(group, function(page)
    return page.mapping.target.volatile
  end)
  flows.transact(self.job, writer, self.rejects, function(...)
    self:fill(group, reader, writer, ...)
  end, volatile ~= nil)
  self.job.context.advanced = true
end

return Loader
