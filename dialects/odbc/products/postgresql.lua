-- PostgreSQL. Its driver invents sizes for unlimited types, and turns infinite dates into real ones.
local catalog = require "dialects.odbc.catalog"
local list = require "migrate.list"
local native = require "dialects.odbc.products.native"

local PostgreSQL = {
  native_name = "postgresql",
  names_suffice = true,
  -- Or the driver would hold each whole result in memory.
  settings = "UseDeclareFetch=1;Fetch=2048;",
  snapshot_statements = { "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY" },
}

function PostgreSQL:types_query(relation)
  return ([[SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum]]):format(
    self:quote_text(self:qualify(relation))
  )
end

local PARTITIONING = [[SELECT nspname AS schema, relname AS name, relispartition::int AS is_partition
  FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'p' OR relispartition]]

-- Partitions are read through their parent. The heirs of any other table are read on their own.
function PostgreSQL:list(connection)
  self.partitioned = {}
  local partitions = {}
  for _, row in ipairs(connection:execute(PARTITIONING)) do
    (row.is_partition == "1" and partitions or self.partitioned)[self:qualify(row)] = true
  end
  return list.filter(catalog.list(self, connection), function(listed)
    return not partitions[self:qualify(listed)]
  end)
end

function PostgreSQL:from(relation)
  if relation.select then return self.native:from(relation) end
  return (self.partitioned[self:qualify(relation)] and "" or "ONLY ") .. self:qualify(relation)
end

function PostgreSQL:read_expression(column)
  local value, kind = self:value_of(column), column.type.kind
  return (kind == "binary" or kind == "integer") and value
    or kind == "float" and value .. "::float8" -- the text of a real would be rounded twice
    or kind == "geometry" and value .. "::bytea"
    or self.native:wire(column) and value .. "::text"
    or self.native:read_expression(column)
end

return native(PostgreSQL)
