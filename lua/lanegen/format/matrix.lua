-- Reads traced floats as a matrix times other values, by following them back through sums and constant factors.
local core = require "lanegen.core"
local value = require "lanegen.format.value"

local LINEAR = { negation = true, ["+"] = true, ["-"] = true, ["*"] = true, ["/"] = true }

---@alias lg.Mixture table<integer, number> how much of each value, by its id

---@class lg.Unmixing
---@field values lg.Value[] at which the search ended
---@field mixtures table<integer, lg.Mixture> of all that it met, by id

---@param x lg.Value
---@return number[]? factors for its first arguments, if it is their sum by those
local function linear_factors(x)
  local op, args = core.inspect(x)
  if core.type(x) ~= "float" or not LINEAR[op] then
    return nil
  end
  local first, second = value.float_constant(args[1]), args[2] and value.float_constant(args[2])
  if op == "*" or op == "/" then
    return second and { op == "*" and second or 1 / second }
  end
  return not (first or second) and (op == "negation" and { -1 } or { 1, op == "+" and 1 or -1 }) or nil
end

---@param self lg.Unmixing
---@param x lg.Value
---@return lg.Mixture
local function mixture_of(self, x)
  local _, args, id = core.inspect(x)
  if not self.mixtures[id] then
    local factors = linear_factors(x)
    local mixture = factors and {} or { [id] = 1 }
    self.values[#self.values + 1] = not factors and x or nil
    for i, factor in ipairs(factors or {}) do
      for source, share in pairs(mixture_of(self, args[i])) do
        mixture[source] = (mixture[source] or 0) + factor * share
      end
    end
    self.mixtures[id] = mixture
  end
  return self.mixtures[id]
end

---@param results lg.Value[]
---@param columns? lg.Value[] the values, if they are known
---@return number[][] rows one for each result
---@return lg.Value[] columns those that were found are in the order in which they were made
return function(results, columns)
  local self, rows = { values = {}, mixtures = {} }, {}
  for i, result in ipairs(results) do
    rows[i] = mixture_of(self, result)
  end
  table.sort(self.values, function(x, y)
    return value.id(x) < value.id(y)
  end)
  columns = columns or self.values
  for i, mixture in ipairs(rows) do
    rows[i] = {}
    for j, column in ipairs(columns) do
      rows[i][j] = mixture[value.id(column)] or 0
    end
  end
  return rows, columns
end
