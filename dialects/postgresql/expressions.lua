-- How PostgreSQL spells expressions and queries.
return {
  lexical = {
    name_quotes = { '""' },
    escape_strings = true,
    dollar_strings = true,
    nested_comments = true,
    free_operators = true,
  },
  syntax = {
    precedence = { IS = 4.5, ILIKE = 6, ["^"] = 12 },
    keywords = { ILIKE = "matcher", ARRAY = "ARRAY", LATERAL = "LATERAL" },
  },
  exact_names = true,
  flat_formulas = true,
  reader = "dialects.postgresql.expressions_reader",
  writer = "dialects.postgresql.expressions_writer",
}
