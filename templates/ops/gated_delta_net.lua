-- The gated delta rule: a state decays, and is corrected so that each token's key gives its value. The result is every
-- token's output, and then the states after the last `snapshots` tokens, the latest first.
--
-- Older ggml has no parameter: its state is [size * size * heads, snapshots, sequences], and the latest comes last.

---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@return lg.Expression
local function snapshots(t, p)
  return lg.choose(p.snapshots, p.snapshots, t.state.ne1)
end

---@param t table<string, lg.PlanOperand>
---@return any[]
local function state_shape(t)
  return { t.v.ne0, t.v.ne0, t.v.ne1, t.v.ne3 }
end

---@param decays_alike boolean a head has one gate, and not one for each column as in Kimi's
---@return function
local function formula(decays_alike)
  return function(p, at, t)
    local column, row, head, sequence = table.unpack(at)
    local tokens, sequences = t.v.ne[3], t.v.ne[4]
    local key_head, key_sequence = head % t.k.ne[2], sequence // (sequences // t.k.ne[4])
    local scale, slots = lg.rsqrt(t.v.ne[1]:float()), t.snapshots.ne[4] // sequences
    lg.scan(t.state:get(at), tokens, function(token)
      local keyed = { column, key_head, token, key_sequence }
      return t.q:get(keyed), t.k:get(keyed), t.v:get { row, head, token, sequence },
        t.g:get { decays_alike and 0 or column, head, token, sequence }, t.beta:get { 0, head, token, sequence }
    end, function(state, token, q, k, v, g, beta)
      state = state * lg.exp(g)
      state = lg.fma(k, (v - lg.dot(state, k)) * beta, state)
      t.outputs:put({ row, head, token, sequence }, lg.dot(state, q) * scale)
      local age = tokens - 1 - token
      local slot = lg.select(p.snapshots:eq(0), slots - 1 - age, age)
      t.snapshots:put({ column, row, head, slot * sequences + sequence }, state, age:lt(slots))
      return state
    end)
  end
end

---A gate of -26 forgets all at once, where a product of many gates would underflow and its inverse overflow.
---@return string
local function forgetting()
  local values, outputs = {}, {}
  for token = 1, 64 do
    values[token], outputs[token] = ("0,%d,14*0"):format(token), ("0,%g,14*0"):format(token / 8)
  end
  return ("q=16x1x64:[1,15*0] k=16x1x64:[1,15*0] v=16x1x64:[%s] g=1x1x64:[-26] beta=1x1x64:[0.5] state=16x16:[0] "
    .. "snapshots=1 dst=:[%s,256*_]"):format(table.concat(values, ","), table.concat(outputs, ","))
end

local inputs = {}
for name in ("q k v g beta state"):gmatch "%S+" do
  inputs[#inputs + 1] = { name, "f32", indexed = true }
end

return lg.op {
  name = "gated_delta_net", kind = 66, ggml = "GATED_DELTA_NET", max_nmse = 1e-7,
  inputs = inputs, params = { { "snapshots", "i32" } },
  result = {
    types = "f32", partial = true, -- there may be fewer tokens than snapshots
    shape = function(t, p)
      return { t.v.ne0 * t.v.ne1, (t.v.ne2 + snapshots(t, p) * t.v.ne0) * t.v.ne3 }
    end,
  },
  rules = function(rule, t, p)
    local size, heads, tokens, sequences = table.unpack(t.v.ne)
    rule.expect(p.snapshots:ge(0), "it asks for # snapshots", p.snapshots)
    rule.require(t.dst.ne1:eq(1) | t.dst.nb1:eq(t.dst.nb0 * t.dst.ne0), "the result has gaps between its rows")
    rule.shape(t.k, { size, t.k.ne1, tokens, t.k.ne3 })
    rule.shape(t.q, t.k.ne)
    rule.multiple(sequences, "the number of sequences", t.k.ne3, "that of the keys")
    rule.shape(t.g, { lg.choose(t.g.ne0:eq(1), 1, size), heads, tokens, sequences })
    rule.shape(t.beta, { 1, heads, tokens, sequences })
    local older = { size * size * heads, t.state.ne1, sequences, 1 }
    rule.shape(t.state, lg.map(4, function(i)
      return lg.choose(p.snapshots, state_shape(t)[i + 1], older[i + 1])
    end))
  end,
  over = state_shape,
  cases = function(t, p)
    local parts = lg.parts(t.dst, { "outputs", t.v.ne },
      { "snapshots", { t.v.ne0, t.v.ne0, t.v.ne1, t.v.ne3 * snapshots(t, p) } })
    local step = t.state.nb0
    local older = { step, step * t.v.ne0, step * t.v.ne0 * t.v.ne0, t.state.nb2 }
    parts.state = lg.view(t.state, { ne = state_shape(t), nb = lg.map(4, function(i)
      return lg.choose(p.snapshots, t.state.nb[i + 1], older[i + 1])
    end) })
    return {
      { name = "by_head", when = t.g.ne0:eq(1), operands = parts, formula = formula(true) },
      { name = "by_column", when = t.g.ne0:ne(1), operands = parts, formula = formula(false) },
    }
  end,
  skeleton = "scan",
  tests = {
    "q=16x1x5x1 k=16x1x5x1:-0.3..0.3 v=16x2x5x2 g=1x2x5x2:-2..0 beta=1x2x5x2:0..1 state=16x16x2x2 snapshots=1",
    "q=8x2x3 k=8x2x3:-0.3..0.3 v=8x2x3:view g=8x2x3:-2..0 beta=1x2x3:0..1 state=8x8x2 snapshots=4",
    "q=68x1x2 k=68x1x2:-0.2..0.2 v=68x1x2 g=1x1x2:-2..0 beta=1x1x2:0..1 state=68x68 snapshots=1",
    "q=5x1x4 k=5x1x4:-0.3..0.3 v=5x2x4 g=1x2x4:-2..0 beta=1x2x4:0..1 state=5x5x2 snapshots=2",
    forgetting(),
  },
  bench = "q=128x16xtokens k=128x16xtokens:-0.1..0.1 v=128x32xtokens g=1x32xtokens:-1..0 beta=1x32xtokens:0..1 "
    .. "state=128x128x32 snapshots=1",
}
