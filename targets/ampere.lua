-- Ampere. Its PTX also runs on every later GPU.
local family = require "targets.common.family"
local nvptx = require "targets.common.nvptx"

local target = nvptx()
target.features = "+ptx78"
target.max_shared = 99 * 1024 -- the least among the GPUs that load it

return family(target, {
  { name = "sm_80", compute_units = 108, limits = { clock_mhz = 1410, memory_gbps = 2039, shared_bytes = 164 * 1024 } },
})
