-- Axes 2 and 3 of a grid hold at most 65,535 workgroups each. This gives a kernel two axes of any size: where one is
-- too long, their workgroups are numbered through and folded into rows that fit.
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"

local grid = {}

local LONGEST_AXIS = 65535

---Completes a dispatch's grid. Its body then finds its place on the two axes in `a.inner` and `a.outer`.
---@param plan lg.Plan
---@param spec lg.Dispatch its grid is axis 1 alone
---@param inner lg.Expression
---@param outer any
---@return lg.Dispatch
function grid.spread(plan, spec, inner, outer)
  local target, body, count = plan.target, spec.body, inner * outer
  local fits = inner:max(outer):le(LONGEST_AXIS)
  local height = plan.select(fits, outer, count:ceildiv(LONGEST_AXIS))
  local width = count:ceildiv(height)
  spec.grid, spec.ints = { spec.grid[1], width, height }, spec.ints or {}
  spec.ints.grid_width, spec.ints.grid_inner, spec.ints.grid_outer = width, inner, outer
  function spec.body(a)
    local place = { target.workgroup(2), target.workgroup(3) }
    a.inner, a.outer = table.unpack(k.either(a.grid_width:ne(a.grid_inner), function()
      local index = place[1] + place[2] * a.grid_width
      local quotient = index // a.grid_inner
      return list.each(target.uniform, k.list { index - quotient * a.grid_inner, quotient })
    end, place))
    k.when(a.outer:lt(a.grid_outer), function() -- the last row may have workgroups to spare
      body(a)
    end)
  end
  return spec
end

return grid
