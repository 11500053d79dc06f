-- An op file's globals: `lg` with the functions that formulas and rules are written in (docs/adding-an-op.md).
local check = require "lanegen.check"
local expression = require "lanegen.plan.expression"
local format_language = require "lanegen.format.language"
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"
local new_maths = require "lanegen.op.maths"
local op = require "lanegen.op"
local types = require "lanegen.op.types"
local variables = require "lanegen.plan.variables"

local language = {}

---What a skeleton that works by row adds to its frame.
---@class lg.Row
---@field reduce fun(values: lg.List, how: lg.Reduction, factors?: lg.List): lg.Value
---@field rank? fun(values: lg.List): lg.List
---@field count fun(values: lg.List): lg.Value of the values in the whole row

---The kernel whose formula is being traced.
---@type lg.Frame
local frame

---@param traced lg.Frame
---@param ... any the formula's arguments
---@return any
function language.trace(traced, ...)
  frame = traced
  return traced.formula(...)
end

---@return lg.Row
local function row()
  check.that(frame and frame.row, "only a `row` or a `scan` formula can reduce a row")
  return frame.row
end

local lg = { op = op.new, choose = expression.select, view = variables.view }

---@param name string of a plain type
---@return integer id ggml's, as an operand's `type` has it
function lg.type_id(name)
  check.that(name ~= "names" and types[name], "there is no type '%s'; there are %s", tostring(name),
    table.concat(types.names, ", "))
  return types[name].id
end

---@param values lg.List
---@return lg.Value
function lg.sum(values)
  return row().reduce(values, "sum")
end

---@param values lg.List
---@return lg.Value
function lg.max(values)
  return row().reduce(values, "max")
end

---@param x lg.List
---@param y lg.List
---@return lg.Value
function lg.dot(x, y)
  return row().reduce(x, "sum", y)
end

---@param values lg.List
---@return lg.Value
function lg.mean(values)
  local share = 1 / row().count(values) -- this need not wait for the sum
  return lg.sum(values) * share
end

---Each value's place in the row's ascending order. Of equal values the earlier comes first, and NaN comes last.
---@param values lg.List
---@return lg.List
function lg.rank(values)
  check.that(row().rank, "lg.rank needs the `ranked` skeleton")
  return row().rank(values)
end

---Views of the tensors that lie one after another, with no gaps, in a result that holds several.
---@param whole lg.PlanOperand
---@param ... { [1]: string, [2]: any[] } a name and four sizes
---@return table<string, lg.PlanOperand>
function lg.parts(whole, ...)
  local parts, offset = {}, 0
  for _, part in ipairs { ... } do
    local nb = { whole.nb0 }
    for i, size in ipairs(part[2]) do
      nb[i + 1] = nb[i] * size
    end
    parts[part[1]], offset = variables.view(whole, { ne = part[2], nb = nb, offset = offset }), offset + nb[5]
  end
  return parts
end

---Variables for some values and lists, which keep their shapes.
---@param items any[]
---@return { get: (fun(): ...), set: fun(...) }
local function keep(items)
  local cells = {}
  for i, item in ipairs(items) do
    cells[i] = k.variables(list.of(item))
  end
  return {
    get = function()
      local values = {}
      for i, cell in ipairs(cells) do
        values[i] = list.is(items[i]) and cell:get() or cell:get()[1]
      end
      return table.unpack(values)
    end,
    set = function(...)
      for i, cell in ipairs(cells) do
        cell:set(list.of((select(i, ...))))
      end
    end,
  }
end

---A branch, for work that is seldom needed: what `change` gives if the condition holds, or else the other arguments.
---@param condition lg.Value
---@param change fun(): ...
---@param ... any values and lists
---@return any ...
function lg.where(condition, change, ...)
  local results = keep { ... }
  local has_awaited = frame.has_awaited
  k.when(condition, function()
    results.set(change())
  end)
  frame.has_awaited = has_awaited
  return results.get()
end

---@param values any
---@return any values computed here, and not where they are first used
function lg.hold(values)
  return frame:hold(values)
end

---Takes a state through `count` steps. What `fetch` gives for a step is read during the one before it.
---@param initial any
---@param count lg.Value at least 1
---@param fetch fun(index: lg.Value): ...
---@param step fun(state: any, index: lg.Value, ...): any
---@return any state
function lg.scan(initial, count, fetch, step)
  ---@param index lg.Value
  ---@return ...
  local function fetch_within(index)
    frame:prefetch(fetch, index, count)
    return fetch(index:min(count - 1))
  end
  frame:start_scan(count)
  -- Two steps a turn, so that what is fetched is never copied between registers.
  local state, even = keep { initial }, keep { fetch(k.value(0)) }
  k.loop(0, count, 2, function(index)
    local odd = { fetch_within(index + 1) }
    state.set(step(state.get(), index, even.get()))
    k.when((index + 1):lt(count), function()
      even.set(fetch_within(index + 2))
      state.set(step(state.get(), index + 1, table.unpack(odd)))
    end)
  end)
  return state.get()
end

---@param target? lg.Target without one, an op can be declared but no formula run
---@return table
function language.environment(target)
  local functions = new_maths(target)
  for name, offered in pairs(lg) do
    functions[name] = offered
  end
  return format_language.environment(functions)
end

return language
