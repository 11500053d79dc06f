-- Ampere. Its PTX also runs on every later GPU.
local family = require "targets.common.family"
local k = require "lanegen.kernel"
local mbarrier = require "targets.common.mbarrier"
local nvptx = require "targets.common.nvptx"

local copy = mbarrier.assembly("cp.async.cg.shared.global [$0], [$1], 16, $2;", "void(i32,i64,i32)", "r,l,r")
local arrive_after_copies = mbarrier.assembly("cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", "void(i32)", "r")

local target = nvptx {
  plain = {
    { template = "tiled", name = "prefill32", tokens = 32, up_to = 64 },
    { template = "tiled", name = "prefill128", tokens = 128 },
  },
  experts = { { template = "tiled", name = "experts32", tokens = 32, grouped = true } },
}
target.features = "+ptx78"
target.max_shared = 99 * 1024 -- the least among the GPUs that load it

target.rings = mbarrier.rings(target, {
  wait = mbarrier.waiter "test_wait",
  arrivals = target.wave,
  after_init = function() end,
  finish = mbarrier.assembly("cp.async.wait_all;", "void()", ""),
  fill = function(filling)
    local source = filling.source
    k.loop(filling.first, source.rows, filling.step, function(row)
      local from, to, bytes = mbarrier.window(source, filling.stage, row)
      local readable = k.int((source.limit - from):min(k.long(bytes)))
      k.loop(filling.lane * 16, bytes, 16 * target.wave, function(at)
        copy(to + at, from + at, (readable - at):min(16))
      end)
    end)
    arrive_after_copies(filling.full)
  end,
})

return family(target, {
  {
    name = "sm_80", compute_units = 108,
    limits = { clock_mhz = 1410, memory_gbps = 2039, matrix_rate = 256, shared_bytes = 164 * 1024 },
  },
})
