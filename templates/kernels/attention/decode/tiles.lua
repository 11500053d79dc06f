-- A wave's walk over its tiles. It reads the mask a tile ahead of the cache, and skips the tiles that no row sees.
local k = require "lanegen.kernel"
local mask = require "kernels.attention.mask"
local scores = require "kernels.attention.scores"

local tiles = {}

---@class lg.DecodeTile
---@field first lg.Value its first key
---@field exists lg.Value
---@field entries lg.List[] the mask's, for each of the lane's rows
---@field hides lg.Value some key from some row

---@class lg.TileCursor
---@field preview fun(count: integer, visit: fun(first: lg.Value)) the first few tiles, hidden or not
---@field start fun()
---@field next fun(): lg.DecodeTile
---@field tile fun(state: lg.List): lg.DecodeTile from its first key and its entries

---@param tile lg.DecodeTile
---@return lg.List
local function state_of(tile)
  return tile.first .. k.list(tile.entries)
end

---@param group lg.AttentionGroup
---@param layout lg.ScoreLayout
---@return lg.TileCursor
function tiles.cursor(group, layout)
  local target, shape, a, rows, across = group.target, group.shape, group.a, #layout.rows, #layout.keys
  local waves, cursor = shape.threads // target.wave, {}
  local start, step = (group.split * waves + group.wave) * shape.keys, a.splits * (waves * shape.keys)
  local mask_rows = k.map(rows, function(r)
    return a.mask + group:mask_offset(group:locate(layout.rows[r + 1]))
  end)
  local place, ahead = k.variable(start), k.variables(k.repeated(0, rows * across))
  local function of_row(all, r)
    return k.list { table.unpack(all, (r - 1) * across + 1, r * across) }
  end

  function cursor.preview(count, visit)
    k.loop(start, (start + count * step):min(a.length), step, function(first)
      k.when(group:has_mask(), function()
        target.prefetch(mask_rows[1] + first * 2)
      end)
      visit(first)
    end)
  end

  function cursor.start()
    local first = target.uniform(place:get())
    k.when(first:lt(a.length), function()
      ahead:set(mask.load(group, layout, mask_rows, first))
    end)
  end

  function cursor.tile(state)
    local first, all, entries, hides = state[1], { table.unpack(state, 2) }, {}, k.value(false)
    for r = 1, rows do
      entries[r] = of_row(all, r)
    end
    for _, entry in ipairs(all) do
      hides = hides | entry:eq(scores.HIDDEN)
    end
    return { first = first, exists = first:lt(a.length), entries = entries, hides = hides }
  end

  function cursor.next()
    local found = k.variables(k.repeated(0, 1 + rows * across))
    k.repeat_while(function()
      local first, entries, shown = target.uniform(place:get()), ahead:get(), k.value(0)
      for _, entry in ipairs(entries) do
        shown = shown | entry ~ scores.HIDDEN
      end
      found:set(first .. entries)
      place:set(first + step)
      cursor.start()
      return first:lt(a.length) & ~target.any(shown:ne(0))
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
      local tile, following = cursor.tile(state:get()), cursor.next()
      visit(tile, following)
      state:set(state_of(following))
      return following.exists
    end)
  end)
end

return tiles
