-- An op's operands and parameters as expressions, which is how its rules and its plan know them.
local expression = require "lanegen.plan.expression"

local variables = {}

---@class lg.PlanOperand
---@field buffer string
---@field offset? any bytes from the buffer's start
---@field ne? any[] ne0 to ne3, as a list
---@field nb? any[]
---@field absent? lg.Expression
---@field [string] any ne0 to ne3, nb0 to nb3, type and align, as expressions

-- lg_op has fields of these names. Any other parameter goes by its place.
local fields = { scale = true, max_bias = true, softcap = true }

---@param operand table
---@return lg.PlanOperand
local function with_lists(operand)
  operand.ne = { operand.ne0, operand.ne1, operand.ne2, operand.ne3 }
  operand.nb = { operand.nb0, operand.nb1, operand.nb2, operand.nb3 }
  return operand
end

---@param buffer string
---@return lg.PlanOperand
function variables.operand(buffer)
  local operand = { buffer = buffer } ---@type table<string, any>
  for fact in ("ne0 ne1 ne2 ne3 nb0 nb1 nb2 nb3 type align"):gmatch "%S+" do
    operand[fact] = expression.variable(buffer .. "." .. fact)
  end
  operand.absent = operand.type:lt(0)
  return with_lists(operand)
end

---The same memory with other sizes or strides, or from another start.
---@param operand lg.PlanOperand
---@param changes table<string, any> of ne0 to ne3 or the list ne, the same of nb, type and offset
---@return lg.PlanOperand
function variables.view(operand, changes)
  local view = {}
  for _, facts in ipairs { operand, changes } do
    for fact, value in pairs(facts) do
      view[fact] = value
    end
  end
  for _, fact in ipairs { "ne", "nb" } do
    for i = 1, 4 do
      local name = fact .. i - 1
      view[name] = expression.of(changes[fact] and (changes[fact][i] or fact == "ne" and 1 or 0) or view[name])
    end
  end
  if changes.offset then
    local start = operand.align | changes.offset
    view.offset, view.align = (operand.offset or 0) + changes.offset, start & 0 - start
  end
  return with_lists(view)
end

---@param op lg.Op
---@return table<string, lg.PlanOperand> operands by name; the result is `dst`
---@return table<string, lg.Expression> params a float's as its bits
function variables.of(op)
  local operands, params = {}, {}
  for _, operand in ipairs(op.operands) do
    operands[operand.name] = variables.operand(operand.buffer)
  end
  for _, param in ipairs(op.params) do
    params[param.name] = expression.variable(fields[param.name] and param.name or "param" .. param.word)
  end
  return operands, params
end

return variables
