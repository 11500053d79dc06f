-- Attention for a few rows, straight from the cache's formats. Its time is that of reading the cache, or on a short
-- one that of a few trips to memory. So the waves never meet until the end: each takes tiles of its own,
--
--      tile     0   1   2   3 | 4   5   6   7 | 8   9  ...
--      wave     0   1   2   3 | 0   1   2   3 | 0   1
--      split          0       |       1       |   0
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
local Panels = require "kernels.attention.decode.panels"
local queries = require "kernels.attention.queries"
local results = require "kernels.attention.results"
local scores = require "kernels.attention.scores"
local Softmax = require "kernels.attention.softmax"
local tiles = require "kernels.attention.decode.tiles"
local Values = require "kernels.attention.decode.values"

local decode = {}

---@class lg.DecodeShape: lg.AttentionShape
---@field stage_bytes integer of each wave
---@field prefetched integer tiles of each wave that are asked of the cache before the kernel ahead ends

---@param target lg.Target
---@param shape lg.DecodeShape
---@param caches lg.Caches
---@return lg.MemoryLayout
local function memory_for(target, shape, caches)
  local waves, notes, spoilt = shape.threads // target.wave, queries.memory(shape)
  shape.stage_bytes = math.max(Keys.stage_bytes(caches.keys, shape), Values.stage_bytes(caches.values, shape),
    ending.least_stage_bytes(shape))
  local query_parts = Keys.query_memory(target, shape)
  return lay_out {
    notes, spoilt, query_parts[1], query_parts[2], { "flag", 4 },
    { "totals", waves * shape.rows * 8 },
    { "stages", waves * shape.stage_bytes },
  }
end

---Completes a shape, with fewer waves if workgroup memory calls for it.
---@param target lg.Target
---@param shape lg.DecodeShape
---@param caches lg.Caches
---@return boolean fits
function decode.fit(target, shape, caches)
  shape.value_kind = caches.values.stored or "bf16"
  shape.keys = Panels.keys_for(target, shape.key_size)
  if not Panels.width(caches.keys, shape) or not Panels.width(caches.values, shape) then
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
  return fragments:as_rows(k.either(a.has_keys:ne(0), function()
    local products = keys:multiply(tile, following)
    return k.map(fragments.down, function(down)
      local scaled = k.elements(products[down + 1]) * fragments:as_sums(1, function(r)
        return gains[r]
      end)
      k.when(a.has_values:eq(0), function()
        k.store_words(passing_place(fragments, tile, down), scaled, 16)
      end)
      return scaled
    end)
  end, function()
    return k.map(fragments.down, function(down)
      return k.load_words(passing_place(fragments, tile, down), "float", sums, 16)
    end)
  end, k.repeated(0.0, fragments.down * sums)))
end

---@param group lg.AttentionGroup
---@param caches lg.Caches
local function run(group, caches)
  local target, a, shape = group.target, group.a, group.shape --[[@as lg.DecodeShape]]
  local fragments, stage = Fragments.new(group, 0, shape.rows), group.memory.stages + group.wave * shape.stage_bytes
  local keys, values = Keys.new(fragments, caches.keys, stage), Values.new(fragments, caches.values, stage)
  local cursor = tiles.cursor(group, fragments.layout)
  if target.prefetch then
    cursor.preview(shape.prefetched, function(first)
      keys.panels:prefetch(first)
      values.panels:prefetch(first)
    end)
  end
  target.release_next()
  target.await_inputs()

  cursor.start()
  local store_queries, first_tile = keys:load_queries(), cursor.next()
  keys.panels:fetch_first(first_tile)
  values.panels:fetch_first(first_tile)
  store_queries()
  target.shared_barrier()

  local softmax, sums = Softmax.new(group, fragments.layout), fragments:value_sums(shape.value_size)
  tiles.walk(cursor, first_tile, function(tile, following)
    local rows = scaled_products(keys, softmax.gains, tile, following)
    k.when(a.has_values:ne(0), function()
      for r, row in ipairs(fragments.layout.rows) do
        rows[r] = scores.masked(softmax:capped(r, rows[r]), tile.entries[r], queries.note(group, row).slope)
      end
      local weights, shrinks, moved = softmax:weigh(rows, k.repeated(1.0, #rows))
      k.when(moved, function()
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
  local groups, passed_keys = Group.count(plan, shape), k.round_up(t.keys.ne1, Panels.MOST_KEYS)
  local passed = choice:workspace(caches.is_half * groups * passed_keys * (4 * shape.rows))
  local records = results.reserve(choice, splits)
  local merged_bytes = Group.all_rows(plan):min(shape.rows) * splits * records.bytes
  local merges_splits = splits:gt(1) & merged_bytes:le(most_merged or 0) & groups:le(plan.counters)

  local spec = Group.attending(plan, shape, t, splits, memory_for(plan.target, shape, caches), function(group)
    run(group, caches)
  end)
  spec.buffers.passed, spec.buffers.counters = passed, arrival.COUNTERS
  spec.ints.has_keys, spec.ints.has_values = caches.has_keys, caches.has_values
  spec.ints.passed_keys, spec.ints.merges_splits = passed_keys, merges_splits
  choice:dispatch(results.add_arguments(plan, records, spec))
  if most_merged then
    results.dispatch_merge(choice, records, caches.has_values & merges_splits:eq(0))
  end
end

return decode
