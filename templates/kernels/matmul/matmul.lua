-- A matrix product as one strategy sees it. A workgroup gets a tile of rows from axis 1 of the grid (tiling.lua), and
-- a site from axes 2 and 3 (site.lua). It then makes a pass over those rows, or two for a gated pair.
local formats = require "lanegen.format"
local grid = require "kernels.common.grid"
local grouping = require "kernels.matmul.grouping"
local k = require "lanegen.kernel"
local mix = require "kernels.matmul.mix"
local product = require "helpers.product"
local sink = require "kernels.matmul.sink"
local sites = require "kernels.matmul.site"
local tables = require "kernels.matmul.tables"
local tiling = require "kernels.matmul.tiling"
local variables = require "lanegen.plan.variables"

---@class lg.Matmul: lg.Request
---@field plan lg.Plan
---@field target lg.Target
---@field choice lg.Choice
---@field strategy lg.Strategy
---@field x lg.PlanOperand
---@field formats lg.Format[] the distinct ones among the matrices'
---@field stack lg.Weights[] the matrices that have results of their own
---@field passes integer
---@field rows lg.Expression of the whole stack
---@field length lg.Expression of a row
---@field columns lg.Expression of activations, over all batches
---@field may_narrow lg.Expression whether activations may be rounded
---@field site_grid any[] axes 2 and 3
---@field sites lg.Expression about how many
---@field padded_columns lg.Expression of results, with each batch or group padded to whole bands
---@field groups? lg.PlanOperand what grouping.lua writes
---@field rotation? lg.Rotation the one format's
---@field is_grouped? boolean its kernel has been dispatched
---@field unmixed? lg.PlanOperand where each expert's results wait for mix.lua
local Matmul = {}
Matmul.__index = Matmul

local TINY_WEIGHTS = 1 << 22

---The strategy's own default, unless it is tuned.
---@param name string
---@param default integer for a strategy that names none
---@param choices integer[]
---@return integer
function Matmul:knob(name, default, choices)
  return self.choice:knob(name, self.strategy[name] or default, choices)
end

---@return number bits of the wider format
function Matmul:bits_per_weight()
  local first, last = self.formats[1], self.formats[#self.formats]
  return 8 * math.max(first.block_bytes / first.block_weights, last.block_bytes / last.block_weights)
end

---@return integer rows in the larger of the formats' bundles
function Matmul:bundle()
  return math.max(self.formats[1].rows, self.formats[#self.formats].rows)
end

---@param strategy lg.Strategy
---@return boolean is_for_these_formats
function Matmul:fits_bits(strategy)
  local bits = self:bits_per_weight()
  return not strategy.bits or bits >= strategy.bits[1] and bits <= strategy.bits[2]
end

---@param matrix integer its place in `matrices`
---@return integer format its place in `formats`
function Matmul:format_of(matrix)
  return self.matrices[matrix].format == self.formats[1] and 1 or 2
end

---@return lg.Operands[] operands what the matrix units would be given, by format
function Matmul:operands()
  return tables(self, { weights = formats.window, use = "pairs", table_budget = 0 }).operands
end

---@param readings lg.Expression how many times the weights are read
---@return lg.Expression is_tiny the time is nearly all latency
function Matmul:is_tiny(readings)
  return (self.rows * self.length * readings):le(TINY_WEIGHTS)
end

---@param self lg.Matmul
local function require_few_tokens(self)
  local strategy, x, ids, experts = self.strategy, self.x, self.ids, self.plan.src0.ne2
  local are_few = x.ne1:le(strategy.up_to)
  if ids then
    are_few = (ids.ne0 * ids.ne1):le(experts * strategy.up_to) | ids.ne1:eq(1)
  end
  if ids and not strategy.grouped then -- there is no other way for so many experts
    are_few = are_few | experts:gt(grouping.max_experts)
  elseif strategy.up_to_if_tiny then
    are_few = are_few | x.ne1:le(strategy.up_to_if_tiny) & self:is_tiny(x.ne2 * x.ne3)
  end
  self.choice:when(are_few, "there are too many tokens")
end

---Writes the choice: when it applies, the template's dispatches, and what experts need before and after them.
---@param template { plan: fun(matmul: lg.Matmul): boolean? }
---@return boolean? covers_the_rest no shape is left for a later strategy
function Matmul:plan_with(template)
  if self.strategy.up_to then
    require_few_tokens(self)
  end
  sites.plan(self)
  mix.reserve(self)
  local covers_the_rest = template.plan(self)
  mix.dispatch(self)
  return covers_the_rest
end

---Dispatches a kernel that needs its site alone. Its body finds that with `sites.locate`.
---@param spec lg.Dispatch its grid is axis 1 alone
---@param site_tokens? any as for `sites.bind`
function Matmul:dispatch_by_site(spec, site_tokens)
  spec.ints, spec.longs, spec.floats = spec.ints or {}, spec.longs or {}, spec.floats or {}
  spec.ints.length = self.length
  sites.bind(self, spec, site_tokens)
  self.choice:dispatch(grid.spread(self.plan, spec, self.site_grid[1], self.site_grid[2]))
end

---Dispatches a kernel that multiplies or stores. Its body finds its work with `locate`.
---@param tiles lg.Tiling
---@param spec lg.Dispatch its grid is axis 1 alone, and a workgroup a tile if it gives none
---@param site_tokens? any as for `sites.bind`
function Matmul:dispatch(tiles, spec, site_tokens)
  spec.grid, spec.buffers = spec.grid or { tiles.count }, spec.buffers or {}
  spec.ints, spec.longs, spec.floats = spec.ints or {}, spec.longs or {}, spec.floats or {}
  for i, matrix in ipairs(self.matrices) do
    spec.buffers["weights" .. i], spec.ints["stride" .. i] = matrix.weights, matrix.weights.nb1
    if i <= self.passes then -- a stack has no batches
      spec.longs["matrix_step2_" .. i], spec.longs["matrix_step3_" .. i] = matrix.weights.nb2, matrix.weights.nb3
    end
  end
  tiling.bind(tiles, spec)
  sink.bind(self, spec)
  self:dispatch_by_site(spec, site_tokens)
end

---A workgroup's site and rows. For experts this reads the ids, and so awaits the inputs.
---@param a lg.Arguments
---@param row_tile? lg.Value if it is not the workgroup's place on axis 1
---@param token_tile? lg.Value of a plain product, if it is not its place on axis 2
---@return lg.Work
function Matmul:locate(a, row_tile, token_tile)
  local work = sites.locate(self, a, token_tile) --[[@as lg.Work]]
  work.picks, work.first_row, work.row_count, work.matrix_rows = tiling.locate(a, row_tile or self.target.workgroup(1))
  return work
end

---@class lg.Work: lg.Site
---@field picks lg.Picks its matrix of the stack
---@field first_row lg.Value
---@field row_count lg.Value
---@field matrix_rows lg.Value

---A workgroup's pass over its rows of one matrix.
---@class lg.Pass
---@field work lg.Work
---@field format integer its place in `formats`; given only by `each_pass`
---@field index lg.Value 0, or 1 for the gate
---@field argument fun(name: string): lg.Value this matrix's, of those that are numbered by matrix
---@field weights lg.Value the matrix's first row
---@field stride lg.Value

---@param work lg.Work
---@param index lg.Operand
---@param format? integer
---@return lg.Pass
function Matmul:pass(work, index, format)
  index = k.value(index)
  local picks = self.is_gated and { [2] = index:ne(0) } or work.picks
  local function argument(name)
    return tiling.pick(work.a, picks, name)
  end
  local offset = work.matrix[1] * argument "matrix_step2_" + work.matrix[2] * argument "matrix_step3_"
  return {
    work = work, format = format --[[@as integer]], index = index, argument = argument,
    weights = argument "weights" + offset, stride = argument "stride",
  }
end

---Runs `body` for each pass. Matrices of one format share one copy of the code.
---@param work lg.Work
---@param body fun(pass: lg.Pass)
function Matmul:each_pass(work, body)
  local function pass_in(format, index)
    return function()
      body(self:pass(work, index, format))
    end
  end
  if not self.is_gated then
    -- The last of a stack may be in another format.
    k.when(#self.formats > 1 and work.picks[#self.stack], pass_in(2, 0), pass_in(1, 0))
  elseif #self.formats > 1 then
    pass_in(1, 0)()
    pass_in(2, 1)()
  else
    k.loop(0, 2, 1, function(index)
      pass_in(1, index)()
    end)
  end
end

---@param plan lg.Plan
---@param request lg.Request
---@param kind "plain"|"experts"
---@param strategy lg.Strategy
---@return lg.Matmul
return function(plan, request, kind, strategy)
  local matrices, x = request.matrices, product.columns(plan.operands, plan.select, variables.view)
  local first, last = matrices[1].format, matrices[#matrices].format
  local stack, rows = request.is_gated and { matrices[1] } or matrices, 0 ---@type lg.Weights[], any
  for _, matrix in ipairs(stack) do
    rows = matrix.weights.ne1 + rows
  end
  return setmetatable({
    plan = plan, target = plan.target, strategy = strategy, x = x,
    matrices = matrices, is_gated = request.is_gated, addend = request.addend, mix = request.mix,
    ids = kind == "experts" and request.ids or nil,
    formats = { first, first ~= last and last or nil }, stack = stack, passes = request.is_gated and 2 or 1,
    rows = rows, length = plan.src0.ne0, columns = x.ne1 * x.ne2 * x.ne3, rotation = first.product_rotation,
  }, Matmul)
end
