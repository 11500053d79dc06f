-- One value everywhere, in the shape of x.
return lg.op {
  name = "fill", kind = 22, ggml = "FILL", max_nmse = 0,
  inputs = { { "x", "f32 f16", indexed = true } }, params = { { "value", "f32" } },
  result = { like = "x", may_be = "x" },
  element = function(p)
    return p.value
  end,
  tests = { "x=260x64 value=-inf in_place", "x=7x3x2x2 value=0.3", "x=12x5:f16 value=0.3" },
  bench = "x=kxtokens value=1",
}
