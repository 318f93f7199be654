-- The target while it follows, and once it is to take over. The source's triggers, events and foreign keys
-- have acted already, so the target's are kept out of the way until then.
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local objects = require "migrate.plan.objects"
local phases = require "migrate.plan.phases"
local planning = require "migrate.plan"
local steps = require "migrate.run.steps"

local switch = {}

---Runs a phase whose steps may have been run before, and gives what went wrong.
local function run_again(plan, ledger, phase)
  local done = {}
  for _, step in ipairs(phase.steps) do
    done[step.item] = false
  end
  if not next(done) then return {} end
  ledger:put(done)
  steps.run(plan.job, ledger, phase, true)
  local omissions, problems = steps.findings(ledger, { phase })
  return list.extend(
    problems,
    list.map(omissions, function(omission)
      return ("%s %s: %s"):format(omission.kind, omission.name, omission.reason)
    end)
  )
end

---The item `clockwork`: how to stop and start those of a plan's objects that act by the clock.
---@param plan Planner
---@return {suspending: Step[], restoring: Step[]}
function switch.clockwork(plan)
  local function steps_to(action)
    return list.map(plan.objects, function(object)
      return object.clockwork
        and {
          kind = object.kind,
          name = object.name,
          sql = object.clockwork[action],
          optional = true,
          definition = object.definition,
        }
    end)
  end
  return { suspending = steps_to "stop", restoring = steps_to "start" }
end

local function suspension(plan, ledger, all)
  local owners = list.map(all, function(followed)
    return list.merge(ledger:get("table:" .. followed.id), { id = followed.id, source = followed.source })
  end)
  table.insert(owners, list.merge(ledger:get "clockwork", { id = "clockwork", source = {} }))
  return phases.suspension(plan, owners)
end

---@param plan Planner
---@param ledger Ledger
---@param all Followed[]
function switch.suspend(plan, ledger, all)
  if plan.target.traits.rows_only then return end
  local standing = ledger:get "follow"
  local items = { follow = list.merge(standing, { suspended = true }) }
  for _, followed in ipairs(not standing.suspended and all or {}) do
    planning.suspend(plan, followed)
    items["table:" .. followed.id] = list.merge(ledger:get("table:" .. followed.id), {
      suspending = followed.suspending,
      restoring = list.filter(followed.restoring, function(step)
        return not step.unchecked -- it would read every row, to find what the source vouches for
      end),
    })
  end
  if not standing.suspended then ledger:put(items) end
  run_again(plan, ledger, (suspension(plan, ledger, all)))
end

local function take_counters(plan, all)
  local current = {}
  for _, mapping in ipairs(plan.mappings) do
    current[lookup.id(mapping.source)] = mapping.source
  end
  for _, followed in ipairs(all) do
    for _, column in ipairs(followed.source.columns) do
      local now = current[lookup.id(followed.source)]
      column.identity = (now and list.named(now.columns, column.name) or {}).identity
    end
  end
end

---Brings back the target's triggers and keys, and sets its counters to the source's.
---@param plan Planner of the source as it is now
---@param ledger Ledger
---@param all Followed[]
---@return string[] problems
function switch.release(plan, ledger, all)
  if plan.target.traits.rows_only then return {} end
  local problems = run_again(plan, ledger, select(2, suspension(plan, ledger, all)))
  ledger:put { follow = list.merge(ledger:get "follow", { suspended = false }) }
  plan:survey(plan.target:names(plan.job.control))
  take_counters(plan, all)
  plan.sequences = objects.sequences(plan)
  return list.extend(problems, run_again(plan, ledger, phases.counters(plan, all)))
end

return switch
