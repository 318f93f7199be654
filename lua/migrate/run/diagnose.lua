-- Finding which of a table's expressions the target refuses, so that the table can be created without them.
local failure = require "migrate.failure"
local list = require "migrate.list"

---Whether the table can be created with only the expressions that `wanted` picks.
---@return Failure?
local function try(job, relation, wanted)
  local variant = list.merge(relation, { checks = list.filter(relation.checks, wanted) })
  variant.columns = list.map(relation.columns, function(column)
    return list.merge(column, not wanted(column) and { default = false, generated = false } or nil)
  end)
  local failed = failure.catch(job.control.execute, job.control, job.target:create_table(variant))
  if failed and failure.is_passing(failed) then error(failed, 0) end
  if not failed then job.control:execute(job.target:drop_tables { variant }) end
  return failed
end

local function none()
  return false
end

---@param plan Planner
---@param relation Relation a table that the target would not create
---@return table<string, string> refused the reason for each expression, as the planner looks it up
return function(plan, relation)
  local job, refused, accepted = plan.job, {}, {}
  if try(job, relation, none) then return refused end
  local suspects = list.filter(relation.columns, function(column)
    return column.default or column.generated
  end)
  for _, part in ipairs(list.extend(suspects, relation.checks)) do
    local failed = try(job, relation, function(other)
      return other == part or accepted[other]
    end)
    local key = part.expression and "check " .. part.definition
      or (part.generated and "generated column " or "default ") .. plan:part_label(relation.source, part.source)
    accepted[part], refused[key] = not failed, failed and "the target refused it: " .. failed.message
  end
  return refused
end
