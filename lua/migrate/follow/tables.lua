-- The followed tables. The source's catalog is ahead of the log, so what each looked like is kept in the
-- ledger.
local existing = require "migrate.plan.existing"
local failure = require "migrate.failure"
local json = require "migrate.json"
local list = require "migrate.list"
local lookup = require "migrate.lookup"
local planning = require "migrate.plan"

---The item `followed:ID`.
---@class Entry
---@field name string
---@field source {schema?: string, name: string, where?: string}
---@field target {schema?: string, name: string}
---@field columns Column[] those that are selected; each one's `target` has only `name` and `like`
---@field key? string[]
---@field foreign_keys ForeignKey[] those that change this table's rows unseen
---@field layout Layout
---@field others Column[] those that are not selected, if `where` or a computed column may need them
---@field upserts? boolean the target had rows of its own
---@field unfilled? string[] added columns that lack the values of the rows that were there
---@field recorded? boolean for files: `target` is by now the table of change records

---@class Followed: Mapping
---@field number integer
---@field entry Entry
---@field layout Layout
---@field logged Column[] the values of a change's rows
---@field slots table<string, integer> their positions, by name
---@field evaluated? boolean the source must make its rows from the logged values
---@field key? Column[]

local tables = {}

local KEPT = list.set [[name native_type type nullable default value retyped epoch_micros true_charset charset
  collation generated]]

---A column as it is stored.
---@param column Column
---@return Column
function tables.describe_column(column)
  local kept = {}
  for field in pairs(KEPT) do
    kept[field] = column[field]
  end
  return json.decode(json.encode(kept))
end

local function acting(key)
  return (
    key.on_delete == "CASCADE"
    or key.on_delete == "SET NULL"
    or key.on_update == "CASCADE"
    or key.on_update == "SET NULL"
  ) and key
end

---What an entry says of a table's source. Planning alters the columns' types, so this precedes it.
---@param capture Capture
---@param relation Relation
---@return Entry
function tables.describe(capture, relation)
  local key = list.pluck(capture:key(relation) or {}, "name")
  return {
    name = capture.source:label(relation),
    source = {
      schema = relation.schema,
      name = relation.name,
      where = relation.where,
      partitioning = relation.partitioning,
    },
    columns = list.map(relation.columns, tables.describe_column),
    others = list.map(relation.unselected or {}, tables.describe_column),
    key = key[1] and lookup.stored(relation, key) and key or nil,
    foreign_keys = list.map(capture:hides_cascades() and relation.foreign_keys or {}, function(foreign)
      return acting(foreign)
        and {
          columns = foreign.columns,
          parent = foreign.parent,
          on_delete = foreign.on_delete,
          on_update = foreign.on_update,
        }
    end),
  }
end

---The columns that a row hook must leave alone, as deletes or cascades go by their logged values.
---@param capture Capture
---@param entry Entry
---@param entries Entry[] all
---@return string[]
function tables.fixed_key(capture, entry, entries)
  local fixed = list.extend({}, not capture:has_old_rows(entry.layout) and entry.key or nil)
  for _, child in ipairs(entries) do
    for _, key in ipairs(child.foreign_keys) do
      list.extend(fixed, child == entry and key.columns or nil)
      list.extend(fixed, lookup.id(key.parent) == lookup.id(entry.source) and key.parent.columns or nil)
    end
  end
  return fixed
end

---Adds to an entry where its table and its columns go.
---@param entry Entry
---@param mapping Mapping
function tables.place(entry, mapping)
  entry.target = { schema = mapping.target.schema, name = mapping.target.final_name or mapping.target.name }
  entry.upserts = mapping.action == "upsert" or nil
  for i, column in ipairs(mapping.source.columns) do
    entry.columns[i].target = { name = column.target.name, like = column.target.like }
  end
end

---The target's table as it is now, whichever columns it has.
---@param plan Planner
---@param entry Entry
---@return Relation
function tables.find_target(plan, entry)
  plan:survey(plan.target:names(plan.job.control))
  return plan.target:catalog(plan.job.control, { list.merge(entry.target, { kind = "table" }) }).tables[1]
    or failure.refuse(("the target's table %s is gone"):format(entry.target.name), "begin again with --restart")
end

---Before it accepts a change, the user makes it in the target, which may so have lost columns.
local function keep_present(plan, followed)
  local relation = tables.find_target(plan, followed.entry)
  followed.source.columns = list.filter(followed.source.columns, function(column)
    return lookup.column(relation, column.target.name)
  end)
end

local function choose_columns(capture, followed)
  local source = followed.source
  followed.columns = list.filter(source.columns, function(column)
    return not column.target.generated
  end)
  for _, column in ipairs(followed.columns) do
    column.value = column.value or capture:stand_in(column)
    followed.evaluated = followed.evaluated or column.value and true
  end
  followed.evaluated = followed.evaluated or source.where and true
  local candidates = followed.evaluated and list.extend({}, source.columns, followed.entry.others)
    or followed.columns
  followed.logged = list.filter(candidates, function(column)
    return list.named(followed.layout.columns, column.name) and not capture:stand_in(column)
  end)
  followed.slots = {}
  for slot, column in ipairs(followed.logged) do
    followed.slots[column.name] = slot
  end
  followed.key = followed.entry.key and lookup.stored(source, followed.entry.key)
end

---The tables that a ledger has, matched with the target's.
---@param plan Planner
---@param ledger Ledger
---@param capture Capture
---@return Followed[]
function tables.load(plan, ledger, capture)
  local items = ledger:named "followed:"
  table.sort(items)
  local all = list.map(items, function(item)
    local entry = ledger:get(item)
    local own = json.decode(json.encode(entry))
    return not entry.layout.gone
      and {
        id = item:match "%x+$",
        name = entry.name,
        entry = entry,
        layout = own.layout,
        action = "compare", -- the target may have columns that the source does not fill
        source = list.merge(own.source, { columns = own.columns }),
        target = own.target,
      }
  end)
  plan.present = {}
  plan:survey(plan.target:names(plan.job.control))
  for number, followed in ipairs(all) do
    followed.number = number
    if plan.options.accept_change then keep_present(plan, followed) end
  end
  existing.adopt(plan, plan.job.control, all)
  for _, followed in ipairs(all) do
    choose_columns(capture, followed)
    planning.check_columns(plan, followed)
  end
  return all
end

---The slots of some columns in a change's rows.
---@param followed Followed
---@param columns Column[]
---@return integer[]
function tables.slots(followed, columns)
  return list.map(columns, function(column)
    return followed.slots[column.name]
  end)
end

return tables
