-- What all of AMD's GPUs share. A family adds its wave size, dot products, matrix unit and lane exchange.
local indices = require "targets.common.indices"
local k = require "lanegen.kernel"

local bare_barrier = k.effect("llvm.amdgcn.s.barrier", "void()")
local wave_barrier = k.effect("llvm.amdgcn.wave.barrier", "void()")
local ballots = {
  [32] = k.effect("llvm.amdgcn.ballot.i32", "i32(i1)"), [64] = k.effect("llvm.amdgcn.ballot.i64", "i64(i1)"),
}
local schedule_barrier = k.effect("llvm.amdgcn.sched.barrier", "void(i32)")
local permute = k.pure("llvm.amdgcn.perm", "i32(i32,i32,i32)")
local dot4_unsigned = k.pure("llvm.amdgcn.udot4", "i32(i32,i32,i32,i1)")
local dpp = k.effect("llvm.amdgcn.mov.dpp.i32", "i32(i32,i32,i32,i32,i1)")

local amdgpu = {}

local first_lanes = k.pure("llvm.amdgcn.readfirstlane.p1", "p1(p1)")
local in_scalars = k.pure("", "p1(p1)", "=s,0")

---LLVM may compute even a uniform value in vector registers, and cannot then give it to assembly as a scalar.
---@param pointer lg.Value
---@return lg.Value
local function pin_uniform(pointer)
  return in_scalars(first_lanes(pointer))
end

---Reads from another lane in the same row of sixteen.
---@param bits lg.Value
---@param control integer
---@return lg.Value
function amdgpu.dpp(bits, control)
  return dpp(bits, control, 15, 15, true)
end

---A product of 16 by 16, in which each row of lanes holds its own share of the depth and of the sums' lines.
---@param wave integer
---@param depth integer
---@param instructions table<string, fun(a: lg.Value, b: lg.Value, sums: lg.Value): lg.Value> by kind of operand
---@return lg.Matrix
function amdgpu.matrix(wave, depth, instructions)
  local groups = wave // 16
  return {
    columns = 16, depth = depth, lane_depth = depth // groups, a_lines = { 0 }, sums = 16 // groups,
    line = function(lane)
      return lane % 16
    end,
    depth_group = function(lane)
      return lane // 16
    end,
    sum_place = function(lane, index)
      return lane // 16 * (16 // groups) + index, lane % 16
    end,
    sums_as_b = function(pairs)
      return pairs
    end,
    line_at = function(slot)
      local lane_depth, sums = depth // groups, 16 // groups
      return slot % lane_depth // sums * 16 + slot // lane_depth * sums + slot % sums
    end,
    multiply = function(kind, a, b, sums)
      return instructions[kind](k.vector(a[1]), k.vector(b), sums)
    end,
  }
end

---@return table target a fresh table, for a family to complete
function amdgpu.target()
  local target = {
    vendor = "amdgpu",
    triple = "amdgcn-amd-amdhsa",
    features = "",
    -- The graph is already simplified, and instcombine would undo its shared masks.
    passes = "function(sroa,early-cse<memssa>,simplifycfg,loop-mssa(licm),instsimplify,adce),amdgpu-attributor",
    calling_convention = 91, -- amdgpu_kernel
    workgroup_scope = "workgroup",
    device_scope = "agent",
    max_shared = 65536,
    selector_bits = 8,
    max_pair_byte = 255,
    bank_bytes = 0,
    bf16_nudge = 1.0028,
    f16_nudge = 1.00035,
    f16_pair = k.pure("llvm.amdgcn.cvt.pkrtz", "v2f16(f32,f32)"),
    ldexp = k.pure("llvm.ldexp.f32.i32", "f32(f32,i32)"),
    uniform = k.effect("llvm.amdgcn.readfirstlane.i32", "i32(i32)"),
    -- Left alone, LLVM turns a scalar base and a lane's 32-bit offset into 64-bit vector additions.
    pin = k.pure("", "i32(i32)", "=v,0"),
    afresh = k.effect("", "i32(i32)", "=v,0"),
    pin_uniform = pin_uniform,
    settle = k.effect("", "f32(f32)", "=v,0"),
    exp2 = k.pure("llvm.amdgcn.exp2.f32", "f32(f32)"),
    log2 = k.pure("llvm.amdgcn.log.f32", "f32(f32)"),
    rsqrt = k.pure("llvm.amdgcn.rsq.f32", "f32(f32)"),
    reciprocal = k.pure("llvm.amdgcn.rcp.f32", "f32(f32)"),
    await_shared_stores = k.effect("s_waitcnt lgkmcnt(0)", "void()", "~{memory}"),
    await_inputs = function() end,
    release_next = function() end,
  }
  indices(target, "llvm.amdgcn.workitem.id", "llvm.amdgcn.workgroup.id")

  function target.attributes(threads)
    return { ["amdgpu-flat-work-group-size"] = threads .. "," .. threads, ["uniform-work-group-size"] = "true" }
  end

  -- The bare barrier waits for no memory access. Nor is the fence enough: at the head of a loop, LLVM 22 can drop its
  -- wait for stores that the loop's tail made.
  function target.barrier()
    k.fence(false, "workgroup")
    target.await_shared_stores()
    bare_barrier()
    k.fence(true, "workgroup")
  end

  function target.shared_barrier()
    k.fence(false, "workgroup", true)
    target.await_shared_stores()
    bare_barrier()
    k.fence(true, "workgroup", true)
  end

  function target.wave_barrier()
    k.fence(false, "wavefront", true)
    wave_barrier()
    k.fence(true, "wavefront", true)
  end

  function target.any(condition)
    return ballots[target.wave](condition):ne(0)
  end

  function target.schedule_barrier()
    schedule_barrier(0)
  end

  -- A family gives `exchange_near` for lanes of one row, and `exchange_far` for the rest.
  function target.exchange(x, distance)
    local bits = (distance < 16 and target.exchange_near or target.exchange_far)(x:as_int(), distance)
    return k.type(x) == "float" and bits:as_f32() or bits
  end

  function target.permute(low, high, selectors)
    return permute(high, low, selectors)
  end

  function target.dot4_unsigned(x, y, sum)
    return dot4_unsigned(x, y, sum, false)
  end

  -- Cuts both floats with one permute.
  function target.bf16_pair(low, high)
    return permute(k.value(high):as_int(), k.value(low):as_int(), 0x07060302)
  end

  target.attention = {
    waves = 4, workgroups = 2, unsplit_keys = 128, split_keys = 64, merged_kib = 192, row_groups = 2,
    prefill_workgroups = 1,
  }

  target.matmul = {
    plain = {
      { template = "exact", name = "exact1", tokens = 1, up_to = 1, log2_most_weights = 22 },
      { template = "exact", name = "exact4", tokens = 4, up_to = 16, log2_most_weights = 22 },
      { template = "streamed", name = "decode1", tokens = 1, up_to = 1 },
      { template = "streamed", name = "decode4", tokens = 4, fewest = 2, up_to = 4 },
      { template = "streamed", name = "decode8", tokens = 8, fewest = 5, up_to = 8 },
      { template = "streamed", name = "decode16", tokens = 16, fewest = 9, up_to = 16 },
      { template = "tiled", name = "prefill32", tokens = 32, up_to = 64, ahead = 1 },
      { template = "tiled", name = "prefill256", tokens = 256 },
      { template = "tiled", name = "prefill128", tokens = 128, ahead = 1 },
      { template = "exact", name = "exact8", tokens = 8 },
    },
    experts = {
      { template = "streamed", name = "experts1", tokens = 1, up_to = 3 },
      { template = "tiled", name = "experts32", tokens = 32, up_to = 64, grouped = true, ahead = 1 },
      { template = "tiled", name = "experts128", tokens = 128, grouped = true, ahead = 1 },
      { template = "exact", name = "experts_exact8", tokens = 8, grouped = true },
    },
  }
  return target
end

return amdgpu
