-- Decode for a few tokens. A wave takes a few rows and its lanes stride along them: each decodes one run of every row,
-- straight from global memory, and then multiplies those by one token after another.
local dot = require "kernels.matmul.dot"
local k = require "lanegen.kernel"
local prepare = require "kernels.matmul.prepare"
local reduce = require "kernels.common.reduce"
local tables = require "kernels.matmul.tables"

local streamed = {}

local MOST_ROWS = 4 -- more would save little, and leave too few waves
local ROW_REGISTERS = 128 -- half of a lane's: the rest hold a record and the loads in flight

---@class lg.StreamedShape
---@field rows integer for each wave
---@field tokens integer
---@field fewest integer tokens past these may be missing, and are then skipped

---@param shape lg.StreamedShape
---@param decoder lg.Decoder
---@param a table<string, lg.Value>
---@param work { site: lg.Site, pass: lg.Pass, first_row: lg.Value, tables: lg.Value }
local function multiply(shape, decoder, a, work)
  local target, site, pass = decoder.target, work.site, work.pass
  local lane, runs = target.thread() % target.wave, k.ceildiv(a.length, decoder.weights)
  local rows = k.map(shape.rows, function(r)
    return target.pin_uniform(pass.weights + k.long((work.first_row + r):min(a.rows - 1)) * pass.stride)
  end)
  local column_bytes = a["column_bytes" .. pass.format]
  local records = target.pin_uniform(a["prepared" .. pass.format] + k.long(site:column(0)) * column_bytes)
  local totals = k.map(shape.tokens, function()
    return k.variables(k.repeated(0.0, shape.rows))
  end)

  -- A wave's stride is whole units, so each lane stays with one part of a unit.
  local part, units = lane % decoder.parts, target.wave // decoder.parts
  local unit_offset = k.variable(lane // decoder.parts * decoder.unit_bytes)
  local weights_left = k.variable(a.length - lane * decoder.weights)
  local record_step = prepare.record_offset(decoder, target.wave)
  k.loop(lane * 16, prepare.record_offset(decoder, runs), record_step, function(record_at)
    local unit, left = unit_offset:get(), weights_left:get()
    local raw = {}
    for r, row in ipairs(rows) do
      raw[r] = decoder:fetch { row = row, unit = unit, part = part, left = left }
    end
    local decoded = k.map(shape.rows, function(r)
      return decoder:decode(raw[r + 1], part, work.tables, lane)
    end)
    for t = 1, shape.tokens do
      k.when(t <= shape.fewest or site.tokens:ge(t), function()
        local first = records + target.pin(record_at + (t - 1) * column_bytes)
        local record = k.map(dot.record_words(decoder) // 4, function(i)
          return k.load_words(first + i * 16 * target.wave, "int", 4, 16)
        end)
        local before = totals[t]:get()
        totals[t]:set(k.map(shape.rows, function(r)
          local total = dot.accumulate(decoder, decoded[r + 1], record, before[r + 1], shape.tokens)
          return t <= shape.fewest and shape.fewest > 1 and target.settle(total) or total
        end))
      end)
      if t < shape.fewest then
        target.schedule_barrier() -- or every token's record is loaded first, into registers of its own
      end
    end
    unit_offset:set(unit + units * decoder.unit_bytes)
    weights_left:set(left - target.wave * decoder.weights)
  end)

  local all = k.map(shape.tokens, function(t)
    return totals[t + 1]:get()
  end)
  for i, sum in ipairs(reduce.transposed(target, all, lane, target.wave)) do
    local index = lane + (i - 1) * target.wave
    local row, token = index % shape.rows, index // shape.rows
    if shape.tokens == 1 then -- all but the row's part of the address is then scalar work
      row, token = index, k.value(0)
    end
    k.when(token:lt(site.tokens) & row:lt((a.rows - work.first_row):min(shape.rows)), function()
      pass.store(work.first_row + row, token, sum)
    end)
  end
end

---Rows share the loads of a token's record, so a wave takes as many as leave their runs and totals in registers.
---@param decoders lg.Decoder[]
---@param tokens integer
---@return integer
local function fitting_rows(decoders, tokens)
  local rows = MOST_ROWS
  for _, decoder in ipairs(decoders) do
    local registers = tokens
    for _, group in ipairs(decoder.groups) do
      registers = registers + #group.values + (group.bias and 2 or 1)
    end
    while rows > 1 and rows * registers > ROW_REGISTERS do
      rows = rows // 2
    end
  end
  return rows
end

---@param problem lg.Problem
function streamed.plan(problem)
  local target, strategy = problem.target, problem.strategy
  local threads = problem:knob("threads", 256, { 64, 128, 256, 512 })
  local weights = problem:knob("run", 64, { 32, 64 })
  local decoders = tables(problem, { weights = weights, float_weights = 8, use = "dot", table_budget = 16384 })
  local rows = problem:knob("rows", fitting_rows(decoders, strategy.tokens), { 1, 2, 4, 8 })
  local shape = { rows = rows, tokens = strategy.tokens, fewest = strategy.fewest or 1 }
  local waves = threads // target.wave

  local spec = { threads = threads, shared = decoders.bytes, buffers = {}, ints = {} }
  spec.grid = { problem.rows:ceildiv(waves * shape.rows) }
  for i, decoder in ipairs(decoders) do
    spec.ints["column_bytes" .. i] = prepare.record_column_bytes(problem, decoder)
    spec.buffers["prepared" .. i] = problem.choice:workspace(spec.ints["column_bytes" .. i] * problem.columns)
  end
  for i, decoder in ipairs(decoders) do
    prepare.records(problem, decoder, spec.buffers["prepared" .. i], ("records%d_%d"):format(decoder.weights, i))
  end

  function spec.body(a)
    local thread = target.thread()
    decoders:stage(a.shared, thread, threads)
    target.await_inputs()
    target.release_next()
    local site = problem:locate(a)
    local first_row = (target.workgroup(1) * waves + target.uniform(thread // target.wave)) * shape.rows
    if decoders.bytes > 0 then
      target.barrier()
    end
    k.when(first_row:lt(a.rows), function()
      problem:each_pass(site, function(pass)
        local work = { site = site, pass = pass, first_row = first_row, tables = decoders:base(pass.format, a.shared) }
        multiply(shape, decoders[pass.format], a, work)
      end)
    end)
  end
  problem:dispatch(spec)
end

return streamed
