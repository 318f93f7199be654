-- Rows that pass between like engines untouched, each as one value. Nothing can be told of such a row, so a
-- page with one that the target refuses is moved again in the ordinary way.
local core = require "migrate.core"
local list = require "migrate.list"

local relay = {}

local TUPLE = { { name = "row", kind = "binary", wire = "tuple" } }

---@param load? Load
---@return Flow
function relay.flow(load)
  return core.flow { from = TUPLE, to = TUPLE, load = load }
end

---The flow that relays a mapping's rows, if they need no change.
---@param job Job
---@param mapping Mapping
---@return Flow?
function relay.flow_for(job, mapping)
  local changed = job.hooks.row
    or job.options.coerce
    or mapping.action == "upsert"
    or list.find(mapping.columns, function(column)
      return not column.target.like or column.value or column.cast
    end)
  local load = not changed
    and mapping.columns[1]
    and job.target:load_relayed(job.source, mapping.target, mapping.columns)
  return load and relay.flow(load) or nil
end

---@param job Job
---@param page Page
---@return string
function relay.select(job, page)
  local names = job.source:quote_names(list.pluck(page.mapping.columns, "name"))
  return job.source:query(page.mapping.source, names, page.condition)
end

return relay
