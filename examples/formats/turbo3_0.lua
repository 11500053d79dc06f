-- TURBO3_0, 3.125 bits a value, for KV caches: eight float levels, times the block's norm. The graph rotates the
-- values before it stores them, so the format does not.
-- The format and its levels are from the llama-cpp-turboquant fork (MIT licence).
local levels = lg.codebook {
  values = { -0.190685, -0.117832, -0.065717, -0.021460, 0.021460, 0.065717, 0.117832, 0.190685 },
}

return lg.format {
  name = "turbo3_0", ggml_type = 43, weights = 128, bytes = 50, kv_cache = true,
  layout = { { "norm", f16 }, { "qs", u8, 32 }, { "signs", u8, 16 } },
  lanes = 4,
  lane = function(block, i)
    local index = block.qs:packed(2):slice(32 * i, 32) + 4 * block.signs:packed(1):slice(32 * i, 32)
    return lg.group { at = 32 * i, codes = levels[index], scale = block.norm }
  end,
}
