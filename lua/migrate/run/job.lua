-- One attempt at a command: its two endpoints, their connections, and the source's snapshot and schema.
local core = require "migrate.core"
local endpoint = require "migrate.endpoint"
local failure = require "migrate.failure"
local format = require "migrate.format"
local hooks = require "migrate.hooks"
local list = require "migrate.list"
local origin = require "migrate.run.origin"
local pages = require "migrate.run.pages"
local refuse_unfinished = require "migrate.run.unfinished"
local selection = require "migrate.plan.selection"

---@class Job
---@field options table
---@field context Context
---@field hooks Hooks
---@field source Dialect
---@field target? Dialect
---@field readers Connection[] they share a snapshot, if one was taken
---@field control? Connection to the target; it holds the run's lock, and is the first writer
---@field writers Connection[]
---@field listed Listed[] the tables that are read
---@field schema Schema
---@field workers integer how many things to do at once
---@field throttle? Throttle
---@field capture? Capture takes the snapshot, so that it has a position in the log
local Job = {}
Job.__index = Job

-- Another worker pays for its connections from this much work on.
local BYTES_PER_WORKER, TABLES_PER_WORKER = 4 * 1024 * 1024, 16
local WAIT_SECONDS_PER_WORKER, MOST_WAITING_WORKERS = 0.1, 24

-- From this round trip on, it pays to spare round trips at some cost to the server.
local DISTANT_SECONDS = 0.002

---Connects to the source.
---@param options table
---@param context Context
---@return Job
function Job.open(options, context)
  context.hooks, context.phases = context.hooks or hooks.load(options), context.phases or {}
  local self = setmetatable({
    options = options,
    context = context,
    hooks = context.hooks,
    writers = {},
    source = endpoint.open(options.source, options),
    query = selection.query(options),
    spare = {},
    target = options.target and endpoint.open(options.target, options),
    throttle = options.max_rows_per_second and core.throttle(options.max_rows_per_second),
  }, Job)
  if self.target then self.target.is_target = true end
  if options.source_database then self.source:choose_database(options.source_database) end
  self.readers = { self.source:connect "read" }
  return self
end

---@param role? Role "write" unless given
function Job:connect_target(role)
  self.control = self.target:connect(role or "write")
  self.writers, self.target.distant = { self.control }, self.target:round_trip(self.control) >= DISTANT_SECONDS
  self.context.connected, self.context.stdout_taken = true, self.target.takes_stdout
end

---Ends the source's snapshot.
function Job:release_source()
  for _, reader in ipairs(self.readers) do
    reader:close()
  end
  self.source:release()
end

function Job:close()
  self:release_source()
  for _, connection in ipairs(list.extend({}, self.spare, self.writers)) do
    connection:close()
  end
end

Job.__close = Job.close

---Calls a function, and adds its time to a phase's.
---@param name string
---@param action function
function Job:timed(name, action, ...)
  local began, phases = core.clock(), self.context.phases
  local results = table.pack(action(...))
  local phase = list.named(phases, name) or list.extend(phases, { { name = name, seconds = 0 } })[#phases]
  phase.seconds = format.rounded(phase.seconds + core.clock() - began)
  return table.unpack(results, 1, results.n)
end

---@return Listed[]
function Job:choose_tables()
  return selection.choose(self.source:list(self.readers[1]), self.options, self.source)
end

local function count_workers(self, tables)
  local options, most = self.options, math.max(4, math.min(16, core.cores()))
  if options.jobs or options.page_rows then return options.jobs or most end
  local work = list.sum(tables, function(listed)
    return listed.bytes and listed.bytes / BYTES_PER_WORKER or most
  end)
  -- A small table is mostly waiting: for round trips, and for the target to sync its new files.
  local waiting = #tables / TABLES_PER_WORKER
  if #tables > most and self.control then
    local delay = self.source:round_trip(self.readers[1]) + self.target:round_trip(self.control)
    waiting =
      math.min(waiting + #tables * delay / WAIT_SECONDS_PER_WORKER, most * 2 + delay * 1000, MOST_WAITING_WORKERS)
  end
  return math.max(1, math.floor(math.min(most, work + waiting)), #tables > most and math.floor(waiting) or 1)
end

---Starts the readers' snapshot of the tables that `read_schema` has chosen.
---@param count? integer how many readers, if not one for each worker
function Job:take_snapshot(count)
  local alone = self.options.command ~= "verify"
    and self.target.traits.single_writer
    and not self.source.traits.single_writer
  self.readers = (self.capture or self.source):snapshot(
    self.readers[1],
    self.listed,
    count or alone and 1 or self.workers
  )
end

function Job:check_readable()
  local closed = list.find(self.listed, function(listed)
    return listed.unreadable
  end)
  if closed then
    failure.refuse(
      ("cannot read all of %s: %s"):format(self.source:label(closed), closed.unreadable),
      "use an account that can, or leave it out with --exclude"
    )
  end
end

---Reads what is selected of the source's catalog, and runs the schema hook.
---@param snapshot? boolean first start the readers' snapshot
function Job:read_schema(snapshot)
  local source, options = self.source, self.options
  local chosen = self.query and {} or self:choose_tables()
  self.listed = list.filter(chosen, function(listed)
    return listed.kind == "table" or listed.as_table
  end)
  if source.traits.rows_only then refuse_unfinished(source, self.readers[1], self.listed) end
  self.workers = count_workers(self, self.query and options.key and { {} } or self.listed)
  if snapshot then
    self:check_readable()
    self:take_snapshot()
  end
  self.schema = self.query and selection.query_schema(self.query, source, self.readers[1])
    or source:catalog(self.readers[1], chosen)
  if not self.query then selection.narrow(self.schema, chosen, options) end
  selection.refine(self.schema, options)
  if self.hooks.schema then self.hooks.schema(self.schema) end
  selection.settle(self.schema)
  if options.origin then origin.mark(self) end
end

---The source's `change_token`, unless a query, a view or a condition could give other rows by the clock
---alone.
---@return string?
function Job:change_token()
  local computed = list.find(self.schema.tables, function(relation)
    return relation.select or relation.was_view or relation.where
  end)
  return not computed and self.source:change_token(self.readers[1], self.schema.tables) or nil
end

---Has the source parse the user's SQL, so that a mistake in it is refused before anything is written.
function Job:check_queries()
  local customised = list.filter(self.schema.tables, function(relation)
    return relation.where or list.pluck(relation.columns, "value")[1]
  end)
  self:work_through(customised, #self.readers, function(relation, worker)
    local failed = failure.catch(self.source.check_select, self.source, self.readers[worker], relation)
    if not failed then return end
    failure.raise(
      failed.kind,
      ("cannot read %s: %s"):format(self.source:label(relation), failed.message),
      self.options.where and self.schema.tables[2] and "--where applies to every table; choose one with --table"
        or failed.hint
    )
  end)
end

---Opens further writers, as far as the target allows.
---@param count integer
---@return Connection[]
function Job:writers_for(count)
  count = self.target.traits.single_writer and 1 or math.min(count, self.workers)
  list.extend(self.writers, self.target:connect_more("write", count - #self.writers))
  return table.move(self.writers, 1, count, 1, {})
end

---Has the readers go through the source's tables side by side, a page at a time.
---@param relations Relation[]
---@param visit fun(reader: Connection, relation: Relation, condition: string?)
function Job:scan(relations, visit)
  local pagings, scans = pages.find(self, self.source, self.readers, #self.readers > 1 and relations or {}), {}
  for _, relation in ipairs(relations) do
    list.extend(scans, pages.of(self.source, { id = "", source = relation }, pagings[relation]))
  end
  self:work_through(scans, #self.readers, function(page, worker)
    visit(self.readers[worker], page.mapping.source, page.condition)
  end)
end

---Has workers take tasks in order, and shows their progress.
---@generic T
---@param tasks T[]
---@param workers integer
---@param perform fun(task: T, worker: integer)
function Job:work_through(tasks, workers, perform)
  local taken, progress = 0, self.context.progress
  core.parallel(math.min(workers, #tasks), function(worker)
    while taken < #tasks and not core.stopping() do
      taken = taken + 1
      perform(tasks[taken], worker)
    end
  end, function()
    progress:tick()
  end)
end

return Job
