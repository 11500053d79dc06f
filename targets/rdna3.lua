-- RDNA 3 and 3.5.
local family = require "targets.common.family"
local k = require "lanegen.kernel"
local rdna = require "targets.common.rdna"

local wmma = {
  bf16 = k.effect("llvm.amdgcn.wmma.f32.16x16x16.bf16.v8f32.v16i16", "v8f32(v16i16,v16i16,v8f32)"),
  f16 = k.effect("llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16", "v8f32(v16f16,v16f16,v8f32)"),
}

local target = rdna()
target.limits.matrix_rate = 128

-- Both halves of a wave hold the same operands, and alternate lines of the sums.
target.matrix = {
  columns = 16, depth = 16, lane_depth = 16, a_lines = { 0 }, sums = 8,
  line = function(lane)
    return lane % 16
  end,
  depth_group = function()
    return k.value(0)
  end,
  sum_place = function(lane, index)
    return lane // 16 + 2 * index, lane % 16
  end,
  multiply = function(kind, a, b, sums)
    return wmma[kind](k.vector(a[1]), k.vector(b), sums)
  end,
}

return family(target, {
  { name = "gfx1151", compute_units = 40, limits = { clock_mhz = 2900, memory_gbps = 256 } },
})
