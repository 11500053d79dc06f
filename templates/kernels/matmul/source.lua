-- Where every product reads its activations. They are f32, or of a type that ggml's CPU backend converts them to by
-- itself. An RMS norm may stand between, which is a map and a statistic:
--
--   activation[i] = x[i] * norm[i] * factor,    factor = 1 / sqrt(mean(x * x) + eps)
--
-- The factor is the same for a whole column, so a kernel that sees all of it may as well apply that to its sums.
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"
local types = require "lanegen.op.types"
local weights = require "kernels.common.weights"

local source = { run = 4 } -- floats in the widest load

local RUN = source.run
local LINE_FLOATS = 32

---@param matrices lg.Weights[]
---@return boolean take_halves the formats are plain floats, whose kernels read F16 and BF16 too
local function take_halves(matrices)
  return matrices[1].format.block_weights == 1 and matrices[#matrices].format.block_weights == 1
end

---@param plan lg.Plan
---@param matrices lg.Weights[]
function source.require_readable(plan, matrices)
  local x, norm, block_bytes = plan.operands.x, plan.operands.norm, 0 ---@type lg.PlanOperand, lg.PlanOperand, any
  for name in (take_halves(matrices) and "f32 f16 bf16 q8_0 q8_1 q8_k" or "f32 q8_0 q8_1 q8_k"):gmatch "%S+" do
    block_bytes = plan.select(x.type:eq(types[name].id), types[name].bytes, block_bytes)
  end
  plan:require(block_bytes:ne(0), "these weights do not take activations of this type")
  plan:require(x.nb0:eq(block_bytes), "the activations' rows are not contiguous")
  plan:require(norm.ne0:le(1) | norm.nb0:eq(4), "the norm's weights are not contiguous")
end

---@param plan lg.Plan
---@return lg.Expression is_wide `load_runs` may read the activations and the norm
function source.is_wide(plan)
  local x = plan.operands.x
  return x.type:eq(types.f32.id) & weights.aligned(x, 4 * RUN) & (plan.operands.norm.align % (4 * RUN)):eq(0)
end

---Adds the arguments for reading the activations to a dispatch.
---@param matmul lg.Matmul
---@param spec lg.Dispatch
---@return lg.Dispatch
function source.bind(matmul, spec)
  local plan, x, norm = matmul.plan, matmul.x, matmul.plan.operands.norm
  for _, kind in ipairs { "buffers", "ints", "longs", "floats" } do
    spec[kind] = spec[kind] or {}
  end
  spec.buffers.x, spec.buffers.norm, spec.floats.eps = x, norm, plan.params.eps
  spec.longs.x_step1, spec.longs.x_step2, spec.longs.x_step3 = x.nb1, x.nb2, x.nb3
  spec.ints.length, spec.ints.x_type, spec.ints.x_is_wide = matmul.length, x.type, source.is_wide(plan)
  spec.ints.x_may_be_halves = take_halves(matmul.matrices) and 1 or 0
  spec.ints.is_normed = matmul.strategy.mixes and 0 or 1 - norm.absent
  return spec
end

---@param a lg.Arguments
---@param name string
---@return lg.Value
function source.is_of_type(a, name)
  return a.x_type:eq(types[name].id)
end

---@param a lg.Arguments
---@param index lg.Value[] along axes 1 to 3
---@return lg.Value
function source.column(a, index)
  return a.x + (index[1] * a.x_step1 + index[2] * a.x_step2 + index[3] * a.x_step3)
end

---Where an activation lies in a column of one of the Q8 types. Their blocks start with a scale, which Q8_1 follows
---with a sum.
---@param a lg.Arguments
---@param column lg.Value
---@param position lg.Value
---@return lg.Value code its address, aligned to 2 if the position is
---@return lg.Value scale
function source.find_q8(a, column, position)
  local is_k, is_0 = source.is_of_type(a, "q8_k"), source.is_of_type(a, "q8_0")
  local long, short = types.q8_k.weights, types.q8_0.weights
  local block = column + k.select(is_k, position // long * types.q8_k.bytes,
    position // short * k.select(is_0, types.q8_0.bytes, types.q8_1.bytes))
  local low, high = k.load(block, "u16"), k.load(block + 2, "u16")
  local code = block + ((position & k.select(is_k, long - 1, short - 1)) + k.select(is_0, 2, 4))
  return code, k.select(is_k, k.join({ low, high }, 16):as_f32(), low:as_f16())
end

---@param positions lg.List
---@param read fun(position: lg.Value): lg.Value
---@return fun(): lg.List
local function reader(positions, read)
  return function()
    return k.map(#positions, function(i)
      return read(positions[i + 1])
    end)
  end
end

---As `reader`, in a loop, for what is too rare to be worth its code and its registers.
---@param positions lg.List
---@param read fun(position: lg.Value): lg.Value
---@return fun(): lg.List
local function slow_reader(positions, read)
  return function()
    local queue = k.variables(positions) -- each turn takes a position from its front, and puts a value at its back
    k.loop(0, #positions, 1, function()
      local items = queue:get()
      local value = read(table.remove(items, 1)):as_int()
      queue:set(items .. value)
    end)
    return queue:get():as_f32()
  end
end

---@param first lg.Value
---@return fun(position: lg.Value): lg.Value
local function floats_from(first)
  return function(position)
    return k.load(first + position * 4, "float")
  end
end

---A column's values at any positions, as floats; zero past its end.
---@param a lg.Arguments
---@param column lg.Value
---@param positions lg.List
---@return lg.List
function source.gather(a, column, positions)
  local inside, like = positions:min(a.length - 1), k.repeated(0.0, #positions)
  local as_halves = reader(inside, function(position)
    local bits = k.load(column + position * 2, "u16")
    return k.select(source.is_of_type(a, "f16"), bits:as_f16(), bits:as_bf16())
  end)
  local as_q8 = slow_reader(inside, function(position)
    local code, scale = source.find_q8(a, column, position)
    return scale * k.load(code, "u8"):signed_bits(0, 8)
  end)
  local values = k.either(source.is_of_type(a, "f32"), reader(inside, floats_from(column)), function()
    local are_halves = a.x_may_be_halves:ne(0) & (source.is_of_type(a, "f16") | source.is_of_type(a, "bf16"))
    return k.either(are_halves, as_halves, as_q8, like)
  end, like)
  return k.select(positions:lt(a.length), values, 0)
end

---Floats of a source that `is_wide`; zeros from `limit` on.
---@param first lg.Value a column, or the norm's weights
---@param starts lg.List of runs
---@param limit lg.Value a multiple of a run
---@return lg.List
function source.load_runs(first, starts, limit)
  return k.map(#starts, function(i)
    local start = starts[i + 1]
    return k.select(start:lt(limit), k.load_words(first + start:min(limit - RUN) * 4, "float", RUN, 4 * RUN), 0)
  end)
end

---The map, at any positions.
---@param a lg.Arguments
---@param positions lg.List
---@return lg.List
function source.norm_weights(a, positions)
  return reader(positions:min(a.length - 1), floats_from(a.norm))()
end

---No kernel ahead writes the norm's weights, as a rule, so they can be on their way while it runs.
---@param target lg.Target
---@param a lg.Arguments
---@param threads integer
function source.prefetch_norm(target, a, threads)
  k.when(a.is_normed:ne(0) & (target.prefetch ~= nil), function()
    k.loop(target.thread() * LINE_FLOATS, a.length, threads * LINE_FLOATS, function(position)
      target.prefetch(a.norm + position * 4)
    end)
  end)
end

---@param sum lg.Operand
---@param values lg.Value[]
---@return lg.Value sum plus their squares
function source.add_squares(sum, values)
  for _, value in ipairs(values) do
    sum = k.fma(value, value, sum)
  end
  return sum --[[@as lg.Value]]
end

---@param target lg.Target
---@param a lg.Arguments
---@param squares lg.Value the sum of a whole column's
---@return lg.Value
function source.factor(target, a, squares)
  return target.rsqrt(k.fma(squares, target.reciprocal(a.length:float()), a.eps))
end

---A workgroup that reads a whole column for a statistic. Its memory starts with `reduce.workgroup_bytes`.
---@class lg.ColumnReaders
---@field target lg.Target
---@field a lg.Arguments
---@field column lg.Value
---@field threads integer
---@field runs integer that each loads at once

---@param readers lg.ColumnReaders
---@param how lg.Reduction
---@param total lg.Variable
---@param fold fun(values: lg.List, norm_weights: fun(): lg.List) adds some of the column to the total
---@return lg.Value total of the whole workgroup
local function statistic(readers, how, total, fold)
  local a, thread, threads = readers.a, readers.target.thread(), readers.threads
  local in_runs = k.select(a.x_is_wide:ne(0), a.length & -RUN, 0)
  k.loop(thread * RUN, in_runs, threads * RUN * readers.runs, function(first)
    local starts = k.map(readers.runs, function(i)
      return first + i * threads * RUN
    end)
    fold(source.load_runs(readers.column, starts, in_runs), function()
      return source.load_runs(a.norm, starts, in_runs)
    end)
  end)
  k.loop(in_runs + thread, a.length, threads, function(position)
    fold(source.gather(a, readers.column, k.list { position }), function()
      return source.norm_weights(a, k.list { position })
    end)
  end)
  return reduce.workgroup(readers.target, total:get(), how, a.shared, threads)
end

---@param readers lg.ColumnReaders
---@return lg.Value factor 1 without a norm
function source.find_factor(readers)
  return k.either(readers.a.is_normed:ne(0), function()
    local squares = k.variable(0.0)
    return { source.factor(readers.target, readers.a, statistic(readers, "sum", squares, function(values)
      squares:set(source.add_squares(squares:get(), values))
    end)) }
  end, { 1.0 })[1]
end

---@param a lg.Arguments
---@param values lg.List
---@param norm_weights fun(): lg.List
---@param factor lg.Value
---@return lg.List activations
function source.normed(a, values, norm_weights, factor)
  return k.either(a.is_normed:ne(0), function()
    return values * factor * norm_weights()
  end, values)
end

---@param a lg.Arguments
---@param column lg.Value
---@param positions lg.List
---@param factor lg.Value
---@return lg.List activations there
function source.read(a, column, positions, factor)
  return source.normed(a, source.gather(a, column, positions), function()
    return source.norm_weights(a, positions)
  end, factor)
end

---@param readers lg.ColumnReaders
---@param factor lg.Value
---@return lg.Value bits of the activations' greatest magnitude. As ints, a NaN is the greatest
function source.find_largest(readers, factor)
  local largest = k.variable(0)
  return statistic(readers, "max", largest, function(values, norm_weights)
    local activations = source.normed(readers.a, values, norm_weights, factor)
    largest:set(reduce.fold(largest:get() .. activations:abs():as_int(), "max"))
  end)
end

return source
