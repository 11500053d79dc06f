-- Decodes a cache into plain 16-bit rows in the workspace, once for all the workgroups that will read it.
--
-- V becomes bf16, which has f32's range. K needs more bits than that, and even more than f16 has: where a model adds a
-- bias to its keys, some channels lie near 100, and all that tells the keys apart is in their last bits. So the head's
-- centre is subtracted first, which moves all of a row's scores alike, and the rest is scaled into f16's range.
--
-- The centre is each channel's median over three of the latest keys that a token sees. Hidden keys may hold anything,
-- and one odd key, such as the first of a text, cannot move a median.
local cache = require "kernels.attention.cache"
local grid = require "kernels.common.grid"
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"
local scores = require "kernels.attention.scores"

local widen = {}

local THREADS = 256
local SAMPLES = 3
local MOST_CHANNELS = 576
local USUAL_KEY = 0x1p-4 -- where the samples' largest channel goes. A key may be 2^19 times that before it is clipped
local GREATEST_HALF = 65504
local SCAN_LOADS = 4 -- in flight in a lane

---Decodes a run.
---@param from lg.Cache
---@param a table<string, lg.Value>
---@param key lg.Value
---@param index lg.Value of the run in its row
---@param is_regular lg.Operand
---@return lg.Run
---@return lg.Value unit the channel that its groups count from
local function decode(from, a, key, index, is_regular)
  local decoder, part, unit = from.decoder, index % from.decoder.parts, index // from.decoder.parts
  local row = a.cache + (a.inner * a.step2 + a.outer * a.step3) + k.long(key) * a.step1
  local function fetch_any()
    local left = a.size - unit * decoder.unit_weights
    return from:fetch { row = row, unit = unit * decoder.unit_bytes, part = part, left = left }
  end
  local gains = decoder.ragged or from.alignment > decoder.format.alignment
  local raw = not gains and fetch_any() or k.either(is_regular, function()
    return from:fetch { row = row, unit = unit * decoder.unit_bytes, part = part, alignment = from.alignment }
  end, fetch_any, k.repeated(0, from:raw_words()))
  return from:decode(raw, part), unit * decoder.unit_weights
end

---@param a table<string, lg.Value>
---@return lg.Value centre this head's: a float for each channel, and the power of two that undoes its gain
local function centre_of(a)
  return a.centres + (k.long(a.outer) * a.grid_inner + a.inner) * a.centre_step
end

---The last key, of those that lie `sample` before the end modulo SAMPLES, that the first or the last token sees.
---@param target lg.Target
---@param a table<string, lg.Value>
---@param sample lg.Value
---@return lg.Value key negative if there is none
local function find_sample(target, a, sample)
  local lane, start = target.thread() % target.wave, a.length - 1 - sample
  return k.either(a.mask_heads:gt(0) & start:ge(0), function()
    local rows = a.mask
      + (a.inner * a.ratio % a.mask_heads:max(1) * a.mask_step2 + a.outer % a.mask_sequences:max(1) * a.mask_step3)
    local from, found = k.variable(start), k.variable(-1)
    k.repeat_while(function()
      local keys = k.map(SCAN_LOADS, function(i)
        local key = from:get() - (i * target.wave + lane) * SAMPLES
        local entries = rows + key:max(0) * 2
        local hidden = k.load(entries, "u16"):eq(scores.HIDDEN)
          & k.load(entries + a.last_mask_row, "u16"):eq(scores.HIDDEN)
        return k.select(hidden, -1, key)
      end)
      found:set(target.uniform(reduce.across(target, k.list { reduce.fold(keys, "max") }, target.wave, "max")[1]))
      from:set(from:get() - SCAN_LOADS * target.wave * SAMPLES)
      return found:get():lt(0) & from:get():ge(0)
    end)
    return { found:get() }
  end, { start })[1]
end

---@param values lg.List three
---@return lg.Value
local function median(values)
  return values[1]:min(values[2]):max(values[1]:max(values[2]):min(values[3]))
end

---A wave decodes each sample, and the first wave then takes the medians.
---@param from lg.Cache
---@param a table<string, lg.Value>
local function find_centre(from, a)
  local target, padded_size = from.target, k.round_up(a.size, cache.CHUNK)
  local lane, sample = target.thread() % target.wave, target.uniform(target.thread() // target.wave)
  target.release_next()
  target.await_inputs()
  local key = find_sample(target, a, sample)
  k.loop(lane, k.ceildiv(a.size, from.decoder.weights), target.wave, function(index)
    local run, unit = decode(from, a, key:max(0), index, false)
    for _, group in ipairs(run.groups) do
      k.store_words(a.shared + (sample * MOST_CHANNELS + unit + group.at) * 4,
        { table.unpack(from:floats(group), 1, #group.order) }, 4)
    end
  end)
  k.store(a.shared + (SAMPLES * MOST_CHANNELS + sample) * 4, key)
  target.shared_barrier()
  k.when(sample:eq(0), function()
    local largest = k.variables(k.repeated(0.0, SAMPLES))
    local keys = k.load_words(a.shared + SAMPLES * MOST_CHANNELS * 4, "int", SAMPLES, 4)
    k.loop(lane, padded_size, target.wave, function(channel)
      local floats = k.map(SAMPLES, function(i)
        return k.load(a.shared + (i * MOST_CHANNELS + channel) * 4, "float")
      end)
      floats = k.select(keys:ge(0) & floats:abs():lt(math.huge), floats, 0.0)
      k.store(centre_of(a) + channel * 4, median(floats))
      largest:set(largest:get():max(floats:abs()))
    end)
    local magnitudes = reduce.across(target, largest:get(), target.wave, "max")
    local usual = k.select(median(magnitudes):eq(0), reduce.fold(magnitudes, "max"), median(magnitudes))
    k.when(lane:eq(0), function()
      k.store(centre_of(a) + padded_size * 4, (cache.power_below(k.select(usual:eq(0), 1.0, usual / USUAL_KEY))))
    end)
  end)
end

---@param from lg.Cache
---@param a table<string, lg.Value>
---@param channel lg.Value
---@param group lg.LoweredGroup
---@return lg.List words
local function centred(from, a, channel, group)
  local floats, centre = from:floats(group), centre_of(a)
  local _, gain = cache.power_below(k.load(centre + k.round_up(a.size, cache.CHUNK) * 4, "float"))
  floats = (floats - k.load_words(centre + channel * 4, "float", #floats, 4 * k.alignment(channel))) * gain
  local clipped = k.select(floats:abs():gt(GREATEST_HALF), floats:min(GREATEST_HALF):max(-GREATEST_HALF), floats)
  return cache.round(from.target, "f16", clipped)
end

---A thread decodes one run.
---@param from lg.Cache
---@param a table<string, lg.Value>
local function copy(from, a)
  local target, runs = from.target, k.ceildiv(a.size, from.decoder.weights):max(1)
  local line = target.thread() // runs
  local key = target.workgroup(1) * (THREADS // runs) + line
  target.release_next()
  target.await_inputs()
  k.when(line:lt(THREADS // runs) & key:lt(a.length), function()
    local head = k.long(a.outer) * a.grid_inner + a.inner
    local row = a.rows + (head * a.length + key) * (k.round_up(a.size, cache.CHUNK) * 2)
    local run, unit = decode(from, a, key, target.thread() - line * runs, a.is_regular:ne(0))
    local function store(convert)
      return function()
        for _, group in ipairs(run.groups) do
          cache.store_halves(row, unit + group.at, #group.order, convert(group))
        end
      end
    end
    k.when(a.centre_step:ne(0), store(function(group)
      return centred(from, a, unit + group.at, group)
    end), store(function(group)
      return from.stored == "f16" and cache.round(target, "bf16", from:floats(group)) or from:halves(run, group)
    end))
  end)
end

---@param choice lg.Choice
---@param from lg.Cache
---@param spec lg.Dispatch gains the arguments that describe the cache
local function dispatch(choice, from, spec)
  local operand = from.operand
  spec.object, spec.buffers.cache, spec.longs = "widen", operand, spec.longs or {}
  spec.ints.size, spec.ints.length = operand.ne0, operand.ne1
  spec.longs.step1, spec.longs.step2, spec.longs.step3 = operand.nb1, operand.nb2, operand.nb3
  choice:dispatch(grid.spread(choice.plan, spec, operand.ne2, operand.ne3))
end

---@param choice lg.Choice
---@param from lg.Cache
---@param wanted lg.Expression
---@param rows lg.PlanOperand
---@param centres lg.PlanOperand
local function dispatch_copy(choice, from, wanted, rows, centres)
  local keys_at_once = THREADS // from.operand.ne0:ceildiv(from.decoder.weights)
  dispatch(choice, from, {
    name = from.decoder.format.name, threads = THREADS, grid = { wanted * from.operand.ne1:ceildiv(keys_at_once) },
    buffers = { rows = rows, centres = centres }, ints = { centre_step = centres.nb1, is_regular = from:is_regular() },
    body = function(a)
      copy(from, a)
    end,
  })
end

---@param choice lg.Choice
---@param size lg.Expression of a head
---@return lg.PlanOperand rows in the workspace, with their strides
function widen.reserve(choice, size)
  local keys, nb1 = choice.plan.operands.keys, k.round_up(size, cache.CHUNK) * 2
  local rows = choice:workspace(nb1 * keys.ne1 * keys.ne2 * keys.ne3)
  rows.nb1, rows.nb2, rows.nb3 = nb1, nb1 * keys.ne1, nb1 * keys.ne1 * keys.ne2
  return rows
end

---@param choice lg.Choice
---@param is_wanted boolean
---@return lg.PlanOperand centres one for each head of K, `nb1` apart; that is 0 if there are none
function widen.reserve_centres(choice, is_wanted)
  local plan, t = choice.plan, choice.plan.operands
  local step = is_wanted and k.round_up(t.q.ne0, cache.CHUNK) * 4 + 16 or plan.at_run_time(0)
  local centres = choice:workspace(step * t.keys.ne2 * t.keys.ne3)
  centres.nb1 = step
  return centres
end

---@param choice lg.Choice
---@param caches lg.Caches
---@param rows lg.PlanOperand
---@param centres lg.PlanOperand
function widen.keys(choice, caches, rows, centres)
  local t, from = choice.plan.operands, caches.keys
  dispatch(choice, from, {
    name = "centre", threads = SAMPLES * from.target.wave, shared = SAMPLES * (MOST_CHANNELS + 1) * 4,
    grid = { caches.has_keys }, buffers = { mask = t.mask, centres = centres },
    ints = {
      centre_step = centres.nb1, ratio = t.q.ne2 // t.keys.ne2, mask_heads = t.mask.ne2, mask_sequences = t.mask.ne3,
    },
    longs = { last_mask_row = t.mask.nb1 * (t.q.ne1 - 1), mask_step2 = t.mask.nb2, mask_step3 = t.mask.nb3 },
    body = function(a)
      find_centre(from, a)
    end,
  })
  dispatch_copy(choice, from, caches.has_keys, rows, centres)
end

---@param choice lg.Choice
---@param caches lg.Caches
---@param rows lg.PlanOperand
function widen.values(choice, caches, rows)
  local no_centres = { buffer = "workspace", nb1 = choice.plan.at_run_time(0) }
  dispatch_copy(choice, caches.values, caches.has_values, rows, no_centres)
end

return widen
