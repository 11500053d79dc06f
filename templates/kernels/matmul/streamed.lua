-- Decode for a few tokens, from prepared records. A wave takes a few rows, straight from global memory, and its lanes
-- stride along them. At each stride a lane decodes one run of every row, and multiplies those by each token in turn.
--
--            lane 0  1  2 .. 31   0  1  2 .. 31
--   rows 0-3    [ first stride  | second stride | ... ]   wave 0
--   rows 4-7    [ first stride  | second stride | ... ]   wave 1
local dot = require "kernels.matmul.dot"
local k = require "lanegen.kernel"
local records = require "kernels.matmul.records"
local reduce = require "kernels.common.reduce"
local sink = require "kernels.matmul.sink"
local tables = require "kernels.matmul.tables"
local tiling = require "kernels.matmul.tiling"

local streamed = {}

local MOST_ROWS = 4 -- more would save little, and leave too few waves
local MANY_TOKENS = 8
local ROW_REGISTERS = 128 -- half of a lane's: the rest hold a record and the loads in flight

---@class lg.StreamedShape
---@field rows integer for each wave
---@field tokens integer
---@field fewest integer tokens past these may be missing, and are then skipped

---@param shape lg.StreamedShape
---@param decoder lg.Decoder
---@param pass lg.Pass
---@param first_row lg.Value the wave's
---@param table_base lg.Value
local function multiply(shape, decoder, pass, first_row, table_base)
  local target, work, a = decoder.target, pass.work, pass.work.a
  local lane, runs = target.thread() % target.wave, k.ceildiv(a.length, decoder.weights)
  local rows, row_parts = {}, {}
  for r = 1, shape.rows do
    local row, parts = decoder:locate_row((first_row + (r - 1)):min(work.matrix_rows - 1))
    rows[r], row_parts[r] = target.pin_uniform(pass.weights + k.long(row) * pass.stride), parts
  end
  local column_bytes = a["column_bytes" .. pass.format]
  local first_record = target.pin_uniform(a["prepared" .. pass.format] + k.long(work:column(0)) * column_bytes)
  local totals = k.map(shape.tokens, function()
    return k.variables(k.repeated(0.0, shape.rows))
  end)

  -- A wave's stride is whole units, so each lane stays with one part of a unit.
  local part, units = lane % decoder.parts, target.wave // decoder.parts
  local unit_offset = k.variable(lane // decoder.parts * decoder.unit_bytes)
  local weights_left = k.variable(a.length - lane * decoder.weights)
  local record_step = records.offset(decoder, target.wave)
  k.loop(lane * 16, records.offset(decoder, runs), record_step, function(record_at)
    local unit, left = unit_offset:get(), weights_left:get()
    local raw = {}
    for r, row in ipairs(rows) do
      raw[r] = decoder:fetch { row = row, unit = unit, part = part + row_parts[r], left = left }
    end
    local decoded = k.map(shape.rows, function(r)
      return decoder:decode(raw[r + 1], part + row_parts[r + 1], table_base, lane)
    end)
    -- A gated pair has no scalar registers left for the multiples of a column's bytes, unless they are made afresh.
    local step = work.matmul.is_gated and shape.tokens > MANY_TOKENS and target.afresh(column_bytes) or column_bytes
    for t = 1, shape.tokens do
      k.when(t <= shape.fewest or work.tokens:ge(t), function()
        local first = first_record + target.pin(record_at + (t - 1) * step)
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
    k.when(token:lt(work.tokens) & row:lt((work.matrix_rows - first_row):min(shape.rows)), function()
      sink.store(pass, first_row + row, token, sum)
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

---@param matmul lg.Matmul
function streamed.plan(matmul)
  local target, strategy = matmul.target, matmul.strategy
  local threads = matmul:knob("threads", 256, { 64, 128, 256, 512 })
  local weights = matmul:knob("run", 64, { 32, 64 })
  local decoders = tables(matmul, { weights = weights, float_weights = 8, use = "dot", table_budget = 16384 })
  local rows = matmul:knob("rows", fitting_rows(decoders, strategy.tokens), { 1, 2, 4, 8 })
  local shape = { rows = rows, tokens = strategy.tokens, fewest = strategy.fewest or 1 }
  local waves = threads // target.wave

  local spec = { threads = threads, shared = decoders.bytes, buffers = {}, ints = {} }
  for i, decoder in ipairs(decoders) do
    spec.ints["column_bytes" .. i] = records.column_bytes(matmul, decoder)
    spec.buffers["prepared" .. i] = matmul.choice:workspace(spec.ints["column_bytes" .. i] * matmul.columns)
  end
  for i, decoder in ipairs(decoders) do
    records.prepare(matmul, decoder, spec.buffers["prepared" .. i], ("records%d_%d"):format(decoder.weights, i))
  end

  function spec.body(a)
    local thread = target.thread()
    decoders:stage(a.shared, thread, threads)
    target.await_inputs()
    target.release_next()
    local work = matmul:locate(a)
    local first_row = work.first_row + target.uniform(thread // target.wave) * shape.rows
    if decoders.bytes > 0 then
      target.barrier()
    end
    k.when(first_row:lt(work.matrix_rows), function()
      matmul:each_pass(work, function(pass)
        multiply(shape, decoders[pass.format], pass, first_row, decoders:base(pass.format, a.shared))
      end)
    end)
  end
  matmul:dispatch(tiling.fixed(matmul, waves * shape.rows), spec)
end

return streamed
