-- Hopper: bulk copies, warpgroup products, and kernels that start before the one ahead of them ends.
local bulk_copier = require "targets.common.bulk_copier"
local family = require "targets.common.family"
local k = require "lanegen.kernel"
local mbarrier = require "targets.common.mbarrier"
local nvptx = require "targets.common.nvptx"
local wgmma = require "targets.common.wgmma"

local NARROW = { 0, 16 } -- bits a weight: wider ones leave no room for a large tile

local target = nvptx {
  plain = {
    { template = "direct", name = "prefill64", tokens = 64, waves = 8, cycles = 2400, batch = 128 },
    { template = "direct", name = "prefill128", tokens = 128, waves = 8, cycles = 3300, batch = 128, bits = NARROW },
    { template = "direct", name = "prefill176", tokens = 176, waves = 8, cycles = 4100, table_kib = 16, bits = NARROW },
    {
      template = "direct", name = "prefill256", tokens = 256, waves = 8, cycles = 5400, table_kib = 16, stage = 64,
      bits = NARROW,
    },
    { template = "tiled", name = "prefill", tokens = 64 },
  },
  experts = {
    -- An expert's rows are short, so one workgroup starts and ends while another multiplies.
    {
      template = "direct", name = "experts64", tokens = 64, waves = 8, grouped = true, up_to = 112,
      workgroups = 2, stages = 3, table_kib = 16,
    },
    {
      template = "direct", name = "experts176", tokens = 176, waves = 8, grouped = true, table_kib = 16, bits = NARROW,
    },
    { template = "tiled", name = "experts", tokens = 32, grouped = true },
  },
}
wgmma(target)
target.meetings = mbarrier.meetings
target.tile_matrix = require "targets.common.wgmma_tiles"
target.features = "+ptx80"
target.max_shared = 227 * 1024
target.least_shared = 1024
target.overlaps = true
target.await_inputs = k.effect("griddepcontrol.wait;", "void()", "~{memory}")
target.release_next = k.effect("griddepcontrol.launch_dependents;", "void()", "~{memory}")
target.finite_f16s = k.pure("{ .reg .b32 most; mov.b32 most, 0x7bff7bff; min.NaN.xorsign.abs.f16x2 $0, $1, most; }",
  "i32(i32)", "=r,r")

-- A launch that overlaps the one before it costs less than counting arrivals does.
target.attention.merged_kib = 0
-- About what memory delivers while a small kernel runs and the next one starts.
target.attention.lead_kib = 6 * 1024

-- With half of a multiprocessor, a short kernel fetches its weights while the one before it still computes.
table.insert(target.matmul.plain, 1, {
  template = "resident", name = "decode1_half", tokens = 1, up_to = 1, shares_unit = true, table_kib = 48,
  bits = { 0, 3 },
})

target.rings = mbarrier.rings(target, bulk_copier)

return family(target, {
  {
    name = "sm_90", cpu = "sm_90a", compute_units = 132,
    limits = { clock_mhz = 1755, memory_gbps = 3350, matrix_rate = 512, shared_bytes = 228 * 1024 },
  },
})
