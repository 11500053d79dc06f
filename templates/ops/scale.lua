-- x times a number, plus another.
return lg.op {
  name = "scale", kind = 28, ggml = "SCALE", max_nmse = 1e-7,
  inputs = { { "x", "f32" } }, params = { { "scale", "f32" }, { "bias", "f32" } },
  result = { like = "x", may_be = "x" },
  element = function(x, p)
    return lg.fma(x, p.scale, p.bias)
  end,
  tests = { "x=260x64 scale=2 in_place", "x=7x3x2x2 scale=-0.3 bias=1", "x=8:[1,2] scale=0 in_place dst=:[0]" },
  bench = "x=kxtokens scale=2",
}
