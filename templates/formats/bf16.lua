-- BF16: the upper half of a binary32.
return lg.format {
  name = "bf16", ggml_type = 30, hrx_format = 30, weights = 1, bytes = 2, kv_cache = true,
  layout = { { "value", bf16 } },
  lanes = 1,
  lane = function(block)
    return lg.group { at = 0, codes = block.value, scale = 1 }
  end,
}
