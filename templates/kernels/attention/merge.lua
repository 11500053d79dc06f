-- Merges the splits' results. A wave takes a few values of one row, and its lanes take different splits, in as many
-- passes as there are splits for. The order is fixed, so the same input gives the same bits.
local divisors = require "kernels.common.divisors"
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"
local Softmax = require "kernels.attention.softmax"

local merge = {}

local SPLIT_LANES, LOADS = 8, 8 -- a pass takes their product of splits

---Where the main kernel leaves each row of each split.
---@class lg.Partials
---@field splits lg.Expression
---@field outputs lg.PlanOperand weighted means; a row's splits follow one another
---@field totals lg.PlanOperand the greatest score and the sum of weights. If that is 0, the mean may be unwritten
---@field head_step lg.Expression
---@field token_step lg.Expression
---@field sequence_step lg.Expression

---@param choice lg.Choice
---@param splits lg.Expression
---@return lg.Partials
function merge.reserve(choice, splits)
  local dst = choice.plan.dst
  local head_step = splits * dst.ne0 * 4
  local sequence_step = head_step * dst.ne1 * dst.ne2
  local outputs = choice:workspace(sequence_step * dst.ne3)
  return {
    splits = splits, outputs = outputs, totals = choice:workspace(splits * dst.ne1 * dst.ne2 * dst.ne3 * 8),
    head_step = head_step, token_step = head_step * dst.ne1, sequence_step = sequence_step,
  }
end

---@param target lg.Target
---@param a table<string, lg.Value>
local function run(target, a)
  local thread, row, sequence = target.thread() % target.wave, target.workgroup(2), target.workgroup(3)
  local lane = thread % SPLIT_LANES
  local position = (target.workgroup(1) * (target.wave // SPLIT_LANES) + thread // SPLIT_LANES) * 4
  local first_partial = (k.long(sequence) * a.rows + row) * a.splits
  local totals, outputs = a.totals + first_partial * 8, a.outputs + first_partial * (a.size * 4)
  local token, head = divisors.divide(a, "heads", row)
  local dst = a.dst + (head * a.dst_step1 + token * a.dst_step2 + sequence * a.dst_step3)
  local maximum = k.variable(Softmax.LOWEST)
  local sums = k.variables { 0.0, 0.0, 0.0, 0.0, 0.0 } -- four values, and the weights

  target.release_next()
  target.await_inputs()
  k.loop(0, a.splits, SPLIT_LANES * LOADS, function(first)
    local parts = {}
    for i = 1, LOADS do
      local split = first + lane + (i - 1) * SPLIT_LANES
      local stored = split:min(a.splits - 1)
      local total = k.load_words(totals + stored * 8, "float", 2, 8)
      local mean = k.load_words(outputs + (stored * a.size + position:min(a.size - 4)) * 4, "float", 4, 16)
      parts[i] = { maximum = total[1], sum = total[2], mean = mean, exists = split:lt(a.splits) }
    end
    local before = maximum:get()
    local greatest = reduce.across(target, k.list { reduce.fold(k.map(LOADS, function(i)
      return parts[i + 1].maximum
    end), "max") }, SPLIT_LANES, "max")[1]:max(before)
    local merged = sums:get() * target.exp2(before - greatest)
    for _, part in ipairs(parts) do
      local weight = part.sum * target.exp2(part.maximum - greatest)
      merged = k.select(part.exists & ~part.sum:eq(0), k.fma(part.mean .. k.value(1.0), weight, merged), merged)
    end
    maximum:set(greatest)
    sums:set(merged)
  end)
  local merged = reduce.across(target, sums:get(), SPLIT_LANES, "sum")
  local weight = table.remove(merged)
  k.when(lane:eq(0) & position:lt(a.size), function()
    k.store_words(dst + position * 4, merged * k.select(weight:eq(0), 0, target.reciprocal(weight)), 4)
  end)
end

---@param choice lg.Choice
---@param partials lg.Partials
function merge.dispatch(choice, partials)
  local target, dst = choice.plan.target, choice.plan.dst
  local ints = { splits = partials.splits, size = dst.ne0, rows = dst.ne1 * dst.ne2 }
  divisors.add(ints, "heads", dst.ne1)
  choice:dispatch {
    object = "merge_splits",
    threads = target.wave,
    workgroups = 32, -- so small that it fits beside the main kernel
    grid = { dst.ne0:ceildiv(4 * target.wave // SPLIT_LANES), dst.ne1 * dst.ne2, dst.ne3 },
    buffers = { outputs = partials.outputs, totals = partials.totals, dst = dst },
    ints = ints,
    longs = { dst_step1 = dst.nb1, dst_step2 = dst.nb2, dst_step3 = dst.nb3 },
    body = function(a)
      run(target, a)
    end,
  }
end

return merge
