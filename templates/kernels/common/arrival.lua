-- Lets the last of several workgroups finish what they all contributed to, so that it needs no launch of its own. None
-- waits for another. The counters are the runtime's: each is zero before a launch, and is left so.
local k = require "lanegen.kernel"

local arrival = { COUNTERS = { buffer = "counters" } }

---@param counter lg.Value
---@param last lg.Value
---@param target lg.Target
---@return lg.Value arrivals before this one
local function count_arrival(counter, last, target)
  k.fence(false, target.device_scope)
  local before = k.atomic_add(counter, 1, target.device_scope)
  k.when(before:eq(last), function()
    k.fence(true, target.device_scope)
    k.atomic_add(counter, -1 - last, target.device_scope)
  end)
  return before
end

---Every thread of the workgroup calls it, after the stores that the last one is to see.
---@param target lg.Target
---@param counter lg.Value one of `plan.counters` ints in `arrival.COUNTERS`
---@param count lg.Value of the workgroups that share it
---@param flag lg.Value an int of workgroup memory
---@param body fun() runs in all threads of the last workgroup
function arrival.when_last(target, counter, count, flag, body)
  target.barrier()
  k.when(target.thread():eq(0), function()
    k.store(flag, (target.count_arrival or count_arrival)(counter, count - 1, target))
  end)
  target.barrier()
  k.when(target.uniform(k.load(flag, "int")):eq(count - 1), body)
end

return arrival
