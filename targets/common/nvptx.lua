-- What NVIDIA's GPUs from Ampere on share. A family adds how it fills a ring.
local indices = require "targets.common.indices"
local k = require "lanegen.kernel"

local REGISTERS = 65536 -- in a compute unit

local barrier = k.effect("llvm.nvvm.barrier.cta.sync.aligned.all", "void(i32)")
local butterfly = k.effect("llvm.nvvm.shfl.sync.bfly.i32", "i32(i32,i32,i32,i32)")
local broadcast = k.effect("llvm.nvvm.shfl.sync.idx.i32", "i32(i32,i32,i32,i32)")
local permute = k.pure("llvm.nvvm.prmt", "i32(i32,i32,i32)")
-- Adds a zero that ptxas cannot see through, since workgroups have one dimension.
local in_register = k.pure("{ .reg .u32 zero; mov.u32 zero, %tid.y; add.u32 $0, zero, $1; }", "i32(i32)", "=r,r")
local dot4_signed = k.pure("llvm.nvvm.idp4a.s.s", "i32(i32,i32,i32)")
local dot4_mixed = k.pure("llvm.nvvm.idp4a.u.s", "i32(i32,i32,i32)")
local bf16_pair = k.pure("llvm.nvvm.ff2bf16x2.rn", "v2bf16(f32,f32)")
-- Ptxas folds these into the packed instruction that reads them.
local low_twice = k.pure("{ .reg .b16 x, y; mov.b32 {x, y}, $1; mov.b32 $0, {x, x}; }", "i32(i32)", "=r,r")
local high_twice = k.pure("{ .reg .b16 x, y; mov.b32 {x, y}, $1; mov.b32 $0, {y, y}; }", "i32(i32)", "=r,r")
local count_around = k.effect("atom.acq_rel.gpu.global.inc.u32 $0, [$1], $2;", "i32(p1,i32)", "=r,l,r,~{memory}")
local vote = k.effect("llvm.nvvm.vote.any.sync", "i1(i32,i1)")
local converge = k.effect("bar.warp.sync -1;", "void()", "~{memory}")
local transpose = k.effect("movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", "i32(i32)", "=r,r")
local f16_pair = k.pure("llvm.nvvm.ff2f16x2.rn", "v2f16(f32,f32)")
local load_four = k.effect("llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3", "s4i32(p3)")
local load_two = k.effect("llvm.nvvm.ldmatrix.sync.aligned.m8n8.x2.b16.p3", "s2i32(p3)")
local load_transposed = k.effect("llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3", "s4i32(p3)")
-- These leave nothing in the PTX but a move.
local hold = {
  int = k.effect("", "i32(i32)", "=r,0"), float = k.effect("", "f32(f32)", "=f,0"),
  global = k.effect("", "p1(p1)", "=l,0"),
}
local mma = {
  bf16 = k.effect("llvm.nvvm.mma.m16n8k16.row.col.bf16", "s4f32(i32,i32,i32,i32,i32,i32,f32,f32,f32,f32)"),
  f16 = k.effect("llvm.nvvm.mma.m16n8k16.row.col.f32.f32",
    "s4f32(v2f16,v2f16,v2f16,v2f16,v2f16,v2f16,f32,f32,f32,f32)"),
}

---@param x lg.Value
---@return lg.Value
local function unchanged(x)
  return x
end

---@param prefill table<string, lg.Strategy[]> the family's strategies for many tokens
---@return table target a fresh table, for a family to complete
return function(prefill)
  local target = {
    vendor = "nvptx",
    triple = "nvptx64-nvidia-cuda",
    passes = "function(sroa,early-cse<memssa>,simplifycfg,loop-mssa(licm),instsimplify,adce)",
    calling_convention = 71, -- ptx_kernel
    workgroup_scope = "block",
    device_scope = "device",
    wave = 32,
    shared_at_launch = true,
    selector_bits = 4,
    max_byte = 255,
    max_pair_byte = 127,
    bank_bytes = 128,
    bf16_nudge = 1,
    f16_nudge = 1,
    limits = {
      simds = 4, lanes_per_clock = 32, registers = 512, register_granule = 8, max_waves = 16, matrix_overlaps = true,
    },
    pin = k.pure("mov.b32 $0, $1;", "i32(i32)", "=r,r"),
    afresh = k.effect("mov.b32 $0, $1;", "i32(i32)", "=r,r"),
    in_each_lane = in_register, -- an instruction takes one uniform operand, and ptxas copies a second for every use
    pin_uniform = unchanged,
    settle = unchanged,
    dot4_unsigned = k.pure("llvm.nvvm.idp4a.u.u", "i32(i32,i32,i32)"),
    dot2_unsigned = k.pure("llvm.nvvm.idp2a.u.u", "i32(i32,i32,i1,i32)"),
    choose_bits = k.pure("lop3.b32 $0, $1, $2, $3, 0xca;", "i32(i32,i32,i32)", "=r,r,r,r"),
    maximum = k.pure("llvm.maximum.f32", "f32(f32,f32)"),
    exp2 = k.pure("llvm.nvvm.ex2.approx.ftz.f32", "f32(f32)"),
    log2 = k.pure("llvm.nvvm.lg2.approx.ftz.f", "f32(f32)"),
    rsqrt = k.pure("llvm.nvvm.rsqrt.approx.ftz.f", "f32(f32)"),
    reciprocal = k.pure("llvm.nvvm.rcp.approx.ftz.f", "f32(f32)"),
    bf16_fma = k.pure("llvm.fma.v2bf16", "v2bf16(v2bf16,v2bf16,v2bf16)"),
    saturated_fma = k.pure("fma.rn.sat.f32 $0, $1, $2, $3;", "f32(f32,f32,f32)", "=f,f,f,f"),
    prefetch = k.effect("prefetch.global.L2 [$0];", "void(p1)", "l"),
    wave_barrier = converge,
    schedule_barrier = function() end,
    await_inputs = function() end,
    release_next = function() end,
  }
  indices(target, "llvm.nvvm.read.ptx.sreg.tid", "llvm.nvvm.read.ptx.sreg.ctaid")

  function target.attributes(threads, workgroups)
    local whole, fraction = math.modf(workgroups or 1)
    return {
      ["nvvm.maxntid"] = tostring(threads),
      ["nvvm.minctasm"] = ("%d"):format(whole),
      ["nvvm.maxnreg"] = fraction > 0 and ("%d"):format(REGISTERS // (threads * workgroups) // 8 * 8) or nil,
    }
  end

  function target.hold(x)
    return hold[k.type(x)](x)
  end

  function target.barrier()
    barrier(0)
  end
  target.shared_barrier = target.barrier

  -- This tells ptxas that it may keep the value in a uniform register.
  function target.uniform(x)
    return broadcast(-1, x, 0, 31)
  end

  -- A fence on each side would take two trips to memory more.
  function target.count_arrival(counter, last)
    return count_around(counter, last)
  end

  function target.any(condition)
    return vote(-1, condition)
  end

  function target.exchange(x, distance)
    local bits = butterfly(-1, x:as_int(), distance, 31)
    return k.type(x) == "float" and bits:as_f32() or bits
  end

  -- Ptxas repeats cheap arithmetic in every turn of a loop, even with registers to spare, but never a shuffle.
  function target.remember(x)
    return target.exchange(x, 0)
  end

  -- A permute takes one constant. Given two, ptxas would load the other afresh for every use.
  function target.permute(low, high, selectors)
    if k.constant(high) and k.constant(selectors) and k.constant(high) ~= 0 then
      high = in_register(high)
    elseif k.constant(high) and k.constant(low) then
      low = in_register(low)
    end
    return permute(low, high, selectors)
  end

  function target.dot4(weights, activations, sum, unsigned_weights)
    return (unsigned_weights and dot4_mixed or dot4_signed)(weights, activations, sum)
  end

  function target.bf16_pair(low, high)
    return bf16_pair(high, low)
  end

  function target.half_twice(word, half)
    return (half == 0 and low_twice or high_twice)(word)
  end

  function target.f16_pair(low, high)
    return f16_pair(high, low)
  end

  function target.ldexp(x, exponent)
    local half = exponent >> 1
    return x * (half + 127 << 23):as_f32() * (exponent - half + 127 << 23):as_f32()
  end

  target.matrix = {
    columns = 8, depth = 16, lane_depth = 4, a_lines = { 0, 8 }, sums = 4,
    line = function(lane)
      return lane // 4
    end,
    depth_group = function(lane)
      return lane % 4
    end,
    sum_place = function(lane, index)
      return lane // 4 + index // 2 * 8, lane % 4 * 2 + index % 2
    end,
    sums_as_b = function(pairs)
      return k.list { transpose(pairs[1]), transpose(pairs[2]) }
    end,
    line_at = function(slot)
      return slot % 4 // 2 * 8 + slot // 4 * 2 + slot % 2
    end,
    load_a = function(corner, pitch, lane)
      local words = k.elements(load_four(corner + (lane % 16 * pitch + lane // 16 * 16)))
      return { { words[1], words[3] }, { words[2], words[4] } }
    end,
    load_b = function(corner, pitch, lane)
      return k.elements(load_two(corner + (lane % 8 * pitch + lane // 8 % 2 * 16)))
    end,
    load_transposed = function(_, corner, pitch, lane)
      local row = lane // 16 * 8 + lane % 2 * 4 + lane % 8 // 2
      local words = k.elements(load_transposed(corner + (row * pitch + lane // 8 % 2 * 16)))
      return { { words[1], words[3] }, { words[2], words[4] } }
    end,
    multiply = function(kind, a, b, sums)
      return mma[kind](a[1][1], a[2][1], a[1][2], a[2][2], b[1], b[2], table.unpack(k.elements(sums)))
    end,
  }

  target.attention = {
    waves = 8, workgroups = 1, unsplit_keys = 256, merged_kib = 96, wide_rows = 16, row_groups = 4,
    split_keys = 32, prefill_workgroups = 1,
  }

  target.matmul = {
    plain = {
      { template = "resident", name = "decode1", tokens = 1, up_to = 1 },
      { template = "exact", name = "exact_stream", tokens = 1, up_to = 1, streams = { weights = 1 << 20, row = 512 } },
      { template = "exact", name = "exact1", tokens = 1, up_to = 1, log2_most_weights = 23 },
      {
        template = "exact", name = "exact4_small", tokens = 4, up_to = 128, log2_most_weights = 23,
        rows = 2, runs = 2, most_teams = 2,
      },
      { template = "exact", name = "exact4", tokens = 4, up_to = 128, log2_most_weights = 23 },
      {
        template = "resident", name = "decode2", tokens = 2, up_to = 2, up_to_if_tiny = 4,
        shared_kib = 195, table_kib = 48,
      },
      { template = "skinny", name = "decode8", tokens = 8, up_to = 8 },
      { template = "skinny", name = "decode16", tokens = 16, up_to = 16 },
    },
    experts = {
      { template = "resident", name = "experts_mixed", tokens = 1, up_to = 2, mixes = true },
      { template = "resident", name = "experts1", tokens = 1, up_to = 2 },
      { template = "exact", name = "experts_exact1", tokens = 1, up_to = 1 },
      { template = "skinny", name = "experts8", tokens = 8, up_to = 4, grouped = true },
    },
  }
  for kind, strategies in pairs(target.matmul) do
    table.move(prefill[kind], 1, #prefill[kind], #strategies + 1, strategies)
  end
  table.insert(target.matmul.plain, { template = "exact", name = "exact8", tokens = 8 })
  table.insert(target.matmul.experts, { template = "exact", name = "experts_exact8", tokens = 8, grouped = true })
  return target
end
