-- Plans any matrix product: the guards that all kernels share, and then a choice for each strategy that the target
-- lists. Every kernel is a source of activations, a loop that is its own, and a sink for results:
--
--   x ──► source ──────────► loop ─────────────────────► sink ──► dst
--         any type, a norm   exact, resident, streamed,   biases, an addend,
--                            skinny, tiled or direct      a GLU, the experts' mix
--
-- docs/glossary.md has the words.
local new_matmul = require "kernels.matmul.matmul"
local source = require "kernels.matmul.source"
local weights = require "kernels.common.weights"

---@class lg.Weights
---@field weights lg.PlanOperand all but the first matrix of a stack may be absent
---@field format lg.Format
---@field dst? lg.PlanOperand
---@field bias? lg.PlanOperand

---What an op asks for. Its optional operands are switched at run time, so fusions cost no kernels.
---@class lg.Request
---@field matrices lg.Weights[] a stack, each with a result of its own; or up and gate
---@field is_gated? boolean
---@field addend? lg.PlanOperand to the first result
---@field ids? lg.PlanOperand
---@field mix? lg.PlanOperand
---@field most_tokens? integer only the strategies for so few are wanted
---@field kinds ("plain"|"experts")[] the target's lists of strategies to try

local PREC_Q8 = 30 -- of ggml's precisions, which rise as they get coarser; 0 asks for nothing

---@param plan lg.Plan
---@param request lg.Request
local function require_layouts(plan, request)
  local function require_dense(operand, what)
    if operand then
      plan:require(operand.ne0:le(1) | operand.nb0:eq(4), what .. " rows are not contiguous")
    end
  end
  for _, matrix in ipairs(request.matrices) do
    weights.require_layout(plan, matrix.weights, matrix.format)
    plan:require(matrix.weights.nb1:lt(1 << 31) & matrix.weights.ne1:lt(1 << 29), "the matrix is too large")
    require_dense(matrix.dst, "the result's")
    require_dense(matrix.bias, "the bias's")
  end
  require_dense(request.addend, "the addend's")
  source.require_readable(plan, request.matrices)
end

---@param plan lg.Plan
---@param request lg.Request
---@param kind "plain"|"experts"
local function add_choices(plan, request, kind)
  local precision = plan.params.activation_precision
  local is_covered = false -- no shape is left for another strategy that narrows the activations
  for _, strategy in ipairs(plan.target.matmul[kind]) do
    local template = require("kernels.matmul." .. strategy.template)
    local matmul = new_matmul(plan, request, kind, strategy)
    local is_needed = (not is_covered or template.keeps_activations) and (request.mix or not strategy.mixes)
      and (strategy.up_to or math.huge) <= (request.most_tokens or math.huge)
    if is_needed and matmul:fits_bits(strategy) and (not template.suits or template.suits(matmul)) then
      matmul.choice = plan:choice(strategy.name)
      if #request.kinds > 1 then
        matmul.choice:when(request.ids.absent:eq(kind == "plain" and 1 or 0), "no kernel fits these experts")
      end
      matmul.may_narrow = precision:le(0) | precision:ge(PREC_Q8)
      if not template.keeps_activations then
        matmul.choice:when(matmul.may_narrow, "only F32, F16 and BF16 weights take activations that are not narrowed")
      end
      is_covered = matmul:plan_with(template) or is_covered
    end
  end
end

---Plain floats have fewer kernels than tuning files may know of.
---@param plan lg.Plan
local function retire_knobs(plan)
  for name in pairs(plan.format.block_weights == 1 and plan.settings or {}) do
    local choice = name:match "^[^.]*"
    local uses_tiles = choice:match "^prefill%d*$" or choice:match "^experts%d*$"
    if choice:match "streamed$" or plan.format.block_bytes > 2 and uses_tiles then
      plan:retire(name)
    end
  end
end

---@param plan lg.Plan
---@param request lg.Request
---@return string? refusal
return function(plan, request)
  local first, last = request.matrices[1].format, request.matrices[#request.matrices].format
  if first ~= last and (first.product_rotation or last.product_rotation) then
    return "a format that rotates its blocks shares its activations with no other"
  end
  require_layouts(plan, request)
  retire_knobs(plan)
  for _, kind in ipairs(request.kinds) do
    add_choices(plan, request, kind)
  end
end
