-- F32: IEEE binary32.
return lg.format {
  name = "f32", ggml_type = 0, hrx_format = 32, weights = 1, bytes = 4, kv_cache = true,
  layout = { { "value", f32 } },
  lanes = 1,
  lane = function(block)
    return lg.group { at = 0, codes = block.value, scale = 1 }
  end,
}
