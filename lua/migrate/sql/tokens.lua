-- Splits SQL into tokens, by the lexical rules that a dialect declares in `expressions.lexical`.
local lpeg = require "lpeg"

local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V
local C, Cc, Cp, Cs, Ct, Cmt = lpeg.C, lpeg.Cc, lpeg.Cp, lpeg.Cs, lpeg.Ct, lpeg.Cmt

---@class Lexical
---@field name_quotes string[] opening and closing character of each way to quote a name, such as "[]"
---@field string_quotes? string[] the same for strings; by default only "''"
---@field backslash_escapes? boolean a backslash escapes the next character in every string
---@field escape_strings? boolean it does so in E'...'
---@field dollar_strings? boolean $tag$...$tag$
---@field national_strings? boolean N'...'
---@field hex_blobs? boolean 0x1F is a binary string, not a number
---@field hash_comments? boolean `#` starts a comment, and `--` does only before a space
---@field nested_comments? boolean
---@field free_operators? boolean any run of operator characters is one symbol

---@class Token
---@field kind "word"|"name"|"string"|"number"|"blob"|"bits"|"symbol"
---@field value string without quotes and escapes; a blob's bytes; a bit string's 0s and 1s
---@field from integer position of the first byte
---@field to integer position of the last byte

local tokens = {}

local digit = R "09"
local hex_digit = R("09", "af", "AF")
local letter = R("az", "AZ", "\128\255") + "_"
local word_part = letter + digit + "$"
local space = S " \t\r\n\f\v"

local CONTROLS = { ["0"] = "\0", b = "\b", n = "\n", r = "\r", t = "\t", Z = "\26", ["%"] = "\\%", _ = "\\_" }
local C_CONTROLS = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }

---@param digits string
---@return string
function tokens.from_hex(digits)
  local padded = #digits % 2 == 1 and "0" .. digits or digits
  return (padded:gsub("..", function(pair)
    return string.char(tonumber(pair, 16))
  end))
end

local from_hex = tokens.from_hex

local function code_point(digits)
  return utf8.char(tonumber(digits, 16) & 0x7FFFFFFF)
end

local function from_octal(digits)
  return string.char(tonumber(digits, 8) & 255)
end

local function escaped(controls)
  return "\\" * C(1) / function(char)
    return controls[char] or char
  end
end

local simple_escape = escaped(CONTROLS)
local c_escape = "\\x" * C(hex_digit * hex_digit ^ -1) / from_hex
  + "\\u" * C(hex_digit * hex_digit ^ -3) / code_point
  + "\\U" * C(hex_digit * hex_digit ^ -7) / code_point
  + "\\" * C(R "07" * R "07" ^ -2) / from_octal
  + escaped(C_CONTROLS)

---Text between one of the pairs of quotes, in which a doubled closing quote stands for itself.
local function quoted(quotes, escape)
  local pattern = P(false)
  for _, pair in ipairs(quotes) do
    local open, close = pair:sub(1, 1), pair:sub(2, 2)
    local char = P(close .. close) / close + (escape or false) + (1 - P(close))
    pattern = pattern + open * Cs(char ^ 0) * close
  end
  return pattern
end

local dollar_string = Cmt(C("$" * (letter * (letter + digit) ^ 0) ^ -1 * "$"), function(text, start, tag)
  local first, last = text:find(tag, start, true)
  return first and last + 1, first and text:sub(start, first - 1)
end)

---@param rules Lexical
local function blank_pattern(rules)
  local line = rules.hash_comments and "#" + "--" * #(space + -1) or P "--"
  local block = P { "/*" * ((rules.nested_comments and V(1) or P(false)) + (1 - P "*/")) ^ 0 * (P "*/" + -1) }
  return (space + line * (1 - P "\n") ^ 0 + block) ^ 0
end

---@param rules Lexical
local function symbol_pattern(rules)
  local comparison = P "<=>" + "<>" + "<=" + ">=" + "!" * S "=<>" + "=="
  local symbol = comparison + "::" + "->>" + "->" + "||" + "&&" + "<<" + ">>"
  if rules.free_operators then
    -- A run may end in a sign only if it has an unusual character, so that `a<-1` is a comparison.
    local unusual, usual = S "~!@#%^&|`?", S "+-*/<>=" - "--" - "/*"
    local no_final_sign = (S "+-" ^ 0 * (usual - S "+-")) ^ 1
    symbol = "::" + usual ^ 0 * unusual * (usual + unusual) ^ 0 + no_final_sign
  end
  return C(symbol + 1)
end

local function make_token(from, kind, value, after)
  return { kind = kind, value = value, from = from, to = after - 1 }
end

---@param rules Lexical
local function build(rules)
  local escape = rules.backslash_escapes and simple_escape or nil
  local string_quotes = rules.string_quotes or { "''" }
  local text = quoted(string_quotes, escape)
    + P(rules.national_strings or false) * S "nN" * quoted({ "''" }, escape)
    + P(rules.escape_strings or false) * S "eE" * quoted({ "''" }, c_escape)
    + P(rules.dollar_strings or false) * dollar_string
  local blob = S "xX" * "'" * (hex_digit ^ 0 / from_hex) * "'"
    + P(rules.hex_blobs or false) * "0x" * (hex_digit ^ 0 / from_hex) * -word_part
  local bits = S "bB" * "'" * C(S "01" ^ 0) * "'" + P(rules.hex_blobs or false) * "0b" * C(S "01" ^ 1) * -word_part
  local exponent = S "eE" * S "+-" ^ -1 * digit ^ 1
  local decimal = (digit ^ 1 * ("." * digit ^ 0) ^ -1 + "." * digit ^ 1) * exponent ^ -1
  local openers = (table.concat(string_quotes) .. table.concat(rules.name_quotes)):gsub("(.).", "%1")
  local token = Cc "string" * text
    + Cc "blob" * blob
    + Cc "bits" * bits
    + Cc "word" * C(letter * word_part ^ 0)
    + Cc "name" * quoted(rules.name_quotes)
    + Cc "number" * C("0" * S "xX" * hex_digit ^ 1 + decimal)
    + Cc "symbol" * -S(openers) * symbol_pattern(rules)
  local blank = blank_pattern(rules)
  return blank * Ct((Cp() * token * Cp() / make_token * blank) ^ 0) * Cp()
end

local scanners = {}

---The tokens of a piece of SQL, without its comments.
---@param text string
---@param dialect {expressions: {lexical: Lexical}}
---@return Token[]? tokens
---@return string? reason
function tokens.scan(text, dialect)
  local rules = dialect.expressions.lexical
  scanners[rules] = scanners[rules] or build(rules)
  local ok, list, stop = pcall(lpeg.match, scanners[rules], text)
  if not ok then return nil, "its comments are nested too deeply" end
  if stop <= #text then return nil, ("the quote at byte %d is never closed"):format(stop) end
  return list
end

return tokens
