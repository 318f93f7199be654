local Ledger = require "migrate.run.ledger"
local endpoint = require "migrate.endpoint"
local failure = require "migrate.failure"
local list = require "migrate.list"
local resume = require "migrate.run.resume"

-- The modules for runs that are not a plain copy, by their record's `command`. Each has
-- `describe(ledger, describe_copy)`, which may give nil, and `clear(ledger, options)`, which is called with
-- the run's lock held.
local KEEPERS = { marks = "migrate.sync.state", follow = "migrate.follow.state" }

local function describe_copy(ledger)
  local tables = {}
  for _, item in ipairs(ledger:named "table:") do
    local id, entry = item:match "^table:(.*)", ledger:get(item)
    tables[id] = {
      name = entry.name,
      target = entry.target,
      action = entry.action,
      rows = 0,
      rejected = 0,
      pages_done = 0,
      pages = (ledger:get("paging:" .. id) or { pages = 1 }).pages,
    }
  end
  for _, item in ipairs(ledger:named "page:") do
    local entry, page = tables[item:match "^page:(%x+)"], ledger:get(item)
    entry.rows, entry.rejected = entry.rows + page.rows, entry.rejected + page.rejected
    entry.pages_done = entry.pages_done + 1
  end
  local record = ledger.record
  return {
    command = record.command,
    source = record.source,
    started = record.started,
    tables = list.map(record.claims, function(claim)
      return tables[claim:match "^%x+"]
    end),
  }
end

local COPY_KEEPER = {
  describe = describe_copy,
  clear = function(ledger)
    resume.abandon(ledger)
  end,
}

local function keeper(ledger)
  local module = KEEPERS[ledger.record.command]
  return module and require(module) or COPY_KEEPER
end

local function describe(ledger)
  return keeper(ledger).describe(ledger, describe_copy)
end

---@type Command
return function(options)
  local clearing = options.action == "clear"
  if not clearing and options.action ~= "show" then
    failure.refuse(
      "state is followed by show or clear" .. (options.action:find "^%w+$" and ", not " .. options.action or ""),
      "usage: migrate state show|clear TARGET"
    )
  end
  local target = endpoint.open(options.target, options)
  target.is_target = true
  local connection <close> = target:connect(clearing and "write" or "read")
  local runs = Ledger.all(target, connection)
  local result = { runs = list.map(runs, describe), cleared = clearing or nil }
  if not clearing then return result end
  for _, ledger in ipairs(runs) do
    ledger:lock()
  end
  for _, ledger in ipairs(runs) do
    keeper(ledger).clear(ledger, options)
  end
  return result
end
