-- A wave's two products, in the fragments that its matrix unit takes. The query rows are the columns of both. So a
-- row's scores and sums stay in the same lanes, and its weights go from one product to the next without memory:
--
--      scores[keys][rows]    = K[keys][channels]  * Q[rows][channels]
--      sums[channels][rows] += V'[channels][keys] * weights[rows][keys]
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"

local LINES = 16 -- of a fragment of A

---@class lg.Fragments
---@field group lg.AttentionGroup
---@field matrix lg.Matrix
---@field across integer fragments of rows
---@field down integer fragments of keys in a tile
---@field cells integer[][] for each column that a lane has of a fragment, which of its sums lie there
---@field layout lg.ScoreLayout
local Fragments = { LINES = LINES }
Fragments.__index = Fragments

---@param group lg.AttentionGroup
---@param first_row lg.Operand the wave's
---@param rows integer
---@return lg.Fragments
function Fragments.new(group, first_row, rows)
  local matrix, cells = group.target.matrix, {}
  for cell = 1, matrix.sums do
    local column = select(2, matrix.sum_place(0, cell - 1)) + 1
    cells[column] = cells[column] or {}
    table.insert(cells[column], cell)
  end
  local layout = { rows = {}, keys = {}, partners = {}, first_key = (matrix.sum_place(group.lane, 0)) }
  local self = setmetatable({
    group = group, matrix = matrix, cells = cells, layout = layout,
    across = rows // matrix.columns, down = group.shape.keys // LINES,
  }, Fragments)
  self:each_row(function(r, fragment, of_row)
    local _, column = matrix.sum_place(group.lane, of_row[1] - 1)
    layout.rows[r] = first_row + (fragment - 1) * matrix.columns + column
  end)
  for first = 0, group.shape.keys - 1, LINES do
    for _, cell in ipairs(cells[1]) do
      table.insert(layout.keys, first + (matrix.sum_place(0, cell - 1)))
    end
  end
  for bit = 0, math.tointeger(math.log(group.target.wave, 2)) - 1 do
    if select(2, matrix.sum_place(1 << bit, 0)) == 0 then
      table.insert(layout.partners, 1 << bit)
    end
  end
  return self
end

---Calls `visit` for each of the lane's rows.
---@param visit fun(r: integer, fragment: integer, cells: integer[])
function Fragments:each_row(visit)
  for fragment = 1, self.across do
    for column, cells in ipairs(self.cells) do
      visit((fragment - 1) * #self.cells + column, fragment, cells)
    end
  end
end

---@return lg.Value
function Fragments:zeros()
  return k.vector(k.repeated(0.0, self.matrix.sums))
end

---@param load fun(corner: lg.Value, pitch: integer, lane: lg.Value): any
---@param lines lg.Value
---@param pitch integer
---@param channels integer
---@return any[]
function Fragments:each_step(load, lines, pitch, channels)
  local steps = {}
  for first = 0, channels - 1, self.matrix.depth do
    table.insert(steps, load(lines + 2 * first, pitch, self.group.lane))
  end
  return steps
end

---A lane's share of some channels of a line in workgroup memory.
---@param lines lg.Value
---@param pitch integer
---@param channels integer a multiple of the product's depth
---@return lg.List[] operands one for each step of that depth
function Fragments:load_b(lines, pitch, channels)
  local matrix, lane, steps = self.matrix, self.group.lane, {}
  if matrix.load_b then
    return self:each_step(matrix.load_b, lines, pitch, channels)
  end
  local share, words = channels * matrix.lane_depth // matrix.depth, matrix.lane_depth // 2
  local loaded = k.load_words(lines + (matrix.line(lane) * pitch + matrix.depth_group(lane) * (2 * share)), "int",
    share // 2, 2 * share)
  for first = 0, #loaded - 1, words do
    table.insert(steps, k.list { table.unpack(loaded, first + 1, first + words) })
  end
  return steps
end

---The same for sixteen lines.
---@param lines lg.Value
---@param pitch integer
---@param channels integer
---@return lg.List[][]
function Fragments:load_a(lines, pitch, channels)
  if self.matrix.load_a then
    return self:each_step(self.matrix.load_a, lines, pitch, channels)
  end
  local steps = {}
  for i, distance in ipairs(self.matrix.a_lines) do
    for step, words in ipairs(self:load_b(lines + distance * pitch, pitch, channels)) do
      steps[step] = steps[step] or {}
      steps[step][i] = words
    end
  end
  return steps
end

---@param sums lg.List the lane's, fragment by fragment: first down the keys, then across the rows
---@return lg.List[] rows as lg.ScoreLayout has them
function Fragments:as_rows(sums)
  local rows = {}
  self:each_row(function(r, fragment, cells)
    rows[r] = k.map(self.down * #cells, function(i)
      return sums[((fragment - 1) * self.down + i // #cells) * self.matrix.sums + cells[i % #cells + 1]]
    end)
  end)
  return rows
end

---The other way round, for one fragment.
---@param fragment integer of rows
---@param of_row fun(r: integer, index: integer): lg.Value `index` counts the row's cells in the fragment, from 1
---@return lg.List sums
function Fragments:as_sums(fragment, of_row)
  local sums = {}
  for column, cells in ipairs(self.cells) do
    for index, cell in ipairs(cells) do
      sums[cell] = of_row((fragment - 1) * #self.cells + column, index)
    end
  end
  return k.list(sums)
end

---@param slot lg.Value of a tile, in the second product's depth
---@return lg.Value key whose weight lands there
function Fragments:key_at(slot)
  return slot - slot % self.matrix.depth + self.matrix.line_at(slot % self.matrix.depth)
end

---@param weights lg.List[] for each row
---@return lg.List[][] operands by step of the depth, then by fragment of rows
function Fragments:as_operands(weights)
  local group, matrix, steps = self.group, self.matrix, {}
  local in_step = matrix.depth // LINES
  for step = 1, self.down // in_step do
    steps[step] = {}
    for fragment = 1, self.across do
      local floats = k.map(in_step, function(i)
        return self:as_sums(fragment, function(r, index)
          return weights[r][((step - 1) * in_step + i) * #self.cells[1] + index]
        end)
      end)
      steps[step][fragment] = matrix.sums_as_b(cache.cut(group.target, group.shape.value_kind, floats), group.lane)
    end
  end
  return steps
end

---@param channels integer
---@return lg.Variable[][] sums of values: by fragment of rows, then of channels
function Fragments:value_sums(channels)
  local sums = {}
  for fragment = 1, self.across do
    sums[fragment] = k.map(channels // LINES, function()
      return k.variable(self:zeros())
    end)
  end
  return sums
end

---@param sums lg.Variable[][]
---@param shrinks lg.List for each row
function Fragments:rescale(sums, shrinks)
  for fragment, of_fragment in ipairs(sums) do
    for _, sum in ipairs(of_fragment) do
      sum:set(k.vector(k.elements(sum:get()) * self:as_sums(fragment, function(r)
        return shrinks[r]
      end)))
    end
  end
end

---@param sums lg.Variable[][]
---@param index integer a fragment of channels
---@param values lg.List[]
---@param operands lg.List[] one step's
function Fragments:add_values(sums, index, values, operands)
  for fragment, operand in ipairs(operands) do
    local sum = sums[fragment][index]
    sum:set(self.matrix.multiply(self.group.shape.value_kind, values, operand, sum:get()))
  end
end

return Fragments
