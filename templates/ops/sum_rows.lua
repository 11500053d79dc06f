-- The sum of each row.
return lg.op {
  name = "sum_rows", kind = 9, ggml = "SUM_ROWS", max_nmse = 1e-7,
  inputs = { { "x", "f32" } },
  result = {
    like = "x",
    shape = function(t)
      return { 1, t.x.ne1, t.x.ne2, t.x.ne3 }
    end,
  },
  row = lg.sum,
  tests = { "x=8x9", "x=7x3x2x2:view", "x=2560x3", "x=20000x2", "x=9001x2" },
  bench = "x=kxtokens",
}
