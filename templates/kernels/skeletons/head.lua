-- The `head` skeleton: rows as short as an attention head, in aligned runs. A lane has one run, so that a formula may
-- read several values for each of its columns, in any order. rows.lua has the kernel.
local rows = require "kernels.skeletons.rows"

local THREADS = 64

local layouts = {
  { lanes = 8, columns = 4, wide = true },
  { lanes = 16, columns = 4, wide = true },
  { lanes = 32, columns = 4, wide = true },
}

---@param plan lg.Plan
return function(plan)
  rows.plan(plan, layouts, THREADS)
end
