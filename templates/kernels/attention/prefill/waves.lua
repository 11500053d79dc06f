-- The walk where each wave multiplies by itself, from registers. It holds its rows of Q and of the sums throughout.
--
--      global memory -> registers -> K and V' in workgroup memory -> every wave's fragments
--        tile j + 1                        tile j
--
-- V is transposed on its way in. Where a head is too large for a wave's registers, a team of waves shares the rows.
-- Each has a slice of the channels, and they add up their scores through workgroup memory. While one wave is at its
-- softmax, others use the matrix units.
local cache = require "kernels.attention.cache"
local Fragments = require "kernels.attention.fragments"
local k = require "lanegen.kernel"
local lay_out = require "kernels.common.memory"
local queries = require "kernels.attention.queries"
local rows = require "kernels.attention.prefill.rows"
local Softmax = require "kernels.attention.softmax"
local spoilt = require "kernels.attention.spoilt"
local Stream = require "kernels.attention.prefill.stream"
local survey = require "kernels.attention.prefill.survey"

local waves = {}

local CHUNK, LINES = cache.CHUNK, Fragments.LINES
local THREADS = 256
local PAD = 16 -- bytes after a line, which spread the lines over the banks
local HELD_REGISTERS = 144 -- for Q and the sums, of a lane's 256; the rest are for scores, operands and the next tile

---@param target lg.Target
---@param shape lg.PrefillShape
---@return lg.MemoryLayout
function waves.memory(target, shape)
  local key_bytes, value_bytes = shape.keys * (2 * shape.key_size + PAD), shape.value_size * (2 * shape.keys + PAD)
  local score_bytes = shape.team > 1 and shape.threads // target.wave * shape.wave_rows * shape.keys * 4 or 0
  local query_bytes = shape.rows * (2 * shape.key_size + PAD) -- they pass through the same memory first
  local notes, marks = queries.memory(shape)
  return lay_out {
    notes, marks, { "keys", key_bytes }, { "values", value_bytes },
    { "scores", math.max(score_bytes, query_bytes - key_bytes - value_bytes) },
  }
end

---Completes a shape with what the target's registers and workgroup memory allow.
---@param target lg.Target
---@param shape lg.PrefillShape
function waves.fit(target, shape)
  local matrix = target.matrix
  local registers = (shape.key_size // matrix.depth * matrix.lane_depth // 2 + shape.value_size // LINES * matrix.sums)
    * LINES // matrix.columns
  shape.threads, shape.team, shape.resident = THREADS, 1, target.attention.prefill_workgroups
  while registers // shape.team > HELD_REGISTERS do
    shape.team = 2 * shape.team
  end
  local has_room_for_two = 2 * registers <= HELD_REGISTERS and target.wave > 2 * LINES
  shape.wave_rows = has_room_for_two and 2 * LINES or LINES
  shape.rows = shape.threads // target.wave // shape.team * shape.wave_rows
  shape.keys = shape.key_size <= 64 and 64 or 32
  if waves.memory(target, shape).bytes > target.max_shared then
    shape.keys = shape.keys // 2
  end
end

---@class lg.WaveWalk
---@field group lg.AttentionGroup
---@field shape lg.PrefillShape
---@field fragments lg.Fragments
---@field keys lg.Stream
---@field values lg.Stream
---@field key_pitch integer
---@field value_pitch integer
---@field member lg.Value of its team
---@field first_row lg.Value
---@field value_fragments integer in a slice
local Walk = {}
Walk.__index = Walk

---The line of V' for a channel. A lane's sums in all fragments are then neighbouring channels, and are stored together.
---@param chunk lg.Value
---@param index lg.Operand in the chunk
---@return lg.Value address
function Walk:value_line(chunk, index)
  local count, first = self.value_fragments, chunk * CHUNK
  local line = first - first % (count * LINES) + first % count * LINES + first % (count * LINES) // count
  local further = index % count * LINES + index // count
  return self.group.memory.values + line * self.value_pitch + further * self.value_pitch
end

---@param place any in a line of V'
---@return any key that must lie there to meet its weight
function Walk:key_at(place)
  return self.fragments.matrix.load_a and place or self.fragments:key_at(place)
end

---@param address fun(key: lg.Value, further: lg.Operand, chunk: lg.Value): lg.Value
---@param share lg.ChunkShare of a pair of keys
---@param which lg.Operand of the two
---@return lg.List words
function Walk:load_values(address, share, which)
  local key, further = self:key_at(2 * share.line), self:key_at(2 * share.further + which)
  return k.load_words(address(key, further, share.chunk), "int", 4, 16)
end

---@param first lg.Value
---@return lg.List words this thread's chunks of K, and then of pairs of keys of V
function Walk:fetch(first)
  local keys, values, count, thread = self.keys, self.values, self.shape.keys, self.group:afresh().thread
  local key_address, value_address = keys:tile(first), values:tile(first)
  return k.map(keys:turns(count), function(turn)
    local share = keys:share(thread, count, turn)
    return k.load_words(key_address(share.line, share.further, share.chunk), "int", 4, 16)
  end) .. k.map(2 * values:turns(count // 2), function(i)
    return self:load_values(value_address, values:share(thread, count // 2, i // 2), i % 2)
  end)
end

---Zeroes this thread's chunks of V that are not finite. It reads them again, since registers cannot be indexed.
---@param tile lg.Tile
function Walk:drop_spoilt(tile)
  local group, pairs_of_keys = self.group:afresh(), self.shape.keys // 2
  k.loop(0, 2 * self.values:turns(pairs_of_keys), 1, function(i)
    local share = self.values:share(group.thread, pairs_of_keys, i // 2)
    local slot = 2 * (share.line + share.further) + i % 2
    k.when(share.exists & spoilt.among(group, self:load_values(self.values:tile(tile.first), share, i % 2)), function()
      k.loop(0, CHUNK, 1, function(index)
        k.store(self:value_line(share.chunk, index) + slot * 2, 0, "u16")
      end)
      spoilt.mark(group, tile.first + self:key_at(slot))
    end)
  end)
end

---@param tile lg.Tile
---@param words lg.List as `fetch` gave them
function Walk:stage(tile, words)
  local group, target, keys, values, count = self.group, self.group.target, self.keys, self.values, self.shape.keys
  for turn = 0, keys:turns(count) - 1 do
    local share = keys:share(group.thread, count, turn)
    k.when(share.exists, function()
      k.store_words(group.memory.keys + ((share.line + share.further) * self.key_pitch + share.chunk * 16),
        { table.unpack(words, 4 * turn + 1, 4 * turn + 4) }, 16)
    end)
  end
  local value_words = { table.unpack(words, 4 * keys:turns(count) + 1) }
  for turn = 0, values:turns(count // 2) - 1 do
    local share = values:share(group.thread, count // 2, turn)
    k.when(share.exists, function()
      for index = 0, CHUNK - 1 do
        local word, byte = 8 * turn + index // 2 + 1, index % 2 * 2
        local selectors = k.join({ byte, byte + 1, byte + 4, byte + 5 }, target.selector_bits)
        k.store(self:value_line(share.chunk, index) + (share.line + share.further) * 4,
          target.permute(value_words[word], value_words[word + 4], selectors))
      end
    end)
  end
  k.when(tile.is_mixed, function()
    k.when(spoilt.among(group, value_words), function()
      self:drop_spoilt(tile)
    end)
  end)
end

---Adds up the products of a team's slices, in an order that gives every member the same bits.
---@param products lg.List
---@return lg.List
function Walk:add_slices(products)
  local group, wave = self.group, self.group.target.wave
  local function place(member, first)
    return group.memory.scores + ((group.wave ~ member) * #products * wave * 4 + group.lane * 16) + first * wave * 4
  end
  local function sum(first_member, count)
    if count > 1 then
      return sum(first_member, count // 2) + sum(first_member + count // 2, count // 2)
    end
    return first_member == 0 and products or k.map(#products // 4, function(i)
      return k.load_words(place(first_member, 4 * i), "float", 4, 16)
    end)
  end
  for first = 0, #products - 1, 4 do
    k.store_words(place(0, first), { table.unpack(products, first + 1, first + 4) }, 16)
  end
  group.target.shared_barrier()
  return sum(0, self.shape.team)
end

---@param lines lg.Value of K or of Q
---@param step integer from 1
---@return lg.Value lines where this wave's slice has that step of the depth
function Walk:at_step(lines, step)
  local slice_bytes = 2 * self.shape.key_size // self.shape.team
  return lines + self.member * slice_bytes + (step - 1) * 2 * self.fragments.matrix.depth
end

---@return lg.List[][] held this wave's slice of its rows of Q, by step of the depth and then by fragment
function Walk:hold_queries()
  local group, fragments, matrix, held = self.group, self.fragments, self.fragments.matrix, {}
  rows.stage_queries(group, self.shape.rows, function(row, chunk)
    return group.memory.keys + (row * self.key_pitch + chunk * 16)
  end)
  group.target.shared_barrier()
  for step = 1, self.shape.key_size // self.shape.team // matrix.depth do
    held[step] = {}
    for fragment = 1, fragments.across do
      local lines = group.memory.keys + (self.first_row + (fragment - 1) * matrix.columns) * self.key_pitch
      held[step][fragment] = fragments:load_b(self:at_step(lines, step), self.key_pitch, matrix.depth)[1]
    end
  end
  return held
end

---@param held lg.List[][]
---@return lg.List[] products for each row
function Walk:multiply_keys(held)
  local fragments, matrix = self.fragments, self.fragments.matrix
  local sums = k.repeated(fragments:zeros(), fragments.across * fragments.down)
  for step, of_step in ipairs(held) do
    for down = 1, fragments.down do
      local lines = self:at_step(self.group.memory.keys, step) + (down - 1) * LINES * self.key_pitch
      local keys = fragments:load_a(lines, self.key_pitch, matrix.depth)[1]
      for fragment, query in ipairs(of_step) do
        local at = (fragment - 1) * fragments.down + down
        sums[at] = matrix.multiply("f16", keys, query, sums[at])
      end
    end
  end
  local all = k.map(#sums, function(i)
    return k.elements(sums[i + 1])
  end)
  return fragments:as_rows(self.shape.team > 1 and self:add_slices(all) or all)
end

---@param weights lg.List[]
---@param sums lg.Variable[][]
function Walk:multiply_values(weights, sums)
  local fragments, depth = self.fragments, self.fragments.matrix.depth
  local slice = self.group.memory.values + self.member * (self.value_fragments * LINES * self.value_pitch)
  for step, operands in ipairs(fragments:as_operands(weights)) do
    for index = 1, self.value_fragments do
      local lines = slice + ((index - 1) * LINES * self.value_pitch + (step - 1) * 2 * depth)
      fragments:add_values(sums, index, fragments:load_a(lines, self.value_pitch, depth)[1], operands)
    end
  end
end

---@param sums lg.Variable[][]
---@return lg.ResultPiece[][]
function Walk:pieces(sums)
  local pieces, count = {}, self.value_fragments
  self.fragments:each_row(function(r, fragment, cells)
    pieces[r] = {}
    for _, cell in ipairs(cells) do
      local line = self.fragments.matrix.sum_place(0, cell - 1)
      for first = 0, count - 1, 4 do
        table.insert(pieces[r], {
          further = line * count + first,
          sums = k.map(4, function(index)
            return k.elements(sums[fragment][first + index + 1]:get())[cell]
          end),
        })
      end
    end
  end)
  return pieces
end

---@param group lg.AttentionGroup
---@return lg.WaveWalk
local function new_walk(group)
  local shape, keys, values = group.shape --[[@as lg.PrefillShape]], Stream.open(group, group.shape.threads)
  local first_row = group.wave // shape.team * shape.wave_rows
  return setmetatable({
    group = group, shape = shape, fragments = Fragments.new(group, first_row, shape.wave_rows),
    keys = keys, values = values, key_pitch = 2 * shape.key_size + PAD, value_pitch = 2 * shape.keys + PAD,
    member = group.wave % shape.team, first_row = first_row, value_fragments = shape.value_size // shape.team // LINES,
  }, Walk)
end

---@param group lg.AttentionGroup
function waves.walk(group)
  local target, self = group.target, new_walk(group)
  queries.note_rows(group)
  target.release_next()
  target.await_inputs()
  local next_tile, held, layout = survey.cursor(group), self:hold_queries(), self.fragments.layout
  local softmax, sums = Softmax.new(group, layout), self.fragments:value_sums(self.value_fragments * LINES)
  local is_busy = self.shape.team > 1 or self.first_row:lt(group.rows) -- a team has a barrier to meet at

  local first_tile = next_tile()
  k.when(first_tile.exists, function()
    local code, fetched = k.variable(first_tile.code), k.variables(self:fetch(first_tile.first))
    k.repeat_while(function()
      local tile, following = survey.tile(self.shape, target.uniform(code:get())), next_tile()
      target.shared_barrier()
      self:stage(tile, fetched:get())
      target.shared_barrier()
      fetched:set(self:fetch(k.select(following.exists, following.first, tile.first)))
      k.when(is_busy, function()
        local weights = rows.weigh(softmax, tile, self:multiply_keys(held), function(shrinks)
          self.fragments:rescale(sums, shrinks)
        end)
        self:multiply_values(weights, sums)
      end)
      code:set(following.code)
      return following.exists
    end)
  end)
  -- Otherwise the rows' numbers would take registers throughout the loop.
  softmax.layout = Fragments.new(group:afresh(), self.first_row, self.shape.wave_rows).layout
  rows.store_results(softmax, (self.member * LINES + layout.first_key) * self.value_fragments, self:pieces(sums))
end

return waves
