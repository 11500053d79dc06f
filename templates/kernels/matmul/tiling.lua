-- Cuts the rows of a stack of matrices into tiles. They are numbered through the stack, and none spans two matrices:
--
--   Q [ 0 | 1 | 2 | 3 | 4 | 5 ]   K [ 6 | 7 ]   V [ 8 | 9 ]
--
-- So a workgroup first picks its matrix's arguments, and from then on sees a single product.
local k = require "lanegen.kernel"

local tiling = {}

---@class lg.Tiling
---@field count any tiles in all
---@field most_rows any in one
---@field ints table<string, any>

---@alias lg.Picks table<integer, lg.Value> by matrix, from the second on: whether it is that one or a later one

---@param matmul lg.Matmul
---@param cut fun(matrix: integer, rows: lg.Expression): any, any, any tiles, their rows, and those with a bundle more
---@return lg.Tiling
local function new(matmul, cut)
  local tiles = { count = 0, ints = { bundle = matmul:bundle() } }
  for i, matrix in ipairs(matmul.stack) do
    local count, rows, longer = cut(i, matrix.weights.ne1)
    tiles.ints["rows" .. i], tiles.ints["first_tile" .. i] = matrix.weights.ne1, tiles.count
    tiles.ints["tile_rows" .. i], tiles.ints["longer_tiles" .. i] = rows, longer
    tiles.count = count + tiles.count
  end
  return tiles
end

---@param matmul lg.Matmul
---@param tile_rows any
---@return lg.Tiling
function tiling.fixed(matmul, tile_rows)
  local tiles = new(matmul, function(_, rows)
    return rows:ceildiv(tile_rows), tile_rows, 0
  end)
  tiles.most_rows = tile_rows
  return tiles
end

---Tiles of about equal size, so many that all sites together fill the GPU once, or a whole number of times. Otherwise
---a compute unit would idle, and then take more than its part of the next kernel.
---@param matmul lg.Matmul
---@param units any to fill
---@param rows_wanted any in a tile, at most; a stack or a bundle may pass that by a few
---@return lg.Tiling
function tiling.even(matmul, units, rows_wanted)
  local bundle, bundles, matrices = matmul:bundle(), 0, 0 ---@type integer, any, any
  local function bundles_in(rows)
    return bundle > 1 and rows:ceildiv(bundle) or rows
  end
  for _, matrix in ipairs(matmul.stack) do
    bundles, matrices = bundles_in(matrix.weights.ne1) + bundles, matrix.weights.ne1:ne(0) + matrices
  end
  local fewest = matmul.rows:ceildiv(rows_wanted)
  local all = (fewest * matmul.sites):ceildiv(units) * units // matmul.sites
  all = all:max(fewest):min(bundles):max(matrices)
  local counts, most_rows = { all }, 0 ---@type any[], any
  for i = 2, #matmul.stack do -- each gets one tile and its part of the others; the first gets what is left
    local own = bundles_in(matmul.stack[i].weights.ne1)
    counts[i] = own:ne(0) + (all - matrices) * own // bundles
    counts[1] = counts[1] - counts[i]
  end
  local tiles = new(matmul, function(i, rows)
    local count, own = counts[i]:max(1), bundles_in(rows)
    most_rows = (own:ceildiv(count) * bundle):max(most_rows)
    return counts[i], own // count * bundle, own % count
  end)
  tiles.most_rows = most_rows
  return tiles
end

---@param tiles lg.Tiling
---@param spec lg.Dispatch
function tiling.bind(tiles, spec)
  for name, value in pairs(tiles.ints) do
    spec.ints[name] = value
  end
end

---Renumbers a plain product's workgroups so that those which start together share weights, which leave memory once.
---@param matmul lg.Matmul
---@param ints table<string, any> gains what `place` needs
---@param axis1 any workgroups along it
function tiling.tokens_first(matmul, ints, axis1)
  if not matmul.ids then
    ints.axis1, ints.token_tiles = axis1, matmul.site_grid[1]
  end
end

---@param target lg.Target
---@param a lg.Arguments
---@return lg.Value place on axis 1
---@return lg.Value? token_tile if the workgroups were renumbered
function tiling.place(target, a)
  if not a.token_tiles then
    return target.workgroup(1)
  end
  local index = target.workgroup(1) + a.inner * a.axis1
  local place = target.uniform(index // a.token_tiles)
  return place, index - place * a.token_tiles
end

---@param a lg.Arguments
---@param picks lg.Picks
---@param name string of arguments that are numbered by matrix; a matrix that has none takes the one before's
---@return lg.Value
function tiling.pick(a, picks, name)
  local value = a[name .. 1]
  for i, is_reached in pairs(picks) do
    local own = a[name .. i]
    value = own and value and k.select(is_reached, own, value) or own or value
  end
  return value
end

---@param a lg.Arguments
---@param tile lg.Value
---@return lg.Picks
---@return lg.Value first_row
---@return lg.Value row_count
---@return lg.Value matrix_rows
function tiling.locate(a, tile)
  local picks, matrix = {}, 2
  while a["first_tile" .. matrix] do
    picks[matrix], matrix = tile:ge(a["first_tile" .. matrix]), matrix + 1
  end
  local index, rows = tile - tiling.pick(a, picks, "first_tile"), tiling.pick(a, picks, "rows")
  local tile_rows, longer = tiling.pick(a, picks, "tile_rows"), tiling.pick(a, picks, "longer_tiles")
  if k.constant(longer) == 0 then
    return picks, index * tile_rows, tile_rows:min(rows - index * tile_rows), rows
  end
  local first, count = index * tile_rows + index:min(longer) * a.bundle, tile_rows + k.int(index:lt(longer)) * a.bundle
  -- In a stack of two formats, one's rows may end inside the other's bundle.
  return picks, first, k.constant(a.bundle) > 1 and count:min(rows - first) or count, rows
end

return tiling
