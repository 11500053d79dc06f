-- Fetchers that decode a cache on its way into the ring. For a few dozen rows that beats both other ways: decode reads
-- the cache again for every few rows, and `widen` writes it out at twice the size, to be read once.
--
-- A thread takes the same run of a few keys in every tile. As soon as it has decoded them, it fetches the next tile's.
local cache = require "kernels.attention.cache"
local centre = require "kernels.attention.prefill.centre"
local k = require "lanegen.kernel"
local spoilt = require "kernels.attention.spoilt"
local survey = require "kernels.attention.prefill.survey"

local CHUNK = cache.CHUNK
local BAND = 8 -- neighbouring lanes take so many keys, whose chunks lie in different banks
local MOST_WORDS = 64 -- of K and V, in flight in a lane

local decoders = {}

---@param from lg.Cache
---@param shape lg.PrefillShape
---@return integer keys of which the fetchers take a run each
local function keys_at_once(from, shape)
  return shape.fetchers * from.decoder.weights // shape.key_size
end

---@param caches lg.Caches
---@param shape lg.PrefillShape
---@return boolean suits the runs are whole chunks, and a tile's share out evenly and fit the registers
function decoders.suit(caches, shape)
  local words = 0
  for _, from in ipairs { caches.keys, caches.values } do
    if shape.key_size % from.decoder.unit_weights ~= 0 or shape.keys % keys_at_once(from, shape) ~= 0 then
      return false
    end
    for _, weights in ipairs(from.decoder.groups) do
      if #weights.order % CHUNK ~= 0 or k.alignment(weights.at) < CHUNK then
        return false
      end
    end
    words = words + shape.keys // keys_at_once(from, shape) * from:raw_words()
  end
  return words <= MOST_WORDS
end

---A thread's runs of K or V.
---@class lg.DecodedRuns
---@field group lg.AttentionGroup
---@field cache lg.Cache
---@field name "k"|"v"
---@field key lg.Value the first, within a tile
---@field step integer to the next
---@field place lg.Value the run's in a line of the stage
---@field index lg.Value the run that it reads; past the head's end, one of its last unit
---@field raw lg.Variables[]
local Runs = {}
Runs.__index = Runs

---@param group lg.AttentionGroup
---@param from lg.Cache
---@param name "k"|"v"
---@return lg.DecodedRuns
function Runs.new(group, from, name)
  local shape, decoder = group.shape --[[@as lg.PrefillShape]], from.decoder
  local thread, runs = (group.target.thread() - shape.threads) % shape.fetchers, shape.key_size // decoder.weights
  local place, step, raw = thread // BAND % runs, keys_at_once(from, shape), {}
  local unit = (place // decoder.parts):min(group:head_size(name) // decoder.unit_weights - 1)
  for turn = 1, shape.keys // step do
    raw[turn] = k.variables(k.repeated(0, from:raw_words()))
  end
  return setmetatable({
    group = group, cache = from, name = name, key = thread // (BAND * runs) * BAND + thread % BAND, step = step,
    place = place, index = unit * decoder.parts + place % decoder.parts, raw = raw,
  }, Runs)
end

---@param tile lg.Tile the first stands in for one that does not exist
---@param visit fun(place: lg.Place, raw: lg.Variables)
function Runs:each_place(tile, visit)
  local decoder, start, offset = self.cache.decoder, self.group:tile(self.name, tile.first:max(0))
  local byte = self.index // decoder.parts * decoder.unit_bytes
  for turn, raw in ipairs(self.raw) do
    local at = offset(self.key, (turn - 1) * self.step, byte)
    visit({
      row = start, header = start + (at - byte), unit = at, part = self.index % decoder.parts,
      alignment = self.cache.alignment,
    }, raw)
  end
end

---@param tile lg.Tile
function Runs:fetch(tile)
  self:each_place(tile, function(place, raw)
    raw:set(self.cache:fetch(place))
  end)
end

---Loads are in flight for only half a step, which is too short for memory.
---@param tile lg.Tile
function Runs:prefetch(tile)
  self:each_place(tile, function(place)
    self.group.target.prefetch(place.row + place.unit)
  end)
end

---Decodes the runs that were fetched.
---@param stage lg.Value
---@param convert fun(i: integer, weights: lg.LoweredGroup, run: lg.Run, key: lg.Value): lg.List words of group `i`
function Runs:store(stage, convert)
  local group, decoder = self.group, self.cache.decoder
  for turn, raw in ipairs(self.raw) do
    local run, key = self.cache:decode(raw:get(), self.index % decoder.parts), self.key + (turn - 1) * self.step
    for i, weights in ipairs(run.groups) do
      local words = convert(i, weights, run, key)
      local chunk = (self.place // decoder.parts * decoder.unit_weights + weights.at) // CHUNK
      for first = 0, #words - 1, 4 do
        k.store_words(stage + group.target.tile_matrix.chunk_offset(key, chunk + first // 4, group.shape.keys),
          { table.unpack(words, first + 1, first + 4) }, 16)
      end
    end
  end
end

---@param values lg.DecodedRuns
---@param stage lg.Value
---@param tile lg.Tile
local function store_values(values, stage, tile)
  local group = values.group
  values:store(stage, function(_, weights, run, key)
    local words = values.cache:halves(run, weights)
    return k.either(tile.is_mixed, function()
      return k.either(spoilt.among(group, words), function()
        spoilt.mark(group, tile.first + key)
        return k.repeated(0, #words)
      end, words)
    end, words)
  end)
end

---All that the fetchers do.
---@param ring lg.TileRing
---@param caches lg.Caches
---@param await_centre fun()
function decoders.fill(ring, caches, await_centre)
  local group, shape = ring.group, ring.shape
  local keys, values = Runs.new(group, caches.keys, "k"), Runs.new(group, caches.values, "v")
  group.target.await_inputs()
  local next_tile, round = survey.cursor(group), k.variable(0)
  local first_tile = next_tile()
  local codes = k.variables { first_tile.code, survey.NO_TILE }
  keys:fetch(first_tile)
  await_centre()
  local centred = centre.applier(group, caches.keys, keys.index)
  k.repeat_while(function()
    local slot, tile, before = ring:turn(), survey.tile(shape, codes:get()[1]), survey.tile(shape, codes:get()[2])
    local following, key_stage, value_stage = next_tile(), ring:stages(slot)
    k.when(~following.exists, group.target.release_next)
    keys:prefetch(following)
    values:prefetch(following)
    k.when(round:get():ge(shape.stages - 1), function()
      ring:claim(slot)
    end)
    k.when(before.exists, function()
      store_values(values, value_stage, before)
    end)
    values:fetch(tile)
    k.when(tile.exists, function()
      keys:store(key_stage, centred)
    end)
    ring:publish(slot, tile) -- it waits for every load
    keys:fetch(following)
    round:set(round:get() + 1)
    codes:set { following.code, tile.code }
    return tile.exists
  end)
end

return decoders
