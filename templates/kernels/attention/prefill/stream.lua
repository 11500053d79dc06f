-- The rows of one head of K or V, as 16-bit floats in global memory, and which of a tile's chunks each thread brings.
-- Eight neighbouring lanes take a panel of one key, which is a whole line of the caches.
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"

local CHUNK, LANES = cache.CHUNK, 8
local PANEL = CHUNK * LANES

---@class lg.Stream
---@field group lg.AttentionGroup
---@field name "k"|"v"
---@field size lg.Value
---@field padded_size integer
---@field threads integer that bring it
local Stream = {}
Stream.__index = Stream

---@param group lg.AttentionGroup
---@param threads integer
---@return lg.Stream keys
---@return lg.Stream values
function Stream.open(group, threads)
  local function open(name, size, padded_size)
    local stream = { group = group, name = name, size = size, padded_size = padded_size, threads = threads }
    return setmetatable(stream, Stream)
  end
  return open("k", group.a.key_size, group.shape.key_size), open("v", group.a.value_size, group.shape.value_size)
end

---@param lines integer keys in a tile, or pairs of them
---@return integer turns that a thread needs
function Stream:turns(lines)
  return k.ceildiv(lines * self.padded_size // CHUNK, self.threads)
end

---A thread's chunk in one turn.
---@class lg.ChunkShare
---@field line lg.Value in its first turn
---@field further lg.Operand lines in this turn
---@field chunk lg.Value
---@field exists lg.Value

---@param thread lg.Value
---@param lines integer
---@param turn lg.Operand
---@return lg.ChunkShare
function Stream:share(thread, lines, turn)
  local across, octet = self.threads // LANES, thread % self.threads // LANES
  local passes = k.ceildiv(lines, across) -- over a panel's lines
  local panel = turn // passes * k.ceildiv(across, lines) + octet // lines
  return {
    line = octet % lines, further = turn % passes * across, chunk = panel * LANES + thread % LANES,
    exists = panel:lt(self.padded_size // PANEL),
  }
end

---Keys past the last repeat it, and so do chunks past the head's end.
---@param first lg.Value a tile's first key
---@return fun(key: lg.Value, further: lg.Operand, chunk: lg.Value): lg.Value address in key `key + further`
function Stream:tile(first)
  local start, offset = self.group:tile(self.name, first)
  return function(key, further, chunk)
    return start + self.group.target.pin(offset(key, further, (chunk * 16):min(2 * self.size - 1 & -16)))
  end
end

return Stream
