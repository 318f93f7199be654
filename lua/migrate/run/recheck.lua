-- Before a copy resumes: are the pages in its ledger still in the target, and still what the source has?
local compare = require "migrate.run.compare"
local failure = require "migrate.failure"
local flows = require "migrate.run.flows"
local list = require "migrate.list"
local mend = require "migrate.run.mend"
local origin = require "migrate.run.origin"
local reads = require "migrate.run.reads"
local relay = require "migrate.run.relay"

local recheck = {}

local function find_stale(job, ledger, done)
  local stale, by_mapping, gauges = {}, {}, {}
  for _, page in ipairs(done) do
    local mapping = page.mapping
    if not by_mapping[mapping] then
      local flow, relaying = flows.from_source(job, mapping), relay.flow()
      by_mapping[mapping] = {
        flow = flow,
        relay = relaying,
        name = mapping.name,
        total = 0,
        done = function()
          return flow:progress() + relaying:progress()
        end,
      }
      gauges[#gauges + 1] = by_mapping[mapping]
    end
    by_mapping[mapping].total = by_mapping[mapping].total + ledger:get(page.item).read
  end
  local side = { dialect = job.source, readers = job.readers }
  side.reads = list.map(done, function(page)
    local mapping, relayed = page.mapping, ledger:get(page.item).relayed
    return list.merge(page, {
      page = page,
      flow = relayed and by_mapping[mapping].relay or by_mapping[mapping].flow,
      query = relayed and relay.select(job, page)
        or job.source:select(mapping.source, mapping.columns, page.condition),
    })
  end)
  job.context.progress:show("checking copied pages", "row", gauges)
  reads.side_by_side(job, { side }, function(read, reader)
    local flow, entry = read.flow, ledger:get(read.item)
    local now =
      failure.within(read.mapping.name, flow.digest, flow, reader, read.query, { throttle = job.throttle })
    stale[read.page] = now.digest ~= entry.digest or now.read ~= entry.read
  end)
  job.context.progress:hide()
  return stale
end

---Some pages of one table that are to be copied again.
---@class Lapse
---@field pages Page[]
---@field statements? string[] delete their rows

---@param lapses Lapse[]
local function forget(ledger, lapses)
  for _, chunk in ipairs(list.chunks(lapses, reads.AT_ONCE)) do
    local changes, statements = {}, {}
    for _, lapse in ipairs(chunk) do
      list.extend(statements, lapse.statements)
      for _, page in ipairs(lapse.pages) do
        changes[page.item] = false
      end
    end
    ledger:put(changes, statements)
  end
end

local function mend_pages(job, ledger, rejects, mapping, own)
  local verdict, changes = compare.tables(job, { mapping }, { [mapping] = own })[1], {}
  for _, page in ipairs(own) do
    changes[page.item] = list.merge(
      ledger:get(page.item),
      { read = page.moved.read, rows = page.moved.rows, digest = page.moved.digest, relayed = false }
    )
  end
  mend(job, ledger, rejects, verdict, changes)
end

---@return Lapse? unless the table is mended
local function renew(job, ledger, rejects, mapping, own, stale)
  job.context.progress:say(("%s has changed since it was copied; bringing it up to date"):format(mapping.name))
  mapping.target.where = origin.condition(job, mapping)
  if mapping.action == "upsert" then
    return {
      pages = list.filter(own, function(page)
        return stale[page]
      end),
    }
  end
  local has_rejects = list.find(own, function(page)
    return ledger:get(page.item).rejected > 0
  end)
  local all_stale = not list.find(own, function(page)
    return not stale[page]
  end)
  local mendable = mapping.key and mapping.key_is_unique and not job.target.traits.rows_only
  if mendable and not has_rejects and not all_stale and rejects.limit == 0 then
    return mend_pages(job, ledger, rejects, mapping, own)
  end
  return { pages = own, statements = job.target:delete_rows(mapping.target) }
end

---Reads again the pages that the ledger has. A table with one that differs is mended, or its pages are taken
---out of the ledger to be copied again.
---@param job Job
---@param ledger Ledger
---@param rejects Rejects
---@param done Page[]
function recheck.source(job, ledger, rejects, done)
  local stale, by_mapping, changed = find_stale(job, ledger, done), {}, {}
  for _, page in ipairs(done) do
    list.add_under(by_mapping, page.mapping, page)
    local own = by_mapping[page.mapping]
    if stale[page] and not own.changed then
      own.changed, changed[#changed + 1] = true, page.mapping
    end
  end
  local appended = list.find(changed, function(mapping)
    return mapping.action == "append" and not job.options.owns_rows
  end)
  if appended then
    failure.refuse(
      ("%s has changed since part of it was appended, and those rows cannot be told from the table's own"):format(
        appended.name
      ),
      "accept rows of two moments with --assume-unchanged, or delete them and `state clear`"
    )
  end
  local lapses = list.map(changed, function(mapping)
    return renew(job, ledger, rejects, mapping, by_mapping[mapping], stale)
  end)
  forget(ledger, lapses)
end

---Has a table copied again if it holds other rows than the ledger says: because someone emptied it, a crash
---did (as of an unlogged table), or it has no transactions and kept part of a page.
---@param job Job
---@param ledger Ledger
---@param all Page[]
function recheck.target(job, ledger, all)
  local own, mappings = {}, {}
  for _, page in ipairs(job.target.traits.rows_only and {} or all) do
    local mapping = page.mapping
    local exclusive = mapping.action ~= "append" and mapping.action ~= "upsert"
    if exclusive and (ledger:get(page.item) or mapping.target.volatile) then
      mappings[#mappings + 1] = not own[mapping] and mapping or nil
      own[mapping] = list.extend(own[mapping] or {}, ledger:get(page.item) and { page })
    end
  end
  local counts = job.control:execute(list.map(mappings, function(mapping)
    return job.target:query(mapping.target, "COUNT(*)")
  end))
  local lapses = list.map(mappings, function(mapping, i)
    local recorded = list.sum(own[mapping], function(page)
      return ledger:get(page.item).rows
    end)
    local found = tonumber(counts[i][1])
    if found < recorded or found > recorded and mapping.target.volatile then
      job.context.progress:say(
        ("%s has %d rows in the target, not %d; copying it again"):format(mapping.name, found, recorded)
      )
      return { pages = own[mapping], statements = job.target:delete_rows(mapping.target) }
    end
  end)
  forget(ledger, lapses)
end

return recheck
