-- Every matrix product: the guards that they share, and a choice for each strategy that the target lists.
local problems = require "kernels.matmul.problem"
local weights = require "kernels.common.weights"

---@param plan lg.Plan
---@param matrices { operand: lg.PlanOperand, format: lg.Format }[] one, or up and gate
---@param ids? lg.PlanOperand
---@param kinds ("plain"|"experts")[]
return function(plan, matrices, ids, kinds)
  for _, matrix in ipairs(matrices) do
    weights.require_layout(plan, matrix.operand, matrix.format)
    plan:require(matrix.operand.nb1:lt(1 << 31) & matrix.operand.ne1:lt(1 << 29), "the matrix is too large")
  end
  plan:require(plan.src1.type:ne(0) | plan.src1.nb0:eq(4), "the activations' rows are not contiguous")
  plan:require(plan.dst.nb0:eq(4), "the result's rows are not contiguous")
  plan:require(plan.addend.ne0:le(1) | plan.addend.nb0:eq(4), "the addend's rows are not contiguous")

  for _, kind in ipairs(kinds) do
    for _, strategy in ipairs(plan.target.matmul[kind]) do
      local template = require("kernels.matmul." .. strategy.template)
      local problem = problems(plan, matrices, kind == "experts" and ids or nil, strategy)
      local bits, range = problem:bits_per_weight(), strategy.bits or { 0, math.huge }
      if bits >= range[1] and bits <= range[2] and (not template.suits or template.suits(problem)) then
        problem.choice = plan:choice(strategy.name)
        if ids and #kinds > 1 then
          problem.choice:when(kind == "experts" and ids.type:ne(-1) or ids.type:eq(-1), "no kernel fits these experts")
        end
        problem:guard()
        if template.plan(problem) then -- it leaves no shape for the rest
          break
        end
      end
    end
  end
end
