-- Runs one command line. Only this directory prints.
local Progress = require "migrate.cli.progress"
local core = require "migrate.core"
local failure = require "migrate.failure"
local format = require "migrate.format"
local json = require "migrate.json"
local list = require "migrate.list"
local parse = require "migrate.cli.parse"
local schedule = require "migrate.cli.schedule"
local summary = require "migrate.cli.summary"

---What outlives a command's attempts.
---@class Context
---@field progress Progress
---@field wrote? boolean the target has been changed, so a failure is a stop and not a refusal
---@field stdout_taken? boolean rows go to standard output, so the result goes to standard error

---@alias Command fun(options: table, context: Context): table, integer? the result and the status, if not 0

local cli = {}

local STOPPED, REFUSED = 1, 2

local function write(text, stream)
  stream = stream or io.stdout
  local written, cause = stream:write(text)
  if written then
    written, cause = stream:flush()
  end
  if not written and not cause:find "Broken pipe" then
    failure.raise("other", "cannot write the result: " .. cause)
  end
end

local function execute(options, context)
  local name = options.dry_run and "plan" or options.command
  local many = (options.each or options.each_query or options.each_file) and require "migrate.commands.each"
  local result, status = (many or require("migrate.commands." .. name))(options, context)
  return result, status or 0, summary[name]
end

local function print_result(text, context)
  write(text, context.stdout_taken and io.stderr or nil)
end

local function has_news(result, fresh_notes)
  return fresh_notes[1] or list.find(result.tables, function(entry)
    return entry.rows > 0
  end)
end

-- The first run of a schedule is told in full. A later one takes a line and the notes that the one before did
-- not have, unless it is a sync that found nothing.
local function perform_again(options, context, previous)
  local result, status, summarise = execute(options, context)
  local told = list.set(previous and previous.notes or {})
  local fresh_notes = list.filter(result.notes or {}, function(note)
    return not told[note]
  end)
  if previous and options.command == "sync" and status == 0 and not has_news(result, fresh_notes) then
    return result
  end
  if options.json then
    print_result(json.encode(result) .. "\n", context)
  else
    print_result(previous and summary.round(result, fresh_notes) or summarise(result), context)
  end
  return result
end

-- A step starts afresh, but whether any has written decides what a failure's status is.
local function execute_step(options, context)
  local own = { progress = context.progress }
  local failed, result, status, summarise = failure.catch(execute, options, own)
  context.wrote, context.stdout_taken = context.wrote or own.wrote, context.stdout_taken or own.stdout_taken
  if failed then error(failed, 0) end
  return result, status, summarise
end

---Runs steps in order until one fails, then those that repeat, and prints their results.
---@param steps table[] the options of each
---@param context Context
---@return integer status
local function perform_steps(steps, context)
  local last_status, results, repeating = 0, {}, list.filter(steps, schedule.check)
  local gathers = steps[1].json and steps[2] and not repeating[1]
  while last_status == 0 and #results < #steps - #repeating and not core.stop_asked() do
    local options = steps[#results + 1]
    local result, status, summarise = execute_step(options, context)
    local text = options.json and json.encode(result, not repeating[1]) .. "\n"
      or (results[1] and "\n" or "") .. summarise(result)
    if not gathers then print_result(text, context) end
    results[#results + 1], last_status = result, status
  end
  if gathers then print_result(json.encode({ steps = results }, true) .. "\n", context) end
  if last_status == 0 and repeating[1] then schedule.run(repeating, context, perform_again) end
  return last_status
end

---Runs a command or a job, and prints the results.
---@param options table as the parser gives them
---@param context Context
---@return integer status
function cli.perform(options, context)
  local steps = options.command == "run" and require("migrate.cli.jobfile").read(options) or { options }
  return perform_steps(steps, context)
end

---Prints a failure.
---@param failed Failure
---@param context Context
---@return integer status
function cli.complain(failed, context)
  context.progress:say("migrate: " .. failed.message)
  if failed.hint and failed.hint ~= "" then io.stderr:write("  " .. format.printable(failed.hint) .. "\n") end
  if not context.wrote then return REFUSED end
  if not failed.hint then io.stderr:write "  nothing is lost: the same command resumes\n" end
  return STOPPED
end

local function run(words, context)
  local asks = list.set(words)
  if asks["--version"] or words[1] == "version" then return write("migrate " .. core.version .. "\n") end
  if words[1] == "reference" then return write(require "migrate.cli.reference"(words[2])) end
  if not (#words == 0 or asks["--help"] or asks["-h"] or words[1] == "help") then
    return cli.perform(parse.arguments(words), context)
  end
  local help = require "migrate.cli.help"
  local name = list.find(words, function(word)
    return word ~= "help" and not word:find "^%-"
  end)
  write(name and help.command(name) or help.overview(), #words == 0 and io.stderr or nil)
  return #words == 0 and REFUSED or 0
end

---@param words string[]
---@return integer status
function cli.main(words)
  local context = { progress = Progress.new() }
  -- Standard output is for the result, so what a user's script prints goes with the messages.
  function _G.print(...)
    local values, texts = table.pack(...), {}
    for i = 1, values.n do
      texts[i] = tostring(values[i])
    end
    context.progress:clear()
    io.stderr:write(table.concat(texts, "\t") .. "\n")
  end
  local failed, status = failure.catch(run, words, context)
  return failed and cli.complain(failed, context) or status or 0
end

return cli
