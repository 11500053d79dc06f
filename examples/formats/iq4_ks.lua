-- IQ4_KS, 4.25 bits a weight: IQ4_NL's levels, with a float for each row and a byte for every 32 weights. The byte's
-- upper seven bits are an odd scale, and its lowest bit raises the levels by 4.
-- The format is Iwan Kawrakow's, from ik_llama.cpp (MIT licence).
local packing = require "helpers.packing"
local levels = lg.codebook "iq4_nl"

return lg.format {
  name = "iq4_ks", ggml_type = 144, weights = 256, bytes = 136,
  header = { { "d", f32 } },
  layout = { { "scales", u8, 8 }, { "qs", u8, 128 } },
  lanes = 8,
  lane = function(block, i, row)
    local byte = block.scales[i]
    local codes = levels[packing.nibbles(block.qs, 16 * i)] + 4 * (byte & 1)
    return lg.group { at = 32 * i, codes = codes, scale = row.d * ((byte & 254) - 127) }
  end,
}
