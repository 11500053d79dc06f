-- The walk where a squad of waves multiplies together, straight from workgroup memory. Each of a workgroup's two squads
-- has its own rows, or for the largest heads its own half of the values' channels. They take turns at the matrix units,
-- so that one's softmax runs under the other's products:
--
--      squad 0    | Q K'[j], weights[j-1] V[j-1] | weights[j]                   | Q K'[j+1], weights[j] V[j] | ...
--      squad 1    | weights[j-1]                 | Q K'[j], weights[j-1] V[j-1] | weights[j]                 | ...
--
-- A third squad fetches the tiles (ring.lua), and leaves its registers to the other two.
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"
local lay_out = require "kernels.common.memory"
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
local SQUAD_REGISTERS, FETCHER_REGISTERS = 232, 40 -- of the 3 * 168 that a lane of each starts with
local QUERIES_STORED, FIRST_TURN, FIRST_OF_RING = 0, 1, 1 + SQUADS -- barriers

---@param target lg.Target
---@param shape lg.PrefillShape
---@return lg.MemoryLayout
function squads.memory(target, shape)
  local alignment = target.tile_matrix.alignment
  local parts = Ring.memory(shape, alignment)
  local query_bytes = shape.holds_queries and 0 or shape.rows * shape.key_size * 2
  table.insert(parts, 1, { "queries", query_bytes, alignment = alignment })
  table.move({ queries.memory(shape) }, 1, 2, #parts + 1, parts)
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
  local weights, shrinks, moved = rows.weigh(softmax, tile, self.products:get())
  self.weights:set { cache.cut(target, kind, weights[1]), cache.cut(target, kind, weights[2]) }
  k.when(moved, function()
    local sums = self.sums:get()
    self.sums:set { sums[1] * shrinks[1], sums[2] * shrinks[2] }
  end)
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
  local target, shape, matrix = group.target, group.shape --[[@as lg.PrefillShape]], group.target.tile_matrix
  local squad, channels = group.wave // matrix.waves, shape.value_size // shape.team
  local self = setmetatable({
    group = group, shape = shape, ring = ring, squad = squad,
    first_row = squad // shape.team * matrix.rows, first_channel = squad % shape.team * channels,
    products = matrix.sums("products", shape.keys), weights = matrix.operand("weights", shape.keys),
    sums = matrix.sums("sums", channels),
  }, Walk)
  queries.note_rows(group)
  target.await_inputs()
  rows.stage_queries(group, ring.squads * matrix.rows // shape.team, function(row, chunk)
    return self:query_place(row, chunk)
  end)
  matrix.publish()
  target.meetings.meet(QUERIES_STORED, shape.threads)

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
  local busy = shape.team > 1 and k.value(SQUADS) or k.ceildiv(group.rows, matrix.rows)
  target.release_next()
  k.when(target.uniform(target.thread() // shape.threads):eq(0), function()
    matrix.take_registers(SQUAD_REGISTERS)
    attend(group, Ring.new(group, busy, FIRST_OF_RING))
  end, function()
    matrix.leave_registers(FETCHER_REGISTERS)
    Ring.new(group, busy, FIRST_OF_RING):fill()
  end)
end

return squads
