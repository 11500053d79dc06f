-- Which kernels run an attention. The query rows that share a KV head, over all tokens, meet its keys in two matrix
-- products with a softmax between them:
--
--   decode    for a few rows. It reads the cache in its format, and is bound by memory
--   prefill   for more rows, larger heads and odd layouts. It reads 16-bit floats, so other formats are widened first,
--             or decoded on their way in
--
-- Either splits the keys over as many workgroups as fill the GPU. A pair of formats that has no plan of its own runs as
-- two halves, K's plan and then V's, which meet in the workspace. `epilogue` tells a plan which half it is.
local cache = require "kernels.attention.cache"
local decode = require "kernels.attention.decode"
local Group = require "kernels.attention.group"
local prefill = require "kernels.attention.prefill"
local results = require "kernels.attention.results"
local weights = require "kernels.common.weights"

local KEY_HALF, VALUE_HALF = 1, 2 -- as the op's rules give them
local DECODE_SIZES = { 64, 128, 256 }
local PREFILL_SIZES = { { 64, 64 }, { 128, 128 }, { 256, 256 }, { 576, 512 } } -- of K and of V
local LARGEST = PREFILL_SIZES[#PREFILL_SIZES]
local WIDE_SIZE = 128 -- the largest head whose sums leave a wave registers for more rows
local SHORT_KEYS, SHORT_ROWS = 256, 64 -- one or two rounds of decode's waves; more rows always take prefill
local LONG_KEYS = 384 -- for each compute unit, over all of decode's groups
local DECODING_GROUPS = 4 -- of rows, each of which decodes the cache anew: then widening is as quick
local LIGHT_SPLITS = 32 -- up to so many, a second workgroup on each compute unit repays its record
local FEWEST_TILES = 2 -- in a split of prefill, whose record costs as much as a tile

---@class lg.Caches
---@field keys lg.Cache
---@field values lg.Cache
---@field is_half lg.Expression
---@field has_keys lg.Expression this plan is to read them
---@field has_values lg.Expression

---@param plan lg.Plan
---@param caches lg.Caches
local function require_layouts(plan, caches)
  local t = plan.operands
  for _, from in ipairs { caches.keys, caches.values } do
    local operand = from.operand
    weights.require_layout(plan, operand, from.decoder.format)
    plan:require(operand.nb1:le(1 << 24), ("the rows of %s are more than 16 MiB apart"):format(operand.buffer))
  end
  plan:require(t.q.nb0:eq(4), "the rows of src0 are not contiguous")
  plan:require(t.dst.nb0:eq(4), "the result's rows are not contiguous")
  plan:require(t.mask.nb0:le(2), "the rows of the mask are not contiguous")
  plan:require(t.keys.ne1:le(1 << 30), "there are more than 2^30 keys")
  plan:require((t.dst.ne1 * t.dst.ne2):le(1 << 24), "tokens times heads is more than 2^24")
  plan:require(t.q.ne0:le(LARGEST[1]) & t.dst.ne0:le(LARGEST[2]),
    ("the head size is above %d for K or %d for V"):format(LARGEST[1], LARGEST[2]))
end

---@param caches lg.Caches
---@return boolean widens prefill cannot read both as they are stored
local function needs_widening(caches)
  return caches.keys.stored ~= "f16" or not caches.values.stored
end

---@param plan lg.Plan
---@return lg.Expression condition Q is whole chunks, aligned for the widest loads
local function has_regular_queries(plan)
  local q = plan.operands.q
  return weights.aligned(q, 16) & (q.ne0 % cache.CHUNK):eq(0)
end

---@param plan lg.Plan
---@param rows integer in a group
---@return lg.Expression rounds of decode, over all compute units
local function rounds(plan, rows)
  return Group.count(plan, rows) * plan.operands.keys.ne1:ceildiv(SHORT_KEYS)
end

---Decode reads the cache once for each group of rows. Several groups pay only if prefill would first widen the cache,
---or while they all end in one round, since prefill is more launches.
---The two halves of a pair must agree on this, so for them it depends on nothing that only one can see.
---@param plan lg.Plan
---@param rows integer in a group
---@param widens any
---@return lg.Expression condition
local function suits_decode(plan, rows, widens)
  local size, dst, all_rows = DECODE_SIZES[#DECODE_SIZES], plan.dst, Group.all_rows(plan)
  local are_few = all_rows:le(rows * plan.select(widens, plan.target.attention.row_groups, 1))
    | all_rows:le(SHORT_ROWS) & rounds(plan, rows):le(plan.compute_units)
  return are_few & plan.operands.q.ne0:le(size) & dst.ne0:le(size)
    & has_regular_queries(plan) & results.is_regular(plan) & (dst.ne0 % cache.CHUNK):eq(0)
end

---@param plan lg.Plan
---@param name string
---@param shape lg.AttentionShape
---@return lg.Choice
local function open(plan, name, shape)
  local choice = plan:choice(name)
  choice:when(plan.operands.q.ne0:le(shape.key_size) & plan.dst.ne0:le(shape.value_size),
    ("the head size is above %d for K or %d for V"):format(shape.key_size, shape.value_size))
  return choice
end

---Two choices that run the same kernel: on splits of the keys, or on all of them.
---@param plan lg.Plan
---@param caches lg.Caches
---@param size integer
---@param rows integer
---@param is_wanted any
local function add_decode(plan, caches, size, rows, is_wanted)
  local target, defaults = plan.target, plan.target.attention
  local name = ("d%d%s"):format(size, rows > target.matrix.columns and "_wide" or "")
  local shape = { name = name, key_size = size, value_size = size, rows = rows }
  shape.threads = target.wave
  if not decode.fit(target, shape, caches) then
    return
  end
  local widens = caches.is_half | (needs_widening(caches) and 1 or 0)
  local function open_decode(suffix)
    local choice = open(plan, name .. suffix, shape)
    choice:when(is_wanted & suits_decode(plan, rows, widens), "the queries are too many for decode, or not aligned")
    choice:when(caches.keys:is_regular() & caches.values:is_regular(), "K and V are not aligned for wide loads")
    return choice
  end

  local split = open_decode "_split"
  shape.threads = split:knob("waves", defaults.waves, { 2, 4, 8, 16 }) * target.wave
  shape.resident = split:knob("workgroups", defaults.workgroups, { 1, 2, 3, 4 })
  local unsplit_keys = split:knob("unsplit_keys", defaults.unsplit_keys, { 64, 128, 256, 512 })
  local merged_kib = split:knob("merged_kib", defaults.merged_kib, { 0, 48, 96, 192 })
  decode.fit(target, shape, caches)
  -- From a short length on the grid stays the same, so that one key more never costs much.
  local groups = Group.count(plan, shape.rows)
  local most = plan.compute_units * shape.resident // groups
  if decode.is_light(target, shape) then
    most = most:max((2 * plan.compute_units * shape.resident // groups):min(LIGHT_SPLITS))
  end
  local splits = most:min(plan.operands.keys.ne1:ceildiv(defaults.split_keys)):max(1)
  split:when(splits:gt(1) & plan.operands.keys.ne1:gt(unsplit_keys), "there is nothing to gain by splitting the keys")
  decode.dispatch(split, shape, caches, splits, merged_kib * 1024)
  decode.dispatch(open_decode "", shape, caches, plan.operands.keys.ne1:min(1))
end

---Two choices again, for operands that are aligned.
---@param plan lg.Plan
---@param caches lg.Caches
---@param walk { name: string, shape: lg.PrefillShape, as_stored: table<string, boolean>, is_wanted: any }
---@return lg.Expression splits
local function add_walk(plan, caches, walk)
  local shape = walk.shape
  local pieces = plan.operands.keys.ne1:ceildiv(FEWEST_TILES * shape.keys)
  local most = (plan.compute_units * shape.resident // Group.count(plan, shape.rows)):max(1)
  local splits = pieces:ceildiv(pieces:ceildiv(most)) -- more would not shorten the longest
  local function open_regular(suffix)
    local choice = open(plan, walk.name .. suffix, shape)
    choice:when(caches.is_half:eq(0) & walk.is_wanted & has_regular_queries(plan) & results.is_regular(plan)
      & caches.keys:is_regular() & caches.values:is_regular(), "it does not suit the shape, or an operand's alignment")
    return choice
  end

  local split = open_regular "_split"
  split:when(splits:gt(1), "there is nothing to gain by splitting the keys")
  prefill.dispatch(split, shape, caches, walk.as_stored, splits)
  prefill.dispatch(open_regular "", shape, caches, walk.as_stored)
  return splits
end

---Between decode and widening. It starts more slowly than decode, so it waits until that would read the cache again
---for several rounds. Where it pads the head, or reads plain floats, widening catches up with its second group.
---@param plan lg.Plan
---@param caches lg.Caches
---@param size integer
---@param decode_rows integer in a group of decode, for heads of that size
local function add_decoding_walk(plan, caches, size, decode_rows)
  local shape, t, rows = prefill.decoding_shape(plan.target, size, caches), plan.operands, Group.all_rows(plan)
  if not shape then
    return
  end
  local is_long = (Group.count(plan, decode_rows) * t.keys.ne1):ge(LONG_KEYS * plan.compute_units)
  local are_many = rows:gt(decode_rows) & is_long | rows:gt(SHORT_ROWS)
  local head_size = t.q.ne0:max(t.dst.ne0)
  local groups = plan.select(head_size:eq(size) & (caches.keys.decoder.ragged and 0 or 1), DECODING_GROUPS, 1)
  add_walk(plan, caches, {
    name = shape.name, shape = shape, as_stored = { keys = true, values = true, queries = true },
    is_wanted = are_many & rows:le(groups * shape.rows) & head_size:gt(size - WIDE_SIZE),
  })
end

---@param plan lg.Plan
---@param caches lg.Caches
---@param sizes integer[]
local function add_prefill(plan, caches, sizes)
  local name = "prefill" .. sizes[1]
  local shape = prefill.shape(plan.target, sizes[1], sizes[2], caches.values.stored or "bf16")
  local as_stored = { keys = caches.keys.stored == "f16", values = caches.values.stored ~= nil, queries = true }
  local splits = add_walk(plan, caches, { name = name, shape = shape, as_stored = as_stored, is_wanted = 1 })

  local copied = open(plan, name .. "_copied", shape)
  copied:when((caches.is_half & suits_decode(plan, plan.target.matrix.columns, 1)):eq(0),
    "K and V differ in format, and one is not aligned for wide loads or has no kernel for decode")
  shape = prefill.shape(plan.target, sizes[1], sizes[2], "bf16")
  prefill.dispatch(copied, shape, caches, {}, splits)
end

---@param plan lg.Plan
---@return string? refusal
return function(plan)
  local target, t = plan.target, plan.operands
  local caches = {
    keys = cache.new(target, t.keys, plan.format), values = cache.new(target, t.values, plan.second),
    is_half = plan.epilogue:ne(0), has_keys = plan.epilogue:ne(VALUE_HALF), has_values = plan.epilogue:ne(KEY_HALF),
  }
  if caches.keys.decoder.unit_weights > LARGEST[1] or caches.values.decoder.unit_weights > LARGEST[2] then
    return "a block is longer than any head"
  end
  require_layouts(plan, caches)
  for kernel in ("d64 d128 d128_wide d256_wide d576 unaligned"):gmatch "%S+" do
    plan:retire(kernel .. "_split.workgroups")
  end
  local columns, wide_rows = target.matrix.columns, target.attention.wide_rows
  if needs_widening(caches) then
    add_decoding_walk(plan, caches, WIDE_SIZE, wide_rows or columns)
    add_decoding_walk(plan, caches, 2 * WIDE_SIZE, columns)
  end
  if wide_rows then -- on a short cache, more and smaller groups end sooner
    local is_short = rounds(plan, columns):le(plan.compute_units * 3 // 4)
    local is_wanted = (caches.is_half | is_short):eq(0) & Group.all_rows(plan):gt(columns)
    add_decode(plan, caches, WIDE_SIZE, wide_rows, is_wanted)
  end
  -- The largest kernel skips the panels that a head lacks. The smaller ones are a little quicker, which is worth their
  -- time to build only for the usual cache.
  local is_usual = caches.keys.stored == "f16" and caches.values.stored == "f16"
  for i = is_usual and 1 or #DECODE_SIZES, #DECODE_SIZES do
    add_decode(plan, caches, DECODE_SIZES[i], columns, 1)
  end
  for _, sizes in ipairs(PREFILL_SIZES) do
    if caches.keys.decoder.unit_weights <= sizes[1] and caches.values.decoder.unit_weights <= sizes[2] then
      add_prefill(plan, caches, sizes)
    end
  end
  return nil
end
