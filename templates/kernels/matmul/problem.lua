-- A matrix product as its kernels see it. Axis 1 of the grid is the kernel's own. Axes 2 and 3 pick a site: one matrix
-- and up to `strategy.tokens` columns of activations, whether those come from a batch, an expert or a group of tokens.
local grouping = require "kernels.matmul.grouping"
local k = require "lanegen.kernel"
local sites = require "kernels.matmul.site"

---@class lg.Problem
---@field plan lg.Plan
---@field target lg.Target
---@field choice lg.Choice
---@field strategy lg.Strategy
---@field matrices { operand: lg.PlanOperand, format: lg.Format }[]
---@field formats lg.Format[] the distinct ones among the matrices'
---@field ids? lg.PlanOperand
---@field rows lg.Expression
---@field length lg.Expression of a row
---@field columns lg.Expression of activations, over all batches
---@field padded_columns lg.Expression of results, with each batch or group padded to whole bands
---@field sites lg.Expression about how many
---@field grid any[] axes 2 and 3
---@field groups? lg.PlanOperand
---@field is_grouped? boolean grouping has been dispatched
local Problem = { locate = sites }
Problem.__index = Problem

local MAX_GRID, TINY = 65535, 1 << 22

---The strategy's own default, unless it is tuned.
---@param name string
---@param default integer for a strategy that names none
---@param choices integer[]
---@return integer
function Problem:knob(name, default, choices)
  return self.choice:knob(name, self.strategy[name] or default, choices)
end

---@return number bits of the wider format
function Problem:bits_per_weight()
  local first, last = self.formats[1], self.formats[#self.formats]
  return 8 * math.max(first.block_bytes / first.block_weights, last.block_bytes / last.block_weights)
end

---@param matrices lg.Expression how many times the weights are read
---@return lg.Expression is_tiny the time is nearly all latency
function Problem:is_tiny(matrices)
  return (self.rows * self.length * matrices):le(TINY)
end

---States when the strategy applies, and reserves what grouping needs.
function Problem:guard()
  local strategy, dst, experts = self.strategy, self.plan.dst, self.plan.src0.ne2
  local pairs = dst.ne1 * dst.ne2
  if not self.ids then
    self.grid = { dst.ne1:ceildiv(strategy.tokens), dst.ne2 * dst.ne3 }
    self.sites = self.grid[1] * self.grid[2]
    self.padded_columns = k.round_up(dst.ne1, grouping.band) * self.grid[2]
  elseif strategy.grouped then
    self.choice:when(experts:le(grouping.max_experts), ("there are more than %d experts"):format(grouping.max_experts))
    self.grid = { grouping.tiles(self), 1 }
    self.sites = pairs:ceildiv(strategy.tokens):max(pairs:min(experts))
    self.groups, self.padded_columns = self.choice:workspace(grouping.bytes(self)), grouping.entries(self)
  else
    self.choice:when(dst.ne2:le(MAX_GRID), "there are too many tokens")
    self.grid, self.sites = { dst.ne1, dst.ne2 }, pairs
  end
  if strategy.up_to then
    local few = self.ids and pairs:le(experts * strategy.up_to) | dst.ne2:eq(1) or dst.ne1:le(strategy.up_to)
    if strategy.up_to_if_tiny then
      few = few | dst.ne1:le(strategy.up_to_if_tiny) & self:is_tiny(self.grid[2])
    end
    self.choice:when(few, "there are too many tokens")
  end
end

---@param operand lg.PlanOperand
---@param axis integer
---@return lg.Expression stride 0 along an axis that is broadcast
local function broadcast_step(operand, axis)
  return operand["nb" .. axis] * operand["ne" .. axis]:ne(1)
end

---Dispatches a kernel that finds its site with `locate`. It gets `rows` and `length` beside its own arguments.
---@param spec lg.Dispatch its grid is axis 1 alone
function Problem:dispatch(spec)
  local plan, x = self.plan, self.plan.src1
  spec.grid = { spec.grid[1], self.grid[1], self.grid[2] }
  local buffers, ints, longs = spec.buffers, spec.ints or {}, spec.longs or {}
  spec.ints, spec.longs = ints, longs
  buffers.dst, ints.rows, ints.length = plan.dst, self.rows, self.length
  ints.tokens, ints.columns1, ints.columns2 = plan.dst.ne1, x.ne1, x.ne2
  for i, matrix in ipairs(self.matrices) do
    buffers["weights" .. i], ints["stride" .. i] = matrix.operand, matrix.operand.nb1
    longs["weights" .. i .. "_step2"], longs["weights" .. i .. "_step3"] = matrix.operand.nb2, matrix.operand.nb3
  end
  for axis = 1, 3 do
    longs["dst_step" .. axis] = plan.dst["nb" .. axis]
    longs["addend_step" .. axis] = #self.matrices == 1 and broadcast_step(plan.addend, axis) or nil
  end
  if #self.matrices == 1 then
    buffers.addend, ints.epilogue, ints.addend_step0 = plan.addend, plan.epilogue, broadcast_step(plan.addend, 0)
  end

  if not self.ids then
    ints.repeats2, ints.repeats3 = x.ne2 // plan.src0.ne2, x.ne3 // plan.src0.ne3
  elseif self.groups then
    buffers.groups, ints.entries_at = self.groups, grouping.entries_at(self)
    if not self.is_grouped then
      grouping.dispatch(self)
    end
    self.is_grouped = true
  else
    buffers.ids, longs.id_step0, longs.id_step1 = self.ids, self.ids.nb0, self.ids.nb1
  end
  ints.experts = self.ids and plan.src0.ne2
  self.choice:dispatch(spec)
end

---One pass over one matrix. A SwiGLU pair takes two: up's results wait in dst, and the thread that wrote them reads
---them back for the gate.
---@class lg.Pass
---@field format integer its place in `formats`
---@field index lg.Value 0, or 1 for the gate
---@field weights lg.Value the site's first row
---@field stride lg.Value
---@field store fun(row: lg.Operand, token: lg.Operand, product: lg.Value)
---@field store_block fun(rows: lg.List, row_limit: lg.Value, tokens: lg.Value[], products: lg.List[])
---takes products by token, then by row, and skips rows from the limit on and tokens that the site lacks

---Runs `body` for each matrix. Matrices of one format share one copy of the code.
---@param site lg.Site
---@param body fun(pass: lg.Pass)
function Problem:each_pass(site, body)
  if #self.formats < #self.matrices then
    k.loop(0, 2, 1, function(index)
      body(site:pass(1, index:ne(0)))
    end)
    return
  end
  for i = 1, #self.matrices do
    body(site:pass(i, k.value(i == 2)))
  end
end

---@param plan lg.Plan
---@param matrices { operand: lg.PlanOperand, format: lg.Format }[]
---@param ids? lg.PlanOperand
---@param strategy lg.Strategy
---@return lg.Problem
return function(plan, matrices, ids, strategy)
  local first, last, x = matrices[1].format, matrices[#matrices].format, plan.src1
  return setmetatable({
    plan = plan, target = plan.target, strategy = strategy, matrices = matrices, ids = ids,
    formats = { first, first ~= last and last or nil },
    rows = plan.src0.ne1, length = plan.src0.ne0, columns = x.ne1 * x.ne2 * x.ne3,
  }, Problem)
end
