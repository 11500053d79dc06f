-- The `ranked` skeleton: a workgroup for each row and a thread for each column, which lg.rank needs. rows.lua has the
-- kernel.
local rows = require "kernels.skeletons.rows"

local layouts = {}
for i = 1, 4 do
  layouts[i] = { lanes = 32 << i, columns = 1, ranks = true }
end

---@param plan lg.Plan
return function(plan)
  rows.plan(plan, layouts, 0)
end
