-- A plan as a script for the target's own client, and the list of what is left to do by hand.
local list = require "migrate.list"

local script = {}

---No line of the text can escape the comment.
local function comment(text)
  return "-- " .. text:gsub("\r\n?", "\n"):gsub("[%z\26]", " "):gsub("\n", "\n-- ") .. "\n"
end

local function heading(omission)
  return comment(("%s %s: %s"):format(omission.kind, omission.name, omission.reason))
end

local function phase_text(plan, phase)
  local text = list.join(phase.steps, "", function(step)
    return list.join(step.sql, "", function(sql)
      return plan.target:script_statement(sql) .. "\n"
    end)
  end)
  return text ~= "" and "\n" .. comment((phase.name:gsub("^.", string.upper))) .. text or nil
end

---@param plan Planner
---@return string
function script.of_plan(plan)
  local function section(title, items, text_of)
    return items[1] and "\n" .. comment(title) .. list.join(items, "", text_of) or ""
  end
  local function phases(which)
    return list.join(which, "", function(phase)
      return phase_text(plan, phase)
    end)
  end
  local loads = not plan.options.schema_only and not plan.target.traits.rows_only
  return table.concat {
    list.join(plan.target:script_preamble(), "", function(line)
      return line .. "\n"
    end),
    phases(plan.before),
    loads and "\n" .. comment "The rows are copied here." or "",
    phases(plan.after),
    section("Notes", plan.notes, function(note)
      return comment("  " .. note)
    end),
    section("Not carried", plan.not_carried, function(omission)
      return heading(omission) .. (omission.definition and comment("    " .. omission.definition) or "")
    end),
  }
end

---@param omissions Omission[]
---@param source Dialect
---@return string
function script.to_do(omissions, source)
  return comment(("What was not carried from %s, in the source's own SQL."):format(source.display))
    .. list.join(omissions, "", function(omission)
      return "\n" .. heading(omission) .. (omission.definition or ""):gsub("[%s;]+$", "") .. ";\n"
    end)
end

return script
