-- A whole copy: plan, claim the tables, then schema, rows and the rest, skipping whatever the ledger has.
local core = require "migrate.core"
local diagnose = require "migrate.run.diagnose"
local failure = require "migrate.failure"
local format = require "migrate.format"
local list = require "migrate.list"
local planning = require "migrate.plan"
local resume = require "migrate.run.resume"
local retry = require "migrate.run.retry"
local rows = require "migrate.run.rows"
local script = require "migrate.plan.script"
local steps = require "migrate.run.steps"

local copy = {}

---What each coercion did to the values that it counted.
copy.ALTERED = {
  nul = "lost their NUL characters (--coerce nul)",
  fraction = "had their fraction of a second cut (--coerce fraction)",
  dates = "were unfit and became NULL (--coerce dates)",
  floats = "were NaN or infinite and became NULL (--coerce floats)",
  encoding = "had bytes that are not UTF-8 replaced (--coerce encoding)",
  ["zero dates"] = "were zero dates and became NULL",
}

local function loosen(plan, labels)
  for _, mapping in ipairs(next(labels) and plan.mappings or {}) do
    for _, column in ipairs(mapping.source.columns) do
      local label = mapping.name .. "." .. column.name
      if labels[label] then
        column.nullable = true
        plan:note_for("these take NULL, which some of their values have become", label)
      end
    end
  end
end

---@param job Job connected to both ends, with its schema read
---@param open fun(plan: Planner): Ledger finds the run
---@param thorough? boolean
---@return Planner
---@return Ledger
function copy.plan(job, open, thorough)
  job:check_queries()
  local plan = planning.begin(job)
  local ledger = open(plan)
  loosen(plan, (ledger.record or {}).loosened or {})
  planning.finish(plan, ledger, thorough or false)
  return plan, ledger
end

---Plans, and records the run or finds it again.
---@param job Job connected to both ends, with its schema read
---@param open? fun(plan: Planner): Ledger in place of `resume.open`
---@return Planner
---@return Ledger
function copy.prepare(job, open)
  local plan, ledger = copy.plan(job, open or resume.open, job.options.schema_only)
  resume.adopt(plan, ledger)
  return plan, ledger
end

---Runs the steps that precede the rows. If the target refuses a table for some of its expressions, the run is
---planned again without those.
---@param plan Planner
---@param ledger Ledger
function copy.create(plan, ledger)
  for _, phase in ipairs(plan.before) do
    local failed = failure.catch(steps.run, plan.job, ledger, phase, plan.resumed)
    local step = failed and not failure.is_passing(failed) and failed.step
    local refused = step
      and step.kind == "table"
      and not plan.options.strict
      and diagnose(plan, step.mapping.target)
    local newly = list.find(list.keys(refused or {}), function(key)
      return not plan.refused[key]
    end)
    if newly then
      ledger:update { refused = list.merge(plan.refused, refused) }
      failure.raise("replan", failed.message)
    end
    if failed then error(failed, 0) end
  end
end

---The mappings whose rows are copied.
---@param plan Planner
---@return Mapping[]
function copy.loaded(plan)
  return list.filter(plan.mappings, function(mapping)
    return mapping.action ~= "skip" and not plan.options.schema_only
  end)
end

---Records, for the next plan, that a row has contradicted this one.
---@param ledger Ledger
---@param failed Failure of the kind `replan`
function copy.learn(ledger, failed)
  if failed.lost then return ledger:update { answers = list.merge(ledger.record.answers, failed.lost) } end
  local loosened = failed.hint and { [failed.mapping.name .. "." .. failed.hint] = true }
  ledger:update { thorough = true, loosened = list.merge(ledger.record.loosened, loosened) }
end

---Copies the rows, unless the ledger has them all.
---@param plan Planner
---@param ledger Ledger
function copy.fill(plan, ledger)
  if ledger:get "sealed" then return end
  local failed = failure.catch(rows.copy, plan.job, ledger, copy.loaded(plan))
  if failed and failed.kind == "replan" then
    plan.job:close()
    plan.job:connect_target()
    ledger.connection = plan.job.control
    ledger:lock()
    copy.learn(ledger, failed)
  end
  if failed then error(failed, 0) end
end

---One table's entry in a result.
---@param mapping Mapping
---@param totals table as `rows.totals` gives them
---@param notes string[] gains one for each kind of altered value
---@return table
function copy.table_result(mapping, totals, notes)
  local target = mapping.target
  for _, what in ipairs(list.keys(totals.altered)) do
    local kind, column = what:match "^(.-):(.*)$"
    notes[#notes + 1] = ("%s.%s: %d values %s"):format(
      mapping.name,
      column,
      totals.altered[what],
      copy.ALTERED[kind]
    )
  end
  return {
    name = mapping.name,
    rows = totals.rows,
    rejected = totals.rejected,
    pages = totals.pages,
    target = (target.schema and target.schema .. "." or "") .. (target.final_name or target.name),
    seconds = format.rounded(totals.seconds),
    skipped = mapping.action == "skip" or nil,
    altered = next(totals.altered) and list.sum(list.keys(totals.altered), function(what)
      return totals.altered[what]
    end),
  }
end

local function write_to_do(plan, omissions)
  local path = plan.options.todo_file
  local file <close>, cause = io.open(path, "w")
  local written = file and file:write(script.to_do(omissions, plan.source)) and file:flush()
  if written then return path end
  plan:note(("the to-do file could not be written (%s); `migrate plan` prints its contents"):format(cause or path))
end

---What the databases of an --each need to know of the tables that they are about to fill.
local function describe_sharing(plan, result)
  result.owns_rows = not list.find(plan.mappings, function(mapping)
    return mapping.action == "append" or mapping.action == "upsert"
  end)
  result.guarded = list.find(plan.mappings, function(mapping)
    return not mapping.creates and (mapping.objects[1] or mapping.target.foreign_keys[1])
  end) and true
  if not plan.job.query then
    plan:note "many databases share these tables, so foreign keys, auto-numbering, views and triggers are left out"
  end
end

---Makes a problem of the rows that a result's tables have set aside.
---@param result table
---@param options table
function copy.report_rejects(result, options)
  local rejected = list.sum(result.tables, function(entry)
    return entry.rejected
  end)
  if rejected == 0 then return end
  result.rejects_file = options.rejects_file
  local files = result.rejects_file .. (options.shard and " or to the workers' numbered files" or "")
  table.insert(result.problems, ("rows rejected: %d, written to %s"):format(rejected, files))
end

---Runs the steps that follow the rows, and tells how the whole run went.
---@param plan Planner
---@param ledger Ledger
---@return table result as --json prints it
function copy.complete(plan, ledger)
  for _, phase in ipairs(plan.after) do
    if not (phase.name == "statistics" and plan.options.shares_tables) then
      steps.run(plan.job, ledger, phase, plan.resumed)
    end
  end
  local omissions, problems = steps.findings(ledger, list.extend({}, plan.before, plan.after))
  local refused = omissions[1] ~= nil
  omissions = list.extend({}, plan.not_carried, omissions)
  local result = { problems = problems, notes = plan.notes, phases = plan.job.context.phases }
  result.tables = list.map(plan.mappings, function(mapping)
    return copy.table_result(mapping, rows.totals(plan.job, ledger, mapping), plan.notes)
  end)
  result.not_carried = list.map(omissions, function(omission)
    return { kind = omission.kind, name = omission.name, reason = omission.reason }
  end)
  result.todo_file = omissions[1] and write_to_do(plan, omissions)
  copy.report_rejects(result, plan.options)
  if plan.options.origin and not plan.options.shares_tables then describe_sharing(plan, result) end
  if plan.options.strict and refused then table.insert(problems, "--strict: the target refused some objects") end
  return result
end

---Sets a result's time, and gives it with its status.
---@param result table
---@param began number
---@return table
---@return integer
function copy.conclude(result, began)
  result.seconds = format.rounded(core.clock() - began)
  return result, result.problems[1] and 3 or 0
end

---Calls `attempt(options, context, ...)` until it succeeds or fails for good, and concludes its result.
---@param options table
---@param context Context
---@param attempt fun(options: table, context: Context, ...): table
---@return table
---@return integer
function copy.perform(options, context, attempt, ...)
  local began, arguments = core.clock(), table.pack(...)
  local result = retry(options, context, function()
    return attempt(options, context, table.unpack(arguments, 1, arguments.n))
  end)
  return copy.conclude(result, began)
end

return copy
