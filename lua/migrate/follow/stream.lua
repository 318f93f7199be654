-- Applying the log: one thread reads the next batch while another commits the last, with its position.
local Feed = require "migrate.follow.feed"
local Outbox = require "migrate.run.outbox"
local Rejects = require "migrate.run.rejects"
local apply = require "migrate.follow.apply"
local cascades = require "migrate.follow.cascades"
local core = require "migrate.core"
local failure = require "migrate.failure"
local flows = require "migrate.run.flows"
local format = require "migrate.format"
local hooks = require "migrate.follow.hooks"
local list = require "migrate.list"
local reshape = require "migrate.follow.reshape"
local tables = require "migrate.follow.tables"

---The item `follow`.
---@class Standing
---@field version integer
---@field capture string its name
---@field selection string
---@field bookmark Bookmark
---@field shown string the bookmark's position, for people
---@field time? integer of the last commit that was applied
---@field changes integer how many have been applied
---@field sequence integer of the last change record
---@field suspended? boolean the target's triggers and foreign keys are out of the way

---Whole transactions of the source.
---@class Batch
---@field journal Journal
---@field place? Place after them
---@field bookmark Bookmark
---@field failed? Failure what ended the reading

---@class Stream
local Stream = {}
Stream.__index = Stream

-- How long a batch gathers changes at least; longer if each makes new files. It goes on while the last is being
-- applied, so batches grow, and net more, as far as the target is the slower end.
local BATCH_SECONDS, FILE_SECONDS = 0.1, 5

-- How often the reader then looks whether the target is free.
local GLANCE_SECONDS = 0.005

-- A lag is shown from here on.
local BEHIND_SECONDS = 2

-- How often the source's catalog is looked at, the lag is shown, and a position without changes is stored.
local ROUND_SECONDS = 5

local COUNTS = { "inserts", "updates", "deletes", "truncates" }

local function rule_of(job, followed)
  followed.ways = {}
  followed.rule = {
    names = list.pluck(followed.logged, "name"),
    key = tables.slots(followed, followed.key or {}),
    updatable = apply.may_update(job, followed),
  }
  return followed.rule
end

function Stream:standing()
  return self.ledger:get "follow"
end

local function is_behind(place)
  return not place.idle and os.time() - place.time > BEHIND_SECONDS
end

function Stream:read(batch)
  local began, goal = core.clock(), self.goal or self.awaited and self.awaited.position
  local enough = self.job.target.traits.rows_only and FILE_SECONDS or 0
  local function listen(event)
    return self.capture:listen(event, batch.journal)
  end
  repeat
    local seconds = math.max(GLANCE_SECONDS, began + BATCH_SECONDS - core.clock())
    local place, failed = self.log:read(batch.journal, listen, seconds, goal)
    batch.place, batch.failed = place, failed
    local ripe = not self.applying and core.clock() - began >= enough
  until failed or ripe or place.full or goal and place.position >= goal or core.stop_asked()
  batch.bookmark = self.capture:bookmark(batch.place)
end

local function next_round(self)
  local failed, groups = failure.catch(self.netting.next, self.netting)
  local followed = failed and self.tables[failed.table]
  if followed then
    failed.message, failed.hint = followed.name .. ": " .. failed.message, hooks.WHOLE_ROWS
  end
  return failed and error(failed, 0) or groups
end

function Stream:load(batch, options_for, draft, item)
  local feed, rejected = self.feed, {}
  feed.altered = {}
  function feed.options_for(followed)
    local options = options_for(followed.name, item)
    local reject = options.reject
    function options.reject(row, reason, hint)
      -- The columns have their types by now.
      reject(row, reason, hint:find "type.*%-%-cast" and "widen the target's column, or let it hold NULL" or hint)
      rejected[followed] = (rejected[followed] or 0) + 1
    end
    return options
  end
  local careful = options_for("", item).savepoint ~= nil
  feed.outbox = self.job.target.distant and not careful and Outbox.new(self.job.control) or nil
  self.netting:start(batch.journal, {
    records = self.job.target.traits.rows_only,
    strict = self.strict or careful,
    replaces = careful,
    sequence = self:standing().sequence,
  })
  for groups in next_round, self do
    apply.round(feed, self.tables, groups)
  end
  if feed.outbox then feed.outbox:send() end
  local items = {}
  for _, followed in ipairs(self:unfilled(batch.place)) do
    failure.within(followed.name, reshape.fill, self.job, followed, feed.options_for(followed))
    items["followed:" .. followed.id] = list.merge(followed.entry, { unfilled = false })
  end
  items[item] = draft.count > 0 and { rejected = draft.count } or nil
  return items, rejected
end

function Stream:unfilled(place)
  return list.filter(self.tables, function(followed)
    return followed.entry.unfilled and place.position >= (followed.layout.since or 0)
  end)
end

function Stream:count(rejected)
  local totals = self.job.context.totals
  for _, followed in ipairs(self.tables) do
    local own = totals.tables[followed.name] or {}
    for i, count in ipairs { self.netting:counts(followed.number) } do
      own[COUNTS[i]] = (own[COUNTS[i]] or 0) + count
    end
    own.rejected, totals.tables[followed.name] = (own.rejected or 0) + (rejected[followed] or 0), own
    followed.entry = self.ledger:get("followed:" .. followed.id)
  end
  for what, count in pairs(self.feed.altered) do
    totals.altered[what] = (totals.altered[what] or 0) + count
  end
end

function Stream:commit(batch)
  local job, place, rejected = self.job, batch.place, nil
  flows.transact(job, job.control, self.rejects, function(options_for, draft)
    local items
    items, rejected = self:load(batch, options_for, draft, "changes:" .. place.position)
    local standing, changes, sequence = self:standing(), self.netting:totals()
    items.follow = list.merge(standing, {
      bookmark = batch.bookmark,
      shown = self.capture:show(place.position),
      time = changes > 0 and place.time or nil,
      changes = standing.changes + changes,
      sequence = sequence,
    })
    draft:keep()
    self.ledger:commit(job.control, items, job.target:harden()) -- the source may then discard its log
  end)
  self:count(rejected)
  self.stored_at, job.context.advanced = core.clock(), true
end

---Commits a batch, unless it only moves the position a little.
function Stream:settle(batch, last)
  local moved = batch.place.position > self:standing().bookmark.position
  local due = moved and (last or core.clock() - self.stored_at >= ROUND_SECONDS)
  if batch.journal:size() > 0 or due or self:unfilled(batch.place)[1] then self:commit(batch) end
  batch.journal:rewind(0)
end

function Stream:report(place)
  local now, standing = core.clock(), self:standing()
  local rate = (standing.changes - self.reported.changes) / (now - self.reported.at)
  local backlog = self.capture:backlog(standing.bookmark.position)
  local lag = is_behind(place) and "lag " .. format.duration(os.time() - place.time) or "caught up"
  self.job.context.progress:status(
    ("following: %s, %s of log held back, at %s; %s, %s/s"):format(
      lag,
      format.size(math.max(0, backlog)),
      standing.shown,
      format.several(standing.changes, "change"),
      format.count(rate)
    )
  )
  self.reported = { at = now, changes = standing.changes }
end

---What must be done at some position ahead, if the source's catalog has changed.
function Stream:look_ahead()
  if self.awaited then return end
  local react, change = self.capture:inspect()
  self.awaited = react and { react = react, change = change, position = self.capture:head() }
end

---Reads one batch while the other is applied. Gives the one that was read.
function Stream:turn(filled, empty)
  self.applying = filled.place ~= nil
  core.parallel(self.applying and 2 or 1, function(worker)
    if worker == 1 then return self:read(empty) end
    self:settle(filled)
    self.applying = false
  end)
  if not empty.failed then self.log:confirm(self:standing().bookmark.position) end
  return empty, filled
end

local function explain(self, failed, place)
  if failed.kind == "other" and not failed.hint then
    failed.message = ("after %s, %s"):format(self.capture:show(place.position), failed.message)
    failed.hint = "all before it has been applied; remove the cause, then " .. self.capture.RESTART
  end
  return failed
end

function Stream:run()
  local first <close>, job = core.journal(), self.job
  local second <close> = core.journal()
  local batch, spare = { journal = first }, { journal = second }
  local reached
  self:look_ahead()
  self.goal = job.options.until_caught_up and self.capture:head()
  repeat
    batch, spare = self:turn(batch, spare)
    local goal = self.goal or self.awaited and self.awaited.position
    reached = goal and batch.place.position >= goal
    if not (batch.failed or reached) and core.clock() - self.reported.at >= ROUND_SECONDS then
      self:report(batch.place)
      if not self.goal then self:look_ahead() end
    end
  until batch.failed or reached or core.stop_asked()
  self:settle(batch, true)
  if batch.failed then error(explain(self, batch.failed, batch.place), 0) end
  self.log:confirm(self:standing().bookmark.position)
  if reached and self.awaited then self.awaited.react() end
  return reached or false
end

---Applies changes until a stop is asked for or, with --until-caught-up, the log's present end is reached.
---@param job Job
---@param ledger Ledger
---@param capture Capture
---@param all Followed[]
---@param log Log open at the ledger's position
---@return boolean caught_up
return function(job, ledger, capture, all, log)
  local rules = list.map(all, function(followed)
    return rule_of(job, followed)
  end)
  local strict = cascades.link(all)
  local netting <close> = core.netting(rules)
  local self = setmetatable({
    job = job,
    ledger = ledger,
    capture = capture,
    tables = all,
    log = log,
    netting = netting,
    strict = strict,
    feed = Feed.new(job, capture, netting),
    rejects = Rejects.open(job.options, ledger),
    stored_at = core.clock(),
    reported = { at = core.clock(), changes = ledger:get("follow").changes },
  }, Stream)
  local failed, caught_up = failure.catch(self.run, self)
  local change = failed and failed.kind ~= "replan" and self.awaited and self.awaited.change
  if change and not failed.message:find(change, 1, true) then
    failed.message = failed.message .. "; also, " .. change
  end
  return failed and error(failed, 0) or caught_up
end
