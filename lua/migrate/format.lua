-- Numbers and tables for people.
local list = require "migrate.list"

local format = {}

---@param number number
---@return string text such as 1,234,567
function format.count(number)
  return (("%.0f"):format(number):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^,", ""))
end

---@param number number
---@param noun string
---@return string text such as "1 row" or "2 rows"
function format.several(number, noun)
  return ("%s %s%s"):format(format.count(number), noun, number == 1 and "" or "s")
end

---@param bytes number
---@return string
function format.size(bytes)
  local units, unit = { "B", "kB", "MB", "GB", "TB" }, 1
  while bytes >= 1000 and unit < #units do
    bytes, unit = bytes / 1000, unit + 1
  end
  return ((unit > 1 and bytes < 10) and "%.1f %s" or "%.0f %s"):format(bytes, units[unit])
end

---@param seconds number
---@return number seconds to the nearest millisecond, as results and ledgers give them
function format.rounded(seconds)
  return (seconds * 1000 + 0.5) // 1 / 1000
end

---@param seconds number
---@return string
function format.duration(seconds)
  if seconds < 60 then return (seconds < 10 and "%.2f s" or "%.0f s"):format(seconds) end
  local minutes = seconds // 60
  return minutes < 60 and ("%.0f min %02.0f s"):format(minutes, seconds % 60 // 1)
    or ("%.0f h %02.0f min"):format(minutes // 60, minutes % 60)
end

---A text from a database on one line, with nothing that a terminal would obey, or show as a plain space.
---@param text string
---@return string
function format.printable(text)
  local line = text:gsub("%s*\n%s*", " "):gsub("\u{A0}", "\\u00a0")
  return (line:gsub("%c", function(char)
    return ("\\x%02x"):format(char:byte())
  end))
end

---@param text string
---@return integer
function format.width(text)
  return utf8.len(text) or #text
end

---Rows of texts in columns.
---@param alignment string an `l` or an `r` for each column
---@param rows string[][]
---@return string
function format.columns(alignment, rows)
  local widths = {}
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do
      row[i] = format.printable(cell)
      widths[i] = math.max(widths[i] or 0, format.width(row[i]))
    end
  end
  return list.join(rows, "", function(row)
    local line = list.join(row, "  ", function(cell, i)
      local padding = (" "):rep(widths[i] - format.width(cell))
      return alignment:sub(i, i) == "r" and padding .. cell or cell .. padding
    end)
    return line:gsub(" +$", "") .. "\n"
  end)
end

return format
