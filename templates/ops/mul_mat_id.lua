-- Each token times the experts that its ids name, plus their biases and an addend. An id out of range gives zeros.
-- With `mix`, a weight for each id, a token's results are added up, ahead of the addend.
local product = require "helpers.product"

local MOST_MIXED = 16 -- that a pattern is written for. Models use an even number

return lg.op {
  name = "mul_mat_id", kind = 2, ggml = "MUL_MAT_ID", family = "product", max_nmse = 1e-4,
  inputs = {
    { "weights", "format" }, { "x", product.activations }, { "ids", "i32" }, product.fused("mix", "f32"),
    product.norm, product.fused("bias", "f32"), { "addend", "f32", addend = true, optional = true },
  },
  params = product.params(), ignores = product.ignores,
  result = {
    types = "f32", may_be = "addend",
    shape = function(t)
      local ne = product.shape(t, t.weights)
      return { ne[1], lg.choose(t.mix.absent, ne[2], ne[3]), lg.choose(t.mix.absent, ne[3], 1), ne[4] }
    end,
  },
  rules = function(rule, t)
    product.rules(rule, t, t.weights, t.bias)
    rule.shape(t.mix, { 1, t.ids.ne0, t.ids.ne1 })
    rule.broadcast(t.addend, t.dst.ne)
  end,
  stands_for = function(pattern, op, t)
    product.each_combination("norm bias addend", function(has, names)
      local experts = product.node(op, t.weights, product.source(op, t, has, true), has.bias and t.bias, t.ids)
      if names ~= "" then
        local dst = has.addend and op.add { experts, t.addend } or experts
        pattern { name = names, when = product.pays(t, has), dst = dst }
      end
      local weighted, rows, sum = op.mul { experts, t.mix }, t.weights.ne1, nil
      for count = 1, has.norm and 0 or MOST_MIXED do
        local slot = op.view(weighted, { rows, t.ids.ne1 }, { 1, rows * t.ids.ne0 }, rows * (count - 1))
        sum = sum and op.add { sum, slot } or slot
        if count % 2 == 0 then
          local dst = has.addend and op.add { sum, t.addend } or sum
          pattern { name = names .. "product_mix", when = t.ids.ne0:eq(count), dst = dst }
        end
      end
    end)
  end,
  tests = product.trials({ 1, 2, 9, 40 },
    "weights=512x37x8:iq2_xxs x=512x4xN ids=4xN:view:0..7:distinct mix=1x4xN addend=37xN",
    "weights=96x40x6:mxfp4 x=96x2xN ids=2xN:0..5:distinct mix=1x2xN bias=40x6",
    "weights=96x21x4:q4_0 x=96xN ids=2xN:0..3:distinct norm=96 eps=1e-6 bias=21x4",
    "weights=40x9x4:f32 x=40x2xN ids=2xN:0..3:distinct mix=1x2xN bias=9x4 addend=9xN"),
  kernels = "mul_mat_id",
}
