-- Statements of an open transaction that wait to share a round trip to a distant target. If one goes wrong,
-- the failure is `unfit`, so that the transaction is done again with care, which finds the cause.
local failure = require "migrate.failure"
local list = require "migrate.list"

---@class Outbox
local Outbox = {}
Outbox.__index = Outbox

-- With one more table's rows, this is well within the packet that a load with `spelling` may count on.
local MOST_BYTES = 1024 * 1024

---@param connection Connection
---@return Outbox
function Outbox.new(connection)
  return setmetatable({ connection = connection, statements = {}, counts = {}, bytes = 0 }, Outbox)
end

---@param statements string[]
---@param count? integer they must give one row, with this number; otherwise none
function Outbox:add(statements, count)
  list.extend(self.statements, statements)
  list.extend(self.counts, { count })
  self.bytes = self.bytes + list.sum(statements, string.len)
  if self.bytes > MOST_BYTES then self:send() end
end

---@param load Load
---@param moved Moved of a flow with that load, under `spell`
function Outbox:add_spelled(load, moved)
  for _, insert in ipairs(moved.spelled) do
    self:add(list.extend({}, load.before, { insert }, load.spelling, load.after))
  end
end

function Outbox:send()
  local statements, counts = self.statements, self.counts
  self.statements, self.counts, self.bytes = {}, {}, 0
  local failed, rows = failure.catch(self.connection.execute, self.connection, statements)
  if failed and failure.is_passing(failed) then error(list.merge(failed, { from_target = true }), 0) end
  if failed or table.concat(list.pluck(rows, 1), " ") ~= table.concat(counts, " ") then
    error({
      kind = "unfit",
      message = failed and failed.message or "not all rows were stored as sent",
      from_target = true,
    }, 0)
  end
end

---Whether a table's rows may be spelled. Nothing counts them, so no trigger or rule may be there to drop one.
---@param mapping Mapping
---@return boolean
function Outbox.suits(mapping)
  return mapping.creates or not (mapping.objects[1] or mapping.target.volatile)
end

return Outbox
