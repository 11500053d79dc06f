-- Reads a product's activations, which are f32 or Q8_1.
local k = require "lanegen.kernel"
local weights = require "kernels.common.weights"

local Q8_1 = { type = 9, values = 32, bytes = 36, codes_at = 4 }

local activations = { Q8_1 = Q8_1 }

---Adds the arguments that reading needs to a dispatch.
---@param problem lg.Problem
---@param spec lg.Dispatch
---@return lg.Dispatch
function activations.bind(problem, spec)
  local x = problem.plan.src1
  spec.ints, spec.longs = spec.ints or {}, spec.longs or {}
  spec.buffers.x, spec.ints.length = x, problem.length
  spec.ints.x_is_q8, spec.ints.x_is_aligned = x.type:eq(Q8_1.type), weights.aligned(x, 16)
  spec.longs.x_step1, spec.longs.x_step2, spec.longs.x_step3 = x.nb1, x.nb2, x.nb3
  return spec
end

---@param a table<string, lg.Value>
---@param index lg.Value[] along axes 1 to 3
---@return lg.Value
function activations.column(a, index)
  return a.x + (index[1] * a.x_step1 + index[2] * a.x_step2 + index[3] * a.x_step3)
end

---The activations at any positions, as floats; zero past the row's end.
---@param a table<string, lg.Value>
---@param column lg.Value
---@param positions lg.List
---@return lg.List
function activations.gather(a, column, positions)
  local inside = positions:min(a.length - 1)
  local function each(read)
    return function()
      return k.map(#positions, function(i)
        return read(inside[i + 1])
      end)
    end
  end
  local values = k.either(a.x_is_q8:ne(0), each(function(at)
    local block = at // Q8_1.values * Q8_1.bytes
    local code = k.load(column + (block + at % Q8_1.values) + Q8_1.codes_at, "u8"):signed_bits(0, 8)
    return k.load(column + block, "u16"):as_f16() * code
  end), each(function(at)
    return k.load(column + at * 4, "float")
  end), k.repeated(0.0, #positions))
  return k.select(positions:lt(a.length), values, 0)
end

return activations
