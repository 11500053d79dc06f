-- A wave's fetches from K or V. A panel is some channels of all of a tile's keys, as many as fit in a few registers of
-- each lane. Neighbouring lanes take neighbouring runs of a key. One panel is in flight while the one before is used.
--
-- Where the target can, 16-bit floats are copied to the stage without passing through registers.
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"

local LANE_BYTES = 128 -- of a panel
local MOST_KEYS = 32 -- in a tile: each costs registers for its entries of the mask
local CROWDING_SUMS = 128 -- in a lane; so many leave it registers for only half of that

---@class lg.Panels
---@field group lg.AttentionGroup
---@field cache lg.Cache
---@field name "k"|"v"
---@field lines lg.Value of the stage
---@field pitch integer
---@field size lg.Value
---@field is_read lg.Value by this launch
---@field key_of fun(line: any): any which of the tile's keys a line of the stage holds; it only reorders the bits
---@field channels integer in a panel
---@field runs integer in a line of a panel
---@field turns integer that a lane needs
---@field raw? table[] variables for each; none if the panel is copied
local Panels = {
  MOST_KEYS = MOST_KEYS,
  PAD = 16, -- bytes after a line of a stage, which spread the lines over the banks
}
Panels.__index = Panels

---@param decoder lg.Decoder
---@param channels integer
---@return boolean whole every run lies within one panel of that width
local function keeps_runs_whole(decoder, channels)
  local whole = channels % decoder.unit_weights == 0
    or decoder.unit_weights % channels == 0 and channels % decoder.weights == 0
  for part = 0, channels < decoder.unit_weights and decoder.parts - 1 or -1 do
    for _, at in ipairs(decoder:positions(part)) do
      whole = whole and k.constant(at) // channels == part * decoder.weights // channels
    end
  end
  return whole
end

---@param from lg.Cache
---@param shape lg.DecodeShape
---@return integer channels in a panel
function Panels.width(from, shape)
  local decoder, target, channels = from.decoder, from.target, shape.key_size
  if shape.is_copied then
    return channels
  end
  local is_crowded = shape.rows * shape.value_size // target.wave >= CROWDING_SUMS
  local most_bytes = LANE_BYTES * target.wave // (is_crowded and 2 or 1)
  local function bytes() -- as it is fetched, or as it is decoded
    return shape.keys * math.max(2 * channels, channels * decoder.unit_bytes // decoder.unit_weights)
  end
  while channels > cache.RUN and keeps_runs_whole(decoder, channels // 2) and bytes() > most_bytes do
    channels = channels // 2
  end
  return channels
end

---@param target lg.Target
---@param size integer of a head
---@return integer keys in a tile: enough to fill a panel
function Panels.keys_for(target, size)
  return math.max(target.matrix.depth, math.min(MOST_KEYS, LANE_BYTES * target.wave // (2 * size)))
end

---@param self table the fields up to `key_of`
---@return lg.Panels
function Panels.new(self)
  local group, decoder = self.group, self.cache.decoder
  self.channels = Panels.width(self.cache, group.shape)
  self.runs = self.channels // decoder.weights
  self.turns = k.ceildiv(group.shape.keys * self.runs, group.target.wave)
  self.raw = not group.shape.is_copied and {} or nil
  for turn = 1, self.raw and self.turns or 0 do
    self.raw[turn] = k.variables(k.repeated(0, self.cache:raw_words()))
  end
  return setmetatable(self, Panels)
end

---@param lane lg.Value
---@param turn integer from 1
---@return lg.Value line of the stage, in the lane's first turn
---@return integer further lines in this turn
---@return lg.Value run in that line
function Panels:share(lane, turn)
  local keys, lines_at_once = self.group.shape.keys, self.group.target.wave // self.runs
  if self.cache.decoder.weights > cache.CHUNK and lines_at_once <= keys then -- longer runs would meet in the banks
    return lane % lines_at_once, (turn - 1) * lines_at_once, lane // lines_at_once
  end
  return lane // self.runs % keys, (turn - 1) * lines_at_once, lane % self.runs
end

---Runs past the head's end repeat its last.
---@param first lg.Value a tile's first key
---@param panel lg.Operand
function Panels:fetch(first, panel)
  local group, decoder = self.group:afresh(), self.cache.decoder
  local start, offset = group:tile(self.name, group.target.uniform(first))
  for turn, raw in ipairs(self.raw) do
    local line, further, run = self:share(group.lane, turn)
    local unit = ((panel * self.runs + run) // decoder.parts):min(self.size // decoder.unit_weights - 1)
    local at = offset(self.key_of(line), self.key_of(further), unit * decoder.unit_bytes)
    raw:set(self.cache:fetch {
      row = start, header = start + (at - unit * decoder.unit_bytes), unit = at,
      part = (panel * self.runs + run) % decoder.parts, alignment = self.cache.alignment,
    })
  end
end

---@param first lg.Value a tile's first key
function Panels:copy(first)
  local line, _, run = self:share(self.group.lane, 1)
  self.group:copy(self.name, first, self.key_of(line), run, function(copy)
    for turn = 1, self.turns do
      local _, further = self:share(self.group.lane, turn)
      copy(self.lines + (line * self.pitch + run * 16) + further * self.pitch, self.key_of(further), 0)
    end
  end)
end

---@param tile lg.DecodeTile
function Panels:fetch_first(tile)
  k.when(self.is_read & tile.exists, function()
    if self.raw then
      self:fetch(tile.first, 0)
    else
      self:copy(tile.first)
    end
  end)
  if not self.raw then
    self.group.target.copies.commit()
  end
end

---Takes the panels of a tile, of which the first is in flight, and starts to fetch the first of the tile that follows.
---@param tile lg.DecodeTile
---@param following lg.DecodeTile
---@param stage fun(panel: lg.Value) writes the fetched panel to the wave's stage
---@param use fun(panel: lg.Value) reads it from there
function Panels:each(tile, following, stage, use)
  local target, a = self.group.target, self.group.a
  if not self.raw then
    k.when((a.has_keys & a.has_values):ne(0), function()
      target.copies.wait(1) -- K's copies and V's alternate
    end, function()
      target.copies.wait(0)
    end)
    target.wave_barrier()
    use(k.value(0))
    target.wave_barrier()
    return self:fetch_first(following)
  end
  local function take(panel, is_last)
    target.wave_barrier()
    stage(panel)
    k.when(~is_last | following.exists, function()
      self:fetch(k.select(is_last, following.first, tile.first), k.select(is_last, 0, panel + 1))
    end)
    target.wave_barrier()
    use(panel)
  end
  if self.channels == self.group.shape.key_size then
    return take(k.value(0), k.value(true))
  end
  local index = k.variable(0)
  k.repeat_while(function()
    local panel = index:get()
    local is_last = ((panel + 1) * self.channels):ge(self.size)
    take(panel, is_last)
    index:set(panel + 1)
    return ~is_last
  end)
end

---Decodes the panel that was fetched.
---@param panel lg.Value
---@param take fun(line: lg.Value, channel: lg.Value, run: lg.Run, group: lg.LoweredGroup) gets each group
function Panels:decode(panel, take)
  local decoder = self.cache.decoder
  for turn, raw in ipairs(self.raw) do
    local line, further, index = self:share(self.group.lane, turn)
    local run = self.cache:decode(raw:get(), (panel * self.runs + index) % decoder.parts)
    for _, group in ipairs(run.groups) do
      take(line + further, index // decoder.parts * decoder.unit_weights + group.at % self.channels, run, group)
    end
  end
end

return Panels
