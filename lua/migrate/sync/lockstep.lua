-- Has the work on many tables share its round trips to the source. Each table's is a coroutine that stops at
-- every question, and the questions of a round are sent together.
local list = require "migrate.list"

local lockstep = {}

local TABLES_AT_ONCE = 100

local numbers = setmetatable({}, { __mode = "k" })

---Runs a query that gives at most one row.
---@param reader Connection
---@param query_for fun(tag: integer): string the query, with the tag as its last column and no NULL
---@return Row?
function lockstep.row(reader, query_for)
  local number = numbers[coroutine.running()]
  if number then return coroutine.yield("row", query_for(number)) end
  return reader:execute(query_for(0))[1]
end

---Returns once a flow may read this query, which it must do at once.
---@param query string
function lockstep.await(query)
  if numbers[coroutine.running()] then coroutine.yield("rows", query) end
end

local function advance(task, ...)
  local ok, kind, query = coroutine.resume(task.routine, ...)
  if not ok then error(kind, 0) end
  task.kind, task.query = kind, query
end

local function waiting_for(tasks, kind)
  local waiting = list.filter(tasks, function(task)
    return task.kind == kind
  end)
  return waiting, list.pluck(waiting, "query")
end

local function run_round(reader, tasks)
  local asking, questions = waiting_for(tasks, "row")
  local answers = {}
  for _, row in ipairs(reader:execute(questions)) do
    answers[tonumber(row[#row])] = row
  end
  for _, task in ipairs(asking) do
    advance(task, answers[numbers[task.routine]])
  end
  local reading, queries = waiting_for(tasks, "rows")
  reader:ask(queries)
  for _, task in ipairs(reading) do
    advance(task)
  end
end

---Calls a function for each table. It may use the reader only by way of `row` and `await`.
---@param reader Connection
---@param tables Synced[]
---@param action fun(synced: Synced)
function lockstep.each(reader, tables, action)
  if #tables == 1 then return action(tables[1]) end
  for _, chunk in ipairs(list.chunks(tables, TABLES_AT_ONCE)) do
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
    while list.pluck(tasks, "kind")[1] do
      run_round(reader, tasks)
    end
  end
end

---As `each`, and gives the tables for which the function is true.
---@param reader Connection
---@param tables Synced[]
---@param wanted fun(synced: Synced): any
---@return Synced[]
function lockstep.filter(reader, tables, wanted)
  local kept = {}
  lockstep.each(reader, tables, function(synced)
    kept[synced] = wanted(synced)
  end)
  return list.filter(tables, function(synced)
    return kept[synced]
  end)
end

return lockstep
