-- The walk where a squad of waves multiplies together, straight from workgroup memory. Each of a workgroup's two squads
-- has its own rows, or for the largest heads its own half of the values' channels. They take turns at the matrix units,
-- so that one's softmax runs under the other's products:
--
--      squad 0    | Q K'[j], weights[j-1] V[j-1] | weights[j]                   | Q K'[j+1], weights[j] V[j] | ...
--      squad 1    | weights[j-1]                 | Q K'[j], weights[j-1] V[j-1] | weights[j]                 | ...
--
-- A third squad fetches the tiles (ring.lua), and leaves its registers to the other two. Where the fetchers decode the
-- cache, they are two squads, and one multiplies.
local cache = require "kernels.attention.cache"
local centre = require "kernels.attention.prefill.centre"
local copiers = require "kernels.attention.prefill.copiers"
local decoders = require "kernels.attention.prefill.decoders"
local k = require "lanegen.kernel"
local lay_out = require "kernels.common.memory"
local lead = require "kernels.attention.lead"
local queries = require "kernels.attention.queries"
local Ring = require "kernels.attention.prefill.ring"
local rows = require "kernels.attention.prefill.rows"
local Softmax = require "kernels.attention.softmax"
local survey = require "kernels.attention.prefill.survey"

local squads = {}

local SQUADS = 2
local MOST_SUMS = 256 -- channels of a squad: they take half of a lane's registers
local MOST_HELD = 128 -- channels of Q that fit in the registers beside them
local MOST_KEYS, MOST_STAGES = 128, 3 -- two steps in flight cover the latency of memory
local REGISTERS = 3 * 168 -- in a lane of each of the three squads, together
local COPIER_REGISTERS, DECODER_REGISTERS = 40, 128 -- the least that a fetcher needs
local AMONG_SQUADS, CENTRE_FOUND, FIRST_TURN, FIRST_OF_RING = 0, 1, 2, 2 + SQUADS -- barriers

---@param target lg.Target
---@param shape lg.PrefillShape
---@return lg.MemoryLayout
function squads.memory(target, shape)
  local alignment = target.tile_matrix.alignment
  local parts = Ring.memory(shape, alignment)
  local query_bytes = shape.holds_queries and 0 or shape.rows * shape.key_size * 2
  table.insert(parts, 1, { "queries", query_bytes, alignment = alignment })
  table.move({ queries.memory(shape) }, 1, 2, #parts + 1, parts)
  table.move(shape.caches and { centre.memory(shape.key_size) } or {}, 1, 2, #parts + 1, parts)
  return lay_out(parts)
end

---Completes a shape with what the target's registers and workgroup memory allow.
---@param target lg.Target
---@param shape lg.PrefillShape
function squads.fit(target, shape)
  local matrix = target.tile_matrix
  shape.team, shape.resident, shape.fetchers = k.ceildiv(shape.value_size, MOST_SUMS), 1, matrix.waves * target.wave
  shape.threads, shape.rows = SQUADS * shape.fetchers, SQUADS // shape.team * matrix.rows
  shape.keys, shape.stages, shape.holds_queries = MOST_KEYS, 2, shape.key_size <= MOST_HELD
  while squads.memory(target, shape).bytes > target.max_shared do
    shape.keys = shape.keys // 2
  end
  shape.stages = MOST_STAGES
  if squads.memory(target, shape).bytes > target.max_shared then
    shape.stages = 2
  end
end

---The same for a walk that decodes. That is most of its work, so two squads fetch and one multiplies. The fetchers'
---registers stand in for a third stage.
---@param target lg.Target
---@param shape lg.PrefillShape
---@return boolean fits
function squads.fit_decoding(target, shape)
  squads.fit(target, shape)
  shape.threads, shape.fetchers, shape.rows, shape.stages = shape.fetchers, shape.threads, target.tile_matrix.rows, 2
  if not decoders.suit(shape.caches, shape) then
    shape.keys = shape.keys // 2
  end
  return decoders.suit(shape.caches, shape)
end

---@class lg.SquadWalk
---@field group lg.AttentionGroup
---@field shape lg.PrefillShape
---@field ring lg.TileRing
---@field squad lg.Value
---@field first_row lg.Value
---@field first_channel lg.Value
---@field held_queries? lg.TileRegisters
---@field products lg.TileRegisters
---@field weights lg.TileRegisters
---@field sums lg.TileRegisters
local Walk = {}
Walk.__index = Walk

---Where Q is held in registers, it passes through the ring's last stage.
---@param row lg.Value
---@param chunk lg.Operand
---@return lg.Value
function Walk:query_place(row, chunk)
  local shape = self.shape
  local lines = shape.holds_queries and self.ring:stages(shape.stages - 1) or self.group.memory.queries
  return lines + self.group.target.tile_matrix.chunk_offset(row, chunk, shape.rows)
end

---@param group lg.AttentionGroup
local function meet_over_centre(group)
  group.target.meetings.meet(CENTRE_FOUND, group.shape.threads + group.shape.fetchers)
end

---Awaits the inputs. The squads find the centre too, if their fetchers need it.
function Walk:stage_queries()
  local group, target, shape, caches = self.group, self.group.target, self.shape, self.shape.caches
  local function barrier()
    target.meetings.meet(AMONG_SQUADS, shape.threads)
  end
  lead.start(group)
  if caches then
    centre.prefetch(group, caches.keys)
  end
  queries.note_rows(group)
  target.await_inputs()
  if caches then
    centre.find(group, caches.keys, barrier)
    meet_over_centre(group)
  end
  rows.stage_queries(group, self.ring.squads * target.tile_matrix.rows // shape.team, function(row, chunk)
    return self:query_place(row, chunk)
  end)
  target.tile_matrix.publish()
  barrier()
end

---@param layout lg.ScoreLayout
function Walk:take_queries(layout)
  local shape, matrix = self.shape, self.group.target.tile_matrix
  local held, first, columns = {}, matrix.columns_of(self.group.lane, shape.key_size)
  for r, row in ipairs(layout.rows) do
    held[r] = k.map(#columns // 2, function(pair)
      local column = first + columns[2 * pair + 1]
      return k.load(self:query_place(row, column // cache.CHUNK) + column % cache.CHUNK * 2, "int")
    end)
  end
  self.held_queries = matrix.operand("queries", shape.key_size)
  self.held_queries:set(held)
end

---@param how "meet"|"arrive"
---@param squad lg.Operand whose turn it is
function Walk:at_turn(how, squad)
  k.when(self.ring.squads:gt(1), function()
    self.group.target.meetings[how](FIRST_TURN + squad, self.shape.threads)
  end)
end

---@param slot lg.Value
---@param with_keys boolean all steps but the last
---@param with_values boolean all but the first
---@return fun() multiply which ends when the products have
function Walk:multiplier(slot, with_keys, with_values)
  local matrix, shape, keys, values = self.group.target.tile_matrix, self.shape, self.ring:stages(slot)
  return function()
    matrix.begin()
    if with_values then
      self.sums:start_adding(shape.value_kind, self.weights,
        values + matrix.chunk_offset(0, self.first_channel // cache.CHUNK, shape.keys))
    end
    if with_keys then
      -- The slot's high bits are zero. With them Q's descriptors are made here, and not kept in registers throughout.
      local in_memory = { tile = self:query_place(self.first_row, 0) + (slot & -256), lines = shape.rows }
      self.products:start_product(self.held_queries or in_memory, keys, shape.key_size)
    end
    self:at_turn("arrive", 1 - self.squad)
    matrix.wait(0)
  end
end

---@param softmax lg.Softmax
---@param tile lg.Tile
function Walk:weigh(softmax, tile)
  local target, kind = self.group.target, self.shape.value_kind
  local weights = rows.weigh(softmax, tile, self.products:get(), function(shrinks)
    local sums = self.sums:get()
    self.sums:set { sums[1] * shrinks[1], sums[2] * shrinks[2] }
  end)
  self.weights:set { cache.cut(target, kind, weights[1]), cache.cut(target, kind, weights[2]) }
end

---@param softmax lg.Softmax
function Walk:walk_tiles(softmax)
  local first_slot, first_tile = self.ring:acquire(self.squad)
  k.when(first_tile.exists, function()
    k.when(self.squad:eq(1), function()
      self:at_turn("arrive", 0)
    end)
    self:at_turn("meet", self.squad)
    self:multiplier(first_slot, true, false)()
    local state = k.variables { first_slot, first_tile.code }
    k.repeat_while(function()
      local done, code = table.unpack(state:get())
      self.ring:release(done)
      self:weigh(softmax, survey.tile(self.shape, code))
      local slot, tile = self.ring:acquire(self.squad)
      self:at_turn("meet", self.squad)
      k.when(tile.exists, self:multiplier(slot, true, true))
      state:set { slot, tile.code }
      return tile.exists
    end)
    self:multiplier(state:get()[1], false, true)()
  end)
end

---@param softmax lg.Softmax
function Walk:store_results(softmax)
  local pieces, first, columns = {}, self.group.target.tile_matrix.columns_of(self.group.lane, self.sums.columns)
  for r, row in ipairs(self.sums:get()) do
    pieces[r] = {}
    for i = 1, #row, 2 do
      table.insert(pieces[r], { further = columns[i], sums = row[i] .. row[i + 1] })
    end
  end
  rows.store_results(softmax, self.first_channel + first, pieces)
end

---@param group lg.AttentionGroup
---@param ring lg.TileRing
local function attend(group, ring)
  local shape, matrix = group.shape --[[@as lg.PrefillShape]], group.target.tile_matrix
  local squad, channels = group.wave // matrix.waves, shape.value_size // shape.team
  local self = setmetatable({
    group = group, shape = shape, ring = ring, squad = squad,
    first_row = squad // shape.team * matrix.rows, first_channel = squad % shape.team * channels,
    products = matrix.sums("products", shape.keys), weights = matrix.operand("weights", shape.keys),
    sums = matrix.sums("sums", channels),
  }, Walk)
  self:stage_queries()

  k.when(squad:lt(ring.squads), function()
    local layout = { rows = matrix.rows_of(group.thread) + self.first_row, partners = matrix.partners }
    layout.first_key, layout.keys = matrix.columns_of(group.lane, shape.keys)
    if shape.holds_queries then
      self:take_queries(layout)
    end
    ring:release(shape.stages - 1)
    local softmax = Softmax.new(group, layout)
    self.sums:set { k.repeated(0.0, channels // 4), k.repeated(0.0, channels // 4) }
    self:walk_tiles(softmax)
    self:store_results(softmax)
  end)
end

---@param group lg.AttentionGroup
function squads.walk(group)
  local target, shape, matrix = group.target, group.shape --[[@as lg.PrefillShape]], group.target.tile_matrix
  local all = shape.threads // (matrix.waves * target.wave)
  local busy = shape.team == all and k.value(all) or k.ceildiv(group.rows, matrix.rows)
  -- A squad that holds Q has the fewer sums, and leaves the decoders more.
  local of_fetcher = not shape.caches and COPIER_REGISTERS or DECODER_REGISTERS + (shape.holds_queries and 8 or 0)
  k.when(target.uniform(target.thread() // shape.threads):eq(0), function()
    matrix.take_registers((REGISTERS - (3 - all) * of_fetcher) // all)
    attend(group, Ring.new(group, busy, FIRST_OF_RING))
  end, function()
    matrix.leave_registers(of_fetcher)
    local ring = Ring.new(group, busy, FIRST_OF_RING)
    if not shape.caches then
      return copiers.fill(ring)
    end
    decoders.fill(ring, shape.caches, function()
      meet_over_centre(group)
    end)
  end)
end

return squads
