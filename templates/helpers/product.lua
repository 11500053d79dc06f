-- What the matrix products have in common.
local product = {}

local MOST_NORMED = 128 -- tokens

product.activations = "f32 f16 bf16 q8_0 q8_1 q8_k"

-- With this, x becomes rms_norm(x, eps) * norm.
product.norm = { "norm", "f32", at = 4, optional = true, fused = true }

---@param name string
---@param types string
---@return table input that ggml's node lacks
function product.fused(name, types)
  return { name, types, optional = true, fused = true }
end

---@param name string
---@return table input that is a further result
function product.result(name)
  return { name, "f32", optional = true, fused = true, written = true }
end

-- The ops that can join a gated pair. The first is the usual one.
product.glus = { "swiglu", "reglu", "geglu", "geglu_erf", "geglu_quick", "swiglu_oai", "swiglu_clamp" }

-- ggml's first word asks for f32 sums, as ours always are, and its second is a hint.
product.ignores = { 0, 1 }

---`activation_precision` is the coarsest type that activations may be rounded to, such as LG_PREC_F32.
---@param ... table more parameters
---@return table[]
function product.params(...)
  return { { "activation_precision", "i32", at = 3 }, { "eps", "f32", fused = true }, ... }
end

---The activations, as the product reads them. A norm ahead of experts gets them as [k, n], which stands for [k, 1, n].
---@param t table<string, lg.PlanOperand>
---@param choose function lg.choose
---@param view function lg.view
---@return lg.PlanOperand
function product.columns(t, choose, view)
  if not t.ids then
    return t.x
  end
  local x, is_flat = t.x, t.ids.absent:eq(0) & t.norm.absent:eq(0)
  return view(x, {
    ne = { x.ne0, choose(is_flat, 1, x.ne1), choose(is_flat, x.ne1, x.ne2), choose(is_flat, x.ne2 * x.ne3, x.ne3) },
    nb = { x.nb0, x.nb1, choose(is_flat, x.nb1, x.nb2), x.nb3 },
  })
end

---@param t table<string, lg.PlanOperand>
---@param weights lg.PlanOperand
---@return any[]
function product.shape(t, weights)
  local x = product.columns(t, lg.choose, lg.view)
  return { weights.ne1, t.ids and lg.choose(t.ids.absent, x.ne1, t.ids.ne0) or x.ne1, x.ne2, x.ne3 }
end

---Each matrix of weights serves a whole number of the activations' batches, or else ids choose among them.
---@param rule lg.Rules
---@param t table<string, lg.PlanOperand>
---@param weights lg.PlanOperand
---@param ... lg.PlanOperand biases: a row, or with ids a row for each expert
function product.rules(rule, t, weights, ...)
  local x, ids = product.columns(t, lg.choose, lg.view), t.ids
  ---@return any
  local function plain_or_routed(plain, routed)
    return ids and lg.choose(ids.absent, plain, routed) or plain
  end
  rule.shape(t.x, { weights.ne0, t.x.ne1, t.x.ne2, plain_or_routed(t.x.ne3, 1) })
  rule.multiple(x.ne2, "src1.ne2", plain_or_routed(weights.ne2, x.ne2), "src0.ne2")
  rule.multiple(x.ne3, "src1.ne3", weights.ne3, "src0.ne3")
  if ids then
    rule.expect(ids.absent | x.ne3:eq(1), "ahead of experts, a norm takes activations of two dimensions")
    rule.shape(ids, { ids.ne0, x.ne2 })
    rule.multiple(plain_or_routed(x.ne1, ids.ne0), "the number of experts used", x.ne1, "src1.ne1")
  end
  rule.shape(t.norm, { weights.ne0 })
  rule.require(t.norm.absent | t.x.type:eq(0), "a norm takes f32 activations")
  for _, bias in ipairs { ... } do
    rule.shape(bias, { weights.ne1, plain_or_routed(1, weights.ne2) })
  end
end

---Up to two more matrices on the first one's activations.
---@param rule lg.Rules
---@param t table<string, lg.PlanOperand>
function product.stack_rules(rule, t)
  for i = 2, 3 do
    local weights, bias, dst = t["weights" .. i], t["bias" .. i], t["dst" .. i]
    rule.expect(weights.absent:eq(dst.absent) & weights.absent:le(bias.absent) & t.weights2.absent:le(weights.absent),
      "a stacked matrix needs its result, and the matrix before it")
    rule.require(weights.absent | (t.x.ne2 * t.x.ne3):eq(1) & t.weights.ne1:gt(0),
      "a stack takes one batch, and its first matrix must have rows")
    rule.shape(weights, { t.weights.ne0, weights.ne1 })
    rule.shape(bias, { weights.ne1 })
    rule.shape(dst, { weights.ne1, t.x.ne1 })
  end
end

---Trials for each count of tokens, and so for each kind of kernel.
---@param counts integer[]
---@param ... string trials, in which N stands for the count
---@return string[]
function product.trials(counts, ...)
  local trials = {}
  for _, trial in ipairs { ... } do
    for _, count in ipairs(counts) do
      trials[#trials + 1] = trial:gsub("N", tostring(count))
    end
  end
  return trials
end

---Calls `state` for each way to switch some fusions on and off.
---@param names string the fusions'
---@param state fun(has: table<string, boolean>, name: string) gets the names of those that are on, each with
---a space after it
function product.each_combination(names, state)
  local all = {}
  for name in names:gmatch "%S+" do
    all[#all + 1] = name
  end
  for combination = 0, (1 << #all) - 1 do
    local has, on = {}, ""
    for i, name in ipairs(all) do
      has[name] = combination >> i - 1 & 1 == 1
      on = has[name] and ("%sproduct_%s "):format(on, name) or on
    end
    state(has, on)
  end
end

---When a pattern pays. With many tokens a norm is quicker on its own, once, than in each product that reads it.
---@param t table<string, lg.PlanOperand>
---@param has table<string, boolean>
---@return any
function product.pays(t, has)
  return (t.x.ne1 * t.x.ne2 * t.x.ne3):le(MOST_NORMED) | (has.norm and 0 or 1)
end

---A pattern's activations. Other products may share their norm.
---@param op table
---@param t table<string, lg.PlanOperand>
---@param has table<string, boolean>
---@param is_routed? boolean
---@return any
function product.source(op, t, has, is_routed)
  local normed = has.norm and op.repeatable(op.mul { op.rms_norm { t.x }, t.norm })
  return normed and is_routed and op.reshape(normed, { t.x.ne0, 1, t.x.ne1 }) or normed or t.x
end

---A pattern's product.
---@param op table
---@param weights lg.PlanOperand
---@param x any
---@param bias? lg.PlanOperand|false
---@param ids? lg.PlanOperand|false
---@return any
function product.node(op, weights, x, bias, ids)
  if ids then
    local node = op.mul_mat_id { weights, x, ids, eps = 0 }
    return bias and op.add_id { node, bias, ids } or node
  end
  local node = op.mul_mat { weights, x, eps = 0 }
  return bias and op.add { node, bias } or node
end

---The pattern of a stack of `count` matrices.
---@param op table
---@param t table<string, lg.PlanOperand>
---@param has table<string, boolean>
---@param names string
---@param count integer
---@return table
function product.stack(op, t, has, names, count)
  local pattern, x = { name = names .. "product_stack", when = product.pays(t, has) }, product.source(op, t, has)
  for i = 1, count do
    local suffix = i > 1 and i or ""
    pattern["dst" .. suffix] = product.node(op, t["weights" .. suffix], x, has.bias and t["bias" .. suffix])
  end
  return pattern
end

return product
