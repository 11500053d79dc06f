-- How a direct kernel cuts its rows, and what lies where in its workgroup memory: tables, the feeds' control words,
-- stages of activations, and panes of weights. Results pass through the last two.
local check = require "lanegen.check"
local k = require "lanegen.kernel"
local results = require "kernels.matmul.direct.results"
local tables = require "kernels.matmul.tables"
local panes = require "kernels.matmul.direct.panes"

---@class lg.DirectLayout
---@field target lg.Target
---@field decoders lg.Decoders
---@field tokens integer
---@field rows integer
---@field waves integer
---@field threads integer
---@field workgroups integer on a compute unit
---@field sharers integer lanes that share a row
---@field step integer weights of a row that those decode at once
---@field span integer weights of a row in a pane; whole steps and whole blocks
---@field stage integer activations of a token in a stage
---@field batch integer weights of a row that are multiplied while the next as many are decoded
---@field stage_bytes integer
---@field depth integer stages
---@field pane_bytes integer for one wave
---@field panes integer for each wave
---@field control_at integer
---@field stages_at integer
---@field panes_at integer
---@field bytes integer

local layouts = { lane_weights = 32 }

local MAX_SPAN, MAX_SPAN_BYTES, LONG_SPAN_BYTES = 512, 512, 288
local FLOAT_RUN = 8 -- short runs keep the lanes of a row in different banks

---@param matmul lg.Matmul
---@return integer sharers
---@return integer span
---@return integer bytes of the widest format's span
local function cut(matmul)
  local sharers = matmul.target.matrix.depth // matmul.target.matrix.lane_depth
  local span, step_bytes, step = 0, 0, sharers * layouts.lane_weights
  for _, format in ipairs(matmul.formats) do
    span = math.max(span, format.block_weights)
    step_bytes = math.max(step_bytes, k.ceildiv(step * format.block_bytes, format.block_weights))
  end
  span = math.max(span, 2 * step_bytes <= LONG_SPAN_BYTES and 2 * step or step)
  return sharers, span, span // step * step_bytes
end

---@param matmul lg.Matmul
---@return boolean
function layouts.fits(matmul)
  local _, span, bytes = cut(matmul)
  return span <= MAX_SPAN and bytes <= MAX_SPAN_BYTES
end

---@param matmul lg.Matmul
---@return lg.DirectLayout
function layouts.new(matmul)
  local target, unit = matmul.target, matmul.target.wide_matrix
  local self = { target = target, tokens = matmul.strategy.tokens, pane_bytes = 0 }
  self.sharers, self.span = cut(matmul)
  self.step = self.sharers * layouts.lane_weights
  local planes = 1
  for _, operands in ipairs(matmul:operands()) do
    planes = math.max(planes, operands.planes)
  end
  self.stage = math.max(matmul:knob("stage", 128, { 64, 128 }) // planes, 64)
  -- A batch runs while the next is decoded, but not across the loop's end. So one turn holds at least two.
  self.batch = math.min(matmul:knob("batch", 64, { 64, 128 }), self.stage, self.span // 2)
  self.stage_bytes = self.tokens * self.stage * 2 * planes
  for _, format in ipairs(matmul.formats) do
    self.pane_bytes = math.max(self.pane_bytes, panes.bytes(format, self.span))
  end

  local control_bytes = matmul.passes * target.feed_bytes
  self.workgroups = matmul.ids and matmul:knob("workgroups", 1, { 1, 2 }) or 1
  local function streams(depth, count)
    local copied = depth * self.stage_bytes + count * self.waves * self.pane_bytes
    return math.max(copied, results.bytes(self.tokens, self.waves))
  end
  local function spare(depth, count)
    local room = (target.limits.shared_bytes // self.workgroups - target.least_shared) & -unit.alignment
    return room - k.round_up(streams(depth, count), unit.alignment) - control_bytes
  end
  self.waves = matmul.strategy.waves
  self.workgroups = spare(2, 2) < 0 and 1 or self.workgroups
  while spare(2, 2) < 0 do
    self.waves = self.waves - unit.waves
    check.that(self.waves > 0, "with these knobs, %s does not fit in workgroup memory", matmul.choice.name)
  end
  self.rows, self.threads = self.waves * panes.rows, self.waves * target.wave

  local most_stages = matmul:knob("stages", 4, { 3, 4, 6 })
  local budget = math.min(1024 * matmul:knob("table_kib", 48, { 4, 16, 48 }), math.max(0, spare(3, 2)))
  self.decoders = tables(matmul, {
    weights = layouts.lane_weights, float_weights = FLOAT_RUN, use = "pairs", table_budget = budget, room = spare(2, 2),
    splits_row_scale = true,
  })
  self.depth, self.panes = 2, 2
  while self.depth < most_stages and spare(self.depth + 1, 2) >= self.decoders.bytes do
    self.depth = self.depth + 1
  end
  local most_panes = matmul:knob("windows", 2, { 2, 3, 4 })
  while self.panes < most_panes and spare(self.depth, self.panes + 1) >= self.decoders.bytes do
    self.panes = self.panes + 1
  end

  self.control_at = self.decoders.bytes
  self.stages_at = k.round_up(self.control_at + control_bytes, unit.alignment)
  self.panes_at = self.stages_at + self.depth * self.stage_bytes
  -- If more workgroups fitted a compute unit, the units that came free first would take them, and others none.
  local too_much_for_more = target.limits.shared_bytes // (self.workgroups + 1)
  self.bytes = math.max(self.stages_at + streams(self.depth, self.panes), too_much_for_more)
  return self --[[@as lg.DirectLayout]]
end

return layouts
