-- A source that is itself the target of a copy which has not ended.
local Ledger = require "migrate.run.ledger"
local failure = require "migrate.failure"
local list = require "migrate.list"

---Refuses the tables that still lack rows. One that is being replaced is whole until the swap.
---@param source Dialect
---@param connection Connection
---@param tables Listed[]
return function(source, connection, tables)
  local labels = list.set(list.map(tables, function(listed)
    return source:label(listed)
  end))
  for _, ledger in ipairs(Ledger.all(source, connection)) do
    local is_loading = ledger.record.command == "copy" and not ledger:get "sealed"
    for _, item in ipairs(is_loading and ledger:named "table:" or {}) do
      local entry = ledger:get(item)
      if labels[entry.target] and entry.action ~= "replace" and entry.action ~= "skip" then
        failure.refuse(
          ("the export of %s to %s is unfinished"):format(entry.target, source.display),
          "run its command again, which resumes it"
        )
      end
    end
  end
end
