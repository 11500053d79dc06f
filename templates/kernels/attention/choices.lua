-- flash_attn_ext. The query rows that share a KV head, over all tokens, are the columns of two matrix products. The
-- keys are split over as many workgroups as fill the GPU, and a second kernel merges their results.
local attend = require "kernels.attention.attend"
local caches = require "kernels.attention.cache"
local lay_out = require "kernels.attention.memory"
local merge = require "kernels.attention.merge"
local weights = require "kernels.common.weights"

local SHORTEST_SPLIT = 64 -- keys

---What one kernel is compiled for. It also takes smaller heads, which it pads, and any number of rows.
---@class lg.AttentionShape
---@field name string
---@field key_size integer
---@field value_size integer
---@field rows integer query rows in a workgroup
---@field keys integer in a tile
---@field threads integer
---@field resident integer workgroups on a compute unit
---@field narrow? boolean it is chosen only if one workgroup holds all rows
---@field unaligned? boolean it assumes no more alignment than the formats have

---@param target lg.Target
---@return lg.AttentionShape[] shapes in order of preference
local function shapes_for(target)
  local columns, depth = target.matrix.columns, target.matrix.depth
  local shapes = {
    { name = "d64", key_size = 64, rows = columns, keys = 64, threads = 4 * target.wave, resident = 3, narrow = true },
    { name = "d128", key_size = 128, rows = columns, keys = 64, narrow = true },
    { name = "d128_wide", key_size = 128, rows = 4 * columns, keys = 32 },
    { name = "d256", key_size = 256, rows = columns, keys = 32, narrow = true },
    { name = "d256_wide", key_size = 256, rows = 32, keys = 32 },
    { name = "d576", key_size = 576, rows = 32, keys = 32, resident = 1 },
    { name = "unaligned", key_size = 576, rows = columns, keys = depth, resident = 1, unaligned = true },
  }
  for _, shape in ipairs(shapes) do
    shape.value_size = math.min(shape.key_size, 512)
    shape.threads, shape.resident = shape.threads or 256, shape.resident or 2
    if lay_out(target, shape) > target.max_shared then
      shape.keys = shape.keys // 2
    end
  end
  return shapes
end

---@param plan lg.Plan
---@param keys lg.Cache
---@param values lg.Cache
local function require_layouts(plan, keys, values)
  for _, cache in ipairs { keys, values } do
    local operand, unit = cache.operand, cache.decoder.unit_weights
    weights.require_layout(plan, operand, cache.decoder.format)
    plan:require((operand.ne0 % unit):eq(0),
      ("the head size of %s is not a multiple of %d"):format(operand.buffer, unit))
    plan:require(operand.nb1:le(1 << 24), ("the rows of %s are more than 16 MiB apart"):format(operand.buffer))
  end
  plan:require(plan.src0.nb0:eq(4), "the rows of src0 are not contiguous")
  plan:require(plan.dst.nb0:eq(4), "the result's rows are not contiguous")
  plan:require(plan.src3.nb0:le(2), "the rows of the mask are not contiguous")
  plan:require(plan.src1.ne1:le(1 << 30), "there are more than 2^30 keys")
  -- These keep every division exact.
  plan:require(plan.dst.ne1:le(4096), "there are more than 4096 heads")
  plan:require((plan.dst.ne1 * plan.dst.ne2):le(1 << 18), "tokens times heads is more than 2^18")
end

---Two choices that run the same kernel: on splits of the keys, or on all of them straight into the result.
---@param plan lg.Plan
---@param shape lg.AttentionShape
---@param keys lg.Cache
---@param values lg.Cache
local function add_choices(plan, shape, keys, values)
  local q, dst = plan.src0, plan.dst
  local rows = q.ne1 * (q.ne2 // plan.src1.ne2)
  local function open(name)
    local choice = plan:choice(name)
    choice:when(q.ne0:le(shape.key_size) & dst.ne0:le(shape.value_size),
      ("the head size is above %d for K or %d for V"):format(shape.key_size, shape.value_size))
    if shape.narrow then
      choice:when(rows:le(shape.rows), ("more than %d query rows share a KV head"):format(shape.rows))
    end
    if not shape.unaligned and (keys.gains_by_alignment or values.gains_by_alignment) then
      choice:when(weights.aligned(keys.operand, keys.alignment) & weights.aligned(values.operand, values.alignment),
        "K and V are not aligned for wide loads")
    end
    return choice
  end

  local split = open(shape.name .. "_split")
  shape.resident = split:knob("workgroups", shape.resident, { 1, 2, 3, 4 })
  local unsplit = rows:ceildiv(shape.rows) * plan.src1.ne2 * q.ne3
  local splits = (plan.compute_units * shape.resident // unsplit):min(plan.src1.ne1:ceildiv(SHORTEST_SPLIT))
  split:when(splits:le(1):eq(0), "there is nothing to gain by splitting the keys")
  local partials = merge.reserve(split, splits)
  local launch = { shape = shape, keys = keys, values = values }
  attend(split, launch, partials)
  merge.dispatch(split, partials)

  attend(open(shape.name), launch, {
    splits = plan.src1.ne1:min(1), outputs = dst, totals = { buffer = "workspace" },
    head_step = dst.nb1, token_step = dst.nb2, sequence_step = dst.nb3,
  })
end

---@param plan lg.Plan
---@return string? refusal
return function(plan)
  local keys, values = caches(plan.target, plan.src1, plan.format), caches(plan.target, plan.src2, plan.second)
  if keys.decoder.unit_weights > 576 or values.decoder.unit_weights > 512 then
    return "a block is longer than any head"
  end
  require_layouts(plan, keys, values)
  for _, shape in ipairs(shapes_for(plan.target)) do
    local holds_a_unit = keys.decoder.unit_weights <= shape.key_size and values.decoder.unit_weights <= shape.value_size
    if holds_a_unit and (not shape.unaligned or keys.gains_by_alignment or values.gains_by_alignment) then
      add_choices(plan, shape, keys, values)
    end
  end
  return nil
end
