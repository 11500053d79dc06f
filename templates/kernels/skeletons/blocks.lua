-- Reads and writes one whole block of a format.
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.kernel.decoder"

local blocks = {}

---@param format lg.Format
---@param target lg.Target
---@param address lg.Value
---@return lg.List weights in order
function blocks.load(format, target, address)
  local decoder = new_decoder(format, target, { weights = format.block_weights, use = "floats" })
  local raw, weights = decoder:fetch { row = address, unit = 0, part = 0 }, {}
  for _, group in ipairs(decoder:decode(raw, 0, decoder:global_tables(), 0).groups) do
    for slot, weight in ipairs(decoder.floats(group)) do
      weights[k.constant(group.at) + group.order[slot] + 1] = weight
    end
  end
  return k.list(weights)
end

---@param format lg.Format
---@param address lg.Value
---@param weights lg.List
function blocks.store(format, address, weights)
  local bytes, step = format:encoded(weights), math.min(format.alignment, 4)
  for first = 0, #bytes - 1, step do
    k.store(address + first, k.join({ table.unpack(bytes, first + 1, first + step) }, 8), ({ "u8", "u16" })[step])
  end
end

return blocks
