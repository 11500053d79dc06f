-- Attention for a few rows, straight from the cache's formats. Its time is that of reading the cache, or on a short
-- one that of a few trips to memory. So the waves never meet until the end: each takes tiles of its own,
--
--      tile     0   1   2 | 3   4   5 | 6   7   8 | ...
--      split    0   1   2 | 0   1   2 | 0   1   2 |
--      wave         0     |     1     |     2     |
--
-- with a softmax of its own, and passes K and V through its own stage of workgroup memory while its next tile is in
-- flight. The workgroup then merges its waves' parts, and the last workgroup to finish merges the splits'.
--
-- For a pair of formats that has no plan, K's kernel stops at the scores, and V's kernel starts from them.
local arrival = require "kernels.common.arrival"
local ending = require "kernels.attention.decode.ending"
local Fragments = require "kernels.attention.fragments"
local Group = require "kernels.attention.group"
local k = require "lanegen.kernel"
local Keys = require "kernels.attention.decode.keys"
local lay_out = require "kernels.common.memory"
local lead = require "kernels.attention.lead"
local Panels = require "kernels.attention.decode.panels"
local queries = require "kernels.attention.queries"
local results = require "kernels.attention.results"
local scores = require "kernels.attention.scores"
local Softmax = require "kernels.attention.softmax"
local tiles = require "kernels.attention.decode.tiles"
local Values = require "kernels.attention.decode.values"

local MOST_COPIED = 128 -- channels: the stages of larger heads would fill workgroup memory
local LIGHT_THREADS = 256 -- twice as many would have too few registers each

local decode = {}

---@class lg.DecodeShape: lg.AttentionShape
---@field is_copied boolean K and V go straight to the stage, and so have a part of it each
---@field value_offset integer of V's part
---@field stage_bytes integer of each wave

---@param target lg.Target
---@param shape lg.DecodeShape
---@param caches lg.Caches
---@return lg.MemoryLayout
local function memory_for(target, shape, caches)
  local waves, notes, spoilt = shape.threads // target.wave, queries.memory(shape)
  local key_bytes, query_parts = Keys.stage_bytes(caches.keys, shape), Keys.query_memory(shape)
  shape.value_offset = shape.is_copied and key_bytes or 0
  shape.stage_bytes =
    math.max(key_bytes, shape.value_offset + Values.stage_bytes(caches.values, shape), ending.least_stage_bytes(shape))
  return lay_out {
    notes, spoilt, query_parts[1], query_parts[2], { "flag", 4 },
    { "totals", waves * shape.rows * 8 },
    { "stages", waves * shape.stage_bytes },
  }
end

---@param target lg.Target
---@param caches lg.Caches
---@return boolean copies K and V can go straight to workgroup memory
local function can_copy(target, caches)
  return (target.copies and target.copies.start_if and caches.keys.stored and caches.values.stored) ~= nil
end

---@param target lg.Target
---@param shape lg.DecodeShape
---@return boolean light it takes so few registers that a compute unit holds two workgroups
function decode.is_light(target, shape)
  return shape.is_copied and shape.rows == target.matrix.columns
end

---Completes a shape, with fewer waves if workgroup memory calls for it.
---@param target lg.Target
---@param shape lg.DecodeShape
---@param caches lg.Caches
---@return boolean fits
function decode.fit(target, shape, caches)
  shape.value_kind = caches.values.stored or "bf16"
  shape.keys = Panels.keys_for(target, shape.key_size)
  shape.is_copied = can_copy(target, caches) and shape.key_size <= MOST_COPIED
  if shape.key_size % caches.keys.decoder.unit_weights + shape.key_size % caches.values.decoder.unit_weights > 0 then
    return false
  end
  while memory_for(target, shape, caches).bytes > target.max_shared and shape.threads > target.wave do
    shape.threads = shape.threads // 2
  end
  return memory_for(target, shape, caches).bytes <= target.max_shared
end

---Where a lane's scores wait between two launches. The launches' tiles may differ, but not their fragments.
---@param fragments lg.Fragments
---@param tile lg.DecodeTile
---@param down integer a fragment of the tile's keys
---@return lg.Value
local function passing_place(fragments, tile, down)
  local group, a = fragments.group, fragments.group.a
  local index = k.long(group.sequence) * (a.kv_heads * a.row_groups) + group.target.workgroup(1)
  return a.passed + (index * a.passed_keys + tile.first + down * Fragments.LINES) * (4 * group.shape.rows)
    + group.lane * (4 * fragments.matrix.sums)
end

---@param keys lg.DecodeKeys
---@param gains lg.List
---@param tile lg.DecodeTile
---@param following lg.DecodeTile
---@return lg.List[] rows of products times their gain
local function scaled_products(keys, gains, tile, following)
  local fragments, a, sums = keys.fragments, keys.group.a, keys.fragments.matrix.sums
  local count = fragments.down * fragments.across * sums
  return fragments:as_rows(k.either(a.has_keys:ne(0), function()
    local products = keys:multiply(tile, following)
    return k.map(#products, function(at)
      local scaled = k.elements(products[at + 1]) * fragments:as_sums(at // fragments.down + 1, function(r)
        return gains[r]
      end)
      k.when(a.has_values:eq(0), function()
        k.store_words(passing_place(fragments, tile, at), scaled, 16)
      end)
      return scaled
    end)
  end, function()
    return k.map(fragments.down, function(at)
      return k.load_words(passing_place(fragments, tile, at), "float", sums, 16)
    end)
  end, k.repeated(0.0, count)))
end

---@param group lg.AttentionGroup
---@param caches lg.Caches
local function run(group, caches)
  local target, a, shape = group.target, group.a, group.shape --[[@as lg.DecodeShape]]
  local fragments, stage = Fragments.new(group, 0, shape.rows), group.memory.stages + group.wave * shape.stage_bytes
  local keys = Keys.new(fragments, caches.keys, stage)
  local values = Values.new(fragments, caches.values, stage + shape.value_offset)
  local cursor, loaders, loaded = tiles.cursor(group, fragments.layout), keys:query_loaders(), {}
  if target.overlaps then
    cursor.prefetch()
  end
  lead.start(group)
  queries.note_rows(group)
  target.await_inputs()

  local function fetch(tile)
    keys.panels:fetch_first(tile)
    values.panels:fetch_first(tile)
  end
  -- A split's first tile is seldom hidden. Where latency counts for more than bytes, it does not wait for the mask.
  local is_eager = target.overlaps == true and a.splits:gt(1)
  cursor.start()
  for i, load in ipairs(loaders) do
    loaded[i] = load()
  end
  k.when(is_eager, function()
    fetch { first = cursor.first_key, exists = cursor.first_key:lt(a.length) }
  end)
  local first_tile = cursor.next(is_eager)
  k.when(~k.value(is_eager), function()
    fetch(first_tile)
  end)
  for _, query in ipairs(loaded) do
    keys:store_query(query)
  end
  target.shared_barrier()

  local softmax, sums = Softmax.new(group, fragments.layout), fragments:value_sums(shape.value_size)
  tiles.walk(cursor, first_tile, function(tile, following)
    k.when(~following.exists, target.release_next)
    local rows = scaled_products(keys, softmax.gains, tile, following)
    k.when(a.has_values:ne(0), function()
      for r, row in ipairs(fragments.layout.rows) do
        rows[r] = scores.masked(softmax:capped(r, rows[r]), tile.entries[r], queries.note(group, row).slope)
      end
      local weights = softmax:weigh(rows, k.repeated(1.0, #rows), function(shrinks)
        fragments:rescale(sums, shrinks)
      end)
      values:add(tile, following, fragments:as_operands(weights), sums)
    end)
  end)
  k.when(a.has_values:ne(0), function()
    ending.merge_waves(fragments, softmax, sums, stage)
    k.when(a.merges_splits:ne(0), function()
      ending.merge_splits(group)
    end)
  end)
end

---@param choice lg.Choice
---@param shape lg.DecodeShape
---@param caches lg.Caches
---@param splits lg.Expression
---@param most_merged? integer bytes of records that the last workgroup may merge; none if the keys are not split
function decode.dispatch(choice, shape, caches, splits, most_merged)
  local plan, t = choice.plan, choice.plan.operands
  local groups, passed_keys = Group.count(plan, shape.rows), k.round_up(t.keys.ne1, Panels.MOST_KEYS)
  local passed = choice:workspace(caches.is_half * groups * passed_keys * (4 * shape.rows))
  local records = results.reserve(choice, splits)
  local group_rows = Group.all_rows(plan):min(shape.rows)
  local merged_bytes = group_rows * splits * records.bytes
  local merges_splits = splits:gt(1) & merged_bytes:le(most_merged or 0) & groups:le(plan.counters)

  local spec = Group.attending(plan, shape, t, splits, memory_for(plan.target, shape, caches), function(group)
    run(group, caches)
  end)
  spec.buffers.passed, spec.buffers.counters = passed, arrival.COUNTERS
  local takes_halves = shape.rows == plan.target.matrix.columns
  spec.ints.has_keys = takes_halves and caches.has_keys or 1
  spec.ints.has_values = takes_halves and caches.has_values or 1
  spec.ints.lanes = results.lanes_within(plan, shape.threads // (group_rows * t.dst.ne0 // results.QUAD))
  spec.workgroups = decode.is_light(plan.target, shape) and shape.threads <= LIGHT_THREADS and 2 or nil
  spec.ints.passed_keys, spec.ints.merges_splits = passed_keys, merges_splits
  lead.bind(plan, spec, caches, 1)
  choice:dispatch(results.add_arguments(plan, records, spec))
  if most_merged then
    results.dispatch_merge(choice, records, caches.has_values & merges_splits:eq(0))
  end
end

return decode
