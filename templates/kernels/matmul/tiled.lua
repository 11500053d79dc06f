-- Prefill on the matrix units. A workgroup takes a tile of rows and tokens. At each step its threads decode one run
-- each to 16-bit floats and copy the tokens' activations beside them, in workgroup memory; then its waves multiply.
local gain = require "kernels.matmul.gain"
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local prepare = require "kernels.matmul.prepare"
local reduce = require "kernels.common.reduce"
local tables = require "kernels.matmul.tables"

local tiled = {}

local RUN, STEP, THREADS, ROWS = 32, 64, 256, 128
local PITCH = 2 * STEP + 16 -- the padding spreads a fragment's lines over the banks
local CHUNKS = 2 * STEP // 16 -- of 16 bytes, in a line
local RESULT_PITCH = 4 * ROWS + 16

---@class lg.Tile
---@field target lg.Target
---@field a table<string, lg.Value>
---@field site lg.Site
---@field decoders lg.Decoders
---@field tokens integer
---@field loads_ahead boolean a step's loads are in flight during the products of the step before
---@field first_row lg.Value
---@field weight_lines lg.Value
---@field token_lines lg.Value
---@field row_exponents lg.Value of the gains; they take the end of the lines after the last step, clear of the results
---@field token_exponents lg.Value negated
---@field token_waves integer waves side by side along the tokens
---@field row_fragments integer for each wave
---@field token_fragments integer
---@field wave_row lg.Value
---@field wave_token lg.Value which of the `token_waves`

---Integer codes take their gain from their scales. Other floats than f16 would each have to be examined.
---@param target lg.Target
---@param decoder lg.Decoder
---@return "f16"|"bf16" kind of float that the tiles hold
local function kind_for(target, decoder)
  local suits_f16 = not decoder.is_float or halves.stored(decoder.groups, "f16")
  return target.f16_pair and suits_f16 and "f16" or "bf16"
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
---@param repay? fun(row: lg.Value, token: lg.Value): lg.Value the exponent that undoes a sum's gains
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
        sum = repay and target.ldexp(sum, repay(tile.wave_row + row + 16 * r, token + t * at_once)) or sum
        k.store(tile.weight_lines + offset + 64 * r, sum)
      end
    end
    target.shared_barrier()
    local row, first_token = tile.first_row + thread % ROWS, target.uniform(thread // ROWS)
    k.when(row:lt(tile.a.rows), function()
      k.loop(first_token, (tile.site.tokens - t * at_once):min(at_once), THREADS // ROWS, function(token)
        local sum = k.load(tile.weight_lines + (token * RESULT_PITCH + thread % ROWS * 4), "float")
        pass.store(row, t * at_once + token, sum)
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
  local row = pass.weights + k.long((tile.first_row + thread // 2):min(a.rows - 1)) * pass.stride
  local last_run, lines = k.ceildiv(a.length, RUN) - 1, THREADS // CHUNKS
  local sources = k.map(k.ceildiv(tile.tokens, lines), function(i)
    local column = tile.site:column((thread // CHUNKS + i * lines):min(tile.site.tokens - 1))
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
      row = row, unit = run // decoder.parts * decoder.unit_bytes, part = run % decoder.parts,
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
    local run = decoder:decode(raw, run_at(slot) % decoder.parts, table_base, thread % target.wave)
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
    multiply_step(tile, kind_for(target, decoder), sums)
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
  if kind_for(target, decoder) == "bf16" then
    accumulate(tile, pass, decoder, sums, function(run)
      return halves.from_run(target, run)
    end)
    return store_results(tile, pass, sums)
  end

  if decoder.is_float then
    accumulate(tile, pass, decoder, sums, function(run)
      return assert(halves.stored(run.groups, "f16"))
    end)
    target.shared_barrier() -- the exponents overwrite lines
  else
    accumulate_with_gains(tile, pass, decoder, sums)
  end
  k.when(thread:lt(tile.site.tokens), function()
    local exponent = k.load(tile.a["exponents" .. pass.format] + k.long(tile.site:column(thread)) * 4, "int")
    k.store(tile.token_exponents + thread * 4, -exponent)
  end)
  store_results(tile, pass, sums, function(row, token)
    local of_row = decoder.is_float and 0 or k.load(tile.row_exponents + row * 4, "int")
    return k.load(tile.token_exponents + token * 4, "int") - of_row
  end)
end

---A tile of more tokens than rows decodes less for each product, but it can pad more, or leave compute units idle.
---@param problem lg.Problem
local function guard_wide(problem)
  local target, tokens, given = problem.target, problem.strategy.tokens, problem.plan.dst.ne1
  problem.choice:when((k.round_up(given, tokens) * 8):le(k.round_up(given, ROWS) * 9), "the tiles would pad too much")
  local tiles = problem.rows:ceildiv(ROWS) * problem.sites
  problem.choice:when(problem.plan.compute_units:le(tiles * (target.workgroup_units or 1)), "there are too few tiles")
end

---@param problem lg.Problem
function tiled.plan(problem)
  local target, tokens = problem.target, problem.strategy.tokens
  if tokens > ROWS then
    guard_wide(problem)
  end
  local loads_ahead = problem:knob("ahead", 0, { 0, 1 }) == 1
  local tile_bytes = (ROWS + tokens) * PITCH
  local room = target.max_shared - tile_bytes
  local decoders = tables(problem, { weights = RUN, use = "pairs", table_budget = math.min(16384, room), room = room })
  local slots = k.round_up(problem.length, STEP)
  local spec = { threads = THREADS, shared = decoders.bytes + tile_bytes, buffers = {}, ints = { slots = slots } }
  spec.grid = { problem.rows:ceildiv(ROWS) }
  for i, decoder in ipairs(decoders) do
    spec.buffers["prepared" .. i] = problem.choice:workspace(problem.columns * slots * 2)
    if kind_for(target, decoder) == "f16" then
      spec.buffers["exponents" .. i] = problem.choice:workspace(problem.columns * 4)
    end
  end
  for i, decoder in ipairs(decoders) do
    local prepared, exponents = spec.buffers["prepared" .. i], spec.buffers["exponents" .. i]
    local layout = { object = "pairs_" .. i, slots = slots }
    if exponents then
      prepare.f16_pairs(problem, decoder, { prepared = prepared, exponents = exponents }, layout)
    else
      prepare.pairs(problem, decoder, prepared, layout)
    end
  end

  function spec.body(a)
    local thread, waves = target.thread(), THREADS // target.wave
    local token_waves = tokens > ROWS and waves // 2 or 2 -- a square share needs the fewest fragments
    local row_waves = waves // token_waves
    decoders:stage(a.shared, thread, THREADS)
    target.await_inputs()
    target.release_next()
    local site, wave = problem:locate(a), target.uniform(thread // target.wave)
    local tile = {
      target = target, a = a, site = site, decoders = decoders, tokens = tokens, loads_ahead = loads_ahead,
      first_row = target.workgroup(1) * ROWS,
      weight_lines = a.shared + decoders.bytes, token_lines = a.shared + (decoders.bytes + ROWS * PITCH),
      row_exponents = a.shared + (spec.shared - 4 * (ROWS + tokens)),
      token_exponents = a.shared + (spec.shared - 4 * tokens),
      token_waves = token_waves, row_fragments = ROWS // row_waves // 16,
      token_fragments = tokens // token_waves // target.matrix.columns,
      wave_row = wave % row_waves * (ROWS // row_waves), wave_token = wave // row_waves,
    }
    k.when(site.tokens:gt(0), function()
      problem:each_pass(site, function(pass)
        multiply(tile, pass)
      end)
    end)
  end
  problem:dispatch(spec)
end

return tiled
