-- Finds a rotation that a template spells out in its lane function, where it could have said `rotate`. The weights are
-- followed back through sums and constant factors. If that ends at as many values as there are weights, and the map is
-- orthogonal, products take those values and rotate the activations. Any other map could magnify their rounding.
local core = require "lanegen.core"
local list = require "lanegen.format.list"
local matrix = require "lanegen.format.matrix"
local new_rotation = require "lanegen.format.rotation"
local value = require "lanegen.format.value"

local TOLERANCE = 1e-4 -- of orthogonality, since constants are floats
local LEAST_SHARING = 4 -- values that have a factor, for it to be their scale

---@param x number[]
---@param y number[]
---@return number
local function dot(x, y)
  local sum = 0
  for i in ipairs(x) do
    sum = sum + x[i] * y[i]
  end
  return sum
end

---@param rows number[][]
---@return boolean rotates they are orthogonal and equally long, and do more than reorder the values
local function is_rotation(rows)
  local length, used = dot(rows[1], rows[1]), 0
  for i, row in ipairs(rows) do
    for j = 1, #rows do
      local is_near = math.abs(dot(row, rows[j]) / length - (i == j and 1 or 0)) < TOLERANCE -- never of a NaN
      if not is_near or #row ~= #rows then
        return false
      end
      used = used + (row[j] ~= 0 and 1 or 0)
    end
  end
  return used > #rows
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
      uses[value.id(factor)] = (uses[value.id(factor)] or 0) + 1
    end
  end
  for _, x in ipairs(values) do
    local code, own = x, core.value(1.0)
    for i, factor in ipairs(factors(x)) do
      if uses[value.id(factor)] >= LEAST_SHARING then
        code, own = factors(x)[3 - i], factor
      end
    end
    local group = by_factor[value.id(own)]
    if not group then
      group = { codes = list.of {}, values = list.of {}, scale = scale * own, where = where }
      groups[#groups + 1], by_factor[value.id(own)] = group, group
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
  local codes = {}
  for _, group in ipairs(groups) do
    if group.bias or core.type(group.codes[1]) ~= "float" or not value.same(group.scale, groups[1].scale) then
      return nil
    end
    table.move(group.codes, 1, #group.codes, value.constant(group.at) + 1, codes)
  end
  local rows, found = matrix(codes)
  if not is_rotation(rows) then
    return nil
  end
  local unrotated, values = regroup(found, groups[1].scale, groups[1].where)
  return new_rotation(function(inputs)
    return core.substitute(codes, values, inputs)
  end, #codes), unrotated
end
