-- What kernel templates and targets write with: control flow, variables, memory and calls. Format templates do not
-- see it, and it is no public interface.
local check = require "lanegen.check"
local core = require "lanegen.core"
local list = require "lanegen.format.list"
local value = require "lanegen.format.value"

local k = {
  LOG2_E = 1 / math.log(2),
  value = core.value,
  type = core.type,
  range = core.range,
  join = core.join,
  deferred = core.deferred,
  map = list.map,
  list = list.of,
  constant = value.constant,
  float_constant = value.float_constant,
  alignment = value.alignment,
  same = value.same,
}

---@param op string
---@return fun(...: any): any
local function operation(op)
  return function(...)
    return list.each(core.apply, op, ...)
  end
end
k.select, k.fma, k.funnel = operation "select", operation "fma", operation "funnel"
k.int, k.long, k.to_f16 = operation "int", operation "long", operation "to_f16"
k.leading_zeros = operation "leading_zeros"
k.below = operation "below" -- unsigned less-than

---@param op string
---@param ... lg.Operand
local function statement(op, ...)
  core.make(op, "void", 1, { ... })
end

---Works on Lua's integers, traced values and plan expressions alike.
---@param x any
---@param step any
---@return any
function k.ceildiv(x, step)
  return (x + (step - 1)) // step
end

---@param x any
---@param step any
---@return any
function k.round_up(x, step)
  return k.ceildiv(x, step) * step
end

---@param item lg.Operand
---@param count integer
---@return lg.List
function k.repeated(item, count)
  return list.map(count, function()
    return item
  end)
end

---@param condition lg.Operand
---@param body fun()
---@param otherwise? fun()
function k.when(condition, body, otherwise)
  otherwise = otherwise or function() end
  check.that(core.type(condition) == "bool", "a condition must be a bool, not a %s", core.type(condition))
  if core.inspect(condition) == "constant" then
    return (value.same(condition, true) and body or otherwise)()
  end
  statement("if", condition)
  body()
  statement "else"
  otherwise()
  statement "end"
end

---@class lg.Variable
---@field cell lg.Value
local Variable = {}
Variable.__index = Variable

---@return lg.Value
function Variable:get()
  local kind, width = core.type(self.cell)
  return core.make("get", kind, width, { self.cell })
end

---@param new lg.Operand
function Variable:set(new)
  local kind, width = core.type(self.cell)
  local new_kind, new_width = core.type(core.value(new, kind))
  check.that(kind == new_kind and width == new_width,
    "a variable of %d %s cannot take %d %s", width, kind, new_width, new_kind)
  statement("set", self.cell, core.value(new, kind))
end

---@param initial lg.Operand
---@return lg.Variable
function k.variable(initial)
  local kind, width = core.type(initial)
  local variable = setmetatable({ cell = core.make("variable", kind, width, {}) }, Variable)
  variable:set(initial)
  return variable
end

---@alias lg.Variables { get: (fun(): lg.List), set: fun(_, values: lg.Operand[]) }

---Several variables that are read and written together, as lists.
---@param initial lg.Operand[]
---@return lg.Variables
function k.variables(initial)
  local variables = list.each(k.variable, list.of(initial))
  return {
    get = function()
      return list.each(Variable.get, variables)
    end,
    set = function(_, values)
      for i, variable in ipairs(variables) do
        variable:set(values[i])
      end
    end,
  }
end

---The values that one of two branches computes.
---@param condition lg.Operand
---@param body fun(): lg.Operand[]
---@param otherwise lg.Operand[]|fun(): lg.Operand[]
---@param like? lg.Operand[] values of the results' types, if `otherwise` is a function
---@return lg.List
function k.either(condition, body, otherwise, like)
  local results = k.variables(like or otherwise --[[@as lg.Operand[] ]])
  k.when(condition, function()
    results:set(body())
  end, like and function()
    results:set(otherwise())
  end)
  return results:get()
end

---Runs `body` until it returns false; at least once.
---@param body fun(): lg.Value
function k.repeat_while(body)
  statement "loop"
  statement("while", body())
  statement "end"
end

---Runs `body` for `from`, `from + step` and so on, below `limit`. The loop is never unrolled.
---@param from lg.Operand
---@param limit lg.Operand
---@param step lg.Operand
---@param body fun(index: lg.Value)
function k.loop(from, limit, step, body)
  local index = k.variable(from)
  k.when(core.value(from):lt(limit), function()
    k.repeat_while(function()
      local current = index:get()
      body(current)
      index:set(current + step)
      return (current + step):lt(limit)
    end)
  end)
end

---Values of one type as a tuple of registers, for an instruction that takes them so.
---@param values lg.Operand[]
---@return lg.Value
function k.vector(values)
  return core.make("vector", core.type(values[1]), #values, values)
end

---@param vector lg.Value
---@return lg.List
function k.elements(vector)
  local kind, width = core.type(vector)
  return list.map(width, function(i)
    return core.make("element", kind, 1, { vector }, i)
  end)
end

local narrow_bytes = { u8 = 1, u16 = 2 }

---@param pointer lg.Value
---@param kind "u8"|"u16"|"int"|"float"
---@param alignment? integer the item's size if left out
---@return lg.Value
function k.load(pointer, kind, alignment)
  local bytes = narrow_bytes[kind]
  return core.make("load", kind == "float" and "float" or "int", 1, { pointer }, alignment or bytes or 4, bytes)
end

---@param pointer lg.Value
---@param item lg.Operand
---@param kind? "u8"|"u16"
function k.store(pointer, item, kind)
  core.make("store", "void", 1, { pointer, item }, narrow_bytes[kind] or 4, narrow_bytes[kind])
end

---Consecutive words, up to 16 bytes an access.
---@param pointer lg.Value
---@param kind "int"|"float"
---@param count integer
---@param alignment integer
---@return lg.List
function k.load_words(pointer, kind, count, alignment)
  return list.map(k.ceildiv(count, 4), function(i)
    local width = math.min(4, count - 4 * i)
    return k.elements(core.make("load", kind, width, { pointer + 16 * i }, math.min(alignment, 16)))
  end)
end

---@param pointer lg.Value
---@param words lg.Operand[] ints or floats
---@param alignment integer
function k.store_words(pointer, words, alignment)
  for first = 1, #words, 4 do
    local chunk = operation "as_int"(list.of { table.unpack(words, first, math.min(first + 3, #words)) })
    core.make("store", "void", 1, { pointer + 4 * (first - 1), k.vector(chunk) }, math.min(alignment, 16))
  end
end

---The address of constant bytes in the code object, aligned and padded to 16.
---@param bytes string
---@return lg.Value
function k.data(bytes)
  return core.make("data", "global", 1, {}, k.round_up(#bytes, 16), 0, core.keep(bytes))
end

---@param acquire boolean
---@param scope string LLVM's name for it
---@param shared_only? boolean it need not order global memory
function k.fence(acquire, scope, shared_only)
  core.make("fence", "void", 1, {}, acquire and 1 or 0, shared_only and 1 or 0, core.keep(scope))
end

---Adds to an int in memory, and gives its value before.
---@param pointer lg.Value
---@param amount lg.Operand
---@param scope string LLVM's name for it
---@return lg.Value
function k.atomic_add(pointer, amount, scope)
  return core.make("atomic_add", "int", 1, { pointer, amount }, 0, 0, core.keep(scope))
end

local result_types = { void = "void", i1 = "bool", i64 = "long", f32 = "float", p1 = "global", p3 = "shared" }

---@param op string
---@return fun(name: string, signature: string, constraints?: string): fun(...: lg.Operand): lg.Value
local function callable(op)
  return function(name, signature, constraints)
    local callee = core.callee(name, signature, constraints)
    local count, element = signature:match "^[vs](%d+)(%w+)%("
    local width = count and count * (element:match "16$" and 2 or 4) // 4 or 1
    local kind = result_types[element or signature:match "^%w+"] or "int"
    return function(...)
      return core.make(op, kind, math.tointeger(width) or 1, { ... }, 0, 0, callee)
    end
  end
end

-- An intrinsic, or with constraints a piece of assembly (see gen/compiler/emit/calls.c). Equal calls of a pure
-- one are merged and unused ones dropped. An effect stays where it stands, as whatever involves other lanes must.
k.pure, k.effect = callable "call", callable "effect"

return k
