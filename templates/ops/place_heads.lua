-- All that lies between a layer's first products and its attention: the heads of Q and K are normalized, if they have
-- weights for that, and turned; and K and V go into their caches. The result is Q.
--
-- A row is a head of Q, or one of K, which takes the head of V along.
local rms_norm = require "ops.rms_norm"
local rotary = require "helpers.rotary"

local CACHE_TYPES = "f16 f32 bf16"
local ROTATION = " positions=3:0..511 freq_base=10000 freq_scale=1 attn_factor=1"

---@param at any[]
---@param t table<string, lg.Tensor>
---@return lg.Value is_query
---@return lg.Value head among the keys'
local function role(at, t)
  return at[2]:lt(t.q.ne[2]), at[2] - t.q.ne[2]
end

---@param pairing lg.Pairing
---@return function
local function formula(pairing)
  return function(p, at, t)
    local length, token, is_query, head = t.q.ne[1], at[3], role(at, t)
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
    local turn, x = rotary.turn(rates, token, t), lg.select(is_query, query_head, key_head)
    x = lg.where(t.q_weights:present(), function()
      return rms_norm.formula(x, p) * lg.select(is_query, query_weights, key_weights)
    end, x)
    x = pairing.join(turn(pairing.split(x)))
    t.dst:put(query, x, is_query)
    t.keys:put({ in_token, key_row }, x, ~is_query & t.keys:has(2, key_row))
    t.values:put({ in_token, value_row }, value, ~is_query & t.values:has(2, value_row))
  end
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
  cases = function(_, p)
    return rotary.cases(p, formula)
  end,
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
  },
  bench = "q=128x32xtokens k=128x8xtokens v=1024xtokens q_weights=128 k_weights=128 key_rows=tokens:distinct:0..4095 "
    .. "value_rows=tokens:distinct:0..4095 keys=1024x4096:f16 values=1024x4096:f16 eps=1e-6 n_dims=128 mode=2 "
    .. "positions=tokens:0..511 freq_base=10000 freq_scale=1 attn_factor=1",
}
