-- Who owns and may use the objects. Accounts differ between servers, so this is listed and never recreated.
local list = require "migrate.list"

local access = {}

-- The rights that an object does not have by default. Those of the account that reads are no part of the
-- application, and a routine's default is that anybody may run it.
local RIGHTS = [[
WITH guarded (oid, kind, name, part, owner, acl) AS (
  SELECT oid, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass::text, '', relowner, relacl
  FROM pg_class WHERE relacl IS NOT NULL AND (relkind = 'S' OR oid = ANY ($))
  UNION ALL SELECT c.oid, 'TABLE', c.oid::regclass::text, format(' (%I)', attname), relowner, attacl
  FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
  WHERE attrelid = ANY ($) AND attacl IS NOT NULL AND NOT attisdropped
  UNION ALL SELECT oid, 'ROUTINE', oid::regprocedure::text, '', proowner, proacl FROM pg_proc
  WHERE oid >= 16384 AND proacl IS NOT NULL),
own AS (SELECT * FROM guarded WHERE NOT EXISTS (SELECT FROM pg_depend WHERE objid = oid AND deptype = 'e'))
SELECT oid, kind, name, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role,
  format('GRANT %s ON %s %s TO', string_agg(DISTINCT privilege_type || part, ', '), kind, name) AS head,
  CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END AS tail
FROM own, aclexplode(acl)
WHERE grantee <> owner AND pg_get_userbyid(grantee) <> current_user AND (kind, grantee) <> ('ROUTINE', 0)
GROUP BY oid, kind, name, grantee, is_grantable
UNION ALL SELECT oid, kind, name, 'PUBLIC', format('REVOKE EXECUTE ON ROUTINE %s FROM', name), NULL
FROM own WHERE kind = 'ROUTINE' AND NOT EXISTS (SELECT FROM aclexplode(acl) WHERE grantee = 0)
ORDER BY 3, 5]]

-- One owner of everything is the usual thing, and the account that writes takes its place.
local OWNERS = [[
SELECT relowner::regrole AS role, format('ALTER TABLE %s OWNER TO', oid::regclass) AS head FROM pg_class
WHERE oid = ANY ($) AND (SELECT count(DISTINCT relowner) FROM pg_class WHERE oid = ANY ($)) > 1 ORDER BY 2]]

---One object for each role, with its rows' statements.
local function by_role(dialect, kind, rows)
  local statements = {}
  for _, row in ipairs(rows) do
    list.add_under(statements, row.role, row.head .. " " .. row.role .. (row.tail or ""))
  end
  return dialect:account_objects(kind, statements)
end

---@param dialect Dialect
---@param connection Connection
---@param oids string[] of the selected relations
---@param needed table<string, true> empty if all sequences and routines are selected
---@return NativeObject[]
function access.read(dialect, connection, oids, needed)
  local rights, owners = table.unpack(dialect:catalog_rows(connection, { RIGHTS, OWNERS }, oids))
  local selected = list.filter(rights, function(row)
    return not next(needed) or needed[row.oid]
  end)
  return list.extend(by_role(dialect, "privileges", selected), by_role(dialect, "ownership", owners))
end

return access
