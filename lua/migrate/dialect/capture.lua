-- A source's change log, as `follow` sees it. A dialect that has one names, as its `capture`, a module that
-- extends this. Positions are integers that rise.
local failure = require "migrate.failure"
local list = require "migrate.list"

---Where a log is to be read from. It is stored with each batch; a capture may add fields.
---@class Bookmark
---@field position integer

---How the log describes a table's rows at one time. It is stored; a capture may add fields.
---@class Layout
---@field columns Column[] all that the table has
---@field since? integer up to this position, rows may still come without the newest columns
---@field reworked? boolean those may have values that are neither their defaults nor in the log

---A setting or a grant that is missing, or a table that cannot be followed.
---@class Obstacle
---@field problem string
---@field remedy string

---What a listener answers to a `table` event; src/drivers/log.h describes the fields.
---@class Binding
---@field number integer
---@field width integer
---@field fields {slot?: integer, kind?: string, form?: string, size?: integer, words?: string[]}[]

---@class Capture
---@field source Dialect
---@field connection Connection to the source, outside a transaction
---@field name string for whatever it creates in the source
---@field tables Followed[] from `open` on
---@field holds_log? boolean it has the source keep its log, until `discard`
---@field wish? {table: Followed, layout: Layout, accepted: boolean} see `reshape`
---@field obstacles fun(self, relations: Relation[]): Obstacle[]
---@field snapshot fun(self, connection: Connection, tables: Listed[], count: integer): Connection[] sets `start`
---@field start? Bookmark that of the snapshot
---@field layouts fun(self, relations: Relation[]): Layout[] as at the snapshot
---@field open fun(self, bookmark: Bookmark, tables: Followed[]): Log fails if the log no longer reaches there
---@field listen fun(self, event: Place, journal: Journal): Binding? see the driver for the events
---@field head fun(self): integer a position that the log will reach, after all that has committed
---@field show fun(self, position: integer): string
---@field backlog fun(self, position: integer): integer bytes of the log after a position
---@field literal fun(self, column: Column, value: any): string SQL with a column's type and a logged value
local Capture = {}

Capture.RESTART = "copy everything afresh with --restart"

---@param fields table
---@return Capture
function Capture:extend(fields)
  return setmetatable(fields, { __index = self })
end

---@param source Dialect
---@param connection Connection
---@param name string
---@return Capture
function Capture.of(source, connection, name)
  if not source.capture then
    failure.refuse(
      ("%s has no change log that can be followed"):format(source.display),
      "follow reads MySQL, MariaDB and PostgreSQL; use copy, or sync for new and changed rows"
    )
  end
  return require(source.capture):extend { source = source, connection = connection, name = name }
end

---The columns by which the log tells which row was changed; nil if it takes them all.
---@param relation Relation
---@return Column[]?
function Capture:key(relation)
  return relation.key
end

---Whether the log gives all of a row's old values, and not only its key.
---@param _layout Layout
---@return boolean
function Capture:has_old_rows(_layout)
  return true
end

---The expression that stands in for a column which the log never has.
---@param _column Column
---@return string?
function Capture:stand_in(_column) end

---Whether a column that was added gave the rows that were there the constant default that it has now, or NULL.
---@param _column Column
---@param _layout Layout with the column
---@param _before Layout without it
---@return boolean
function Capture:has_filled_with_default(_column, _layout, _before)
  return true
end

---Whether the rows that foreign keys change are missing from the log.
---@return boolean
function Capture:hides_cascades()
  return false
end

---Has the source keep its log from `start` on, until `discard`.
function Capture:keep() end

---Removes all that was created in the source.
function Capture:discard() end

---@param place Place
---@return Bookmark
function Capture:bookmark(place)
  return { position = place.position }
end

---Looks for changes to the tables that the log does not show.
---@return fun()? react to be called once the log has been applied up to a `head` taken after this
---@return string? change what `react` will stop at, which may also be why a row fails before that
function Capture:inspect() end

---Ends the reading, so that a table takes a new layout once all that precedes it has been applied. The
---transaction is then read again.
---@param followed Followed
---@param layout Layout
---@param accepted boolean more has changed than that columns were added
function Capture:reshape(followed, layout, accepted)
  self.wish = { table = followed, layout = layout, accepted = accepted }
  failure.raise("replan", followed.name .. " has changed")
end

---Stops at something that cannot be followed, unless the user has accepted it.
---@param id string
---@param what string
function Capture:stop_unless_accepted(id, what)
  if list.set(self.source.options.accept_change or {})[id] then return end
  failure.raise(
    "other",
    what,
    ("all before it has been applied; do the same in the target and go on with --accept-change %s, or %s"):format(
      id,
      Capture.RESTART
    )
  )
end

---@param what string
function Capture:lost(what)
  failure.raise("refused", "changes are lost: " .. what, Capture.RESTART)
end

return Capture
