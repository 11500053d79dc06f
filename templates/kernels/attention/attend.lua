-- The main kernel. A workgroup takes some query rows of one KV head and one split of the keys, and walks its tiles with
-- a running softmax. K and then V pass through the same workgroup memory, while the next tile of each is in flight.
local divisors = require "kernels.common.divisors"
local k = require "lanegen.kernel"
local lay_out = require "kernels.attention.memory"
local mask = require "kernels.attention.mask"
local products = require "kernels.attention.products"
local Softmax = require "kernels.attention.softmax"

---A workgroup's view of the op.
---@class lg.AttentionGroup
---@field target lg.Target
---@field shape lg.AttentionShape
---@field keys lg.Cache
---@field values lg.Cache
---@field a table<string, lg.Value>
---@field memory table<string, any> pointers and pitches, as memory.lua names them
---@field thread lg.Value
---@field lane lg.Value
---@field wave lg.Value
---@field waves integer
---@field kv_head lg.Value
---@field sequence lg.Value
---@field split lg.Value
---@field first_row lg.Value
---@field rows lg.Value
local Group = {}
Group.__index = Group

---@param row lg.Operand among the workgroup's
---@return lg.Value token
---@return lg.Value head
function Group:locate(row)
  local token, member = divisors.divide(self.a, "ratio", self.first_row + row)
  return token, self.kv_head * self.a.ratio + member
end

---@param row lg.Value
---@return lg.Value token
---@return lg.Value head
function Group:recall(row)
  local words = k.load_words(self.memory.owners + row * 8, "int", 2, 8)
  return words[1], words[2]
end

---A weight of zero does not cancel a NaN in a matrix unit. So values that no row sees become zeros, and where rows see
---different keys, so do values that are not finite.
---@param group lg.AttentionGroup
---@param values lg.CacheStream
---@param first lg.Value
---@param rows_differ lg.Value
local function stage_values(group, values, first, rows_differ)
  local memory = group.memory
  values.decode(function(key, offset, words)
    local keep = k.variable(k.load(memory.seen + key * 4, "int"):eq(first))
    k.when(rows_differ, function()
      k.when(~group.values:is_finite(words), function()
        keep:set(false)
        k.store(memory.spoilt + key * 4, first)
      end)
    end)
    local line = products.value_line(group.target.matrix, key)
    k.store_words(memory.tile + (line * memory.value_pitch + offset), k.select(keep:get(), words, 0), 16)
  end)
end

---@param group lg.AttentionGroup
---@param softmax lg.Softmax
---@param sums lg.ValueSums
---@param heads { keys: lg.CacheHead, values: lg.CacheHead }
---@param first lg.Value
---@param last lg.Value
local function walk(group, softmax, sums, heads, first, last)
  local target, shape, memory, a = group.target, group.shape, group.memory, group.a
  local keys, values = group.keys:stream(shape, heads.keys, last), group.values:stream(shape, heads.values, last)
  local rows_differ = a.mask_heads:gt(0) & mask.rows(group):gt(1)
  softmax:fetch_mask(first, last)
  keys.fetch(first)
  values.fetch(first)
  k.store(memory.seen + group.thread % (2 * shape.keys) * 4, -1) -- and `spoilt`, which follows it
  softmax:stage_query()

  k.loop(first, last + 1, shape.keys, function(tile)
    target.shared_barrier()
    local entries = softmax:mark_seen(tile, last)
    keys.decode(function(key, offset, words)
      k.store_words(memory.tile + (key * memory.key_pitch + offset), words, 16)
    end)
    softmax:fetch_mask(tile + shape.keys, last)
    keys.fetch(tile + shape.keys)
    target.shared_barrier()
    products.scores(group)
    target.shared_barrier()
    softmax:weigh(entries)
    stage_values(group, values, tile, rows_differ)
    values.fetch(tile + shape.keys)
    target.shared_barrier()
    k.when(rows_differ, function()
      softmax:heed_spoilt(tile, entries)
    end)
    sums:add_tile()
  end)
end

---@param group lg.AttentionGroup
---@param token lg.Value
---@param head lg.Value
---@param maximum lg.Operand
---@param sum lg.Operand
local function store_totals(group, token, head, maximum, sum)
  local a = group.a
  local row = k.long(group.sequence) * (a.tokens * a.heads) + (token * a.heads + head)
  k.store_words(a.totals + (row * a.splits + group.split) * 8, { maximum, sum }, 8)
end

---@param group lg.AttentionGroup
---@param softmax lg.Softmax
---@param sums lg.ValueSums
local function store_results(group, softmax, sums)
  local memory, a = group.memory, group.a
  softmax:finish(function(factor, maximum, sum)
    k.store(memory.factors + softmax.line * 4, factor)
    k.when(a.splits:gt(1) & softmax.line:lt(group.rows), function()
      local token, head = group:recall(softmax.line)
      store_totals(group, token, head, maximum, sum)
    end)
  end)
  local outputs = a.outputs + (group.sequence * a.out_step3 + group.split * a.value_size * 4)
  local wave = group.target.wave
  sums:unload(function(first_row)
    k.loop(group.wave, (group.rows - first_row):min(group.target.matrix.columns), group.waves, function(row)
      local token, head = group:recall(row + first_row)
      local output = outputs + (head * a.out_step1 + token * a.out_step2)
      for first = 0, group.shape.value_size - 1, wave do
        local slot = (group.lane + first):min(a.value_size - 1) -- lanes past the head's end store its last value again
        local result = k.load(memory.results + (row * memory.result_pitch + slot * 4), "float")
        k.store(output + group.values:position(slot) * 4, result)
      end
    end)
  end)
end

---@param group lg.AttentionGroup
local function run(group)
  local target, shape, a = group.target, group.shape, group.a
  local kv_head, row_group = divisors.divide(a, "row_groups", target.workgroup(1))
  group.thread = target.thread() % shape.threads
  group.lane, group.wave = group.thread % target.wave, target.uniform(group.thread // target.wave)
  group.kv_head, group.split, group.sequence = kv_head, target.workgroup(2), target.workgroup(3)
  group.first_row = row_group * shape.rows
  group.rows = (a.tokens * a.ratio - group.first_row):min(shape.rows):max(1)
  -- Splits differ by a tile at most, so one key more never adds more than one tile of work.
  local function start(split)
    return (split * a.split_tiles + split:min(a.longer_splits)) * shape.keys
  end

  local first, last = start(group.split), start(group.split + 1):min(a.length) - 1
  local heads = {
    keys = {
      rows = a.k + (kv_head * a.k_step2 + group.sequence * a.k_step3),
      stride = a.k_step1, size = a.key_size, padded_size = shape.key_size,
    },
    values = {
      rows = a.v + (kv_head * a.v_step2 + group.sequence * a.v_step3),
      stride = a.v_step1, size = a.value_size, padded_size = shape.value_size,
    },
  }
  -- While the kernel before this one ends and the mask is scanned, the first tile comes to the cache.
  if target.prefetch then
    group.keys:prefetch(shape, heads.keys, first, last)
    group.values:prefetch(shape, heads.values, first, last)
    mask.prefetch(group, first, last)
  end
  target.await_inputs()
  target.release_next()
  first, last = mask.narrow(group, first, last)
  k.when(first:le(last) | group.split:eq(0), function()
    local softmax, sums = Softmax.new(group), products.value_sums(group)
    k.when(first:le(last), function()
      walk(group, softmax, sums, heads, first, last)
    end)
    target.shared_barrier() -- even with no key to walk: lanes read which rows their neighbours noted
    store_results(group, softmax, sums)
  end, function()
    k.when(group.thread:lt(group.rows), function()
      local token, head = group:locate(group.thread)
      store_totals(group, token, head, Softmax.LOWEST, 0.0)
    end)
  end)
end

---@param choice lg.Choice
---@param launch { shape: lg.AttentionShape, keys: lg.Cache, values: lg.Cache }
---@param into lg.Partials
return function(choice, launch, into)
  local plan, shape = choice.plan, launch.shape
  local q, keys, values, masks, sinks = plan.src0, plan.src1, plan.src2, plan.src3, plan.src4
  local ratio, tiles = q.ne2 // keys.ne2, keys.ne1:ceildiv(shape.keys)
  local row_groups = (q.ne1 * ratio):ceildiv(shape.rows)
  local bytes, memory_at = lay_out(plan.target, shape)
  local ints = {
    tokens = q.ne1, heads = q.ne2, key_size = keys.ne0, value_size = values.ne0, length = keys.ne1,
    splits = into.splits, split_tiles = tiles // into.splits, longer_splits = tiles % into.splits,
    k_step1 = keys.nb1, v_step1 = values.nb1, mask_heads = masks.ne2, sink_count = sinks.ne0, sink_step = sinks.nb0,
  }
  divisors.add(ints, "ratio", ratio)
  divisors.add(ints, "row_groups", row_groups)
  choice:dispatch {
    object = shape.name,
    threads = shape.threads,
    shared = bytes,
    -- With room left over, the merge starts beside this kernel and is ready when it ends.
    workgroups = shape.narrow and shape.resident * 9 / 8 or shape.resident,
    grid = { row_groups * keys.ne2, into.splits, q.ne3 },
    buffers = {
      q = q, k = keys, v = values, mask = masks, sinks = sinks, outputs = into.outputs, totals = into.totals,
    },
    ints = ints,
    longs = {
      q_step1 = q.nb1, q_step2 = q.nb2, q_step3 = q.nb3, k_step2 = keys.nb2, k_step3 = keys.nb3,
      v_step2 = values.nb2, v_step3 = values.nb3, mask_step1 = masks.nb1,
      mask_step2 = plan.select(masks.ne2:eq(1), 0, masks.nb2),
      mask_step3 = plan.select(masks.ne3:eq(1), 0, masks.nb3),
      out_step1 = into.head_step, out_step2 = into.token_step, out_step3 = into.sequence_step,
    },
    floats = { scale = plan.scale, max_bias = plan.max_bias, softcap = plan.softcap },
    body = function(a)
      run(setmetatable({
        target = plan.target, shape = shape, keys = launch.keys, values = launch.values, a = a,
        memory = memory_at(a.shared), waves = shape.threads // plan.target.wave,
      }, Group))
    end,
  }
end
