-- What the stages of planning share: both ends, the names, what the target has, and what to tell the user.
local Names = require "migrate.plan.names"
local list = require "migrate.list"
local lookup = require "migrate.lookup"

---One table's way from the source to the target.
---@class Mapping
---@field id string short, and the same in every run
---@field name string the source's, for people
---@field source Relation
---@field target Relation
---@field action "create"|"replace"|"fill"|"truncate"|"append"|"upsert"|"skip"|"compare"|"absent"
---@field creates boolean the plan defines the table
---@field columns Column[] the source's columns that are loaded; each has its `target`

---@class Omission
---@field kind string
---@field name string
---@field reason string
---@field definition? string

---@class Phase
---@field name string
---@field steps Step[] each with its ledger `item`, and the `mapping` that it belongs to, if any
---@field parallel? boolean

---A planner is also the plan that it has made.
---@class Planner
---@field source Dialect
---@field target Dialect
---@field like boolean
---@field options table
---@field schema Schema the source's
---@field mappings Mapping[]
---@field creation_order? Mapping[] if some table needs another to be there first
---@field before Phase[] what precedes the rows
---@field after Phase[]
---@field not_carried Omission[]
---@field notes string[]
---@field answers table<string, any> what `recall` has been told, for the ledger
local Planner = {}
Planner.__index = Planner

---@param job Job with its schema read
---@return Planner
function Planner.new(job)
  return setmetatable({
    job = job,
    source = job.source,
    target = job.target,
    options = job.options,
    schema = job.schema,
    like = job.source.name == job.target.name,
    names = Names.new(job.target, job.options.names),
    mappings = {},
    not_carried = {},
    notes = {},
    noted = {},
    answers = {},
    present = {},
    measured = {},
  }, Planner)
end

function Planner:omit(kind, name, reason, definition)
  if self.target.traits.rows_only then return end
  table.insert(self.not_carried, { kind = kind, name = name, reason = reason, definition = definition })
end

function Planner:note(text)
  if not self.noted[text] then table.insert(self.notes, text) end
  self.noted[text] = true
end

---Notes something that holds for several objects, in one line that lists the first few.
---@param text string
---@param name string
function Planner:note_for(text, name)
  local entry = self.noted[text] or { position = #self.notes + 1 }
  if entry[#entry] == name then return end
  self.noted[text], entry[#entry + 1] = entry, name
  self.notes[entry.position] = ("%s: %s%s"):format(
    text,
    table.concat(entry, ", ", 1, math.min(#entry, 6)),
    #entry > 6 and (" and %d more"):format(#entry - 6) or ""
  )
end

---Passes on where a translated expression or view may give another result.
---@param details? {notes?: string[]} the translator's second result
---@param name string
function Planner:note_translation(details, name)
  for _, text in ipairs((details or {}).notes or {}) do
    self:note_for(text, name)
  end
end

-- A resumed run finds its own work in the target, so it goes by what was there when it began.
function Planner:recall(question, answer)
  if not self.resumed then self.answers[question] = answer or nil end
  return self.answers[question]
end

local function name_key(self, schema, name)
  return (schema or "") .. "." .. (self.target.traits.folds_tables and name:lower() or name)
end

---Learns which names are taken in the target.
---@param named Named[]
function Planner:survey(named)
  for _, object in ipairs(named) do
    local key = name_key(self, object.schema, object.name)
    list.add_under(self.present, key, object)
  end
end

---The target's object of a name, now.
---@param object {schema?: string, name: string}
---@param kinds? table<string, true>
---@return Named?
function Planner:find(object, kinds)
  return list.find(self.present[name_key(self, object.schema, object.name)] or {}, function(found)
    return not kinds or kinds[found.kind]
  end)
end

---Whether the target had an object when the run began.
---@param kind string
---@param object {schema?: string, name: string}
---@return boolean
function Planner:had(kind, object)
  local question = kind .. " " .. name_key(self, object.schema, object.name)
  return self:recall(question, self:find(object, { [kind] = true }) ~= nil) or false
end

---The names that a schema's tables, views and sequences share, and in some engines its indexes.
---@param schema? string
---@param avoiding? boolean whether those that the target has are taken, apart from parts of replaced tables
---@return Scope
function Planner:schema_scope(schema, avoiding)
  return {
    id = "schema " .. (schema or ""),
    folds = self.target.traits.folds_tables,
    taken = avoiding and function(name)
      local found = self:find { schema = schema, name = name }
      local leaves = found and found.table and self.replaced[lookup.id { schema = schema, name = found.table }]
      return self:recall("taken " .. name_key(self, schema, name), found and not leaves or false)
    end or nil,
  }
end

function Planner:claim(schema, name)
  return self.names:claim(self:schema_scope(schema, true), name)
end

function Planner:measure(column)
  self.measured[column] = self.measured[column]
    or self.source:measure(self.job.readers[1], column.table.source, column.source)
  return self.measured[column]
end

---A part of a source's table, for people.
---@param relation Relation
---@param part {name?: string}
---@return string
function Planner:part_label(relation, part)
  return self.source:label(relation) .. (part.name and "." .. part.name or "")
end

---Finds one of these objects by its name, or else by its name in another case.
local function finder(default_schema, ...)
  local exact, folded = {}, {}
  for _, object in ipairs(list.extend({}, ...)) do
    if object.name then
      local id, lowered = lookup.id(object), lookup.id { schema = object.schema, name = object.name:lower() }
      exact[id], folded[lowered] = exact[id] or object, folded[lowered] or object
    end
  end
  return function(schema, name)
    local function among(objects, spelling)
      return objects[lookup.id { schema = schema or default_schema, name = spelling }]
        or objects[lookup.id { name = spelling }]
    end
    return among(exact, name) or among(folded, name:lower())
  end
end

---What the translator needs to know.
---@param relation Relation of the source
---@param more? table
---@return table
function Planner:translation(relation, more)
  local schema, default_schema = self.schema, self.source.default_schema
  self.finders = self.finders
    or {
      source = self.source,
      target = self.target,
      find_relation = finder(default_schema, schema.tables, schema.views),
      find_sequence = finder(default_schema, schema.sequences),
      find_object = finder(default_schema, schema.objects),
    }
  return list.merge(self.finders, { relation = relation }, more)
end

return Planner
