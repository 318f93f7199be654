-- From a mapping to the flows that C runs, and the transactions in which they load.
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"

local flows = {}

local CONFLICT_TRIES = 10

---The target's counterparts of some of the source's columns.
---@param columns Column[]
---@return Column[]
function flows.targets(columns)
  return list.pluck(columns, "target")
end

local function transfers(dialect, columns)
  return list.map(columns, function(column)
    return dialect:transfer(column)
  end)
end

local function key_positions(mapping, columns)
  local positions = {}
  for position, column in ipairs(columns) do
    positions[column] = position
  end
  return list.map(mapping.key or {}, function(column)
    return positions[column]
  end)
end

-- The kinds that no collation and no rounding can make equal to another value.
local EXACT = list.set "integer binary uuid date"

local function same_members(items, others)
  local members = list.set(others)
  return #items == #others and not list.find(items, function(item)
    return not members[item]
  end)
end

---Whether a row can simply be loaded over the one that has its key: it has all the values, and can meet no
---other row.
---@param job Job
---@param mapping Mapping
---@return boolean
function flows.may_replace(job, mapping)
  local target, key = mapping.target, mapping.key
  local stored = list.filter(target.columns, function(column)
    return not column.generated
  end)
  local inexact = list.find(key, function(column)
    return column.value or not EXACT[column.type.kind] or column.type.kind ~= column.target.type.kind
  end)
  local unique = list.find(target.indexes, function(index)
    return index.unique
  end)
  return job.target.load_replacing ~= nil
    and not (job.hooks.row or inexact or unique)
    and same_members(stored, flows.targets(mapping.columns))
    and same_members((target.primary_key or {}).columns or {}, list.pluck(flows.targets(key), "name"))
end

---How a mapping's rows are loaded.
---@param job Job
---@param mapping Mapping
---@param how? "upsert"|"delete" plain inserts if nil
---@return Load
function flows.load(job, mapping, how)
  local target, columns = job.target, flows.targets(mapping.columns)
  if not how then return target:load(mapping.target, columns) end
  local distinct = mapping.source.key_is_unique and same_members(mapping.key, mapping.source.key)
  if how == "upsert" and distinct and flows.may_replace(job, mapping) then
    return target:load_replacing(mapping.target, columns)
  end
  return target["load_" .. how](target, mapping.target, columns, flows.targets(mapping.key))
end

---The flow from the source's columns to the target's, with the user's hook and coercions.
---@param job Job
---@param mapping Mapping
---@param load? Load
---@param columns? Column[] of the source; those that are loaded unless given
---@return Flow
function flows.from_source(job, mapping, load, columns)
  columns = columns or mapping.columns
  local hook, to = job.hooks.row, transfers(job.target, flows.targets(columns))
  local keyed = list.set((mapping.target.primary_key or {}).columns or {})
  for _, transfer in ipairs(to) do
    transfer.assumed = mapping.creates and not keyed[transfer.name] and not job.target.starts_over
  end
  return core.flow {
    from = transfers(job.source, columns),
    to = to,
    key = key_positions(mapping, columns),
    load = load,
    coerce = list.set(job.options.coerce or {}),
    hook = hook and function(row)
      return hook(row, mapping.name)
    end,
  }
end

---The flow of rows that are in the target's form already.
---@param job Job
---@param mapping Mapping
---@param load? Load
---@param columns? Column[] as above
---@return Flow
function flows.from_target(job, mapping, load, columns)
  columns = columns or mapping.columns
  local both = transfers(job.target, flows.targets(columns))
  return core.flow { from = both, to = both, key = key_positions(mapping, columns), load = load }
end

---Begins a transaction and calls `fill` to load rows and commit. If the target refuses a row, all is done
---again with savepoints, to find which; after a deadlock it is simply done again.
---@param job Job
---@param writer Connection
---@param rejects Rejects
---@param fill fun(options_for: (fun(name: string, item: string): MoveOptions), draft: Draft)
---@param once? boolean a table keeps its rows through a rollback, so nothing is done again
function flows.transact(job, writer, rejects, fill, once)
  local savepoint
  for try = 1, CONFLICT_TRIES do
    local draft <close> = rejects:draft()
    writer:execute(job.target:begin(true))
    local failed = failure.catch(fill, function(name, item)
      return { reject = draft:taker(name, item), savepoint = savepoint, throttle = job.throttle }
    end, draft)
    if not failed then return end
    local again = failed.kind == "conflict" or failed.kind == "unfit" and not savepoint and job.target.savepoint
    if not (failed.from_target and again) or once or try == CONFLICT_TRIES then error(failed, 0) end
    failure.catch(writer.execute, writer, job.target:rollback()) -- the engine may have done so itself
    if failed.kind == "unfit" then
      savepoint = job.target.savepoint
    else
      core.sleep(math.random() * 0.1 * try)
    end
  end
end

return flows
