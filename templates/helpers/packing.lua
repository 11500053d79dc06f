-- Ways of packing codes that several of ggml's formats share.
local packing = {}

---Sixteen bytes hold 32 weights, the first sixteen in their low halves.
---@param qs lg.Array
---@param first any the first byte
---@return lg.List
function packing.nibbles(qs, first)
  local bytes = qs:slice(first, 16)
  return bytes:bits(0, 4) .. bytes:bits(4, 4)
end

---Thirty-two bytes hold 128 weights, a run of 32 in each pair of bits. Lane `i` takes eight of those bytes, and so
---eight weights of each run.
---@param qs lg.Array
---@param i lg.Value
---@param group fun(at: lg.Value, codes: lg.List, run: integer): lg.Group
---@return lg.List
function packing.bit_pairs(qs, i, group)
  local bytes = qs:slice(8 * i, 8)
  return lg.map(4, function(run)
    return group(128 * (i // 4) + 32 * run + 8 * (i % 4), bytes:bits(2 * run, 2), run)
  end)
end

---Q4_K and Q5_K: 32 bytes hold 64 weights, and twelve bytes hold a 6-bit scale and minimum for each 32.
---@param block table
---@param i lg.Value
---@param high_bits fun(b: lg.Value): any what to add to the low four bits of sub-block `b`
---@return lg.List
function packing.k_nibbles(block, i, high_bits)
  local bytes, words = block.qs:slice(16 * i, 16), block.scales:packed(32)
  local scales = lg.select((i // 4):ne(0), words[2] & 0x0f0f0f0f | words[0] >> 2 & 0x30303030, words[0] & 0x3f3f3f3f)
  local minimums = lg.select((i // 4):ne(0), words[2] >> 4 & 0x0f0f0f0f | words[1] >> 2 & 0x30303030,
    words[1] & 0x3f3f3f3f)
  return lg.map(2, function(half)
    local b = 2 * (i // 2) + half
    return lg.group {
      at = 32 * b + 16 * (i % 2),
      codes = bytes:bits(4 * half, 4) + high_bits(b),
      scale = block.d * scales:bits(8 * (b % 4), 8),
      bias = -block.dmin * minimums:bits(8 * (b % 4), 8),
    }
  end)
end

return packing
