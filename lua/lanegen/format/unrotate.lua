-- Finds a rotation that a template spells out in its lane function, where it could have said `rotate`. The weights are
-- followed back through sums and constant factors. If that ends at as many values as there are weights, and the map is
-- orthogonal, products take those values and rotate the activations. Any other map could magnify their rounding.
local core = require "lanegen.core"
local list = require "lanegen.format.list"
local new_rotation = require "lanegen.format.rotation"
local value = require "lanegen.format.value"

local TOLERANCE = 1e-4 -- of orthogonality, since constants are floats
local LEAST_SHARING = 4 -- values that have a factor, for it to be their scale
local LINEAR = { negation = true, ["+"] = true, ["-"] = true, ["*"] = true, ["/"] = true }

---@alias lg.Mixture table<integer, number> how much of each value, by its id

---@class lg.Unmixing
---@field values lg.Value[] at which the search ended
---@field mixtures table<integer, lg.Mixture> of all that it met, by id

---@param x lg.Value
---@return integer
local function id_of(x)
  return (select(3, core.inspect(x)))
end

---@param x? lg.Value a float
---@return number? number if it is a constant
local function number_in(x)
  local bits = x and value.constant(x:as_int())
  return bits and (string.unpack("f", string.pack("i4", bits)))
end

---@param x lg.Value
---@return number[]? factors for its first arguments, if it is their sum by those
local function linear_factors(x)
  local op, args = core.inspect(x)
  if core.type(x) ~= "float" or not LINEAR[op] then
    return nil
  end
  local first, second = number_in(args[1]), number_in(args[2])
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

---@param self lg.Unmixing
---@param rows lg.Mixture[]
---@return boolean rotates they are orthogonal and equally long, and do more than reorder the values
local function is_rotation(self, rows)
  local function dot(x, y)
    local sum = 0
    for _, source in ipairs(self.values) do
      sum = sum + (x[id_of(source)] or 0) * (y[id_of(source)] or 0)
    end
    return sum
  end
  local mixes = false
  for _, row in ipairs(rows) do
    mixes = mixes or next(row, (next(row))) ~= nil
  end
  if not mixes or #self.values ~= #rows then
    return false
  end
  local length = dot(rows[1], rows[1])
  for i, row in ipairs(rows) do
    for j = i, #rows do
      local is_near = math.abs(dot(row, rows[j]) / length - (i == j and 1 or 0)) < TOLERANCE -- never of a NaN
      if not is_near then
        return false
      end
    end
  end
  return true
end

---Values that share a factor become a group, with that as its scale.
---@param values lg.Value[]
---@param scale lg.Value of them all
---@param where? string
---@return lg.Group[] groups
---@return lg.Value[] values in the groups' order
local function regroup(values, scale, where)
  local uses, groups, by_factor = {}, {}, {}
  local function factors(x)
    local op, args = core.inspect(x)
    return op == "*" and args or {}
  end
  for _, x in ipairs(values) do
    for _, factor in ipairs(factors(x)) do
      uses[id_of(factor)] = (uses[id_of(factor)] or 0) + 1
    end
  end
  for _, x in ipairs(values) do
    local code, own = x, core.value(1.0)
    for i, factor in ipairs(factors(x)) do
      if uses[id_of(factor)] >= LEAST_SHARING then
        code, own = factors(x)[3 - i], factor
      end
    end
    local group = by_factor[id_of(own)]
    if not group then
      group = { codes = list.of {}, values = list.of {}, scale = scale * own, where = where }
      groups[#groups + 1], by_factor[id_of(own)] = group, group
    end
    group.codes, group.values = group.codes .. code, group.values .. x
  end
  local ordered = list.of {}
  for _, group in ipairs(groups) do
    group.at, ordered = core.value(#ordered), ordered .. group.values
  end
  return groups, ordered
end

---@param groups lg.Group[] of a lane that has a whole block
---@return lg.Rotation? rotation
---@return lg.Group[]? groups of the values before it
return function(groups)
  local self, codes, rows = { values = {}, mixtures = {} }, {}, {}
  for _, group in ipairs(groups) do
    if group.bias or not value.same(group.scale, groups[1].scale) then
      return nil
    end
    table.move(group.codes, 1, #group.codes, value.constant(group.at) + 1, codes)
  end
  for i, code in ipairs(codes) do
    rows[i] = mixture_of(self, code)
  end
  if not is_rotation(self, rows) then
    return nil
  end
  table.sort(self.values, function(x, y) -- as the template made them, which is how they lie in the block, as a rule
    return id_of(x) < id_of(y)
  end)
  local unrotated, values = regroup(self.values, groups[1].scale, groups[1].where)
  return new_rotation(function(inputs)
    return core.substitute(codes, values, inputs)
  end, #codes), unrotated
end
