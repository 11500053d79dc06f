-- Prefill on the matrix units. A workgroup takes a tile of rows and tokens. At each step its threads decode one run
-- each to bf16 and copy the tokens' activations beside them, in workgroup memory; then its waves multiply the two.
local halves = require "kernels.halves"
local k = require "lanegen.kernel"
local prepare = require "kernels.matmul.prepare"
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
---@field tokens integer
---@field loads_ahead boolean a step's loads are in flight during the products of the step before
---@field first_row lg.Value
---@field weight_lines lg.Value
---@field token_lines lg.Value
---@field token_waves integer waves side by side along the tokens
---@field row_fragments integer for each wave
---@field token_fragments integer
---@field wave_row lg.Value
---@field wave_token lg.Value which of the `token_waves`

---@param tile lg.Tile
---@param sums lg.Variable[] by token fragment, then by row fragment
local function multiply_step(tile, sums)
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
        sum:set(matrix.multiply("bf16", rows[r], columns, sum:get()))
      end
    end
    tile.target.schedule_barrier() -- or every fragment is loaded first, into registers of its own
  end
end

---Results pass through workgroup memory, a fragment of tokens at a time, so that neighbouring threads store neighbours.
---@param tile lg.Tile
---@param pass lg.Pass
---@param sums lg.Variable[]
local function store_results(tile, pass, sums)
  local target, matrix, thread = tile.target, tile.target.matrix, tile.target.thread()
  local at_once = tile.token_waves * matrix.columns
  for t = 0, tile.token_fragments - 1 do
    target.shared_barrier()
    for r = 0, tile.row_fragments - 1 do
      for i, sum in ipairs(k.elements(sums[t * tile.row_fragments + r + 1]:get())) do
        local row, token = matrix.sum_place(thread % target.wave, i - 1)
        local offset = (tile.wave_token * matrix.columns + token) * RESULT_PITCH + (tile.wave_row + row) * 4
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
---@param table_base lg.Value
local function multiply(tile, pass, decoder, table_base)
  local target, a, thread = tile.target, tile.a, tile.target.thread()
  -- Rows, tokens and runs past the end repeat the last one. Such runs meet zeros, and the others are not stored.
  local row = pass.weights + k.long((tile.first_row + thread // 2):min(a.rows - 1)) * pass.stride
  local last_run, lines = k.ceildiv(a.length, RUN) - 1, THREADS // CHUNKS
  local sources = k.map(k.ceildiv(tile.tokens, lines), function(i)
    local column = tile.site:column((thread // CHUNKS + i * lines):min(tile.site.tokens - 1))
    return a["prepared" .. pass.format] + (k.long(column) * a.slots * 2 + thread % CHUNKS * 16)
  end)
  local sums = k.map(tile.token_fragments * tile.row_fragments, function()
    return k.variable(k.vector(k.repeated(0.0, target.matrix.sums)))
  end)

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

  local loaded = tile.loads_ahead and k.variables(load(k.value(0)))
  k.loop(0, a.slots, STEP, function(slot)
    local words = loaded and loaded:get() or load(slot)
    target.shared_barrier()
    local raw = { table.unpack(words, 4 * #sources + 1) }
    local run = decoder:decode(raw, run_at(slot) % decoder.parts, table_base, thread % target.wave)
    local pairs = halves.from_run(target, run)
    k.store_words(tile.weight_lines + (thread // 2 * PITCH + thread % 2 * (2 * RUN)), pairs, 16)
    for i = 0, #sources - 1 do
      k.store_words(tile.token_lines + (thread // CHUNKS * PITCH + thread % CHUNKS * 16) + i * lines * PITCH,
        { table.unpack(words, 4 * i + 1, 4 * i + 4) }, 16)
    end
    if loaded then
      loaded:set(load((slot + STEP):min(a.slots - STEP)))
    end
    target.shared_barrier()
    multiply_step(tile, sums)
  end)
  store_results(tile, pass, sums)
end

---A tile of more tokens than rows decodes less for each product, but it can pad more, or leave compute units idle.
---@param problem lg.Problem
local function guard_wide(problem)
  local target, tokens, given = problem.target, problem.strategy.tokens, problem.plan.dst.ne1
  problem.choice:when((k.round_up(given, tokens) * 8):le(k.round_up(given, ROWS) * 9), "the tiles would pad too much")
  local tiles = problem.rows:ceildiv(ROWS) * problem.sites
  problem.choice:when((tiles * (target.workgroup_units or 1)):lt(target.compute_units):eq(0), "there are too few tiles")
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
  for i in ipairs(decoders) do
    spec.buffers["prepared" .. i] = problem.choice:workspace(problem.columns * slots * 2)
  end
  for i, decoder in ipairs(decoders) do
    prepare.pairs(problem, decoder, spec.buffers["prepared" .. i], { object = "pairs_" .. i, slots = slots })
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
      target = target, a = a, site = site, tokens = tokens, loads_ahead = loads_ahead,
      first_row = target.workgroup(1) * ROWS,
      weight_lines = a.shared + decoders.bytes, token_lines = a.shared + (decoders.bytes + ROWS * PITCH),
      token_waves = token_waves, row_fragments = ROWS // row_waves // 16,
      token_fragments = tokens // token_waves // target.matrix.columns,
      wave_row = wave % row_waves * (ROWS // row_waves), wave_token = wave // row_waves,
    }
    k.when(site.tokens:gt(0), function()
      problem:each_pass(site, function(pass)
        multiply(tile, pass, decoders[pass.format], decoders:base(pass.format, a.shared))
      end)
    end)
  end
  problem:dispatch(spec)
end

return tiled
