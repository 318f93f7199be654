-- Doing in the target what a source's foreign keys did without logging it. The target's own are suspended.
local flows = require "migrate.run.flows"
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local stages = require "migrate.follow.stages"
local tables = require "migrate.follow.tables"

---@class Link
---@field child Followed
---@field columns Column[] the child's
---@field referenced Column[] the parent's
---@field on_delete? string
---@field on_update? string

local cascades = {}

local ACTS = list.set { "CASCADE", "SET NULL" }

local function find_parent(entries, key)
  return list.find(entries, function(entry)
    return lookup.id(entry.source) == lookup.id(key.parent)
  end)
end

local function is_evaluated(entry)
  return entry.source.where or list.pluck(entry.columns, "value")[1]
end

local function obstacle(entries, child, key, target)
  local parent = find_parent(entries, key)
  local passes_on = key.on_delete == "SET NULL"
    or ACTS[key.on_update or ""]
    or list.find(entries, function(other)
      return list.find(other.foreign_keys, function(further)
        return find_parent({ child }, further)
      end)
    end)
  if target.traits.rows_only then return "files cannot show them", "follow it into a database" end
  if not parent then return "that table is not followed", "select it too" end
  if not (lookup.stored(child, key.columns) and lookup.stored(parent, key.parent.columns)) then
    return "the key's columns are not copied as they are", "select them"
  end
  if passes_on and is_evaluated(child) then return "only a part of it is copied", "copy all of it" end
end

---@param entries Entry[]
---@param target Dialect
---@return Obstacle[]
function cascades.obstacles(entries, target)
  local found = {}
  for _, child in ipairs(entries) do
    for _, key in ipairs(child.foreign_keys) do
      local reason, remedy = obstacle(entries, child, key, target)
      found[#found + 1] = reason
        and {
          problem = ("the log lacks the changes that cascade to %s from %s, and %s"):format(
            child.name,
            key.parent.name,
            reason
          ),
          remedy = ("%s, or leave out %s with --exclude"):format(remedy, child.name),
        }
    end
  end
  return found
end

local function link(parent, child, key)
  local own = {
    child = child,
    columns = lookup.stored(child.source, key.columns),
    referenced = lookup.stored(parent.source, key.parent.columns),
    on_delete = ACTS[key.on_delete or ""] and key.on_delete,
    on_update = ACTS[key.on_update or ""] and key.on_update,
  }
  table.insert(parent.links, own)
  for _, column in ipairs(own.referenced) do
    if not list.set(parent.referenced)[column] then table.insert(parent.referenced, column) end
  end
  parent.rule.referenced = tables.slots(parent, parent.referenced)
  child.rule.dependent, parent.rule.cascades = true, parent.rule.cascades or own.on_delete and true
  list.extend(parent.rule.watched, own.on_update and tables.slots(parent, own.referenced) or nil)
  return own
end

---Gives each table its `links` to children and its `referenced` columns, and completes its `rule`.
---@param all Followed[]
---@return boolean strict whether a row's key does not tell when it takes the place of one whose delete cascaded
function cascades.link(all)
  local strict = false
  for _, followed in ipairs(all) do
    followed.links, followed.referenced, followed.rule.watched = {}, {}, {}
  end
  for _, child in ipairs(all) do
    for _, key in ipairs(child.entry.foreign_keys) do
      local parent = find_parent(all, key)
      if
        parent
        and lookup.stored(parent.source, key.parent.columns)
        and lookup.stored(child.source, key.columns)
      then
        local names = list.pluck(link(parent, child, key).referenced, "name")
        strict = strict or table.concat(names, "\0") ~= table.concat(parent.entry.key or {}, "\0")
      end
      strict = strict or child.entry.upserts or false
    end
  end
  return strict
end

---The columns of the stage that `cascades.spread` takes.
---@param parent Followed
---@param deleting boolean
---@return Column[]
function cascades.columns(parent, deleting)
  return list.extend(list.map(parent.referenced, stages.old), not deleting and parent.referenced or nil)
end

local function values(target, alias, columns)
  return list.map(columns, function(column)
    return stages.value(target, alias, column)
  end)
end

---A stage with the old and the new values of a child's key.
local function changes_for(target, own, stage, action, deleting, depth)
  local olds = list.map(own.referenced, stages.old)
  local changes =
    stages.new(target, own.child, "link" .. depth, list.extend(list.map(own.columns, stages.old), own.columns))
  local items = list.extend(
    values(target, "s", olds),
    action == "CASCADE" and values(target, "s", own.referenced)
      or list.map(olds, function()
        return "NULL"
      end)
  )
  local changed = not deleting
    and ("WHERE %s <> %s"):format(
      target:fingerprint("s", flows.targets(olds)),
      target:fingerprint("s", flows.targets(own.referenced))
    )
  return changes,
    list.extend({}, changes.create, { stages.fill(target, changes, items, list.words(stage.sql, "AS s", changed)) })
end

local function spread_over(target, connection, own, stage, deleting, depth)
  local child, action = own.child, deleting and own.on_delete or not deleting and own.on_update
  if not action then return end
  local removes, changed = deleting and action == "CASCADE", list.set(own.columns)
  local sql, match, used = {}, stages.had(target, own.columns, removes and own.referenced or nil), stage
  if not removes then
    used, sql = changes_for(target, own, stage, action, deleting, depth)
  end
  local goes_on = list.find(child.referenced, function(column)
    return removes or changed[column]
  end)
  local further = goes_on and stages.new(target, child, "cascade" .. depth, cascades.columns(child, removes))
  if further then
    local items = list.extend(
      values(target, "t", child.referenced),
      list.map(removes and {} or child.referenced, function(column)
        return stages.value(target, changed[column] and "s" or "t", column)
      end)
    )
    local join = ("%s AS s JOIN %s AS t ON %s"):format(used.sql, target:from(child.target), match)
    list.extend(
      sql,
      further.create,
      { stages.fill(target, further, items, join), "SELECT COUNT(*) FROM " .. further.sql }
    )
  end
  local columns = flows.targets(own.columns)
  sql[#sql + 1] = removes and target:delete_from(child.target, used, match, columns)
    or target:update_from(child.target, used, columns, match)
  local counted = connection:execute(list.extend(sql, not removes and used.drop or nil))[1]
  if further and tonumber(counted[1]) > 0 then
    cascades.spread(target, connection, child, further, removes, depth + 1)
  end
  connection:execute(further and further.drop or {})
end

---Passes on the deletes or the updates that a stage has, through all generations.
---@param target Dialect
---@param connection Connection
---@param parent Followed
---@param stage Stage
---@param deleting boolean
---@param depth? integer
function cascades.spread(target, connection, parent, stage, deleting, depth)
  for _, own in ipairs(parent.links) do
    spread_over(target, connection, own, stage, deleting, depth or 1)
  end
end

return cascades
