-- A copy split between machines: prepare, any number of workers, and finish. Only the ledger joins them.
--
-- Each worker reads at a moment of its own. Finish is an ordinary resumed copy, so it brings their pages to
-- one.
local Job = require "migrate.run.job"
local Ledger = require "migrate.run.ledger"
local copy = require "migrate.run.copy"
local failure = require "migrate.failure"
local list = require "migrate.list"
local resume = require "migrate.run.resume"
local rows = require "migrate.run.rows"

---@class Share
---@field number integer from 1 to `count`
---@field count integer

local shard = {}

local MOST_WORKERS = 10000

-- Workers that start together take turns at the run's lock.
local TURN_PATIENCE_SECONDS = 120

local PREPARE = "run the same command with --shard prepare first"

---@return Share
local function parse_share(text)
  local number, count = text:match "^(%d+)/(%d+)$"
  number, count = tonumber(number), tonumber(count)
  if not count or count < 1 or count > MOST_WORKERS or number > count then
    failure.refuse(
      "--shard cannot be " .. text,
      ("it is prepare, finish, or I/N for worker I of N, with N up to %d"):format(MOST_WORKERS)
    )
  end
  -- Schedulers count from 0 or from 1.
  return { number = number == 0 and count or number, count = count }
end

local function open_job(options, context)
  local job = Job.open(options, context)
  if job.target.traits.single_writer or job.target.traits.rows_only then
    job:close()
    failure.refuse(("many machines cannot write to %s"):format(job.target.display), "leave out --shard")
  end
  return job
end

local function connect(job)
  job:connect_target()
  job:timed("planning", job.read_schema, job, true)
end

---The pages of a prepared run's tables, and how many of them are done. Nil if it is not prepared.
local function count_pages(ledger)
  local total = 0
  for _, item in ipairs(ledger:named "table:") do
    local paging = ledger:get("paging:" .. item:sub(7))
    if not (paging and paging.page_bytes) and ledger:get(item).action ~= "skip" then return nil end
    total = total + (paging and paging.pages or 0)
  end
  return ledger.record and not ledger.record.discarding and total or nil, #ledger:named "page:"
end

local function refuse_unprepared(plan)
  failure.refuse(("%s has no prepared copy of these tables"):format(plan.target.display), PREPARE)
end

---A table that the plan defines otherwise than the ledger has it.
local function redefined(plan, ledger)
  return list.find(plan.mappings, function(mapping)
    return ledger:get("table:" .. mapping.id).definition ~= mapping.definition
  end)
end

local function result_of(plan, ledger, own)
  local entries = {}
  for _, mapping in ipairs(plan.mappings) do
    entries[mapping] = {
      name = mapping.name,
      target = ledger:get("table:" .. mapping.id).target,
      skipped = mapping.action == "skip" or nil,
      rows = 0,
      rejected = 0,
      seconds = 0,
      pages = 0,
    }
  end
  for _, page in ipairs(own) do
    local entry, done = entries[page.mapping], list.merge(ledger:get(page.item), { pages = 1 })
    for _, field in ipairs { "rows", "rejected", "seconds", "pages" } do
      entry[field] = entry[field] + done[field]
    end
  end
  local tables = list.map(plan.mappings, function(mapping)
    return entries[mapping]
  end)
  return { tables = tables, notes = {}, not_carried = {}, problems = {}, phases = plan.job.context.phases }
end

---A worker cannot wait for a rare value and then redefine its table, so they are looked for now. If there are
---none, the workers are spared that scan.
local function look_for_rare_values(options, context, ledger)
  local job <close> = Job.open(options, context)
  connect(job)
  local plan = job:timed("planning", copy.plan, job, function()
    return ledger
  end, true)
  if not redefined(plan, ledger) then return end
  ledger:update { thorough = true }
  failure.raise("replan", "some columns hold rare values")
end

local function prepare(options, context)
  local job <close> = open_job(options, context)
  connect(job)
  local plan, ledger = job:timed("planning", copy.prepare, job)
  copy.create(plan, ledger)
  if not plan.thorough then look_for_rare_values(options, context, ledger) end
  -- Two workers could each find a row that has moved, and a target that has its key already would refuse one.
  for _, mapping in ipairs(plan.mappings) do
    mapping.source.paged_by_key = mapping.source.key and (plan.target.traits.clustered or not mapping.creates)
  end
  -- Sizes are estimates that change, and all workers must share out the pages alike.
  local all, changes = job:timed("paging", rows.pages, job, ledger, copy.loaded(plan)), {}
  for _, page in ipairs(all) do
    local item = "paging:" .. page.mapping.id
    changes[item] = list.merge({ pages = 1, page_bytes = math.ceil(page.bytes) }, ledger:get(item))
  end
  ledger:put(changes)
  if not ledger:named("page:")[1] then ledger:update { token = job:change_token() or false } end
  local result = result_of(plan, ledger, {})
  result.notes = list.extend({}, plan.notes, { ("%d pages await the workers (--shard I/N)"):format(#all) })
  return result
end

---Calls a function with the run as it is now, while nobody else can change its record.
local function in_turn(plan, action)
  local connection, claims = plan.job.control, resume.claims(plan)
  local seen = Ledger.find(plan.target, connection, claims)
  seen:hold(nil, TURN_PATIENCE_SECONDS)
  local ledger = Ledger.find(plan.target, connection, claims)
  if ledger.run ~= seen.run or not count_pages(ledger) then refuse_unprepared(plan) end
  action(ledger)
  seen:let_go()
  return ledger
end

---Enters a worker in the ledger. Its lock keeps out its twin, and whatever would change the run.
local function enrol(plan, share)
  local job, item = plan.job, ("worker:%d/%d"):format(share.number, share.count)
  Ledger.find(plan.target, job.control, resume.claims(plan)):hold(item)
  return in_turn(plan, function(ledger)
    resume.check(plan, ledger)
    if not ledger:get(item) then ledger:put { [item] = {} } end
    local token = ledger.record.token
    if token and token ~= job:change_token() then ledger:update { token = false } end
  end)
end

---Deals the pages out, the largest first, each to the worker that has least.
---@param all Page[]
---@param ledger Ledger
---@param share Share
---@return Page[]
local function pages_of(all, ledger, share)
  local bytes, loads = {}, {}
  for _, page in ipairs(all) do
    bytes[page] = ledger:get("paging:" .. page.mapping.id).page_bytes + 1
  end
  local dealt, own = list.extend({}, all), {}
  table.sort(dealt, function(a, b)
    return bytes[a] > bytes[b] or bytes[a] == bytes[b] and a.item < b.item
  end)
  for _, page in ipairs(dealt) do
    local least = 1
    for worker = 2, math.min(share.count, #loads + 1) do
      if (loads[worker] or 0) < (loads[least] or 0) then least = worker end
    end
    loads[least], own[page] = (loads[least] or 0) + bytes[page], least == share.number
  end
  return list.filter(all, function(page)
    return own[page]
  end)
end

local function load(plan, ledger, own)
  local job = plan.job
  local failed = failure.catch(job.timed, job, "rows", rows.load, job, ledger, own)
  if failed and failed.kind == "replan" then
    job:close()
    job:connect_target()
    in_turn(plan, function(current)
      copy.learn(current, failed)
    end)
    failure.raise("other", failed.message, "the table needs another definition; " .. PREPARE)
  end
  if failed then error(failed, 0) end
end

local function work(options, context, share)
  local job <close> = open_job(options, context)
  connect(job)
  local plan, ledger = job:timed("planning", copy.plan, job, function(begun)
    return enrol(begun, share)
  end)
  local other = redefined(plan, ledger)
  if other then failure.refuse(("%s was prepared with another definition"):format(other.name), PREPARE) end
  context.wrote = true
  local own = pages_of(rows.pages(job, ledger, copy.loaded(plan)), ledger, share)
  load(plan, ledger, own)
  return result_of(plan, ledger, own)
end

---Runs `--shard prepare` or `--shard I/N`. Neither ends with differences: those are for finish to report.
---@type Command
function shard.run(options, context)
  local share = options.shard ~= "prepare" and parse_share(options.shard)
  if share then
    -- A run takes out of its file the lines of pages that it has not seen committed.
    local stem, extension = options.rejects_file:match "^(.+)(%.[^./]*)$"
    local own_file = ("%s.%d%s"):format(stem or options.rejects_file, share.number, extension or "")
    options = list.merge(options, { rejects_file = own_file })
  end
  return copy.perform(options, context, share and work or prepare, share)
end

---Stands in for `resume.open` in `--shard finish`, which begins no run and discards none.
---@param plan Planner
---@return Ledger
function shard.open_complete(plan)
  local ledger = Ledger.open(plan.target, plan.job.control, resume.claims(plan))
  if not ledger.record or ledger.record.discarding then refuse_unprepared(plan) end
  resume.check(plan, ledger)
  if ledger.record.finishing then return ledger end
  local total, done = count_pages(ledger)
  if not total then refuse_unprepared(plan) end
  if done < total then
    failure.refuse(
      ("%d of %d pages are not copied yet"):format(total - done, total),
      "run the workers that did not end with status 0 again, or leave out --shard to copy the rest here"
    )
  end
  -- From here on, a page that is missing was taken out to be copied again.
  ledger:update { finishing = true }
  return ledger
end

return shard
