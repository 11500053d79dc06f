-- The mask: which keys of a split any row sees, and a row's entries for a tile.
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"

local mask = { HIDDEN = 0xfc00 } -- minus infinity

local LOADS = 4 -- in flight in each lane of a scan

---@param group lg.AttentionGroup
---@param token lg.Value
---@param head lg.Value
---@return lg.Value row
function mask.row(group, token, head)
  local a = group.a
  return a.mask + (token * a.mask_step1 + head * a.mask_step2 + group.sequence * a.mask_step3)
end

---The rows of the mask that a workgroup needs: one a token, unless heads have their own.
---@param group lg.AttentionGroup
---@return lg.Value count
---@return fun(index: lg.Value): lg.Value row
function mask.rows(group)
  local by_head = group.a.mask_heads:gt(1)
  local first_token, last_token = group:locate(0), group:locate(group.rows - 1)
  return k.select(by_head, group.rows, last_token - first_token + 1):max(1), function(index)
    local token, head = group:locate(index)
    return mask.row(group, k.select(by_head, token, first_token + index), head)
  end
end

---@param group lg.AttentionGroup
---@param first lg.Value
---@param last lg.Value
function mask.prefetch(group, first, last)
  local key = first + group.thread * 32
  k.when(group.a.mask_heads:gt(0) & key:le(last), function()
    group.target.prefetch(mask.row(group, group:locate(0)) + key * 2)
  end)
end

---Narrows a range of keys to the first and last that any row sees. If there is none, the first is past the last.
---@param group lg.AttentionGroup
---@param first lg.Value
---@param last lg.Value
---@return lg.Value first
---@return lg.Value last
function mask.narrow(group, first, last)
  local target, span = group.target, LOADS * group.target.wave
  local range = k.either(group.a.mask_heads:gt(0), function()
    local count, row_at = mask.rows(group)
    local bounds = k.variables { -1 - last, first - 1 } -- the first is negated, so that both are maxima
    local row_bits = 32 - k.leading_zeros(count - 1) -- a wave's task is a row, and above it a span of keys
    k.loop(group.wave, (last - first) // span + 1 << row_bits, group.waves, function(task)
      local row = row_at((task & (1 << row_bits) - 1):min(count - 1))
      local keys = k.map(LOADS, function(i)
        return (first + (task >> row_bits) * span + group.lane + i * target.wave):min(last)
      end)
      local found = bounds:get()
      for i, entry in ipairs(k.map(LOADS, function(i)
        return k.load(row + keys[i + 1] * 2, "u16")
      end)) do
        found = k.select(entry:eq(mask.HIDDEN), found, found:max(k.list { -keys[i], keys[i] }))
      end
      bounds:set(found)
    end)
    local found = reduce.across(target, bounds:get(), target.wave, "max")
    k.store_words(group.memory.bounds + group.wave * 8, found, 8)
    target.shared_barrier()
    found = k.load_words(group.memory.bounds + group.lane % group.waves * 8, "int", 2, 8)
    found = reduce.across(target, found, group.waves, "max")
    return { -found[1], found[2] }
  end, { first, last })
  return target.uniform(range[1]), target.uniform(range[2])
end

return mask
