-- For a format that rotates its blocks: a first kernel applies the norm and then the transposed rotation to the
-- activations, and the product's own kernels read those. A workgroup takes a column, and a thread a block at a time.
local grid = require "kernels.common.grid"
local k = require "lanegen.kernel"
local prepare = require "kernels.matmul.prepare"
local source = require "kernels.matmul.source"
local types = require "lanegen.op.types"
local variables = require "lanegen.plan.variables"

local rotation = {}

local THREADS, ALIGNMENT = 128, 256

---@param matmul lg.Matmul
function rotation.reserve(matmul)
  local x, column_bytes = matmul.x, 4 * matmul.length
  local room = matmul.choice:workspace(column_bytes * matmul.columns)
  room.type, room.align = types.f32.id, ALIGNMENT
  matmul.rotated = variables.view(room, {
    ne = x.ne, nb = { 4, column_bytes, column_bytes * x.ne1, column_bytes * x.ne1 * x.ne2 },
  })
end

---@param a lg.Arguments
---@param column lg.Value
---@param first lg.Value
---@param count integer
---@param factor lg.Value
---@return lg.List activations
local function read_block(a, column, first, count, factor)
  local function every(step)
    return k.map(count // step, function(i)
      return first + i * step
    end)
  end
  local values = k.either(a.x_is_wide:ne(0), function()
    return source.load_runs(column, every(source.run), a.length)
  end, function()
    return source.gather(a, column, every(1))
  end, k.repeated(0.0, count))
  return source.normed(a, values, function()
    return source.norm_weights(a, every(1))
  end, factor)
end

---@param matmul lg.Matmul
function rotation.dispatch(matmul)
  local target, format, x, rotated = matmul.target, matmul.formats[1], matmul.x, assert(matmul.rotated)
  local count = format.block_weights
  local spec = source.bind_given(matmul, {
    object = matmul.strategy.mixes and "rotate_unnormed" or "rotate",
    threads = THREADS, grid = { x.ne1 }, shared = prepare.shared_bytes(target),
    buffers = { rotated = rotated }, longs = { step1 = rotated.nb1, step2 = rotated.nb2, step3 = rotated.nb3 },
    body = function(a)
      target.await_inputs()
      target.release_next()
      local index = { target.workgroup(1), a.inner, a.outer }
      local column = source.column(a, index)
      local factor = source.find_factor { target = target, a = a, column = column, threads = THREADS, runs = 4 }
      local out = a.rotated + (index[1] * a.step1 + index[2] * a.step2 + index[3] * a.step3)
      k.loop(target.thread() * count, a.length, THREADS * count, function(first)
        k.store_words(out + first * 4, format.rotation:transpose(read_block(a, column, first, count, factor)), 16)
      end)
    end,
  })
  matmul.choice:dispatch(grid.spread(matmul.plan, spec, x.ne2, x.ne3))
end

return rotation
