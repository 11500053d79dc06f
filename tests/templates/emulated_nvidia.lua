-- NVIDIA's kernels and lowering choices on gfx1151, so that the simulator and its checks can run them. Its permute,
-- matrix product and packed bf16 arithmetic are spelt out from the PTX manual's definitions, and its ring is a plain
-- copy.
local core = require "lanegen.core"
local family = require "targets.common.family"
local k = require "lanegen.kernel"
local nvptx = require "targets.common.nvptx"
local rdna = require "targets.common.rdna"

local nvidia, target = nvptx { plain = {}, experts = {} }, rdna()
local byte_permute, read_lane = target.permute, k.effect("llvm.amdgcn.ds.bpermute", "i32(i32,i32)")

for name in ("selector_bits max_pair_byte bank_bytes bf16_nudge f16_nudge"):gmatch "%S+" do
  target[name] = nvidia[name]
end
target.matrix, target.matmul = nvidia.matrix, { plain = {}, experts = {} }
for kind, strategies in pairs(target.matmul) do
  for _, strategy in ipairs(nvidia.matmul[kind]) do
    strategy.waves, strategy.threads, strategy.sums_kib = 2, 64, 2
    if strategy.tokens == 16 or strategy.grouped then
      strategy.up_to = nil -- in place of the prefill kernels
    end
    strategies[#strategies + 1] = strategy
  end
end

function target.permute(low, high, selectors)
  local nibbles = k.value(selectors):fields(4, 4)
  local chosen = byte_permute(low, high, k.join(nibbles:bits(0, 3), 8))
  local wants_sign = k.join(nibbles:bits(3, 1), 8)
  return chosen & ~(wants_sign * 255) | (chosen >> 7 & wants_sign) * 255
end

target.in_each_lane = target.pin

function target.choose_bits(mask, set, clear)
  return mask & set | ~mask & clear
end

function target.dot2_unsigned(halves, bytes, half, sum)
  local x, y = k.value(halves):fields(16, 2), k.value(bytes):bits(16 * half, 16):fields(8, 2)
  return sum + x[1] * y[1] + x[2] * y[2]
end

local function halves(pair)
  return k.value(pair):fields(16, 2):as_bf16()
end

function target.bf16_pair(low, high)
  local bits = k.list { k.value(low), k.value(high) }:as_int()
  return k.join((bits + 0x7fff + bits:bits(16, 1)) >> 16, 16)
end

function target.half_twice(word, half)
  return word:bits(16 * half, 16) * 0x10001
end

function target.saturated_fma(x, y, z)
  return k.fma(x, y, z):max(0):min(1)
end

function target.f16_pair(low, high)
  return k.join(k.to_f16(k.list { k.value(low), k.value(high) }), 16)
end

function target.bf16_fma(x, y, z)
  return target.bf16_pair(table.unpack(k.fma(halves(x), halves(y), halves(z))))
end

-- Gfx11's WMMA does the arithmetic, on operands gathered from the lanes that hold them.
local wmma = {
  bf16 = k.effect("llvm.amdgcn.wmma.f32.16x16x16.bf16.v8f32.v16i16", "v8f32(v16i16,v16i16,v8f32)"),
  f16 = k.effect("llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16", "v8f32(v16f16,v16f16,v8f32)"),
}
function target.matrix.multiply(kind, a, b, sums)
  local lane = target.thread() % 32
  local function line(words)
    return k.map(8, function(i)
      return read_lane((lane % 8 * 4 + i // 2) * 4, words[i % 2 + 1])
    end)
  end
  local zeros = k.vector(k.map(8, function()
    return 0.0
  end))
  -- With the operands swapped, lane l has row l % 16, and its sum i is for column 2 * i + l // 16.
  local product = k.elements(wmma[kind](k.vector(line(b)),
    k.vector(k.select((lane % 16):lt(8), line(a[1]), line(a[2]))), zeros))
  return k.vector(k.elements(sums) + k.map(4, function(i)
    local result = k.value(0)
    for pair = 0, 3 do
      local found = read_lane((lane // 4 + i // 2 * 8 + i % 2 * 16) * 4, product[pair + 1]:as_int())
      result = k.select((lane % 4):eq(pair), found, result)
    end
    return result:as_f32()
  end))
end

-- Movmatrix: lane l has row l // 4 of an 8 by 8 matrix, and the columns 2 * (l % 4) and the next.
function target.matrix.sums_as_b(pairs, lane)
  return k.map(#pairs, function(i)
    return k.join(k.map(2, function(half)
      return read_lane(((lane % 4 * 2 + half) * 4 + lane // 8) * 4, pairs[i + 1]):bits(lane // 4 % 2 * 16, 16)
    end), 16)
  end)
end

-- Ldmatrix: lane l gets the same part of each 8 by 8 matrix.
function target.matrix.load_b(corner, pitch, lane)
  return k.map(2, function(i)
    return k.load(corner + (lane // 4 * pitch + lane % 4 * 4 + 16 * i), "int")
  end)
end

function target.matrix.load_a(corner, pitch, lane)
  return { target.matrix.load_b(corner, pitch, lane), target.matrix.load_b(corner + 8 * pitch, pitch, lane) }
end
target.matrix.load_transposed = nil
target.attention.wide_rows = 16

-- NVIDIA faults on an access that is less aligned than it claims, which AMD allows. Here it gets the wrong bytes.
local make = core.make
function core.make(op, kind, width, args, alignment, ...) ---@diagnostic disable-line: duplicate-set-field
  if (op == "load" or op == "store") and k.type(args[1]) == "shared" then
    args[1] = args[1] + -(k.int(args[1]) & alignment - 1)
  end
  return make(op, kind, width, args, alignment, ...)
end

local function fence_wave()
  k.fence(false, "wavefront")
  k.fence(true, "wavefront")
end

-- A copy's bytes stay inverted until it is committed and waited for, and the wave has met. Each thread logs where its
-- copies went, in the ring's own bytes.
local LOG_BYTES = 64
local RING_BYTES = 2 * target.wave * LOG_BYTES
local log, started, committed, arrived

local function invert(to, from)
  k.store_words(to, k.load_words(from, "int", 4, 16) ~ -1, 16)
end

target.copies = {
  start_when = function(condition, to, from)
    k.when(condition, function()
      invert(to, from)
      k.store(log + started:get(), k.int(to) - k.int(log))
      started:set(started:get() + 4)
    end)
  end,
  commit = function()
    committed:set(started:get())
  end,
  wait = function(groups)
    arrived:set(groups == 0 and committed:get() or 0)
  end,
}

function target.wave_barrier()
  k.when(arrived ~= nil and arrived:get():gt(0), function() -- only a ring has copies
    k.loop(0, arrived:get(), 4, function(at)
      local to = log + k.load(log + at, "int")
      invert(to, to)
    end)
    started:set(0)
    committed:set(0)
    arrived:set(0)
  end)
  fence_wave()
end

-- Each of the two waves has a stage to itself. So the ring adds no barrier, which would hide one that a kernel lacks.
target.rings = { bytes = RING_BYTES, most_stages = 2, producer_threads = 0 }
function target.rings.run(spec)
  assert(spec.consumers == 2 * target.wave)
  local stage = spec.memory + RING_BYTES + target.thread() // target.wave * spec.stage_bytes
  log = spec.memory + target.thread() * LOG_BYTES
  started, committed, arrived = k.variable(0), k.variable(0), k.variable(0)
  spec.consume {
    open = target.barrier,
    barrier = target.barrier,
    release = fence_wave,
    acquire = function(source)
      k.loop(0, source.rows, 1, function(row)
        k.loop(target.thread() % target.wave, source.bytes, target.wave, function(at)
          local start = source.address + k.long(source.pick and source.pick(row) or row) * source.stride
          local byte = k.load(start + at, "u8")
          k.store(stage + (k.int(source.address) % 16 + row * source.pitch + at), byte, "u8")
        end)
      end)
      fence_wave()
      return stage
    end,
  }
end

return family(target, { { name = "gfx1151", compute_units = 4 } })
