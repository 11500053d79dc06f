-- The `sort` skeleton: the columns of each row, in the order of the formula's values; as many as the result has room
-- for. A workgroup ranks a tile of a row. The tiles of a long row are sorted runs, which later launches merge, eight at
-- a time. A run keeps only as many of its first as the result needs.
local cases = require "kernels.skeletons.cases"
local k = require "lanegen.kernel"
local ranks = require "kernels.skeletons.ranks"

local TILES = { 64, 128, 256, 1024 }
local WAY_BITS, MERGES, MERGE_THREADS = 3, 4, 256
local WAYS = 1 << WAY_BITS
local ENTRY_BYTES = 8 -- a key and its column

---@class lg.SortKernel: lg.SkeletonKernel
---@field longest? integer of the runs that it merges

---Puts an entry at its rank: in the result if there is only one run now, and else in its run.
---@param frame lg.Frame
---@param row lg.Value
---@param run lg.Value
---@param rank lg.Value
---@param entry lg.Value[]
local function place(frame, row, run, rank, entry)
  local a = frame.a
  k.when(rank:lt(a.kept), function()
    k.when(a.runs:eq(1), function()
      frame.tensors.dst:put({ rank, table.unpack(frame:digits(row, "ne1", "ne2")) }, entry[2])
    end, function()
      k.store_words(a.sorted + k.long((row * a.runs + run) * a.kept + rank) * ENTRY_BYTES, entry, ENTRY_BYTES)
    end)
  end)
end

---@param frame lg.Frame
local function rank_tiles(frame)
  local a, target, threads = frame.a, frame.target, frame.kernel.threads
  local row, tile = frame:divide(target.workgroup(1), "runs")
  local column = tile * threads + target.thread()
  local at = { column:min(a.ne0 - 1), table.unpack(frame:digits(row, "ne1", "ne2")) }
  target.release_next()
  local key = k.select(column:lt(a.ne0), ranks.key(frame:evaluate(at)), ranks.PADDING)
  place(frame, row, tile, ranks.in_workgroup(target, a.shared, key, threads), { key, column })
end

---A thread for each entry of the old runs.
---@param frame lg.Frame
local function merge_runs(frame)
  local a, target = frame.a, frame.target
  local index = target.workgroup(1) * MERGE_THREADS + target.thread()
  local rank, run, row = table.unpack(frame:digits(index, "old_kept", "old_runs"))
  local longest = (frame.kernel --[[@as lg.SortKernel]]).longest --[[@as integer]]
  ---@param which lg.Value
  ---@param at lg.Value
  ---@return lg.Value
  local function exists(which, at)
    return which:lt(a.old_runs) & at:lt(a.old_kept) & (which * longest + at):lt(a.ne0)
  end
  target.release_next()
  frame:await_inputs()
  k.when(row:lt(a.rows) & exists(run, rank), function()
    local entry = k.load_words(a.unmerged + k.long(index) * ENTRY_BYTES, "int", 2, ENTRY_BYTES)
    place(frame, row, run // WAYS, rank + ranks.among(entry[1], {
      count = WAYS, own = run % WAYS, longest = longest,
      key = function(other, at)
        other = (run & -WAYS) + other
        local found = k.select(exists(other, at), (row * a.old_runs + other) * a.old_kept + at, index)
        return k.select(exists(other, at), k.load(a.unmerged + k.long(found) * ENTRY_BYTES, "int"), ranks.PADDING)
      end,
    }), entry)
  end)
end

---@param plan lg.Plan
return function(plan)
  for _, case in ipairs(cases.of(plan, plan.op.inputs[1].name)) do
    local length, wanted, rows = case.over[1], plan.dst.ne0, case.over[2] * case.over[3] * case.over[4]
    for i, tile in ipairs(TILES) do
      local merges = i == #TILES and MERGES or 0
      local runs, kept, longest = length:ceildiv(tile), wanted:min(tile), tile
      local choice = cases.choice(plan, case, "tiles" .. tile, rows * runs * tile * 2)
      choice:when(length:le(tile << WAY_BITS * merges), "its rows are too long")
      -- Rounding up to whole runs can double a row.
      local bytes = plan.select(runs:gt(1), 2 * rows * runs * kept * ENTRY_BYTES, 0)
      local memory = { sorted = choice:workspace(bytes), unmerged = choice:workspace(bytes) }
      cases.dispatch(choice, case, {
        name = "tiles" .. tile, threads = tile, shared = ranks.shared_bytes(tile), body = rank_tiles,
      }, { workgroups = rows * runs, ints = { runs = runs, kept = kept }, buffers = memory })

      for _ = 1, merges do
        local ints = { rows = rows, old_runs = runs, old_kept = kept }
        local workgroups = plan.select(runs:gt(1), (rows * runs * kept):ceildiv(MERGE_THREADS), 0)
        local kernel = { name = "merge" .. longest, threads = MERGE_THREADS, longest = longest, body = merge_runs }
        longest, memory = longest * WAYS, { sorted = memory.unmerged, unmerged = memory.sorted }
        runs, kept = runs:ceildiv(WAYS), wanted:min(longest)
        ints.runs, ints.kept = runs, kept
        cases.dispatch(choice, case, kernel, { workgroups = workgroups, ints = ints, buffers = memory })
      end
    end
  end
end
