-- CDNA 4: a deeper matrix product, more workgroup memory, and rounding to bf16. Its lane swaps go unused: with their
-- copies and selects they cost more vector instructions than a pass through workgroup memory's crossbar.
local amdgpu = require "targets.common.amdgpu"
local cdna = require "targets.common.cdna"
local family = require "targets.common.family"
local k = require "lanegen.kernel"
local wait_states = require "targets.common.wait_states"

local MFMA_LATENCY = 4
local round_pair = k.pure("fptrunc", "v2bf16(v2f32)")

local target = cdna.target()
target.mend_assembly = wait_states(MFMA_LATENCY)
target.max_shared, target.bf16_nudge = 160 * 1024, 1
target.limits.matrix_rate, target.limits.shared_bytes = 1024, target.max_shared
target.matrix = amdgpu.matrix(target.wave, 32, {
  bf16 = cdna.mfma("16x16x32.bf16", "v8bf16"),
  f16 = cdna.mfma("16x16x32.f16", "v8f16"),
})

function target.bf16_pair(low, high)
  return round_pair(k.vector { low, high })
end

return family(target, {
  { name = "gfx950", compute_units = 256, limits = { clock_mhz = 2400, memory_gbps = 8000 } }, -- MI355X
})
