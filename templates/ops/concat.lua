-- b after a, along one dimension.
return lg.op {
  name = "concat", kind = 19, ggml = "CONCAT", max_nmse = 0, moves = true,
  inputs = {
    { "a", "f32 f16 bf16 i32 i16", indexed = true, may_be_empty = true },
    { "b", "f32 f16 bf16 i32 i16", indexed = true, may_be_empty = true },
  },
  params = { { "dim", "i32" } },
  result = {
    like = "a",
    shape = function(t, p)
      return lg.map(4, function(i)
        return t.a.ne[i + 1] + p.dim:eq(i) * t.b.ne[i + 1]
      end)
    end,
  },
  rules = function(rule, t, p)
    rule.expect(p.dim:ge(0) & p.dim:lt(4), "there is no dimension #", p.dim)
    rule.require(t.b.type:eq(t.a.type), "src1 has ggml type #, and src0 has #", t.b.type, t.a.type)
    rule.shape(t.b, lg.map(4, function(i)
      return lg.choose(p.dim:eq(i), t.b.ne[i + 1], t.a.ne[i + 1])
    end))
  end,
  cases = function(t)
    return { { across = t.b.nb1:eq(t.b.block_bytes), multiples = { t.a.ne0 } } }
  end,
  element = function(p, at, t)
    local in_a, in_b = true, {}
    for i = 1, 4 do
      in_a, in_b[i] = at[i]:lt(t.a.ne[i]) & in_a, at[i] - lg.select(p.dim:eq(i - 1), t.a.ne[i], 0)
    end
    return lg.select(in_a, t.a:get(at, in_a), t.b:get(in_b, ~in_a))
  end,
  tests = {
    "a=8x3x2 b=12x3x2", "a=3x20x2 b=6x20x2:transposed", "a=4x16 b=8x16:transposed", "a=8x2x2:f16 b=8x3x2:f16 dim=1",
    "a=5x2x2:view b=5x2x1 dim=2", "a=4x2x1x2:i32 b=4x2x1x1:i32 dim=3",
  },
  bench = "a=kxtokens b=kxtokens",
}
