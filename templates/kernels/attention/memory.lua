-- The main kernel's workgroup memory. Lines are padded, which spreads them over the banks.
local k = require "lanegen.kernel"

---@param target lg.Target
---@param shape lg.AttentionShape
---@return integer bytes
---@return fun(shared: lg.Value): table<string, any>
return function(target, shape)
  local memory = {
    key_pitch = 2 * shape.key_size + 16, value_pitch = 2 * shape.value_size + 16,
    product_pitch = 4 * shape.keys + 16, weight_pitch = 2 * shape.keys + 16,
    result_pitch = 4 * shape.value_size + 16,
  }
  local offsets, bytes = {}, 0
  for _, part in ipairs {
    { "bounds", 8 * shape.threads // target.wave }, -- of the keys that each wave found visible
    { "seen", 4 * shape.keys }, -- for each key of a tile: the tile's first key, if any row sees it
    { "spoilt", 4 * shape.keys }, -- the same, if its values are not finite
    { "factors", 4 * shape.rows }, -- for each row's sums of values
    { "owners", 8 * shape.rows }, -- each row's token and head, which would hold two registers until the end
    { "products", shape.rows * memory.product_pitch },
    { "weights", shape.rows * memory.weight_pitch },
    { "queries", shape.rows * memory.key_pitch },
    { "tile", shape.keys * memory.key_pitch },
  } do
    offsets[#offsets + 1], bytes = { part[1], bytes }, k.round_up(bytes + part[2], 16)
  end
  return bytes, function(shared)
    for _, part in ipairs(offsets) do
      memory[part[1]] = shared + part[2]
    end
    memory.results = memory.queries -- and the tile, once both are done with
    return memory
  end
end
