-- The rows phase of a copy: each page is loaded once, and commits with its entry in the ledger.
local Rejects = require "migrate.run.rejects"
local core = require "migrate.core"
local failure = require "migrate.failure"
local flows = require "migrate.run.flows"
local format = require "migrate.format"
local list = require "migrate.list"
local pages = require "migrate.run.pages"
local recheck = require "migrate.run.recheck"
local relay = require "migrate.run.relay"

local rows = {}

local function pages_in(job, ledger, mapping)
  local stored = ledger:get("paging:" .. mapping.id)
  return pages.of(job.source, mapping, stored and stored.paging)
end

---The tables' pages. They are chosen once, and a table that has none recorded is a single page.
---@param job Job
---@param ledger Ledger
---@param mappings Mapping[]
---@return Page[]
function rows.pages(job, ledger, mappings)
  for _, mapping in ipairs(mappings) do
    pages.choose_order(job, mapping)
  end
  local fresh = list.filter(mappings, function(mapping)
    return not ledger:get("paging:" .. mapping.id) and not ledger:get(("page:%s:1"):format(mapping.id))
  end)
  local found, changes = pages.find(job, job.source, job.readers, list.pluck(fresh, "source")), {}
  for _, mapping in ipairs(fresh) do
    local paging = found[mapping.source]
    changes["paging:" .. mapping.id] = paging
      and { paging = paging, pages = #pages.of(job.source, mapping, paging) }
  end
  if next(changes) then ledger:put(changes) end
  local all = {}
  for _, mapping in ipairs(mappings) do
    list.extend(all, pages_in(job, ledger, mapping))
  end
  return all
end

---The sums of a table's entries in the ledger.
---@param job Job
---@param ledger Ledger
---@param mapping Mapping
---@return {read: integer, rows: integer, rejected: integer, seconds: number, pages: integer, altered: table}
function rows.totals(job, ledger, mapping)
  local totals = { read = 0, rows = 0, rejected = 0, seconds = 0, pages = 0, altered = {} }
  for _, page in ipairs(pages_in(job, ledger, mapping)) do
    local entry = ledger:get(page.item) or {}
    for _, field in ipairs { "read", "rows", "rejected", "seconds" } do
      totals[field] = totals[field] + (entry[field] or 0)
    end
    for what, count in pairs(entry.altered or {}) do
      totals.altered[what] = (totals.altered[what] or 0) + count
    end
    totals.pages = totals.pages + (entry.rows and 1 or 0)
  end
  return totals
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

local function move_page(job, page, gauge, reader, writer, options, draft)
  local mapping, rejected_before = page.mapping, draft.count
  gauge.began = gauge.began or core.clock()
  gauge.active, options.read_ahead = true, page.read_ahead
  local relayed = gauge.relay and not options.savepoint or nil
  local flow = relayed and gauge.relay or gauge.flow
  local query = relayed and relay.select(job, page)
    or job.source:select(mapping.source, mapping.columns, page.condition)
  local failed, moved = failure.catch(flow.move, flow, reader, query, writer, options)
  if failed then
    if relayed and failed.from_target and failed.kind == "other" then failed.kind = "unfit" end
    error(list.merge(failed, { message = mapping.name .. ": " .. failed.message, mapping = mapping }), 0)
  end
  gauge.active = page.condition and not page.last
  -- Pages overlap, and each is charged only the time that no earlier one was.
  local since = math.max(gauge.began, gauge.accounted or 0)
  gauge.accounted = core.clock()
  return {
    read = moved.read,
    rows = moved.rows,
    rejected = draft.count - rejected_before,
    digest = moved.digest,
    relayed = relayed,
    altered = altered_by_name(mapping, moved),
    seconds = format.rounded(gauge.accounted - since),
  }
end

local function gauges_for(job, ledger, pending)
  local gauges = {}
  for _, page in ipairs(pending) do
    local mapping = page.mapping
    if not gauges[mapping] then
      local load = flows.load(job, mapping, mapping.action == "upsert" and "upsert" or nil)
      local flow, before = flows.from_source(job, mapping, load), rows.totals(job, ledger, mapping).read
      local relaying = relay.flow_for(job, mapping)
      gauges[mapping] = {
        name = mapping.name,
        total = mapping.source.rows,
        flow = flow,
        relay = relaying,
        done = function()
          return before + flow:progress() + (relaying and relaying:progress() or 0)
        end,
      }
      gauges[#gauges + 1] = gauges[mapping]
    end
    gauges[mapping].final_page = page
  end
  for _, gauge in ipairs(gauges) do
    gauge.final_page.last = true
  end
  return gauges
end

---Loads those of the pages that the ledger lacks.
---@param job Job
---@param ledger Ledger
---@param all Page[]
function rows.load(job, ledger, all)
  local pending = list.filter(all, function(page)
    return not ledger:get(page.item)
  end)
  local rejects, gauges = Rejects.open(job.options, ledger), gauges_for(job, ledger, pending)
  local writers = job:writers_for(math.min(#job.readers, #pending))
  pages.choose_read_ahead(pending, #writers)
  job.context.progress:show("rows", "row", gauges)
  job:work_through(pages.in_transactions(pending, math.max(1, #writers)), #writers, function(group, worker)
    local volatile = list.find(group, function(page)
      return page.mapping.target.volatile
    end)
    flows.transact(job, writers[worker], rejects, function(options_for, draft)
      local entries = {}
      for _, page in ipairs(group) do
        entries[page.item] = move_page(
          job,
          page,
          gauges[page.mapping],
          job.readers[worker],
          writers[worker],
          options_for(page.mapping.name, page.item),
          draft
        )
      end
      draft:keep()
      ledger:commit(writers[worker], entries)
    end, volatile ~= nil)
    job.source:rest(job.readers[worker], #group)
    job.context.advanced = true
  end)
  job.context.progress:hide()
end

---Copies the mappings' rows as they are in the job's snapshot, then marks the ledger as `sealed`.
---@param job Job
---@param ledger Ledger
---@param mappings Mapping[]
function rows.copy(job, ledger, mappings)
  local all = rows.pages(job, ledger, mappings)
  if not ledger.fresh then recheck.target(job, ledger, all) end
  local done = list.filter(all, function(page)
    return ledger:get(page.item)
  end)
  local token = job:change_token() or false
  if done[1] and not job.options.assume_unchanged and not (token and token == ledger.record.token) then
    job:timed("checking", recheck.source, job, ledger, Rejects.open(job.options, ledger), done)
    done = {}
  end
  if token ~= ledger.record.token then ledger:update { token = not done[1] and token } end
  job:timed("rows", rows.load, job, ledger, all)
  ledger:put { sealed = {} }
end

return rows
