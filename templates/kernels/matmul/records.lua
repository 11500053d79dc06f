-- Prepares activations as the records of dot.lua. In a column, runs come in tiles of a wave's worth, and within a tile
-- each 16 bytes of all its records lie together, so that a wave's loads are contiguous.
local dot = require "kernels.matmul.dot"
local int8 = require "kernels.matmul.int8"
local k = require "lanegen.kernel"
local prepare = require "kernels.matmul.prepare"

local records = {}

local THREADS, FLOAT_CHUNK = prepare.threads, 4

---@param decoder lg.Decoder
---@param run any
---@return any offset of the run's first 16 bytes; the next are `16 * wave` further
function records.offset(decoder, run)
  local wave = decoder.target.wave
  return run // wave * (wave * 4 * dot.record_words(decoder)) + run % wave * 16
end

---@param matmul lg.Matmul
---@param decoder lg.Decoder
---@return lg.Expression
function records.column_bytes(matmul, decoder)
  return k.round_up(matmul.length:ceildiv(decoder.weights), decoder.target.wave) * (4 * dot.record_words(decoder))
end

---@param decoder lg.Decoder
---@param column lg.Prepared
---@param run lg.Value nothing is stored for one past the row's end
---@param word lg.Operand a multiple of 4
---@param make fun(): lg.Value[] the record from that word on
local function store(decoder, column, run, word, make)
  local a = column.a
  k.when((run * decoder.weights):lt(a.length), function()
    local first, words = a.prepared + k.long(column.index) * a.column_bytes + records.offset(decoder, run), make()
    for i = 0, #words // 4 - 1 do
      local four = { table.unpack(words, 4 * i + 1, 4 * i + 4) }
      k.store_words(first + (word // 4 + i) * (16 * decoder.target.wave), four, 16)
    end
  end)
end

---@param decoder lg.Decoder
---@return fun(column: lg.Prepared, piece: lg.Value)
local function as_floats(decoder)
  return function(column, piece)
    local stretch = { first = piece * (THREADS * FLOAT_CHUNK), count = THREADS * FLOAT_CHUNK }
    local slot = stretch.first + decoder.target.thread() * FLOAT_CHUNK
    local read = prepare.reader(column, stretch, prepare.slot_positions(decoder, slot, FLOAT_CHUNK))
    store(decoder, column, slot // decoder.weights, slot % decoder.weights, read)
  end
end

---@param decoder lg.Decoder
---@param a lg.Arguments
---@return fun(column: lg.Prepared, piece: lg.Value)
local function as_integers(decoder, a)
  local target, piece_slots = decoder.target, THREADS * int8.chunk
  local quantized, thread = int8.new(a.shared + prepare.shared_bytes(target), piece_slots), target.thread()
  return function(column, piece)
    local first = piece * piece_slots
    if column.rotation then
      local positions = k.map(int8.chunk, function(i)
        return first + thread * int8.chunk + i
      end)
      local read = prepare.reader(column, { first = first, count = piece_slots }, positions)
      quantized:put(target, thread * int8.chunk, read())
    else
      quantized:fill(target, a, {
        columns = { column.column }, first = first, count = (a.length - first):min(piece_slots), factor = column.factor,
      }, { threads = THREADS, in_flight = 1 })
    end
    target.barrier()
    k.when(thread:lt(piece_slots // decoder.weights), function()
      store(decoder, column, first // decoder.weights + thread, 0, function()
        return dot.record(decoder, quantized, thread)
      end)
    end)
    target.shared_barrier()
  end
end

---@param matmul lg.Matmul
---@param decoder lg.Decoder
---@param into lg.PlanOperand
---@param object string
function records.prepare(matmul, decoder, into, object)
  local piece_slots = THREADS * (decoder.is_float and FLOAT_CHUNK or int8.chunk)
  prepare.dispatch(matmul, {
    object = object, buffers = { prepared = into }, ints = { column_bytes = records.column_bytes(matmul, decoder) },
    pieces = matmul.length:ceildiv(piece_slots), shared = not decoder.is_float and int8.bytes(piece_slots) or nil,
    start = function(a)
      return (decoder.is_float and as_floats or as_integers)(decoder, a)
    end,
  })
end

return records
