-- Lays out a kernel's workgroup memory from the names and sizes of its parts.
local k = require "lanegen.kernel"

local WIDEST_ACCESS = 16 -- bytes

---@class lg.MemoryPart
---@field [1] string its name
---@field [2] integer its bytes
---@field alignment? integer if it needs more than the widest access does

---@class lg.MemoryLayout
---@field bytes integer
---@field offsets table<string, integer>
local Layout = {}
Layout.__index = Layout

---@param shared lg.Value
---@return table<string, lg.Value> pointers to the parts
function Layout:at(shared)
  return setmetatable({}, {
    __index = function(_, name)
      return shared + self.offsets[name]
    end,
  })
end

---@param parts lg.MemoryPart[] in the order in which they lie
---@return lg.MemoryLayout
return function(parts)
  local offsets, bytes = {}, 0
  for _, part in ipairs(parts) do
    offsets[part[1]] = k.round_up(bytes, part.alignment or WIDEST_ACCESS)
    bytes = offsets[part[1]] + part[2]
  end
  return setmetatable({ offsets = offsets, bytes = k.round_up(bytes, WIDEST_ACCESS) }, Layout)
end
