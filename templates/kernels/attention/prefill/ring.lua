-- The ring of stages through which `squads` gets its tiles. One more squad does nothing but fill it: it walks the
-- survey, copies K and V as they are, and checks V where a tile hides keys. Step j's slot holds K[j] and V[j-1], and
-- the code of tile j, so the last step has only values.
--
--      fetchers   meet `empty`, copy ... wait for the copies, arrive at each squad's `full`
--      a squad                                                 meet `full`, multiply, arrive at `empty`
local k = require "lanegen.kernel"
local spoilt = require "kernels.attention.spoilt"
local Stream = require "kernels.attention.prefill.stream"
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
  return self.first_barrier + slot, (self.squads + 1) * self.squad_threads
end

---@param slot lg.Operand
---@param squad lg.Operand
---@return lg.Operand barrier
---@return integer threads
function Ring:full(slot, squad)
  return self.first_barrier + (squad + 1) * self.shape.stages + slot, 2 * self.squad_threads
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

---@param stage lg.Value
---@param share lg.ChunkShare
---@return lg.Value
function Ring:place(stage, share)
  return stage + self.group.target.tile_matrix.chunk_offset(share.line + share.further, share.chunk, self.shape.keys)
end

---@param stream lg.Stream
---@param stage lg.Value
---@param tile lg.Tile
function Ring:start_copies(stream, stage, tile)
  k.when(tile.exists, function()
    local thread, keys = self.group:afresh().thread, self.shape.keys
    local first = stream:share(thread, keys, 0)
    local copy = self.group:copier(stream.name, tile.first, first.line, first.chunk)
    for turn = 0, stream:turns(keys) - 1 do
      local share = stream:share(thread, keys, turn)
      copy(self:place(stage, share), share.further, stream:share(k.value(0), keys, turn).chunk)
    end
  end)
end

---Checks the values that this thread has copied.
---@param stream lg.Stream
---@param stage lg.Value
---@param tile lg.Tile
function Ring:drop_spoilt(stream, stage, tile)
  local group, at_once = self.group, 4
  k.when(tile.is_mixed, function()
    local function load(turn)
      local share = stream:share(group.thread, self.shape.keys, turn)
      return k.load_words(self:place(stage, share), "int", 4, 16), share
    end
    k.loop(0, stream:turns(self.shape.keys) // at_once, 1, function(batch)
      k.when(spoilt.among(group, k.map(at_once, function(i)
        return (load(batch * at_once + i))
      end)), function()
        k.loop(batch * at_once, (batch + 1) * at_once, 1, function(turn)
          local words, share = load(turn)
          k.when(spoilt.among(group, words), function()
            k.store_words(self:place(stage, share), k.repeated(0, 4), 16)
            spoilt.mark(group, tile.first + share.line + share.further)
          end)
        end)
      end)
    end)
  end)
end

---Hands a slot whose copies have arrived to the squads.
---@param values lg.Stream
---@param slot lg.Value
---@param before lg.Tile whose values it holds
---@param tile lg.Tile
function Ring:publish(values, slot, before, tile)
  local target = self.group.target
  self:drop_spoilt(values, select(2, self:stages(slot)), before)
  k.store(self.group.memory.codes + slot * 4, tile.code)
  target.tile_matrix.publish()
  k.loop(0, self.squads, 1, function(squad)
    target.meetings.arrive(self:full(slot, squad))
  end)
end

---All that the fetchers do. Each round starts the copies of one step, and publishes the step that is `lead` before it.
function Ring:fill()
  local group, target, shape = self.group, self.group.target, self.shape
  local keys, values = Stream.open(group, self.squad_threads)
  target.await_inputs()

  local next_tile, lead, round = survey.cursor(group), shape.stages - 2, k.variable(0)
  local codes = k.variables(k.repeated(survey.NO_TILE, lead + 2)) -- of the latest tiles, the newest first
  local function tile(age)
    return survey.tile(shape, codes:get()[age + 1])
  end
  k.repeat_while(function()
    local step, slot = round:get(), self:turn()
    codes:set(next_tile().code .. codes:get())
    k.when(step:eq(shape.stages - 1) | step:ge(shape.stages) & tile(1).exists, function()
      target.meetings.meet(self:empty(slot))
    end)
    local key_stage, value_stage = self:stages(slot)
    self:start_copies(keys, key_stage, tile(0))
    self:start_copies(values, value_stage, tile(1))
    target.copies.commit()
    k.when(step:ge(lead), function()
      target.copies.wait(lead)
      self:publish(values, k.select(slot:lt(lead), slot + shape.stages, slot) - lead, tile(lead + 1), tile(lead))
    end)
    round:set(step + 1)
    return step:lt(lead) | tile(lead).exists
  end)
end

return Ring
