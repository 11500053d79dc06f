-- The columns of each row's greatest values, as many as the result has room for.
return lg.op {
  name = "top_k", kind = 13, ggml = "TOP_K", max_nmse = 0,
  inputs = { { "x", "f32" } },
  result = {
    types = "i32", unordered = true,
    shape = function(t)
      return { t.dst.ne0:min(t.x.ne0), t.x.ne1, t.x.ne2, t.x.ne3 }
    end,
  },
  sort = function(x)
    return -x
  end,
  tests = {
    "x=60x3x2:distinct dst=8x3x2", "x=256x2:distinct dst=1x2", "x=9000x2:distinct dst=40x2", "x=3000:distinct dst=1500",
    "x=17:[nan] dst=8:[0,1,2,3,4,5,6,7]",
  },
  bench = "x=kxtokens:distinct dst=40xtokens",
}
