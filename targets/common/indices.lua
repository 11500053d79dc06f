-- A thread's index in its workgroup, and a workgroup's in the grid.
local k = require "lanegen.kernel"

---@param target table gets `thread` and `workgroup`
---@param thread string the intrinsic's name, without its axis
---@param workgroup string the same
return function(target, thread, workgroup)
  local thread_id = k.pure(thread .. ".x", "i32()")
  local workgroup_ids = {}
  for axis, suffix in ipairs { ".x", ".y", ".z" } do
    workgroup_ids[axis] = k.pure(workgroup .. suffix, "i32()")
  end

  function target.thread()
    return thread_id() & 1023
  end

  function target.workgroup(axis)
    return workgroup_ids[axis]()
  end
end
