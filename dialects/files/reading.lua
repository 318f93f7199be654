-- The rows of files, by pages of whole parts or of the stretches that a survey found.
local commands = require "dialects.files.commands"
local core = require "migrate.core"
local failure = require "migrate.failure"
local inventory = require "dialects.files.inventory"
local json = require "migrate.json"
local list = require "migrate.list"

---@class Files
local Files = {}

---Fails if there is no reader for the format.
function Files:require_readable() end

function Files:describe()
  failure.refuse(
    "files cannot run SQL",
    "load them into sqlite:PATH first, or choose and change rows in a --script"
  )
end

Files.check_select = Files.describe

function Files:snapshot(connection, _, count)
  self:require_readable()
  return list.extend({ connection }, self:connect_more("read", count - 1))
end

function Files:change_token(_, tables)
  return core.hash(json.encode(list.map(tables, function(relation)
    local held = self:holding(relation)
    return { held.settings, inventory.files(held), list.pluck(held.pieces, "rows") }
  end)))
end

function Files:measure(connection, relation, column)
  return commands.ask(connection, "measure", {
    query = self:select(relation, { column }),
    wire = self:transfer(column).wire,
    decimal = column.type.kind == "decimal",
  })
end

---A page is a range of row numbers, with its bounds where pieces start.
function Files:paging(_, relation, page_rows)
  local bounds, start = {}, 0
  for _, piece in ipairs(self:holding(relation).pieces) do
    if start // page_rows > (bounds[#bounds] or 0) // page_rows then bounds[#bounds + 1] = start end
    start = start + inventory.rows(piece)
  end
  return bounds[1] and { key = {}, bounds = bounds }
end

function Files:page_conditions(paging)
  return list.map(list.extend({ 0 }, paging.bounds), function(first, page)
    return { first = first, beyond = paging.bounds[page] }
  end)
end

---What a page has of a piece. The ledger's bounds may lie inside the pieces of a later survey.
local function share_of(page, piece, start)
  local first, beyond = page.first or 0, page.beyond or math.maxinteger
  local after = start + (piece.rows or 0)
  if start >= beyond or start < first and after <= first then return nil end
  return list.merge(piece, { skip = math.max(0, first - start), spare = math.max(0, after - beyond) })
end

function Files:select(relation, columns, condition)
  local held, start = self:holding(relation), 0
  self:require_readable()
  self:require_intact(held)
  local pieces = list.map(held.pieces, function(piece)
    start = start + inventory.rows(piece)
    return share_of(condition or {}, piece, start - inventory.rows(piece))
  end)
  return json.encode { settings = held.settings, columns = list.pluck(columns, "name"), pieces = pieces }
end

return Files
