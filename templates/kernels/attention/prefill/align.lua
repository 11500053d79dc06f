-- Copies Q into the workspace, where its rows are aligned and padded with zeros to whole chunks.
local cache = require "kernels.attention.cache"
local grid = require "kernels.common.grid"
local k = require "lanegen.kernel"

local align = {}

local THREADS = 256

---@param choice lg.Choice
---@return lg.PlanOperand rows with their size and strides
function align.reserve(choice)
  local q = choice.plan.operands.q
  local size = k.round_up(q.ne0, cache.CHUNK)
  local rows = choice:workspace(size * 4 * q.ne1 * q.ne2 * q.ne3)
  rows.ne0, rows.nb1, rows.nb2, rows.nb3 = size, size * 4, size * 4 * q.ne1, size * 4 * q.ne1 * q.ne2
  return rows
end

---@param choice lg.Choice
---@param rows lg.PlanOperand
---@param wanted lg.Expression
function align.dispatch(choice, rows, wanted)
  local target, q = choice.plan.target, choice.plan.operands.q
  local chunks = rows.ne0 // cache.CHUNK
  choice:dispatch(grid.spread(choice.plan, {
    object = "prepare", name = "align", in_base = true, threads = THREADS,
    grid = { wanted * (chunks * q.ne1):ceildiv(THREADS) },
    buffers = { q = q, rows = rows }, ints = { size = q.ne0, chunks = chunks, tokens = q.ne1 },
    longs = { step1 = q.nb1, step2 = q.nb2, step3 = q.nb3 },
    body = function(a)
      local index = target.workgroup(1) * THREADS + target.thread()
      local token, first = index // a.chunks:max(1), index % a.chunks:max(1) * cache.CHUNK
      target.release_next()
      target.await_inputs()
      k.when(token:lt(a.tokens), function()
        local row = a.q + (token * a.step1 + a.inner * a.step2 + a.outer * a.step3)
        local head = (k.long(a.outer) * a.grid_inner + a.inner) * a.tokens * a.chunks
        k.store_words(a.rows + (head + index) * (4 * cache.CHUNK), k.map(cache.CHUNK, function(i)
          return k.select((first + i):lt(a.size), k.load(row + (first + i):min(a.size - 1) * 4, "float"), 0.0)
        end), 16)
      end)
    end,
  }, q.ne2, q.ne3))
end

return align
