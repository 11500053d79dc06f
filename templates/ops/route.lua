-- Chooses each token's experts from its router's logits. helpers/routing.lua has the choice.
local routing = require "helpers.routing"

return lg.op {
  name = "route", kind = 71, max_nmse = 1e-7,
  inputs = {
    { "logits", "f32" }, routing.bias,
    { "column", "f32", indexed = true, optional = true }, -- the logits again, as [1, experts, tokens]
    routing.order,
  },
  params = routing.params,
  result = { types = "f32", shape = routing.shape },
  rules = function(rule, t, p)
    rule.shape(t.logits, { t.logits.ne0, t.logits.ne1 })
    rule.shape(t.bias, { t.logits.ne0 })
    rule.shape(t.column, { 1, t.logits.ne0, t.logits.ne1 })
    rule.shape(t.order, t.logits.ne)
    rule.expect(t.column.absent:ne(p.gating:eq(routing.SOFTMAX_OF_CHOSEN)), "src2 goes with gating 2, and only that")
  end,
  cases = routing.cases,
  skeleton = "ranked",
  row = function(logits, p, at, t)
    routing.choose(logits, t.column:get { 0, at[1], at[2] }, p, at, t)
  end,
  stands_for = function(pattern, op, t, p)
    routing.patterns(pattern, op, t, p, t.logits)
  end,
  tests = {
    "logits=128x3:distinct order=128x3 dst=8x3 in_rows=1 factor=1 normalized=1 min=6e-5 max=inf",
    "logits=160x2:distinct bias=160 order=160x2 dst=1x6x2 gating=1 factor=2.5 normalized=1 min=6e-5 max=inf",
    "logits=32x2:distinct column=1x32x2 order=32x2 dst=4x2 gating=2 in_rows=1 factor=1",
    "logits=300:distinct order=300 dst=1x10 factor=1",
    "logits=4:[2,1,0,-1] bias=4:[0,0,0,1] order=4:[3,0,1,2] dst=1x2:[0.268941,0.880797] gating=1 factor=1",
  },
  bench = "logits=128xtokens:distinct order=128xtokens dst=8xtokens in_rows=1 factor=1 normalized=1 min=6e-5 max=inf",
}
