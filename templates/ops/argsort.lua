-- The columns of each row, in the order of their values. Of equal values the earlier comes first, and NaN comes last.
local DESCENDING = 1

return lg.op {
  name = "argsort", kind = 12, ggml = "ARGSORT", max_nmse = 0,
  inputs = { { "x", "f32" } }, params = { { "order", "i32" } },
  result = {
    types = "i32",
    shape = function(t)
      return t.x.ne
    end,
  },
  sort = function(x, p)
    return lg.select(p.order:eq(DESCENDING), -x, x)
  end,
  tests = {
    "x=8x3x2x2:distinct", "x=128x2:distinct order=1", "x=160x2:distinct:view", "x=1000:distinct order=1",
    "x=2049x2:distinct", "x=5:[1,nan,0,-0,inf] dst=:[2,3,0,4,1]",
  },
  bench = "x=128xtokens:distinct order=1",
}
