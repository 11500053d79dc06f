-- Fetches a block of 4n + 2 bytes as n aligned words and the half that is left, at its start or its end. The pieces are
-- put together only when they are decoded: joining narrow loads at once would wait for them, and undo fetching ahead.
local k = require "lanegen.kernel"

local realign = {}

---@param decoder lg.Decoder
---@return boolean
function realign.fits(decoder)
  local fits = decoder.parts == 1 and not decoder.ragged and decoder.unit_bytes % 4 == 2 and decoder.unit_bytes > 2
    and decoder.format.alignment == 2 and decoder.format.header_bytes == 0
  for _, piece in ipairs(decoder.pieces) do
    fits = fits and k.constant(piece.variable) == 0 and piece.at % 2 + piece.bytes <= 4
  end
  return fits
end

---@param decoder lg.Decoder
---@return integer count of what `fetch` gives
function realign.words(decoder)
  return decoder.unit_bytes // 4 + 2
end

---@param decoder lg.Decoder
---@param place lg.Place
---@return lg.List raw the words, the half, and the bytes that come before the words
function realign.fetch(decoder, place)
  local count, skipped = decoder.unit_bytes // 4, k.int(place.row) + place.unit & 2
  local words = k.load_words(place.row + decoder.target.pin(place.unit + skipped), "int", count, 4)
  local half = k.load(place.row + decoder.target.pin(place.unit + k.select(skipped:eq(0), 4 * count, 0)), "u16")
  return words .. half .. skipped
end

---@param decoder lg.Decoder
---@param raw lg.List
---@return lg.List pieces as the decoder's own fetch gives them
function realign.pieces(decoder, raw)
  local skipped = raw[#raw]
  return k.map(#decoder.pieces, function(i)
    local piece = decoder.pieces[i + 1]
    local index = piece.at // 4 + 1
    local word
    if piece.at % 4 >= 2 then
      word = k.funnel(raw[index], raw[index + 1], 16 - 8 * skipped)
    else
      word = k.select(skipped:eq(0), raw[index], k.funnel(raw[index - 1] or raw[#raw - 1] << 16, raw[index], 16))
    end
    return word:bits(piece.at % 2 * 8, piece.bytes * 8)
  end)
end

return realign
