-- The rows phase of a copy: each page is loaded once, and commits with its entry in the ledger.
local Loader = require "migrate.run.loader"
local Rejects = require "migrate.run.rejects"
local list = require "migrate.list"
local pages = require "migrate.run.pages"
local recheck = require "migrate.run.recheck"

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

---Loads those of the pages that the ledger lacks.
---@param job Job
---@param ledger Ledger
---@param all Page[]
function rows.load(job, ledger, all)
  local pending = list.filter(all, function(page)
    return not ledger:get(page.item)
  end)
  local loader = Loader.new(job, ledger, pending, function(mapping)
    return rows.totals(job, ledger, mapping).read
  end)
  local writers = job:writers_for(math.min(#job.readers, #pending))
  pages.choose_read_ahead(pending, #writers)
  job.context.progress:show("rows", "row", loader.gauges)
  job:work_through(pages.in_transactions(pending, math.max(1, #writers)), #writers, function(group, worker)
    loader:load(group, job.readers[worker], writers[worker])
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
