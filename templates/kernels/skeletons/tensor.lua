-- An operand as a formula sees it: numbers to get and put by index, whatever their type and strides.
--
-- An index is a list of up to four ints, fastest first. Where any of them is a list, it stands for that many elements.
-- If only the column is, a wide kernel takes each four columns to be neighbours and moves them at once.
local blocks = require "kernels.skeletons.blocks"
local check = require "lanegen.check"
local core = require "lanegen.core"
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"
local numbers = require "kernels.skeletons.numbers"

local RUN = numbers.RUN

---@class lg.Tensor
---@field name string
---@field frame lg.Frame
---@field declared lg.OpOperand
---@field types lg.PlainType[] that it may have in this kernel
---@field format? lg.Format instead
---@field ne lg.Value[]
---@field located table<integer, lg.Value> addresses of rows that are held, by their values' numbers
local Tensor = {}
Tensor.__index = Tensor

---@param x any
---@param i integer
---@return any item `i` of a list, which is repeated as often as it takes; anything else as it is
local function item(x, i)
  if list.is(x) then
    return x[(i - 1) % #x + 1]
  end
  return x
end

---@param index any[]
---@return integer? count of the elements, if the index has a list
---@return boolean in_one_row
local function extent(index)
  for dimension = 4, 1, -1 do
    if list.is(index[dimension]) then
      return #index[dimension], dimension == 1
    end
  end
  return nil, false
end

---@return lg.Value bool
function Tensor:present()
  if self.declared.optional then
    return self.frame.a[self.name .. "_type"]:ge(0)
  end
  return k.value(true)
end

---@param dimension integer from 1, as in `ne`
---@param place any
---@return any bool whether that is within the tensor
function Tensor:has(dimension, place)
  return k.below(place, self.ne[dimension])
end

---The index, with each part taken modulo this tensor's size.
---@param index any[]
---@return any[]
function Tensor:wrap(index)
  local wrapped = {}
  for dimension, place in ipairs(index) do
    wrapped[dimension] = select(2, self.frame:divide(place, self.name .. "_ne" .. dimension - 1))
  end
  return wrapped
end

---The same, for a tensor whose rows are as long as the index's.
---@param index any[]
---@return any[]
function Tensor:wrap_rows(index)
  return { index[1], table.unpack(self:wrap(index), 2) }
end

---@param index any[]
---@param i integer
---@return lg.Value address of element `i`'s row
function Tensor:row(index, i)
  local offset = k.long(0)
  for _, dimension in ipairs { 2, 4, 3 } do -- tokens come last, so that a loop over them adds one product
    local place = item(index[dimension] or 0, i)
    if place ~= 0 then
      offset = offset + k.long(place) * self.frame.a[self.name .. "_nb" .. dimension - 1]
    end
  end
  local address = self.frame.a[self.name] + offset
  return self.located[select(3, core.inspect(address))] or address
end

---Before the first access, works a row's address out while the kernel ahead ends.
---@param index any[]
function Tensor:locate(index)
  if not self.frame.has_awaited then
    local address = self:row(index, 1)
    self.located[select(3, core.inspect(address))] = self.frame:hold(address)
  end
end

---@param index any[]
---@param i integer
---@param count integer
---@return lg.Access
function Tensor:access(index, i, count)
  local a, row = self.frame.a, self:row(index, i)
  local variable, constant = core.split_constant(k.value(item(index[1], i)))
  if k.range(variable) < 0 or constant < 0 then -- only a sum that cannot wrap may be widened in parts
    variable, constant = item(index[1], i), 0
  end
  self.frame.runs[self.name] = self.frame.runs[self.name] or count > 1
  return {
    types = self.types, count = count,
    type = function()
      return a[self.name .. "_type"]
    end,
    address = function(bytes)
      local step = count > 1 and bytes or a[self.name .. "_nb0"]
      return row + k.long(variable) * step + k.long(constant) * step
    end,
  }
end

---@param index any[]
---@return lg.Value
function Tensor:block(index)
  local format = self.format --[[@as lg.Format]]
  return self:row(index, 1) + k.long(index[1][1] // format.block_weights) * format.block_bytes
end

---@param index any[]
---@param count integer of the elements
---@param step integer of them in each
---@return lg.Access[] accesses whose rows are worked out here, and not in each of the branches that follow
function Tensor:accesses(index, count, step)
  local accesses = {}
  for first = 1, count, step do
    accesses[#accesses + 1] = self:access(index, first, step)
  end
  return accesses
end

---@param accesses lg.Access[]
---@param conditions? lg.List for each element
---@return lg.List
function Tensor:load(accesses, conditions)
  local load = numbers.are_indices(self.types) and numbers.load_index or numbers.load
  return k.map(#accesses, function(i)
    local access = accesses[i + 1]
    return k.either(conditions == nil or item(conditions, i * access.count + 1), function()
      return load(access)
    end, self:defaults(access.count))
  end)
end

---@param count integer
---@return lg.List values that stand for elements that are not read
function Tensor:defaults(count)
  return k.repeated(numbers.are_indices(self.types) and 0 or (self.declared.default or 0) + 0.0, count)
end

---@param index any[]
---@param condition? any where it fails, nothing is read and the value is the input's default
---@return any values floats, or ints if the tensor holds indices; a list if the index has one
function Tensor:get(index, condition)
  local frame, count, in_one_row = self.frame, extent(index)
  if frame.prefetches_rows ~= nil then
    k.when(frame.prefetches_rows | (count == nil), function()
      self:prefetch(index)
    end)
    return count and self:defaults(count) or self:defaults(1)[1]
  elseif self.format then
    local address = self:block(index)
    frame:await_inputs()
    return blocks.load(self.format, frame.target, address)
  end
  local wide = in_one_row and (frame.kernel.wide or (frame.kernel.wide_tensors or {})[self.name])
    and not numbers.are_indices(self.types)
  local accesses, defaults = self:accesses(index, count or 1, wide and RUN or 1), self:defaults(count or 1)
  local wanted, conditions = self:present(), nil
  if list.is(condition) then
    conditions = condition
  elseif condition ~= nil then
    wanted = wanted & condition
  end
  if self.declared.may_be_dst and count then -- a lane with no column of its own would read what another writes
    wanted = wanted & item(frame.owned, 1)
  end
  frame:await_inputs()
  local values = k.either(wanted, function()
    if not (wide and self.declared.repeats) then
      return self:load(accesses, conditions)
    end
    return k.either(self.ne[1]:eq(1), function()
      return k.repeated(self:load({ self:access({ 0, table.unpack(index, 2) }, 1, 1) })[1], #defaults)
    end, function()
      return self:load(accesses, conditions)
    end, defaults)
  end, defaults)
  return frame:hold(count and values or values[1])
end

---Starts to bring elements into a cache, which needs no wait for the kernels ahead.
---@param index any[]
function Tensor:prefetch(index)
  local prefetch = self.frame.target.prefetch
  if not prefetch then
    return
  end
  k.when(self:present(), function()
    for first = 1, extent(index) or 1, RUN do
      prefetch(self:access(index, first, 1).address(0))
    end
  end)
end

---@param index any[]
---@param values any
---@param condition? any where it fails, nothing is written
function Tensor:put(index, values, condition)
  check.that(self.declared.buffer == "dst" or self.declared.written, "'%s' is an input, and is not written", self.name)
  local frame, count, in_one_row = self.frame, extent(index)
  local step = in_one_row and frame.kernel.wide and RUN or 1
  if frame.is_muted then
    return
  end
  local owned = frame[count and "owned" or "leads"]
  if list.is(condition) then
    owned, condition = owned & condition, nil
  end
  local accesses = self.format and {} or self:accesses(index, count or 1, step)
  frame:await_inputs()
  k.when(self:present() & (condition == nil or condition), function()
    if self.format then
      blocks.store(self.format, self:block(index), values)
    end
    for i, access in ipairs(accesses) do
      local first = (i - 1) * step + 1
      k.when(item(owned, first), function()
        numbers.store(access, k.map(step, function(j)
          return k.value(item(values, first + j))
        end))
      end)
    end
  end)
end

---@param frame lg.Frame
---@param name string
---@param operand lg.PlanOperand
---@return lg.Tensor
return function(frame, name, operand)
  local kernel, declared = frame.kernel, operand.declared
  local self = {
    name = name, frame = frame, declared = declared, format = operand.format, located = {},
    types = kernel.usual_types and { operand.types[1] } or operand.types,
    ne = setmetatable({}, {
      __index = function(_, dimension)
        return frame.a[name .. "_ne" .. dimension - 1]
      end,
    }),
  }
  return setmetatable(self, Tensor)
end
