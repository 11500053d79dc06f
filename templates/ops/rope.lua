-- Turns pairs of each head's values by angles that grow with its token's position. helpers/rotary.lua has the modes.
local rotary = require "helpers.rotary"

local PLAIN = " freq_base=10000 freq_scale=1 attn_factor=1"
local YARN = " freq_base=10000 freq_scale=0.25 attn_factor=1 ext_factor=1 n_ctx_orig=4096 beta_fast=32 beta_slow=1"

return lg.op {
  name = "rope", kind = 14, ggml = "ROPE", max_nmse = 1e-7,
  inputs = { { "x", "f32 f16", indexed = true }, rotary.positions, rotary.factors }, params = rotary.params,
  result = { like = "x", may_be = "x" },
  rules = function(rule, t, p)
    rotary.rules(rule, t.x, t, p)
  end,
  over = function(t)
    return { t.x.ne0 // 2, t.x.ne1, t.x.ne2, t.x.ne3 }
  end,
  cases = function(_, p)
    return rotary.cases(p, function(pairing)
      return function(params, at, t)
        local index = { pairing.columns(at[1], t.x.ne[1], params), at[2], at[3], at[4] }
        local rates = rotary.rates(at[1], params)
        local x, y = pairing.split(t.x:get(index))
        t.dst:put(index, pairing.join(rotary.turn(rates, at[3], t)(x, y)))
      end
    end)
  end,
  skeleton = "element",
  tests = {
    "x=32x2x3 positions=3:0..511 n_dims=32 in_place" .. PLAIN,
    "x=32x2x3x2:f16 positions=3:-500..500 n_dims=16 mode=2 in_place" .. PLAIN,
    "x=20x2x3:view positions=3:0..511 factors=6:0.9..8 n_dims=12 mode=2" .. YARN,
    "x=64x2x2 positions=2:0..511 factors=24:0.9..8 n_dims=48" .. YARN,
    "x=32x2x3 positions=12:0..511 n_dims=32 mode=8 section0=4 section1=5 section2=6 section3=1" .. PLAIN,
    "x=48x2x3 positions=12:0..511 n_dims=32 mode=40 section0=6 section1=5 section2=4" .. PLAIN,
    "x=32x2x3 positions=12:0..511 n_dims=16 mode=24 section0=8 section1=8" .. PLAIN,
    "x=24x2x3 positions=3:0..511 n_dims=8 first_column=12" .. PLAIN,
    "x=14x2x3 positions=3:0..511 n_dims=8 first_column=2 mode=2" .. PLAIN,
    "x=2x1x2:[1,0] positions=2:[131071,1048575] n_dims=2 dst=:[-0.8179835,-0.5752417,0.7880422,-0.6156211]" .. PLAIN,
    "x=10x1x2:[1,0] positions=2:[0,1000] n_dims=8 dst=:[1.138629,7*_,1,0,4*_,1.138003,-0.0377788,_,_,1,0]" .. YARN,
    "x=4x1x1:[1,2,3,4] positions=1:[7] factors=2:[1] n_dims=0 dst=:[1,2,3,4]",
  },
  bench = "x=128x32xtokens positions=tokens:0..511 n_dims=128 mode=2" .. PLAIN,
}
