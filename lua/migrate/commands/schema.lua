local Job = require "migrate.run.job"
local list = require "migrate.list"

---@type Command
return function(options, context)
  local job <close> = Job.open(options, context)
  job:read_schema()
  for _, relation in ipairs(job.schema.tables) do
    relation.key = relation.key and list.pluck(relation.key, "name")
    relation.key_is_unique, relation.narrowed = nil, nil
  end
  return job.schema
end
