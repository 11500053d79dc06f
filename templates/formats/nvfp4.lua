-- NVFP4, 4.5 bits a weight: 4-bit floats, with an unsigned E4M3 scale for every sixteen.
-- The levels are the E2M1 values doubled, which makes them integers; the scale is halved to match.
local levels = lg.codebook("fp4", { table = "kvalues_mxfp4" })

return lg.format {
  name = "nvfp4", ggml_type = 40, hrx_format = 43, weights = 64, bytes = 36,
  layout = { { "d", u8, 4 }, { "qs", u8, 32 } },
  lanes = 4,
  lane = function(block, i)
    local bytes, d = block.qs:slice(8 * i, 8), block.d[i]
    -- In an f16's place, the seven bits are 2^-8 of their value, subnormals too. The NaN code counts as 0.
    local scale = (lg.select(d:eq(127), 0, d & 127) << 7):as_f16() * 128
    return lg.group { at = 16 * i, codes = levels[bytes:bits(0, 4) .. bytes:bits(4, 4)], scale = scale }
  end,
}
