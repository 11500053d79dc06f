-- RDNA 3 and 3.5.
local dual_issue = require "targets.common.dual_issue"
local family = require "targets.common.family"
local k = require "lanegen.kernel"
local rdna = require "targets.common.rdna"

local wmma = {
  bf16 = k.effect("llvm.amdgcn.wmma.f32.16x16x16.bf16.v8f32.v16i16", "v8f32(v16i16,v16i16,v8f32)"),
  f16 = k.effect("llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16", "v8f32(v16f16,v16f16,v8f32)"),
}

local target = rdna()
target.mend_assembly = dual_issue.mend_if(dual_issue.sources_share_parity)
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
  sums_as_b = function(pairs, lane)
    local others = k.map(#pairs, function(i)
      return target.exchange(pairs[i + 1], 16)
    end)
    return k.select(lane:lt(16), pairs .. others, others .. pairs)
  end,
  line_at = function(slot)
    return slot % 8 * 2 + slot // 8
  end,
  multiply = function(kind, a, b, sums)
    return wmma[kind](k.vector(a[1]), k.vector(b), sums)
  end,
}

return family(target, {
  { name = "gfx1100", compute_units = 96, limits = { clock_mhz = 2500, memory_gbps = 960 } }, -- 7900 XTX
  { name = "gfx1101", compute_units = 60, limits = { clock_mhz = 2430, memory_gbps = 624 } }, -- 7800 XT
  { name = "gfx1102", compute_units = 32, limits = { clock_mhz = 2655, memory_gbps = 288, registers = 1024 } }, -- 7600
  { name = "gfx1103", compute_units = 12, limits = { clock_mhz = 2700, memory_gbps = 90, registers = 1024 } }, -- 780M
  { name = "gfx1150", compute_units = 16, limits = { clock_mhz = 2900, memory_gbps = 120, registers = 1024 } }, -- 890M
  { name = "gfx1151", compute_units = 40, limits = { clock_mhz = 2900, memory_gbps = 256 } }, -- 8060S
  { name = "gfx1152", compute_units = 8, limits = { clock_mhz = 3000, memory_gbps = 90, registers = 1024 } }, -- 860M
  { name = "gfx1153", compute_units = 2, limits = { clock_mhz = 2800, memory_gbps = 90, registers = 1024 } }, -- 820M
  { name = "gfx11-generic", compute_units = 40, limits = { clock_mhz = 2900, memory_gbps = 256, registers = 1024 } },
})
