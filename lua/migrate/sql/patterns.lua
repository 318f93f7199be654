-- Patterns of LIKE, GLOB and regular expressions, as one list of items that each of them can be written from.
local lpeg = require "lpeg"
local list = require "migrate.list"
local tree = require "migrate.sql.tree"

local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V
local C, Cc, Cg, Cs, Ct = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cs, lpeg.Ct

---One of the first five fields, repeated from `min` to `max` times. A pattern matches a whole text.
---@class PatternItem
---@field char? string
---@field any? boolean any character
---@field set? string characters, ranges and named classes, as between brackets
---@field choices? PatternItem[][]
---@field anchor? "^"|"$"
---@field negated? boolean of a set
---@field min integer
---@field max number

local patterns = {}

local UNBOUNDED = math.huge
local MAX_SPELLED_OUT = 100
local character = C(1 * R "\128\191" ^ 0)

local function item(fields)
  return list.merge({ min = 1, max = 1 }, fields)
end
local function literal(char)
  return item { char = char }
end
local function set(members, negated)
  return item { set = members, negated = negated }
end

local ONE, MANY = item { any = true }, item { any = true, min = 0, max = UNBOUNDED }

-- The classes of letters keep their names, since they reach beyond ASCII.
local CLASSES = {
  d = "0-9",
  s = " \t\n\r\f\v",
  w = "[:alnum:]_",
  digit = "0-9",
  space = " \t\n\r\f\v",
  alpha = "[:alpha:]",
  alnum = "[:alnum:]",
  upper = "[:upper:]",
  lower = "[:lower:]",
  xdigit = "0-9A-Fa-f",
}
local CONTROLS = { n = "\n", r = "\r", t = "\t" }

---Brackets, in which a hyphen ends up last. The engines disagree on `]`, `^` and `\` as members.
local function brackets(member)
  local plain = C((1 - S "[]\\-^") * R "\128\191" ^ 0)
  local members = Ct((member + plain * C "-" * plain / "%1%2%3" + plain + C "-") ^ 1)
  local function hyphen_last(negated, items)
    local others = list.filter(items, function(text)
      return text ~= "-"
    end)
    return set(table.concat(others) .. (#others < #items and "-" or ""), negated)
  end
  return "[" * ("^" * Cc(true) + Cc(false)) * members * "]" / hyphen_last
end

local function parse(pattern, text)
  return (Ct(pattern ^ 0) * -1):match(text) or tree.refuse("the pattern %s is not translated", text)
end

---@param text string
---@param escape? string
---@param has_sets? boolean brackets stand for one of their characters
---@return PatternItem[]
function patterns.from_like(text, escape, has_sets)
  local escaped = escape and escape ~= "" and escape * character / literal or P(false)
  local plain = has_sets and brackets(P(false)) + -P "[" * character / literal or character / literal
  return parse(escaped + "%" * Cc(MANY) + "_" * Cc(ONE) + plain, text)
end

---@param text string
---@return PatternItem[]
function patterns.from_glob(text)
  return parse("*" * Cc(MANY) + "?" * Cc(ONE) + brackets(P(false)) + -P "[" * character / literal, text)
end

local function named_class(_, at, name)
  return CLASSES[name] and at, CLASSES[name]
end

local function exactly(count)
  return count, count
end

local function with_bounds(found, min, max)
  return min and list.merge(found, { min = min, max = max }) or found
end

local function regex_grammar(dot)
  local punctuation = "\\" * C(R("!/", ":@", "[`", "{~") + " ")
  local class, control = "\\" * (S "dsw" / CLASSES), "\\" * (S "nrt" / CONTROLS)
  local named = "[:" * lpeg.Cmt(R "az" ^ 1, named_class) * ":]"
  local count = R "09" * R "09" ^ -2 / tonumber
  local bounds = "*" * Cc(0, UNBOUNDED)
    + "+" * Cc(1, UNBOUNDED)
    + "?" * Cc(0, 1)
    + "{" * count * "," * (count + Cc(UNBOUNDED)) * "}"
    + "{" * (count / exactly) * "}"
  local atom = "(" * P "?:" ^ -1 * Ct(Cg(V "Choices", "choices")) * ")" / item
    + brackets(class + control + named + -("\\" * S "[]\\^") * punctuation)
    + class / set
    + "\\" * (S "DSW" / string.lower / CLASSES) * Cc(true) / set
    + "." * Cc(dot)
    + (punctuation + control + -S "\\()[|*+?{^$" * character) / literal
  local repeated = atom * (bounds * P "?" ^ -1) ^ -1 / with_bounds
  local sequence = Ct((repeated + Ct(Cg(S "^$", "anchor")) / item) ^ 0)
  return P { "Choices", Choices = Ct(sequence * ("|" * sequence) ^ 0) } * -1
end

local REGEXES = { [true] = regex_grammar(ONE), [false] = regex_grammar(set("\n", true)) }

---The part of the syntax that all engines share.
---@param text string
---@param dot_is_any boolean a dot matches a line break too
---@return PatternItem[]
function patterns.from_regex(text, dot_is_any)
  local _, groups = text:gsub("%(", "")
  local choices = groups < 50 and REGEXES[dot_is_any]:match(text)
  if not choices then tree.refuse("the regular expression %s is not translated", text) end
  local items = #choices == 1 and choices[1] or { item { choices = choices } }
  if items[1] and items[1].anchor == "^" then
    table.remove(items, 1)
  else
    table.insert(items, 1, MANY)
  end
  if #items > 0 and items[#items].anchor == "$" then
    items[#items] = nil
  else
    items[#items + 1] = MANY
  end
  return items
end

local function is_many(found)
  return found and found.any and found.min == 0 and found.max == UNBOUNDED
end

local function bracketed(found)
  return "[" .. (found.negated and "^" or "") .. found.set .. "]"
end

---Writes a pattern with wildcards; nothing if they cannot say it.
---@param items PatternItem[]
---@param style {one: string, many: string, special: string, escaped: string, sets?: boolean}
---@return string?
function patterns.wildcards(items, style)
  local pieces = {}
  for i, found in ipairs(items) do
    local open_ended = found.any and found.max == UNBOUNDED
    local piece = found.any and style.one
      or found.char and found.char:gsub(style.special, style.escaped)
      or found.set and style.sets and not found.set:find "%[:" and bracketed(found)
    if not piece or found.min > MAX_SPELLED_OUT or found.min ~= found.max and not open_ended then return nil end
    pieces[i] = piece:rep(found.min) .. (open_ended and style.many or "")
  end
  return table.concat(pieces)
end

---For a pattern that is one repeated set: a pattern that finds any other character, and the bounds.
---@param items PatternItem[]
---@return PatternItem[]? strangers
---@return integer? min
---@return number? max
function patterns.as_run(items)
  local only = #items == 1 and items[1]
  if only and only.set then return { MANY, set(only.set, not only.negated), MANY }, only.min, only.max end
end

local QUANTIFIERS = { ["1,1"] = "", ["0,1"] = "?", ["0,"] = "*", ["1,"] = "+" }
local special = Cs((S "\\.^$|?*+()[]{}" / "\\%0" + 1) ^ 0)

local function sequence_text(items, ending)
  return list.join(items, "", function(found)
    local bounds = found.min .. "," .. (found.max == UNBOUNDED and "" or found.max)
    local choices = found.choices
      and list.map(found.choices, function(choice)
        return sequence_text(choice, ending)
      end)
    local atom = found.any and "."
      or found.char and special:match(found.char)
      or found.set and bracketed(found)
      or choices and "(" .. table.concat(choices, "|") .. ")"
      or found.anchor == "$" and ending
      or "^"
    return atom .. (QUANTIFIERS[bounds] or "{" .. (found.min == found.max and found.min or bounds) .. "}")
  end)
end

---A regular expression in which a dot must match any character.
---@param items PatternItem[]
---@param ending string what matches only at the very end
---@return string
function patterns.regex(items, ending)
  local first, last = is_many(items[1]) and 2 or 1, is_many(items[#items]) and #items - 1 or #items
  local body = sequence_text(table.move(items, first, last, 1, {}), ending)
  return (first == 1 and "^" or "") .. body .. (last == #items and ending or "")
end

---The pattern that matches the lower case of whatever the given one matches in any case.
---@param items PatternItem[]
---@return PatternItem[]
function patterns.folded(items)
  return list.map(items, function(found)
    return list.merge(found, {
      char = found.char and found.char:lower(),
      set = found.set and found.set:lower():gsub("%[:upper:]", "[:lower:]"),
      choices = found.choices and list.map(found.choices, patterns.folded),
    })
  end)
end

return patterns
