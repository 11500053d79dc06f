-- Writes an op's declaration as the text that the runtime checks each use against (docs/runtime.md).
local check = require "lanegen.check"
local expression = require "lanegen.plan.expression"
local pattern = require "lanegen.op.pattern"
local types = require "lanegen.op.types"
local variables = require "lanegen.plan.variables"

local signature = {}

---What an op's `rules` state. In a reason, each # stands for the next of up to two numbers.
---@class lg.Rules
---@field expect fun(condition: any, reason: string, ...: any) without which the op makes no sense
---@field require fun(condition: any, reason: string, ...: any) without which it makes sense, but is not supported
---@field shape fun(operand: lg.PlanOperand, sizes: any[]) if the operand is there; sizes left out are 1
---@field broadcast fun(operand: lg.PlanOperand, sizes: any[]) the same, but any of its sizes may be 1 instead
---@field multiple fun(count: any, what: string, part: any, of_what: string)
---@field part fun(condition: any, op: string, operands: table<string, lg.PlanOperand>, epilogue?: integer)
---one of the other ops that, in turn, come to the same

---@param script lg.Script
---@return lg.Rules
local function rules_for(script)
  local rule = {}
  for _, keyword in ipairs { "expect", "require" } do
    rule[keyword] = function(condition, reason, first, second)
      script:write(keyword, { condition, first or 0, second or 0 }, reason)
    end
  end

  for _, keyword in ipairs { "shape", "broadcast" } do
    rule[keyword] = function(operand, sizes)
      script:write(keyword .. " " .. operand.buffer, { sizes[1], sizes[2] or 1, sizes[3] or 1, sizes[4] or 1 })
    end
  end

  function rule.multiple(count, what, part, of_what)
    script:write("multiple", { count, part }, ("%s (#) is not a multiple of %s (#)"):format(what, of_what))
  end

  function rule.part(condition, name, operands, epilogue)
    local words = {}
    for _, buffer in ipairs(check.sorted_keys(operands)) do
      words[#words + 1] = buffer .. " " .. operands[buffer].buffer
    end
    script:write("part " .. name, { condition, epilogue or 0 }, table.concat(words, " "))
  end
  return rule
end

---@param operand lg.OpOperand
---@return string
local function operand_line(operand)
  local words = { "operand", operand.buffer, operand.name }
  for _, plain in ipairs(operand.types) do
    words[#words + 1] = plain.name
  end
  words[#words + 1] = operand.format
  for _, trait in ipairs { "optional", "may_be_empty", "may_be_dst", "partial", "unordered", "written", "fused" } do
    words[#words + 1] = operand[trait] and trait or nil
  end
  return table.concat(words, " ")
end

---@param op lg.Op
---@return integer mask of the words of ggml's op_params that hold nothing unknown
local function known_words(op)
  local mask = op.ggml:find " " and 1 or 0
  for _, param in ipairs(op.params) do
    mask = param.fused and mask or mask | 1 << param.word
  end
  for _, word in ipairs(op.ignores) do
    mask = mask | 1 << word
  end
  return mask
end

---@param rule lg.Rules
---@param operand lg.PlanOperand
---@param model lg.PlanOperand
local function require_same_type(rule, operand, model)
  rule.require(operand.absent | operand.type:eq(model.type),
    ("%s has ggml type #, and %s has #"):format(operand.buffer, model.buffer), operand.type, model.type)
end

---@param op lg.Op
---@param script lg.Script
local function write_rules(op, script)
  local rule, t, p = rules_for(script), variables.of(op)
  for _, input in ipairs(op.inputs) do
    if input.like then
      rule.shape(t[input.name], t[input.like].ne)
      require_same_type(rule, t[input.name], t[input.like])
    end
  end
  -- The result's shape comes before the other rules, since they may speak of it.
  if op.shape or op.result.like then
    rule.shape(t.dst, op.shape and op.shape(t, p) or t[op.result.like].ne)
  end
  if op.result.like then
    require_same_type(rule, t.dst, t[op.result.like])
  end
  for _, input in ipairs(op.inputs) do
    for i = 1, input.repeats and 4 or 0 do
      rule.multiple(t.dst.ne[i], "dst.ne" .. i - 1, t[input.name].ne[i], ("%s.ne%d"):format(input.buffer, i - 1))
    end
  end
  if op.rules then
    op.rules(rule, t, p)
  end
end

---@param op lg.Op
---@return string
function signature.of(op)
  local script = expression.script()
  script:write("op " .. op.name, { op.kind }, ("%s %g"):format(op.family or "none", op.max_nmse))
  if op.ggml then
    script:write("ggml", { known_words(op) }, op.ggml)
  end
  if op.commutes then
    script:write("commutes", {})
  end
  if op.formats then
    script:write("formats", {}, op.formats)
  end
  if op.base then
    script:write("base", {}, op.base)
  end
  for _, operand in ipairs(op.operands) do
    script:write(operand_line(operand), {})
  end
  for _, param in ipairs(op.params) do
    script:write(("param %s %s"):format(param.name, param.type), { param.word })
  end
  write_rules(op, script)
  for _, test in ipairs(op.tests) do
    script:write("trial", {}, test)
  end
  if op.bench then
    script:write("bench", {}, op.bench)
  end
  script:write("end", {})
  return script:text() .. pattern.all_of(op)
end

---@return string text that comes before the first op
function signature.head()
  local script = expression.script()
  script:write("lanegen-signatures", { 1 })
  for _, name in ipairs(types.names) do
    script:write("type " .. name, { types[name].id, types[name].weights, types[name].bytes, types[name].alignment })
  end
  return script:text()
end

return signature
