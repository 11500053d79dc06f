-- A norm as layers use it: times its weights, and then plus a bias or a residual, if there is one.

---@param norm lg.Op
---@param kind integer
---@return lg.Op
return function(norm, kind)
  return lg.op {
    name = norm.name .. "_mul", kind = kind, max_nmse = norm.max_nmse,
    inputs = {
      { "x", "f32", indexed = true }, { "weights", "f32", indexed = true },
      { "added", "f32", indexed = true, optional = true },
    },
    params = { { "eps", "f32" } },
    result = { like = "x", may_be = "x" },
    rules = function(rule, t)
      for _, operand in ipairs { t.weights, t.added } do
        rule.require(operand.absent | operand.ne0:eq(t.x.ne0), "a row of # would be repeated", operand.ne0)
        rule.broadcast(operand, t.x.ne)
      end
    end,
    row = function(p, at, t)
      t.weights:prefetch(t.weights:wrap_rows(at)) -- they were last read a whole step ago
      t.x:locate(at)
      t.dst:locate(at)
      t.weights:locate(t.weights:wrap_rows(at))
      local x, weights = t.x:get(at), t.weights:get(t.weights:wrap_rows(at))
      local added = t.added:get(t.added:wrap_rows(at))
      return norm.formula(x, p) * weights + added
    end,
    stands_for = function(pattern, op, t)
      local weighted = op.mul { op[norm.name] { t.x }, t.weights }
      pattern { dst = weighted }
      pattern { dst = op.add { weighted, t.added } }
    end,
    tests = {
      "x=64x5x2 weights=64 eps=1e-6 in_place", "x=2560x2 weights=2560 added=2560x2 eps=1e-5",
      "x=7x3x2:view weights=7x3 added=7", "x=8200 weights=8200",
    },
    bench = "x=kxtokens weights=k eps=1e-6",
  }
end
