-- Attention's two matrix products on a tile in workgroup memory. In both, the query rows are the columns.
local k = require "lanegen.kernel"

local products = {}

local SPAN = 128 -- bytes of a line in one step of the first product: each depth group reads its own banks

---@param matrix lg.Matrix
---@return lg.Value
local function zeros(matrix)
  return k.vector(k.repeated(0.0, matrix.sums))
end

---Keys times queries. The waves share out the fragments that hold a row.
---@param group lg.AttentionGroup
function products.scores(group)
  local matrix, memory, lane = group.target.matrix, group.memory, group.lane
  local key_fragments, share = group.shape.keys // 16, SPAN * matrix.lane_depth // matrix.depth
  local mine = matrix.line(lane) * memory.key_pitch + matrix.depth_group(lane) * share
  k.loop(group.wave, k.ceildiv(group.rows, matrix.columns) * key_fragments, group.waves, function(fragment)
    local key, row = fragment % key_fragments * 16, fragment:max(0) // key_fragments * matrix.columns
    local sums = k.variable(zeros(matrix))
    k.loop(0, 2 * group.a.key_size, SPAN, function(offset)
      local step = math.max(16, 2 * matrix.lane_depth)
      for first = 0, share - 1, step do
        local function line(lines, index, distance)
          local start = lines + (mine + index * memory.key_pitch + offset)
          return k.load_words(start + (distance * memory.key_pitch + first), "int", step // 4, 16)
        end
        local queries, keys = line(memory.queries, row, 0), {}
        for i, distance in ipairs(matrix.a_lines) do
          keys[i] = line(memory.tile, key, distance)
        end
        for word = 1, #queries, matrix.lane_depth // 2 do
          local function part(words)
            return { table.unpack(words, word, word + matrix.lane_depth // 2 - 1) }
          end
          sums:set(matrix.multiply(group.keys.kind, k.map(#keys, function(i)
            return part(keys[i + 1])
          end), part(queries), sums:get()))
        end
      end
    end)
    for i, sum in ipairs(k.elements(sums:get())) do
      local line, column = matrix.sum_place(lane, i - 1)
      k.store(memory.products + ((row + column) * memory.product_pitch + (key + line) * 4), sum)
    end
  end)
end

---The line for a key's values. The keys that a wave reads at once are neighbours, which keeps them in different banks.
---@param matrix lg.Matrix
---@param key lg.Value
---@return lg.Value
function products.value_line(matrix, key)
  local within = key % matrix.depth
  return key - within + within % matrix.lane_depth * (matrix.depth // matrix.lane_depth) + within // matrix.lane_depth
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

---The weighted sums of values. A wave has its own slots of the head, for every row.
---@class lg.ValueSums
---@field group lg.AttentionGroup
---@field first_slot lg.Value
---@field sums lg.Variable[][] by fragment of slots, then of rows
local Sums = {}
Sums.__index = Sums

---@param group lg.AttentionGroup
---@return lg.ValueSums
function products.value_sums(group)
  local slots, sums = group.shape.value_size // group.waves, {}
  for s = 1, slots // 16 do
    sums[s] = k.map(group.shape.rows // group.target.matrix.columns, function()
      return k.variable(zeros(group.target.matrix))
    end)
  end
  return setmetatable({ group = group, first_slot = group.thread // group.target.wave * slots, sums = sums }, Sums)
end

---@param r integer a fragment of rows, from 1
---@return lg.List factors for each of a lane's sums, the one that the softmax left for its row
function Sums:factors(r)
  local matrix = self.group.target.matrix
  return k.map(matrix.sums, function(i)
    local _, column = matrix.sum_place(self.group.lane, i)
    return k.load(self.group.memory.factors + (column + (r - 1) * matrix.columns) * 4, "float")
  end)
end

function Sums:add_tile()
  local group, matrix, memory = self.group, self.group.target.matrix, self.group.memory
  for r = 1, #self.sums[1] do
    local factors = self:factors(r)
    for _, sums in ipairs(self.sums) do
      sums[r]:set(k.vector(k.elements(sums[r]:get()) * factors))
    end
  end

  local line, depth_group = matrix.line(group.lane), matrix.depth_group(group.lane)
  local weights = memory.weights + (line * memory.weight_pitch + depth_group * (2 * matrix.lane_depth))
  for key = 0, group.shape.keys - 1, matrix.depth do
    local columns = {}
    for r = 1, #self.sums[1] do
      columns[r] = k.load_words(weights + ((r - 1) * matrix.columns * memory.weight_pitch + 2 * key), "int",
        matrix.lane_depth // 2, 2 * matrix.lane_depth)
    end
    for s, sums in ipairs(self.sums) do
      local corner = memory.tile + self.first_slot * 2 + (key * memory.value_pitch + 32 * (s - 1))
      local lines = (matrix.load_transposed or load_transposed)(matrix, corner, memory.value_pitch, group.lane)
      for r, sum in ipairs(sums) do
        sum:set(matrix.multiply(group.values.kind, lines, columns[r], sum:get()))
      end
      group.target.schedule_barrier() -- or every fragment is loaded first, into registers of its own
    end
  end
end

---Leaves the sums in workgroup memory, a fragment of rows at a time, each times its row's factor.
---@param take fun(first_row: integer) finds them at `memory.results`
function Sums:unload(take)
  local group, matrix, memory = self.group, self.group.target.matrix, self.group.memory
  for r = 1, #self.sums[1] do
    k.when(group.rows:gt((r - 1) * matrix.columns), function()
      group.target.shared_barrier()
      local factors = self:factors(r)
      for s, sums in ipairs(self.sums) do
        for i, sum in ipairs(k.elements(sums[r]:get()) * factors) do
          local line, column = matrix.sum_place(group.lane, i - 1)
          k.store(memory.results + (column * memory.result_pitch + (self.first_slot + line) * 4) + 64 * (s - 1), sum)
        end
      end
      group.target.shared_barrier()
      take((r - 1) * matrix.columns)
    end)
  end
end

return products
