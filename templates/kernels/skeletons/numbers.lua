-- Loads and stores numbers of the plain types. A kernel may learn an operand's type only when it runs.
local k = require "lanegen.kernel"
local layout = require "lanegen.format.layout"
local list = require "lanegen.format.list"
local types = require "lanegen.op.types"

local numbers = {}

---Neighbours that one wide access covers.
numbers.RUN = 4

---@param name string
---@return fun(x: lg.List): lg.List
local function method(name)
  return function(x)
    return x[name](x)
  end
end

-- Between a type's bits and floats. An i16 is only ever moved, so a float merely carries its bits.
local conversions = {
  f32 = { read = method "as_f32", write = method "as_int" },
  f16 = { read = method "as_f16", write = k.to_f16 },
  bf16 = { read = method "as_bf16", write = function(x)
    return list.each(layout.float_bits.bf16, x)
  end },
  i16 = { read = method "as_f32", write = method "as_int" },
  i32 = { read = method "float", write = method "int" },
}

---@class lg.Access
---@field types lg.PlainType[] that the operand may have here
---@field type fun(): lg.Value which of them it has, as ggml's id
---@field address fun(bytes: integer): lg.Value of the first number
---@field count integer 1, or a run, which is aligned to its size

---Calls `use` with the operand's type, in a branch for each that it may have.
---@param access lg.Access
---@param use fun(plain: lg.PlainType): lg.List
---@param like lg.Operand[] values of the results' types
---@param first? integer
---@return lg.List
local function by_type(access, use, like, first)
  first = first or 1
  local plain = access.types[first]
  if first == #access.types then
    return use(plain)
  end
  return k.either(access.type():eq(plain.id), function()
    return use(plain)
  end, function()
    return by_type(access, use, like, first + 1)
  end, like)
end

---@param access lg.Access
---@param plain lg.PlainType
---@return lg.List bits of each number
local function load_bits(access, plain)
  local pointer, bytes = access.address(plain.bytes), access.count * plain.bytes
  if bytes == 2 then
    return k.list(k.load(pointer, "u16"))
  end
  local words = k.load_words(pointer, "int", bytes // 4, bytes)
  return plain.bytes == 2 and words:fields(16, 2) or words
end

---@param access lg.Access
---@return lg.List floats
function numbers.load(access)
  return by_type(access, function(plain)
    return conversions[plain.name].read(load_bits(access, plain))
  end, k.repeated(0.0, access.count))
end

---@param access lg.Access of one number
---@return lg.List int negative if it does not fit one
function numbers.load_index(access)
  return by_type(access, function(plain)
    local words = load_bits(access, plain)
    return plain.bytes == 8 and k.list(k.select(words[2]:eq(0), words[1], -1)) or words
  end, { 0 })
end

---@param access lg.Access
---@param values lg.List
function numbers.store(access, values)
  by_type(access, function(plain)
    local pointer, bits = access.address(plain.bytes), conversions[plain.name].write(values)
    if plain.bytes == 4 then
      k.store_words(pointer, bits, 4 * #bits)
    elseif #bits == 1 then
      k.store(pointer, bits[1], "u16")
    else
      k.store_words(pointer, { k.join({ bits[1], bits[2] }, 16), k.join({ bits[3], bits[4] }, 16) }, 8)
    end
    return k.list {}
  end, {})
end

---@param plains lg.PlainType[]
---@return boolean
function numbers.are_indices(plains)
  for _, plain in ipairs(plains) do
    if plain ~= types.i32 and plain ~= types.i64 then
      return false
    end
  end
  return #plains > 0
end

return numbers
