-- The types that an operand may have without a format's template. Ids and sizes are ggml's.

---@class lg.PlainType
---@field name string
---@field id integer
---@field bytes integer of a block
---@field weights integer in a block
---@field alignment integer

---@type table<string, lg.PlainType>|{ names: string[] }
local types = { names = {} }

---@param name string
---@param id integer
---@param bytes integer
---@param weights? integer
---@param alignment? integer
local function define(name, id, bytes, weights, alignment)
  types[name] = { name = name, id = id, bytes = bytes, weights = weights or 1, alignment = alignment or bytes }
  table.insert(types.names, name)
end

define("f32", 0, 4)
define("f16", 1, 2)
define("bf16", 30, 2)
define("i16", 25, 2)
define("i32", 26, 4)
define("i64", 27, 8)
-- Activations that ggml has already quantized.
define("q8_0", 8, 34, 32, 2)
define("q8_1", 9, 36, 32, 4)
define("q8_k", 15, 292, 256, 4)

return types
