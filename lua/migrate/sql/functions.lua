-- The functions that mean the same in every engine that has them.
local build = require "migrate.sql.build"
local list = require "migrate.list"
local readings = require "migrate.sql.readings"
local times = require "migrate.sql.times"
local tree = require "migrate.sql.tree"

local define, operation, op = readings.define, readings.operation, tree.op

---@type table<string, Reading>
local functions = {
  lower = operation("lower", "text"),
  upper = operation("upper", "text"),
  reverse = operation("reverse", "text"),
  replace = operation("replace", "text text text"),
  md5 = operation("md5", "text", tree.TEXT),
  pi = operation("pi", "", tree.FLOAT),
  power = operation("power", "float float", tree.FLOAT),
  mod = readings.operator "%",
}

for name in pairs(list.set "exp sin cos tan atan degrees radians") do
  functions[name] = operation(name, "float", tree.FLOAT)
end

-- Lenient engines give NULL outside a function's domain.
for name, bound in pairs { sqrt = ">=", ln = ">", log10 = ">" } do
  functions[name] = define("float", function(reader, x)
    local node = op(name, tree.FLOAT, x)
    return reader.lenient and build.case(tree.FLOAT, build.compare(bound, x, 0), node) or node
  end)
end

functions.coalesce = define("any any*", function(reader, ...)
  local nodes, type = reader:unify { ... }
  return #nodes == 1 and nodes[1] or op("coalesce", type, table.unpack(nodes))
end)

functions.nullif = define("any any", function(reader, a, b)
  local equal = reader:compare("=", a, b)
  if equal.op == "compare" and equal[1] == a then return op("null_if", a.type, a, equal[2]) end
  return build.case(a.type, equal, tree.null(a.type), a)
end)

functions.iif = define("condition any any", function(reader, condition, yes, no)
  return reader:choose({ condition }, { yes, no })
end)

for _, name in ipairs { "greatest", "least" } do
  functions[name] = define("any any any*", function(reader, ...)
    local nodes, type = reader:rivals { ... }
    if type.folded or type.kind == "enum" then
      tree.refuse("its %s needs a collation that the target lacks", name)
    end
    if reader.extremes_skip_null then
      nodes = list.map(nodes, function(node)
        local others = list.filter(nodes, function(other)
          return other ~= node
        end)
        return (tree.is_required(node) or #others == 0) and node or op("coalesce", type, node, table.unpack(others))
      end)
    end
    return op(name, type, table.unpack(nodes))
  end)
end

functions.abs = define("number", function(_, x)
  return op("abs", build.wider(x.type, tree.INTEGER), x)
end)
functions.sign = operation("sign", "number", tree.INTEGER)

for _, name in ipairs { "floor", "ceiling" } do
  functions[name] = define("number", function(_, x)
    if x.type.kind == "integer" then return x end
    return op(name, x.type.kind == "float" and tree.FLOAT or { kind = "decimal", scale = 0 }, x)
  end)
end

functions.round = define("number whole?", function(reader, x, digits)
  if x.type.kind ~= "float" or not reader.rounds_floats_to_even then
    return build.shorten("round", x, digits or 0)
  end
  if not digits or digits == 0 then return op("round_even", tree.FLOAT, x) end
  local factor = tree.number("1e" .. digits)
  return op("divide", tree.FLOAT, op("round_even", tree.FLOAT, build.multiply(x, factor)), factor)
end)

functions.trunc = define("number whole?", function(_, x, digits)
  return build.shorten("truncate", x, digits or 0)
end)

functions.char_length = define("text", function(_, text)
  return build.length(text)
end)

functions.octet_length = define("any", function(reader, node)
  if node.type.kind ~= "binary" then node = reader:text(node) end
  local charset = node.type.charset
  if charset and not charset:find "^utf8" and charset ~= "ascii" then
    if charset:find "^latin" or charset:find "^cp125" then return build.length(node) end
    tree.refuse("it counts the bytes of text in the character set %s", charset)
  end
  return op("byte_length", tree.INTEGER, node)
end)

for name, side in pairs { ltrim = "LEADING", rtrim = "TRAILING", btrim = "BOTH" } do
  functions[name] = define("any any?", function(reader, ...)
    return reader:trim(side, ...)
  end)
end

for name, pad in pairs { lpad = "pad_left", rpad = "pad_right" } do
  functions[name] = define("text integer text?", function(reader, text, width, filler)
    filler = filler or tree.text " "
    if filler.op ~= "text" or filler.value == "" then
      tree.refuse("the filler of its %s is not a constant", name)
    end
    local valid = reader.lenient and (tree.whole(width) or -1) < 0 and build.compare(">=", width, 0)
    width = valid and build.case(width.type, valid, width) or build.at_least(width, 0)
    return op(pad, reader:text_type { text }, text, width, filler)
  end)
end

functions["repeat"] = define("text integer", function(reader, text, count)
  return op("repeat", reader:text_type { text }, text, build.at_least(count, 0))
end)

functions.space = define("integer", function(_, count)
  return op("repeat", tree.TEXT, tree.text " ", build.at_least(count, 0))
end)

functions.left = define("text integer", function(_, text, count)
  return build.substring(text, 1, build.at_least(count, 0))
end)

functions.right = define("text integer", function(_, text, count)
  return build.right(text, build.at_least(count, 0))
end)

-- By the standard, places before the first character count towards the length.
functions.substring = define("text any integer?", function(reader, text, start, count)
  if start.type.kind == "text" then tree.refuse "it extracts text by a regular expression" end
  start = reader:integer(start)
  local first = build.at_least(start, 1)
  if count and (tree.whole(start) or 0) < 1 then
    count = build.at_least(build.subtract(build.add(start, count), first), 0)
  end
  return build.substring(text, first, count)
end)

-- Where it is not overridden, CONCAT takes NULL as the empty string.
functions.concat = define("text text*", function(reader, ...)
  return reader:concat(list.map({ ... }, function(part)
    return build.coalesce(part, "")
  end))
end)

functions.locate = define("text text integer?", function(reader, needle, haystack, start)
  if not start then return reader:position(needle, haystack) end
  local first = build.at_least(start, 1)
  local found = reader:position(needle, build.substring(haystack, first))
  local misses = { build.compare("=", found, 0) }
  -- A lenient engine finds nothing from a place before the first, and none finds the empty text past the end.
  if reader.lenient and (tree.whole(start) or 0) < 1 then
    table.insert(misses, build.unless_null({ found }, build.compare("<", start, 1)))
  end
  if needle.op ~= "text" or needle.value == "" then
    local beyond = build.compare(">", first, build.add(build.length(haystack), reader.stops_at_last and 0 or 1))
    table.insert(misses, build.unless_null({ found }, beyond))
  end
  return build.case(tree.BIGINT, build.chain("or", misses), 0, build.add(found, build.subtract(first, 1)))
end)

functions.concat_ws = operation("join", "text text text*")

functions.char = define("whole whole*", function(reader, ...)
  if math.min(...) < 1 or math.max(...) > (reader.last_character or 127) then
    tree.refuse "it makes a character from a code that depends on the character set"
  end
  return tree.text(utf8.char(...))
end)

for _, field in ipairs { "year", "month", "day" } do
  functions[field] = define("moment", function(_, moment)
    return times.extract(field, moment)
  end)
end

for alias, name in pairs {
  ifnull = "coalesce",
  pow = "power",
  ceil = "ceiling",
  character_length = "char_length",
  substr = "substring",
} do
  functions[alias] = functions[name]
end

return functions
