-- F16: IEEE binary16.
return lg.format {
  name = "f16", ggml_type = 1, hrx_format = 16, weights = 1, bytes = 2, kv_cache = true,
  layout = { { "value", f16 } },
  lanes = 1,
  lane = function(block)
    return lg.group { at = 0, codes = block.value, scale = 1 }
  end,
}
