-- softmax(scale * q * keys + mask) * values, with ALiBi, capped scores and sinks. Query heads may share a KV head.
return lg.op {
  name = "flash_attn_ext", kind = 4, ggml = "FLASH_ATTN_EXT", family = "attention", max_nmse = 5e-4,
  formats = "kv_cache", base = "f16",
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
    rule.multiple(q.ne2, "the number of query heads", mask.ne2:max(1), "that of the mask's")
    rule.multiple(q.ne3, "the number of sequences", mask.ne3:max(1), "that of the mask's")
    rule.shape(t.sinks, { q.ne2 })
    -- Without a plan for the pair of formats, K's plan does the first half and V's the second.
    for half, cache in ipairs { keys, t.values } do
      rule.part(keys.type:ne(t.values.type), "flash_attn_ext",
        { src0 = q, src1 = cache, src2 = cache, src3 = mask, src4 = t.sinks, dst = t.dst }, half)
    end
  end,
  kernels = "attention.choices",
  tests = {
    "q=128x1x8 keys=128x300x2:format values=128x300x2:format mask=300x1:mask sinks=8 scale=0.09",
    "q=64x40x4x2:permuted keys=64x100x2x2:format values=64x100x2x2:format mask=100x64x1x2:mask scale=0.125",
    "q=64x2x12x4 keys=64x70x3x4:f16 values=64x70x3x4:f16 mask=70x2x6x2:f16:mask scale=0.125 max_bias=8",
    "q=64x11x12x4 keys=64x70x3x4:f16 values=64x70x3x4:f16 mask=70x11x6x2:f16:mask scale=0.125 max_bias=8",
    "q=100x3x2 keys=100x45x2:f16 values=100x45x2:f16 mask=45x3:mask scale=0.1 softcap=2",
    "q=26x70x3 keys=26x70x3:f32 values=26x70x3:f32 scale=0.2",
    "q=64x1x2 keys=64x9:f16 values=64x9:f16 sinks=2:[3e38] scale=0.125 dst=:[0]",
    "q=64x40x2 keys=64x9:f16 values=64x9:f16 sinks=2:[3e38] scale=0.125 dst=:[0]",
  },
}
