-- The column of each row's greatest value; of equal ones, the last.
return lg.op {
  name = "argmax", kind = 11, ggml = "ARGMAX", max_nmse = 0,
  inputs = { { "x", "f32" } },
  result = {
    types = "i32",
    shape = function(t)
      return { t.x.ne1 }
    end,
  },
  rules = function(rule, t)
    rule.shape(t.x, { t.x.ne0, t.x.ne1 })
  end,
  row = function(x, _, at, t)
    t.dst:put({ at[2] }, lg.max(lg.select(x:eq(lg.max(x)), at[1], 0)))
  end,
  tests = { "x=32x9", "x=101x3:-9..-1", "x=2000x3", "x=20000x2", "x=9001x2", "x=4:[1,3,3,2]", "x=5:[nan] dst=:[0]" },
  bench = "x=kxtokens",
}
