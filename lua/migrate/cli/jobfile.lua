-- From a job file to the options of its steps; docs/jobs.md describes it for users.
-- No message repeats an endpoint, which may hold a password.
local failure = require "migrate.failure"
local files = require "migrate.files"
local hooks = require "migrate.hooks"
local list = require "migrate.list"
local parse = require "migrate.cli.parse"
local schedule = require "migrate.cli.schedule"
local spec = require "migrate.cli.options"
local spelling = require "migrate.spelling"

local jobfile = {}

local PER_TABLE = { "by", "start_after", "where", "columns", "key", "into" }

local function env(name, default)
  local value = os.getenv(name)
  return value ~= "" and value or default or error(("the environment variable %s is not set"):format(name), 2)
end

local function global(_, name)
  return _G[name] or error(("there is no variable %s; text needs quotes"):format(name), 2)
end

local function evaluate(path)
  local chunk = files.load(path, setmetatable({ env = env }, { __index = global }))
  local failed, job = failure.catch(chunk)
  if failed then failure.refuse(failed.message, failed.hint) end
  return type(job) == "table" and next(job) and job
    or failure.refuse(
      path .. " returns no step",
      'end it with: return { command = "copy", source = ..., target = ... }'
    )
end

---A table's named fields, with underscores for dashes, and its numbered ones.
local function split(given)
  local named, numbered = {}, {}
  for key, value in pairs(given) do
    if type(key) == "string" then
      named[parse.field(key:gsub("^%-%-", ""))] = value
    else
      numbered[#numbered + 1] = given[#numbered + 1] or failure.refuse "a list has a gap in it"
    end
  end
  return named, numbered
end

local function text_of(key, value)
  if type(value) == "number" then return tostring(math.tointeger(value) or value) end
  if type(value) == "string" then return value end
  failure.refuse(("%s takes text or a number, not a %s"):format(key, type(value)))
end

local function set_list(options, option, key, value)
  local named, items = {}, table.move(value, 1, #value, 1, {})
  for name, item in pairs(value) do
    if items[name] == nil and not (option.pair and type(name) == "string") then
      failure.refuse(key .. " takes a list", key == "table" and "settings for one table go in per_table" or nil)
    end
    named[name] = items[name] == nil and name .. "=" .. text_of(key, item) or nil
  end
  for _, name in ipairs(list.keys(named)) do
    items[#items + 1] = named[name]
  end
  for _, item in ipairs(items) do
    parse.set(options, option, text_of(key, item))
  end
  if not items[1] and key == "table" then failure.refuse "the list of tables is empty" end
end

local function set_option(options, key, value)
  local option = list.named(spec.options, (key:gsub("_", "-")))
  if value == false then return end
  if not option.value then
    if value ~= true then failure.refuse(key .. " is true or false") end
    return parse.set(options, option)
  end
  if type(value) == "table" and option.repeats then return set_list(options, option, key, value) end
  parse.set(options, option, text_of(key, value))
end

local function refuse_key(key, known)
  failure.refuse(
    "there is no key " .. key,
    spelling.hint(key, known, "the keys are those of `migrate COMMAND --help`")
  )
end

local function read_per_table(given, keys)
  local all = {}
  for name, settings in pairs(type(given) == "table" and given or { given }) do
    if type(name) ~= "string" or type(settings) ~= "table" then
      failure.refuse("per_table gives the settings of each table", 'write it as { people = { by = "id" } }')
    end
    local named, numbered = split(settings)
    all[name] = {}
    if numbered[1] then failure.refuse(("per_table.%s has a value with no key"):format(name)) end
    for _, key in ipairs(list.keys(named)) do
      if not list.set(PER_TABLE)[key] then failure.within("per_table." .. name, refuse_key, key, PER_TABLE) end
      if keys[key] then set_option(all[name], key, named[key]) end
    end
  end
  return all
end

---The keys that a step of a command takes, each with what it is.
local function keys_of(command)
  local keys = { command = "operand" }
  for _, operand in ipairs(command.operands) do
    keys[operand:match "%w+"] = "operand"
  end
  for _, option in ipairs(parse.options_of(command.name)) do
    keys[parse.field(option.name)] = "option"
  end
  for name in pairs(keys.script and hooks.KINDS or {}) do
    keys[name] = keys[name] or "hook"
  end
  keys.per_table = keys.columns and "per_table"
  return keys
end

local function check_keys(step)
  local known = list.merge(table.unpack(list.map(spec.commands, keys_of)))
  for _, key in ipairs(list.keys(step)) do
    if not known[key] then refuse_key(key, list.keys(known)) end
  end
end

local function command_of(step)
  local name = step.command or (step.by and "sync" or "copy")
  if name == "run" then failure.refuse "a step cannot run another job" end
  return parse.command(text_of("command", name))
end

local function set_key(options, keys, key, value)
  if keys[key] == "hook" or key == "schema" and type(value) == "function" then
    options.hooks[key] = value
  elseif keys[key] == "per_table" then
    options.per_table = read_per_table(value, keys)
  elseif keys[key] == "operand" then
    options[key] = text_of(key, value)
  elseif keys[key] then
    set_option(options, key, value)
  else
    failure.refuse(("%s does not take %s"):format(options.command, key))
  end
end

---@param used table<string, true> gains the shared keys that the step takes
local function read_step(own, shared, used)
  check_keys(own)
  local command = command_of(list.merge(shared, own))
  local keys, options, step = keys_of(command), { command = command.name, hooks = {} }, {}
  for key, value in pairs(shared) do
    step[key], used[key] = keys[key] and value, used[key] or keys[key] and true
  end
  step = list.merge(step, own)
  for _, key in ipairs(list.keys(step)) do
    set_key(options, keys, key, step[key])
  end
  for _, operand in ipairs(command.operands) do
    if not operand:find "%?" and not options[operand] then failure.refuse(operand .. " is missing") end
  end
  hooks.check(options.hooks, "its hooks")
  parse.complete(options)
  options.repeats = schedule.check(options)
  return options
end

local function read_steps(job)
  local shared, given = split(job)
  if not given[1] then return { read_step(shared, {}, {}) } end
  check_keys(shared)
  local used, steps = {}, {}
  for number, step in ipairs(given) do
    failure.within("step " .. number, function()
      local own, numbered = split(type(step) == "table" and step or { step })
      if numbered[1] then
        failure.refuse("a step is a table of named keys", 'write it as { command = "copy", ... }')
      end
      local options = read_step(own, shared, used)
      if steps[1] and steps[#steps].repeats and not options.repeats then
        failure.refuse(
          "it would never run, since the step before it repeats",
          "put it first, or give it a schedule too"
        )
      end
      steps[number] = options
    end)
  end
  for _, key in ipairs(list.keys(shared)) do
    if not used[key] then failure.refuse("none of its steps takes " .. key) end
  end
  return steps
end

local WRITING = list.set "copy sync follow"

---Reads and checks all of a job's steps.
---@param options table of `migrate run`, of which those that are given hold for every step
---@return table[] steps the options of each, as the parser gives them
function jobfile.read(options)
  local steps = failure.within(options.job, read_steps, evaluate(options.job))
  steps = list.map(steps, function(step)
    local runs = not options.dry_run or WRITING[step.command] or step.command == "plan"
    return runs
      and list.merge(
        step,
        { json = options.json or steps[1].json, dry_run = options.dry_run, dialect_path = options.dialect_path }
      )
  end)
  return steps[1] and steps or failure.refuse(options.job .. " has no step that can be planned")
end

return jobfile
