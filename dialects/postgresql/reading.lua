-- PostgreSQL as a source: its snapshot, its pages, and its domains for those who have none.
local Base = require "migrate.dialect"
local core = require "migrate.core"
local list = require "migrate.list"
local tokens = require "migrate.sql.tokens"

local PostgreSQL = {}

local BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

-- Below this size it is cheap to look at every row's place.
local FEW_BLOCKS = 1024

local SAMPLED_BLOCKS_PER_PAGE = 100

-- The server has room for only so many locks.
local LOCKED_AT_ONCE = 32

---Has further readers see an exported snapshot.
---@param name string
---@param readers Connection[]
function PostgreSQL:import_snapshot(name, readers)
  core.parallel(#readers, function(i)
    readers[i]:execute { BEGIN, "SET TRANSACTION SNAPSHOT " .. self:quote_text(name), "SAVEPOINT unlocked" }
    self:limit_locks(readers[i], LOCKED_AT_ONCE)
  end)
end

function PostgreSQL:snapshot(connection, tables, count)
  -- TRUNCATE and some ALTERs do not respect snapshots, so the tables are locked against them first.
  self.unlocked = #tables > tonumber(self.server.locks) / 2
  local names = list.join(self.unlocked and {} or tables, ", ", function(listed)
    return listed.lockable and self:qualify(listed)
  end)
  local taken = connection:execute(
    list.extend(
      { BEGIN },
      names ~= "" and { "LOCK " .. names .. " IN ACCESS SHARE MODE" } or nil,
      { "SELECT pg_export_snapshot(), txid_current_snapshot()", "SAVEPOINT unlocked" }
    )
  )[1]
  local others = self:connect_more("read", count - 1)
  self:import_snapshot(taken[1], others)
  self.transactions = taken[2]
  self:limit_locks(connection, LOCKED_AT_ONCE)
  return list.extend({ connection }, others)
end

-- While no transaction of the whole server ends, no table changes.
function PostgreSQL:change_token()
  return self.transactions and self.identity .. " " .. self.transactions
end

function PostgreSQL:from(relation)
  local only = not relation.select and not relation.partitioning
  local sample = relation.sampled_percent and ("TABLESAMPLE SYSTEM (%g)"):format(relation.sampled_percent)
  return list.words(only and "ONLY", Base.from(self, relation), sample)
end

function PostgreSQL:literal_expression(column)
  local value = self:value_of(column)
  return column.type.kind == "binary" and ("encode(%s, 'hex')"):format(value) or value .. "::text"
end

function PostgreSQL:literal(column, text)
  return column.type.kind == "binary" and ("'\\x%s'::bytea"):format(text) or self:quote_text(text)
end

local BLOCKS = [[
SELECT coalesce(max(blocks), 0) AS most, coalesce(sum(blocks), 0) AS total FROM (
  SELECT pg_relation_size(oid) / current_setting('block_size')::int AS blocks FROM pg_class
  WHERE oid = %s::regclass OR oid IN (SELECT relid FROM pg_partition_tree(%s))) AS leaves]]

-- By the rows' places, which needs no index and reads each block once. Servers before 14 cannot scan by them.
---Numbering all the keys would keep the other workers waiting for a sixth of the copy's time.
local function paging_by_sample(self, connection, relation, page_rows, blocks)
  local share = SAMPLED_BLOCKS_PER_PAGE * (relation.rows or 0) / page_rows / blocks
  if share == 0 or share > 0.5 then return Base.paging(self, connection, relation, page_rows) end
  local sample = list.merge(relation, { sampled_percent = share * 100 })
  return Base.paging(self, connection, sample, math.ceil(page_rows * share))
end

function PostgreSQL:paging(connection, relation, page_rows)
  if relation.select or relation.was_view then return Base.paging(self, connection, relation, page_rows) end
  local name = self:quote_text(self:qualify(relation))
  local size, bounds = connection:execute(BLOCKS:format(name, name))[1], {}
  local blocks, total = tonumber(size.most), tonumber(size.total)
  if relation.paged_by_key or self.version < 140000 then
    return paging_by_sample(self, connection, relation, page_rows, math.max(1, total))
  elseif total < FEW_BLOCKS then
    bounds = self:find_bounds(connection, relation, { { name = "ctid", type = { kind = "other" } } }, page_rows)
  else
    local step = math.max(1, math.ceil(blocks * page_rows / math.max(relation.rows or 0, total)))
    for block = step, blocks - 1, step do
      bounds[#bounds + 1] = { ("'(%d,0)'"):format(block) }
    end
  end
  return { key = { "ctid" }, bounds = bounds }
end

function PostgreSQL:measures(column, value)
  if column.type.kind ~= "decimal" then
    return ("max(length(%s)) AS length"):format(column.type.kind == "binary" and value or value .. "::text")
  end
  local template = [[max(length(trunc(abs($))::text)) FILTER (WHERE scale($) IS NOT NULL) AS whole_digits,
    max(scale($)) AS scale, bool_or($ IS NOT NULL AND scale($) IS NULL)::int AS nonfinite]]
  return (template:gsub("%$", { ["$"] = value }))
end

local function applied_to(self, expression, column)
  local pieces, from = {}, 1
  for _, token in ipairs(tokens.scan(expression, self) or {}) do
    if token.kind == "word" and token.value == "VALUE" then
      list.extend(pieces, { expression:sub(from, token.from - 1), self:quote_name(column.name) })
      from = token.to + 1
    end
  end
  return table.concat(pieces) .. expression:sub(from)
end

local function spell_out_domain(self, relation, column, name)
  local domain = self.user_types[name]
  if not domain or not domain.base then return end
  column.default = column.default or domain.default
  column.nullable = column.nullable and not domain.not_null
  for _, check in ipairs(domain.checks or {}) do
    table.insert(relation.checks, list.merge(check, { expression = applied_to(self, check.expression, column) }))
  end
  spell_out_domain(self, relation, column, domain.base)
end

function PostgreSQL:examine(_, tables, _, planner)
  if self.unlocked then
    planner:note "there are too many tables to lock, so none may be truncated or altered during the copy"
  end
  for _, relation in ipairs(not planner.like and tables or {}) do
    for _, column in ipairs(not relation.select and not relation.was_view and relation.columns or {}) do
      spell_out_domain(self, relation, column, column.native_type)
    end
    for _, key in ipairs(list.extend({ relation.primary_key }, relation.indexes)) do
      if (key.native or {}).deferrable then
        planner:note_for("these deferrable keys are checked at once", planner:part_label(relation, key))
      end
    end
    for _, parent in ipairs((relation.native or {}).parents or {}) do
      planner:omit(
        "inheritance",
        self:label(relation),
        "each table is copied with its own rows",
        self:alter(relation, "INHERIT " .. self:qualify(parent))
      )
    end
  end
  for _, view in ipairs(planner.schema.views) do
    if view.native.materialized and not planner.like then
      planner:note_for("a materialized view becomes a plain one", self:label(view))
    end
    local moved = planner.like and view.target and self:qualify(view.target) ~= self:qualify(view)
    for _, index in ipairs(moved and view.indexes or {}) do
      planner:omit("index", planner:part_label(view, index), "its view is moved or renamed", index.definition)
    end
  end
end

return PostgreSQL
