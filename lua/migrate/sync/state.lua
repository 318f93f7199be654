-- A sync's marks, for `migrate state`.
local Marks = require "migrate.run.marks"
local list = require "migrate.list"

local state = {}

local function plain(literal)
  local text = literal:match "^CAST%((.*) AS [^']*%)$" or literal
  return text:match "^[Xx]'(%x*)'$" or text:match "^'\\x(%x*)'" or (text:match "^N?'(.*)'" or text):gsub("''", "'")
end

---@param mark? Mark
---@return string? value for people
function state.show_mark(mark)
  return mark and mark.top and list.join(mark.top, ", ", plain)
end

---@param ledger Ledger
---@return table? run nil if all its marks are cleared
function state.describe(ledger)
  local marks, source = Marks.of(ledger), nil
  local tables = list.map(marks:ids(), function(id)
    local mark = marks:get(id)
    source = source or mark.source
    return not mark.cleared
      and {
        name = mark.name,
        target = mark.target,
        source = mark.source,
        by = mark.settings.by,
        mark = state.show_mark(mark),
        rows = mark.rows,
        last_run = mark.last.at,
        last_rows = mark.last.rows,
      }
  end)
  table.sort(tables, function(a, b)
    return a.target < b.target
  end)
  return tables[1] and { command = "sync", source = source, started = ledger.record.started, tables = tables }
end

---@param ledger Ledger
function state.clear(ledger)
  local marks = Marks.of(ledger)
  marks:lock_all()
  marks:clear(marks:ids())
end

return state
