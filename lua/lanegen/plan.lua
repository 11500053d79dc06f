-- Builds an op's plan: guards, choices and dispatches, with integer expressions of the shapes (docs/runtime.md).
local check = require "lanegen.check"
local core = require "lanegen.core"
local expression = require "lanegen.plan.expression"
local variables = require "lanegen.plan.variables"

---@class lg.Plan
---@field op lg.Op
---@field operands table<string, lg.PlanOperand> by the names that the op gives them
---@field params table<string, lg.Expression>
---@field target lg.Target
---@field format lg.Format nil in the plan of an op's plain types
---@field second? lg.Format
---@field other_op fun(name: string): lg.Op one whose file lies beside this op's, for its formula
---@field stem string
---@field src0 lg.PlanOperand
---@field src1 lg.PlanOperand
---@field src2 lg.PlanOperand
---@field src3 lg.PlanOperand
---@field src4 lg.PlanOperand
---@field addend lg.PlanOperand
---@field dst lg.PlanOperand
---@field scale lg.Expression
---@field max_bias lg.Expression
---@field softcap lg.Expression
---@field epilogue lg.Expression
---@field constant_weights lg.Expression
---@field compute_units lg.Expression the device's, or the target's figure where there is no driver to ask
---@field counters lg.Expression how many the runtime offers (kernels/common/arrival.lua); perhaps none
---@field settings table<string, lg.Setting>
---@field bad_setting? string what is wrong with one of them
---@field knobs table[] the knobs that were read
---@field retired table<string, boolean>
---@field objects { name: string, kernels: table[], choices: table<string, boolean> }[]
---@field script lg.Script
local Plan = { select = expression.select }
Plan.__index = Plan

---One way to run the op.
---@class lg.Choice
---@field plan lg.Plan
---@field name string
---@field reserved any bytes of workspace
---@field dispatched? boolean
local Choice = {}
Choice.__index = Choice

---@param items table[]
---@param name string
---@param new table
---@return table item the one of that name, which is `new` if there was none
local function find_or_add(items, name, new)
  for _, item in ipairs(items) do
    if item.name == name then
      return item
    end
  end
  new.name, items[#items + 1] = name, new
  return new
end

---@param condition any
---@param reason string why the op is unsupported when the condition fails
function Plan:require(condition, reason)
  self.script:write("require", { condition }, reason)
end

---Accepts a knob that a released tuning file may set, and whose kernel is gone. It has no effect.
---@param name string
function Plan:retire(name)
  self.retired[name] = true
end

---An argument that is not compiled in, for a kernel that other dispatches give other numbers.
---@param number integer
---@return lg.Expression
function Plan.at_run_time(number)
  return expression.select(1, number, 0)
end

---@param name string
---@return lg.Choice
function Plan:choice(name)
  self.script:open_scope("choice " .. name)
  return setmetatable({ plan = self, name = name, reserved = 0 }, Choice)
end

---@param condition any
---@param reason string
function Choice:when(condition, reason)
  self.plan.script:write("when", { condition }, reason)
end

---A number that a tuning file may set.
---@param name string
---@param default integer
---@param choices integer[] what a tuner should try
---@return integer
function Choice:knob(name, default, choices)
  local full_name = self.name .. "." .. name
  local setting, value = self.plan.settings[full_name], default
  for _, choice in ipairs(choices) do
    value = setting and setting.value == choice and choice or value
  end
  if setting and setting.value ~= value then
    self.plan.bad_setting = ("%s: %s takes %s, not %d"):format(setting.origin, full_name, table.concat(choices, ", "),
      setting.value)
  end
  find_or_add(self.plan.knobs, full_name, { value = value, choices = choices })
  return value
end

---Reserves a 256-aligned part of the workspace. All parts are reserved before the first dispatch.
---@param bytes any
---@return lg.PlanOperand
function Choice:workspace(bytes)
  check.that(not self.dispatched, "choice %s reserves workspace after a dispatch", self.name)
  local offset = self.reserved
  self.reserved = offset + (bytes + 255) // 256 * 256
  return { buffer = "workspace", offset = offset }
end

---@alias lg.Arguments table<string, lg.Value> a kernel's, by name, and `shared`

---@class lg.Dispatch
---@field name? string tells the kernels of one choice apart; dispatches of one name are one kernel
---@field object? string the variant whose code object holds it, if not the choice's own
---@field in_base? boolean that object is the same for every format, and is built with the op's `base` alone
---@field threads integer
---@field shared? integer bytes of workgroup memory
---@field workgroups? number how many should fit a compute unit at once; a fraction is room for another kernel
---@field grid? any[] like `buffers`, a helper may add it on the way
---@field buffers? table<string, lg.PlanOperand>
---@field ints? table<string, any> a Lua integer is compiled in, as a traced constant
---@field longs? table<string, any>
---@field floats? table<string, any> as bits
---@field body fun(a: lg.Arguments)

---The kernel's 32-bit constants, and a function that declares its parameters.
---@param spec lg.Dispatch
---@return any[] constants
---@return fun(): table<string, lg.Value>
local function signature(spec)
  local constants, readers = {}, {}
  for _, kind in ipairs { "ints", "longs", "floats" } do
    for _, name in ipairs(check.sorted_keys(spec[kind] or {})) do
      local given = spec[kind][name]
      readers[#readers + 1] = { name = name, kind = kind, fixed = math.type(given) and given }
      if not math.type(given) then
        constants[#constants + 1] = kind == "longs" and given & 0xffffffff or given
        constants[#constants + 1] = kind == "longs" and given >> 32 or nil
      end
    end
  end
  return constants, function()
    local arguments, count = {}, 0
    local function parameter(kind)
      count = count + 1
      return core.make("parameter", kind, 1, {}, count - 1)
    end
    for _, name in ipairs(check.sorted_keys(spec.buffers)) do
      arguments[name] = parameter "global"
    end
    for _, reader in ipairs(readers) do
      local argument = reader.fixed and core.value(reader.fixed, reader.kind == "longs" and "long" or "int")
        or parameter "int"
      if reader.kind == "longs" and not reader.fixed then
        argument = core.apply("long", argument) | core.apply("long", parameter "int") << 32
      end
      arguments[reader.name] = reader.kind == "floats" and argument:as_f32() or argument
    end
    arguments.shared = core.make("shared_memory", "shared", 1, {})
    return arguments
  end
end

---@param spec lg.Dispatch
function Choice:dispatch(spec)
  local plan, target, script = self.plan, self.plan.target, self.plan.script
  local stem = spec.in_base and plan.op.base .. "." .. plan.op.name or plan.stem
  local object = find_or_add(stem == plan.stem and plan.objects or {}, stem .. "." .. (spec.object or self.name),
    { kernels = {}, choices = {} })
  object.choices[self.name] = true
  local name = object.name:gsub("%W", "_") .. (spec.name and "_" .. spec.name or "")
  local shared = spec.shared or 0
  check.that(math.type(shared) and shared <= target.max_shared, "kernel %s needs %s bytes of workgroup memory, of %d",
    name, tostring(shared), target.max_shared)
  local constants, declare = signature(spec)
  find_or_add(object.kernels, name, {
    threads = spec.threads,
    calling_convention = target.calling_convention,
    shared_bytes = target.shared_at_launch and -1 or shared,
    attributes = target.attributes(spec.threads, spec.workgroups),
    body = function()
      spec.body(declare())
    end,
  })

  if not self.dispatched and self.reserved ~= 0 then
    script:write("workspace", { self.reserved })
  end
  self.dispatched = true
  local lines = { { "grid", { spec.grid[1], spec.grid[2] or 1, spec.grid[3] or 1 } } }
  for _, buffer in ipairs(check.sorted_keys(spec.buffers)) do
    lines[#lines + 1] = { "buffer " .. spec.buffers[buffer].buffer, { spec.buffers[buffer].offset or 0 } }
  end
  for _, constant in ipairs(constants) do
    lines[#lines + 1] = { "constant", { constant } }
  end
  for _, line in ipairs(lines) do
    script:define(line[2])
  end
  script:write("dispatch " .. object.name .. " " .. name, { spec.threads, target.shared_at_launch and shared or 0 },
    target.overlaps and "overlap" or "ordered")
  for _, line in ipairs(lines) do
    script:write(line[1], line[2])
  end
end

local plan = {}

---@param op lg.Op
---@param target lg.Target
---@param format? lg.Format
---@param second? lg.Format
---@param settings table<string, lg.Setting>
---@return lg.Plan
function plan.new(op, target, format, second, settings)
  local formats = format and format.name .. (second and second.name ~= format.name and "+" .. second.name or "") .. "."
  local self = setmetatable({
    op = op, target = target, format = format, second = second, settings = settings,
    stem = (formats or "") .. op.name, knobs = {}, retired = {}, objects = {}, script = expression.script(),
  }, Plan)
  self.operands, self.params = variables.of(op)
  for buffer in ("src0 src1 src2 src3 src4 src5 src6 src7 src8 src9 src10 src11 addend dst"):gmatch "%S+" do
    rawset(self, buffer, variables.operand(buffer))
  end
  for name in ("scale max_bias softcap epilogue constant_weights counters"):gmatch "%S+" do
    self[name] = expression.variable(name)
  end
  local reported = expression.variable "compute_units"
  self.compute_units = expression.select(reported, reported, target.compute_units)

  self.script:write("lanegen-plan", { 2 })
  self.script:write("op", { op.kind })
  self.script:write(("target %s %s"):format(target.name, target.vendor), { target.wave })
  for i, stated in ipairs { format, second } do
    self.script:write((i == 1 and "format " or "second ") .. stated.name,
      { stated.ggml_type, stated.block_weights, stated.block_bytes, stated.header_bytes })
    if stated.rows > 1 then
      self.script:write("interleaves", { stated.rows })
    end
  end
  return self
end

return plan
