-- Fills a ring's stages with Hopper's bulk copies, one for each row.
local k = require "lanegen.kernel"
local mbarrier = require "targets.common.mbarrier"

local WAVE, LINE = 32, 16
-- Weights are read once, so they leave L2 before the activations and the code do.
local COPY = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
  .. "[$0], [$1], $2, [$3], $4;"

---With a leader and uniform operands, ptxas issues an instruction once; otherwise it loops over the lanes.
---@param instruction string
---@return string
local function by_leader(instruction)
  return "{ .reg .pred leads; elect.sync _|leads, -1; @leads " .. instruction .. " }"
end

local opaque = k.pure("mov.b32 $0, $1;", "i32(i32)", "=r,r")
local lane_copies = mbarrier.assembly("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [$3], $2; " .. COPY,
  "void(i32,i64,i32,i32,i64)", "r,l,r,r,l")
local wave_copies = mbarrier.assembly(by_leader(COPY), "void(i32,i64,i32,i32,i64)", "r,l,r,r,l")
local wave_expects = mbarrier.assembly(by_leader "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;",
  "void(i32,i32)", "r,r")

---Every row takes the same number of lines, which leaves a few uniform instructions for each.
---@param filling lg.Filling
---@param bytes lg.Value
local function fill_alike(filling, bytes)
  local source, step = filling.source, filling.step
  local start = k.int(filling.stage) + k.int(source.address) % LINE
  wave_expects(filling.full, k.ceildiv(source.rows - filling.first, step) * bytes)
  k.loop(filling.first, source.rows, step, function(counter)
    local row = opaque(counter) -- LLVM would keep both addresses as counters too, which takes longer to set up
    wave_copies(start + row * source.pitch & -LINE, k.long(source.address) + k.long(row) * source.stride & -LINE, bytes,
      filling.full, mbarrier.evict_first())
  end)
end

---Each lane finds a row of its own, and stops at the limit.
---@param filling lg.Filling
local function fill_by_lanes(filling)
  local source = filling.source
  k.loop(filling.first + filling.lane * filling.step, source.rows, WAVE * filling.step, function(row)
    local from, to, bytes = mbarrier.lines(source, filling.stage, row)
    local readable = k.int((source.limit - from):min(k.long(bytes)))
    -- A bulk copy takes whole lines, so the few bytes of a matrix's last one go singly.
    k.loop(readable & -LINE, readable, 1, function(at)
      k.store(to + at, k.load(source.address + (from + at - k.long(source.address)), "u8"), "u8")
    end)
    k.when(readable:ge(LINE), function()
      lane_copies(to, from, readable & -LINE, filling.full, mbarrier.evict_first())
    end)
  end)
  mbarrier.converge(-1)
  wave_expects(filling.full, 0)
end

---@type lg.Copier
return {
  wait = mbarrier.waiter "try_wait",
  arrivals = 1,
  after_init = mbarrier.order_before_copies,
  finish = function() end,
  fill = function(filling)
    local source = filling.source
    local is_aligned = ((k.int(source.address) | source.stride) % LINE):eq(0)
    local bytes = k.round_up(source.bytes + k.select(is_aligned, 0, LINE - 1), LINE)
    local last = k.long(source.address) + k.long(source.rows - 1) * source.stride
    k.when((last + bytes):le(source.limit) & not source.pick, function()
      fill_alike(filling, bytes)
    end, function()
      fill_by_lanes(filling)
    end)
  end,
}
