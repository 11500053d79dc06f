-- Checks of what templates pass in. The host adds the template's file and line to each message.
local check = {}

---True while a template loads. Each lane is then traced with its index as a constant, and every range is checked.
check.strict = false

---@param message string
---@param ... any
function check.fail(message, ...)
  error(message:format(...), 0)
end

---@param condition any
---@param message string
---@param ... any
function check.that(condition, message, ...)
  if not condition then
    check.fail(message, ...)
  end
end

---@param t table<string, any>
---@return string[]
function check.sorted_keys(t)
  local keys = {}
  for key in pairs(t) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---@param value any
---@param what string
---@param low integer
---@param high integer
---@return integer
function check.integer(value, what, low, high)
  local fits = math.type(value) == "integer" and value >= low and value <= high
  check.that(fits, "%s must be a Lua integer from %d to %d, not %s", what, low, high, tostring(value))
  return value
end

---Fails unless `options` is a table whose keys are all in `known`. A key that is true there must be present.
---@param options any
---@param what string
---@param known table<string|integer, boolean>
function check.options(options, what, known)
  check.that(type(options) == "table", "%s takes a table, not %s", what, type(options))
  local names = {}
  for name in pairs(known) do
    names[#names + 1] = type(name) == "string" and name or nil
  end
  for key in pairs(options) do
    check.that(known[key] ~= nil, "%s has no key '%s'; it has %s", what, tostring(key), table.concat(names, ", "))
  end
  for name, required in pairs(known) do
    check.that(not required or options[name] ~= nil, math.type(name) and "%s needs an item %d" or "%s needs '%s'",
      what, name)
  end
end

return check
