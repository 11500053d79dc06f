-- Each row, less its mean, over its standard deviation.
return lg.op {
  name = "norm", kind = 6, ggml = "NORM", max_nmse = 1e-7,
  inputs = { { "x", "f32" } }, params = { { "eps", "f32" } },
  result = { like = "x", may_be = "x" },
  row = function(x, p)
    x = x - lg.mean(x)
    return x * lg.rsqrt(lg.mean(x * x) + p.eps)
  end,
  tests = {
    "x=64x5 eps=1e-6 in_place", "x=260x3x2 eps=0.1", "x=7x3x2x2:view eps=1e-6",
    "x=768x2:99..101 eps=1e-5", "x=1001 in_place",
  },
  bench = "x=kxtokens eps=1e-6",
}
