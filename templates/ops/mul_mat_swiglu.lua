-- silu(gate * x) * (up * x), for plain weights or, with ids, for experts.
local product = require "helpers.product"

local TIMES_ADDEND_AFTER_SILU = 2 -- an epilogue of kernels/matmul/site.lua

return lg.op {
  name = "mul_mat_swiglu", kind = 3, family = "product", max_nmse = 1e-4,
  inputs = {
    { "gate", "format" }, { "x", product.activations }, { "up", "second" }, { "ids", "i32", optional = true },
  },
  params = product.params,
  result = {
    types = "f32",
    shape = function(t)
      return product.shape(t.gate, t.x, t.ids)
    end,
  },
  rules = function(rule, t)
    rule.shape(t.up, t.gate.ne)
    product.rules(rule, t.gate, t.x, t.ids)
    -- A pair with no kernel of its own: up's product goes to dst, and then the gate's multiplies it in place.
    for name, when in pairs { mul_mat = t.ids.absent, mul_mat_id = t.ids.absent:eq(0) } do
      rule.part(when, name, { src0 = t.up, src1 = t.x, src2 = t.ids, dst = t.dst })
      rule.part(when, name, { src0 = t.gate, src1 = t.x, src2 = t.ids, addend = t.dst, dst = t.dst },
        TIMES_ADDEND_AFTER_SILU)
    end
  end,
  kernels = "mul_mat_swiglu",
}
