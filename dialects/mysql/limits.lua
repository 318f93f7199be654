-- Keeping new tables within InnoDB's limits on keys and rows, and the server's rules for both.
local Base = require "migrate.dialect"
local list = require "migrate.list"

local MySQL = {}

local KEY_BYTES, ROW_BYTES, PAGE_ROW_BYTES, CHARACTER_BYTES = 3072, 65000, 7900, 4

-- A longer column may be kept off the row's page, which then holds only a pointer.
local INLINE_BYTES, POINTER_BYTES = 255, 41

local function unit_bytes(column)
  return column.type.kind == "binary" and 1 or CHARACTER_BYTES
end

local function is_string(column)
  return column.type.kind == "text" or column.type.kind == "binary" or column.type.kind == "json"
end

---At most how many bytes a value takes; nil for a text or blob.
local function bytes_of(column)
  if is_string(column) then return column.type.length and column.type.length * unit_bytes(column) end
  return column.type.kind == "decimal" and column.type.precision // 2 + 2 or 8
end

local function retype(self, column, native_type)
  column.native_type, column.type = native_type, self:parse_type(native_type)
end

local function columns_of(relation, names)
  return list.map(names, function(name)
    return list.named(relation.columns, name)
  end)
end

---The strings of a key that are too long for it, and how many bytes each may have.
local function too_long(columns)
  local long, room = list.filter(columns, is_string), KEY_BYTES
  room = room - list.sum(columns, function(column)
    return not is_string(column) and bytes_of(column) or 0
  end)
  table.sort(long, function(a, b)
    return (bytes_of(a) or math.huge) < (bytes_of(b) or math.huge)
  end)
  while long[1] and (bytes_of(long[1]) or math.huge) <= room // #long do
    room = room - bytes_of(table.remove(long, 1))
  end
  return long, long[1] and room // #long
end

---Gives a key's strings a length that the key has room for, if their values allow that. They share the room
---equally or, if one needs more, what is left over.
local function fit_key(self, columns, planner)
  local long, share = too_long(columns)
  local function needed(column)
    return math.max(planner:measure(column).length or 0, 1) * unit_bytes(column)
  end
  local spare = long[1] and share - math.ceil(list.sum(long, needed) / #long)
  if spare and spare < 0 then return false end
  local uneven = list.find(long, function(column)
    return needed(column) > share
  end)
  for _, column in ipairs(long) do
    local bytes = math.min(uneven and needed(column) + spare or share, bytes_of(column) or KEY_BYTES)
    local template = column.type.kind == "binary" and "varbinary(%d)" or "varchar(%d)"
    retype(self, column, template:format(bytes // unit_bytes(column)))
    column.shortened = true
  end
  return true
end

local function fit_keys(self, relation, planner)
  local key, keyed = relation.primary_key, {}
  local function fit(names)
    local columns = columns_of(relation, names)
    for _, column in ipairs(columns) do
      keyed[column] = true
    end
    return fit_key(self, columns, planner)
  end
  if key and not fit(key.columns) then
    planner:omit(
      "primary key",
      planner.source:label(relation.source),
      "its values are longer than a key may be",
      planner.source:primary_key_definition(relation.source)
    )
    relation.primary_key = nil
    table.insert(relation.indexes, {
      unique = true,
      definition = self:quote_names(key.columns),
      parts = list.map(key.columns, function(name)
        return { column = name }
      end),
    })
  end
  for _, index in ipairs(relation.indexes) do
    if index.unique then fit(list.pluck(index.parts, "column")) end
  end
  for _, foreign_key in ipairs(relation.foreign_keys) do
    fit(foreign_key.columns)
  end
  for _, column in ipairs(relation.columns) do
    local label = column.shortened and planner:part_label(relation.source, column) .. " " .. column.native_type
    if label then planner:note_for("to be part of a key, these get a greatest length", label) end
  end
  return keyed
end

local function in_row(column)
  return (bytes_of(column) or 10) + 2
end

local function in_page(column)
  local bytes = bytes_of(column)
  return bytes and bytes <= INLINE_BYTES and bytes + 1 or POINTER_BYTES
end

local function fit_row(self, relation, keyed, planner)
  for _, limit in ipairs { { in_row, ROW_BYTES }, { in_page, PAGE_ROW_BYTES } } do
    local size, most = table.unpack(limit)
    while list.sum(relation.columns, size) > most do
      local largest
      for _, column in ipairs(relation.columns) do
        local movable = is_string(column)
          and column.type.length
          and not keyed[column]
          and size(column) > POINTER_BYTES
        if movable and (not largest or size(column) > size(largest)) then largest = column end
      end
      relation.oversized = not largest or nil
      if not largest then break end
      retype(self, largest, largest.type.kind == "binary" and "blob" or "text")
      planner:note_for(
        "to fit the limit on a row's size, these lose their greatest length",
        planner:part_label(relation.source, largest)
      )
    end
  end
end

---The end of a foreign key that must take the other's type, and that other. InnoDB compares their stored
---bytes.
local function unequal_ends(child, parent)
  local own, theirs = child.type, parent.type
  if own.kind == "integer" and theirs.kind == "integer" then
    if own.bits < theirs.bits then return child, parent end
    return own.bits > theirs.bits and parent, child
  end
  -- The parent's type holds every value that refers to it.
  local comparable = theirs.kind == "decimal" and (own.kind == "decimal" or own.kind == "integer")
    or theirs.kind == "datetime" and own.kind == "datetime"
  return comparable and not child.linked and child.native_type ~= parent.native_type and child, parent
end

local function match_links(self, tables)
  local changed = false
  for _, relation in ipairs(tables) do
    for _, key in ipairs(relation.foreign_keys) do
      for i, child in ipairs(columns_of(relation, key.columns)) do
        local changing, model = unequal_ends(child, (list.named(key.parent.table.columns, key.parent.columns[i])))
        if changing and not changing.table.existed and not changing.source.cast then
          changed, changing.linked = true, true
          retype(self, changing, model.native_type)
        end
      end
    end
  end
  return changed and match_links(self, tables)
end

local function adapt_identities(self, relation, planner)
  local numbered
  for _, column in ipairs(relation.columns) do
    local reason = column.identity
      and (
        numbered and "a table may have only one such column"
        or column.type.kind ~= "integer" and not column.like and "it is not an integer"
        or (column.identity.step or 1) < 0 and "it counts down"
      )
    if reason then self:omit_identity(column, planner, reason) end
    if column.identity and (column.identity.step or 1) ~= 1 then
      planner:omit(
        "step",
        planner:part_label(relation.source, column),
        "AUTO_INCREMENT counts in ones",
        "INCREMENT BY " .. column.identity.step
      )
    end
    numbered = numbered or column.identity
  end
end

local function adapt_collations(self, relation, planner)
  for _, column in ipairs(self.collations and relation.columns or {}) do
    if column.collation and not self.collations[column.collation] then
      -- Any other that ignores case might take two of the source's keys for one.
      planner:note_for(
        ("the target lacks the collation %s, so these compare exactly"):format(column.collation),
        planner:part_label(relation.source, column)
      )
      column.collation, column.charset, column.case_insensitive = self:exact_collation(), "utf8mb4", nil
    end
  end
end

local function adapt_comments(self, relation, planner)
  for _, owner in ipairs(list.extend({ relation }, relation.columns)) do
    if owner.comment ~= self:kept_comment(owner) then
      planner:omit(
        "comment",
        planner:part_label(relation.source, owner ~= relation and owner.source or {}),
        "only part of it is kept: it is too long, or has a character beyond U+FFFF",
        "COMMENT " .. self:quote_text(owner.comment)
      )
    end
  end
end

function MySQL:adapt(tables, planner)
  self:weigh(tables, planner)
  if not planner.like then match_links(self, tables) end
  for _, relation in ipairs(tables) do
    adapt_identities(self, relation, planner)
    adapt_collations(self, relation, planner)
    adapt_comments(self, relation, planner)
    self:adapt_engine(relation, planner)
    if not planner.like then fit_row(self, relation, fit_keys(self, relation, planner), planner) end
    -- The source may have been lenient. MySQL wants a privilege for the setting, so there it is a last
    -- resort.
    relation.oversized = relation.oversized
      or planner.like and self.flavor == "mariadb" and list.sum(relation.columns, in_page) > PAGE_ROW_BYTES
    if
      relation.partitioning
      and list.find(relation.columns, function(column)
        return column.name:lower() ~= column.source.name:lower()
      end)
    then
      planner:omit(
        "partitioning",
        planner.source:label(relation.source),
        "its columns are renamed",
        relation.partitioning
      )
      relation.partitioning = nil
    end
  end
end

---A unique index that only leaves out rows with a NULL in its key takes the same rows as a whole one.
local function drop_null_filter(self, index)
  local tests, count = {}, 0
  for _, name in ipairs(list.pluck(index.parts, "column")) do
    tests[self:quote_name(name) .. " IS NOT NULL"] = true
  end
  for test in (index.where .. " AND "):gmatch "(.-) AND " do
    if not tests[test] then return end
    count = count + 1
  end
  index.where, index.nulls_equal = nil, count < #index.parts and index.nulls_equal or nil
end

local OWN_METHODS = list.set "fulltext spatial"

function MySQL:adapt_index(index, relation, planner)
  local name = planner:part_label(relation.source, index)
  if index.name and index.name:upper() == "PRIMARY" then index.rename = "primary_index" end
  if index.where then drop_null_filter(self, index) end
  if self.flavor == "mariadb" and list.find(index.parts, function(part)
    return part.expression
  end) then
    return "MariaDB has no indexes on expressions"
  elseif planner.like or OWN_METHODS[index.method or ""] and not index.where then
    return nil
  elseif index.method == "hash" then
    index.method = nil
  elseif index.where and index.unique then
    return "there are no partial indexes here, and a whole one would refuse more rows"
  end
  if index.where then planner:note_for("these partial indexes become whole ones", name) end
  index.where, index.include = nil, nil
  local long, share = too_long(columns_of(relation, list.pluck(index.parts, "column")))
  if index.unique and long[1] then
    return self.flavor == "mysql" and "its values are longer than a key may be" or nil
  end
  for _, part in ipairs(index.parts) do
    local column = part.column and list.named(long, part.column)
    part.prefix = column and math.min(255, share // unit_bytes(column)) or nil
  end
  return Base.adapt_index(self, index)
end

function MySQL:adapt_check(check)
  return self.flavor == "mariadb" and Base.adapt_check(self, check) or nil
end

function MySQL:adapt_foreign_key(key, relation, planner)
  if key.on_delete == "SET DEFAULT" or key.on_update == "SET DEFAULT" then return "InnoDB has no SET DEFAULT" end
  -- InnoDB refuses such a key; the source refuses the change that would set it off.
  local required = list.find(columns_of(relation, key.columns), function(column)
    return not column.nullable
  end)
  for _, event in ipairs(required and { "on_delete", "on_update" } or {}) do
    key[event] = key[event] == "SET NULL" and "RESTRICT" or key[event]
  end
  if key.deferrable or key.match_full then
    planner:note_for(
      "these foreign keys are checked at once and as MATCH SIMPLE",
      planner:part_label(relation.source, key)
    )
  end
  key.deferrable, key.match_full = nil, nil
end

return MySQL
