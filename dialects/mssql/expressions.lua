-- How SQL Server spells expressions and queries.
return {
  lexical = {
    name_quotes = { "[]", '""' },
    national_strings = true,
    hex_blobs = true,
    nested_comments = true,
  },
  syntax = {
    precedence = { ["&"] = 10, ["|"] = 10, ["^"] = 10, ["!<"] = 5, ["!>"] = 5 },
    keywords = { TOP = "TOP", PERCENT = "PERCENT", APPLY = "APPLY", CONVERT = "word" },
  },
  flat_formulas = true,
  reader = "dialects.mssql.expressions_reader",
  writer = "dialects.mssql.expressions_writer",
}
