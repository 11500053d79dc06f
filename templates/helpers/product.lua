-- What the matrix products have in common.
local product = {}

product.activations = "f32 q8_1"

-- With LG_PREC_F32 here, the activations may not be narrowed. ggml's first word asks for f32 sums, as ours always are,
-- and its second is a hint.
product.params = { { "activation_precision", "i32", at = 3 } }
product.ignores = { 0, 1, 2 }

---@param weights lg.PlanOperand
---@param x lg.PlanOperand
---@param ids? lg.PlanOperand
---@return any[]
function product.shape(weights, x, ids)
  local columns = ids and lg.choose(ids.absent, x.ne1, ids.ne0) or x.ne1
  return { weights.ne1, columns, x.ne2, x.ne3 }
end

---Each matrix of weights serves a whole number of the activations' batches, or else ids choose among them.
---@param rule lg.Rules
---@param weights lg.PlanOperand
---@param x lg.PlanOperand
---@param ids? lg.PlanOperand
function product.rules(rule, weights, x, ids)
  ---@return any
  local function plain_or_routed(plain, routed)
    return ids and lg.choose(ids.absent, plain, routed) or plain
  end
  rule.shape(x, { weights.ne0, x.ne1, x.ne2, plain_or_routed(x.ne3, 1) })
  rule.multiple(x.ne2, "src1.ne2", plain_or_routed(weights.ne2, x.ne2), "src0.ne2")
  rule.multiple(x.ne3, "src1.ne3", weights.ne3, "src0.ne3")
  if ids then
    rule.shape(ids, { ids.ne0, x.ne2 })
    rule.multiple(plain_or_routed(x.ne1, ids.ne0), "the number of experts used", x.ne1, "src1.ne1")
  end
end

return product
