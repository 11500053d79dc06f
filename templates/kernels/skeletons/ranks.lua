-- Sorting by rank: a thread keeps its own key, and counts those that come before it. Of equal keys the earlier comes
-- first, so the ranks are all different whatever the keys are.
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"

local ranks = {}

local LAST_NUMBER = 0x7f800000 -- infinity

---A key that comes after that of any float.
ranks.PADDING = LAST_NUMBER + 2

---@param x lg.Value a float
---@return lg.Value key an int in the same order; NaN comes last
function ranks.key(x)
  local magnitude = x:as_int() & 0x7fffffff
  return k.select(magnitude:gt(LAST_NUMBER), LAST_NUMBER + 1, k.select(x:lt(0), -magnitude, magnitude))
end

---@class lg.Runs sorted runs of keys that are merged into one
---@field count integer
---@field own lg.Value the one that holds the key
---@field longest integer a power of two
---@field key fun(run: lg.Value, place: lg.Value): lg.Value PADDING past a run's end

---@param key lg.Value
---@param runs lg.Runs
---@return lg.Value count of the keys of the other runs that come before it
function ranks.among(key, runs)
  local others = k.map(runs.count - 1, function(i)
    return (runs.own + i + 1) % runs.count
  end)
  local bounds, counts = key + k.int(others:lt(runs.own)), k.repeated(k.value(0), #others)
  ---@param step integer
  local function advance(step)
    local keys = k.map(#others, function(i)
      return runs.key(others[i + 1], counts[i + 1] + (step - 1))
    end)
    counts = k.select(keys:lt(bounds), counts + step, counts)
  end
  for bit = math.floor(math.log(runs.longest, 2) + 0.5) - 1, 0, -1 do
    advance(1 << bit)
  end
  advance(1)
  return reduce.fold(counts, "sum")
end

local FIRST_RUN, WAYS = 16, 4

---@param threads integer
---@return integer bytes of workgroup memory that `in_workgroup` needs
function ranks.shared_bytes(threads)
  return 2 * 4 * threads
end

---The rank of each thread's key among those of the workgroup.
---@param target lg.Target
---@param shared lg.Value
---@param key lg.Value
---@param threads integer a power of two
---@return lg.Value
function ranks.in_workgroup(target, shared, key, threads)
  local thread, memory, spare = target.thread(), shared, shared + 4 * threads
  k.store(memory + 4 * thread, key)
  target.shared_barrier()
  local neighbours = k.load_words(memory + 4 * (thread & -FIRST_RUN), "int", FIRST_RUN, 16)
  local rank, length = reduce.fold(k.map(FIRST_RUN, function(i)
    return k.int(neighbours[i + 1]:lt(key + k.int((thread % FIRST_RUN):gt(i))))
  end), "sum"), FIRST_RUN

  while length < threads do
    local count = threads <= 2 * WAYS * length and threads // length or WAYS
    memory, spare = spare, memory
    k.store(memory + 4 * ((thread & -length) + rank), key)
    target.shared_barrier()
    rank = rank + ranks.among(key, {
      count = count, own = thread // length % count, longest = length,
      key = function(run, place)
        return k.load(memory + 4 * ((thread & -length * count) + run * length + place), "int")
      end,
    })
    length = length * count
  end
  return rank
end

return ranks
