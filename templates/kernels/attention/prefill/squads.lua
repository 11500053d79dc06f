-- The walk where a squad of waves multiplies together, straight from workgroup memory, while its threads go on. Each
-- of a workgroup's two squads has its own rows, or for the largest heads its own half of the values' channels.
--
-- Step j starts both products and then weighs, so that the matrix units do not wait for the softmax:
--
--      matrix units   | scores j = Q K'[j] | sums += weights[j-1] V[j-1]  |
--      threads        | start later copies | weights j from scores j      | rescale the sums | barrier
--
-- K and V are copied, as they are, into rings of stages. A slot holds K[j] and V[j-1].
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"
local lay_out = require "kernels.common.memory"
local queries = require "kernels.attention.queries"
local Ring = require "kernels.attention.prefill.ring"
local rows = require "kernels.attention.prefill.rows"
local Softmax = require "kernels.attention.softmax"
local Stream = require "kernels.attention.prefill.stream"
local survey = require "kernels.attention.prefill.survey"

local squads = {}

local MOST_SUMS = 256 -- channels of a squad: they take half of a lane's registers
local MOST_HELD = 128 -- channels of Q that fit in the registers beside them
local MOST_KEYS, MOST_STAGES = 128, 3 -- two steps in flight cover the latency of memory
local PREFETCHED = 3 -- tiles that are asked of the cache before the kernel ahead ends

---@param target lg.Target
---@param shape lg.PrefillShape
---@return lg.MemoryLayout
function squads.memory(target, shape)
  local alignment, notes, marks = target.tile_matrix.alignment, queries.memory(shape)
  return lay_out {
    { "keys", shape.stages * shape.keys * shape.key_size * 2, alignment = alignment },
    { "values", shape.stages * shape.keys * shape.value_size * 2, alignment = alignment },
    { "queries", shape.holds_queries and 0 or shape.rows * shape.key_size * 2, alignment = alignment },
    notes, marks,
  }
end

---Completes a shape with what the target's registers and workgroup memory allow.
---@param target lg.Target
---@param shape lg.PrefillShape
function squads.fit(target, shape)
  local matrix = target.tile_matrix
  shape.team, shape.resident = k.ceildiv(shape.value_size, MOST_SUMS), 1
  shape.rows = shape.threads // (matrix.waves * target.wave) // shape.team * matrix.rows
  shape.keys, shape.stages, shape.holds_queries = MOST_KEYS, 2, shape.key_size <= MOST_HELD
  while squads.memory(target, shape).bytes > target.max_shared and shape.keys > 1 do
    shape.keys = shape.keys // 2
    shape.holds_queries = shape.holds_queries and shape.keys >= shape.rows -- on their way they must fit in a stage
  end
  shape.stages = MOST_STAGES
  if squads.memory(target, shape).bytes > target.max_shared then
    shape.stages = 2
  end
end

---@class lg.SquadWalk
---@field group lg.AttentionGroup
---@field shape lg.PrefillShape
---@field keys lg.TileRing
---@field values lg.TileRing
---@field next_tile fun(): lg.Tile
---@field queue table variables. At step j, the codes of tiles j - 1, j, and those whose keys are in flight
---@field slot lg.Variable
---@field first_row lg.Value
---@field first_channel lg.Value
---@field held_queries? lg.TileRegisters
---@field products lg.TileRegisters
---@field weights lg.TileRegisters
---@field sums lg.TileRegisters
---@field softmax lg.Softmax
local Walk = {}
Walk.__index = Walk

---@param index integer from this step's
---@return lg.Tile
function Walk:queued(index)
  return survey.tile(self.shape, self.queue:get()[index + 2])
end

---Starts the copies for all slots but the last.
function Walk:fill_rings()
  local codes = k.list { k.value(survey.NO_TILE) }
  for slot = 0, self.shape.stages - 2 do
    local tile = self.next_tile()
    self.keys:start_copies(slot, tile)
    self.values:start_copies(slot, survey.tile(self.shape, codes[#codes]))
    self.group.target.copies.commit()
    codes = codes .. tile.code
  end
  self.queue, self.slot = k.variables(codes), k.variable(0)
end

---Refills the slot of the step before, and moves on by a step.
function Walk:advance()
  local stages, current, later = self.shape.stages, self.slot:get(), self.next_tile()
  local freed = k.select(current:eq(0), stages, current) - 1
  self.keys:start_copies(freed, later)
  self.values:start_copies(freed, self:queued(stages - 2))
  self.group.target.copies.commit()
  self.queue:set(k.list { table.unpack(self.queue:get(), 2) } .. later.code)
  self.slot:set(k.select(current:eq(stages - 1), 0, current + 1))
end

---@return lg.ScoreLayout
function Walk:bring_queries()
  local group, shape, matrix = self.group, self.shape, self.group.target.tile_matrix
  local lines = shape.holds_queries and self.keys:stage(shape.stages - 1) or group.memory.queries
  local function place(row, chunk)
    return lines + matrix.chunk_offset(row, chunk, shape.rows)
  end
  rows.stage_queries(group, place)
  group.target.shared_barrier()
  local layout = { rows = matrix.rows_of(group.thread) + self.first_row, partners = matrix.partners }
  layout.first_key, layout.keys = matrix.columns_of(group.lane, shape.keys)
  if shape.holds_queries then
    local held, first, columns = {}, matrix.columns_of(group.lane, shape.key_size)
    for r, row in ipairs(layout.rows) do
      held[r] = k.map(#columns // 2, function(pair)
        local column = first + columns[2 * pair + 1]
        return k.load(place(row, column // cache.CHUNK) + column % cache.CHUNK * 2, "int")
      end)
    end
    self.held_queries:set(held)
  end
  return layout
end

---@param with_keys boolean all steps but the last
---@param with_values boolean all but the first
function Walk:step(with_keys, with_values)
  local group, target, shape, slot = self.group, self.group.target, self.shape, self.slot:get()
  local matrix, tile = target.tile_matrix, self:queued(0)
  target.copies.wait(shape.stages - 2)
  if with_values then
    self.values:drop_spoilt(slot, self:queued(-1))
  end
  target.release_memory()
  matrix.begin()
  if with_keys then
    local in_memory = {
      tile = group.memory.queries + matrix.chunk_offset(self.first_row, 0, shape.rows), lines = shape.rows,
    }
    self.products:start_product(self.held_queries or in_memory, self.keys:stage(slot), shape.key_size)
  end
  if with_values then
    self.sums:start_adding(shape.value_kind, self.weights,
      self.values:stage(slot) + matrix.chunk_offset(0, self.first_channel // cache.CHUNK, shape.keys))
  end
  if not with_keys then
    return matrix.wait(0)
  end

  self:advance()
  matrix.wait(with_values and 1 or 0)
  local weights, shrinks, moved = rows.weigh(self.softmax, tile, self.products:get())
  if with_values then
    -- The branch also keeps the assembler from moving the last wait up, ahead of the softmax.
    k.when(target.any(moved), function()
      matrix.wait(0)
      local sums = self.sums:get()
      self.sums:set { sums[1] * shrinks[1], sums[2] * shrinks[2] }
    end)
    matrix.wait(0)
  end
  self.weights:set { cache.cut(target, shape.value_kind, weights[1]), cache.cut(target, shape.value_kind, weights[2]) }
end

function Walk:store_results()
  local pieces, first, columns = {}, self.group.target.tile_matrix.columns_of(self.group.lane, self.sums.columns)
  for r, row in ipairs(self.sums:get()) do
    pieces[r] = {}
    for i = 1, #row, 2 do
      table.insert(pieces[r], { channel = self.first_channel + first + columns[i], sums = row[i] .. row[i + 1] })
    end
  end
  rows.store_results(self.softmax, pieces, (self.first_channel + first):eq(0))
end

---@param group lg.AttentionGroup
function squads.walk(group)
  local target, shape, a = group.target, group.shape --[[@as lg.PrefillShape]], group.a
  local matrix, keys, values = target.tile_matrix, Stream.open(group)
  local squad, channels = group.wave // matrix.waves, shape.value_size // shape.team
  local self = setmetatable({
    group = group, shape = shape, keys = Ring.new(keys, group.memory.keys),
    values = Ring.new(values, group.memory.values),
    first_row = squad // shape.team * matrix.rows, first_channel = squad % shape.team * channels,
    held_queries = shape.holds_queries and matrix.operand("queries", shape.key_size) or nil,
    products = matrix.sums("products", shape.keys), weights = matrix.operand("weights", shape.keys),
    sums = matrix.sums("sums", channels),
  }, Walk)
  k.when(group.row_group:eq(0) & a.centre_step:eq(0), function()
    local step = a.splits * shape.keys
    k.loop(group.split * shape.keys, (PREFETCHED * step):min(a.length), step, function(first)
      keys:prefetch(first)
      values:prefetch(first)
    end)
  end)
  target.release_next()
  target.await_inputs()

  self.next_tile = survey.cursor(group)
  self:fill_rings()
  self.softmax = Softmax.new(group, self:bring_queries())
  self.sums:set { k.repeated(0.0, channels // 4), k.repeated(0.0, channels // 4) }
  k.when(self:queued(0).exists, function()
    self:step(true, false)
    k.when(self:queued(0).exists, function()
      k.repeat_while(function()
        self:step(true, true)
        return self:queued(0).exists
      end)
    end)
    self:step(false, true)
  end)
  self:store_results()
end

return squads
