-- What `state` shows of a follow, and how it ends one.
local Capture = require "migrate.dialect.capture"
local endpoint = require "migrate.endpoint"
local failure = require "migrate.failure"
local resume = require "migrate.run.resume"

local state = {}

---@param ledger Ledger
---@param describe_copy fun(ledger: Ledger): table
---@return table
function state.describe(ledger, describe_copy)
  local standing, described = ledger:get "follow" or {}, describe_copy(ledger)
  described.position, described.changes = standing.shown, standing.changes
  described.applied_up_to = standing.time and os.date("!%Y-%m-%d %H:%M:%S UTC", standing.time)
  described.slot = standing.holds_log and standing.capture or nil
  return described
end

---The ledger has the source without its password. The target's serves if it is the same account.
local function open_source(ledger, options)
  local source, own = endpoint.open(options.source or ledger.record.source, options), ledger.target.location
  local place = source.location
  if not options.source and place.host == own.host and place.port == own.port and place.user == own.user then
    place.password = own.password
  end
  return source
end

local function discard(ledger, options, name)
  local source = open_source(ledger, options)
  local connection <close> = source:connect "read"
  Capture.of(source, connection, name):discard()
end

---@param ledger Ledger locked
---@param options table
function state.clear(ledger, options)
  local standing = ledger:get "follow" or {}
  local failed = standing.holds_log
    and not options.keep_slot
    and failure.catch(discard, ledger, options, standing.capture)
  if failed then
    failure.refuse(
      ("the slot and publication %s cannot be dropped: %s"):format(standing.capture, failed.message),
      "give the source's URL with --source; if that server is gone for good, add --keep-slot"
    )
  end
  resume.abandon(ledger)
end

return state
