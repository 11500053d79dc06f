-- The 64-bit integer expressions of a plan, which the runtime evaluates for each launch, and the text that holds them.
local check = require "lanegen.check"
local guards = require "lanegen.format.guards"

---A condition is 0 or 1; join conditions with & and |.
---@class lg.Expression
---@field op? string
---@field args? any[]
---@field name? string
---@field min fun(self: lg.Expression, other: any): lg.Expression
---@field max fun(self: lg.Expression, other: any): lg.Expression
---@field eq fun(self: lg.Expression, other: any): lg.Expression
---@field ne fun(self: lg.Expression, other: any): lg.Expression
---@field lt fun(self: lg.Expression, other: any): lg.Expression
---@field le fun(self: lg.Expression, other: any): lg.Expression
---@field ceildiv fun(self: lg.Expression, other: any): lg.Expression
---@operator add(any): lg.Expression
---@operator sub(any): lg.Expression
---@operator mul(any): lg.Expression
---@operator idiv(any): lg.Expression
---@operator mod(any): lg.Expression
---@operator band(any): lg.Expression
---@operator bor(any): lg.Expression
---@operator shl(any): lg.Expression
---@operator shr(any): lg.Expression
local Expression = {}
Expression.__index = Expression

local neutral = { add = 0, sub = 0, mul = 1, div = 1, ceildiv = 1 }

---@param op string
---@return fun(...: any): lg.Expression
local function operation(op)
  return function(...)
    local args = { ... }
    if neutral[op] and args[2] == neutral[op] then
      return args[1]
    end
    return setmetatable({ op = op, args = args }, Expression)
  end
end

for name, op in ("add add sub sub mul mul idiv div mod mod band and bor or shl shl shr shr"):gmatch "(%S+) (%S+)" do
  Expression["__" .. name] = operation(op)
end
-- Lua would take any expression for true, so a condition that is about to be tested is stopped by its guard.
local conditions = { eq = true, ne = true, lt = true, le = true, ["and"] = true, ["or"] = true }
local either = Expression.__bor
function Expression.__bor(x, y)
  if not guards.is(y) then
    return either(x, y)
  end
  check.that(not (y.tests and conditions[x.op]), "a plan's condition is not known until the op is launched, so Lua "
    .. "cannot test it: use a select, or a choice's `when`")
  return x
end
for op in ("min max eq ne lt le ceildiv"):gmatch "%S+" do
  Expression[op] = operation(op)
end

---@param other any
---@return lg.Expression
function Expression:gt(other)
  return Expression.lt(other, self)
end

---@param other any
---@return lg.Expression
function Expression:ge(other)
  return Expression.le(other, self)
end

local expression = { select = operation "select" }

---@param name string
---@return lg.Expression
function expression.variable(name)
  return setmetatable({ name = name }, Expression)
end

---An integer as an expression, which has methods, and which a dispatch passes on and does not compile in.
---@param value lg.Expression|integer
---@return lg.Expression
function expression.of(value)
  return math.type(value) and expression.variable(tostring(value)) or value --[[@as lg.Expression]]
end

---A plan's text. Each expression is defined once in the scope that first needs it.
---@class lg.Script
---@field lines string[]
---@field names table<string|lg.Expression, string> of what is defined, by its text and by itself
---@field outer? table<string|lg.Expression, string>
---@field count integer
local Script = {}
Script.__index = Script

---@param values any[]
---@return string words that stand for the values
function Script:define(values)
  local words = {}
  for i, item in ipairs(values) do
    check.that(math.type(item) == "integer" or getmetatable(item) == Expression,
      "a plan holds integers and expressions, not %s", tostring(item))
    if math.type(item) or item.name then
      words[i] = math.type(item) and tostring(item) or item.name
    elseif self.names[item] then
      words[i] = self.names[item]
    else
      local text = item.op .. " " .. self:define(item.args)
      if not self.names[text] then
        self.count = self.count + 1
        self.names[text] = "t" .. self.count
        table.insert(self.lines, ("let t%d %s"):format(self.count, text))
      end
      words[i], self.names[item] = self.names[text], self.names[text]
    end
  end
  return table.concat(words, " ")
end

---@param keyword string
---@param values any[]
---@param rest? string
function Script:write(keyword, values, rest)
  local words = #values > 0 and " " .. self:define(values) or ""
  table.insert(self.lines, keyword .. words .. (rest and " " .. rest or ""))
end

---Starts a choice: what the one before it defined is forgotten.
---@param line string
function Script:open_scope(line)
  self.outer = self.outer or self.names
  self.names = setmetatable({}, { __index = self.outer })
  table.insert(self.lines, line)
end

---@return string
function Script:text()
  return table.concat(self.lines, "\n") .. "\n"
end

---@return lg.Script
function expression.script()
  return setmetatable({ lines = {}, names = {}, count = 0 }, Script)
end

return expression
