-- Picks the tile, and how many parts the rows' length is split into, by an estimate of the cycles that each takes.
local panes = require "kernels.matmul.direct.panes"

local COST_SPAN = 256 -- a strategy's `cycles` are for this many weights of each of its rows
local LEAST_PART = 512 -- weights; no span is longer
local START_CYCLES, SUM_CYCLES = 5000, 3500
local STORED_A_CYCLE, SUMMED_A_CYCLE = 8, 500 -- sums: by a workgroup, and by the whole GPU

---@param matmul lg.Matmul
---@param strategy lg.Strategy
---@return lg.Expression cycles
---@return lg.Expression splits
local function estimate(matmul, strategy)
  local x, rows = matmul.x, strategy.waves * panes.rows
  local places = matmul.plan.compute_units
  local tiles = matmul.rows:ceildiv(rows) * x.ne1:ceildiv(strategy.tokens) * (x.ne2 * x.ne3)
  local splits = (places // tiles):min(matmul.length // LEAST_PART):max(1)
  local each = matmul.length:ceildiv(splits * COST_SPAN) * strategy.cycles
    + (START_CYCLES + rows * strategy.tokens // STORED_A_CYCLE)
  local sum = splits * matmul.rows * matmul.columns // SUMMED_A_CYCLE + SUM_CYCLES
  return tiles:ceildiv(places) * each + sum * splits:ne(1), splits
end

---States when the matmul's strategy is the best of those that are left.
---@param matmul lg.Matmul
---@return any splits
---@return boolean complete no shape is left for a later strategy
return function(matmul)
  local strategy = matmul.strategy
  if matmul.ids then
    return 1, not strategy.up_to
  end
  local cycles, splits = estimate(matmul, strategy)
  local is_later, complete = false, not strategy.up_to
  for _, other in ipairs(matmul.target.matmul.plain) do
    if is_later and other.template == strategy.template and matmul:fits_bits(other) then
      matmul.choice:when(cycles:le((estimate(matmul, other))), "another tile fits better")
      complete = false
    end
    is_later = is_later or other == strategy
  end
  return splits, complete
end
