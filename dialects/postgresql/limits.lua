-- Fitting new tables, and the objects that the target has already, to what PostgreSQL allows.
local Base = require "migrate.dialect"
local list = require "migrate.list"

local PostgreSQL = {}

-- A B-tree entry has room for about 2,700 bytes.
PostgreSQL.indexed_characters = 600

local function adapt_identity(self, column, planner)
  if not list.set "smallint integer bigint"[column.native_type:lower()] then
    return self:omit_identity(
      column,
      planner,
      ("a column of type %s cannot be an identity"):format(column.native_type)
    )
  end
  local own = (column.native or {}).sequence
  column.nullable = false
  column.identity.name = planner:claim(
    column.table.schema,
    own and planner.options.names == "keep" and not column.table.source.rename and own.name
      or ("%s_%s_seq"):format(column.table.name, column.name)
  )
end

local function place_partition(partition, relation, source, planner)
  local schema = (partition.schema == source.schema or planner.options.target_schema) and relation.schema
    or partition.schema
  return list.merge(partition, { schema = schema, name = planner:claim(schema, partition.name) })
end

local function adapt_partitions(self, relation, planner)
  local source = relation.source
  if
    source.narrowed
    or list.find(relation.columns, function(column)
      return column.name ~= column.source.name
    end)
  then
    planner:omit(
      "partitioning",
      planner.source:label(source),
      "its columns are renamed or left out",
      source.partitioning
    )
    relation.partitioning = nil
    return
  end
  local renamed = { [self:qualify(source)] = relation }
  relation.partitions = list.map((relation.native or {}).partitions or {}, function(partition)
    local placed = place_partition(partition, relation, source, planner)
    placed.parent, renamed[self:qualify(partition)] = renamed[self:qualify(partition.parent)], placed
    return placed
  end)
end

-- Partitions are matched by their bounds, as their names may differ.
function PostgreSQL:missing_partitions(relation, source, planner)
  if not (planner.like and source.partitioning and relation.partitioning == source.partitioning) then return {} end
  local function slot(parent, partition)
    return list.words(self:qualify(parent), partition.bound, partition.key)
  end
  local unmatched, placed = {}, { [self:qualify(source)] = relation }
  for _, partition in ipairs(relation.native.partitions or {}) do
    unmatched[slot(partition.parent, partition)] = partition
  end
  local missing = list.map(source.native.partitions or {}, function(partition)
    local parent = placed[self:qualify(partition.parent)]
    local found = unmatched[slot(parent, partition)]
    local own = found or place_partition(partition, relation, source, planner)
    placed[self:qualify(partition)], unmatched[slot(parent, partition)] = own, nil
    if found then return nil end
    local schema = not planner:find({ name = own.schema }, { schema = true }) and self:create_schema(own.schema)
    return { name = self:label(own), sql = list.extend(schema or {}, { self:create_partition(own, parent) }) }
  end)
  return next(unmatched) and {} or missing
end

---Each enum column has a type of its own, and a foreign key cannot link two such.
local function unlink_enums(self, relation, planner)
  for _, key in ipairs(relation.foreign_keys) do
    for i, name in ipairs(key.columns) do
      local ends =
        { list.named(relation.columns, name), (list.named(key.parent.table.columns, key.parent.columns[i])) }
      for _, column in ipairs(ends) do
        if column.type.kind == "enum" and not column.like and not column.table.existed then
          column.native_type, column.type, column.own_enum = "text", self:parse_type "text", nil
          planner:note_for(
            "an enum in a foreign key is kept as its text",
            planner:part_label(column.table.source, column)
          )
        end
      end
    end
  end
end

local function compare_money(self, column, planner)
  local source, name = planner.source, column.source.native_type
  if source.money_scale == self.money_scale then return end
  if source.local_types[name] or source:base_name(column.source):find "^money" then
    planner:note_for(
      ("money keeps its count of coins, which the target's lc_monetary shows with %d decimals, not %d"):format(
        self.money_scale,
        source.money_scale
      ),
      planner:part_label(column.table.source, column)
    )
  end
end

function PostgreSQL:adapt(tables, planner)
  for _, relation in ipairs(tables) do
    for _, column in ipairs(relation.columns) do
      if column.identity then adapt_identity(self, column, planner) end
      if column.like and self.server then compare_money(self, column, planner) end
      if
        column.collation
        and self.collations
        and not self.collations[column.collation]
        and not column.collation:find '^[^"]*%.'
      then
        planner:note_for(
          "the target lacks the collation " .. column.collation,
          planner:part_label(relation.source, column)
        )
        column.collation = nil
      end
    end
    unlink_enums(self, relation, planner)
    if relation.partitioning then adapt_partitions(self, relation, planner) end
    for _, parent in ipairs((relation.native or {}).parents or {}) do
      local found = planner:translation().find_relation(parent.schema, parent.name)
      relation.parents = list.extend(relation.parents or {}, { found and found.target })
    end
  end
end

function PostgreSQL:adapt_index(index, relation, planner)
  if planner.like then return nil end
  for _, part in ipairs(index.parts) do
    -- These types have no order.
    local native_type = part.column and list.named(relation.columns, part.column).native_type
    if native_type == "json" or native_type == "xml" then
      local text = ("CAST(%s AS text)"):format(self:quote_name(part.column))
      part.expression = part.prefix and ("substr(%s, 1, %d)"):format(text, part.prefix) or text
      part.column, part.prefix = nil, nil
    end
  end
  self:spell_out_prefixes(index, self.indexed_characters, relation)
  if index.method == "fulltext" then
    local text = list.join(index.parts, " || ' ' || ", function(part)
      return ("coalesce(%s, '')"):format(part.expression or self:quote_name(part.column))
    end)
    index.method, index.parts = "gin", { { expression = ("to_tsvector('simple', %s)"):format(text) } }
    planner:note_for(
      "full-text indexes are on to_tsvector('simple', ...), which queries must use",
      planner:part_label(relation.source, index)
    )
  elseif index.method == "spatial" then
    index.method = "gist"
    return not self.postgis and "the target has no PostGIS" or nil
  elseif index.method then
    return Base.adapt_index(self, index)
  end
end

function PostgreSQL:check_type(connection, native_type)
  connection:describe(("SELECT CAST(NULL AS %s\n)"):format(native_type))
end

function PostgreSQL:renew(object, planner)
  if not object.early or object.definition:find "^CREATE OR REPLACE" then return object.statements end
  local enum = list.find(list.keys(planner.source.user_types), function(name)
    local type = planner.source.user_types[name]
    return object.kind == "type" and type.labels and type.schema == object.schema and type.name == object.name
  end)
  local labels = enum and planner.source.user_types[enum].labels
  return labels
    and list.map(labels, function(label, i)
      return list.words(
        "ALTER TYPE",
        enum,
        "ADD VALUE IF NOT EXISTS",
        self:quote_text(label),
        i > 1 and "AFTER " .. self:quote_text(labels[i - 1])
      )
    end)
end

function PostgreSQL:adapt_foreign_key(key)
  if key.on_delete_columns then
    key.on_delete = ("%s (%s)"):format(key.on_delete, self:quote_names(key.on_delete_columns))
  end
end

return PostgreSQL
