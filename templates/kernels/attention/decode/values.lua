-- Decode's second product. V is staged key by key, as it lies in the cache, and transposed as it is read back.
local cache = require "kernels.attention.cache"
local Fragments = require "kernels.attention.fragments"
local k = require "lanegen.kernel"
local Panels = require "kernels.attention.decode.panels"
local scores = require "kernels.attention.scores"
local spoilt = require "kernels.attention.spoilt"

---@class lg.DecodeValues
---@field fragments lg.Fragments
---@field group lg.AttentionGroup
---@field panels lg.Panels
---@field lines lg.Value
---@field pitch integer
local Values = {}
Values.__index = Values

---@param from lg.Cache
---@param shape lg.DecodeShape
---@return integer bytes
---@return integer pitch
function Values.stage_bytes(from, shape)
  local pitch = 2 * Panels.width(from, shape) + Panels.PAD
  return shape.keys * pitch, pitch
end

---@param fragments lg.Fragments
---@param from lg.Cache
---@param stage lg.Value
---@return lg.DecodeValues
function Values.new(fragments, from, stage)
  local group, matrix = fragments.group, fragments.matrix
  local depth_groups = matrix.depth // matrix.lane_depth
  local _, pitch = Values.stage_bytes(from, group.shape --[[@as lg.DecodeShape]])
  return setmetatable({
    fragments = fragments, group = group, lines = stage, pitch = pitch,
    panels = Panels.new {
      group = group, cache = from, name = "v", lines = stage, pitch = pitch,
      size = group.a.value_size, is_read = group.a.has_values:ne(0),
      -- The keys that a wave reads at once are neighbours in the stage, which keeps them in different banks.
      key_of = function(line)
        local within = line % matrix.depth
        return fragments:key_at(line - within + within % depth_groups * matrix.lane_depth + within // depth_groups)
      end,
    },
  }, Values)
end

---A value at a time, for a target that has no instruction for it.
---@param matrix lg.Matrix
---@param corner lg.Value
---@param pitch integer
---@param lane lg.Value
---@return lg.Value[][]
local function load_transposed(matrix, corner, pitch, lane)
  local mine, lines = corner + (matrix.depth_group(lane) * pitch + matrix.line(lane) * 2), {}
  for i, distance in ipairs(matrix.a_lines) do
    local function half(index)
      return k.load(mine + (index * matrix.depth // matrix.lane_depth * pitch + 2 * distance), "u16")
    end
    lines[i] = k.map(matrix.lane_depth // 2, function(word)
      return k.join({ half(2 * word), half(2 * word + 1) }, 16)
    end)
  end
  return lines
end

---@param panel lg.Value
function Values:stage(panel)
  self.panels:decode(panel, function(line, channel, run, group)
    cache.store_halves(self.lines + line * self.pitch, channel, #group.order, self.panels.cache:halves(run, group))
  end)
end

---Checks the staged panel.
---@param tile lg.DecodeTile
function Values:drop_spoilt(tile)
  local group, target, chunks = self.group:afresh(), self.group.target, self.panels.channels // cache.CHUNK
  local function place(index)
    return self.lines + (index // chunks * self.pitch + index % chunks * 16)
  end
  local hides = k.value(false)
  for _, entry in ipairs(k.list(tile.entries)) do
    hides = hides | entry:eq(scores.HIDDEN)
  end
  k.when(target.any(hides), function()
    k.when(spoilt.among(group, k.map(group.shape.keys * chunks // target.wave, function(turn)
      return k.load_words(place(group.lane + turn * target.wave), "int", 4, 16)
    end)), function()
      k.loop(group.lane, group.shape.keys * chunks, target.wave, function(index)
        k.when(spoilt.among(group, k.load_words(place(index), "int", 4, 16)), function()
          k.store_words(place(index), k.repeated(0, 4), 16)
          spoilt.mark(group, tile.first + self.panels.key_of(index // chunks))
        end)
      end)
    end)
    target.wave_barrier()
  end)
end

---@param panel integer
---@param weights lg.List[][]
---@param sums lg.Variable[][]
function Values:multiply(panel, weights, sums)
  local target, matrix, across = self.group.target, self.fragments.matrix, self.panels.channels // Fragments.LINES
  for step, operands in ipairs(weights) do
    for index = 0, across - 1 do
      local corner = self.lines + ((step - 1) * matrix.depth * self.pitch + 2 * Fragments.LINES * index)
      local values = (matrix.load_transposed or load_transposed)(matrix, corner, self.pitch, self.group.lane)
      self.fragments:add_values(sums, panel * across + index + 1, values, operands)
      target.schedule_barrier() -- or every fragment is loaded first, into registers of its own
    end
  end
end

---Adds a tile whose first panel is in flight, and starts to fetch the one that follows.
---@param tile lg.DecodeTile
---@param following lg.DecodeTile
---@param weights lg.List[][] by step of the depth, then by fragment of rows
---@param sums lg.Variable[][]
function Values:add(tile, following, weights, sums)
  local panels = self.panels
  panels:each(tile, following, function(panel)
    self:stage(panel)
  end, function(panel)
    self:drop_spoilt(tile)
    for known = 0, self.group.shape.value_size // panels.channels - 1 do -- registers cannot be indexed
      k.when(panel:eq(known), function()
        self:multiply(known, weights, sums)
      end)
    end
  end)
end

return Values
