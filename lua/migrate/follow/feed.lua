-- Getting a group of changed rows into a table or a stage, by the same flow as a copy's rows.
local Outbox = require "migrate.run.outbox"
local flows = require "migrate.run.flows"
local hooks = require "migrate.follow.hooks"
local list = require "migrate.list"
local records = require "migrate.follow.records"

---@class Feed
---@field job Job
---@field capture Capture
---@field netting Netting
---@field options_for fun(followed: Followed): MoveOptions for the open transaction
---@field outbox? Outbox of that transaction, if the target is distant and nothing has gone wrong
---@field altered table<string, integer> in that transaction, by KIND:TABLE.COLUMN
local Feed = {}
Feed.__index = Feed

-- What the source is asked to evaluate at a time.
local ROWS_PER_QUERY, BYTES_PER_QUERY = 500, 1 << 20

-- A flow spells such a group whole, and so needs nothing of the target.
local SPELLED_BYTES = 48 * 1024

---@param job Job
---@param capture Capture
---@param netting Netting
---@return Feed
function Feed.new(job, capture, netting)
  return setmetatable({ job = job, capture = capture, netting = netting }, Feed)
end

local function hook_for(job, followed, group, columns)
  local hook = job.hooks.row
  if not hook or group.kind == "records" then
    return hook and function(row, name)
      return records.hook(hook, row, name)
    end
  end
  local absent = list.set(list.map(followed.logged, function(column, slot)
    return group.absent[slot] and column.name
  end))
  local olds = list.map(columns, function(column)
    return column.stands_for and column.name
  end)
  return function(row, name)
    return hooks.call(hook, row, name, absent, olds)
  end
end

local function picks_of(followed, group, columns)
  return list.map(columns, function(column)
    local slot = followed.slots[(column.stands_for or column).name]
    return column.pick or (column.stands_for or group.kind == "removed") and -slot or slot
  end)
end

---The query that makes the selected rows out of logged ones, with the user's `where` and computed columns.
local function evaluation(self, followed, columns, rows)
  local source, relation = self.job.source, followed.source
  local given = ("(%s) AS %s"):format(table.concat(rows, "\nUNION ALL "), source:quote_name(relation.name))
  local reader = source:extend {
    from = function()
      return given
    end,
  }
  return reader:select(relation, columns)
end

---Counts what a flow has altered, and gives the rows that it loaded.
local function tally(self, followed, columns, moved)
  for position, counts in pairs(moved.altered) do
    for kind, count in pairs(counts) do
      local what = ("%s:%s.%s"):format(kind, followed.name, columns[position].name)
      self.altered[what] = (self.altered[what] or 0) + count
    end
  end
  return moved.rows
end

local function evaluate(self, followed, group, columns, flow, options)
  local job, loaded, rows, bytes = self.job, 0, {}, 0
  local given = list.extend(
    list.map(followed.logged, function(column, slot)
      return not group.absent[slot] and column
    end),
    list.filter(columns, function(column)
      return column.stands_for
    end)
  )
  local picks = picks_of(followed, group, given)
  for position = 1, group.rows do
    local values = self.netting:row(group.index, picks, position)
    rows[#rows + 1] = "SELECT "
      .. list.join(given, ", ", function(column, i)
        return self.capture:literal(column, values[i]) .. " AS " .. job.source:quote_name(column.name)
      end)
    bytes = bytes + #rows[#rows]
    if #rows == ROWS_PER_QUERY or bytes >= BYTES_PER_QUERY or position == group.rows then
      local query = evaluation(self, followed, columns, rows)
      loaded = loaded + tally(self, followed, columns, flow:move(job.readers[1], query, job.control, options))
      rows, bytes = {}, 0
    end
  end
  return loaded
end

---@class Feeding
---@field bare? boolean the values go as they are logged, past the hook and the selection
---@field old? boolean the rows are in the target, so one that is unfit cannot be, and is passed over
---@field replacing? boolean each row takes the place of the one that has its key

---Loads some columns of a group's rows. Of a column with `stands_for`, the value is the old one.
---@param followed Followed
---@param group Group
---@param columns Column[]
---@param into Relation
---@param how Feeding
---@return integer rows that were loaded
function Feed:load(followed, group, columns, into, how)
  local job, options = self.job, self.options_for(followed)
  local name = list.words(group.kind, into.name, table.unpack(list.pluck(columns, "name")))
  if not followed.ways[name] then
    local hook, fed = not how.bare and hook_for(job, followed, group, columns) or nil, into.fed or columns
    local load = (how.replacing and job.target.load_replacing or job.target.load)(
      job.target,
      into,
      flows.targets(fed)
    )
    local flow = flows.from_source(setmetatable({ hooks = { row = hook } }, { __index = job }), followed, load, fed)
    followed.ways[name] =
      { load = load, flow = flow, spells = not hook and load.spelling and (into.fed or Outbox.suits(followed)) }
  end
  local way, evaluated = followed.ways[name], followed.evaluated and not how.bare
  options.spell = self.outbox and way.spells and not evaluated and group.bytes <= SPELLED_BYTES
  if self.outbox and not options.spell then self.outbox:send() end
  if how.old then options.reject = function() end end
  if evaluated then return evaluate(self, followed, group, columns, way.flow, options) end
  local moved = self.netting:load(group.index, picks_of(followed, group, columns), way.flow, job.control, options)
  if options.spell then self.outbox:add_spelled(way.load, moved) end
  return how.old and moved.rows or tally(self, followed, columns, moved)
end

return Feed
