-- Ampere, and the later GPUs that run the same kernels: Ada and Blackwell. Each one's PTX also runs on every later GPU.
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
      local from, to, bytes = mbarrier.lines(source, filling.stage, row)
      local readable = k.int((source.limit - from):min(k.long(bytes)))
      k.loop(filling.lane * 16, bytes, 16 * target.wave, function(at)
        copy(to + at, from + at, (readable - at):min(16))
      end)
    end)
    arrive_after_copies(filling.full)
  end,
})

---@param name string
---@param units integer
---@param limits table<string, integer>
---@param features? string
---@return table member a GPU with the smaller multiprocessors of the desktop cards
local function desktop(name, units, limits, features)
  limits.shared_bytes, limits.max_waves, limits.matrix_rate = 100 * 1024, 12, 64
  return { name = name, compute_units = units, limits = limits, features = features }
end

return family(target, {
  {
    name = "sm_80", compute_units = 108, -- A100
    limits = { clock_mhz = 1410, memory_gbps = 2039, matrix_rate = 256, shared_bytes = 164 * 1024 },
  },
  desktop("sm_86", 82, { clock_mhz = 1695, memory_gbps = 936 }), -- RTX 3090
  desktop("sm_89", 128, { clock_mhz = 2520, memory_gbps = 1008 }), -- RTX 4090
  {
    name = "sm_100", features = "+ptx86", compute_units = 148, -- B200
    limits = { clock_mhz = 1965, memory_gbps = 8000, matrix_rate = 256, shared_bytes = 228 * 1024 },
  },
  desktop("sm_120", 170, { clock_mhz = 2407, memory_gbps = 1792 }, "+ptx87"), -- RTX 5090
})
