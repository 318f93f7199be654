-- Splitting tables into pages, and the order in which workers take them.
local failure = require "migrate.failure"
local list = require "migrate.list"

---@class Page
---@field mapping Mapping
---@field item string its name in the ledger
---@field condition? any which rows it has; nil for all
---@field bytes number an estimate
---@field read_ahead? boolean

local pages = {}

local MEGABYTE = 1024 * 1024
local LEAST_BYTES, MOST_BYTES, PAGES_PER_WORKER = 4 * MEGABYTE, 128 * MEGABYTE, 6
local ROWS_OF_UNKNOWN_WIDTH, TABLES_PER_TRANSACTION = 250000, 32

---The size of a transaction that keeps all workers busy to the end, and loses little in a kill.
local function share_of(items, workers)
  local total = list.sum(items, function(item)
    return item.bytes
  end)
  return math.max(LEAST_BYTES, math.min(MOST_BYTES, total / workers / PAGES_PER_WORKER))
end

local function page_bytes(job)
  job.page_bytes = job.page_bytes or share_of(job.schema.tables, #job.readers)
  return job.page_bytes
end

---How many rows a table's pages should have.
---@param job Job
---@param relation Relation
---@return integer? rows nil if one page will do
function pages.rows_for(job, relation)
  if job.options.page_rows then return job.options.page_rows end
  if relation.bytes and relation.bytes < page_bytes(job) * 1.5 then return nil end
  local known = relation.bytes and relation.rows and relation.rows > 0
  return known and math.ceil(relation.rows / math.ceil(relation.bytes / page_bytes(job))) or ROWS_OF_UNKNOWN_WIDTH
end

---Has a large table read in key order if the target stores it so. Numbered rows come in that order from a
---source that does so too. Others would each go to a random place in the target's tree, at several times the
---cost.
---@param job Job
---@param mapping Mapping
function pages.choose_order(job, mapping)
  local source = mapping.source
  local scattered = mapping.key
    and source.key_is_unique
    and source.primary_key
    and not (mapping.key[1].type.kind == "integer" and job.source.traits.clustered)
  if scattered and job.target.traits.clustered and not source.origin and (source.bytes or 0) > LEAST_BYTES * 4 then
    source.paged_by_key, source.ordered = true, true
  end
end

---Finds the paging of the tables that need one.
---@param job Job
---@param dialect Dialect
---@param readers Connection[]
---@param relations Relation[]
---@return table<Relation, Paging>
function pages.find(job, dialect, readers, relations)
  local found = {}
  local large = list.filter(relations, function(relation)
    return pages.rows_for(job, relation)
  end)
  job:work_through(large, #readers, function(relation, worker)
    found[relation] = failure.within(
      dialect:label(relation),
      dialect.paging,
      dialect,
      readers[worker],
      relation,
      pages.rows_for(job, relation)
    )
  end)
  return found
end

---@param dialect Dialect
---@param mapping Mapping
---@param paging? Paging
---@return Page[]
function pages.of(dialect, mapping, paging)
  local conditions = paging and dialect:page_conditions(paging) or {}
  local count, made = math.max(1, #conditions), {}
  for number = 1, count do
    made[number] = {
      mapping = mapping,
      item = ("page:%s:%d"):format(mapping.id, number),
      condition = conditions[number],
      bytes = (mapping.source.bytes or MOST_BYTES) / count,
    }
  end
  return made
end

---Has a large page read on a second thread if the other workers will have nothing to do meanwhile.
---@param all Page[]
---@param workers integer
function pages.choose_read_ahead(all, workers)
  local total = list.sum(all, function(page)
    return page.bytes
  end)
  for _, page in ipairs(all) do
    page.read_ahead = page.bytes > LEAST_BYTES / 2 and (workers == 1 or page.bytes > total / 2)
  end
end

---Lists of pages that share a transaction. The largest come first, and a table's pages stay in order.
---@param all Page[]
---@param workers integer
---@return Page[][]
function pages.in_transactions(all, workers)
  local positions = {}
  for position, page in ipairs(all) do
    positions[page] = position
  end
  table.sort(all, function(a, b)
    return a.bytes > b.bytes or a.bytes == b.bytes and positions[a] < positions[b]
  end)
  local groups, most = {}, math.min(TABLES_PER_TRANSACTION, math.ceil(#all / workers))
  local most_bytes = share_of(all, workers)
  for _, page in ipairs(all) do
    local group = groups[#groups]
    if
      not group
      or #group >= most
      or group.bytes + page.bytes > most_bytes
      or page.condition
      or group[1].condition
    then
      group = list.extend(groups, { { bytes = 0 } })[#groups]
    end
    group[#group + 1], group.bytes = page, group.bytes + page.bytes
  end
  return groups
end

return pages
