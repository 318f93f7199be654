-- A table's rising columns: the SQL that orders its rows by them, and the fingerprints of its rows.
local core = require "migrate.core"
local failure = require "migrate.failure"
local list = require "migrate.list"
local lockstep = require "migrate.sync.lockstep"
local selection = require "migrate.plan.selection"

---@alias Bound string[] the literals of a row's rising columns

---The lower end of the rows that are read again.
---@class Floor
---@field bound Bound
---@field open? boolean without the rows that have that very value

---@class Cursor
---@field job Job
---@field relation Relation
---@field by Column[] as the user named them
---@field columns Column[] those of them that bound a range
---@field key? Column[] what identifies a row, if all of it is selected
---@field is_time boolean
---@field is_id boolean it numbers the rows, so it does not change with them
---@field nullable boolean
local Cursor = {}
Cursor.__index = Cursor

local TIMES, STAMPS = list.set "date datetime instant", list.set "datetime instant"

-- Planning changes a column's type and the form in which it is read, and a fingerprint must not change with
-- them.
local function unplanned(column)
  return list.merge(column, { type = list.merge(column.type), target = { like = not column.retyped } })
end

local function rising_columns(job, relation, columns)
  local names = selection.setting(job.options, relation, "by")
    or failure.refuse(
      ("--by is missing for %s"):format(relation.name),
      "name a column that rises, such as an id or a time"
    )
  local by = selection.columns({ name = relation.name, columns = columns }, names, "--by")
  for _, column in ipairs(by) do
    if not job.source:can_rise(column) then
      failure.refuse(
        ("--by: %s.%s is of type %s, which cannot serve as a mark"):format(
          relation.name,
          column.name,
          column.native_type
        ),
        "name an id, a time or a rowversion"
      )
    end
  end
  return by
end

local function numbers_rows(source, by, key, relation)
  local changing = list.find(by, function(column)
    return TIMES[column.type.kind] or source:is_version(column)
  end)
  if changing then return false end
  if by[1].identity then return true end
  if not key then return by[1].type.kind ~= "text" end
  local named = list.set(by)
  return not list.find(key, function(column)
    return not named[column] and not (relation.origin and column.name == relation.origin.name)
  end)
end

---@param job Job
---@param relation Relation before it is planned
---@return Cursor
function Cursor.new(job, relation)
  local all = list.map(relation.columns, unplanned)
  local by = rising_columns(job, relation, all)
  local key = relation.key
    and list.map(relation.key, function(column)
      return list.named(all, column.name)
    end)
  key = key and #key == #relation.key and key or nil
  -- Rows with one stamp can commit in any order, whatever follows the stamp.
  local columns = STAMPS[by[1].type.kind] and { by[1] } or by
  return setmetatable({
    job = job,
    relation = relation,
    all = all,
    by = by,
    columns = columns,
    key = key,
    is_time = TIMES[by[1].type.kind] or false,
    is_id = numbers_rows(job.source, by, key, relation),
    nullable = list.find(columns, function(column)
      return column.nullable
    end) ~= nil,
  }, Cursor)
end

---@param ... string|false|nil
---@return string condition that all of the given ones hold
function Cursor.both(...)
  local conditions = {}
  for position = 1, select("#", ...) do
    local condition = select(position, ...)
    conditions[#conditions + 1] = condition and "(" .. condition .. "\n)" or nil
  end
  return table.concat(conditions, " AND ")
end

local function values(self, columns)
  return list.map(columns or self.columns, function(column)
    return self.job.source:value_of(column)
  end)
end

---@param operator "<"|"<="|">"|">="
---@param bound Bound
---@return string condition
function Cursor:is(operator, bound)
  return self.job.source:compare_key(values(self, self.by), bound, operator)
end

---@return string condition on the rows that have a value
function Cursor:present()
  return self.job.source:key_present(values(self))
end

---@return string condition on the others
function Cursor:absent()
  return list.join(values(self), " OR ", function(value)
    return value .. " IS NULL"
  end)
end

---@param floor? Floor
---@return string condition on the rows that have a value, from the floor up
function Cursor:above(floor)
  return Cursor.both(self:present(), floor and self:is(floor.open and ">" or ">=", floor.bound))
end

---The greatest value of the rows that meet a condition.
---@param condition? string
---@param skipped? integer after this many rows
---@return Bound?
function Cursor:greatest(condition, skipped)
  local source = self.job.source
  local texts = list.join(self.columns, ", ", function(column, i)
    return ("%s AS migrate_%d"):format(source:literal_expression(column), i)
  end)
  local order = (" ORDER BY %s DESC"):format(table.concat(values(self), " DESC, "))
  local row = failure.within(source:label(self.relation), lockstep.row, self.job, function(tag)
    local items = ("%s, %d AS migrate_tag"):format(texts, tag)
    return source:row_after(
      source:query(self.relation, items, Cursor.both(self:present(), condition)) .. order,
      skipped or 0
    )
  end)
  return row and list.map(self.columns, function(column, i)
    return source:literal(column, row[i])
  end)
end

---@param bound? Bound
---@param other? Bound
---@return boolean
function Cursor.same(bound, other)
  return table.concat(bound or {}, "\0") == table.concat(other or {}, "\0")
end

---@param seconds integer since 1970, on the clock that the first column is kept by
---@return Bound
function Cursor:moment(seconds)
  local column = self.columns[1]
  return {
    self.job.source:given_literal(column, os.date(column.type.kind == "date" and "!%F" or "!%F %T", seconds)),
  }
end

local function spelled(column, text)
  local kind = column.epoch_micros and "integer" or column.type.kind
  if kind == "integer" or kind == "decimal" then return text:match "^%-?%d+%.?%d*$", "a number" end
  if kind == "binary" then
    return #text % 2 == 0 and (text:match "^0x(%x+)$" or text:match "^%x+$"), "hexadecimal digits"
  end
  if not TIMES[kind] then return text end
  local day, rest = text:match "^(%d%d%d%d%-[01]%d%-[0-3]%d)[ T]?(.-)Z?$"
  local sound = day and (rest == "" or rest:find "^[0-2]%d:[0-5]%d$" or rest:find "^[0-2]%d:[0-5]%d:[0-5]%d%.?%d*$")
  return sound and list.words(day, rest), "a time such as 2024-01-31 10:00:00, in UTC if the column has a zone"
end

---@param text string of --start-after; with several columns, their values with commas between them
---@return string condition on the rows that a sync from there delivers
function Cursor:after(text)
  local bound = {}
  for part in (text .. ","):gmatch(self.by[2] and "%s*(.-)%s*," or "(.*),") do
    local column = self.by[#bound + 1] or failure.refuse "--start-after has more values than --by has columns"
    local value, form = spelled(column, part)
    if not value then
      failure.refuse(("--start-after: %s takes %s, not %s"):format(column.name, form, part), "or give `now`")
    end
    bound[#bound + 1] = self.job.source:given_literal(column, value)
  end
  return self:is(">", bound) .. (self.nullable and " OR " .. self:absent() or "")
end

---A sieve for the table's rows, and the columns that it reads.
---@param names? string[] of those columns, if they are not all that the table has now
---@return Sieve
---@return Column[]
function Cursor:sieve(names)
  local placing, wanted = list.set(list.extend({}, self.by, self.key)), names or list.pluck(self.all, "name")
  local ignored = self.job.source:fleeting_columns(self.relation)
  local columns = list.map(wanted, function(name)
    local column = list.named(self.all, name)
    return (placing[column] or not ignored[name]) and column
  end)
  local transfers = list.map(columns, function(column)
    return self.job.source:transfer(column)
  end)
  local place = list.map(columns, function(column, position)
    return placing[column] and position
  end)
  return core.sieve(core.flow { from = transfers, to = transfers, key = place }), columns
end

---Has a sieve see some rows.
---@param sieve Sieve
---@param columns Column[] its own
---@param condition string
---@param reader? Connection the job's first, unless given
function Cursor:scan(sieve, columns, condition, reader)
  local source = self.job.source
  local query = source:select(self.relation, columns, condition)
  reader = reader or self.job.readers[1]
  lockstep.await(reader, query)
  failure.within(source:label(self.relation), sieve.scan, sieve, reader, query, {})
end

return Cursor
