-- silu(gate * x) * (up * x), for plain weights or, with ids, for experts. Each side may have a bias, and `glu` may give
-- the kind of another op to join them by.
local product = require "helpers.product"

local GATES_THE_ADDEND = 2 -- an epilogue of kernels/matmul/sink.lua

local glus = {}
for i, name in ipairs(product.glus) do
  glus[i] = require("ops." .. name)
end

return lg.op {
  name = "mul_mat_swiglu", kind = 3, family = "product", max_nmse = 3e-4,
  inputs = {
    { "gate", "format" }, { "x", product.activations }, { "up", "second" }, { "ids", "i32", optional = true },
    product.norm, { "gate_bias", "f32", optional = true }, { "up_bias", "f32", optional = true },
  },
  params = product.params({ "glu", "i32" }, { "alpha", "f32" }, { "limit", "f32" }),
  result = {
    types = "f32",
    shape = function(t)
      return product.shape(t, t.gate)
    end,
  },
  rules = function(rule, t, p)
    rule.shape(t.up, t.gate.ne)
    product.rules(rule, t, t.gate, t.gate_bias, t.up_bias)
    local is_known = p.glu:eq(0)
    for _, glu in ipairs(glus) do
      is_known = is_known | p.glu:eq(glu.kind)
    end
    rule.expect(is_known, "op # is no GLU", p.glu)
    -- A pair with no kernel of its own: up's product goes to dst, and then the gate's multiplies it in place.
    local has_parts = (p.glu:eq(0) | p.glu:eq(glus[1].kind)) & t.gate_bias.absent & t.up_bias.absent
    for name, is_this in pairs { mul_mat = t.ids.absent, mul_mat_id = t.ids.absent:eq(0) } do
      local when = has_parts & is_this
      rule.part(when, name, { src0 = t.up, src1 = t.x, src2 = t.ids, src4 = t.norm, dst = t.dst })
      rule.part(when, name, { src0 = t.gate, src1 = t.x, src2 = t.ids, src4 = t.norm, addend = t.dst, dst = t.dst },
        GATES_THE_ADDEND)
    end
  end,
  stands_for = function(pattern, op, t)
    product.each_combination("norm bias", function(has, names)
      for _, ids in ipairs { false, t.ids } do
        local x = product.source(op, t, has, ids ~= false)
        local gate = product.node(op, t.gate, x, has.bias and t.gate_bias, ids)
        local up = product.node(op, t.up, x, has.bias and t.up_bias, ids)
        for i, glu in ipairs(glus) do
          pattern {
            name = names .. "product_glu", when = product.pays(t, has), glu = i > 1 and glu.kind or 0,
            dst = op[glu.name] { gate, up },
          }
        end
      end
    end)
  end,
  tests = product.trials({ 1, 5, 35 },
    "gate=512x70:iq2_xxs up=512x70:iq2_xxs x=512xN norm=512 eps=1e-6",
    "gate=96x40x4:mxfp4 up=96x40x4:mxfp4 x=96xN ids=2xN:0..3:distinct norm=96:-0.2..0.2 eps=1e-6 "
      .. "gate_bias=40x4 up_bias=40x4 glu=61 alpha=1.702 limit=1",
    "gate=64x40:q4_0 up=64x40:q4_0 x=64xN gate_bias=40 up_bias=40 glu=59",
    "gate=32x40:f32 up=32x40:f32 x=32xN glu=58", "gate=32x40:f32 up=32x40:f32 x=32xN glu=62",
    "gate=32x40:f32 up=32x40:f32 x=32xN glu=63"),
  kernels = "mul_mat_swiglu",
}
