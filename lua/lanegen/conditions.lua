-- To Lua a traced value is always true, and never equals a number. No metamethod sees either test, so the host passes
-- what a template tests through these guards (gen/script/source.c), which give back any value but a traced one.
local check = require "lanegen.check"
local list = require "lanegen.list"

local conditions = {}

local Guard = {}

---@param x any
---@return boolean
function conditions.is_guard(x)
  return getmetatable(x) == Guard
end

---@param x any
---@param y any
---@return any value whichever of the two is not the guard
function conditions.pass(x, y)
  if conditions.is_guard(x) then
    x, y = y, x
  end
  local first = list.is(x) and rawget(x, 1) or x
  if type(first) == "userdata" and (not y.only or tostring(first) == y.only) then
    check.fail("a traced value is not known until the kernel runs, so Lua cannot test it: %s", y.advice)
  end
  return x
end
Guard.__bor, Guard.__pow = conditions.pass, conditions.pass

---By the names under which the host looks for them among a template's globals.
conditions.guards = {
  ["=="] = setmetatable({ advice = "use x:eq(y) or x:ne(y), with lg.select" }, Guard),
  ["if"] = setmetatable({ advice = "use lg.select, and & | ~ on bools; or test x ~= nil" }, Guard),
  ["or"] = setmetatable({ advice = "join bools with |", only = "a traced bool" }, Guard),
}

return conditions
