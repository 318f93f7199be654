-- What Lua's table library lacks.
local list = {}

---The results of `transform` that are not nil or false.
---@generic T, U
---@param items T[]
---@param transform fun(item: T, position: integer): U?
---@return U[]
function list.map(items, transform)
  local results = {}
  for position, item in ipairs(items) do
    results[#results + 1] = transform(item, position) or nil
  end
  return results
end

---@generic T
---@param items T[]
---@param wanted fun(item: T): any
---@return T[]
function list.filter(items, wanted)
  local kept = {}
  for _, item in ipairs(items) do
    if wanted(item) then kept[#kept + 1] = item end
  end
  return kept
end

---@generic T
---@param items T[]
---@param wanted fun(item: T): any
---@return T? item
---@return integer? position
function list.find(items, wanted)
  for position, item in ipairs(items) do
    if wanted(item) then return item, position end
  end
end

---@generic T
---@param items T[]
---@param name string
---@return T? item
---@return integer? position
function list.named(items, name)
  for position, item in ipairs(items) do
    if item.name == name then return item, position end
  end
end

---Each item's field of that name.
---@param items table[]
---@param field string
---@return any[]
function list.pluck(items, field)
  return list.map(items, function(item)
    return item[field]
  end)
end

---Appends further lists, of which any may be nil, to the first.
---@generic T
---@param items T[]
---@param ... T[]?
---@return T[] items
function list.extend(items, ...)
  for position = 1, select("#", ...) do
    local more = select(position, ...)
    if more then table.move(more, 1, #more, #items + 1, items) end
  end
  return items
end

---Appends an item to the list that a table has under a key, or starts that list.
---@generic K, T
---@param lists table<K, T[]>
---@param key K
---@param item T
function list.add_under(lists, key, item)
  lists[key] = lists[key] or {}
  table.insert(lists[key], item)
end

---Consecutive pieces of at most `size` items.
---@generic T
---@param items T[]
---@param size integer
---@return T[][]
function list.chunks(items, size)
  local chunks = {}
  for first = 1, #items, size do
    chunks[#chunks + 1] = table.move(items, first, math.min(first + size - 1, #items), 1, {})
  end
  return chunks
end

---@generic T
---@param items T[]
---@param amount fun(item: T): number?
---@return number
function list.sum(items, amount)
  local total = 0
  for _, item in ipairs(items) do
    total = total + (amount(item) or 0)
  end
  return total
end

local word_sets = {}

---@generic T
---@param items T[]|string a list, or words with spaces between them, whose set is shared and must not be changed
---@return table<T, true>
function list.set(items)
  if word_sets[items] then return word_sets[items] end
  local members = {}
  if type(items) == "string" then
    for word in items:gmatch "%S+" do
      members[word] = true
    end
    word_sets[items] = members
  else
    for _, item in ipairs(items) do
      members[item] = true
    end
  end
  return members
end

---A table's keys, sorted.
---@param map table
---@return any[]
function list.keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---A new table with the fields of all the given ones; later ones win.
---@param ... table?
---@return table
function list.merge(...)
  local merged = {}
  for position = 1, select("#", ...) do
    for key, value in pairs(select(position, ...) or {}) do
      merged[key] = value
    end
  end
  return merged
end

---The texts that `transform` gives, with a separator between them.
---@generic T
---@param items T[]
---@param separator string
---@param transform fun(item: T, position: integer): string?
---@return string
function list.join(items, separator, transform)
  return table.concat(list.map(items, transform), separator)
end

---The arguments that are not nil, false or empty, with spaces between them.
---@param ... string|false|nil
---@return string
function list.words(...)
  local words = {}
  for position = 1, select("#", ...) do
    local word = select(position, ...)
    if word and word ~= "" then words[#words + 1] = word end
  end
  return table.concat(words, " ")
end

return list
