-- x with zeros before and after it along each dimension, or with its own other end if the padding is circular.
local params = {}
for i = 0, 3 do
  params[2 * i + 1], params[2 * i + 2] = { "before" .. i, "i32" }, { "after" .. i, "i32" }
end
params[9] = { "circular", "i32" }

return lg.op {
  name = "pad", kind = 21, ggml = "PAD", max_nmse = 0, moves = true,
  inputs = { { "x", "f32", indexed = true } }, params = params,
  result = {
    like = "x",
    shape = function(t, p)
      return lg.map(4, function(i)
        return p["before" .. i] + t.x.ne[i + 1] + p["after" .. i]
      end)
    end,
  },
  rules = function(rule, _, p)
    rule.require((p.before0 | p.before1 | p.before2 | p.before3):ge(0), "the padding is negative")
  end,
  cases = function(_, p)
    return { { multiples = { p.before0 } } }
  end,
  element = function(p, at, t)
    local index, inside = {}, true
    for i = 1, 4 do
      local before, size = p["before" .. i - 1], t.x.ne[i]
      index[i] = lg.where(p.circular:ne(0), function()
        return (at[i] + size - before % size) % size
      end, at[i] - before)
      inside = t.x:has(i, index[i]) & inside
    end
    return t.x:get(index, inside)
  end,
  tests = {
    "x=8x3x2 after0=4 after1=1", "x=5x3x2x2:view before0=1 after0=2 before1=2 after2=1 before3=1",
    "x=5x3 before0=4 after0=2 before1=1 circular=1", "x=8x2 before0=4 circular=1",
  },
  bench = "x=kxtokens before0=4 after0=4",
}
