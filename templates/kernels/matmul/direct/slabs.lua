-- Activations as the matrix units want them: bf16, in the order in which lanes decode, and site by site in stages that
-- are images of workgroup memory, so that one plain copy loads each. A stage has only the bands that its site uses.
local activations = require "kernels.matmul.activations"
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local prepare = require "kernels.matmul.prepare"

local slabs = {}

local THREADS, CHUNK = 256, 8 -- a thread makes a chunk

---@param problem lg.Problem
---@param layout lg.DirectLayout
---@return lg.PlanOperand
function slabs.reserve(problem, layout)
  return problem.choice:workspace(problem.padded_columns * k.round_up(problem.length, layout.span) * 2)
end

---@param layout lg.DirectLayout
---@param a table<string, lg.Value>
---@param prepared lg.Value
---@param site lg.Site
---@param stage lg.Value
---@return lg.Value address
---@return lg.Value bytes of each of the site's stages
function slabs.find(layout, a, prepared, site, stage)
  local bytes = k.round_up(site.tokens, layout.target.wide_matrix.band) * (2 * layout.stage)
  return prepared + (k.long(site.start) * (2 * k.round_up(a.length, layout.span)) + k.long(stage) * bytes), bytes
end

---A chunk holds one pair from each of the lanes that share a row.
---@param layout lg.DirectLayout
---@param decoder lg.Decoder
---@param chunk lg.Value
---@return lg.List positions in the row
local function chunk_positions(layout, decoder, chunk)
  local pairs = decoder.weights // 2
  return k.map(layout.sharers, function(lane)
    local run = chunk // pairs * layout.sharers + lane
    return prepare.slot_positions(decoder, run * decoder.weights + chunk % pairs * 2, 2)
  end)
end

---@param problem lg.Problem
---@param layout lg.DirectLayout
---@param decoder lg.Decoder
---@param into lg.PlanOperand
function slabs.prepare(problem, layout, decoder, into)
  local target, unit = problem.target, problem.target.wide_matrix
  local bands, chunks, stage_chunks = layout.tokens // unit.band, THREADS // unit.band, layout.stage // CHUNK
  problem:dispatch(activations.bind(problem, {
    name = "prepare_" .. decoder.format.name,
    threads = THREADS,
    grid = { k.round_up(problem.length, layout.span):ceildiv(chunks * CHUNK) * bands },
    buffers = { prepared = into },
    body = function(a)
      local token = target.workgroup(1) % bands * unit.band + target.thread() // chunks
      local chunk = target.workgroup(1) // bands * chunks + target.thread() % chunks
      local positions = chunk_positions(layout, decoder, chunk)
      target.await_inputs()
      target.release_next()
      local site = problem:locate(a)
      local in_band = token:lt(k.round_up(site.tokens, unit.band))
      k.when(in_band & (chunk * CHUNK):lt(k.round_up(a.length, layout.span)), function()
        local column = activations.column(a, site.source(token:min(site.tokens - 1)))
        local values = activations.gather(a, column, positions) * target.bf16_gain
        local stage = slabs.find(layout, a, a.prepared, site, chunk // stage_chunks)
        local offset = unit.chunk_offset(token, chunk % stage_chunks, layout.stage)
        k.store_words(stage + offset, halves.from_floats(target, values), 2 * CHUNK)
      end)
    end,
  }))
end

return slabs
