-- SQL Server refuses a foreign key by whose actions one DELETE or UPDATE could reach a table twice, whether
-- by two paths or in a circle. Such a key is kept without the action, so that the statement fails instead.
local list = require "migrate.list"

---@class Mssql
---@field cascades table<Relation, {to: table[], from: Relation[]}> the keys with actions that are planned so far
local Mssql = {}

local EVENTS = { on_delete = "ON DELETE", on_update = "ON UPDATE" }

local function node(graph, relation)
  graph[relation] = graph[relation] or { to = {}, from = {} }
  return graph[relation]
end

local function refers_to_any(key, columns)
  return list.find(key.parent.columns, function(name)
    return columns[name]
  end)
end

---@param changed? table<string, true> the columns that an update sets; any if nil
local function reaches_twice(graph, relation, event, changed, reached)
  if reached[relation] then return true end
  reached[relation] = true
  return list.find(node(graph, relation).to, function(edge)
    local action = edge.key[event]
    if not action or changed and not refers_to_any(edge.key, changed) then return false end
    if event == "on_delete" and action == "CASCADE" then
      return reaches_twice(graph, edge.child, event, nil, reached)
    end
    return reaches_twice(graph, edge.child, "on_update", list.set(edge.key.columns), reached)
  end)
end

local function conflicts_above(graph, relation, seen)
  if seen[relation] then return false end
  seen[relation] = true
  for event in pairs(EVENTS) do
    if reaches_twice(graph, relation, event, nil, {}) then return true end
  end
  return list.find(node(graph, relation).from, function(parent)
    return conflicts_above(graph, parent, seen)
  end)
end

local function fit_actions(graph, key, relation, omit)
  local parent, wanted = key.parent.table, { on_delete = key.on_delete, on_update = key.on_update }
  key.on_delete, key.on_update = nil, nil
  table.insert(node(graph, parent).to, { key = key, child = relation })
  for _, event in ipairs(list.keys(wanted)) do
    key[event] = wanted[event] ~= "RESTRICT" and wanted[event] or nil
    if key[event] and conflicts_above(graph, parent, {}) then
      key[event] = nil
      local action = EVENTS[event] .. " " .. wanted[event]
      omit("SQL Server allows no cycles or multiple cascade paths, so the key lacks " .. action)
    end
  end
  if key.on_delete or key.on_update then table.insert(node(graph, relation).from, parent) end
end

function Mssql:adapt_foreign_key(key, relation, planner)
  if relation.like then return end
  local function omit(reason)
    planner:omit("foreign key rule", planner:part_label(relation.source, key), reason, key.definition)
  end
  if key.deferrable then omit "SQL Server checks the key at once, and cannot defer it" end
  if key.match_full and key.columns[2] then omit "SQL Server has no MATCH FULL" end
  key.deferrable, key.match_full = nil, nil
  fit_actions(self.cascades, key, relation, omit)
end

return Mssql
