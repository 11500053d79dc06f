-- Activations as the matrix units want them: in the order in which lanes decode, and site by site in stages that are
-- images of workgroup memory, so that one plain copy loads each. A stage has only the bands that its site uses.
local k = require "lanegen.kernel"
local prepare = require "kernels.matmul.prepare"

local images = {}

local CHUNK = 8 -- a thread's, of each piece
local PIECE = prepare.threads * CHUNK -- whole spans, so a thread's positions in each are the same

---@param matmul lg.Matmul
---@param layout lg.DirectLayout
---@param format integer
---@return lg.PlanOperand prepared
---@return lg.PlanOperand? exponents for f16, an int for each of the `padded_columns`
function images.reserve(matmul, layout, format)
  local operands, columns = layout.decoders.operands[format], matmul.padded_columns
  local prepared = matmul.choice:workspace(columns * k.round_up(matmul.length, layout.span) * (2 * operands.planes))
  return prepared, operands.kind == "f16" and matmul.choice:workspace(columns * 4) or nil
end

---@param layout lg.DirectLayout
---@param operands lg.Operands
---@param site lg.Site
---@param stage lg.Value
---@param depth lg.Operand activations of a token in a stage
---@return lg.Value offset of that stage among the prepared activations
---@return lg.Value bytes of each of the site's stages
function images.find(layout, operands, site, stage, depth)
  local value_bytes = 2 * operands.planes
  local bytes = k.round_up(site.tokens, layout.target.wide_matrix.band) * (value_bytes * depth)
  return k.long(site.start) * (value_bytes * k.round_up(site.a.length, layout.span)) + k.long(stage) * bytes, bytes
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

---@param layout lg.DirectLayout
---@param format integer
---@return fun(column: lg.Prepared, piece: lg.Value)
local function converter(layout, format)
  local unit, operands, thread = layout.target.wide_matrix, layout.decoders.operands[format], layout.target.thread()
  local positions = chunk_positions(layout, layout.decoders[format], thread)
  return function(column, piece)
    local a, chunk = column.a, piece * prepare.threads + thread
    local read = prepare.reader(column, { first = piece * PIECE, count = PIECE }, positions + piece * PIECE)
    k.when((chunk * CHUNK):lt(k.round_up(a.length, layout.span)), function()
      local stage_chunks = 1 << a.log2_stage_chunks
      local stage = images.find(layout, operands, column.site, chunk >> a.log2_stage_chunks, stage_chunks * CHUNK)
      for plane, words in ipairs(operands:activations(read())) do
        local place = (chunk & stage_chunks - 1) + (plane - 1) * stage_chunks
        local offset = unit.chunk_offset(column.token, place, stage_chunks * (CHUNK * operands.planes))
        k.store_words(a.prepared + stage + offset, words, 2 * CHUNK)
      end
    end)
  end
end

---Every size of tile and of stage shares one kernel.
---@param matmul lg.Matmul
---@param layout lg.DirectLayout
---@param format integer
---@param into { prepared: lg.PlanOperand, exponents?: lg.PlanOperand }
function images.prepare(matmul, layout, format, into)
  local at_run_time = matmul.plan.at_run_time
  prepare.dispatch(matmul, {
    object = (matmul.ids and "expert_images" or "images") .. format, buffers = into,
    ints = { log2_stage_chunks = at_run_time(math.floor(math.log(layout.stage // CHUNK, 2))) },
    pieces = k.round_up(matmul.length, layout.span):ceildiv(PIECE),
    site_tokens = at_run_time(layout.tokens), band = layout.target.wide_matrix.band,
    start = function()
      return converter(layout, format)
    end,
  })
end

return images
