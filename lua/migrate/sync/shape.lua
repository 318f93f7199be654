-- Whether a table is still the one that its mark was made for, and the columns that it has gained since.
local columns = require "migrate.plan.columns"
local failure = require "migrate.failure"
local json = require "migrate.json"
local list = require "migrate.list"
local lookup = require "migrate.lookup"

local shape = {}

local AFRESH = "have all its rows read again with --restart"

local function describe_column(column)
  return { name = column.name, type = list.words(column.native_type, not column.nullable and "NOT NULL") }
end

---The fields of a mark that say what is synced. It must be called before the table is planned.
---@param job Job
---@param mapping Mapping
---@param cursor Cursor
---@return table
function shape.of(job, mapping, cursor)
  local function names(some)
    return some and table.concat(list.pluck(some, "name"), ",")
  end
  return {
    name = mapping.name,
    target = job.target:label(mapping.target),
    source = job.source.display,
    identity = job.source.identity,
    columns = list.map(cursor.all, describe_column),
    settings = {
      by = names(cursor.by),
      key = names(cursor.key),
      where = mapping.source.where,
      query = job.query and job.query:match "^%s*(.-)[%s;]*$",
    },
  }
end

---@param mark Mark
---@param source Dialect
---@return boolean
function shape.has_source(mark, source)
  return mark.identity == source.identity or mark.source == source.display
end

local function check_origin(now, mark, source)
  if not shape.has_source(mark, source) or now.name ~= mark.name then
    failure.refuse(
      ("%s is synced from %s in %s"):format(mark.target, mark.name, mark.source),
      "choose another name with --into, merge databases with --each, or change its source with --restart"
    )
  end
  for _, name in ipairs { "by", "key", "where", "query" } do
    local was = mark.settings[name]
    if was ~= now.settings[name] then
      local had = name == "key" and (was and "the key " .. was or "no key")
        or was and ("--%s %s"):format(name, json.encode(was))
        or "no --" .. name
      failure.refuse(("%s has been synced with %s"):format(mark.name, had), "keep to that, or " .. AFRESH)
    end
  end
end

local function check_columns(now, mark)
  for _, old in ipairs(mark.columns) do
    local new = list.named(now.columns, old.name)
    if not new or new.type ~= old.type then
      failure.refuse(
        ("the source's column %s.%s %s"):format(
          mark.name,
          old.name,
          new and ("has changed from %s to %s"):format(old.type, new.type) or "is gone"
        ),
        "change the target's table likewise and " .. AFRESH .. ", or replace it with --restart --if-exists replace"
      )
    end
  end
end

local function check_counter(cursor, mark)
  local identity = cursor.columns[1].identity
  local counter = identity and tonumber(identity.next)
  local floor = mark.floor and tonumber(mark.floor.bound[1]:match "^'?(%-?%d+)'?$")
  if counter and floor and counter <= floor and not cursor:greatest(cursor:above(mark.floor)) then
    failure.refuse(
      ("%s is numbered from %s again, which is below its mark"):format(mark.name, identity.next),
      AFRESH .. ", and add --if-exists truncate to drop the old ones"
    )
  end
end

---Refuses a table that has changed otherwise than by gaining columns.
---@param synced Synced with a mark
function shape.check(synced)
  check_origin(synced.shape, synced.mark, synced.cursor.job.source)
  check_columns(synced.shape, synced.mark)
  check_counter(synced.cursor, synced.mark)
end

---@param synced Synced
---@return Column[] columns of the source that the table's mark does not know; all, if it has none
function shape.gained(synced)
  return list.filter(synced.cursor.relation.columns, function(column)
    return not (synced.mark and list.named(synced.mark.columns, column.name))
  end)
end

local function constant_default(plan, relation, column)
  local sql = column.default
    and not plan.target.traits.rows_only
    and columns.translate(plan, relation, column.default, "default", column)
  local bare = sql and sql:gsub("::[%w _]+$", ""):gsub("^%((.*)%)$", "%1"):gsub("N?'[^']*'", "0"):upper()
  return bare and (tonumber(bare) or bare == "TRUE" or bare == "FALSE") and sql or nil
end

local function define(plan, mapping, lacking)
  local source = list.merge(mapping.source, { columns = lacking, indexes = {}, foreign_keys = {}, checks = {} })
  source.primary_key = nil
  for _, column in ipairs(lacking) do
    column.identity, column.on_update_now = nil, nil
    if column.type.kind == "enum" and not plan.like then column.type = { kind = "text" } end
  end
  plan.source:examine(plan.job.readers, { source }, true, plan)
  local targets = list.pluck(lacking, "target")
  columns.define(plan, { columns = targets })
  for _, column in ipairs(targets) do
    column.nullable, column.default = true, constant_default(plan, mapping.source, column.source)
    column.native = column.native and list.merge(column.native, { nullable = true })
  end
  return targets
end

---Gives the target's tables the columns that they lack. If there were any, the run is planned again.
---@param plan Planner as `planning.begin` leaves it
---@param tables Synced[] that the target has
function shape.extend(plan, tables)
  local job, statements = plan.job, {}
  if #tables == 0 then return end
  local wanted = list.map(tables, function(synced)
    return { schema = synced.found.schema, name = synced.found.name, kind = "table" }
  end)
  local found = plan.target:catalog(job.control, wanted).tables
  for _, synced in ipairs(tables) do
    local relation = list.find(found, function(each)
      return lookup.id(each) == lookup.id(synced.found)
    end)
    local lacking = list.filter(shape.gained(synced), function(column)
      return not lookup.column(relation, column.target.name)
    end)
    if lacking[1] then
      job.context.progress:say(
        ("%s: adding the column %s"):format(synced.name, table.concat(list.pluck(lacking, "name"), ", "))
      )
      list.extend(statements, plan.target:add_columns(relation, define(plan, synced.mapping, lacking)))
    end
  end
  if #statements == 0 then return end
  job.context.wrote = true
  local transaction = list.extend({}, plan.target:begin(), statements, plan.target:commit())
  local failed = failure.catch(job.control.execute, job.control, transaction)
  if failed then
    failed.kind = job.options.shares_tables and "conflict" or failed.kind -- another database may have just added them
    error(failed, 0)
  end
  failure.raise("replan", "the target has new columns")
end

return shape
