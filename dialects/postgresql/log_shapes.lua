-- PostgreSQL's log has no DDL, so a table's layout is all that its catalog says, and is compared now and
-- then.
local core = require "migrate.core"
local json = require "migrate.json"
local list = require "migrate.list"

local shapes = {}

-- What was done and undone between two looks shows in the transaction that wrote a row of the catalog:
-- * A column that is written anew may have had other values, by USING, or another name in the log.
-- * A partition's ties lead to the root. One that is later than its table may have brought rows.
-- * The publication and its list of tables are written at once, and `republished` if either is again.
local SHAPE = [[
SELECT c.oid, c.relfilenode AS file, (
  SELECT json_agg(json_build_object('name', attname, 'oid', atttypid::int8, 'modifier', atttypmod, 'number', attnum,
    'written', a.xmin::text, 'default_oid', pg_attrdef.oid::int8,
    'rules', concat_ws(' ', attnotnull, attidentity, attgenerated, pg_get_expr(adbin, adrelid)),
    'filled_with', CASE WHEN atthasmissing THEN attmissingval::text END) ORDER BY attnum)
  FROM pg_attribute a LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns, (
  SELECT json_agg(json_build_object('oid', l.oid::int8, 'name', l.oid::regclass::text, 'identity', l.relreplident,
    'file', l.relfilenode::int8, 'logged', l.relpersistence = 'p', 'owned', pg_has_role(l.relowner, 'USAGE'),
    'published', EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
      WHERE prrelid = c.oid AND pubname = %s AND pubinsert AND pubupdate AND pubdelete AND pubtruncate),
    'ties', (SELECT json_agg(json_build_object('id', inhrelid || '/' || i.xmin, 'late', NOT i.xmin = t.xmin))
      FROM pg_inherits i JOIN pg_class m ON m.oid = inhrelid JOIN pg_type t ON t.oid = m.reltype
      WHERE l.relispartition AND inhrelid IN (SELECT relid FROM pg_partition_ancestors(l.oid))),
    'key', (SELECT json_agg(attname) FROM pg_index JOIN pg_attribute ON attrelid = indrelid
        AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
      WHERE indrelid = l.oid AND indisvalid AND indimmediate
        AND CASE l.relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END)) ORDER BY l.oid)
  FROM pg_class l
  WHERE l.relkind <> 'p' AND l.oid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)))
  ) AS leaves, (
  SELECT string_agg(part, ', ' ORDER BY part COLLATE "C") FROM (
    SELECT pg_get_indexdef(indexrelid) AS part FROM pg_index WHERE indrelid = c.oid AND indisvalid
    UNION SELECT pg_get_constraintdef(oid) FROM pg_constraint
      WHERE conrelid = c.oid AND contype <> 'n' AND conparentid = 0
    UNION SELECT tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) AS parts) AS parts, (
  SELECT p.xmin || '/' || r.xmin FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
  WHERE prrelid = c.oid AND pubname = %s AND NOT p.xmin = r.xmin) AS republished, (
  WITH RECURSIVE used AS (
    SELECT c.reltype AS oid, c.oid AS typrelid UNION SELECT t.oid, t.typrelid
    FROM used, LATERAL (VALUES ('pg_type'::regclass, used.oid), ('pg_class', used.typrelid)) AS o (class, id)
      JOIN pg_depend ON (classid, objid) = (class, id) JOIN pg_type t ON (t.tableoid, t.oid) = (refclassid, refobjid))
  SELECT json_agg(json_build_object('oid', used.oid::int8, 'name', used.oid::regtype, 'parts', concat(
    (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = used.oid),
    (SELECT json_agg(concat_ws(' ', attname, attnum, atttypid) ORDER BY attnum) FROM pg_attribute
      WHERE attrelid = typrelid AND attnum > 0))) ORDER BY used.oid)
  FROM used WHERE used.oid <> c.reltype) AS types
FROM unnest(ARRAY[%s]::text[]) WITH ORDINALITY AS wanted (name, place)
  LEFT JOIN pg_class c ON c.oid = to_regclass(wanted.name) ORDER BY place]]

-- Rows that a transaction gave a table before it made that a partition are not in the log.
local EARLY_ROWS = [[
SELECT 1 FROM ONLY %s AS r JOIN pg_inherits i ON i.xmin = r.xmin
WHERE i.inhrelid IN (SELECT relid FROM pg_partition_ancestors(%d)) AND r.cmin::text::int8 < i.cmin::text::int8 LIMIT 1]]

---@param capture Capture
---@param relations {schema: string, name: string}[]
---@return Layout[] layouts one of a table that is gone has no `oid`
function shapes.read(capture, relations)
  local source = capture.source
  local publication = source:quote_text(capture.name)
  local names = list.map(relations, function(relation)
    return source:qualify(relation)
  end)
  local query = SHAPE:format(publication, publication, source:quote_texts(names))
  return list.map(source:catalog_rows(capture.connection, { query })[1], function(row)
    return {
      oid = tonumber(row.oid),
      file = row.file,
      columns = json.decode(row.columns or "[]"),
      leaves = json.decode(row.leaves or "[]"),
      parts = core.hash(row.parts or ""),
      republished = row.republished,
      types = list.map(json.decode(row.types or "[]"), function(type)
        return type.parts ~= "" and list.merge(type, { parts = core.hash(type.parts) })
      end),
    }
  end)
end

local function by(field, items)
  local found = {}
  for _, item in ipairs(items) do
    found[item[field]] = item
  end
  return found
end

---Any rewrite, such as VACUUM FULL, writes a column whose first values were in the catalog. USING also renews
---its default, so it cannot be ruled out if there is none.
local function is_altered(was, is)
  local vacuumed = was.filled_with and not is.filled_with and was.default_oid and was.default_oid == is.default_oid
  return is.written ~= was.written and not vacuumed
end

local function column_change(old, new)
  local now = by("number", new.columns)
  for _, was in ipairs(old.columns) do
    local is = now[was.number]
    local change = not is and "was dropped"
      or is.name ~= was.name and "was renamed to " .. is.name
      or (is.oid ~= was.oid or is.modifier ~= was.modifier) and "has another type"
      or is.rules ~= was.rules and "has another default or NOT NULL"
      or is_altered(was, is) and "was altered"
    if change then return ("its column %s %s"):format(was.name, change) end
  end
end

local function type_change(old, new)
  local now = by("oid", new.types)
  local altered = list.find(old.types or {}, function(type)
    return now[type.oid] and now[type.oid].parts ~= type.parts
  end)
  return altered and ("its type %s was altered"):format(altered.name)
end

local function ties_of(leaves)
  local ties = {}
  for _, leaf in ipairs(leaves) do
    list.extend(ties, leaf.ties)
  end
  return by("id", ties)
end

---How a partition may have come by rows that are not in the log. A new one has had only its first file, unless
---it was unlogged at first.
local function unlogged_rows(capture, leaf, was, known)
  local attached = list.find(leaf.ties or {}, function(tie)
    return tie.late and not known[tie.id]
  end)
  if was then return was.ties and attached and "was detached and attached" end
  return attached and "was attached"
    or leaf.file ~= leaf.oid and "is new, and was rewritten"
    or capture.connection:execute(EARLY_ROWS:format(leaf.name, leaf.oid))[1] and "was attached with rows"
end

local function leaf_change(capture, old, new)
  local before, now, known = by("oid", old.leaves), by("oid", new.leaves), ties_of(old.leaves)
  for _, leaf in ipairs(old.leaves) do
    if not now[leaf.oid] then return ("its partition %s was dropped or detached"):format(leaf.name) end
  end
  for _, leaf in ipairs(new.leaves) do
    local change = not (leaf.published and leaf.logged) and "is no longer published"
      or unlogged_rows(capture, leaf, before[leaf.oid], known)
    if change then return ("%s %s"):format(leaf.name, change) end
  end
end

---What has been done to a table, other than adding columns and creating partitions.
---@param capture Capture
---@param old Layout one that a ledger has may lack `types`, and its leaves' `file` and `ties`
---@param new Layout
---@return string?
function shapes.change(capture, old, new)
  if new.oid ~= old.oid then return new.oid and "it was replaced" or "it was dropped or renamed" end
  return column_change(old, new)
    or type_change(old, new)
    or leaf_change(capture, old, new)
    or new.parts ~= old.parts and "its indexes, constraints or triggers are not the same"
    or new.republished ~= old.republished and "its publication was altered, and may have left out changes"
    or nil
end

local function dropped_columns(layout)
  return (layout.columns[#layout.columns] or { number = 0 }).number - #layout.columns
end

---Whether added columns may have values that neither the log nor the catalog tells of, as the table was
---rewritten, or one was dropped and added again.
---@param old Layout
---@param new Layout
---@return boolean
function shapes.is_reworked(old, new)
  local now = by("oid", new.leaves)
  local moved = list.find(old.leaves, function(leaf)
    return leaf.file and now[leaf.oid] and now[leaf.oid].file ~= leaf.file
  end)
  return moved ~= nil or new.file ~= old.file or dropped_columns(new) > dropped_columns(old)
end

---Tells a change from a later one that is described in the same words.
---@param layout Layout
---@return string
function shapes.fingerprint(layout)
  local parts = { layout.parts, layout.republished }
  return table.concat(list.extend(parts, list.pluck(layout.columns, "written"), list.pluck(layout.types, "parts")), " ")
end

return shapes
