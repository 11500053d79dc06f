-- Each row, over the root of its mean square.
return lg.op {
  name = "rms_norm", kind = 5, ggml = "RMS_NORM", max_nmse = 1e-7,
  inputs = { { "x", "f32" } }, params = { { "eps", "f32" } },
  result = { like = "x", may_be = "x" },
  row = function(x, p)
    return x * lg.rsqrt(lg.mean(x * x) + p.eps)
  end,
  tests = {
    "x=64x5 eps=1e-6 in_place", "x=260x3x2 eps=0.1", "x=7x3x2x2:view eps=1e-6",
    "x=1028x2", "x=2560", "x=4100", "x=8196 in_place", "x=4099 in_place",
    "x=4x1x65536:[1,2,2,4] eps=1e-6 dst=:[0.4,0.8,0.8,1.6]",
  },
  bench = "x=kxtokens eps=1e-6",
}
