-- What a skeleton's kernel knows while it is traced: its arguments, its tensors, and the op's parameters.
local division = require "kernels.common.division"
local k = require "lanegen.kernel"
local language = require "lanegen.op.language"
local list = require "lanegen.format.list"
local new_tensor = require "kernels.skeletons.tensor"

local PREFETCHED_STEPS = 8 -- of a scan, which together take about as long as a read from memory

---@class lg.Frame
---@field a table<string, lg.Value> the kernel's arguments; cases.lua lists their names
---@field target lg.Target
---@field op lg.Op
---@field kernel lg.SkeletonKernel
---@field formula function
---@field tensors table<string, lg.Tensor>
---@field params table<string, lg.Value>
---@field runs table<string, boolean> the tensors of which four neighbours were moved at once
---@field owned any for each of the thread's columns, whether it is the thread's to write
---@field leads any whether the thread writes what its row has only one of
---@field row? lg.Row
---@field has_awaited? boolean
---@field prefetches_rows? lg.Value while this is there, reads only prefetch; those of lists only where it holds
---@field is_muted? boolean this pass over a row writes nothing
local Frame = {}
Frame.__index = Frame

---A short op's time is mostly that of its indices, so their divisors come with inverses.
---@param dividend any below 2^31
---@param name string of the argument to divide by
---@return any quotient
---@return any remainder
function Frame:divide(dividend, name)
  local quotient = division.quotient(dividend, self.a[name .. "_inverse"])
  return quotient, dividend - quotient * self.a[name]
end

---Splits a number into its digits, lowest first.
---@param number lg.Value
---@param ... string the arguments that are the bases
---@return any[] digits and, last, what is left
function Frame:digits(number, ...)
  local digits = {}
  for i, name in ipairs { ... } do
    number, digits[i] = self:divide(number, name)
  end
  table.insert(digits, number)
  return digits
end

---Comes before the first access, and no sooner: the indices are worked out while the kernel ahead ends.
function Frame:await_inputs()
  if not self.has_awaited then
    self.target.await_inputs()
  end
  self.has_awaited = true
end

---Keeps the compiler from moving the work that gives these values down to their first use.
---@param values any
---@return any
function Frame:hold(values)
  return self.target.hold and list.each(self.target.hold, values) or values
end

---@param steps lg.Value
function Frame:start_scan(steps)
  if self.kernel.scans then -- the next kernel's workgroups would take the room that a long scan's need to spread out
    k.when(steps:le(PREFETCHED_STEPS), self.target.release_next)
  end
  self:await_inputs()
end

---Brings what a later step of a scan will fetch into a cache. Many workgroups read the same rows, and if all asked for
---them they would queue at one part of the cache, so they take turns.
---@param fetch fun(step: lg.Value)
---@param step lg.Value
---@param steps lg.Value
function Frame:prefetch(fetch, step, steps)
  if self.target.prefetch and self.kernel.scans then
    k.when((step + PREFETCHED_STEPS):lt(steps), function()
      self.prefetches_rows = ((step + self.target.workgroup(1)) % PREFETCHED_STEPS):eq(0)
      fetch(step + PREFETCHED_STEPS)
      self.prefetches_rows = nil
    end)
  end
end

---Runs the formula: its arguments are the inputs' values at `at`, the parameters, `at`, and the tensors.
---@param at any[]
---@return any
function Frame:evaluate(at)
  local arguments, reads = {}, {}
  for _, input in ipairs(self.op.inputs) do
    if not (input.indexed or input.written) then
      local tensor = self.tensors[input.name]
      table.insert(reads, { tensor = tensor, index = input.repeats and tensor:wrap(at) or at })
    end
  end
  for _, read in ipairs(reads) do
    read.tensor:locate(read.index)
  end
  for i, read in ipairs(reads) do
    arguments[i] = read.tensor:get(read.index)
  end
  table.move({ self.params, at, self.tensors }, 1, 3, #arguments + 1, arguments)
  return language.trace(self, table.unpack(arguments))
end

---@param plan lg.Plan
---@param case lg.Case
---@param kernel lg.SkeletonKernel
---@param a table<string, lg.Value>
---@return lg.Frame
return function(plan, case, kernel, a)
  local self = setmetatable({
    a = a, target = plan.target, op = plan.op, kernel = kernel, formula = case.formula,
    tensors = {}, runs = {}, owned = true, leads = true,
    params = setmetatable({}, {
      __index = function(_, name)
        return a["param_" .. name]
      end,
    }),
  }, Frame)
  for name, operand in pairs(case.operands) do
    self.tensors[name] = new_tensor(self, name, operand)
  end
  return self
end
