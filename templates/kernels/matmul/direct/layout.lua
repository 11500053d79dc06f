-- How a direct kernel cuts its rows, and what lies where in its workgroup memory: tables, the feeds' control words,
-- stages of activations, and windows of weights. Results pass through the last two.
local check = require "lanegen.check"
local k = require "lanegen.kernel"
local results = require "kernels.matmul.direct.results"
local tables = require "kernels.matmul.tables"
local windows = require "kernels.matmul.direct.windows"

---@class lg.DirectLayout
---@field target lg.Target
---@field decoders lg.Decoders
---@field tokens integer
---@field rows integer
---@field waves integer
---@field threads integer
---@field sharers integer lanes that share a row
---@field step integer weights of a row that those decode at once
---@field span integer weights of a row in a window; whole steps and whole blocks
---@field stage integer activations of a token in a stage
---@field batch integer weights of a row that are multiplied while the next as many are decoded
---@field stage_bytes integer
---@field depth integer stages
---@field window_bytes integer for one wave
---@field windows integer for each wave
---@field control_at integer
---@field stages_at integer
---@field windows_at integer
---@field bytes integer

local layouts = { lane_weights = 32 }

local MAX_SPAN, MAX_SPAN_BYTES, LONG_SPAN_BYTES = 512, 512, 288
local FLOAT_RUN = 8 -- short runs keep the lanes of a row in different banks

---@param problem lg.Problem
---@return integer sharers
---@return integer span
---@return integer bytes of the widest format's span
local function cut(problem)
  local sharers = problem.target.matrix.depth // problem.target.matrix.lane_depth
  local span, step_bytes, step = 0, 0, sharers * layouts.lane_weights
  for _, format in ipairs(problem.formats) do
    span = math.max(span, format.block_weights)
    step_bytes = math.max(step_bytes, k.ceildiv(step * format.block_bytes, format.block_weights))
  end
  span = math.max(span, 2 * step_bytes <= LONG_SPAN_BYTES and 2 * step or step)
  return sharers, span, span // step * step_bytes
end

---@param problem lg.Problem
---@return boolean
function layouts.fits(problem)
  local _, span, bytes = cut(problem)
  return span <= MAX_SPAN and bytes <= MAX_SPAN_BYTES
end

---@param problem lg.Problem
---@return lg.DirectLayout
function layouts.new(problem)
  local target, unit = problem.target, problem.target.wide_matrix
  local self = { target = target, tokens = problem.strategy.tokens, window_bytes = 0 }
  self.sharers, self.span = cut(problem)
  self.step = self.sharers * layouts.lane_weights
  self.stage = problem:knob("stage", 128, { 64, 128 })
  -- A batch's registers are read while the next is decoded, so one turn of the loop must hold two.
  self.batch = math.min(problem:knob("batch", 64, { 64, 128 }), self.stage, self.span // 2)
  self.stage_bytes = self.tokens * self.stage * 2
  for _, format in ipairs(problem.formats) do
    self.window_bytes = math.max(self.window_bytes, windows.bytes(format, self.span))
  end

  local control_bytes = #problem.matrices * target.feed_bytes
  local room = (target.limits.shared_bytes // unit.alignment - 1) * unit.alignment
  local function streams(depth, count)
    local copied = depth * self.stage_bytes + count * self.waves * self.window_bytes
    return math.max(copied, results.bytes(self.tokens, self.waves))
  end
  local function spare(depth, count)
    return room - k.round_up(streams(depth, count), unit.alignment) - control_bytes
  end
  self.waves = problem.strategy.waves
  while spare(2, 2) < 0 do
    self.waves = self.waves - unit.waves
    check.that(self.waves > 0, "with these knobs, %s does not fit in workgroup memory", problem.choice.name)
  end
  self.rows, self.threads = self.waves * windows.rows, self.waves * target.wave

  local most_stages = problem:knob("stages", 4, { 3, 4, 6 })
  local budget = math.min(1024 * problem:knob("table_kib", 48, { 4, 16, 48 }), math.max(0, spare(3, 2)))
  self.decoders = tables(problem, {
    weights = layouts.lane_weights, float_weights = FLOAT_RUN, use = "pairs", table_budget = budget, room = spare(2, 2),
  })
  self.depth, self.windows = 2, 2
  while self.depth < most_stages and spare(self.depth + 1, 2) >= self.decoders.bytes do
    self.depth = self.depth + 1
  end
  local most_windows = problem:knob("windows", 2, { 2, 3, 4 })
  while self.windows < most_windows and spare(self.depth, self.windows + 1) >= self.decoders.bytes do
    self.windows = self.windows + 1
  end

  self.control_at = self.decoders.bytes
  self.stages_at = k.round_up(self.control_at + control_bytes, unit.alignment)
  self.windows_at = self.stages_at + self.depth * self.stage_bytes
  -- If two workgroups fitted a compute unit, the units that came free first would take two, and others none.
  self.bytes = math.max(self.stages_at + streams(self.depth, self.windows), target.limits.shared_bytes // 2)
  return self --[[@as lg.DirectLayout]]
end

return layouts
