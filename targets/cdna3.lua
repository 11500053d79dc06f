-- CDNA 3: the MI300 series.
local amdgpu = require "targets.common.amdgpu"
local cdna = require "targets.common.cdna"
local family = require "targets.common.family"
local wait_states = require "targets.common.wait_states"

local MFMA_LATENCY = 3

local target = cdna.target()
target.mend_assembly = wait_states(MFMA_LATENCY)
target.limits.matrix_rate, target.limits.shared_bytes = 512, target.max_shared
target.matrix = amdgpu.matrix(target.wave, 16, {
  bf16 = cdna.mfma("16x16x16bf16.1k", "v4i16"),
  f16 = cdna.mfma("16x16x16f16", "v4f16"),
})

return family(target, {
  { name = "gfx942", compute_units = 304, limits = { clock_mhz = 2100, memory_gbps = 5300 } }, -- MI300X
})
