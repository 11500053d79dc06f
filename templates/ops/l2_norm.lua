-- Each row, over its length.
return lg.op {
  name = "l2_norm", kind = 7, ggml = "L2_NORM", max_nmse = 1e-7,
  inputs = { { "x", "f32" } }, params = { { "eps", "f32" } },
  result = { like = "x", may_be = "x" },
  row = function(x, p)
    return x * (1 / lg.sqrt(lg.sum(x * x)):max(p.eps))
  end,
  tests = {
    "x=64x5 eps=1e-6 in_place", "x=260x3x2 eps=0.1", "x=7x3x2x2:view eps=1e-6",
    "x=8x2:[0] eps=1e-6", "x=8x2:-1e-3..1e-3 eps=0.1",
  },
  bench = "x=kxtokens eps=1e-6",
}
