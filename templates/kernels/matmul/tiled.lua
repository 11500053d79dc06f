-- Prefill on the matrix units. A workgroup takes a tile of rows by a site's tokens, a step of their length at a time.
-- Its threads decode one run each to 16-bit floats, and copy the tokens' activations beside them, in workgroup memory.
-- Then its waves multiply, each a rectangle of fragments.
--
--                a step                      tokens
--   128 rows   [ run | run ]     rows  [ wave 0 | wave 4 ]
--   tokens     [ 8 chunks  ]           [ wave 1 | wave 5 ] ...
local gain = require "kernels.matmul.gain"
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local memory_layout = require "kernels.common.memory"
local prepare_pairs = require "kernels.matmul.pairs"
local reduce = require "kernels.common.reduce"
local sink = require "kernels.matmul.sink"
local tables = require "kernels.matmul.tables"
local tiling = require "kernels.matmul.tiling"

local tiled = {}

local RUN, STEP, THREADS, ROWS = 32, 64, 256, 128
local PITCH = 2 * STEP + 16 -- the padding spreads a fragment's lines over the banks
local CHUNKS = 2 * STEP // 16 -- of 16 bytes, in a line
local RESULT_PITCH = 4 * ROWS + 16

---@class lg.Tile
---@field target lg.Target
---@field a lg.Arguments
---@field work lg.Work
---@field decoders lg.Decoders
---@field tokens integer
---@field loads_ahead boolean a step's loads are in flight during the products of the step before
---@field weight_lines lg.Value
---@field token_lines lg.Value
---@field row_exponents lg.Value of the gains; they take the end of the lines after the last step, clear of the results
---@field token_exponents lg.Value negated
---@field token_waves integer waves side by side along the tokens
---@field row_fragments integer for each wave
---@field token_fragments integer
---@field wave_row lg.Value
---@field wave_token lg.Value which of the `token_waves`

---Not for weights of two planes: the matrix units cut their sums, and over a whole row that loses more than F32 may.
---@param matmul lg.Matmul
---@return boolean
function tiled.suits(matmul)
  for _, operands in ipairs(matmul:operands()) do
    if operands.planes > 1 then
      return false
    end
  end
  return true
end

---@param tile lg.Tile
---@param kind "f16"|"bf16"
---@param sums lg.Variable[] by token fragment, then by row fragment
local function multiply_step(tile, kind, sums)
  local matrix, lane = tile.target.matrix, tile.target.thread() % tile.target.wave
  local mine = matrix.line(lane) * PITCH + matrix.depth_group(lane) * (2 * matrix.lane_depth)
  local weights = tile.weight_lines + (mine + tile.wave_row * PITCH)
  local tokens = tile.token_lines + (mine + tile.wave_token * (matrix.columns * PITCH))
  for depth = 0, STEP - 1, matrix.depth do
    local function line(first, index)
      return k.load_words(first + (index * PITCH + 2 * depth), "int", matrix.lane_depth // 2, 2 * matrix.lane_depth)
    end
    local rows = {}
    for r = 1, tile.row_fragments do
      rows[r] = {}
      for i, distance in ipairs(matrix.a_lines) do
        rows[r][i] = line(weights, 16 * (r - 1) + distance)
      end
    end
    for t = 0, tile.token_fragments - 1 do
      local columns = line(tokens, t * tile.token_waves * matrix.columns)
      for r = 1, tile.row_fragments do
        local sum = sums[t * tile.row_fragments + r]
        sum:set(matrix.multiply(kind, rows[r], columns, sum:get()))
      end
    end
    tile.target.schedule_barrier() -- or every fragment is loaded first, into registers of its own
  end
end

---Results pass through workgroup memory, a fragment of tokens at a time, so that neighbouring threads store neighbours.
---@param tile lg.Tile
---@param pass lg.Pass
---@param sums lg.Variable[]
---@param repay fun(sum: lg.Value, row: lg.Value, token: lg.Value): lg.Value makes it the product
local function store_results(tile, pass, sums, repay)
  local target, matrix, thread = tile.target, tile.target.matrix, tile.target.thread()
  local at_once = tile.token_waves * matrix.columns
  for t = 0, tile.token_fragments - 1 do
    target.shared_barrier()
    for r = 0, tile.row_fragments - 1 do
      for i, sum in ipairs(k.elements(sums[t * tile.row_fragments + r + 1]:get())) do
        local row, token = matrix.sum_place(thread % target.wave, i - 1)
        token = tile.wave_token * matrix.columns + token
        local offset = token * RESULT_PITCH + (tile.wave_row + row) * 4
        sum = repay(sum, tile.wave_row + row + 16 * r, token + t * at_once)
        k.store(tile.weight_lines + offset + 64 * r, sum)
      end
    end
    target.shared_barrier()
    local row, first_token = tile.work.first_row + thread % ROWS, target.uniform(thread // ROWS)
    k.when(row:lt(tile.work.matrix_rows), function()
      k.loop(first_token, (tile.work.tokens - t * at_once):min(at_once), THREADS // ROWS, function(token)
        local sum = k.load(tile.weight_lines + (token * RESULT_PITCH + thread % ROWS * 4), "float")
        sink.store(pass, row, t * at_once + token, sum)
      end)
    end)
  end
end

---@param tile lg.Tile
---@param pass lg.Pass
---@param decoder lg.Decoder
---@param sums lg.Variable[] are set to the products
---@param convert fun(run: lg.Run): lg.List gives its weights as pairs
local function accumulate(tile, pass, decoder, sums, convert)
  local target, a, thread = tile.target, tile.a, tile.target.thread()
  -- Rows, tokens and runs past the end repeat the last one. Such runs meet zeros, and the others are not stored.
  local first_row, row_parts = decoder:locate_row((tile.work.first_row + thread // 2):min(tile.work.matrix_rows - 1))
  local row = pass.weights + k.long(first_row) * pass.stride
  local last_run, lines = k.ceildiv(a.length, RUN) - 1, THREADS // CHUNKS
  local sources = k.map(k.ceildiv(tile.tokens, lines), function(i)
    local column = tile.work:column((thread // CHUNKS + i * lines):min(tile.work.tokens - 1))
    return a["prepared" .. pass.format] + (k.long(column) * a.slots * 2 + thread % CHUNKS * 16)
  end)
  local table_base = tile.decoders:base(pass.format, a.shared)
  for _, sum in ipairs(sums) do
    sum:set(k.vector(k.repeated(0.0, target.matrix.sums)))
  end

  local function run_at(slot)
    return (slot // RUN + thread % 2):min(last_run)
  end
  ---One step's activations, then its weights.
  local function load(slot)
    local run = run_at(slot)
    local raw = decoder:fetch {
      row = row, unit = run // decoder.parts * decoder.unit_bytes, part = run % decoder.parts + row_parts,
      left = a.length - run * RUN,
    }
    return k.map(#sources, function(i)
      return k.load_words(sources[i + 1] + slot * 2, "int", 4, 16)
    end) .. raw
  end

  -- LLVM must not see this zero, or it keeps the first loads' addresses in registers from one gain to the next.
  local loaded = tile.loads_ahead and k.variables(load(target.settle(k.value(0.0)):as_int() & STEP))
  k.loop(0, a.slots, STEP, function(slot)
    local words = loaded and loaded:get() or load(slot)
    target.shared_barrier()
    local raw = { table.unpack(words, 4 * #sources + 1) }
    local run = decoder:decode(raw, run_at(slot) % decoder.parts + row_parts, table_base, thread % target.wave)
    local pairs = convert(run)
    k.store_words(tile.weight_lines + (thread // 2 * PITCH + thread % 2 * (2 * RUN)), pairs, 16)
    for i = 0, #sources - 1 do
      k.store_words(tile.token_lines + (thread // CHUNKS * PITCH + thread % CHUNKS * 16) + i * lines * PITCH,
        { table.unpack(words, 4 * i + 1, 4 * i + 4) }, 16)
    end
    if loaded then
      loaded:set(load((slot + STEP):min(a.slots - STEP)))
    end
    target.shared_barrier()
    multiply_step(tile, tile.decoders.operands[pass.format].kind, sums)
  end)
end

---Accumulates with a gain for each row, whose exponents it leaves in `row_exponents`.
---@param tile lg.Tile
---@param pass lg.Pass
---@param decoder lg.Decoder
---@param sums lg.Variable[]
local function accumulate_with_gains(tile, pass, decoder, sums)
  local target, thread = tile.target, tile.target.thread()
  gain.search(function(tried, factor)
    local largest = k.variable(0.0)
    accumulate(tile, pass, decoder, sums, function(run)
      local words, bounds = halves.f16_from_run(target, run, factor)
      largest:set(reduce.fold(largest:get() .. bounds, "max"))
      return words
    end)
    local wanted = gain.refit(tried, reduce.across(target, k.list { largest:get():as_int() }, 2, "max")[1])
    target.shared_barrier()
    k.when((thread % 2):eq(0), function()
      k.store(tile.row_exponents + thread // 2 * 4, tried)
      k.store(tile.weight_lines + thread // 2, k.int(wanted:ne(tried)), "u8")
    end)
    target.shared_barrier()
    local lanes = ROWS // 4 -- each reads whether four rows have changed
    local changes = k.list { k.load(tile.weight_lines + thread % lanes * 4, "int") }
    return wanted, target.uniform(reduce.across(target, changes, lanes, "max")[1]):ne(0)
  end)
end

---@param tile lg.Tile
---@param pass lg.Pass
local function multiply(tile, pass)
  local target, decoder, thread = tile.target, tile.decoders[pass.format], tile.target.thread()
  local sums = k.map(tile.token_fragments * tile.row_fragments, function()
    return k.variable(k.vector(k.repeated(0.0, target.matrix.sums)))
  end)
  local operands = tile.decoders.operands[pass.format]
  local has_row_gains = operands.kind == "f16" and not decoder.is_float
  if has_row_gains then
    accumulate_with_gains(tile, pass, decoder, sums)
  else
    accumulate(tile, pass, decoder, sums, function(run)
      return operands:weights(run, 1)
    end)
  end
  if operands.kind == "bf16" then
    return store_results(tile, pass, sums, function(sum)
      return sum * operands.repayment
    end)
  end

  if not has_row_gains then
    target.shared_barrier() -- the exponents overwrite lines
  end
  k.when(thread:lt(tile.work.tokens), function()
    local exponent = k.load(tile.a["exponents" .. pass.format] + k.long(tile.work:column(thread)) * 4, "int")
    k.store(tile.token_exponents + thread * 4, -exponent)
  end)
  store_results(tile, pass, sums, function(sum, row, token)
    local of_row = has_row_gains and k.load(tile.row_exponents + row * 4, "int") or 0
    return target.ldexp(sum, k.load(tile.token_exponents + token * 4, "int") - of_row)
  end)
end

---A tile of more tokens than rows decodes less for each product, but it can pad more, or leave compute units idle.
---@param matmul lg.Matmul
local function guard_wide(matmul)
  local target, tokens, given = matmul.target, matmul.strategy.tokens, matmul.x.ne1
  local is_snug = (k.round_up(given, tokens) * 8):le(k.round_up(given, ROWS) * 9)
  matmul.choice:when(is_snug, "the tiles would pad over an eighth more than narrow ones")
  local tiles = matmul.rows:ceildiv(ROWS) * matmul.sites
  matmul.choice:when(matmul.plan.compute_units:le(tiles * (target.workgroup_units or 1)), "there are too few tiles")
end

---@param matmul lg.Matmul
function tiled.plan(matmul)
  local target, tokens = matmul.target, matmul.strategy.tokens
  if tokens > ROWS then
    guard_wide(matmul)
  end
  local loads_ahead = matmul:knob("ahead", 0, { 0, 1 }) == 1
  local room = target.max_shared - (ROWS + tokens) * PITCH
  local decoders = tables(matmul, { weights = RUN, use = "pairs", table_budget = math.min(16384, room), room = room })
  local slots = k.round_up(matmul.length, STEP)
  local memory = memory_layout {
    { "tables", decoders.bytes }, { "weights", ROWS * PITCH }, { "tokens", tokens * PITCH },
  }
  local spec = { threads = THREADS, shared = memory.bytes, ints = { slots = slots } }
  spec.buffers = prepare_pairs(matmul, decoders, function(i)
    return { object = "pairs_" .. i, slots = slots }
  end)

  function spec.body(a)
    local thread, waves = target.thread(), THREADS // target.wave
    local token_waves = tokens > ROWS and waves // 2 or 2 -- a square share needs the fewest fragments
    local row_waves = waves // token_waves
    decoders:stage(a.shared, thread, THREADS)
    target.await_inputs()
    target.release_next()
    local work, wave = matmul:locate(a), target.uniform(thread // target.wave)
    local tile = {
      target = target, a = a, work = work, decoders = decoders, tokens = tokens, loads_ahead = loads_ahead,
      weight_lines = memory:at(a.shared).weights, token_lines = memory:at(a.shared).tokens,
      row_exponents = a.shared + (spec.shared - 4 * (ROWS + tokens)),
      token_exponents = a.shared + (spec.shared - 4 * tokens),
      token_waves = token_waves, row_fragments = ROWS // row_waves // 16,
      token_fragments = tokens // token_waves // target.matrix.columns,
      wave_row = wave % row_waves * (ROWS // row_waves), wave_token = wave // row_waves,
    }
    k.when(work.tokens:gt(0), function()
      matmul:each_pass(work, function(pass)
        multiply(tile, pass)
      end)
    end)
  end
  matmul:dispatch(tiling.fixed(matmul, ROWS), spec)
end

return tiled
