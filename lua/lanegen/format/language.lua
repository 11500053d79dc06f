-- A format template's globals: `lg` and its functions, and the field types.
local check = require "lanegen.check"
local codebook = require "lanegen.format.codebook"
local core = require "lanegen.core"
local format = require "lanegen.format"
local guards = require "lanegen.format.guards"
local layout = require "lanegen.format.layout"
local list = require "lanegen.format.list"
local surface = require "lanegen.format.surface"

local lg = { format = format.new, group = format.group, codebook = codebook.new, map = list.map }

---@param condition any
---@param if_true any
---@param if_false any
---@return any
function lg.select(condition, if_true, if_false)
  return list.each(core.apply, "select", condition, if_true, if_false)
end

---Seven bits, and above them an eighth that makes the number of set bits even.
---@param bits any
---@return any
function lg.even_parity(bits)
  return list.each(function(seven)
    local low, high = core.range(seven)
    check.that(not check.strict or low >= 0 and high < 128, "lg.even_parity takes seven bits, and this can be %d",
      low < 0 and low or high)
    return seven | (core.apply("popcount", seven) & 1) << 7
  end, bits)
end

---Negates code `i` where bit `i % 8` of byte `i // 8` of `signs` is set.
---@param codes lg.List
---@param signs any
---@return lg.List
function lg.signed(codes, signs)
  codes, signs = list.of(codes), list.of(signs)
  check.that(#signs == (#codes + 7) // 8, "%d codes need %d bytes of signs, not %d", #codes, (#codes + 7) // 8, #signs)
  return list.map(#codes, function(i)
    local code, bit = codes[i + 1], core.value(signs[i // 8 + 1]):bits(i % 8, 1)
    return core.type(code) == "float" and lg.select(bit:ne(0), -code, code) or core.apply("negate_if", code, bit)
  end)
end

surface.offer(surface.functions, lg)
surface.offer(surface.field_types, layout.types)

local language = {}

---Fresh globals for a template: Lua's own, `lg` and the field types.
---@param more? table<string, any> for `lg`, in a file that is no format's
---@return table
function language.environment(more)
  local functions = {}
  for _, offered in ipairs { lg, more } do
    for name, offer in pairs(offered) do
      functions[name] = offer
    end
  end
  local globals = {}
  globals.lg = setmetatable(functions, {
    __index = function(_, name)
      check.fail("lg has no '%s'; it has %s", tostring(name), table.concat(check.sorted_keys(functions), ", "))
    end,
  })
  for name, guard in pairs(guards.globals) do
    globals[name] = guard
  end
  return setmetatable(globals, {
    __index = function(_, name)
      return layout.types[name] or _ENV[name] or check.fail("'%s' is not defined", tostring(name))
    end,
  })
end

return language
