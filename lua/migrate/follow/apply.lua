-- Applies one round of netted changes, inside the target's open transaction. A row that keeps its key is
-- updated, which spares the indexes of its other columns. If that breaks a unique index on the way, or a row
-- is not there, the transaction is done again with each changed row deleted and inserted anew.
local cascades = require "migrate.follow.cascades"
local failure = require "migrate.failure"
local flows = require "migrate.run.flows"
local hooks = require "migrate.follow.hooks"
local list = require "migrate.list"
local records = require "migrate.follow.records"
local stages = require "migrate.follow.stages"

local apply = {}

---One table's part of a round.
---@class Work
---@field feed Feed
---@field target Dialect
---@field followed Followed
local Work = {}
Work.__index = Work

local function fall_back()
  error({ kind = "unfit", message = "not all rows could be updated", from_target = true }, 0)
end

---Runs statements whose failure, like a load's, may be worth another try.
function Work:execute(...)
  local connection = self.feed.job.control
  if self.feed.outbox then self.feed.outbox:send() end
  local failed, rows = failure.catch(connection.execute, connection, list.extend({}, ...))
  if failed then error(list.merge(failed, { from_target = true }), 0) end
  return rows
end

---The same, but they may wait in the outbox.
---@param statements string[]
---@param count? integer the number that they must give, of rows that they have found
function Work:post(statements, count)
  if self.feed.outbox then return self.feed.outbox:add(statements, count) end
  local rows = self:execute(statements)
  if count and tonumber(rows[1][1]) ~= count then fall_back() end
end

function Work:present(group)
  local followed = self.followed
  return list.filter(followed.columns, function(column)
    return column.value or not group.absent[followed.slots[column.name]]
  end)
end

---Fills a new stage from a group.
function Work:stage(name, group, columns, how)
  local stage = stages.new(self.target, self.followed, name, columns)
  self:post(stage.create)
  return stage, self.feed:load(self.followed, group, columns, stage, how)
end

local function check_found(found, wanted, hint)
  if tonumber(found) == wanted then return end
  failure.raise(
    "other",
    ("the target lacks %d of the rows that were changed or deleted"):format(wanted - tonumber(found)),
    hint
  )
end

function Work:insert_all(stage)
  local typed = list.merge(stage, { columns = flows.targets(self.followed.columns) })
  return list.extend({ self.target:insert_from(self.followed.target, typed, "1 = 0") }, stage.drop)
end

---Completes partial rows from the target's, in the stage `whole`.
function Work:amend(group, whole)
  local target, followed, present = self.target, self.followed, self:present(group)
  local columns, given = list.extend(list.map(followed.key, stages.old), present), list.set(present)
  local stage, rows = self:stage("partial", group, columns, {})
  local items = list.map(followed.columns, function(column)
    return stages.value(target, given[column] and "s" or "t", column)
  end)
  local join = ("%s AS s JOIN %s AS t ON %s"):format(
    stage.sql,
    target:from(followed.target),
    stages.had(target, followed.key)
  )
  self:execute({ stages.fill(target, whole, items, join) }, stage.drop)
  return rows
end

function Work:delete_by_key(group)
  local target, followed = self.target, self.followed
  local hooked = self.feed.job.hooks.row and not next(group.absent)
  local stage =
    self:stage("keys", group, hooked and followed.columns or followed.key, { old = true, bare = not hooked })
  local key = flows.targets(followed.key)
  local delete = target:delete_from(followed.target, stage, target:same_keys(key), key)
  self:post(list.extend(target:by_index(followed.target, key, { delete }), stage.drop))
end

local function outside_key(followed, columns)
  local in_key = list.set(followed.key)
  return flows.targets(list.filter(columns, function(column)
    return not in_key[column]
  end))
end

function Work:update(group)
  local target, followed, present = self.target, self.followed, self:present(group)
  if #present == #followed.columns and flows.may_replace(self.feed.job, followed) then
    if self.feed:load(followed, group, present, followed.target, { replacing = true }) < group.rows then
      fall_back()
    end
    return
  end
  local key, others = flows.targets(followed.key), outside_key(followed, present)
  if not others[1] then return end
  local stage = self:stage("rows", group, present, {})
  local update = target:update_counting(followed.target, stage, others, target:same_keys(key))
  self:post(list.extend(target:by_index(followed.target, key, update), stage.drop), group.rows)
end

---Without a key, all rows that equal a deleted one go, and those that were too many come back.
function Work:delete_by_values(group)
  local target, followed = self.target, self.followed
  local stage, rows = self:stage("keys", group, followed.columns, { old = true })
  local spared, columns = stages.new(target, followed, "spared", followed.columns), flows.targets(followed.columns)
  local own, staged = target:fingerprint("t", columns), target:fingerprint("s", columns)
  local items = list.map(followed.columns, function(column)
    return stages.value(target, "t", column)
  end)
  local ranked = ([[(SELECT %s, _migrate_wanted, ROW_NUMBER() OVER (PARTITION BY _migrate_row ORDER BY _migrate_row)
    AS _migrate_rank FROM %s AS t JOIN (SELECT _migrate_row, COUNT(*) AS _migrate_wanted FROM (SELECT %s AS _migrate_row
    FROM %s AS s) AS r GROUP BY _migrate_row) AS w ON %s = _migrate_row) AS t WHERE _migrate_rank]]):format(
    table.concat(items, ", "),
    target:from(followed.target),
    staged,
    stage.sql,
    own
  )
  local found = self:execute(spared.create, {
    ("SELECT COUNT(*) FROM %s <= _migrate_wanted"):format(ranked),
    stages.fill(target, spared, items, ranked .. " > _migrate_wanted"),
    target:delete_where(followed.target, ("%s IN (SELECT %s FROM %s AS s)"):format(own, staged, stage.sql)),
  }, self:insert_all(spared), stage.drop)
  check_found(found[1][1], rows, "it has been changed by others; copy afresh with --restart")
end

---A value that an insert leaves out is the default, if the target has that too.
function Work:insert(group)
  local followed, present = self.followed, self:present(group)
  local given = list.set(present)
  local unknown = list.find(followed.columns, function(column)
    local later = list.set(followed.entry.unfilled or {})[column.name]
    return not (given[column] or later) and (column.generated or not column.default ~= not column.target.default)
  end)
  if unknown then
    failure.raise("other", ("the log leaves out %s of a new row"):format(unknown.name), hooks.WHOLE_ROWS)
  end
  if followed.entry.upserts and followed.key then self:delete_by_key(group) end
  self.feed:load(followed, group, present, followed.target, {})
end

function Work:run(groups)
  local target, followed = self.target, self.followed
  if groups.emptied then self:execute(target:delete_rows(followed.target)) end
  local whole, amended = groups.amended and stages.new(target, followed, "whole", followed.columns), 0
  if whole then self:execute(whole.create) end
  for _, group in ipairs(groups.amended or {}) do
    amended = amended + self:amend(group, whole)
  end
  for _, group in ipairs(groups.removed or {}) do
    (followed.key and self.delete_by_key or self.delete_by_values)(self, group)
  end
  for _, group in ipairs(groups.updated or {}) do
    self:update(group)
  end
  if whole then
    check_found(
      self:execute({ "SELECT COUNT(*) FROM " .. whole.sql }, self:insert_all(whole))[1][1],
      amended,
      hooks.WHOLE_ROWS
    )
  end
  for _, group in ipairs(groups.added or {}) do
    self:insert(group)
  end
  for _, group in ipairs(groups.records or {}) do
    self.feed:load(followed, group, list.extend(records.columns(followed), followed.columns), followed.target, {})
  end
end

function Work:cascade(group)
  local followed, deleting = self.followed, group.kind == "delete_cascades"
  local stage = self:stage("cascade", group, cascades.columns(followed, deleting), { old = true, bare = true })
  cascades.spread(self.target, self, followed, stage, deleting)
  self:execute(stage.drop)
end

---Whether a table's rows may be updated where they are: if the target has them all, which a hook or a
---condition may prevent, and an update can set each of their values.
---@param job Job
---@param followed Followed
---@return boolean
function apply.may_update(job, followed)
  if not (followed.key and job.target.update_counting) or job.hooks.row or followed.evaluated then return false end
  local key, settable = list.set(flows.targets(followed.key)), list.set(outside_key(followed, followed.columns))
  return next(settable) ~= nil
    and not list.find(followed.target.columns, function(column)
      local fixed = not settable[column] or column.identity and column.identity.always
      return fixed and not key[column] and not column.generated
    end)
end

---@param feed Feed
---@param all Followed[]
---@param groups Group[]
function apply.round(feed, all, groups)
  local by_table, order = {}, {}
  for _, group in ipairs(groups) do
    local work = by_table[group.table]
    if not work then
      work = setmetatable({ feed = feed, target = feed.job.target, followed = all[group.table], groups = {} }, Work)
      by_table[group.table], order[#order + 1] = work, work
    end
    list.add_under(work.groups, group.kind, group)
  end
  for _, work in ipairs(order) do
    failure.within(work.followed.name, work.run, work, work.groups)
  end
  for _, group in ipairs(groups) do
    local work = by_table[group.table]
    if group.kind:find "cascades" then failure.within(work.followed.name, work.cascade, work, group) end
  end
end

return apply
