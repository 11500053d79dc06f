-- softmax(scale * q * keys + mask) * values, with ALiBi, capped scores and sinks. Query heads may share a KV head.
return lg.op {
  name = "flash_attn_ext", kind = 4, ggml = "FLASH_ATTN_EXT", family = "attention", max_nmse = 5e-4,
  formats = "kv_cache",
  inputs = {
    { "q", "f32" }, { "keys", "format" }, { "values", "second" },
    { "mask", "f16", optional = true }, { "sinks", "f32", optional = true },
  },
  params = { { "scale", "f32" }, { "max_bias", "f32" }, { "softcap", "f32" } },
  ignores = { 3 }, -- asks for f32 sums, as ours always are
  result = {
    types = "f32",
    shape = function(t)
      return { t.values.ne0, t.q.ne2, t.q.ne1, t.q.ne3 }
    end,
  },
  rules = function(rule, t)
    local q, keys, mask = t.q, t.keys, t.mask
    rule.shape(keys, { q.ne0, keys.ne1, keys.ne2, q.ne3 })
    rule.shape(t.values, { t.values.ne0, keys.ne1, keys.ne2, keys.ne3 })
    rule.multiple(q.ne2, "the number of query heads", keys.ne2, "that of KV heads")
    rule.shape(mask, { keys.ne1, mask.ne1:max(q.ne1), mask.ne2, mask.ne3 })
    rule.broadcast(mask, { mask.ne0, mask.ne1, q.ne2, q.ne3 })
    rule.shape(t.sinks, { q.ne2 })
  end,
  kernels = "flash_attn_ext",
}
