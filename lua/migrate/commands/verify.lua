local Job = require "migrate.run.job"
local Ledger = require "migrate.run.ledger"
local copy = require "migrate.run.copy"
local list = require "migrate.list"
local planning = require "migrate.plan"
local resume = require "migrate.run.resume"
local verify = require "migrate.run.verify"

local function is_unfinished(plan)
  local record = Ledger.find(plan.target, plan.job.control, resume.claims(plan)).record
  return record ~= nil and record.command == "copy"
end

---The mappings whose tables the target has. Each other one is a problem.
local function present(plan, result)
  local found = {}
  for _, mapping in ipairs(plan.mappings) do
    if mapping.action == "absent" then
      table.insert(result.problems, ("the target has no table %s"):format(plan.target:label(mapping.target)))
    else
      table.insert(found, mapping)
    end
  end
  return found
end

---Gives the verdicts of the tables that differ. Those are problems, unless they are to be repaired.
local function report(plan, verdicts, result)
  local differing = {}
  for _, verdict in ipairs(verdicts) do
    local mapping = verdict.mapping
    local entry =
      { name = mapping.name, target = plan.target:label(mapping.target), rows = verdict.rows, rejected = 0 }
    local problem = verify.report(verdict, entry)
    table.insert(result.tables, entry)
    if problem then table.insert(differing, verdict) end
    if problem and not plan.options.repair then table.insert(result.problems, problem) end
  end
  return differing
end

local function attempt(options, context)
  local job <close> = Job.open(options, context)
  job:connect_target(not options.repair and "read" or nil)
  job:timed("planning", job.read_schema, job, true)
  local plan = planning.begin(job)
  local ledger = options.repair and resume.open(plan)
  planning.match(plan)
  local result = { notes = {}, not_carried = {}, phases = context.phases, tables = {}, problems = {} }
  if not options.repair and is_unfinished(plan) then
    table.insert(result.notes, "a copy into these tables is unfinished")
  end
  local differing = report(plan, verify.compare(plan, present(plan, result), not options.repair), result)
  if options.repair and differing[1] then
    for _, verdict in ipairs(differing) do
      planning.check_columns(plan, verdict.mapping)
    end
    list.extend(result.problems, verify.repair(plan, ledger, differing))
    result.repaired = true
  end
  return result
end

---@type Command
return function(options, context)
  return copy.perform(options, context, attempt)
end
