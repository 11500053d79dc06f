-- Hopper.
local family = require "targets.common.family"
local k = require "lanegen.kernel"
local nvptx = require "targets.common.nvptx"

local target = nvptx()
target.features = "+ptx80"
target.max_shared = 227 * 1024
target.overlaps = true
target.await_inputs = k.effect("griddepcontrol.wait;", "void()", "~{memory}")
target.release_next = k.effect("griddepcontrol.launch_dependents;", "void()", "~{memory}")

return family(target, {
  {
    name = "sm_90", cpu = "sm_90a", compute_units = 132,
    limits = { clock_mhz = 1755, memory_gbps = 3350, shared_bytes = 228 * 1024 },
  },
})
