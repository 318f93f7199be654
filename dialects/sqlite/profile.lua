-- Typing a SQLite column by what it holds as well as by what it declares.
local json = require "migrate.json"
local list = require "migrate.list"

---What the driver's aggregate `migrate_profile` finds in a column.
---@class Profile: Measure
---@field counts table<string, integer> by the kind of value that is stored, or that a text spells
---@field min integer of its integers and 0
---@field max integer
---@field inexact boolean some text is not JSON, or not a time of day

local SQLite = {}

-- Which texts the aggregate is to recognise, by the declared kind.
local EXPECTED = {
  decimal = "decimal",
  date = "time",
  time = "time",
  datetime = "time",
  instant = "time",
  boolean = "boolean",
  uuid = "uuid",
  json = "json",
}

local function holds_only(seen, kinds)
  local allowed = list.set(kinds)
  return not list.find(list.keys(seen.counts), function(kind)
    return kind ~= "null" and seen.counts[kind] > 0 and not allowed[kind]
  end)
end

local function integer_type(seen, bits)
  while seen.max > (1 << bits - 1) - 1 and bits < 64 or seen.min < -(1 << bits - 1) and bits < 64 do
    bits = bits * 2
  end
  return { kind = "integer", bits = bits }
end

---The narrowest type for the stored values, whatever was declared.
local function by_values(seen)
  local fit_floats = seen.max <= 1 << 53 and seen.min >= -(1 << 53)
  return holds_only(seen, "") and { kind = "text" }
    or holds_only(seen, "integer") and integer_type(seen, 64)
    or holds_only(seen, "integer float") and fit_floats and { kind = "float", bits = 64 }
    or { kind = seen.counts.binary > 0 and "binary" or "text" }
end

local function decimal_type(type, seen)
  if not holds_only(seen, "integer float decimal") or seen.nonfinite then return nil end
  seen.whole_digits = math.max(seen.whole_digits, #("%d"):format(seen.max), #("%d"):format(seen.min) - 1)
  local scale = type.precision and math.max(type.scale, seen.scale)
  local whole = type.precision and math.max(type.precision - type.scale, seen.whole_digits)
  return { kind = "decimal", precision = type.precision and whole + scale, scale = scale }
end

local function calendar_type(type, seen)
  if type.kind == "time" then
    return holds_only(seen, "time") and { kind = seen.inexact and "duration" or "time", precision = 6 }
  end
  local kind = type.kind == "date" and holds_only(seen, "date") and "date"
    or type.kind == "instant" and holds_only(seen, "date datetime instant") and "instant"
    or holds_only(seen, "date datetime") and "datetime"
    or holds_only(seen, "instant") and "instant"
  return kind and { kind = kind, precision = kind ~= "date" and 6 or nil }
end

-- Each gives the declared type, widened as needed, if the values bear it out.
local CONFIRM = {
  integer = function(type, seen)
    return holds_only(seen, "integer") and integer_type(seen, type.bits)
  end,
  float = function(type, seen)
    return holds_only(seen, "float") and type
  end,
  decimal = decimal_type,
  text = function(type, seen)
    return holds_only(seen, "text")
      and { kind = "text", length = seen.length <= (type.length or 0) and type.length or nil }
  end,
  binary = function(type, seen)
    return holds_only(seen, "binary") and type
  end,
  boolean = function(type, seen)
    return holds_only(seen, "integer boolean") and seen.min >= 0 and seen.max <= 1 and type
  end,
  uuid = function(type, seen)
    return holds_only(seen, "uuid") and type
  end,
  json = function(type, seen)
    return holds_only(seen, "text integer float") and not seen.inexact and not seen.nonfinite and type
  end,
  date = calendar_type,
  time = calendar_type,
  datetime = calendar_type,
  instant = calendar_type,
}

local function settle_type(self, relation, column, seen, planner)
  local declared, label = column.type, planner:part_label(relation, column)
  column.type = CONFIRM[declared.kind] and CONFIRM[declared.kind](declared, seen) or by_values(seen)
  self.profiles[column] = seen
  if EXPECTED[declared.kind] == "time" and seen.counts.integer + seen.counts.float > 0 then
    planner:note_for(
      "numbers in date columns stay as they are, unless --epoch TABLE.COLUMN=s|ms|us gives their unit",
      label
    )
  elseif column.type.kind ~= declared.kind and declared.kind ~= "any" and not holds_only(seen, "") then
    planner:note_for("typed by what they hold, not by what they declare", label .. " as " .. column.type.kind)
  end
end

local function combine(seen, more)
  if not seen then return more end
  for kind, count in pairs(more.counts) do
    seen.counts[kind] = seen.counts[kind] + count
  end
  for _, field in ipairs { "max", "length", "whole_digits", "scale" } do
    seen[field] = math.max(seen[field], more[field])
  end
  seen.min, seen.inexact, seen.nonfinite =
    math.min(seen.min, more.min), seen.inexact or more.inexact, seen.nonfinite or more.nonfinite
  return seen
end

local function take_profiles(self, tables, job)
  local profiles = {}
  job:scan(tables, function(reader, relation, condition)
    local row = reader:execute(self:query(
      relation,
      list.join(relation.columns, ", ", function(column)
        return ("migrate_profile(%s, '%s')"):format(self:value_of(column), EXPECTED[column.type.kind] or "")
      end),
      condition
    ))[1]
    for i, column in ipairs(relation.columns) do
      profiles[column] = combine(profiles[column], json.decode(row[i]))
    end
  end)
  return profiles
end

local function settle_parts(self, relation, planner)
  self:loosen_null_key(relation, planner)
  for _, index in ipairs(relation.indexes) do
    for _, part in ipairs(index.unique and index.parts or {}) do
      -- A foreign key may need the constraint of a column that ignores case, and the notes tell of that
      -- column.
      local of_column = index.constraint and (list.named(relation.columns, part.column) or {}).case_insensitive
      if part.native and part.native:upper() == "COLLATE NOCASE" and not of_column then
        part.expression, part.column = ("lower(%s)"):format(self:quote_name(part.column)), nil
      end
    end
  end
  for _, clause in ipairs((relation.native or {}).conflicts or {}) do
    planner:omit("conflict clause", relation.name, "a row that breaks the constraint is refused", clause)
  end
  if (relation.native or {}).virtual then
    planner:omit(
      "virtual table",
      relation.name,
      "its rows are copied into a plain table, and its index is left behind",
      ("CREATE VIRTUAL TABLE %s %s"):format(self:qualify(relation), relation.native.virtual)
    )
  end
end

---Whether a column's values are all of the type of the key that it refers to, or can be written as such.
local function fits_key(seen, column, key)
  local kind = key.type.kind
  return holds_only(seen, "")
    or kind == "integer" and column.type.kind ~= kind and holds_only(seen, "integer") and key.type.bits == 64
    or kind == "text" and column.type.kind == "integer" and not key.type.length
end

---SQLite links columns of any types. Other engines want those of a foreign key to agree.
local function type_links(self, relation, by_name)
  for _, key in ipairs(relation.foreign_keys) do
    for i, name in ipairs(key.columns) do
      local column, parent = list.named(relation.columns, name), by_name[key.parent.name]
      local referred = parent and list.named(parent.columns, key.parent.columns[i])
      if column and referred and self.profiles[column] and fits_key(self.profiles[column], column, referred) then
        column.type = referred.type
      end
    end
  end
end

function SQLite:examine(_, tables, _, planner)
  if planner.like then return end
  local profiles = take_profiles(self, tables, planner.job)
  local by_name = {}
  self.profiles = {}
  for _, relation in ipairs(tables) do
    by_name[relation.name] = relation
    for _, column in ipairs(relation.columns) do
      if not column.epoch_micros then settle_type(self, relation, column, profiles[column], planner) end
    end
    settle_parts(self, relation, planner)
  end
  for _, relation in ipairs(tables) do
    type_links(self, relation, by_name)
  end
end

function SQLite:measure(_, _, column)
  return self.profiles[column]
end

return SQLite
