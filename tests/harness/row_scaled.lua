-- A format that lanegen does not ship, with a scale for each row and a codebook of floats.
local packing = require "helpers.packing"
local levels = lg.codebook { values = lg.map(16, function(code) return (code - 6.5) * (code + 3) / 64 end) }

return lg.format {
  name = "row_scaled", ggml_type = 200, weights = 32, bytes = 17,
  header = { { "d", f16 } },
  layout = { { "scale", i8 }, { "qs", u8, 16 } },
  lanes = 1,
  lane = function(block, _, row)
    return lg.group { at = 0, codes = levels[packing.nibbles(block.qs, 0)], scale = row.d * block.scale }
  end,
}
