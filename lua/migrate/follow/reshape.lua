-- Giving a followed table the columns and partitions that it has come to have in the source.
local columns = require "migrate.plan.columns"
local failure = require "migrate.failure"
local flows = require "migrate.run.flows"
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local stages = require "migrate.follow.stages"
local tables = require "migrate.follow.tables"

local reshape = {}

local function is_constant(default)
  local bare = default:gsub("'[^']*'", "''"):gsub('::[%w_ ."]+%b()', "")
  return not (bare:find "%a%s*%(" or bare:upper():find "CURRENT_" or bare:upper():find "LOCALTIME")
end

---Whether the rows that were there have the column's default, as they will in the target.
local function fills_alike(column, capture, wish)
  if column.target.generated then return true end
  local plain = not column.default and column.nullable and not (column.generated or column.identity)
  return (plain or column.default and column.target.default and is_constant(column.default))
    and capture:has_filled_with_default(column, wish.layout, wish.table.layout)
end

local function define(plan, mapping, column)
  local target = column.target
  local relation =
    list.merge(mapping.target, { columns = { target }, indexes = {}, foreign_keys = {}, checks = {} })
  columns.define(plan, relation)
  target.identity = nil
  if not plan.target.traits.rows_only then columns.complete(plan, relation) end
  target.nullable = target.nullable or not target.default
  return target
end

---Adds a column with its default and NOT NULL or, if the target refuses those on a table with rows, without.
local function add(plan, relation, column)
  local function attempt()
    local target, connection = plan.target, plan.job.control
    local failed = failure.catch(
      connection.execute,
      connection,
      list.extend(target:begin(), target:add_columns(relation, { column }), target:commit())
    )
    if failed then failure.catch(connection.execute, connection, target:rollback()) end
    return failed
  end
  local failed = attempt()
  if failed and not failure.is_passing(failed) then
    column.default, column.generated, column.nullable = nil, nil, true
    failed = attempt()
  end
  if not failed then return end
  if not failure.is_passing(failed) then
    failed.hint = "remove the cause in the target, or add the column there; the same command then goes on"
  end
  error(failed, 0)
end

local function widen(plan, mapping, relation, entry, column, capture, wish)
  local label = plan:part_label(mapping.source, column)
  local stored, target = tables.describe_column(column), define(plan, mapping, column)
  stored.target = { name = target.name, like = target.like }
  table.insert(entry.columns, stored)
  local is_there = lookup.column(relation, target.name)
  if not is_there then failure.within("cannot add " .. label, add, plan, relation, target) end
  if entry.recorded then
    plan.job.context.progress:say(("%s is new; records before this one do not have it"):format(label))
    return
  elseif entry.key and not target.generated then
    entry.unfilled = list.extend(entry.unfilled or {}, { column.name })
  elseif not (entry.accepted or fills_alike(column, capture, wish)) then
    failure.raise(
      "other",
      ("%s was added, and without a key the values that it gave the rows cannot be fetched"):format(label),
      "copy everything afresh with --restart"
    )
  end
  local lesser = not is_there and (target.nullable and not column.nullable or column.default and not target.default)
  plan.job.context.progress:say(("added %s%s"):format(label, lesser and ", without its default or NOT NULL" or ""))
end

---Creates the types that are newer than the copy. One that is refused matters only to a column that needs it.
local function add_types(plan)
  local control = plan.job.control
  for _, object in ipairs(plan.like and plan.schema.objects or {}) do
    if object.kind == "type" and object.early and object.statements and not plan:find(object) then
      local failed = failure.catch(control.execute, control, object.statements)
      if failed and failure.is_passing(failed) then error(failed, 0) end
    end
  end
end

---Without one, its rows go to the default partition, or stop the run.
local function add_partitions(plan, mapping, relation)
  local control = plan.job.control
  for _, partition in ipairs(plan.target:missing_partitions(relation, mapping.source, plan)) do
    local failed = failure.catch(control.execute, control, partition.sql)
    if failed and failure.is_passing(failed) then error(failed, 0) end
    plan.job.context.progress:say(
      failed and ("cannot add the partition %s: %s"):format(partition.name, failed.message)
        or "added the partition " .. partition.name
    )
  end
end

---After a change that the user has accepted, the table is as the catalog has it now.
local function refreshed(capture, mapping, entry)
  local now = tables.describe(capture, mapping.source)
  now.columns = list.map(entry.columns, function(was)
    local column = list.named(now.columns, was.name)
    return column and list.merge(column, { target = was.target })
  end)
  return list.merge(entry, now, { key = now.key or false })
end

---@param plan Planner of the source as it is now
---@param ledger Ledger
---@param capture Capture
---@param wish {table: Followed, layout: Layout, accepted: boolean}
function reshape.grant(plan, ledger, capture, wish)
  local item = "followed:" .. wish.table.id
  local before = ledger:get(item)
  local entry = list.merge(before, { layout = wish.layout, columns = list.extend({}, before.columns) })
  if wish.layout.gone then return ledger:put { [item] = entry } end
  local mapping = list.find(plan.mappings, function(candidate)
    return lookup.id(candidate.source) == lookup.id(entry.source)
  end) or failure.refuse(entry.name .. " has changed, and is no longer selected", "select it, or use --restart")
  entry = wish.accepted and refreshed(capture, mapping, entry) or entry
  entry.others, entry.accepted = tables.describe(capture, mapping.source).others, wish.accepted or nil
  local added = list.filter(mapping.source.columns, function(column)
    return list.named(wish.layout.columns, column.name) and not list.named(entry.columns, column.name)
  end)
  local relation = tables.find_target(plan, entry)
  plan.refused = {}
  if added[1] then add_types(plan) end
  for _, column in ipairs(added) do
    widen(plan, mapping, relation, entry, column, capture, wish)
  end
  add_partitions(plan, mapping, relation)
  ledger:put { [item] = entry }
end

---Gives a table's rows the values of its added columns. They are read as they are now, ahead of the log,
---which is right for each row that has not changed since; the log brings the others.
---@param job Job
---@param followed Followed
---@param options MoveOptions
function reshape.fill(job, followed, options)
  local source, target, key = job.source, job.target, flows.targets(followed.key)
  local added = list.filter(followed.columns, function(column)
    return list.set(followed.entry.unfilled)[column.name] and not list.set(followed.key)[column]
  end)
  if not added[1] then return end
  local read = job.hooks.row and followed.columns or list.extend({}, followed.key, added)
  local stage = stages.new(target, followed, "added", read)
  local plain = not (job.hooks.row or followed.layout.reworked or list.pluck(flows.targets(added), "default")[1])
  local condition = plain
    and list.join(added, " OR ", function(column)
      return source:value_of(column) .. " IS NOT NULL"
    end)
  job.control:execute(stage.create)
  flows
    .from_source(job, followed, target:load(stage, stage.columns), stage.fed)
    :move(job.readers[1], source:select(followed.source, read, condition or nil), job.control, options)
  local update = target:update_from(followed.target, stage, flows.targets(added), target:same_keys(key))
  job.control:execute(list.extend({ update }, stage.drop))
end

return reshape
