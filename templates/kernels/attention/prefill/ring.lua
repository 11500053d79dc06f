-- The ring of stages through which `squads` gets its tiles. Further threads do nothing but walk the survey and fill it,
-- by copies (copiers.lua) or by decoding (decoders.lua). Step j's slot holds K[j] and V[j-1], and the code of tile j,
-- so the last step has only values.
--
--      fetchers   meet `empty`, fill ..................... arrive at each squad's `full`
--      a squad                                                 meet `full`, multiply, arrive at `empty`
local k = require "lanegen.kernel"
local survey = require "kernels.attention.prefill.survey"

---@class lg.TileRing
---@field group lg.AttentionGroup
---@field shape lg.PrefillShape
---@field squad_threads integer
---@field squads lg.Value that have rows
---@field first_barrier integer of those that the ring may use
---@field slot lg.Variable
local Ring = {}
Ring.__index = Ring

---@param shape lg.PrefillShape
---@param alignment integer
---@return lg.MemoryPart[]
function Ring.memory(shape, alignment)
  return {
    { "keys", shape.stages * shape.keys * shape.key_size * 2, alignment = alignment },
    { "values", shape.stages * shape.keys * shape.value_size * 2, alignment = alignment },
    { "codes", shape.stages * 4 },
  }
end

---@param group lg.AttentionGroup
---@param squads lg.Value
---@param first_barrier integer
---@return lg.TileRing
function Ring.new(group, squads, first_barrier)
  return setmetatable({
    group = group, shape = group.shape, squad_threads = group.target.tile_matrix.waves * group.target.wave,
    squads = squads, first_barrier = first_barrier, slot = k.variable(0),
  }, Ring)
end

---@param slot lg.Operand
---@return lg.Value keys
---@return lg.Value values
function Ring:stages(slot)
  local shape, memory = self.shape, self.group.memory
  return memory.keys + slot * (shape.keys * shape.key_size * 2),
    memory.values + slot * (shape.keys * shape.value_size * 2)
end

---@param slot lg.Operand
---@return lg.Operand barrier
---@return lg.Value threads
function Ring:empty(slot)
  return self.first_barrier + slot, self.squads * self.squad_threads + self.shape.fetchers
end

---@param slot lg.Operand
---@param squad lg.Operand
---@return lg.Operand barrier
---@return integer threads
function Ring:full(slot, squad)
  return self.first_barrier + (squad + 1) * self.shape.stages + slot, self.squad_threads + self.shape.fetchers
end

---@return lg.Value slot this step's; the next call gives the next step's
function Ring:turn()
  local slot = self.group.target.uniform(self.slot:get())
  self.slot:set(k.select(slot:eq(self.shape.stages - 1), 0, slot + 1))
  return slot
end

---For a squad: waits for the next step's slot.
---@param squad lg.Value
---@return lg.Value slot
---@return lg.Tile
function Ring:acquire(squad)
  local target, slot = self.group.target, self:turn()
  target.meetings.meet(self:full(slot, squad))
  return slot, survey.tile(self.shape, target.uniform(k.load(self.group.memory.codes + slot * 4, "int")))
end

---The last slot starts out as the squads' own, and they release it once the rows' notes are written.
---@param slot lg.Operand
function Ring:release(slot)
  self.group.target.meetings.arrive(self:empty(slot))
end

---For the fetchers: waits until the squads have released a slot.
---@param slot lg.Value
function Ring:claim(slot)
  self.group.target.meetings.meet(self:empty(slot))
end

---For the fetchers: hands a full slot to the squads.
---@param slot lg.Value
---@param tile lg.Tile
function Ring:publish(slot, tile)
  local target = self.group.target
  k.store(self.group.memory.codes + slot * 4, tile.code)
  target.tile_matrix.publish()
  k.loop(0, self.squads, 1, function(squad)
    target.meetings.arrive(self:full(slot, squad))
  end)
end

return Ring
