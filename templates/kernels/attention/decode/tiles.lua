-- A wave's walk over its tiles. It reads the mask a tile ahead of the cache, and skips the tiles that no row sees.
local k = require "lanegen.kernel"
local mask = require "kernels.attention.mask"

local tiles = {}

---@class lg.DecodeTile
---@field first lg.Value its first key
---@field exists lg.Value
---@field words lg.List of the mask
---@field entries lg.List[] the same, for each of the lane's rows

---@class lg.TileCursor
---@field prefetch fun() asks a cache for the mask of the wave's first tile
---@field start fun()
---@field first_key lg.Value of the wave's first tile, hidden or not
---@field next fun(takes_any: lg.Operand): lg.DecodeTile
---@field tile fun(state: lg.List): lg.DecodeTile from its first key and its words

---@param tile lg.DecodeTile
---@return lg.List
local function state_of(tile)
  return tile.first .. tile.words
end

---@param group lg.AttentionGroup
---@param layout lg.ScoreLayout
---@return lg.TileCursor
function tiles.cursor(group, layout)
  local target, shape, a, count = group.target, group.shape, group.a, mask.items(layout)
  local waves, cursor = shape.threads // target.wave, {}
  local start, step = (group.wave * a.splits + group.split) * shape.keys, a.splits * (waves * shape.keys)
  local mask_rows = k.map(#layout.rows, function(r)
    return a.mask + group:mask_offset(group:locate(layout.rows[r + 1]))
  end)
  local place, ahead = k.variable(start), k.variables(k.repeated(0, count))

  cursor.first_key = start

  function cursor.prefetch()
    k.when(start:lt(a.length) & group:has_mask(), function()
      target.prefetch(mask_rows[1] + start * 2)
    end)
  end

  function cursor.start()
    local first = target.uniform(place:get())
    k.when(first:lt(a.length), function()
      ahead:set(mask.load(group, layout, mask_rows, first))
    end)
  end

  function cursor.tile(state)
    local first, words = state[1], k.list { table.unpack(state, 2) }
    return { first = first, exists = first:lt(a.length), words = words, entries = mask.entries(layout, words) }
  end

  function cursor.next(takes_any)
    local found = k.variables(k.repeated(0, 1 + #layout.rows * #layout.keys // 2))
    k.repeat_while(function()
      local first, words, shown = target.uniform(place:get()), mask.pack(layout, ahead:get()), k.value(0)
      for _, word in ipairs(words) do
        shown = shown | word ~ mask.BOTH_HIDDEN
      end
      found:set(first .. words)
      place:set(first + step)
      cursor.start()
      return first:lt(a.length) & ~target.any(shown:ne(0) | takes_any)
    end)
    return cursor.tile(found:get())
  end
  return cursor
end

---@param cursor lg.TileCursor
---@param first_tile lg.DecodeTile
---@param visit fun(tile: lg.DecodeTile, following: lg.DecodeTile)
function tiles.walk(cursor, first_tile, visit)
  local state = k.variables(state_of(first_tile))
  k.when(first_tile.exists, function()
    k.repeat_while(function()
      local tile, following = cursor.tile(state:get()), cursor.next(false)
      visit(tile, following)
      state:set(state_of(following))
      return following.exists
    end)
  end)
end

return tiles
