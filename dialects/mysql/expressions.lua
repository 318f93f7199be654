-- How MySQL and MariaDB spell expressions and queries.
local list = require "migrate.list"
local mentions = require "migrate.sql.mentions"

local COMPARISON = 5
local LITERAL_WORDS = list.set "- + NULL TRUE FALSE"
local LARGE_KINDS = list.set "text binary json geometry"

---Whether a token is no part of a literal, such as `-1` or `_utf8mb4'a'`.
local function is_computed(token)
  local word = mentions.word(token)
  return token.kind == "name" or word ~= "" and not LITERAL_WORDS[word] and not word:find "^_"
end

---Whether a default may stand without parentheses.
---@param scanned Token[]
---@param context TranslationContext
local function is_bare_default(scanned, context)
  local first, type = mentions.word(scanned[1]), context.column.type
  if first == "NULL" and #scanned == 1 or first == "CURRENT_TIMESTAMP" and #scanned <= 4 then
    return first == "NULL" or type.kind == "datetime" or type.kind == "instant"
  end
  -- MySQL takes a literal for a TEXT, BLOB or JSON column only as an expression.
  if context.target.flavor == "mysql" and LARGE_KINDS[type.kind] then
    local native = context.column.native_type or ""
    if not (native:find "char" or native:find "binary") then return false end
  end
  return #scanned <= 2 and not list.find(scanned, is_computed)
end

return {
  lexical = {
    name_quotes = { "``" },
    string_quotes = { "''", '""' },
    backslash_escapes = true,
    national_strings = true,
    hex_blobs = true,
    hash_comments = true,
  },
  syntax = {
    precedence = {
      ["||"] = 1,
      XOR = 2,
      ["&&"] = 3,
      ["<=>"] = COMPARISON,
      REGEXP = 6,
      RLIKE = 6,
      ["|"] = 7,
      ["&"] = 8,
      ["<<"] = 9,
      [">>"] = 9,
      DIV = 11,
      MOD = 11,
      ["^"] = 12,
      ["->"] = 16,
      ["->>"] = 16,
    },
    keywords = {
      XOR = "operator",
      DIV = "operator",
      MOD = "operator",
      REGEXP = "matcher",
      RLIKE = "matcher",
      BINARY = "BINARY",
      INTERVAL = "INTERVAL",
      STRAIGHT_JOIN = "JOIN",
      LATERAL = "LATERAL",
      RETURNING = "RETURNING",
      USE = "hint",
      FORCE = "hint",
      IGNORE = "hint",
    },
  },
  catalog_quotes_names = true,
  -- MySQL prints these calls in a rollup, and cannot read them back.
  printed_wrappers = list.set "ROLLUP_GROUP_ITEM ROLLUP_SUM_SWITCHER",
  own_qualifier = function(dialect)
    return dialect.database
  end,
  is_bare_default = is_bare_default,
  reader = "dialects.mysql.expressions_reader",
  writer = "dialects.mysql.expressions_writer",
}
