-- What follows the rows in PostgreSQL: counters, the triggers that stand in for ON UPDATE, and statistics.
local Base = require "migrate.dialect"
local core = require "migrate.core"
local list = require "migrate.list"

local PostgreSQL = {}

local ANALYZED_COLUMNS = 32

-- ANALYZE samples 300 rows for each unit of its target, which is 100 by default. A sampled row costs it about
-- as much as three that are loaded.
local ROWS_PER_UNIT, FULL_TARGET = 300, 100

---The target's sequence that a serial column owns.
---@param column Column
---@return Sequence?
function PostgreSQL:owned_sequence(column)
  local sequence = not column.identity and (column.native or {}).sequence
  return sequence and sequence.target
end

function PostgreSQL:set_sequence(sequence)
  local next, name = tonumber(sequence.next), self:quote_text(self:qualify(sequence))
  local spent = math.type(next) == "float" or next > (sequence.max or next) or next < (sequence.min or next)
  local value = spent and (sequence.step > 0 and sequence.max or sequence.min) or next
  -- One that was there before is never set back.
  return {
    ("SELECT setval(%s, %d, %s)%s"):format(
      name,
      value,
      spent,
      sequence.creates and ""
        or (" WHERE coalesce(pg_sequence_last_value(%s) %s %d, true)"):format(
          name,
          sequence.step > 0 and "<" or ">",
          value
        )
    ),
  }
end

function PostgreSQL:set_counter(column, relation)
  local identity, name = column.identity, self:quote_name(column.name)
  local sequence = identity.sequence and self:quote_text(self:qualify(identity.sequence))
    or ("pg_get_serial_sequence(%s, %s)"):format(
      self:quote_text(self:qualify(relation)),
      self:quote_text(column.name)
    )
  local step, furthest, last = identity.step or 1, "greatest", "max"
  if step < 0 then
    furthest, last = "least", "min"
  end
  -- Where the type has no further number, the sequence is left as used up.
  return {
    ([[SELECT setval(seqrelid, least(greatest(next, seqmin), seqmax)::bigint, next NOT BETWEEN seqmin AND seqmax)
  FROM pg_sequence, coalesce(%s(%s, (SELECT %s(%s) + %d.0 FROM %s)), seqstart) AS next
  WHERE seqrelid = %s::regclass]]):format(
      furthest,
      identity.next or "NULL",
      last,
      name,
      step,
      self:qualify(relation),
      sequence
    ),
  }
end

-- As in MySQL: only if the row changes, and the statement does not change the column itself.
local function on_update_step(self, relation, stamped)
  local stem, hash = relation.name:sub(1, 40):gsub("[\128-\255]", "_"), core.hash(relation.name)
  local routine = { schema = relation.schema, name = ("on_update_%s_%s"):format(stem, hash:sub(1, 8)) }
  local body = list.join(stamped, "", function(column)
    local name = self:quote_name(column.name)
    return ("  IF NEW.%s IS NOT DISTINCT FROM OLD.%s THEN NEW.%s := statement_timestamp(); END IF;\n"):format(
      name,
      name,
      name
    )
  end)
  local function row(which)
    return list.join(relation.columns, ", ", function(column)
      return not column.generated and which .. "." .. self:quote_name(column.name)
    end)
  end
  return self:part_step(
    "trigger",
    relation,
    { name = "on_update" },
    ("CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS %s"):format(
      self:qualify(routine),
      self:quote_text("BEGIN\n" .. body .. "  RETURN NEW;\nEND")
    ),
    (
      "CREATE TRIGGER on_update BEFORE UPDATE ON %s FOR EACH ROW\n  WHEN (record_image_ne(ROW(%s), ROW(%s)))\n  "
      .. "EXECUTE FUNCTION %s()"
    ):format(self:qualify(relation), row "OLD", row "NEW", self:qualify(routine))
  )
end

---A sequence whose next value the account could not read goes on after the rows that it has numbered.
local function estimated_counter_step(self, relation, column)
  local sequence = (column.native or {}).numbered_by
  if not sequence or sequence.next or not (sequence.target or {}).creates then return nil end
  local numbered = list.merge(column, { identity = { sequence = sequence.target, step = sequence.step } })
  return self:part_step("counter", relation, column, table.unpack(self:set_counter(numbered, relation)))
end

function PostgreSQL:finishing_steps(relation)
  local stamped = list.filter(relation.columns, function(column)
    return column.on_update_now
  end)
  return list.extend(
    { stamped[1] and on_update_step(self, relation, stamped) },
    list.map(relation.columns, function(column)
      local sequence = self:owned_sequence(column)
      return sequence
        and self:part_step(
          "sequence's owner",
          relation,
          column,
          ("ALTER SEQUENCE %s OWNED BY %s.%s"):format(
            self:qualify(sequence),
            self:qualify(relation),
            self:quote_name(column.name)
          )
        )
    end),
    list.map(relation.columns, function(column)
      return estimated_counter_step(self, relation, column)
    end),
    list.map(relation.parents or {}, function(parent)
      return self:part_step(
        "inheritance",
        relation,
        parent,
        self:alter(relation, "INHERIT " .. self:qualify(parent))
      )
    end)
  )
end

local function columns_to_analyze(relation)
  local keyed = list.extend({}, (relation.primary_key or {}).columns)
  for _, part in ipairs(list.extend({}, relation.indexes, relation.foreign_keys)) do
    list.extend(keyed, part.columns or list.pluck(part.parts, "column"))
  end
  keyed = list.set(keyed)
  return list.map(relation.columns, function(column, i)
    return (#relation.columns <= ANALYZED_COLUMNS or i <= ANALYZED_COLUMNS // 4 or keyed[column.name])
      and column.name
  end)
end

local function reduced_target(self, relation)
  local rows = (relation.source or {}).rows or 0
  local vacuumed = (self.server or {}).autovacuum == "on"
    and not relation.partitioning
    and not (relation.native or {}).options
  -- A tenth of a small table, and a growing sample of a larger one.
  local target = math.floor(math.max(2, math.min(10, rows / ROWS_PER_UNIT / 10), rows / 100000))
  return vacuumed and not relation.existed and rows > target * ROWS_PER_UNIT and target < FULL_TARGET and target
end

-- In full it can take longer than the load. So it takes a smaller sample of a table of middling size, and of
-- a wide one only the first columns and those of keys. With a list of columns the table still counts as
-- changed, so autovacuum does the rest.
function PostgreSQL:analyze(relation)
  local target = reduced_target(self, relation)
  if #relation.columns <= ANALYZED_COLUMNS and not target then return Base.analyze(self, relation) end
  local analyze = ("ANALYZE %s (%s)"):format(self:qualify(relation), self:quote_names(columns_to_analyze(relation)))
  return target and { "SET default_statistics_target = " .. target, analyze, "RESET default_statistics_target" }
    or { analyze }
end

return PostgreSQL
