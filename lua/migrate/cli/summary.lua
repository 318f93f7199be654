-- Each command's result, as text for people.
local format = require "migrate.format"
local json = require "migrate.json"
local list = require "migrate.list"

---@type table<string, fun(result: table): string>
local summary = {}

local function section(title, lines)
  if #lines == 0 then return "" end
  local body = list.join(lines, "", function(line)
    return "  " .. format.printable(line) .. "\n"
  end)
  return ("\n%s:\n%s"):format(title, body)
end

---A line of headings, and one for each entry.
local function listing(alignment, headings, entries, row_of)
  return format.columns(alignment, list.extend({ headings }, list.map(entries, row_of)))
end

---An entry's two names, and then its counts.
local function counts(fields)
  return function(entry)
    local row = { entry.name, entry.target }
    for field in fields:gmatch "%S+" do
      row[#row + 1] = format.count(entry[field])
    end
    return row
  end
end

local function phases(result)
  local times = list.join(result.phases, ", ", function(phase)
    return phase.name .. " " .. format.duration(phase.seconds)
  end)
  return times ~= "" and times .. "\n" or ""
end

local function remarks(result)
  local omitted = list.map(result.not_carried, function(object)
    return ("%s %s: %s"):format(object.kind, object.name, object.reason)
  end)
  return section("Notes", result.notes)
    .. section(
      "Not carried" .. (result.todo_file and "; their source text is in " .. result.todo_file or ""),
      omitted
    )
    .. section("Problems", result.problems)
end

local function differences(result)
  local lines = {}
  for _, entry in ipairs(result.tables) do
    for _, difference in ipairs(entry.differences or {}) do
      local key = json.encode(difference.key)
      lines[#lines + 1] = list.words(
        entry.name .. ":",
        difference.kind,
        #key > 200 and key:sub(1, utf8.offset(key, 0, 200) - 1) .. "..." or key,
        difference.columns[1] and "in " .. table.concat(difference.columns, ", ")
      )
    end
    local unlisted = (entry.missing or 0) + (entry.extra or 0) + (entry.changed or 0) - #(entry.differences or {})
    lines[#lines + 1] = unlisted > 0 and ("%s: and %s more"):format(entry.name, format.count(unlisted)) or nil
  end
  return section(result.repaired and "Mended" or "Differences", lines)
end

local function total(result, field)
  return list.sum(result.tables, function(entry)
    return entry[field]
  end)
end

local function rows_in_tables(result)
  return ("%s in %s"):format(format.several(total(result, "rows"), "row"), format.several(#result.tables, "table"))
end

function summary.tables(result)
  return listing("llrr", { "name", "kind", "rows", "size" }, result.tables, function(entry)
    local rows, size = entry.rows and format.count(entry.rows), entry.bytes and format.size(entry.bytes)
    return { entry.label, entry.kind, rows or "", size or "" }
  end)
end

function summary.schema(result)
  return json.encode(result, true) .. "\n"
end

function summary.plan(result)
  return result.script
end

function summary.copy(result)
  local tables = listing("llrrr", { "table", "target", "rows", "rejected", "time" }, result.tables, function(entry)
    local rows = entry.skipped and "skipped" or format.count(entry.rows)
    return { entry.name, entry.target, rows, format.count(entry.rejected), format.duration(entry.seconds) }
  end)
  local verified = result.verified and "; every value verified" or ""
  local outcome = ("\n%s, in %s%s\n"):format(rows_in_tables(result), format.duration(result.seconds), verified)
  return tables .. outcome .. phases(result) .. differences(result) .. remarks(result)
end

function summary.follow(result)
  local headings = { "table", "target", "copied", "inserts", "updates", "deletes", "rejected" }
  local tables = listing("llrrrrr", headings, result.tables, counts "rows inserts updates deletes rejected")
  local outcome = ("\n%s at %s, after %s; %s since the copy\n"):format(
    result.caught_up and "Caught up" or "Stopped",
    result.position,
    format.duration(result.seconds),
    format.several(result.changes, "change")
  )
  return tables .. outcome .. remarks(result)
end

function summary.verify(result)
  local headings = { "table", "target", "rows", "missing", "extra", "changed" }
  local tables = listing("llrrrr", headings, result.tables, counts "rows missing extra changed")
  local differing = total(result, "missing") + total(result, "extra") + total(result, "changed")
  local verdict = differing > 0 and format.several(differing, "difference")
    or result.problems[1] and format.several(#result.problems, "problem")
    or "no row differs"
  local outcome = ("\n%s compared in %s: %s\n"):format(
    rows_in_tables(result),
    format.duration(result.seconds),
    verdict
  )
  return tables .. outcome .. differences(result) .. remarks(result)
end

summary.sync = summary.copy

---One run of a schedule, in a line and its remarks.
---@param result table
---@param notes string[] those of its notes that are new
---@return string
function summary.round(result, notes)
  local moved = list.join(result.tables, ", ", function(entry)
    return entry.rows > 0 and ("%s %s"):format(entry.name, format.count(entry.rows))
  end)
  local line = ("%s %s in %s%s"):format(
    os.date "%F %T",
    format.several(total(result, "rows"), "row"),
    format.duration(result.seconds),
    moved ~= "" and ": " .. moved or ""
  )
  return format.printable(line) .. "\n" .. section("Notes", notes) .. section("Problems", result.problems)
end

local function marks(run)
  return listing(
    "lllrlr",
    { "  table", "by", "mark", "rows", "last change", "its rows" },
    run.tables,
    function(entry)
      local rows, last_rows = format.count(entry.rows), format.count(entry.last_rows)
      return { "  " .. entry.target, entry.by, entry.mark or "", rows, entry.last_run, last_rows }
    end
  )
end

local function pages(run)
  return listing("lrr", { "  table", "rows", "pages" }, run.tables, function(entry)
    return { "  " .. entry.name, format.count(entry.rows), ("%d of %d"):format(entry.pages_done, entry.pages) }
  end)
end

local function position(run)
  if not run.position then return "" end
  local place = ("  at %s, after %s"):format(run.position, format.several(run.changes, "change"))
  local applied = run.applied_up_to and "up to " .. run.applied_up_to
  return list.words(place, applied, run.slot and "(slot " .. run.slot .. ")") .. "\n"
end

function summary.state(result)
  if #result.runs == 0 then return "Nothing is recorded.\n" end
  local runs = list.join(result.runs, "\n", function(run)
    local heading = ("%s from %s, started %s"):format(run.command, run.source, run.started)
    local tables = run.tables[1] and run.tables[1].by and marks(run) or pages(run)
    return (result.cleared and "Cleared: " or "") .. format.printable(heading) .. "\n" .. position(run) .. tables
  end)
  if not result.cleared then return runs end
  return runs .. "\nThe tables stay as they are; copy with --if-exists replace to begin again.\n"
end

return summary
