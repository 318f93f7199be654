-- SQLite as a target: its DDL. Constraints cannot be added to a table, so all are there from the start.
local Base = require "migrate.dialect"
local list = require "migrate.list"

local SQLite = {}

local function rowid_column(relation)
  local key = relation.primary_key
  local column = key and #key.columns == 1 and list.named(relation.columns, key.columns[1])
  return column and column.type.kind == "integer" and (not column.like or column.identity) and column
end

function SQLite:adapt(tables, planner)
  for _, relation in ipairs(tables) do
    local rowid = rowid_column(relation)
    if rowid then rowid.native_type = "INTEGER" end
    relation.autoincrement = rowid
      and rowid.identity
      and (not planner.like or (relation.native or {}).autoincrement)
    relation.hooked = planner.job.hooks.schema ~= nil
    for _, column in ipairs(relation.columns) do
      if column.identity and column ~= rowid then
        self:omit_identity(column, planner, "SQLite numbers only a primary key of one integer column")
      elseif column.identity and (column.identity.step or 1) ~= 1 then
        planner:omit(
          "step",
          planner:part_label(relation.source, column),
          "SQLite counts in ones",
          "INCREMENT BY " .. column.identity.step
        )
      end
    end
  end
end

function SQLite:adapt_index(index, relation)
  self:spell_out_prefixes(index, math.maxinteger, relation)
  index.include, index.method = nil, index.method ~= "hash" and index.method or nil
  return Base.adapt_index(self, index)
end

function SQLite:adapt_check(check)
  return check.unvalidated and "the source's rows need not meet it, and SQLite would check them all" or nil
end

-- A key whose parent is not unique would make every later change to the table fail.
function SQLite:adapt_foreign_key(key, _, planner)
  local parent, wanted = key.parent.table, table.concat(list.keys(list.set(key.parent.columns)), "\0")
  local keys = list.map(parent.indexes, function(index)
    return index.unique and not index.where and list.pluck(index.parts, "column")
  end)
  key.match_full = nil
  return not planner.like
      and not list.find(list.extend(keys, { (parent.primary_key or {}).columns }), function(names)
        return table.concat(list.keys(list.set(names)), "\0") == wanted
      end)
      and "its parent's columns are not unique"
    or nil
end

---A comment that stays in the table's stored text.
local function remark(text)
  return text and "/* " .. text:gsub("%*/", "* /"):gsub("%z", " ") .. " */"
end

function SQLite:column_definition(column, relation)
  local labels = column.source.type.kind == "enum" and not column.source.cast and column.source.type.labels
  local declared = column.native and list.merge(column, { nullable = column.native.nullable }) or column
  return list.words(
    Base.column_definition(self, declared, relation),
    labels and ("CHECK (%s IN (%s))"):format(self:quote_name(column.name), self:quote_texts(labels)),
    remark(column.comment)
  )
end

function SQLite:primary_key_definition(relation)
  return ("PRIMARY KEY (%s%s)"):format(
    self:quote_names(relation.primary_key.columns),
    relation.autoincrement and " AUTOINCREMENT" or ""
  )
end

function SQLite:table_elements(relation)
  return list.extend(
    Base.table_elements(self, relation),
    list.map(relation.checks, function(check)
      return self:check_definition(check)
    end),
    list.map(relation.foreign_keys, function(key)
      return self:foreign_key_definition(key)
    end)
  )
end

---Whether the source's own text defines the table, which keeps all that the neutral schema has no word for.
local function is_verbatim(relation)
  local source = relation.source
  return (relation.native or {}).body
    and not relation.hooked
    and not source.narrowed
    and #relation.checks == #source.checks
    and #relation.foreign_keys == #source.foreign_keys
    and not list.find(relation.columns, function(column)
      return not column.like
        or column.name ~= column.source.name
        or not column.default ~= not column.source.default
        or not column.generated ~= not column.source.generated
    end)
    and not list.find(relation.foreign_keys, function(key)
      return (key.parent.table.final_name or key.parent.table.name) ~= key.source.parent.name
    end)
end

function SQLite:create_table(relation)
  local native, name = relation.native or {}, self:qualify(relation)
  if native.virtual then return { ("CREATE VIRTUAL TABLE %s %s"):format(name, native.virtual) } end
  if is_verbatim(relation) then return { ("CREATE TABLE %s %s"):format(name, native.body) } end
  local strict = native.strict
    and not list.find(relation.columns, function(column)
      return not column.like
    end)
  return {
    ("CREATE TABLE %s (%s\n    %s\n)"):format(
      name,
      relation.comment and " " .. remark(relation.comment) or "",
      table.concat(self:table_elements(relation), ",\n    ")
    )
      .. (native.without_rowid and relation.primary_key and " WITHOUT ROWID" .. (strict and "," or "") or "")
      .. (strict and " STRICT" or ""),
  }
end

local function later_indexes(relation)
  return list.filter(relation.indexes, function(index)
    return not (index.constraint and is_verbatim(relation))
  end)
end

-- An index cannot be renamed, so those of a table that replaces another are built in the swap.
function SQLite:index_steps(relation)
  return list.map(relation.final_name and {} or later_indexes(relation), function(index)
    return self:part_step("index", relation, index, self:create_index(index, relation))
  end)
end

function SQLite:swap(relations)
  local statements = Base.swap(self, relations)
  for _, relation in ipairs(relations) do
    list.extend(
      statements,
      list.map(later_indexes(relation), function(index)
        return self:create_index(list.merge(index, { name = index.final_name }), { name = relation.final_name })
      end)
    )
  end
  return statements
end

function SQLite:foreign_key_steps(relation)
  return {},
    list.map(relation.foreign_keys, function(key)
      return not key.unvalidated and self:orphan_step(key, relation)
    end)
end

function SQLite:set_counter(column, relation)
  local name, last = self:quote_text(relation.name), math.tointeger(column.identity.next)
  if not last or not (relation.autoincrement or relation.existed and relation.native.autoincrement) then
    return {}
  end
  return {
    ("UPDATE sqlite_sequence SET seq = max(seq, %d) WHERE name = %s"):format(last - 1, name),
    ("INSERT INTO sqlite_sequence SELECT %s, %d WHERE changes() = 0"):format(name, math.max(0, last - 1)),
  }
end

-- As in MySQL: only if the row changes, and the statement does not change the column itself.
local ON_UPDATE = [[
CREATE TRIGGER %s AFTER UPDATE ON %s
WHEN (%s) IS NOT (%s)
BEGIN
    UPDATE %s SET %s WHERE _rowid_ = NEW._rowid_ AND (%s);
END]]

function SQLite:finishing_steps(relation)
  local stamped = list.filter(relation.columns, function(column)
    return column.on_update_now
  end)
  if #stamped == 0 then return {} end
  local function each(columns, separator, template)
    return list.join(columns, separator, function(column)
      local now = (column.source.type.precision or 0) > 0 and "strftime('%Y-%m-%d %H:%M:%f000', 'now')"
        or "CURRENT_TIMESTAMP"
      return (template:gsub("[$@]", { ["$"] = self:quote_name(column.name), ["@"] = now }))
    end)
  end
  local name = self:qualify(relation)
  return {
    self:part_step(
      "trigger",
      relation,
      { name = "on_update" },
      ON_UPDATE:format(
        self:quote_name(relation.name .. "_on_update"),
        name,
        each(relation.columns, ", ", "NEW.$"),
        each(relation.columns, ", ", "OLD.$"),
        name,
        each(stamped, ", ", "$ = CASE WHEN NEW.$ IS OLD.$ THEN @ ELSE $ END"),
        each(stamped, " OR ", "NEW.$ IS OLD.$")
      )
    ),
  }
end

-- Its planner does well without statistics, and they would be one more table.
function SQLite:analyze()
  return {}
end

return SQLite
