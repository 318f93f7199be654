-- Failures that a user can act on, as opposed to faults in the code.

---@alias FailureKind
---| "other"
---| "refused"    # the request is wrong, and trying again cannot help
---| "connection" # the link or the server is gone; it may come back
---| "conflict"   # a deadlock or a lock that timed out
---| "unavailable" # the database lets nobody in, or another run holds it; a much later try may succeed
---| "resource"   # the disk or the memory is full
---| "unfit"      # a value or a row that the target does not take
---| "exists"     # the object to be created is there already
---| "missing"    # the table that was named is not there
---| "replan"     # the rows contradict what the plan assumed of them
---| "stopped"    # another worker failed first

---@class Failure
---@field kind FailureKind
---@field message string
---@field hint? string the way out
---@field from_target? boolean
---@field lost? table<string, false> of a `replan`: the planner's answers to take back

local failure = {}

---@param kind FailureKind
---@param message string
---@param hint? string
function failure.raise(kind, message, hint)
  error({ kind = kind, message = message, hint = hint }, 0)
end

---@param message string
---@param hint? string
function failure.refuse(message, hint)
  failure.raise("refused", message, hint)
end

---Whatever was raised, as a Failure.
---@return Failure
function failure.of(raised)
  return type(raised) == "table" and raised.kind and raised or { kind = "other", message = tostring(raised) }
end

---Calls a function, and returns its failure or nil, then its results.
---@return Failure?
---@return any ...
function failure.catch(action, ...)
  local results = table.pack(pcall(action, ...))
  if not results[1] then return failure.of(results[2]) end
  return nil, table.unpack(results, 2, results.n)
end

---Calls a function, and puts "context: " before the message if it fails.
---@param context string
function failure.within(context, action, ...)
  local results = table.pack(failure.catch(action, ...))
  local failed = results[1]
  if not failed then return table.unpack(results, 2, results.n) end
  failed.message = context .. ": " .. failed.message
  error(failed, 0)
end

---Whether a failure is about the moment, and says nothing about the statement that met it.
---@param failed Failure
---@return boolean
function failure.is_passing(failed)
  return failed.kind == "connection"
    or failed.kind == "conflict"
    or failed.kind == "resource"
    or failed.kind == "stopped"
end

---Whether a failure may be gone at a later run.
---@param failed Failure
---@return boolean
function failure.is_outage(failed)
  return failed.kind == "unavailable" or failure.is_passing(failed)
end

---Fails for want of a connection.
---@param failed Failure the driver's
---@param place string
---@param hint? string
function failure.unconnected(failed, place, hint)
  local kind = failure.is_passing(failed) and failed.kind or "unavailable"
  failure.raise(kind, ("cannot connect to %s: %s"):format(place, failed.message), hint)
end

return failure
