-- What CDNA 3 and later share: waves of 64, signed dot products, and matrix units that run beside the vector ALU.
local amdgpu = require "targets.common.amdgpu"
local k = require "lanegen.kernel"

local dot4 = k.pure("llvm.amdgcn.sdot4", "i32(i32,i32,i32,i1)")
local swizzle = k.effect("llvm.amdgcn.ds.swizzle", "i32(i32,i32)")
local read_lane = k.effect("llvm.amdgcn.ds.bpermute", "i32(i32,i32)")

-- DPP controls that read from `lane ~ n`.
local XOR_1, XOR_2, XOR_3, XOR_7, XOR_8 = 0xb1, 0x4e, 0x1b, 0x141, 0x128
local near = { [1] = { XOR_1 }, [2] = { XOR_2 }, [4] = { XOR_7, XOR_3 }, [8] = { XOR_8 } }

local cdna = {}

---@return table target
function cdna.target()
  local target = amdgpu.target()
  target.wave, target.max_byte = 64, 127
  target.limits = { simds = 4, lanes_per_clock = 16, registers = 512, max_waves = 8, matrix_overlaps = true }
  -- Pairs of float operations become packed ones.
  target.passes = target.passes:gsub("adce", "slp-vectorizer,adce")

  -- No sum comes near the clamp. Asking for it selects the form whose sum need not first be copied to its result.
  function target.dot4(weights, activations, sum)
    return dot4(weights, activations, sum, true)
  end

  function target.exchange_near(bits, distance)
    for _, control in ipairs(near[distance]) do
      bits = amdgpu.dpp(bits, control)
    end
    return bits
  end

  function target.exchange_far(bits, distance)
    if distance == 16 then
      return swizzle(bits, distance << 10 | 31)
    end
    return read_lane((target.thread() % target.wave ~ distance) * 4, bits)
  end
  return target
end

---@param name string the intrinsic's, after its result type
---@param operand string the type of A and of B
---@return fun(a: lg.Value, b: lg.Value, sums: lg.Value): lg.Value
function cdna.mfma(name, operand)
  local mfma = k.effect("llvm.amdgcn.mfma.f32." .. name, ("v4f32(%s,%s,v4f32,i32,i32,i32)"):format(operand, operand))
  return function(a, b, sums)
    return mfma(a, b, sums, 0, 0, 0)
  end
end

return cdna
