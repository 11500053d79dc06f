-- Prepares activations as pairs of 16-bit floats for the matrix units, in chunks of 8 slots. A chunk's planes follow
-- each other, and zeros follow the row's end.
local k = require "lanegen.kernel"
local prepare = require "kernels.matmul.prepare"

local CHUNK, CHUNK_BYTES = 8, 16
local PIECE = prepare.threads * CHUNK -- whole units of any format, so a thread's positions in each are the same

---@class lg.PairLayout
---@field object string as in lg.Preparation
---@field slots lg.Expression in a column; whole chunks
---@field columns? lg.Expression the columns take turns, with room for so many; else each lies in one piece
---@field turn? integer chunks of one column that then lie together, counting each plane's

---@param decoder lg.Decoder
---@param operands lg.Operands
---@param turn? integer
---@return fun(column: lg.Prepared, piece: lg.Value)
local function converter(decoder, operands, turn)
  local thread = decoder.target.thread()
  local positions = prepare.slot_positions(decoder, thread * CHUNK, CHUNK)
  return function(column, piece)
    local a, chunk = column.a, piece * prepare.threads + thread
    local read = prepare.reader(column, { first = piece * PIECE, count = PIECE }, positions + piece * PIECE)
    k.when(chunk:lt(a.chunks), function()
      for plane, words in ipairs(operands:activations(read())) do
        local index = chunk * operands.planes + (plane - 1)
        local place = turn and (k.long(index // turn) * a.columns + column.index) * turn + index % turn
          or k.long(column.index) * (a.chunks * operands.planes) + index
        k.store_words(a.prepared + place * CHUNK_BYTES, words, CHUNK_BYTES)
      end
    end)
  end
end

---Reserves the workspace for each format's pairs, and dispatches the kernels that make them.
---@param matmul lg.Matmul
---@param decoders lg.Decoders
---@param layout_of fun(format: integer): lg.PairLayout
---@return table<string, lg.PlanOperand> buffers `prepared1` and so on; for f16 also `exponents1`, an int a column
return function(matmul, decoders, layout_of)
  local buffers = {}
  for i, operands in ipairs(decoders.operands) do
    local layout = layout_of(i)
    local values = (layout.columns or matmul.columns) * layout.slots
    buffers["prepared" .. i] = matmul.choice:workspace(values * (2 * operands.planes))
    buffers["exponents" .. i] = operands.kind == "f16" and matmul.choice:workspace(matmul.columns * 4) or nil
  end
  for i, operands in ipairs(decoders.operands) do
    local layout = layout_of(i)
    prepare.dispatch(matmul, {
      object = layout.object, buffers = { prepared = buffers["prepared" .. i], exponents = buffers["exponents" .. i] },
      ints = { columns = layout.columns, chunks = layout.slots // CHUNK }, pieces = layout.slots:ceildiv(PIECE),
      start = function()
        return converter(decoders[i], operands, layout.turn)
      end,
    })
  end
  return buffers
end
