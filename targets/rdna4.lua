-- RDNA 4.
local amdgpu = require "targets.common.amdgpu"
local dual_issue = require "targets.common.dual_issue"
local family = require "targets.common.family"
local k = require "lanegen.kernel"
local rdna = require "targets.common.rdna"

local target = rdna()
target.mend_assembly = dual_issue.mend_if(dual_issue.first_overwrites_source)
target.limits.matrix_rate = 256
target.await_shared_stores = k.effect("s_wait_dscnt 0", "void()", "~{memory}")
target.matrix = amdgpu.matrix(target.wave, 16, {
  bf16 = k.effect("llvm.amdgcn.wmma.f32.16x16x16.bf16.v8f32.v8i16", "v8f32(v8i16,v8i16,v8f32)"),
  f16 = k.effect("llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v8f16", "v8f32(v8f16,v8f16,v8f32)"),
})

return family(target, {
  { name = "gfx1200", compute_units = 32, limits = { clock_mhz = 3130, memory_gbps = 320 } }, -- 9060 XT
  { name = "gfx1201", compute_units = 64, limits = { clock_mhz = 2970, memory_gbps = 640 } }, -- 9070 XT
  { name = "gfx12-generic", compute_units = 64, limits = { clock_mhz = 2970, memory_gbps = 640 } },
})
