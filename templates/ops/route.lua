-- Chooses each token's experts from its router's logits. `order` gets all the experts, best first, and the result is
-- the weights of as many of those as it has room for.
local sigmoid = require "ops.sigmoid"
local soft_max = require "helpers.soft_max"

local SOFTMAX, SIGMOID, SOFTMAX_OF_CHOSEN = 0, 1, 2 -- the gatings
local DESCENDING = 1

---The last node decides whether the weights are a row for each token, or a column.
---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@return lg.Expression
local function used(t, p)
  return lg.choose(p.in_rows, t.dst.ne0, t.dst.ne1)
end

---@param gating integer
---@param biased boolean
---@param normalized boolean
---@param scaled boolean
---@return table pattern
local function spelled_out(op, t, p, gating, biased, normalized, scaled)
  local experts, tokens = t.logits.ne0, t.logits.ne1
  local in_rows = not scaled and (normalized or gating == SOFTMAX_OF_CHOSEN)
  local count = in_rows and t.dst.ne0 or t.dst.ne1
  local shares = gating == SOFTMAX and op.soft_max { t.logits, scale = 1 }
    or gating == SIGMOID and op.sigmoid { t.logits }
  local order = op.argsort { biased and op.add { shares, t.bias } or shares or t.logits, order = DESCENDING }
  local weights = op.get_rows {
    shares and op.reshape(shares, { 1, experts, tokens }) or t.column,
    op.view(order, { count, tokens }, { 1, experts }),
  }
  if gating == SOFTMAX_OF_CHOSEN then
    weights = op.soft_max { op.reshape(weights, { count, tokens }), scale = 1 }
  elseif normalized then
    local row = op.reshape(weights, { count, tokens })
    weights = op.div { row, op.clamp { op.sum_rows { row } } }
  end
  return {
    dst = scaled and op.scale { op.reshape(weights, { 1, count, tokens }), scale = p.factor, bias = 0 } or weights,
    order = order, gating = gating, normalized = normalized and 1 or 0, in_rows = in_rows and 1 or 0,
    factor = not scaled and 1 or nil,
  }
end

return lg.op {
  name = "route", kind = 71, max_nmse = 1e-7,
  inputs = {
    { "logits", "f32" },
    { "bias", "f32", indexed = true, optional = true }, -- counts for the choice, and not for the weights
    { "column", "f32", indexed = true, optional = true }, -- the logits again, as [1, experts, tokens]
    { "order", "i32", written = true },
  },
  params = {
    { "gating", "i32" }, { "in_rows", "i32" }, { "factor", "f32" },
    { "normalized", "i32" }, { "min", "f32" }, { "max", "f32" }, -- the weights are divided by their clamped sum
  },
  result = {
    types = "f32",
    shape = function(t, p)
      local count, tokens = used(t, p):min(t.logits.ne0), t.logits.ne1
      return { lg.choose(p.in_rows, count, 1), lg.choose(p.in_rows, tokens, count), lg.choose(p.in_rows, 1, tokens) }
    end,
  },
  rules = function(rule, t, p)
    rule.shape(t.logits, { t.logits.ne0, t.logits.ne1 })
    rule.shape(t.bias, { t.logits.ne0 })
    rule.shape(t.column, { 1, t.logits.ne0, t.logits.ne1 })
    rule.shape(t.order, t.logits.ne)
    rule.expect(t.column.absent:ne(p.gating:eq(SOFTMAX_OF_CHOSEN)), "src2 goes with gating 2, and only with that")
  end,
  cases = function(t, p)
    local nb = { lg.choose(p.in_rows, t.dst.nb0, t.dst.nb1), lg.choose(p.in_rows, t.dst.nb1, t.dst.nb2) }
    return { { operands = { dst = lg.view(t.dst, { ne = { used(t, p), t.logits.ne1 }, nb = nb }) } } }
  end,
  skeleton = "ranked",
  row = function(logits, p, at, t)
    local bias, raw = t.bias:get { at[1] }, t.column:get { 0, at[1], at[2] }
    local shares = lg.where(p.gating:eq(SOFTMAX), function()
      return soft_max(logits)
    end, lg.select(p.gating:eq(SIGMOID), sigmoid.formula(logits), logits))
    local rank = lg.rank(-(shares + bias))
    local chosen = t.dst:has(1, rank)
    local weights = lg.where(p.gating:eq(SOFTMAX_OF_CHOSEN), function()
      return soft_max(lg.select(chosen, raw, -math.huge))
    end, shares)
    weights = lg.where(p.normalized:ne(0), function()
      return weights / lg.sum(lg.select(chosen, weights, 0.0)):min(p.max):max(p.min)
    end, weights)
    t.order:put({ rank, at[2] }, at[1])
    t.dst:put({ rank, at[2] }, weights * p.factor, chosen)
  end,
  stands_for = function(pattern, op, t, p)
    for _, scaled in ipairs { true, false } do
      pattern(spelled_out(op, t, p, SOFTMAX_OF_CHOSEN, false, false, scaled))
      for variant = 0, 7 do
        pattern(spelled_out(op, t, p, variant & 1, variant & 2 ~= 0, variant & 4 ~= 0, scaled))
      end
    end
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
