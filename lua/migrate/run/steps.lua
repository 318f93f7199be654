-- Runs the steps of a phase, each once, and records how each ended.
local failure = require "migrate.failure"
local list = require "migrate.list"

---How a step ended; empty if all went well.
---@class Outcome
---@field omissions? Omission[]
---@field problems? string[]

local steps = {}

-- Small tables' steps share a transaction and a round trip, up to this much.
local STEPS_PER_BATCH, BYTES_PER_BATCH = 48, 4 * 1024 * 1024

local function describe_orphans(step, rows)
  return ("the rows break the foreign key %s; keys with no parent include %s"):format(
    step.name,
    list.join(rows, ", ", function(row)
      return "(" .. list.join(row, ", ", tostring) .. ")"
    end)
  )
end

---Runs statements outside a transaction. An earlier try may have done some of them.
local function execute_each(connection, step, repeated)
  if not (repeated or step.alone) then return connection:execute(step.sql) end
  for _, sql in ipairs(step.sql) do
    local failed = failure.catch(connection.execute, connection, sql)
    local done = failed
      and repeated
      and not step.parts -- which tell for themselves
      and (failed.kind == "exists" or failed.kind == "missing" and step.kind == "replacing")
    if failed and not done then error(failed, 0) end
  end
end

---@class Runner
local Runner = {}
Runner.__index = Runner

function Runner:is_transactional(step)
  return self.target.traits.transactional_ddl and not step.alone
end

---Tries one step. If it succeeds in a transaction, that stays open.
---@return Failure?
function Runner:try(connection, step, repeated)
  if not self:is_transactional(step) then return failure.catch(execute_each, connection, step, repeated) end
  local failed = failure.catch(connection.execute, connection, list.extend({}, self.target:begin(true), step.sql))
  if failed and failed.kind ~= "connection" then
    failure.catch(connection.execute, connection, self.target:rollback())
  end
  return failed
end

---What a step's failure means for the run, unless it ends it.
function Runner:judge(connection, step, failed, outcome)
  if failure.is_passing(failed) or not step.optional then
    failed.message, failed.step = ("%s %s: %s"):format(step.kind, step.name, failed.message), step
    error(failed, 0)
  end
  if failed.kind == "unfit" then
    local orphans = step.orphans and connection:execute(step.orphans) or {}
    outcome.problems = list.extend(outcome.problems or {}, {
      orphans[1] and describe_orphans(step, orphans)
        or ("the rows break the %s %s: %s"):format(step.kind, step.name, failed.message),
    })
  end
  if not (step.kind == "foreign key check" and failed.kind == "unfit") and step.definition ~= "" then
    outcome.omissions = list.extend(outcome.omissions or {}, {
      {
        kind = step.kind,
        name = step.name,
        reason = "the target refused it: " .. failed.message,
        definition = step.definition,
      },
    })
  end
end

---Runs a step on its own, and gives its outcome. The ledger has it by then, unless it may be tried again.
function Runner:run_alone(connection, step, repeated, last_try)
  local outcome, failed = {}, self:try(connection, step, repeated)
  local open = not failed and self:is_transactional(step)
  -- The connection of a run that was killed may have finished the step since the ledger was read.
  if failed and failed.kind == "exists" and self.resumed and step.mapping and not step.parts then failed = nil end
  for _, part in ipairs(failed and not failure.is_passing(failed) and step.parts or { failed and step or nil }) do
    local refused = part == step and failed or self:try(connection, part, true)
    if refused then self:judge(connection, part, refused, outcome) end
    if not refused and self:is_transactional(part) then connection:execute(self.target:commit()) end
  end
  local orphans = step.unchecked and not failed and connection:execute(step.orphans) or {}
  if orphans[1] then outcome.problems = { describe_orphans(step, orphans) } end
  if outcome.omissions and not last_try then return outcome end
  self:record(connection, { step }, outcome, not open and self.target:begin(true) or nil)
  return outcome
end

function Runner:record(connection, batch, outcome, statements)
  local changes = {}
  for _, step in ipairs(batch) do
    changes[step.item] = outcome
  end
  self.ledger:commit(
    connection,
    changes,
    list.extend(
      {},
      statements,
      self.resumed and self.target:ledger_delete(self.ledger.run, list.keys(changes)) or nil
    )
  )
  self.done, self.context.advanced = self.done + #batch, true
end

---Runs several steps at one stroke, if all goes well.
function Runner:run_together(connection, batch)
  local sql, checks = {}, {}
  for _, step in ipairs(batch) do
    list.extend(sql, step.sql)
    checks[#checks + 1] = step.unchecked and step.orphans or nil
  end
  local transactional, begin = self:is_transactional(batch[1]), self.target:begin(true)
  local failed, clean = failure.catch(function()
    if not transactional or checks[1] then
      connection:execute(list.extend({}, transactional and begin or nil, sql))
      if connection:execute(checks)[1] then return false end
      self:record(connection, batch, {}, not transactional and begin or nil)
    else
      self:record(connection, batch, {}, list.extend({}, begin, sql))
    end
    return true
  end)
  if failed and (failed.kind == "connection" or failed.kind == "stopped") then error(failed, 0) end
  if not clean then failure.catch(connection.execute, connection, self.target:rollback()) end
  return clean
end

---Gives the steps that the target refused and that may need one that comes later.
function Runner:run_batch(connection, batch, last_try)
  local several = #batch > 1 and not list.find(batch, function(step)
    return step.alone
  end)
  if several and self:run_together(connection, batch) then return {} end
  return list.filter(batch, function(step)
    return self:run_alone(connection, step, several or self.resumed, last_try).omissions and not last_try
  end)
end

local function size_of(step)
  return step.mapping and step.mapping.source.bytes or 0
end

---Batches with the largest tables first. A table's steps stay together, in order.
local function parallel_batches(pending, workers)
  local groups = {}
  for _, step in ipairs(pending) do
    local group = groups[#groups]
    if not group or group[1].mapping ~= step.mapping or not step.mapping then
      group = list.extend(groups, { { position = #groups } })[#groups]
    end
    group[#group + 1] = step
  end
  table.sort(groups, function(a, b)
    return size_of(a[1]) > size_of(b[1]) or size_of(a[1]) == size_of(b[1]) and a.position < b.position
  end)
  local batches, most = {}, math.min(STEPS_PER_BATCH, math.ceil(#pending / workers))
  for _, group in ipairs(groups) do
    local batch, bytes = batches[#batches], size_of(group[1])
    if not batch or #batch >= most or batch.bytes + bytes > BYTES_PER_BATCH then
      batch = list.extend(batches, { { bytes = 0 } })[#batches]
    end
    list.extend(batch, group).bytes = batch.bytes + bytes
  end
  return batches
end

function Runner:run_in_parallel(job, pending)
  local batches = parallel_batches(pending, job.workers)
  local writers = job:writers_for(#batches)
  job:work_through(batches, #writers, function(batch, worker)
    -- A large table's steps each take long, so each is kept as soon as it is done.
    for _, piece in ipairs(list.chunks(batch, batch.bytes > BYTES_PER_BATCH and 1 or #batch)) do
      self:run_batch(writers[worker], piece, true)
    end
  end)
end

---Steps that fail are tried again for as long as that gets any of them done.
function Runner:run_in_order(job, pending)
  for round = 1, math.maxinteger do
    local refused, count = {}, #pending
    job:work_through(list.chunks(pending, STEPS_PER_BATCH * 2), 1, function(batch)
      list.extend(refused, self:run_batch(job.control, batch, pending.last_try))
    end)
    if #refused == 0 then return end
    pending, refused.last_try = refused, #refused == count or round > 20
  end
end

---@param job Job
---@param ledger Ledger
---@param phase Phase
---@param resumed? boolean an earlier attempt may have begun it
function steps.run(job, ledger, phase, resumed)
  local pending = list.filter(phase.steps, function(step)
    local needed = step.needs and ledger:get(step.needs.item)
    return not ledger:get(step.item) and not (needed and needed.omissions)
  end)
  if #pending == 0 then return end
  local self = setmetatable(
    { target = job.target, context = job.context, ledger = ledger, resumed = resumed, done = 0 },
    Runner
  )
  job.context.progress:show(phase.name, "step", {
    {
      name = phase.name,
      total = #pending,
      done = function()
        return self.done
      end,
    },
  })
  job:timed(phase.name, phase.parallel and self.run_in_parallel or self.run_in_order, self, job, pending)
  job.context.progress:hide()
end

---What the steps of these phases have left undone or found wrong, in this attempt or an earlier one.
---@param ledger Ledger
---@param phases Phase[]
---@return Omission[]
---@return string[] problems
function steps.findings(ledger, phases)
  local omissions, problems = {}, {}
  for _, phase in ipairs(phases) do
    for _, step in ipairs(phase.steps) do
      local outcome = ledger:get(step.item) or {}
      list.extend(omissions, outcome.omissions)
      list.extend(problems, outcome.problems)
    end
  end
  return omissions, problems
end

return steps
