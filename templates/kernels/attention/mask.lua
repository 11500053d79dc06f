-- The mask's entries for the scores that a lane has of a tile.
local k = require "lanegen.kernel"
local scores = require "kernels.attention.scores"

local mask = {}

---Keys past the last are hidden. Without a mask, the others' entries are zero.
---@param group lg.AttentionGroup
---@param layout lg.ScoreLayout
---@param rows lg.List of the mask, for some of the lane's rows
---@param first lg.Value the tile's first key
---@return lg.List entries row by row
function mask.load(group, layout, rows, first)
  local length, across = group.a.length, #layout.keys
  local mine = group.target.afresh(first + layout.first_key)
  local function each(entry)
    return k.map(#rows * across, function(i)
      return entry(rows[i // across + 1], layout.keys[i % across + 1])
    end)
  end
  local entries = k.variables(k.repeated(0, #rows * across))
  k.when((first + group.shape.keys):gt(length), function()
    k.when(group:has_mask(), function()
      entries:set(each(function(row, distance)
        return k.load(row + (mine + distance):min(length - 1) * 2, "u16")
      end))
    end)
    entries:set(k.select(each(function(_, distance)
      return (length - mine):le(distance)
    end), scores.HIDDEN, entries:get()))
  end, function()
    k.when(group:has_mask(), function()
      entries:set(each(function(row, distance)
        return k.load(row + mine * 2 + 2 * distance, "u16")
      end))
    end)
  end)
  return entries:get()
end

return mask
