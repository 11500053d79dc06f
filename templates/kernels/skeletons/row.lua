-- The `row` skeleton: rows of any length, from an attention head to a vocabulary. rows.lua has the kernel.
local rows = require "kernels.skeletons.rows"

local THREADS = 128

local layouts = {
  { lanes = 32, columns = 4, wide = true },
  { lanes = 32, columns = 16, wide = true },
  { lanes = 256, columns = 8, wide = true },
  { lanes = 256, columns = 16, wide = true },
  { lanes = 512, columns = 16, wide = true },
  { lanes = 1024, columns = 16, wide = true, loops = true },
  { lanes = 32, columns = 4, loops = true, up_to = 256 },
  { lanes = 512, columns = 8, loops = true },
}

---@param plan lg.Plan
return function(plan)
  rows.plan(plan, layouts, THREADS)
end
