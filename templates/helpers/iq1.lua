-- The IQ1 family: eight weights are one grid entry of -1, 0 and 1, all shifted up or down by an eighth.
local iq1 = {}

---The entries' weights in eighths, which makes them integers.
---@param grid table
---@param entries lg.List
---@param down any a bit for all entries, or a list with one for each
---@return lg.List
function iq1.eighths(grid, entries, down)
  local shifts = 1 - 2 * down + 0 * entries
  return lg.map(#entries, function(j)
    return 8 * grid[entries[j + 1]] + shifts[j + 1]
  end)
end

---Thirty-two weights whose scale and direction are one nibble: three bits, and one above them.
---@param block table
---@param i lg.Value
---@param grid table
---@param entries lg.List
---@param nibble lg.Value
---@return lg.Group
function iq1.group(block, i, grid, entries, nibble)
  local codes = iq1.eighths(grid, entries, nibble:bits(3, 1))
  return lg.group { at = 32 * i, codes = codes, scale = block.d * (2 * nibble:bits(0, 3) + 1) / 8 }
end

return iq1
