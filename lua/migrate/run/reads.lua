-- Reading many queries without a round trip for each.
local list = require "migrate.list"
local pages = require "migrate.run.pages"

---@class Read
---@field query? string what is read from the connection, if anything
---@field alone? boolean it is not sent with others
---@field bytes? number an estimate of its rows

---The reads of some pages from one database.
---@class Side
---@field dialect Dialect
---@field readers Connection[]
---@field reads Read[] each also has the `condition` of its page

local reads = {}

-- A server has room for the locks of so many tables and their indexes, and takes so much in one request.
reads.AT_ONCE = 250
local MOST_BYTES = 512 * 1024

-- A driver may read a lone query faster. That makes up for a round trip from this size on, and more if it is
-- long.
local LONE_BYTES, LONE_BYTES_PER_SECOND = 128 * 1024, 500e6

local function batches(dialect, reader, all)
  local made, bytes = {}, 0
  local lone_bytes = LONE_BYTES + (all[2] and dialect:round_trip(reader) or 0) * LONE_BYTES_PER_SECOND
  for _, read in ipairs(all) do
    local size = (read.alone or (read.bytes or 0) > lone_bytes) and math.huge or #(read.query or "")
    if not made[1] or #made[#made] == reads.AT_ONCE or bytes + size > MOST_BYTES then
      made[#made + 1], bytes = {}, 0
    end
    table.insert(made[#made], read)
    bytes = bytes + size
  end
  return made
end

---Calls a function for each read, in order. It must have a flow read the query, and use the reader for
---nothing else.
---@generic T: Read
---@param dialect Dialect
---@param reader Connection
---@param all T[]
---@param perform fun(read: T, reader: Connection)
function reads.each(dialect, reader, all, perform)
  for _, batch in ipairs(batches(dialect, reader, all)) do
    local queries = list.pluck(batch, "query")
    reader:ask(queries[2] and queries or {})
    for _, read in ipairs(batch) do
      perform(read, reader)
    end
    dialect:rest(reader, #queries)
  end
end

---As `each`, by all workers and the largest first. Small tables go to a worker together.
---@param job Job
---@param sides Side[]
---@param perform fun(read: Read, reader: Connection)
function reads.side_by_side(job, sides, perform)
  local workers, groups = #job.readers, {}
  for _, side in ipairs(sides) do
    workers = math.min(workers, #side.readers)
    for _, group in ipairs(pages.in_transactions(side.reads, #side.readers)) do
      group.side, groups[#groups + 1] = side, group
    end
  end
  table.sort(groups, function(a, b)
    return a.bytes > b.bytes
  end)
  job:work_through(groups, workers, function(group, worker)
    reads.each(group.side.dialect, group.side.readers[worker], group, perform)
  end)
end

return reads
