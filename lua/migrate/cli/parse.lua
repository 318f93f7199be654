-- From the words of a command line to its options, under their names with underscores for dashes.
-- No message repeats an operand, which may hold a password.
local failure = require "migrate.failure"
local list = require "migrate.list"
local spec = require "migrate.cli.options"
local spelling = require "migrate.spelling"

local parse = {}

-- Of each pair, a command takes at most one.
local EXCLUSIVE = {
  { "schema-only", "data-only" },
  { "schema-only", "verify" },
  { "shard", "schema-only" },
  { "shard", "every" },
  { "shard", "cron" },
  { "shard", "each" },
  { "shard", "each-query" },
  { "shard", "each-file" },
  { "query", "query-file" },
  { "query", "table" },
  { "every", "cron" },
  { "query-file", "table" },
  { "each", "each-query" },
  { "each", "each-file" },
  { "each-query", "each-file" },
}

---@param name string
---@return string
function parse.field(name)
  return (name:gsub("%-", "_"))
end

---@param command string
---@return OptionSpec[]
function parse.options_of(command)
  return list.filter(spec.options, function(option)
    return list.set(option.commands)[command]
  end)
end

---@param command CommandSpec
---@return string
function parse.usage(command)
  local operands = list.join(command.operands, " ", function(operand)
    return operand == "action" and "show|clear" or (operand:upper():gsub("(.*)%?", "[%1]"))
  end)
  return ("migrate %s %s"):format(command.name, operands)
end

local function check_value(option, text)
  if option.choices and not list.set(option.choices)[text] then
    failure.refuse(
      ("--%s cannot be %s"):format(option.name, text),
      "it is one of: " .. table.concat(option.choices, ", ")
    )
  elseif option.pair and not text:find "^.+=.+$" then
    failure.refuse(("--%s takes %s, not %s"):format(option.name, option.value, text))
  elseif option.least then
    local number = text:find "^%d+$" and math.tointeger(tonumber(text))
    if number and number >= option.least and number <= (option.most or number) then return number end
    local range = ("from %d %s"):format(option.least, option.most and "to " .. option.most or "up")
    failure.refuse(("--%s takes a whole number %s, not %s"):format(option.name, range, text))
  end
  return text
end

---Checks one use of an option, and records it.
---@param options table
---@param option OptionSpec
---@param text? string
function parse.set(options, option, text)
  local field = parse.field(option.name)
  if not option.value then
    options[field] = true
  elseif option.repeats then
    options[field] = options[field] or {}
    for item in (text .. (option.commas and "," or "")):gmatch(option.commas and "%s*(.-)%s*," or ".*") do
      table.insert(options[field], check_value(option, item))
    end
  elseif not option.least and options[field] ~= nil and options[field] ~= check_value(option, text) then
    failure.refuse(("--%s is given twice"):format(option.name))
  else
    options[field] = check_value(option, text)
  end
end

---Adds the defaults, and checks the options against each other.
---@param options table
---@return table options
function parse.complete(options)
  for _, pair in ipairs(EXCLUSIVE) do
    if options[parse.field(pair[1])] and options[parse.field(pair[2])] then
      failure.refuse(("--%s and --%s exclude each other"):format(pair[1], pair[2]))
    end
  end
  if options.command == "sync" and not options.by and not options.per_table then
    failure.refuse("--by is missing", "name a column that rises, such as an id or the time of a row's last change")
  end
  for _, option in ipairs(spec.options) do
    local field = parse.field(option.name)
    if options[field] == nil then options[field] = option.default end
  end
  return options
end

---@param name string
---@return CommandSpec
function parse.command(name)
  local command = list.named(spec.commands, name)
  if command then return command end
  failure.refuse(
    name:find "^[%w_-]+$" and "there is no command " .. name or "the command must come first",
    spelling.hint(name, list.pluck(spec.commands, "name"), "see migrate --help")
  )
end

-- What other tools' options are here.
local ELSEWHERE = {
  ["--force"] = "see --if-exists",
  ["--drop"] = "see --if-exists replace",
  ["--overwrite"] = "see --if-exists replace",
  ["--truncate"] = "see --if-exists truncate",
  ["--resume"] = "the same command resumes by itself",
  ["-t"] = "did you mean --table?",
  ["-j"] = "did you mean --jobs?",
}

local function find_option(command, word)
  local name = word:match "^%-%-([%w_-]*)"
  local own = parse.options_of(command.name)
  local option = list.named(own, name)
  if option then return option end
  local help = ("see migrate %s --help"):format(command.name)
  if list.named(spec.options, name) then
    failure.refuse(("%s does not take --%s"):format(command.name, name), help)
  end
  local typed = name and "--" .. name or word:sub(1, 2)
  local nearest = name and spelling.nearest(name, list.pluck(own, "name"))
  failure.refuse(
    "there is no option " .. typed,
    ELSEWHERE[typed] or nearest and ("did you mean --%s?"):format(nearest) or help
  )
end

local function set_operands(options, command, words)
  if command.operands[1] == "action" and #words == 1 and not words[1]:find "^%a+$" then
    failure.refuse("show or clear is missing", "usage: " .. parse.usage(command))
  end
  for position, operand in ipairs(command.operands) do
    if not words[position] and not operand:find "%?" then
      failure.refuse(("%s is missing"):format(operand:upper()), "usage: " .. parse.usage(command))
    end
    if words[position] == "" then
      failure.refuse(operand:match "%w+":upper() .. " is empty", "is its variable set?")
    end
    options[operand:match "%w+"] = words[position]
  end
  local surplus = words[#command.operands + 1]
  if surplus then
    failure.refuse(
      ("there is an argument too many%s; a value with spaces or * needs quotes"):format(
        surplus:find "^[%w_.-]+$" and ", " .. surplus or ""
      ),
      "usage: " .. parse.usage(command)
    )
  end
end

---@param words string[] the command's name and what follows it
---@return table options with `command` and the operands
function parse.arguments(words)
  local command = parse.command(words[1])
  local options, operands, position = { command = command.name }, {}, 2
  while words[position] do
    local word = words[position]
    if word == "--" then
      table.move(words, position + 1, #words, #operands + 1, operands)
      break
    elseif word:find "^%-." then
      local option, text = find_option(command, word), word:match "^[^=]*=(.*)$"
      if option.value and not text then
        position, text = position + 1, words[position + 1]
        -- An empty variable must not have `--exclude $NAME --dry-run` run a real copy.
        if text and list.named(spec.options, text:match "^%-%-([%w-]+)$" or text:match "^%-%-([%w-]+)=") then
          text = nil
        end
      end
      if (option.value == nil) ~= (text == nil) then
        failure.refuse(("--%s takes %s"):format(option.name, option.value or "no value"))
      end
      parse.set(options, option, text)
    else
      operands[#operands + 1] = word
    end
    position = position + 1
  end
  set_operands(options, command, operands)
  return parse.complete(options)
end

return parse
