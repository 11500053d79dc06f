-- A norm, a router's product with it, and the choice of experts, for a few tokens. helpers/routing.lua has the choice.
local routing = require "helpers.routing"

local NORMALIZED = " normalized=1 min=6e-5 max=inf"

return lg.op {
  name = "router", kind = 74, max_nmse = 1e-7,
  inputs = {
    { "weights", "f32", indexed = true }, { "x", "f32", indexed = true }, { "norm", "f32", indexed = true },
    { "offsets", "f32", indexed = true, optional = true }, -- added to the logits
    routing.bias, routing.order,
  },
  params = { { "eps", "f32" }, table.unpack(routing.params) },
  result = { types = "f32", shape = routing.shape },
  rules = function(rule, t)
    rule.shape(t.weights, { t.x.ne0, t.order.ne0 })
    rule.shape(t.x, { t.x.ne0, t.order.ne1 })
    rule.shape(t.norm, { t.x.ne0 })
    rule.shape(t.offsets, { t.order.ne0 })
    rule.shape(t.bias, { t.order.ne0 })
    rule.shape(t.order, { t.weights.ne1, t.x.ne1 })
    rule.require(t.x.ne1:le(4), "for # tokens a product of its own is faster", t.x.ne1)
  end,
  cases = routing.cases,
  skeleton = "scored",
  row = function(logits, p, at, t)
    logits = logits + t.offsets:get { at[1] }
    routing.choose(logits, logits, p, at, t)
  end,
  stands_for = function(pattern, op, t, p)
    local logits = op.mul_mat { t.weights, op.repeatable(op.mul { op.rms_norm { t.x }, t.norm }), eps = 0 }
    routing.patterns(pattern, op, t, p, logits)
    routing.patterns(pattern, op, t, p, op.add { logits, t.offsets })
  end,
  tests = {
    "weights=3076x21:-0.1..0.1 x=3076x2 norm=3076 order=21x2 dst=8x2 eps=1e-6 in_rows=1 factor=1" .. NORMALIZED,
    "weights=64x160 x=64 norm=64 bias=160 order=160 dst=1x6 gating=1 factor=2.5" .. NORMALIZED,
    "weights=96x32 x=96x3 norm=96 offsets=32 order=32x3 dst=4x3 eps=0.1 gating=2 in_rows=1 factor=1",
  },
  bench = "weights=kx128:-0.1..0.1 x=kxtokens norm=k order=128xtokens dst=8xtokens in_rows=1 factor=1" .. NORMALIZED,
}
