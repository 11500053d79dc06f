-- The mean of each row.
return lg.op {
  name = "mean", kind = 10, ggml = "MEAN", max_nmse = 1e-7,
  inputs = { { "x", "f32" } },
  result = {
    like = "x",
    shape = function(t)
      return { 1, t.x.ne1, t.x.ne2, t.x.ne3 }
    end,
  },
  row = lg.mean,
  tests = { "x=8x9", "x=7x3x2x2:view", "x=2560x3", "x=20000x2", "x=9001x2" },
  bench = "x=kxtokens",
}
