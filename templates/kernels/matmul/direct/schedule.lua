-- Picks the tile, and how many parts the rows' length is split into, by an estimate of the cycles that each takes.
local windows = require "kernels.matmul.direct.windows"

local COST_SPAN = 256 -- a strategy's `cycles` are for this many weights of each of its rows
local LEAST_PART = 512 -- weights; no span is longer
local START_CYCLES, SUM_CYCLES = 5000, 3500
local STORED_A_CYCLE, SUMMED_A_CYCLE = 8, 500 -- sums: by a workgroup, and by the whole GPU

---@param problem lg.Problem
---@param strategy lg.Strategy
---@return lg.Expression cycles
---@return lg.Expression splits
local function estimate(problem, strategy)
  local dst, rows = problem.plan.dst, strategy.waves * windows.rows
  local places = problem.plan.compute_units
  local tiles = problem.rows:ceildiv(rows) * dst.ne1:ceildiv(strategy.tokens) * (dst.ne2 * dst.ne3)
  local splits = (places // tiles):min(problem.length // LEAST_PART):max(1)
  local each = problem.length:ceildiv(splits * COST_SPAN) * strategy.cycles
    + (START_CYCLES + rows * strategy.tokens // STORED_A_CYCLE)
  local sum = splits * problem.rows * problem.columns // SUMMED_A_CYCLE + SUM_CYCLES
  return tiles:ceildiv(places) * each + sum * splits:ne(1), splits
end

---States when the problem's strategy is the best of those that are left.
---@param problem lg.Problem
---@return any splits
---@return boolean complete no shape is left for a later strategy
return function(problem)
  local strategy = problem.strategy
  if problem.ids then
    return 1, not strategy.up_to
  end
  local cycles, splits = estimate(problem, strategy)
  local is_later, complete = false, not strategy.up_to
  for _, other in ipairs(problem.target.matmul.plain) do
    if is_later and other.template == strategy.template then
      problem.choice:when(cycles:le((estimate(problem, other))), "another tile fits better")
      complete = false
    end
    is_later = is_later or other == strategy
  end
  return splits, complete
end
