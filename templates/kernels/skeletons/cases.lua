-- Turns an op's cases and a skeleton's kernels into the choices of a plan.
--
-- A formula may ask for any size, stride or parameter. Its kernel is traced once to see which it does ask for; only
-- those become arguments, and only the tensors that it moves in runs must be aligned for them.
local check = require "lanegen.check"
local core = require "lanegen.core"
local division = require "kernels.common.division"
local expression = require "lanegen.plan.expression"
local new_frame = require "kernels.skeletons.frame"
local numbers = require "kernels.skeletons.numbers"
local types = require "lanegen.op.types"
local variables = require "lanegen.plan.variables"

local cases = {}

---One way in which an op's operands may be, as its `cases` lists them.
---@class lg.Case
---@field name string
---@field when? lg.Expression
---@field operands table<string, lg.PlanOperand> views to use instead of the op's own, or beside them
---@field over any[] the sizes that the index runs over
---@field formula function
---@field multiples any[] a wide kernel needs these to be multiples of four
---@field across? lg.Expression the inputs' neighbours lie along dimension 1
---@field only_wide? boolean its formula pays only where it can move runs
---@field threads? integer of an `element` kernel's workgroups
---@field variant string is the same for cases with one formula, which share their kernels

local keys = {
  name = false, when = false, operands = false, over = false, formula = false, multiples = false, across = false,
  only_wide = false, threads = false,
}

---@class lg.SkeletonKernel
---@field name string
---@field threads integer
---@field shared? integer
---@field wide? boolean a thread's columns come in runs
---@field wide_tensors? table<string, boolean> or only the columns of these do
---@field scans? boolean its time goes to an lg.scan
---@field usual_types? boolean each operand has the first of its types
---@field body fun(frame: lg.Frame)

---A kernel, as one case launches it.
---@class lg.Launch
---@field when? lg.Expression
---@field workgroups any
---@field ints? table<string, any> more arguments
---@field buffers? table<string, lg.PlanOperand>

---@param operand lg.PlanOperand
---@return any bytes of an element
local function element_bytes(operand)
  local bytes = operand.types[1].bytes ---@type any
  for _, plain in ipairs(operand.types) do
    if plain.bytes ~= operand.types[1].bytes then
      bytes = expression.select(operand.type:eq(plain.id), plain.bytes, bytes)
    end
  end
  return bytes
end

---@param plan lg.Plan
---@param in_format? string the operand that is in the plan's format
---@return table<string, lg.PlanOperand>
local function typed_operands(plan, in_format)
  local operands = {}
  for _, declared in ipairs(plan.op.operands) do
    local operand = variables.view(plan.operands[declared.name], { declared = declared, types = declared.types })
    operand.format = declared.name == in_format and plan.format or nil
    operand.block_weights = operand.format and plan.format.block_weights or 1
    operand.block_bytes = operand.format and plan.format.block_bytes or element_bytes(operand)
    operands[declared.name] = operand
  end
  return operands
end

---An op that only moves numbers between tensors of one type keeps their bits: to its kernel they are f32 or i16.
---@param op lg.Op
---@param operands table<string, lg.PlanOperand>
local function keep_bits(op, operands)
  local unconverted = operands[op.inputs[1].name].type:eq(operands.dst.type)
  for name, operand in pairs(operands) do
    if not numbers.are_indices(operand.types) then
      local raw = expression.select(expression.of(element_bytes(operand)):eq(4), types.f32.id, types.i16.id)
      local plains, lacks_halves = { table.unpack(operand.types) }, false
      for _, plain in ipairs(plains) do
        lacks_halves = (lacks_halves or plain.bytes == 2) and plain ~= types.i16
      end
      plains[#plains + 1] = lacks_halves and types.i16 or nil
      local seen_as = expression.select(unconverted, raw, operand.type)
      operands[name] = variables.view(operand, { type = seen_as, types = plains })
    end
  end
end

---@param plan lg.Plan
---@param default_over string the operand whose shape the index runs over, unless the op says otherwise
---@param in_format? string
---@return lg.Case[]
function cases.of(plan, default_over, in_format)
  local op, variants, all = plan.op, {}, {}
  local declared = typed_operands(plan, in_format)
  for i, stated in ipairs(op.cases and op.cases(declared, plan.params) or { {} }) do
    check.options(stated, "a case", keys)
    local operands, formula = {}, stated.formula or op.formula
    for _, given in ipairs { declared, stated.operands } do
      for name, operand in pairs(given) do
        operands[name] = operand
      end
    end
    if op.moves and not in_format then
      keep_bits(op, operands)
    end
    local name = (in_format and in_format .. "_" or "") .. (stated.name and stated.name .. "_" or "")
    variants[formula] = variants[formula] or name
    all[i] = {
      name = name, when = stated.when, operands = operands, formula = formula, variant = variants[formula],
      over = stated.over or op.over and op.over(operands) or operands[default_over].ne,
      multiples = stated.multiples or {}, across = stated.across, only_wide = stated.only_wide,
      threads = stated.threads,
    }
  end
  return all
end

---@alias lg.Facts table<string, { kind: "buffers"|"ints"|"longs"|"floats", value: any }>

---@param plan lg.Plan
---@param case lg.Case
---@param launch lg.Launch
---@return lg.Facts facts all that could be an argument
local function facts_of(plan, case, launch)
  local facts = {}
  local function add(kind, name, value)
    facts[name] = { kind = kind, value = kind == "buffers" and value or expression.of(value) }
    if kind == "ints" then
      facts[name .. "_inverse"] = { kind = "longs", value = division.inverse(value) }
    end
  end
  for name, operand in pairs(case.operands) do
    add("buffers", name, operand)
    add("ints", name .. "_type", operand.type)
    for i = 1, 4 do
      add("ints", name .. "_ne" .. i - 1, operand.ne[i])
      add("longs", name .. "_nb" .. i - 1, operand.nb[i])
    end
  end
  for i = 1, 4 do
    add("ints", "ne" .. i - 1, case.over[i] or 1)
  end
  for _, param in ipairs(plan.op.params) do
    add(param.type == "f32" and "floats" or "ints", "param_" .. param.name, plan.params[param.name])
  end
  for _, kind in ipairs { "ints", "buffers" } do
    for name, value in pairs(launch[kind] or {}) do
      add(kind, name, value)
    end
  end
  return facts
end

local traced_types = { buffers = "global", ints = "int", longs = "long", floats = "float" }

---@class lg.Needs
---@field arguments table<string, lg.Value>
---@field runs table<string, boolean>

---@param plan lg.Plan
---@param case lg.Case
---@param kernel lg.SkeletonKernel
---@param facts lg.Facts
---@return lg.Needs
local function rehearse(plan, case, kernel, facts)
  local arguments = {}
  local frame = new_frame(plan, case, kernel, setmetatable({}, {
    __index = function(_, name)
      if name == "shared" then
        return core.make("shared_memory", "shared", 1, {})
      end
      check.that(facts[name], "%s has no %s", plan.op.name, (name:gsub("^param_", "parameter ")))
      local kind = traced_types[facts[name].kind]
      arguments[name] = arguments[name] or core.make("input", kind, 1, {}, -1 << 31, 0x7fffffff)
      return arguments[name]
    end,
  }))
  local stand_in = { name = "", threads = kernel.threads, calling_convention = 0, shared_bytes = 0, attributes = {} }
  core.trace(stand_in, function()
    kernel.body(frame)
  end)
  return { arguments = arguments, runs = frame.runs }
end

---@param operand lg.PlanOperand
---@return lg.Expression
local function lies_in_runs(operand)
  local bytes, ne0 = expression.of(element_bytes(operand)), expression.of(operand.ne0)
  local starts = expression.of(operand.align) | operand.nb1 | operand.nb2 | operand.nb3
  local fits = bytes:eq(operand.nb0) & (starts % (bytes * numbers.RUN) | ne0 % numbers.RUN):eq(0)
  fits = operand.declared.repeats and fits | ne0:eq(1) or fits
  return operand.declared.optional and fits | operand.absent or fits
end

---@param choice lg.Choice
---@param case lg.Case
---@param kernel lg.SkeletonKernel
---@param needs lg.Needs
local function state_conditions(choice, case, kernel, needs)
  for _, name in ipairs(check.sorted_keys(case.operands)) do
    local operand = case.operands[name]
    if needs.arguments[name] and kernel.usual_types and not operand.format and #operand.types > 1 then
      choice:when(operand.absent | operand.type:eq(operand.types[1].id), name .. " is not " .. operand.types[1].name)
    end
    if needs.runs[name] then
      choice:when(lies_in_runs(operand), name .. " does not lie in aligned runs of four")
    end
  end
  for _, size in ipairs(kernel.wide and { case.over[1], table.unpack(case.multiples) } or {}) do
    choice:when((expression.of(size) % numbers.RUN):eq(0), "a size is not a multiple of four")
  end
end

---@type table<lg.Plan, table<string, lg.Needs>>
local rehearsed = setmetatable({}, { __mode = "k" })

---Adds a dispatch to a choice, with the conditions of its kernel.
---@param choice lg.Choice
---@param case lg.Case
---@param kernel lg.SkeletonKernel
---@param launch lg.Launch
function cases.dispatch(choice, case, kernel, launch)
  local plan, name = choice.plan, case.variant .. kernel.name
  local facts = facts_of(plan, case, launch)
  rehearsed[plan] = rehearsed[plan] or {}
  local needs = rehearsed[plan][name] or rehearse(plan, case, kernel, facts)
  rehearsed[plan][name] = needs
  state_conditions(choice, case, kernel, needs)
  local spec = {
    name = name, object = "kernels", threads = kernel.threads, shared = kernel.shared, grid = { launch.workgroups },
    buffers = {}, ints = {}, longs = {}, floats = {},
    body = function(a)
      kernel.body(new_frame(plan, case, kernel, a))
    end,
  }
  for argument in pairs(needs.arguments) do
    spec[facts[argument].kind][argument] = facts[argument].value
  end
  choice:dispatch(spec)
end

---Starts a choice for a case.
---@param plan lg.Plan
---@param case lg.Case
---@param name string
---@param threads any in all
---@return lg.Choice
function cases.choice(plan, case, name, threads)
  local choice = plan:choice(case.name .. name)
  if case.when ~= nil then
    choice:when(case.when, "its operands fit none of the op's cases")
  end
  choice:when(expression.of(threads):lt(1 << 31) & expression.of(case.over[1]):lt(1 << 31), "it has too many values")
  return choice
end

return cases
