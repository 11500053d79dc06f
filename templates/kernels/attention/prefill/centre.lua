-- How K becomes f16. It needs more bits than that has: where a model adds a bias to its keys, some channels lie near
-- 100, and all that tells the keys apart is in their last bits. So the head's centre is subtracted first, which moves
-- all of a row's scores alike, and the rest is scaled into f16's range.
--
-- The centre is each channel's median over three of the latest keys that a token sees. Hidden keys may hold anything,
-- and one odd key, such as the first of a text, cannot move a median. Every workgroup that needs it finds it anew,
-- which is quicker than a launch for it.
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"
local reduce = require "kernels.common.reduce"
local scores = require "kernels.attention.scores"

local SAMPLES = 3
local USUAL_KEY = 0x1p-4 -- where the samples' largest channel goes. A key may be 2^19 times that before it is clipped
local GREATEST_HALF = 65504
local SCAN_LOADS = 4 -- in flight in a lane

local centre = {}

---A centre is a float for each channel, and then the power of two that undoes the scaling.
---@param size any of a head
---@return any
function centre.bytes(size)
  return k.round_up(size, cache.CHUNK) * 4 + 16
end

---@param most_channels integer
---@return lg.MemoryPart centre
---@return lg.MemoryPart samples each laid out as a centre, with its largest magnitude for the power
function centre.memory(most_channels)
  return { "centre", centre.bytes(most_channels) }, { "samples", SAMPLES * centre.bytes(most_channels) }
end

---@param group lg.AttentionGroup
---@return lg.Value offset in a centre
local function power_at(group)
  return k.round_up(group.a.key_size, cache.CHUNK) * 4
end

---The last key, of those that lie `sample` before the end modulo SAMPLES, that the first or the last token sees.
---@param group lg.AttentionGroup
---@param sample lg.Value
---@return lg.Value key negative if there is none
local function find_sample(group, sample)
  local target, a, start = group.target, group.a, group.a.length - 1 - sample
  return k.either(group:has_mask() & start:ge(0), function()
    local rows = a.mask + group:mask_offset(k.value(0), group.kv_head * a.ratio)
    local from, found = k.variable(start), k.variable(-1)
    k.repeat_while(function()
      local keys = k.map(SCAN_LOADS, function(i)
        local key = from:get() - (i * target.wave + group.lane) * SAMPLES
        local entries = rows + key:max(0) * 2
        local hidden = k.load(entries, "u16"):eq(scores.HIDDEN)
          & k.load(entries + (a.tokens - 1) * a.mask_step1, "u16"):eq(scores.HIDDEN)
        return k.select(hidden, -1, key)
      end)
      found:set(target.uniform(reduce.across(target, k.list { reduce.fold(keys, "max") }, target.wave, "max")[1]))
      from:set(from:get() - SCAN_LOADS * target.wave * SAMPLES)
      return found:get():lt(0) & from:get():ge(0)
    end)
    return { found:get() }
  end, { start })[1]
end

---One wave's work. Channels that are not finite count as zeros, as do all of a sample that does not exist.
---@param group lg.AttentionGroup
---@param from lg.Cache
local function take_sample(group, from)
  local target, size, key = group.target, group.a.key_size, find_sample(group, group.wave)
  local sample, largest = group.memory.samples + group.wave * centre.bytes(size), k.variable(0.0)
  local limit = k.select(key:ge(0), math.huge, 0.0)
  k.loop(group.lane, k.ceildiv(size, from.decoder.weights), target.wave, function(index)
    local run, unit = from:read_run(group:cache_row("k", key:max(0)), size, index, false)
    for _, weights in ipairs(run.groups) do
      local floats = k.list { table.unpack(from:floats(weights), 1, #weights.order) }
      floats = k.select(floats:abs():lt(limit), floats, 0.0)
      k.store_words(sample + (unit + weights.at) * 4, floats, 4)
      largest:set(reduce.fold(largest:get() .. floats:abs(), "max"))
    end
  end)
  local magnitude = reduce.across(target, k.list { largest:get() }, target.wave, "max")[1]
  k.when(group.lane:eq(0), function()
    k.store(sample + power_at(group), magnitude)
  end)
end

---@param values lg.List three
---@return lg.Value
local function median(values)
  return values[1]:min(values[2]):max(values[1]:max(values[2]):min(values[3]))
end

---Leaves the centre in workgroup memory. All of the group's threads call it, and a barrier must follow.
---@param group lg.AttentionGroup
---@param from lg.Cache
---@param barrier fun() among those threads
function centre.find(group, from, barrier)
  local size, memory = group.a.key_size, group.memory
  local function of_samples(first)
    return k.map(SAMPLES, function(i)
      return k.load(first + i * centre.bytes(size), "float")
    end)
  end
  k.when(group.wave:lt(SAMPLES), function()
    take_sample(group, from)
  end)
  barrier()
  k.loop(group.thread, k.round_up(size, cache.CHUNK), group.shape.threads, function(channel)
    k.store(memory.centre + channel * 4, median(of_samples(memory.samples + channel * 4)))
  end)
  k.when(group.thread:eq(0), function()
    local magnitudes = of_samples(memory.samples + power_at(group))
    local usual = k.select(median(magnitudes):eq(0), reduce.fold(magnitudes, "max"), median(magnitudes))
    k.store(memory.centre + power_at(group), (cache.power_below(k.select(usual:eq(0), 1.0, usual / USUAL_KEY))))
  end)
end

---As a rule the samples are the last keys, so they can be on their way before the kernel ahead ends.
---@param group lg.AttentionGroup
---@param from lg.Cache
function centre.prefetch(group, from)
  local target, a = group.target, group.a
  k.when(group.wave:lt(SAMPLES) & (target.prefetch ~= nil), function()
    local row, bytes = group:cache_row("k", (a.length - 1 - group.wave):max(0)), from:row_bytes(a.key_size)
    target.prefetch(row + group.lane * bytes // target.wave)
  end)
end

---Copies the centre from workgroup memory.
---@param group lg.AttentionGroup
---@param to lg.Value
function centre.store(group, to)
  k.loop(group.thread * 4, power_at(group) + 4, group.shape.threads * 4, function(at)
    k.store(to + at, k.load(group.memory.centre + at, "float"))
  end)
end

---@param target lg.Target
---@param floats lg.List
---@return lg.List words of f16s, none of them infinite
local function clipped(target, floats)
  if target.finite_f16s then
    return list.each(target.finite_f16s, cache.round(target, "f16", floats))
  end
  return cache.round(target, "f16",
    k.select(floats:abs():gt(GREATEST_HALF), floats:min(GREATEST_HALF):max(-GREATEST_HALF), floats))
end

---For a thread that takes the same run of every key, and keeps that run's part of the centre in registers.
---@param group lg.AttentionGroup
---@param from lg.Cache
---@param index lg.Value of the run in a row
---@return fun(i: integer, weights: lg.LoweredGroup): lg.List words of the run's group `i`
function centre.applier(group, from, index)
  local decoder, start, addends = from.decoder, group.memory.centre, {}
  local _, gain = cache.power_below(k.load(start + power_at(group), "float"))
  for i, at in ipairs(decoder:positions(index % decoder.parts)) do
    local channel, count = index // decoder.parts * decoder.unit_weights + at, k.round_up(#decoder.groups[i].order, 2)
    addends[i] = k.load_words(start + channel * 4, "float", count, 4 * k.alignment(channel)) * -gain
  end
  return function(i, weights)
    return clipped(group.target, k.fma(from:floats(weights), gain, addends[i]))
  end
end

return centre
