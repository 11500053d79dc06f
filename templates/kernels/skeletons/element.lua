-- Element by element: each thread runs the formula once, on four columns of one row, or on one block of a format.
--
--   wide     0 0 0 0 1 1 1 1 2 2 2 2    neighbours, moved at once; where sizes and alignment allow
--   spread   0 1 2 0 1 2 0 1 2 0 1 2    any strides; the lanes of a wave still touch neighbours together
--
-- Where an input is transposed, a wave takes a small tile in place of a line, so that neither side wastes the rest of
-- a cache line.
local cases = require "kernels.skeletons.cases"
local expression = require "lanegen.plan.expression"
local k = require "lanegen.kernel"
local numbers = require "kernels.skeletons.numbers"
local weights = require "kernels.common.weights"

local RUN = numbers.RUN
local THREADS, BLOCK_THREADS = 256, 64
local TILE_ROWS = 32
local MANY = 1 << 18 -- elements, which keep every compute unit busy
local LONGEST_BLOCK = 128 -- weights; a thread holds them all in its registers

---@class lg.ElementKernel: lg.SkeletonKernel
---@field columns integer of a thread
---@field blocks? boolean they are one block of a format
---@field tile? integer threads side by side in a tile's row

---@param frame lg.Frame
local function body(frame)
  local a, target, kernel = frame.a, frame.target, frame.kernel --[[@as lg.ElementKernel]]
  local width, height = kernel.tile or 1, kernel.tile and TILE_ROWS or 1
  local thread = target.workgroup(1) * kernel.threads + target.thread()
  local at = frame:digits(thread // (width * height), "tiles_wide", "tiles_high", "ne2")
  local share, row = at[1] * width + thread % width, at[2] * height + thread // width % height
  local live = at[4]:lt(a.ne3) & (not kernel.tile or share:lt(a.shares) & row:lt(a.ne1))
  at[1], at[2] = k.map(kernel.columns, function(i)
    if kernel.blocks then
      return share * kernel.columns + i
    elseif kernel.wide then
      return (share + i // RUN * a.shares) * RUN + i % RUN
    end
    local column = share + i * a.shares
    return i == 0 and share or k.select(column:lt(a.ne0), column, share) -- past the end, it does its first again
  end), row
  target.release_next()
  k.when(live, function()
    local values = frame:evaluate(at)
    if values ~= nil then
      frame.tensors.dst:put(at, values)
    end
  end)
end

---@param plan lg.Plan
---@param case lg.Case
---@param kernel table
---@param condition? lg.Expression
local function offer(plan, case, kernel, condition)
  kernel.body, kernel.threads, kernel.columns = body, kernel.threads or case.threads or THREADS, kernel.columns or RUN
  local width, height, over = kernel.tile or 1, kernel.tile and TILE_ROWS or 1, case.over
  local shares = expression.of(over[1]):ceildiv(kernel.columns)
  local wide, high = shares:ceildiv(width), expression.of(over[2] or 1):ceildiv(height)
  local threads = wide * high * (over[3] or 1) * (over[4] or 1) * (width * height)
  local choice = cases.choice(plan, case, kernel.name, threads)
  if condition ~= nil then
    choice:when(condition, "it is not laid out for " .. kernel.name)
  end
  cases.dispatch(choice, case, kernel, {
    workgroups = threads:ceildiv(kernel.threads), ints = { shares = shares, tiles_wide = wide, tiles_high = high },
  })
end

---@param op lg.Op
---@return boolean
local function has_several_types(op)
  for _, operand in ipairs(op.operands) do
    if #operand.types > 1 then
      return true
    end
  end
  return false
end

---@param plan lg.Plan
local function plan_plain(plan)
  for _, case in ipairs(cases.of(plan, "dst")) do
    local length = expression.of(case.over[1])
    local count = length * (case.over[2] or 1) * (case.over[3] or 1) * (case.over[4] or 1)
    if case.across ~= nil then
      local across = case.across & expression.of(case.over[2]):ge(TILE_ROWS // 2)
      offer(plan, case, { name = "wide_tiles", wide = true, tile = 8 }, across)
      if not case.only_wide then
        offer(plan, case, { name = "tiles", tile = 8 }, across)
      end
    end
    -- With nothing to compute, indices and the starting of workgroups would be most of the work.
    if plan.op.moves and case.formula == plan.op.formula then
      offer(plan, case, { name = "wide_twice", wide = true, usual_types = true, columns = 2 * RUN },
        (length % (2 * RUN)):eq(0) & count:ge(MANY))
    end
    if not case.only_wide then
      offer(plan, case, { name = "wide", wide = true, usual_types = true })
    end
    if case.only_wide or has_several_types(plan.op) then
      offer(plan, case, { name = "wide_any", wide = true })
    end
    if not case.only_wide then
      offer(plan, case, { name = "spread" })
    end
  end
end

---The first input or the result is in the format, and the other is plain.
---@param plan lg.Plan
---@return string? refusal
local function plan_blocks(plan)
  local format, first = plan.format, plan.op.inputs[1]
  if not format.encode then
    return ("%s has no 'encode'"):format(format.name)
  elseif format.block_weights < 2 * RUN or format.block_weights > LONGEST_BLOCK then
    return ("%s takes blocks of %d to %d weights"):format(plan.op.name, 2 * RUN, LONGEST_BLOCK)
  end
  for _, name in ipairs { "dst", first.format and first.name or nil } do
    local operand, other = plan.operands[name], plan.operands[name == "dst" and first.name or "dst"]
    local fits = operand.type:eq(format.ggml_type) & other.type:ne(format.ggml_type)
      & weights.aligned(operand, format.alignment)
    for _, case in ipairs(cases.of(plan, "dst", name)) do
      for _, wide in ipairs { true, false } do
        offer(plan, case, {
          name = wide and "wide" or "any", wide = wide, usual_types = wide,
          threads = BLOCK_THREADS, columns = format.block_weights, blocks = true,
        }, fits)
      end
    end
  end
end

---@param plan lg.Plan
---@return string? refusal
return function(plan)
  return (plan.format and plan_blocks or plan_plain)(plan)
end
