-- The end of decode: a workgroup merges its waves' parts, and the last one to finish merges the splits'.
local arrival = require "kernels.common.arrival"
local Fragments = require "kernels.attention.fragments"
local k = require "lanegen.kernel"
local queries = require "kernels.attention.queries"
local results = require "kernels.attention.results"
local spoilt = require "kernels.attention.spoilt"

local QUAD, LINES = results.QUAD, Fragments.LINES
local PAD = 16 -- bytes after a row, which spread the rows over the banks
local LEAST_SLICE = 64 -- channels that pass through the stages at once
local PARTS_IN_A_LANE = 8

local ending = {}

---@param shape lg.AttentionShape
---@return integer
function ending.least_stage_bytes(shape)
  return shape.rows * (4 * LEAST_SLICE + PAD)
end

---Shares out the quads of a workgroup's rows. Every lane of a wave is called, and those to spare repeat the last quad.
---@param group lg.AttentionGroup
---@param quads lg.Operand in a row
---@param lanes lg.Operand that share a quad
---@param visit fun(row: lg.Value, quad: lg.Value, stores: lg.Value)
local function each_quad(group, quads, lanes, visit)
  local count, seat, member = group.rows * quads, results.seat(group.target, lanes)
  local first_of_wave = group.wave * (group.target.wave // lanes)
  k.loop(first_of_wave, count, group.shape.threads // lanes, function(first)
    local wanted = first + (seat - first_of_wave)
    local index = wanted:min(count - 1)
    visit(index // quads, index % quads, member:eq(0) & wanted:lt(count))
  end)
end

---@param fragments lg.Fragments
---@param softmax lg.Softmax
---@param sums lg.Variable[][]
---@param stage lg.Value this wave's
function ending.merge_waves(fragments, softmax, sums, stage)
  local group, target, matrix = fragments.group, fragments.group.target, fragments.matrix
  local shape, memory = group.shape --[[@as lg.DecodeShape]], group.memory
  local waves, slice = shape.threads // target.wave, shape.value_size
  while shape.rows * (4 * slice + PAD) > shape.stage_bytes do
    slice = slice // 2
  end
  local pitch, lanes = 4 * slice + PAD, k.ceildiv(waves, PARTS_IN_A_LANE)
  for r, row in ipairs(fragments.layout.rows) do
    k.store_words(memory.totals + (group.wave * shape.rows + row) * 8, { softmax:totals(r) }, 8)
  end

  local function leave(first)
    for fragment, of_fragment in ipairs(sums) do
      for channel = 0, slice - 1, LINES do
        for i, sum in ipairs(k.elements(of_fragment[(first + channel) // LINES + 1]:get())) do
          local line, column = matrix.sum_place(group.lane, i - 1)
          k.store(stage + (column * pitch + line * 4) + ((fragment - 1) * matrix.columns * pitch + channel * 4), sum)
        end
      end
    end
  end
  local function merge(first)
    each_quad(group, slice // QUAD, lanes, function(row, quad, stores)
      local parts = {}
      for i = 1, waves // lanes do
        local wave = (i - 1) * lanes + select(2, results.seat(target, lanes))
        local reference, sum = table.unpack(k.load_words(memory.totals + (wave * shape.rows + row) * 8, "float", 2, 8))
        local address = memory.stages + (wave * shape.stage_bytes + row * pitch + quad * 16)
        local values = k.load_words(address, "float", QUAD, 16)
        parts[i] = { reference = reference, sum = sum, values = values }
      end
      local part, channel = results.merge(target, parts, lanes), first + quad * QUAD
      k.when(stores, function()
        local sum = spoilt.heed(group, row, part.sum)
        local store = results.open(group, queries.note(group, row), part.reference, sum, channel)
        store(0, part.values)
      end)
    end)
  end
  target.wave_barrier()
  k.loop(0, slice == shape.value_size and 1 or group.a.value_size, slice, function(first)
    for known = 0, shape.value_size - 1, slice do -- registers cannot be indexed
      k.when(first:eq(known), function()
        if known > 0 then
          target.shared_barrier()
        end
        leave(known)
      end)
    end
    target.shared_barrier()
    merge(first)
  end)
end

---@param group lg.AttentionGroup
function ending.merge_splits(group)
  local target, a = group.target, group.a
  local counter = a.counters + (group.sequence * a.kv_heads * a.row_groups + target.workgroup(1)) * 4
  local lanes = a.lanes:max(1)
  arrival.when_last(target, counter, a.splits, group.memory.flag, function()
    each_quad(group, (a.value_size // QUAD):max(1), lanes, function(row, quad, stores)
      local address, values = results.merge_records(target, a,
        { sequence = group.sequence, row = queries.note(group, row), channel = quad * QUAD, lanes = lanes })
      k.when(stores, function()
        k.store_words(address, values, 16)
      end)
    end)
  end)
end

return ending
