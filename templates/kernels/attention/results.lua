-- Where a row's result goes, and how its parts are merged.
--
-- A part covers some of the keys. It is the weighted sum of their values, the sum of their weights, and the reference
-- score that those weights count from. A row of one part goes straight to `dst`. Otherwise each split leaves a record
-- in the workspace, and they are merged in a fixed order, so that the same input gives the same bits.
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"
local scores = require "kernels.attention.scores"

local QUAD = 4 -- channels that a lane merges
local TOTALS_BYTES = 32 -- a record starts with the reference and the sum, padded to a sector of the caches
local LOADS = 8 -- records in flight in a lane
local THREADS = 128 -- of `merge_splits`
local MANY_LANES = 4 -- share a quad, where one lane would need several passes

local results = { QUAD = QUAD, MANY_LANES = MANY_LANES }

---@class lg.Part
---@field reference lg.Value
---@field sum lg.Value
---@field values lg.List

---@class lg.Records
---@field splits lg.Expression
---@field needed lg.Expression whether the rows go through records at all
---@field bytes lg.Expression of one
---@field memory lg.PlanOperand

---@param plan lg.Plan
---@return lg.Expression condition `dst` can be written in whole quads
function results.is_regular(plan)
  local dst = plan.dst
  return ((dst.align | dst.nb1 | dst.nb2 | dst.nb3 | dst.ne0 * 4) % (4 * QUAD)):eq(0)
end

---@param choice lg.Choice
---@param splits lg.Expression
---@return lg.Records
function results.reserve(choice, splits)
  local dst = choice.plan.dst
  local needed, bytes = splits:gt(1) | results.is_regular(choice.plan):eq(0), TOTALS_BYTES + k.round_up(dst.ne0, 8) * 4
  return {
    splits = splits, needed = needed, bytes = bytes,
    memory = choice:workspace(needed * bytes * splits * dst.ne1 * dst.ne2 * dst.ne3),
  }
end

---@param plan lg.Plan
---@param records lg.Records
---@param spec lg.Dispatch gains the arguments that the functions below need
---@return lg.Dispatch
function results.add_arguments(plan, records, spec)
  local dst, sinks, ints, longs = plan.dst, plan.operands.sinks, spec.ints, spec.longs
  spec.buffers.dst, spec.buffers.records, spec.buffers.sinks = dst, records.memory, sinks
  ints.value_size, ints.heads, ints.tokens = dst.ne0, dst.ne1, dst.ne2
  ints.splits, ints.record_bytes = records.splits, records.needed * records.bytes
  ints.sink_step = plan.select(sinks.absent, 0, sinks.nb0:max(4))
  longs.dst_step1, longs.dst_step2, longs.dst_step3 = dst.nb1, dst.nb2, dst.nb3
  return spec
end

---@class lg.ResultRow
---@field token lg.Value
---@field head lg.Value
---@field sink lg.Value

---@param a table<string, lg.Value>
---@param sequence lg.Value
---@param row lg.ResultRow
---@return lg.Value dst its row
---@return lg.Value records its first
local function places(a, sequence, row)
  local index = (k.long(sequence) * a.tokens + row.token) * a.heads + row.head
  return a.dst + (row.head * a.dst_step1 + row.token * a.dst_step2 + sequence * a.dst_step3),
    a.records + index * (a.splits * a.record_bytes)
end

---Begins a workgroup's part of a row, as a result or as a record.
---@param group lg.AttentionGroup
---@param row lg.ResultRow
---@param reference lg.Value
---@param sum lg.Value
---@param leads lg.Value true in one of the row's lanes
---@return fun(channel: lg.Value, values: lg.List) store for two or four aligned channels
function results.open(group, row, reference, sum, leads)
  local a = group.a
  local dst, records = places(a, group.sequence, row)
  local record, is_record = records + group.split * a.record_bytes, a.record_bytes:ne(0)
  k.when(is_record & leads, function()
    k.store_words(record, { reference, sum }, 8)
  end)
  local start = k.select(is_record, record + TOTALS_BYTES, dst)
  local factor = k.select(is_record, 1.0, scores.finish(group.target, row.sink, reference, sum))
  return function(channel, values)
    k.when(channel:lt(a.value_size), function()
      k.store_words(start + channel * 4, values * factor, 4 * #values)
    end)
  end
end

---Merges parts, of which each of some neighbouring lanes has its own. All lanes of the wave call it.
---@param target lg.Target
---@param parts lg.Part[]
---@param lanes integer
---@return lg.Part
function results.merge(target, parts, lanes)
  local reference = reduce.across(target, k.list { reduce.fold(k.map(#parts, function(i)
    return parts[i + 1].reference
  end), "max") }, lanes, "max")[1]
  local merged = k.repeated(0.0, QUAD + 1)
  for _, part in ipairs(parts) do
    merged = k.fma(part.values .. part.sum, target.exp2(part.reference - reference), merged)
  end
  merged = reduce.across(target, merged, lanes, "sum")
  return { reference = reference, sum = table.remove(merged), values = merged }
end

---Merges the records of a quad of one row. All lanes of the wave call it.
---@param target lg.Target
---@param a table<string, lg.Value>
---@param place { sequence: lg.Value, row: lg.ResultRow, channel: lg.Value, lanes: integer }
---@return lg.Value address in `dst`
---@return lg.List values
function results.merge_records(target, a, place)
  local lanes, dst, records = place.lanes, places(a, place.sequence, place.row)
  local so_far, first = k.variables(k.list { scores.LOWEST } .. k.repeated(0.0, QUAD + 1)), k.variable(0)
  local function merged()
    local reference, sum = table.unpack(so_far:get())
    return { reference = reference, sum = sum, values = k.list { table.unpack(so_far:get(), 3) } }
  end
  k.repeat_while(function()
    local parts = { merged() }
    for i = 0, LOADS - 1 do
      local split = first:get() + i * lanes + target.thread() % lanes
      local record = records + split:min(a.splits - 1) * a.record_bytes
      local reference, sum = table.unpack(k.load_words(record, "float", 2, 8))
      local values = k.load_words(record + place.channel * 4 + TOTALS_BYTES, "float", QUAD, 16)
      reference = k.select(split:lt(a.splits), reference, -math.huge)
      table.insert(parts, { reference = reference, sum = sum, values = values })
    end
    local part = results.merge(target, parts, 1)
    so_far:set(part.reference .. part.sum .. part.values)
    first:set(first:get() + lanes * LOADS)
    return first:get():lt(a.splits)
  end)
  local whole = lanes > 1 and results.merge(target, { merged() }, lanes) or merged()
  return dst + place.channel * 4, whole.values * scores.finish(target, place.row.sink, whole.reference, whole.sum)
end

---@param target lg.Target
---@param a table<string, lg.Value>
---@param lanes integer
local function merge_splits(target, a, lanes)
  local quads, thread = k.ceildiv(a.value_size, QUAD):max(1), target.thread() % THREADS
  local item, items = target.workgroup(1) * (THREADS // lanes) + thread // lanes, a.tokens * a.heads * quads
  local index = item:min(items - 1) // quads
  local token, channel = index // a.heads:max(1), (item:min(items - 1) - index * quads) * QUAD
  local head = index - token * a.heads
  target.release_next()
  target.await_inputs()
  local address, values = results.merge_records(target, a, {
    sequence = target.workgroup(2), row = { token = token, head = head, sink = scores.sink(a, head) },
    channel = channel, lanes = lanes,
  })
  for i, value in ipairs(values) do
    k.when(item:lt(items) & (thread % lanes):eq(0) & (channel + i):le(a.value_size), function()
      k.store(address + 4 * (i - 1), value)
    end)
  end
end

---Merges the records in a launch of its own. It takes a `dst` of any size and alignment.
---@param choice lg.Choice
---@param records lg.Records
---@param wanted lg.Expression
function results.dispatch_merge(choice, records, wanted)
  local plan, dst = choice.plan, choice.plan.dst
  for name, lanes in pairs { few = 1, many = MANY_LANES } do
    local suits = records.splits:gt(LOADS):eq(lanes > 1 and 1 or 0) & records.needed & wanted
    choice:dispatch(results.add_arguments(plan, records, {
      object = "merge_splits", name = name, in_base = true, threads = THREADS, buffers = {}, ints = {}, longs = {},
      grid = { suits * (dst.ne0:ceildiv(QUAD) * dst.ne1 * dst.ne2):ceildiv(THREADS // lanes), dst.ne3 },
      body = function(a)
        merge_splits(plan.target, a, lanes)
      end,
    }))
  end
end

return results
