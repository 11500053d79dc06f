-- What RDNA 3 and later share: waves of 32, mixed-sign dot products, and lane exchange within the ALU.
local amdgpu = require "targets.common.amdgpu"
local k = require "lanegen.kernel"

local dot4 = k.pure("llvm.amdgcn.sudot4", "i32(i1,i32,i1,i32,i32,i1)")
local other_row = k.effect("llvm.amdgcn.permlanex16.i32", "i32(i32,i32,i32,i32,i1,i1)")
local ROW_XMASK = 0x160

---@return table target
return function()
  local target = amdgpu.target()
  target.wave, target.max_byte, target.workgroup_units = 32, 255, 2
  target.limits = { simds = 2, lanes_per_clock = 32, shared_bytes = 65536, registers = 1536, max_waves = 16 }

  -- These quantize the activations once for each compute unit, which takes more instructions and one dispatch less.
  local function put_first(strategies, strategy)
    strategy.template, strategy.tokens, strategy.up_to, strategy.table_kib = "resident", 1, 1, 16
    table.insert(strategies, 1, strategy)
  end
  put_first(target.matmul.plain, { name = "fused1", only_fused = true })
  put_first(target.matmul.experts, { name = "experts_fused1", only_fused = true })
  put_first(target.matmul.experts, { name = "experts_mixed", mixes = true })

  function target.dot4(weights, activations, sum, unsigned_weights)
    return dot4(not unsigned_weights, weights, true, activations, sum, false)
  end

  function target.exchange_near(bits, distance)
    return amdgpu.dpp(bits, ROW_XMASK + distance)
  end

  function target.exchange_far(bits)
    return other_row(bits, bits, 0x76543210, 0xfedcba98, false, false)
  end
  return target
end
