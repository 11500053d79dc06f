-- What every product does with its sums. Each part is switched at run time:
--
--   value   = sum + bias + addend       for each pass; the sum and the bias are 0 where an id is out of range
--   result  = value                     or, of a gated pair, glu(gate's value, up's value)
--
-- A kernel that holds one pass's sums at a time calls `store`. Up's values then wait in dst until the thread that wrote
-- them reads them back for the gate. One that holds both calls the parts itself.
local glu = require "kernels.matmul.glu"
local k = require "lanegen.kernel"

local sink = {}

-- Where a pair has no kernel, the runtime leaves up's product in dst, and passes that to the gate's as its addend.
local GATES_THE_ADDEND = 2

---One result.
---@class lg.Cell
---@field row lg.Value
---@field index lg.Value[] along axes 1 to 3 of dst

---@param operand lg.PlanOperand
---@param axis integer
---@return lg.Expression stride 0 along an axis that is broadcast
function sink.step(operand, axis)
  return operand.nb[axis + 1] * operand.ne[axis + 1]:ne(1)
end

---@param matmul lg.Matmul
---@param spec lg.Dispatch
function sink.bind(matmul, spec)
  local plan, buffers, ints, longs = matmul.plan, spec.buffers, spec.ints, spec.longs
  for i, matrix in ipairs(matmul.matrices) do
    buffers["dst" .. i], longs["dst_step1_" .. i] = matrix.dst, matrix.dst and matrix.dst.nb1
    buffers["bias" .. i], ints["has_bias" .. i] = matrix.bias, matrix.bias and 1 - matrix.bias.absent or 0
    longs["bias_step" .. i] = matmul.ids and sink.step(matrix.bias, 1)
  end
  longs.dst_step2, longs.dst_step3 = plan.dst.nb2, plan.dst.nb3
  if matmul.is_gated then
    glu.bind(plan, spec)
  elseif matmul.addend then
    buffers.addend, ints.epilogue, ints.addend_step0 = matmul.addend, plan.epilogue, sink.step(matmul.addend, 0)
    for axis = 1, 3 do
      longs["addend_step" .. axis] = sink.step(matmul.addend, axis)
    end
  end
  if matmul.unmixed then
    local is_mixed, row_bytes = matmul.mix.absent:eq(0), matmul.rows * 4
    buffers.unmixed, ints.is_mixed, ints.epilogue = matmul.unmixed, is_mixed, plan.epilogue * matmul.mix.absent
    longs.dst_step1_1 = plan.select(is_mixed, row_bytes, plan.dst.nb1)
    longs.dst_step2 = plan.select(is_mixed, row_bytes * matmul.ids.ne0, plan.dst.nb2)
  end
end

---@param cells lg.Cell[]
---@param address fun(cell: lg.Cell): lg.Value
---@return lg.List
local function load_each(cells, address)
  return k.map(#cells, function(i)
    return k.load(address(cells[i + 1]), "float")
  end)
end

---@param pass lg.Pass
---@return fun(cell: lg.Cell): lg.Value address in dst
local function destination(pass)
  local a = pass.work.a
  local first, step1 = pass.argument "dst", pass.argument "dst_step1_"
  first = a.unmixed and k.select(a.is_mixed:ne(0), a.unmixed, first) or first
  return function(cell)
    return first + (cell.index[1] * step1 + cell.index[2] * a.dst_step2 + cell.index[3] * a.dst_step3) + cell.row * 4
  end
end

---@param pass lg.Pass
---@return lg.Value epilogue 0 where there is no addend, as for all but the first of a stack
local function epilogue(pass)
  local is_later = pass.work.picks[2]
  return is_later ~= nil and k.select(is_later, 0, pass.work.a.epilogue) or pass.work.a.epilogue
end

---Reads what goes with the sums. It does not need them, so a kernel may ask early.
---@param pass lg.Pass
---@param cells lg.Cell[]
---@return lg.List extras each cell's bias and addend together
function sink.extras(pass, cells)
  local work, a, extras = pass.work, pass.work.a, k.repeated(-0.0, #cells)
  if not work.matmul.strategy.mixes then -- which has several experts' biases to add, and does so itself
    extras = k.either(pass.argument "has_bias":ne(0) & work.exists, function()
      local first = pass.argument "bias" + (work.matmul.ids and work.matrix[1] * pass.argument "bias_step" or 0)
      return load_each(cells, function(cell)
        return first + cell.row * 4
      end)
    end, extras)
  end
  return not a.addend and extras or k.either(epilogue(pass):ne(0), function()
    return extras + load_each(cells, function(cell)
      local offset = cell.index[1] * a.addend_step1 + cell.index[2] * a.addend_step2 + cell.index[3] * a.addend_step3
      return a.addend + offset + cell.row * a.addend_step0
    end)
  end, extras)
end

---@param pass lg.Pass
---@param sums lg.List
---@param extras lg.List
---@return lg.List values
function sink.values(pass, sums, extras)
  local work = pass.work
  sums = k.select(work.exists, sums, 0)
  return not work.a.addend and sums + extras or k.either(epilogue(pass):eq(GATES_THE_ADDEND), function()
    return glu.usual(work.matmul.plan, sums, extras)
  end, sums + extras)
end

---@param pass lg.Pass
---@param cell lg.Cell
---@param result lg.Value
function sink.write(pass, cell, result)
  k.store(destination(pass)(cell), result)
end

---@param pass lg.Pass
---@param cells lg.Cell[]
---@param sums lg.List
---@return lg.List what this pass leaves in dst
local function finish(pass, cells, sums)
  local matmul, values = pass.work.matmul, sink.values(pass, sums, sink.extras(pass, cells))
  return not matmul.is_gated and values or k.either(pass.index:ne(0), function()
    return glu.apply(matmul.plan, pass.work.a, values, load_each(cells, destination(pass)))
  end, values)
end

---@param pass lg.Pass
---@param row lg.Value
---@param token lg.Operand
---@param sum lg.Value
function sink.store(pass, row, token, sum)
  local cell = { row = row, index = pass.work.dst_index(token) }
  sink.write(pass, cell, finish(pass, { cell }, k.list { sum })[1])
end

---Skips rows that are not the workgroup's, and tokens that its site lacks.
---@param pass lg.Pass
---@param rows lg.List
---@param tokens lg.Value[]
---@param sums lg.List by token, then by row
function sink.store_block(pass, rows, tokens, sums)
  local work, cells = pass.work, {}
  local limit = work.first_row + work.row_count
  for _, token in ipairs(tokens) do
    local index = work.dst_index(token:min(work.tokens - 1))
    for _, row in ipairs(rows) do
      cells[#cells + 1] = { row = row:min(limit - 1), index = index, is_wanted = token:lt(work.tokens) & row:lt(limit) }
    end
  end
  for i, result in ipairs(finish(pass, cells, sums)) do
    k.when(cells[i].is_wanted, function()
      sink.write(pass, cells[i], result)
    end)
  end
end

return sink
