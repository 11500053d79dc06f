-- A ring of stages for K or for V, into which the threads copy tiles ahead of their use.
local k = require "lanegen.kernel"
local spoilt = require "kernels.attention.spoilt"

---@class lg.TileRing
---@field stream lg.Stream
---@field memory lg.Value
local Ring = {}
Ring.__index = Ring

---@param stream lg.Stream
---@param memory lg.Value
---@return lg.TileRing
function Ring.new(stream, memory)
  return setmetatable({ stream = stream, memory = memory }, Ring)
end

---@param slot lg.Operand
---@return lg.Value stage
function Ring:stage(slot)
  return self.memory + slot * (self.stream.group.shape.keys * self.stream.padded_size * 2)
end

---@param slot lg.Operand
---@param share lg.ChunkShare
---@return lg.Value place
function Ring:place(slot, share)
  local group, line = self.stream.group, share.line + share.further
  return self:stage(slot) + group.target.tile_matrix.chunk_offset(line, share.chunk, group.shape.keys)
end

---@param slot lg.Operand
---@param tile lg.Tile
function Ring:start_copies(slot, tile)
  k.when(tile.exists, function()
    local group, address = self.stream.group:afresh(), self.stream:tile(tile.first)
    for turn = 0, self.stream:turns(group.shape.keys) - 1 do
      local share = self.stream:share(group.thread, group.shape.keys, turn)
      group.target.copies.start(self:place(slot, share), address(share.line, share.further, share.chunk))
    end
  end)
end

---Checks the values that this thread has copied.
---@param slot lg.Value
---@param tile lg.Tile
function Ring:drop_spoilt(slot, tile)
  k.when(tile.is_mixed, function()
    local group = self.stream.group:afresh()
    local turns = self.stream:turns(group.shape.keys)
    local function load(turn)
      local share = self.stream:share(group.thread, group.shape.keys, turn)
      return k.load_words(self:place(slot, share), "int", 4, 16), share
    end
    k.when(spoilt.among(group, k.map(turns, load)), function()
      k.loop(0, turns, 1, function(turn)
        local words, share = load(turn)
        k.when(spoilt.among(group, words), function()
          k.store_words(self:place(slot, share), k.repeated(0, 4), 16)
          spoilt.mark(group, tile.first + share.line + share.further)
        end)
      end)
    end)
  end)
end

return Ring
