-- The mask's entries for the scores that a lane has of a tile. Where those come in pairs of neighbouring keys, an item
-- is a word of two entries, and otherwise one entry.
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local scores = require "kernels.attention.scores"

local mask = { BOTH_HIDDEN = scores.HIDDEN * 0x10001 }

---@param layout lg.ScoreLayout
---@return integer entries in an item
local function width_of(layout)
  return layout.keys[2] == 1 and k.alignment(layout.first_key) >= 2 and 2 or 1
end

---@param layout lg.ScoreLayout
---@return integer count of a lane's items
function mask.items(layout)
  return #layout.rows * #layout.keys // width_of(layout)
end

---Keys past the last are hidden. Without a mask, the others' entries are zero.
---@param group lg.AttentionGroup
---@param layout lg.ScoreLayout
---@param rows lg.List of the mask, for each of the lane's rows
---@param first lg.Value the tile's first key
---@return lg.List items row by row
function mask.load(group, layout, rows, first)
  local length, width, count = group.a.length, width_of(layout), mask.items(layout)
  local mine, items = group.target.afresh(first + layout.first_key), k.variables(k.repeated(0, count))
  local function each(item)
    return k.map(count, function(i)
      return item(rows[i * width // #layout.keys + 1], layout.keys[i * width % #layout.keys + 1])
    end)
  end
  local function one_by_one(entry)
    return each(function(row, distance)
      return k.join(k.map(width, function(i)
        return entry(row, distance + i)
      end), 16)
    end)
  end
  local is_whole = (first + group.shape.keys):le(length) & (width == 1 or group.a.mask_in_words:ne(0))
  k.when(group:has_mask(), function()
    k.when(is_whole, function()
      items:set(each(function(row, distance)
        return k.load(row + mine * 2 + 2 * distance, width == 2 and "int" or "u16")
      end))
    end, function()
      items:set(one_by_one(function(row, distance)
        local entry = k.load(row + (mine + distance):min(length - 1) * 2, "u16")
        return k.select((length - mine):le(distance), scores.HIDDEN, entry)
      end))
    end)
  end, function()
    items:set(one_by_one(function(_, distance)
      return k.select((length - mine):le(distance), scores.HIDDEN, 0)
    end))
  end)
  return items:get()
end

---It waits for the loads.
---@param layout lg.ScoreLayout
---@param items lg.List
---@return lg.List words of two entries each
function mask.pack(layout, items)
  return width_of(layout) == 2 and items or halves.join(items)
end

---@param layout lg.ScoreLayout
---@param words lg.Value[]
---@return lg.List[] entries for each of the lane's rows
function mask.entries(layout, words)
  local rows = {}
  for r = 1, #layout.rows do
    rows[r] = k.map(#layout.keys, function(i)
      return words[((r - 1) * #layout.keys + i) // 2 + 1]:bits(i % 2 * 16, 16)
    end)
  end
  return rows
end

return mask
