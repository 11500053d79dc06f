-- The kernels that put activations into the workspace, in the order of a format's slots.
local activations = require "kernels.matmul.activations"
local dot = require "kernels.matmul.dot"
local gain = require "kernels.matmul.gain"
local halves = require "kernels.common.halves"
local int8 = require "kernels.matmul.int8"
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"

local prepare = {}

local THREADS = 128

---@param problem lg.Problem
---@param spec lg.Dispatch
---@param per_column any workgroups or threads that one column takes
---@param per_workgroup integer how many of those a workgroup is
local function dispatch(problem, spec, per_column, per_workgroup)
  local x = problem.plan.src1
  spec.threads, spec.grid = THREADS, { (per_column * x.ne1):ceildiv(per_workgroup), x.ne2, x.ne3 }
  spec.ints.columns1, spec.ints.columns2, spec.ints.per_column = x.ne1, x.ne2, per_column
  problem.choice:dispatch(activations.bind(problem, spec))
end

---@param target lg.Target
---@param a table<string, lg.Value>
---@param token lg.Value
---@return lg.Value activations
---@return lg.Value column among all
local function locate(target, a, token)
  local y, z = target.workgroup(2), target.workgroup(3)
  return activations.column(a, { token, y, z }), token + a.columns1 * (y + a.columns2 * z)
end

---Records for dot.accumulate. In a column, runs come in tiles of a wave's worth, and within a tile each 16 bytes of all
---its records lie together, so that a wave's loads are contiguous.
---@param decoder lg.Decoder
---@param run any
---@return any offset of the run's first 16 bytes; the next are `16 * wave` further
function prepare.record_offset(decoder, run)
  local wave = decoder.target.wave
  return run // wave * (wave * 4 * dot.record_words(decoder)) + run % wave * 16
end

---@param problem lg.Problem
---@param decoder lg.Decoder
---@return lg.Expression
function prepare.record_column_bytes(problem, decoder)
  return k.round_up(problem.length:ceildiv(decoder.weights), decoder.target.wave) * (4 * dot.record_words(decoder))
end

---@param decoder lg.Decoder
---@param a table<string, lg.Value>
---@param column lg.Value
---@param run lg.Value
---@param word lg.Operand a multiple of 4
---@param values lg.Value[]
local function store_record(decoder, a, column, run, word, values)
  local first = a.prepared + k.long(column) * a.column_bytes + prepare.record_offset(decoder, run)
  for i = 0, #values // 4 - 1 do
    local chunk = { table.unpack(values, 4 * i + 1, 4 * i + 4) }
    k.store_words(first + (word // 4 + i) * (16 * decoder.target.wave), chunk, 16)
  end
end

---The positions in the row of `count` slots from `first` on.
---@param decoder lg.Decoder
---@param first lg.Value a multiple of `count`
---@param count integer
---@return lg.List
function prepare.slot_positions(decoder, first, count)
  local stored = decoder:slot_table()
  if not stored then
    return k.map(count, function(i)
      return first + i
    end)
  end
  local words = k.load_words(stored + first % decoder.unit_weights * 2, "int", count // 2, 2 * count)
  return words:fields(16, 2) + first // decoder.unit_weights * decoder.unit_weights
end

---A thread converts `count` slots. Neighbouring threads take neighbouring slots, or neighbouring columns.
---@param problem lg.Problem
---@param decoder lg.Decoder
---@param spec lg.Dispatch without its body
---@param shape { slots: any, count: integer, by_column?: boolean }
---@param store fun(a: table<string, lg.Value>, column: lg.Value, slot: lg.Value, values: lg.List)
local function convert(problem, decoder, spec, shape, store)
  local target = problem.target
  function spec.body(a)
    target.release_next()
    local index = target.workgroup(1) * THREADS + target.thread()
    local divisor = shape.by_column and a.columns1 or a.per_column
    local slow = index // divisor
    local fast = index - slow * divisor
    local token, slot = shape.by_column and fast or slow, (shape.by_column and slow or fast) * shape.count
    local positions = prepare.slot_positions(decoder, slot, shape.count)
    target.await_inputs()
    k.when(index:lt(a.per_column * a.columns1), function()
      local source, column = locate(target, a, token)
      store(a, column, slot, activations.gather(a, source, positions))
    end)
  end
  dispatch(problem, spec, shape.slots // shape.count, THREADS)
end

---@param problem lg.Problem
---@param decoder lg.Decoder
---@param into lg.PlanOperand
---@param object string the code object that holds the kernel; choices with equal decoders may share it
function prepare.records(problem, decoder, into, object)
  local target = problem.target
  local spec = {
    object = object, buffers = { prepared = into },
    ints = { column_bytes = prepare.record_column_bytes(problem, decoder) },
  }
  if decoder.is_float then
    local shape = { slots = k.round_up(problem.length, decoder.weights), count = 4 }
    return convert(problem, decoder, spec, shape, function(a, column, slot, values)
      store_record(decoder, a, column, slot // decoder.weights, slot % decoder.weights, values)
    end)
  end

  local span = THREADS * 8 -- activations in a workgroup: a whole number of units
  spec.shared = int8.bytes(span)
  function spec.body(a)
    target.release_next()
    target.await_inputs()
    local thread, token = target.thread(), target.workgroup(1) // a.per_column
    local first = (target.workgroup(1) - token * a.per_column) * span
    local source, column = locate(target, a, token)
    local quantized, count = int8.new(a.shared, span), (a.length - first):min(span)
    quantized:fill(target, a, { columns = { source }, first = first, count = count },
      { thread = thread, threads = THREADS, in_flight = 1 })
    target.barrier()
    k.when((thread * decoder.weights):lt(count), function()
      store_record(decoder, a, column, first // decoder.weights + thread, 0, dot.record(decoder, quantized, thread))
    end)
  end
  dispatch(problem, spec, problem.length:ceildiv(span), 1)
end

---Bf16 for the matrix units, in chunks of eight slots and with zeros up to `slots`.
---@class lg.PairLayout
---@field object string as for `records`
---@field slots lg.Expression in a column; a multiple of 8
---@field by_column? boolean the same chunk of all columns lies together; otherwise each column does

---@param problem lg.Problem
---@param decoder lg.Decoder
---@param into lg.PlanOperand of `columns * slots * 2` bytes
---@param layout lg.PairLayout
function prepare.pairs(problem, decoder, into, layout)
  local target = problem.target
  local spec = { object = layout.object, buffers = { prepared = into }, ints = { columns = problem.columns } }
  local shape = { slots = layout.slots, count = 8, by_column = layout.by_column }
  convert(problem, decoder, spec, shape, function(a, column, slot, values)
    local chunk = layout.by_column and k.long(slot // 8) * a.columns + column
      or k.long(column) * a.per_column + slot // 8
    values = values * target.bf16_gain
    k.store_words(a.prepared + chunk * 16, halves.from_floats(target, values), 16)
  end)
end

---The same in f16, column by column, each under a gain of its own. A workgroup takes a column.
---@param problem lg.Problem
---@param decoder lg.Decoder
---@param into { prepared: lg.PlanOperand, exponents: lg.PlanOperand } as for `pairs`, and an int a column for its gain
---@param layout lg.PairLayout
function prepare.f16_pairs(problem, decoder, into, layout)
  local target = problem.target
  local waves = THREADS // target.wave
  local spec = { object = layout.object, buffers = into, ints = { slots = layout.slots }, shared = 4 * waves }
  function spec.body(a)
    target.release_next()
    target.await_inputs()
    local thread, source, column = target.thread(), locate(target, a, target.workgroup(1))
    local exponent = gain.search(function(tried, factor)
      local largest = k.variable(0.0)
      k.loop(thread * 8, a.slots, THREADS * 8, function(slot)
        local values = activations.gather(a, source, prepare.slot_positions(decoder, slot, 8))
        values = values * (factor * target.f16_gain)
        k.store_words(a.prepared + k.long(column) * a.slots * 2 + slot * 2, halves.f16_from_floats(target, values), 16)
        largest:set(reduce.fold(largest:get() .. values:abs(), "max"))
      end)
      local of_wave = reduce.across(target, k.list { largest:get():as_int() }, target.wave, "max")[1]
      target.shared_barrier()
      k.when((thread % target.wave):eq(0), function()
        k.store(a.shared + thread // target.wave * 4, of_wave)
      end)
      target.shared_barrier()
      local wanted = gain.refit(tried, target.uniform(reduce.fold(k.load_words(a.shared, "int", waves, 16), "max")))
      return wanted, wanted:ne(tried)
    end)
    k.when(thread:eq(0), function()
      k.store(a.exponents + k.long(column) * 4, exponent)
    end)
  end
  dispatch(problem, spec, 1, 1)
end

return prepare
