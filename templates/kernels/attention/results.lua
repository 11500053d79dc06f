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
local MOST_LANES = 8 -- that share out the records of a quad

local results = { QUAD = QUAD }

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
---@param channel lg.Value the lane's first, which is 0 in one lane of the row
---@return fun(further: integer, values: lg.List) store for two or four aligned channels
function results.open(group, row, reference, sum, channel)
  local a = group.a
  local dst, records = places(a, group.sequence, row)
  local record, is_record = records + group.split * a.record_bytes, a.record_bytes:ne(0)
  k.when(is_record & channel:eq(0), function()
    k.store_words(record, { reference, sum }, 8)
  end)
  local start = k.select(is_record, record + TOTALS_BYTES, dst) + channel * 4
  local factor = k.select(is_record, 1.0, scores.finish(group.target, row.sink, reference, sum))
  return function(further, values)
    k.when((a.value_size - channel):gt(further), function()
      k.store_words(start + further * 4, values * factor, 4 * #values)
    end)
  end
end

---Lanes that share a quad lie far apart, so that neighbours read neighbouring bytes of one part.
---@param target lg.Target
---@param lanes lg.Operand that share a quad; a power of two
---@return lg.Value quad among the workgroup's
---@return lg.Value member among those lanes
function results.seat(target, lanes)
  local thread, quads = target.thread(), target.wave // lanes
  return thread // target.wave * quads + (thread & quads - 1), thread % target.wave * lanes // target.wave
end

---@param target lg.Target
---@param values lg.List
---@param lanes lg.Operand a power of two
---@param how lg.Reduction
---@return lg.List
local function across(target, values, lanes, how)
  local sharers = 1
  while sharers < math.min(MOST_LANES, k.constant(lanes) or MOST_LANES) do
    values = k.map(#values, function(i)
      local own = values[i + 1]
      local other = target.exchange(own, target.wave // (2 * sharers))
      return k.select(k.value(lanes):gt(sharers), reduce.fold({ own, other }, how), own)
    end)
    sharers = 2 * sharers
  end
  return values
end

---Merges parts, of which each of the lanes that share a quad has its own. All lanes of the wave call it.
---@param target lg.Target
---@param parts lg.Part[]
---@param lanes lg.Operand
---@return lg.Part
function results.merge(target, parts, lanes)
  local reference = across(target, k.list { reduce.fold(k.map(#parts, function(i)
    return parts[i + 1].reference
  end), "max") }, lanes, "max")[1]
  local merged = k.repeated(0.0, QUAD + 1)
  for _, part in ipairs(parts) do
    merged = k.fma(part.values .. part.sum, target.exp2(part.reference - reference), merged)
  end
  merged = across(target, merged, lanes, "sum")
  return { reference = reference, sum = table.remove(merged), values = merged }
end

---Merges the records of a quad of one row. All lanes of the wave call it.
---@param target lg.Target
---@param a table<string, lg.Value>
---@param place { sequence: lg.Value, row: lg.ResultRow, channel: lg.Value, lanes: lg.Operand }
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
      local split = first:get() + i * lanes + select(2, results.seat(target, lanes))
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
  local whole = results.merge(target, { merged() }, lanes)
  return dst + place.channel * 4, whole.values * scores.finish(target, place.row.sink, whole.reference, whole.sum)
end

---@param target lg.Target
---@param a table<string, lg.Value>
local function merge_splits(target, a)
  local quads, lanes = k.ceildiv(a.value_size, QUAD):max(1), a.lanes:max(1)
  local seat, member = results.seat(target, lanes)
  local item, items = target.workgroup(1) * THREADS // lanes + seat, a.tokens * a.heads * quads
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
    k.when(item:lt(items) & member:eq(0) & (channel + i):le(a.value_size), function()
      k.store(address + 4 * (i - 1), value)
    end)
  end
end

---@param plan lg.Plan
---@param most lg.Expression
---@return lg.Expression lanes to share out the records of a quad
function results.lanes_within(plan, most)
  return plan.select(most:ge(MOST_LANES), MOST_LANES, plan.select(most:ge(4), 4, most:min(2):max(1)))
end

---Merges the records in a launch of its own. It takes a `dst` of any size and alignment.
---@param choice lg.Choice
---@param records lg.Records
---@param wanted lg.Expression
function results.dispatch_merge(choice, records, wanted)
  local plan, dst = choice.plan, choice.plan.dst
  local lanes = results.lanes_within(plan, 2 * records.splits:ceildiv(LOADS) - 1) -- as many as end in one pass
  local threads = dst.ne0:ceildiv(QUAD) * dst.ne1 * dst.ne2 * lanes
  choice:dispatch(results.add_arguments(plan, records, {
    object = "merge_splits", in_base = true, threads = THREADS, buffers = {}, ints = { lanes = lanes }, longs = {},
    workgroups = 7, -- with few registers it fits beside the kernel before it
    grid = { (records.needed & wanted) * threads:ceildiv(THREADS), dst.ne3 },
    body = function(a)
      merge_splits(plan.target, a)
    end,
  }))
end

return results
