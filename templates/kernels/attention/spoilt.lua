-- A weight of zero does not cancel a NaN in a matrix unit. So in a tile that hides some key from some row, values that
-- are not finite become zeros, and the rows that do see their key are marked: their results will be NaN.
local k = require "lanegen.kernel"
local queries = require "kernels.attention.queries"
local scores = require "kernels.attention.scores"

local EXPONENTS = { f16 = 0x7c007c00, bf16 = 0x7f807f80 } -- of a pair
local SIGNS = 0x80008000
local NAN = 0x7fc00000

local spoilt = {}

---@param group lg.AttentionGroup
---@param words lg.Value[] of values
---@return lg.Value condition some value is infinite or NaN
function spoilt.among(group, words)
  local exponents, carries = EXPONENTS[group.shape.value_kind], k.value(0)
  for _, word in ipairs(words) do -- an exponent of all ones carries into its sign's place
    carries = carries | (word & exponents) + (SIGNS - exponents)
  end
  return (carries & SIGNS):ne(0)
end

---Marks the rows that see a key. It is rare, and so may be slow.
---@param group lg.AttentionGroup
---@param key lg.Value
function spoilt.mark(group, key)
  k.loop(0, k.select(key:lt(group.a.length), group.rows, 0), 1, function(row)
    local entry = k.either(group:has_mask(), function()
      return { k.load(queries.note(group, row).mask_row + key * 2, "u16") }
    end, { 0 })[1]
    k.when(entry:ne(scores.HIDDEN), function()
      k.store(group.memory.spoilt + row * 4, 1)
    end)
  end)
end

---A barrier must lie between the marks and this.
---@param group lg.AttentionGroup
---@param row lg.Value
---@param sum lg.Value of the row's weights
---@return lg.Value sum NaN if the row is marked
function spoilt.heed(group, row, sum)
  return k.select(k.load(group.memory.spoilt + row * 4, "int"):eq(0), sum, k.value(NAN):as_f32())
end

return spoilt
