-- Adds up each token's experts, by the weights in `mix` and in the order of its ids. A strategy that `mixes` does so
-- while it multiplies. After any other, the experts' results wait in the workspace for the kernel here.
local k = require "lanegen.kernel"
local sink = require "kernels.matmul.sink"
local sites = require "kernels.matmul.site"

local mix = {}

local THREADS, SLOTS_AT_ONCE = 256, 4

---@param matmul lg.Matmul
---@param spec lg.Dispatch
function mix.bind(matmul, spec)
  spec.buffers.mix, spec.ints.slots = matmul.mix, matmul.ids.ne0
  spec.longs.mix_step1, spec.longs.mix_step2 = matmul.mix.nb1, matmul.mix.nb2
end

---@param a lg.Arguments
---@param slot lg.Value
---@param token lg.Value
---@return lg.Value
function mix.weight(a, slot, token)
  return k.load(a.mix + (slot * a.mix_step1 + token * a.mix_step2), "float")
end

---@param a lg.Arguments
---@param token lg.Value
---@param load fun(slot: lg.Value): lg.Value
---@return lg.Value sum of what `load` gives for each slot, times its weight
local function weighted_sum(a, token, load)
  local total = k.variable(0.0)
  k.loop(0, a.slots, SLOTS_AT_ONCE, function(first)
    local sum = total:get()
    for i = 0, SLOTS_AT_ONCE - 1 do
      local slot = (first + i):min(a.slots - 1)
      sum = k.select((first + i):lt(a.slots), k.fma(load(slot), mix.weight(a, slot, token), sum), sum)
    end
    total:set(sum)
  end)
  return total:get()
end

---For a strategy that mixes: the experts' biases, mixed.
---@param a lg.Arguments
---@param row lg.Value
---@param token lg.Value
---@return lg.Value
function mix.bias(a, row, token)
  return k.either(a.has_bias1:ne(0), function()
    return { weighted_sum(a, token, function(slot)
      local expert, exists = sites.expert(a, slot, token)
      return k.select(exists, k.load(a.bias1 + expert * a.bias_step1 + row * 4, "float"), 0)
    end) }
  end, { -0.0 })[1]
end

---@param matmul lg.Matmul gains `unmixed`, if it may need that
function mix.reserve(matmul)
  if matmul.strategy.mixes then
    matmul.choice:when(matmul.mix.absent:eq(0), "there is nothing to mix")
  elseif matmul.mix then
    matmul.unmixed = matmul.choice:workspace(matmul.rows * 4 * matmul.mix.ne1 * matmul.mix.ne2)
  end
end

---@param matmul lg.Matmul
function mix.dispatch(matmul)
  if not matmul.unmixed then
    return
  end
  local target, addend, row_tiles = matmul.target, matmul.plan.addend, matmul.rows:ceildiv(THREADS)
  local spec = {
    object = "mix", threads = THREADS, grid = { row_tiles * matmul.mix.ne2 },
    buffers = { unmixed = matmul.unmixed, dst = matmul.plan.dst, addend = addend },
    ints = {
      rows = matmul.rows, row_tiles = row_tiles, has_addend = 1 - addend.absent, addend_step0 = sink.step(addend, 0),
    },
    longs = { dst_step = matmul.plan.dst.nb1, addend_step1 = sink.step(addend, 1) },
  }
  function spec.body(a)
    target.release_next()
    local token = target.workgroup(1) // a.row_tiles
    local row = (target.workgroup(1) - token * a.row_tiles) * THREADS + target.thread()
    target.await_inputs()
    k.when(row:lt(a.rows), function()
      local extra = k.either(a.has_addend:ne(0), function()
        return { k.load(a.addend + token * a.addend_step1 + row * a.addend_step0, "float") }
      end, { -0.0 })[1]
      k.store(a.dst + token * a.dst_step + row * 4, extra + weighted_sum(a, token, function(slot)
        return k.load(a.unmixed + ((k.long(token) * a.slots + slot) * a.rows + row) * 4, "float")
      end))
    end)
  end
  mix.bind(matmul, spec)
  matmul.choice:dispatch(spec)
end

return mix
