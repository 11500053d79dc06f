-- Lists of traced values. Operators and methods work on each element, so that one line decodes many weights.
local check = require "lanegen.check"

---@class lg.List
---@field [integer] any
---@field [string] fun(self: lg.List, ...: any): lg.List the methods of a value
---@operator add(any): lg.List
---@operator sub(any): lg.List
---@operator mul(any): lg.List
---@operator div(any): lg.List
---@operator idiv(any): lg.List
---@operator mod(any): lg.List
---@operator band(any): lg.List
---@operator bor(any): lg.List
---@operator bxor(any): lg.List
---@operator shl(any): lg.List
---@operator shr(any): lg.List
---@operator concat(any): lg.List
local List = {}

local list = {}

---@param value any
---@return boolean
function list.is(value)
  return getmetatable(value) == List
end

---The results of `make(0)` to `make(count - 1)`. Results that are lists are joined end to end.
---@param count integer
---@param make fun(index: integer): any
---@return lg.List
function list.map(count, make)
  check.that(type(make) == "function", "a list is made by a function, not by a %s", type(make))
  local result = {}
  for i = 0, check.integer(count, "a list's length", 0, 65536) - 1 do
    local item = make(i)
    check.that(item ~= nil, "the function gave nothing for item %d of the list", i)
    if list.is(item) then
      table.move(item, 1, #item, #result + 1, result)
    else
      result[#result + 1] = item
    end
  end
  return setmetatable(result, List)
end

---A list as it is, a Lua array as a list, and anything else as a list of one.
---@param value any
---@return lg.List
function list.of(value)
  local items = type(value) == "table" and not getmetatable(value) and value or { value }
  return list.is(value) and value or list.map(#items, function(i)
    return items[i + 1]
  end)
end

---Calls `operation` once, or once an element if any argument is a list.
---@param operation fun(...: any): any
---@param ... any
---@return any
function list.each(operation, ...)
  local args, count = table.pack(...), nil
  for i = 1, args.n do
    if list.is(args[i]) then
      check.that(not count or count == #args[i], "lists of %d and %d values do not pair up", count or 0, #args[i])
      count = #args[i]
    end
  end
  if not count then
    return operation(...)
  end
  return list.map(count, function(element)
    local picked = {}
    for i = 1, args.n do
      picked[i] = list.is(args[i]) and args[i][element + 1] or args[i]
    end
    return operation(table.unpack(picked, 1, args.n))
  end)
end

---Gives lists the operators and methods of their elements.
---@param operators table<string, function>
---@param methods table<string, function>
function list.inherit(operators, methods)
  for name, operator in pairs(operators) do
    List[name] = operator
  end
  List.__index = function(self, name)
    if check.strict and not methods[name] and name ~= #self + 1 then -- ipairs asks for one more
      check.fail(type(name) == "string" and "a list has no method '%s'"
        or "a list cannot be indexed by %s: it takes a Lua integer from 1 to %d", tostring(name), #self)
    end
    return methods[name] and function(...)
      return list.each(methods[name], ...)
    end
  end
end

---@param first any
---@param second any
---@return lg.List
function List.__concat(first, second)
  return list.of { first, second }
end

return list
