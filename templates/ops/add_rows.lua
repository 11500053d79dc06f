-- The sum of the rows that the same ids name in two tables. llama.cpp's last layer picks its output tokens so, from
-- attention's result and from the residual. An id out of range gives zeros.
return lg.op {
  name = "add_rows", kind = 73, max_nmse = 0,
  inputs = {
    { "a", "f32", indexed = true }, { "b", "f32", indexed = true, like = "a" }, { "ids", "i32", indexed = true },
  },
  result = {
    types = "f32",
    shape = function(t)
      return { t.a.ne0, t.ids.ne0 }
    end,
  },
  rules = function(rule, t)
    rule.shape(t.a, { t.a.ne0, t.a.ne1 })
    rule.shape(t.ids, { t.ids.ne0 })
  end,
  element = function(_, at, t)
    local id = t.ids:get { at[2] }
    local present = t.a:has(2, id)
    return t.a:get({ at[1], id }, present) + t.b:get({ at[1], id }, present)
  end,
  stands_for = function(pattern, op, t)
    pattern { dst = op.add { op.get_rows { t.a, t.ids }, op.get_rows { t.b, t.ids } } }
  end,
  tests = { "a=64x5 b=64x5 ids=3:0..4", "a=7x3:view b=7x3 ids=4:0..2", "a=1x1:[5] b=1x1:[1] ids=2:[0,1] dst=:[6,0]" },
  bench = "a=kxtokens b=kxtokens ids=1:[0]",
}
