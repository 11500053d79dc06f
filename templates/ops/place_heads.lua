-- All that lies between a layer's first products and its attention: the heads of Q and K are normalized, if they have
-- weights for that, and turned; and K and V go into their caches. The result is Q.
local rms_norm = require "ops.rms_norm"
local rotary = require "helpers.rotary"

local CACHE_TYPES = "f16 f32 bf16"
local ROTATION = " positions=3:0..511 freq_base=10000 freq_scale=1 attn_factor=1"

local MANY_TOKENS = 32

---@param pairing lg.Pairing
---@param turn fun(x: lg.List, y: lg.List): lg.List, lg.List
---@param x lg.List a head
---@param weights lg.List
---@param p table<string, lg.Value>
---@param t table<string, lg.Tensor>
---@return lg.List
local function finished(pairing, turn, x, weights, p, t)
  return pairing.join(turn(pairing.split(lg.where(t.q_weights:present(), function()
    return rms_norm.formula(x, p) * weights
  end, x))))
end

---With few tokens, a row is a head of Q, or one of K, which takes the head of V along.
---@param pairing lg.Pairing
---@return function
local function head_by_head(pairing)
  return function(p, at, t)
    local length, token, is_query, head = t.q.ne[1], at[3], at[2]:lt(t.q.ne[2]), at[2] - t.q.ne[2]
    local columns = pairing.columns(at[1], length, p)
    local query, key, in_token = { columns, at[2], token }, { columns, head, token }, columns + head * length
    -- Every token waits for this kernel, so all that it can do before its inputs are there comes first.
    t.q_weights:prefetch { columns }
    t.k_weights:prefetch { columns }
    for name, index in pairs { q = query, dst = query, k = key, v = { 0, token } } do
      t[name]:locate(index)
    end
    local rates = rotary.rates(at[1], p)

    local query_head, key_head = t.q:get(query, is_query), t.k:get(key, ~is_query)
    local value = t.v:get({ in_token, token }, ~is_query)
    local key_row, value_row = t.key_rows:get { token }, t.value_rows:get { token }
    local query_weights, key_weights = t.q_weights:get { columns }, t.k_weights:get { columns }
    local x = finished(pairing, rotary.turn(rates, token, t), lg.select(is_query, query_head, key_head),
      lg.select(is_query, query_weights, key_weights), p, t)
    t.dst:put(query, x, is_query)
    t.keys:put({ in_token, key_row }, x, ~is_query & t.keys:has(2, key_row))
    t.values:put({ in_token, value_row }, value, ~is_query & t.values:has(2, value_row))
  end
end

---With many, the angles would be most of the work. So a row is a head of K and V, and all of its heads of Q in turn.
---@param pairing lg.Pairing
---@return function
local function group_by_group(pairing)
  return function(p, at, t)
    local length, head, token, group = t.q.ne[1], at[2], at[3], t.q.ne[2] // t.k.ne[2]
    local columns, rates = pairing.columns(at[1], length, p), rotary.rates(at[1], p)
    local in_token = columns + head * length
    local key, value = t.k:get { columns, head, token }, t.v:get { in_token, token }
    local key_row, value_row = t.key_rows:get { token }, t.value_rows:get { token }
    local query_weights, key_weights = t.q_weights:get { columns }, t.k_weights:get { columns }
    local turn = rotary.turn(rates, token, t)
    t.keys:put({ in_token, key_row }, finished(pairing, turn, key, key_weights, p, t), t.keys:has(2, key_row))
    t.values:put({ in_token, value_row }, value, t.values:has(2, value_row))
    lg.scan(0, group, function(member)
      return t.q:get { columns, head * group + member, token }
    end, function(_, member, query)
      t.dst:put({ columns, head * group + member, token }, finished(pairing, turn, query, query_weights, p, t))
      return 0
    end)
  end
end

---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@return table[]
local function cases(t, p)
  local all = rotary.cases(p, group_by_group)
  for _, case in ipairs(all) do
    case.name, case.over = "groups_" .. case.name, { t.q.ne0 // 2, t.k.ne1, t.q.ne2 }
    case.when = case.when & t.q.ne2:ge(MANY_TOKENS) & (t.q.ne1 % t.k.ne1):eq(0)
  end
  return table.move(rotary.cases(p, head_by_head), 1, 2, 3, all)
end

return lg.op {
  name = "place_heads", kind = 70, max_nmse = 1e-7,
  inputs = {
    { "q", "f32", indexed = true }, { "k", "f32", indexed = true }, { "v", "f32", indexed = true },
    rotary.positions, rotary.factors,
    { "q_weights", "f32", indexed = true, optional = true },
    { "k_weights", "f32", indexed = true, optional = true },
    { "key_rows", "i64", indexed = true }, { "value_rows", "i64", indexed = true },
    { "keys", CACHE_TYPES, written = true, partial = true }, { "values", CACHE_TYPES, written = true, partial = true },
  },
  params = { { "eps", "f32" }, table.unpack(rotary.params) },
  result = { like = "q", may_be = "q" },
  rules = function(rule, t, p)
    local length, tokens, width = t.q.ne0, t.q.ne2, t.k.ne0 * t.k.ne1
    rotary.rules(rule, t.q, t, p)
    rule.shape(t.q, { length, t.q.ne1, tokens })
    rule.shape(t.k, { length, t.k.ne1, tokens })
    rule.shape(t.v, { width, tokens })
    rule.expect(t.q_weights.absent:eq(t.k_weights.absent), "Q and K are both normalized, or neither is")
    for _, pair in ipairs { { t.q_weights, t.key_rows, t.keys }, { t.k_weights, t.value_rows, t.values } } do
      rule.shape(pair[1], { length })
      rule.shape(pair[2], { tokens })
      rule.shape(pair[3], { width, pair[3].ne1 })
    end
  end,
  over = function(t)
    return { t.q.ne0 // 2, t.q.ne1 + t.k.ne1, t.q.ne2 }
  end,
  cases = cases,
  skeleton = "head",
  stands_for = function(pattern, op, t)
    for _, normalized in ipairs { true, false } do
      for _, factors in ipairs { t.factors, false } do
        local q = op.rope { normalized and op.mul { op.rms_norm { t.q }, t.q_weights } or t.q, t.positions, factors }
        local k = op.rope { normalized and op.mul { op.rms_norm { t.k }, t.k_weights } or t.k, t.positions, factors }
        pattern {
          dst = q,
          keys = op.set_rows { op.reshape(k, { t.k.ne0 * t.k.ne1, t.k.ne2 }), t.key_rows },
          values = op.set_rows { t.v, t.value_rows },
        }
      end
    end
  end,
  tests = {
    "q=128x4x3 k=128x2x3 v=256x3 q_weights=128 k_weights=128 key_rows=3:distinct:0..6 value_rows=3:distinct:0..6 "
      .. "keys=256x7:f32 values=256x7:f16 eps=1e-6 n_dims=128 mode=2 in_place" .. ROTATION,
    "q=64x3x3 k=64x1x3 v=64x3 factors=32:1..8 key_rows=3:distinct:0..4 value_rows=3:distinct:0..4 "
      .. "keys=64x5:f16 values=64x5:bf16 n_dims=64" .. ROTATION,
    "q=160x2x3 k=160x2x3 v=320x3 q_weights=160 k_weights=160 key_rows=3:distinct:0..3 value_rows=3:distinct:0..3 "
      .. "keys=320x4:f16 values=320x4:f16 n_dims=64 mode=2" .. ROTATION,
    "q=96x6x33 k=96x2x33 v=192x33 q_weights=96 k_weights=96 key_rows=33:distinct:0..39 value_rows=33:distinct:0..39 "
      .. "keys=192x40:f16 values=192x40:f16 n_dims=96 mode=2 in_place" .. ROTATION:gsub("=3:", "=33:"),
    "q=32x4x32 k=32x1x32 v=32x32 key_rows=32:distinct:0..31 value_rows=32:distinct:0..31 keys=32x32:f16 "
      .. "values=32x32:f16 n_dims=32" .. ROTATION:gsub("=3:", "=32:"),
  },
  bench = "q=128x32xtokens k=128x8xtokens v=1024xtokens q_weights=128 k_weights=128 key_rows=tokens:distinct:0..4095 "
    .. "value_rows=tokens:distinct:0..4095 keys=1024x4096:f16 values=1024x4096:f16 eps=1e-6 n_dims=128 mode=2 "
    .. "positions=tokens:0..511 freq_base=10000 freq_scale=1 attn_factor=1",
}
