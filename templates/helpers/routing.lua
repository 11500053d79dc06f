-- How a layer chooses each token's experts from its router's logits. An op that does so writes all the experts, best
-- first, to `order`; its result is the weights of as many of those as it has room for.
local soft_max = require "helpers.soft_max"

local routing = {}

local SOFTMAX, SIGMOID, SOFTMAX_OF_CHOSEN = 0, 1, 2 -- the gatings
local DESCENDING = 1

routing.SOFTMAX_OF_CHOSEN = SOFTMAX_OF_CHOSEN
routing.params = {
  { "gating", "i32" }, { "in_rows", "i32" }, { "factor", "f32" },
  { "normalized", "i32" }, { "min", "f32" }, { "max", "f32" }, -- the weights are divided by their clamped sum
}
routing.bias = { "bias", "f32", indexed = true, optional = true } -- counts for the choice, and not for the weights
routing.order = { "order", "i32", written = true }

---The last node decides whether the weights are a row for each token, or a column.
---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@return lg.Expression
local function used(t, p)
  return lg.choose(p.in_rows, t.dst.ne0, t.dst.ne1)
end

---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@return any[]
function routing.shape(t, p)
  local count, tokens = used(t, p):min(t.order.ne0), t.order.ne1
  return { lg.choose(p.in_rows, count, 1), lg.choose(p.in_rows, tokens, count), lg.choose(p.in_rows, 1, tokens) }
end

---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@return table[]
function routing.cases(t, p)
  local nb = { lg.choose(p.in_rows, t.dst.nb0, t.dst.nb1), lg.choose(p.in_rows, t.dst.nb1, t.dst.nb2) }
  return { { over = t.order.ne, operands = { dst = lg.view(t.dst, { ne = { used(t, p), t.order.ne1 }, nb = nb }) } } }
end

---@param logits lg.List
---@param raw lg.List the same, for the softmax of the chosen
---@param p table<string, lg.Value>
---@param at any[]
---@param t table<string, lg.Tensor>
function routing.choose(logits, raw, p, at, t)
  local bias = t.bias:get { at[1] }
  local shares = lg.where(p.gating:eq(SOFTMAX), function()
    return soft_max(logits)
  end, lg.select(p.gating:eq(SIGMOID), lg.sigmoid(logits), logits))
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
end

---@class lg.Routing
---@field gating integer
---@field biased? boolean
---@field normalized? boolean
---@field scaled? boolean

---@param op table
---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@param logits any an operand or a node
---@param way lg.Routing
---@return table pattern
local function spelled_out(op, t, p, logits, way)
  local experts, tokens = t.order.ne0, t.order.ne1
  local in_rows = not way.scaled and (way.normalized or way.gating == SOFTMAX_OF_CHOSEN)
  local count = in_rows and t.dst.ne0 or t.dst.ne1
  local shares = way.gating == SOFTMAX and op.soft_max { logits, scale = 1 }
    or way.gating == SIGMOID and op.sigmoid { logits } or logits
  local order = op.argsort { way.biased and op.add { shares, t.bias } or shares, order = DESCENDING }
  local weights = op.get_rows {
    shares == t.logits and t.column or op.reshape(shares, { 1, experts, tokens }),
    op.view(order, { count, tokens }, { 1, experts }),
  }
  if way.gating == SOFTMAX_OF_CHOSEN then
    weights = op.soft_max { op.reshape(weights, { count, tokens }), scale = 1 }
  elseif way.normalized then
    local row = op.reshape(weights, { count, tokens })
    weights = op.div { row, op.clamp { op.sum_rows { row } } }
  end
  return {
    dst = way.scaled and op.scale { op.reshape(weights, { 1, count, tokens }), scale = p.factor, bias = 0 } or weights,
    order = order, gating = way.gating, normalized = way.normalized and 1 or 0, in_rows = in_rows and 1 or 0,
    factor = not way.scaled and 1 or nil,
  }
end

---States each of llama.cpp's ways.
---@param pattern fun(spec: table)
---@param op table
---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@param logits any an operand or a node
function routing.patterns(pattern, op, t, p, logits)
  for _, scaled in ipairs { true, false } do
    pattern(spelled_out(op, t, p, logits, { gating = SOFTMAX_OF_CHOSEN, scaled = scaled }))
    for bits = 0, 7 do
      local way = { gating = bits & 1, biased = bits & 2 ~= 0, normalized = bits & 4 ~= 0, scaled = scaled }
      pattern(spelled_out(op, t, p, logits, way))
    end
  end
end

return routing
