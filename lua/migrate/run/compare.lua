-- Comparing every value of source and target.
local core = require "migrate.core"
local failure = require "migrate.failure"
local flows = require "migrate.run.flows"
local json = require "migrate.json"
local list = require "migrate.list"
local pages = require "migrate.run.pages"
local reads = require "migrate.run.reads"

---@class Verdict
---@field mapping Mapping
---@field pages Page[] the source's
---@field rows integer of the source
---@field missing integer
---@field extra integer
---@field changed integer
---@field differences {kind: string, key: table, columns: string[]}[] the first few
---@field comparison? Comparison holds the rows, if any differ

local compare = {}

local DIFFERENCES_LISTED = 20

local function add_reads(side, verdict, relation, columns, all)
  for _, page in ipairs(all) do
    local query = side.dialect:select(relation, columns, page.condition)
    table.insert(side.reads, list.merge(page, { verdict = verdict, side = side.name, page = page, query = query }))
  end
end

local function prepare(job, verdict, paging, with_generated, sides)
  local mapping = verdict.mapping
  local columns = with_generated and mapping.source.columns or mapping.columns
  local source, target =
    flows.from_source(job, mapping, nil, columns), flows.from_target(job, mapping, nil, columns)
  verdict.comparison = core.comparison(source, target, mapping.source.rows or 1 << 20)
  add_reads(sides[1], verdict, mapping.source, columns, verdict.pages)
  add_reads(sides[2], verdict, mapping.target, flows.targets(columns), pages.of(job.target, mapping, paging))
  return {
    name = mapping.name,
    total = mapping.source.rows,
    done = function()
      return (source:progress() + target:progress()) // 2
    end,
  }
end

---Reads both sides of the tables whose comparisons are open.
local function run_pass(job, sides, pass)
  for _, side in ipairs(sides) do
    side.reads = list.filter(side.reads, function(read)
      return read.verdict.comparison
    end)
  end
  reads.side_by_side(job, sides, function(read, reader)
    local verdict, is_source = read.verdict, read.side == "source"
    verdict.gauge.active = true
    local moved = failure.within(
      verdict.mapping.name,
      verdict.comparison[pass],
      verdict.comparison,
      read.side,
      reader,
      read.query,
      { throttle = is_source and job.throttle or nil }
    )
    verdict.gauge.active = false
    if is_source and pass == "add" then
      verdict.rows, read.page.moved = verdict.rows + moved.rows, moved
    end
  end)
end

local function resolve(verdict)
  local found = verdict.comparison:resolve(DIFFERENCES_LISTED)
  verdict.missing, verdict.extra, verdict.changed = found.missing, found.extra, found.changed
  verdict.differences = json.decode(found.differences)
  for _, difference in ipairs(verdict.differences) do
    difference.key = json.raw(difference.key)
  end
end

---Compares the rows of some of the source's pages with the whole of each target table.
---@param job Job
---@param mappings Mapping[]
---@param source_pages table<Mapping, Page[]> each gets `moved`
---@param with_generated? boolean also compare the columns that the target computes, which no repair could load
---@return Verdict[]
function compare.tables(job, mappings, source_pages, with_generated)
  local target = job.target
  local readers = target:connect_more("read", #job.readers)
  readers[1] = readers[1] or target:connect "read"
  list.extend(job.spare, readers)
  local sides = {
    { name = "source", dialect = job.source, readers = job.readers, reads = {} },
    { name = "target", dialect = target, readers = readers, reads = {} },
  }
  for _, mapping in ipairs(mappings) do
    mapping.target.rows, mapping.target.bytes = mapping.source.rows, mapping.source.bytes
  end
  local pagings = pages.find(job, target, readers, list.pluck(mappings, "target"))
  local verdicts = list.map(mappings, function(mapping)
    local verdict = {
      mapping = mapping,
      pages = source_pages[mapping],
      rows = 0,
      missing = 0,
      extra = 0,
      changed = 0,
      differences = {},
    }
    verdict.gauge = prepare(job, verdict, pagings[mapping.target], with_generated, sides)
    return verdict
  end)
  job.context.progress:show("comparing", "row", list.pluck(verdicts, "gauge"))
  run_pass(job, sides, "add")
  job.context.progress:hide()
  for _, verdict in ipairs(verdicts) do
    if not verdict.comparison:differs() then verdict.comparison = verdict.comparison:close() end
  end
  run_pass(job, sides, "collect")
  for _, verdict in ipairs(verdicts) do
    if verdict.comparison then resolve(verdict) end
  end
  for _, reader in ipairs(readers) do
    reader:close()
  end
  return verdicts
end

return compare
