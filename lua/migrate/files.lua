-- The small text files that a user hands over: queries, scripts, named connections.
local failure = require "migrate.failure"

local files = {}

local LIMIT_BYTES = 16 * 1024 * 1024

local PASTED = "that line has a character outside ASCII, such as a no-break space or a curly quote; type it again"

---A file's text, without a byte-order mark. Lines that all end in a bare carriage return get line feeds,
---without which a comment in SQL would swallow all that follows it.
---@param path string
---@return string
function files.read(path)
  local file <close>, cause = io.open(path, "rb")
  if not file then failure.refuse("cannot read " .. cause) end
  local text, fault = file:read(LIMIT_BYTES + 1)
  if fault then failure.refuse(("cannot read %s: %s"):format(path, fault)) end
  text = text or ""
  if #text > LIMIT_BYTES then failure.refuse(path .. " is larger than the limit of 16 MB") end
  if not utf8.len(text) or text:find "\0" then failure.refuse(path .. " is not UTF-8 text", "save it as UTF-8") end
  if not text:find "\n" then text = text:gsub("\r", "\n") end
  return (text:gsub("^\u{FEFF}", ""))
end

---A Lua file as a function, whose errors show its name and line.
---@param path string
---@param globals? table
---@return function
function files.load(path, globals)
  local chunk, fault = load(files.read(path):gsub("^#![^\n]*", ""), "@" .. path, "t", globals or _G)
  return chunk or failure.refuse(fault, fault:find "near '<\\%d%d%d>'" and PASTED or nil)
end

return files
