-- The `scan` skeleton: each row of a recurrent state stays in registers while lg.scan takes it through the tokens.
-- Each token waits for the sums of the one before, so a row has few lanes, all of one wave. rows.lua has the kernel.
local rows = require "kernels.skeletons.rows"

local THREADS = 256

local layouts = {
  { lanes = 4, columns = 4, wide = true, exact = true },
  { lanes = 8, columns = 16, wide = true, exact = true },
  { lanes = 8, columns = 8, wide = true },
  { lanes = 32, columns = 16, wide = true },
  { lanes = 32, columns = 4 },
}
for _, layout in ipairs(layouts) do
  layout.scans = true
end

---@param plan lg.Plan
return function(plan)
  rows.plan(plan, layouts, THREADS)
end
