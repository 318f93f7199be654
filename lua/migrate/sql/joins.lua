-- Reads FROM clauses into the reader's scope.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local names = require "migrate.sql.names"
local Scope = require "migrate.sql.scope"
local tree = require "migrate.sql.tree"

local joins = {}

---The columns of a query under the names that a list after its alias gives them.
function joins.renamed(reader, columns, tokens)
  return list.map(columns, function(column, i)
    return tokens and tokens[i] and list.merge(column, { name = reader:name_of(tokens[i]) }) or column
  end)
end

local function derived_item(reader, scope, syntax, name)
  local query = reader:within(scope, reader.query, syntax)
  return { op = "derived", query = query, ref = Scope.query_range(name, query.columns) }
end

local function table_item(reader, syntax)
  local token, schema = syntax[#syntax], syntax[#syntax - 1]
  local defined = not schema and reader.scope:table(reader, token)
  if defined then
    defined.uses = defined.uses + 1
    local columns = defined.columns or tree.refuse "a WITH query uses itself before it has any rows"
    local range = Scope.query_range(defined.name, columns)
    range.definition = defined
    return { op = "table", ref = range }
  end
  local context, name = reader.context, reader:name_of(token)
  local relation = context.find_relation(names.schema(context, schema and reader:name_of(schema)), name)
  if not relation then tree.refuse("it uses %s, which is not carried", name) end
  local query = reader:table_query(relation, syntax)
  if query then return derived_item(reader, Scope.new(), query, relation.name) end
  return { op = "table", ref = Scope.relation_range(reader, relation) }
end

---@return table item
---@return Entry[] entries
local function read_item(reader, syntax, lateral)
  if syntax.tag == "joins" then return joins.read(reader, syntax) end
  local item
  if syntax.tag == "table" then
    item = table_item(reader, syntax)
  elseif syntax.tag == "derived" then
    lateral = lateral or syntax.lateral
    item = derived_item(reader, lateral and reader.scope or reader.scope.parent, syntax.query, "derived")
    item.lateral = lateral
  else
    tree.refuse("it reads from the function %s", syntax[1].name.value)
  end
  local range = item.ref
  if syntax.alias then
    range.name, range.schema = reader:name_of(syntax.alias), nil
  end
  range.entries = joins.renamed(reader, range.entries, syntax.columns)
  table.insert(reader.scope.ranges, range)
  return item, range.entries
end

---Notes that any column of an item may be NULL.
function joins.make_optional(item)
  if item.op ~= "join" then
    item.ref.optional = true
    return
  end
  joins.make_optional(item.left)
  joins.make_optional(item.right)
end

---The condition of a join by names, and the columns that it leaves.
local function join_by_names(reader, kind, tokens, left, right)
  local source, tests, entries, used = reader.context.source, {}, {}, {}
  for i, token in ipairs(tokens) do
    local a, b = names.find(left, token, source), names.find(right, token, source)
    if not a or not b then tree.refuse("it joins by %s, which is not a known column", token.value) end
    local first, second = Scope.node_of(a), Scope.node_of(b)
    tests[i] = reader:compare("=", first, second)
    if kind == "FULL" then
      local both, type = reader:unify { first, second }
      first = tree.op("coalesce", type, both[1], both[2])
    end
    entries[i] = { name = a.name, node = kind == "RIGHT" and second or first }
    used[a], used[b] = entries[i], entries[i]
  end
  local function unused(entry)
    return not used[entry]
  end
  local function shared(entry)
    return used[entry] or entry
  end
  local merged = reader.flat_precedence and list.map(left, shared)
    or list.extend(entries, list.filter(left, unused))
  return #tests > 0 and build.chain("and", tests) or nil, list.extend(merged, list.filter(right, unused))
end

local function shared_names(reader, left, right)
  local tokens = list.map(left, function(entry)
    return { kind = "name", value = entry.name }
  end)
  return list.filter(tokens, function(token)
    return names.find(right, token, reader.context.source)
  end)
end

local function read_join(reader, syntax, left, left_entries)
  local scope = reader.scope
  local outer_entries = scope.entries
  scope.entries = list.extend(list.merge(left_entries), outer_entries)
  local right, right_entries = read_item(reader, syntax[1], syntax.apply ~= nil)
  local join = { op = "join", kind = syntax.kind or syntax.apply == "OUTER" and "LEFT" or "INNER" }
  local tokens = syntax.using or syntax.natural and shared_names(reader, left_entries, right_entries) or {}
  local entries
  join.left, join.right = left, right
  join.on, entries = join_by_names(reader, join.kind, tokens, left_entries, right_entries)
  scope.entries = list.extend(list.merge(entries), outer_entries)
  if syntax.on then join.on = reader:condition(reader:read(syntax.on)) end
  scope.entries = outer_entries
  if join.kind == "LEFT" or join.kind == "FULL" then joins.make_optional(right) end
  if join.kind == "RIGHT" or join.kind == "FULL" then joins.make_optional(left) end
  return join, entries
end

---@param reader Reader
---@param syntax Syntax
---@return table item
---@return Entry[] entries
function joins.read(reader, syntax)
  local item, entries = read_item(reader, syntax[1])
  local position = 2
  while syntax[position] do
    local join = syntax[position]
    position = position + 1
    if join.comma and not reader.flat_precedence then
      join = { { tag = "joins", join[1] } }
      while syntax[position] and not syntax[position].comma do
        table.insert(join[1], syntax[position])
        position = position + 1
      end
    end
    item, entries = read_join(reader, join, item, entries)
  end
  return item, entries
end

return joins
