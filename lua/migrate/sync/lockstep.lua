-- Has the work on many tables share its round trips to the source. Each table's is a coroutine that stops at
-- every question, and the questions of a round are sent together.
local list = require "migrate.list"
local reads = require "migrate.run.reads"

local lockstep = {}

local numbers = setmetatable({}, { __mode = "k" })

---Runs a query that gives at most one row.
---@param job Job
---@param query_for fun(tag: integer): string the query, with the tag as its last column and no NULL
---@return Row?
function lockstep.row(job, query_for)
  local number = numbers[coroutine.running()]
  if number then return coroutine.yield(query_for(number)) end
  return job.readers[1]:execute(query_for(0))[1]
end

---Returns once a flow may read this query, which it must do at once.
---@param reader Connection to the source
---@param query string
function lockstep.await(reader, query)
  if numbers[coroutine.running()] then coroutine.yield(query, reader) end
end

local function advance(task, ...)
  local ok, query, reader = coroutine.resume(task.routine, ...)
  if not ok then error(query, 0) end
  task.query, task.reader = query, reader
end

---The tasks that await a reader's rows, or without one those that want a single row.
local function waiting_for(tasks, reader)
  return list.filter(tasks, function(task)
    return task.query and task.reader == reader
  end)
end

local function run_round(job, tasks)
  local asking, answers = waiting_for(tasks), {}
  for _, row in ipairs(job.readers[1]:execute(list.pluck(asking, "query"))) do
    answers[tonumber(row[#row])] = row
  end
  job.source:rest(job.readers[1], #asking)
  for _, task in ipairs(asking) do
    advance(task, answers[numbers[task.routine]])
  end
  local reader = list.pluck(tasks, "reader")[1]
  if reader then reads.each(job.source, reader, waiting_for(tasks, reader), advance) end
end

---Calls a function for each table. It may use the job's first reader only by way of `row` and `await`.
---@param job Job
---@param tables Synced[]
---@param action fun(synced: Synced)
function lockstep.each(job, tables, action)
  if #tables == 1 then return action(tables[1]) end
  for _, chunk in ipairs(list.chunks(tables, reads.AT_ONCE)) do
    local tasks = list.map(chunk, function(synced, number)
      local task = {
        routine = coroutine.create(function()
          action(synced)
        end),
      }
      numbers[task.routine] = number
      advance(task)
      return task
    end)
    while list.pluck(tasks, "query")[1] do
      run_round(job, tasks)
    end
  end
end

---As `each`, and gives the tables for which the function is true.
---@param job Job
---@param tables Synced[]
---@param wanted fun(synced: Synced): any
---@return Synced[]
function lockstep.filter(job, tables, wanted)
  local kept = {}
  lockstep.each(job, tables, function(synced)
    kept[synced] = wanted(synced)
  end)
  return list.filter(tables, function(synced)
    return kept[synced]
  end)
end

return lockstep
