-- Loads the pieces of a block that a run needs, as widely as the target and their alignment allow.
local core = require "lanegen.core"
local k = require "lanegen.kernel"

---@class lg.Place
---@field row lg.Value where the row starts; in workgroup memory, any pointer aligned to `alignment` and to 4
---@field unit lg.Operand bytes from there to the unit, leaving out the row's header
---@field part lg.Operand
---@field header? lg.Value the row's header, if it is not at `row`
---@field header_at? lg.Operand or the bytes from `row` to it
---@field alignment? integer of the unit, if it is more than the format's
---@field left? lg.Value weights from the unit's start to the row's end; needed if the decoder is ragged

local narrow = { "u8", "u16", nil, "int" }

---Words at any byte of workgroup memory, from aligned words. It reads up to four bytes past them.
---@param base lg.Value
---@param offset lg.Value
---@param at integer
---@param count integer
---@return lg.List
local function shifted_words(base, offset, at, count)
  offset = offset + at % 4
  local words = k.load_words(base + (offset & -4) + (at - at % 4), "int", count + 1, 4)
  return k.map(count, function(i)
    return k.funnel(words[i + 1], words[i + 2], offset * 8)
  end)
end

---@param decoder lg.Decoder
---@param place lg.Place
---@return lg.List
local function whole_run(decoder, place)
  local format, pieces, raw = decoder.format, decoder.pieces, {}
  while #raw < #pieces do
    local piece, count = pieces[#raw + 1], 1
    local function continues(other)
      return other and other.bytes == 4 and other.at == piece.at + 4 * count and other.in_header == piece.in_header
        and k.same(other.variable, piece.variable)
    end
    while piece.bytes == 4 and continues(pieces[#raw + count + 1]) do
      count = count + 1
    end

    local variable = core.substitute({ piece.variable }, { decoder.part }, { place.part })[1]
    local base = piece.in_header and place.header or place.row
    local offset = variable + (piece.in_header and (place.header_at or 0) or place.unit)
    local at = piece.at + (piece.in_header and 0 or decoder.header_bytes)
    local alignment = math.min(place.alignment or format.alignment, k.alignment(piece.variable), k.alignment(at))
    local words
    if k.type(base) == "shared" and piece.bytes == 4 and alignment < 4 then
      words = shifted_words(base, offset, at, count)
    else
      local pinned = k.type(base) == "global" and not k.constant(offset) and decoder.target.pin(offset)
      local pointer = base + (pinned or offset) + at
      words = piece.bytes == 4 and k.load_words(pointer, "int", count, alignment)
        or { k.load(pointer, narrow[piece.bytes], math.min(alignment, piece.bytes)) }
    end
    table.move(words, 1, count, #raw + 1, raw)
  end
  return k.list(raw)
end

---The run in which a row ends: blocks past the end repeat the last one, and meet activations of zero.
---@param decoder lg.Decoder
---@param place lg.Place
---@return lg.List
local function last_run(decoder, place)
  local format = decoder.format
  local last_block = (place.left // format.block_weights - 1) * format.block_bytes
  return k.map(#decoder.pieces, function(i)
    local piece = decoder.pieces[i + 1]
    local step = math.min(piece.bytes, format.alignment, k.alignment(piece.at))
    return k.join(k.map(piece.bytes // step, function(j)
      local at = k.constant(piece.variable) + piece.at + j * step
      if piece.in_header then
        return k.load((place.header or place.row) + at, narrow[step])
      end
      local within = at % format.block_bytes
      local block = place.row + (last_block:min(at - within) + place.unit)
      return k.load(block + (within + format.header_bytes), narrow[step])
    end), 8 * step)
  end)
end

---@param decoder lg.Decoder
---@param place lg.Place
---@return lg.List raw one word for each of the decoder's pieces
return function(decoder, place)
  if not decoder.ragged or not place.left then
    return whole_run(decoder, place)
  end
  return k.either(place.left:ge(decoder.weights), function()
    return whole_run(decoder, place)
  end, function()
    return last_run(decoder, place)
  end, k.repeated(0, #decoder.pieces))
end
