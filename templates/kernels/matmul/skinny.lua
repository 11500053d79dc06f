-- Decode for a few tokens on the matrix units. A workgroup takes its rows a band at a time, and a band a slab of
-- columns at a time. Its waves share the slab out and keep its activations in registers, while tiles of rows stream
-- past through a ring; weights go from the lane function to the matrix unit without touching memory again. Each wave
-- keeps sums of its own, so the waves meet only at the end of a band.
local halves = require "kernels.halves"
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.decoder"
local prepare = require "kernels.matmul.prepare"
local staging = require "kernels.matmul.staging"
local tables = require "kernels.matmul.tables"
local weights = require "kernels.weights"

local skinny = {}

local PARTIAL_BYTES = 56 * 1024 -- the most that the waves' sums for a band may take
local TILE = 16 -- rows of one matrix product

---@class lg.Skinny
---@field problem lg.Problem
---@field decoders lg.Decoders
---@field waves integer
---@field tiles integer of rows, in a stage
---@field fragments integer of tokens
---@field a table<string, lg.Value>
---@field site lg.Site
---@field partials lg.Value by tile of rows, wave, fragment of tokens, lane and sum

---@class lg.Band
---@field pass lg.Pass
---@field first_row lg.Value
---@field count lg.Value

---@param self lg.Skinny
---@return integer sums that one wave has for a tile of rows
local function tile_sums(self)
  return TILE * self.fragments * self.problem.target.matrix.columns
end

---@param self lg.Skinny
---@param visit fun(band: lg.Band)
local function each_band(self, visit)
  local a = self.a
  local first = self.problem.target.workgroup(1) * a.share
  local limit = k.select(self.site.tokens:gt(0), (first + a.share):min(a.rows), 0)
  self.problem:each_pass(self.site, function(pass)
    k.loop(first, limit, a.band, function(first_row)
      visit { pass = pass, first_row = first_row, count = a.band:min(limit - first_row) }
    end)
  end)
end

---Runs `visit` for each slab, with a function that runs its argument for each of the slab's stages.
---@param self lg.Skinny
---@param band lg.Band
---@param visit fun(first_run: lg.Value, each_stage: fun(visit: fun(source: lg.RingSource, first: lg.Value)))
local function each_slab(self, band, visit)
  local pass, a, rows = band.pass, self.a, self.tiles * TILE
  local decoder, slab = self.decoders[pass.format], a["slab" .. pass.format]
  local bytes = slab // decoder.parts * decoder.unit_bytes
  k.loop(0, k.ceildiv(a.length, decoder.weights), slab, function(first_run)
    visit(first_run, function(visit_stage)
      k.loop(0, band.count, rows, function(first)
        visit_stage(staging.source(decoder, a, pass, {
          first_row = band.first_row + first, rows = (band.count - first):min(rows), bytes = bytes,
          first_byte = first_run // decoder.parts * decoder.unit_bytes, pitch = staging.pitch(bytes, pass.stride),
        }), first)
      end)
    end)
  end)
end

---A lane's run in a slab. The lanes of a row take runs far apart, which spreads blocks of odd sizes over the banks; for
---plain floats, neighbouring runs do that.
---@param self lg.Skinny
---@param pass lg.Pass
---@param first_run lg.Value
---@return lg.Value run within the slab, and within the row
---@return lg.Value is_real false if that run only stands in for one past the end
---@return lg.Value busy waves
local function place_in_slab(self, pass, first_run)
  local target, a = self.problem.target, self.a
  local runs = (k.ceildiv(a.length, self.decoders[pass.format].weights) - first_run):min(a["slab" .. pass.format])
  local wave, wave_runs = target.thread() // target.wave, target.matrix.depth // target.matrix.lane_depth
  local busy, group = k.ceildiv(runs, wave_runs), target.matrix.depth_group(target.thread() % target.wave)
  local run = self.decoders[pass.format].ragged and wave * wave_runs + group or group * busy + wave
  return run:min(runs - 1), run:lt(runs) & wave:lt(busy), busy
end

---@param self lg.Skinny
---@param pass lg.Pass
---@param first_run lg.Value
---@return lg.List words for each fragment of tokens, the lane's run of activations; zeros if it has none
local function load_activations(self, pass, first_run)
  local target, a, chunks = self.problem.target, self.a, self.decoders[pass.format].weights // 8
  local run, is_real = place_in_slab(self, pass, first_run)
  return k.map(self.fragments, function(fragment)
    local token = fragment * target.matrix.columns + target.matrix.line(target.thread() % target.wave)
    return k.either(is_real & token:lt(self.site.tokens), function()
      local first = a["prepared" .. pass.format]
        + ((first_run + run) * chunks * a.columns + self.site:column(token)) * 16
      return k.map(chunks, function(chunk)
        return k.load_words(first + chunk * a.columns * 16, "int", 4, 16)
      end)
    end, k.repeated(0, 4 * chunks))
  end)
end

---@param words lg.Value[]
---@param first integer
---@param count integer
---@return lg.Value[]
local function slice(words, first, count)
  return { table.unpack(words, first + 1, first + count) }
end

---Adds one tile of rows times the wave's activations to the wave's sums.
---@param self lg.Skinny
---@param pass lg.Pass
---@param tile { raw: lg.List[], part: lg.Value, columns: lg.List, sums: lg.Value, is_first: lg.Value }
local function multiply_tile(self, pass, tile)
  local target, decoder = self.problem.target, self.decoders[pass.format]
  local matrix, table_base, lines = target.matrix, self.decoders:base(pass.format, self.a.shared), {}
  local fragment_bytes, step = 4 * TILE * matrix.columns, matrix.lane_depth // 2
  local sums = k.map(self.fragments, function(f)
    return k.vector(k.select(tile.is_first, 0, k.load_words(tile.sums + f * fragment_bytes, "float", matrix.sums, 16)))
  end)
  for i, words in ipairs(tile.raw) do
    -- Each pair is made just before its product, which keeps few of them in registers.
    local run = decoder:decode(words, tile.part, table_base, target.thread() % target.wave)
    lines[i] = k.deferred(halves.from_run, target, run, decoder:shrinks())
  end
  for first = 0, decoder.weights // 2 - 1, step do
    local operand = {}
    for i, line in ipairs(lines) do
      operand[i] = slice(line, first, step)
    end
    for f = 1, self.fragments do
      local columns = slice(tile.columns, (f - 1) * decoder.weights // 2 + first, step)
      sums[f] = matrix.multiply("bf16", operand, columns, sums[f])
    end
  end
  for f, fragment in ipairs(sums) do
    k.store_words(tile.sums + (f - 1) * fragment_bytes, k.elements(fragment), 16)
  end
end

---Adds up the waves' sums for a band, and stores the results.
---@param self lg.Skinny
---@param band lg.Band
local function gather(self, band)
  local target, count, pass = self.problem.target, tile_sums(self), band.pass
  local matrix, _, _, busy = target.matrix, place_in_slab(self, pass, k.value(0))
  k.loop(target.thread(), k.ceildiv(band.count, TILE) * count, self.waves * target.wave, function(index)
    local first, sum = self.partials + (index // count * self.waves * count + index % count) * 4, k.value(0.0)
    for wave = 0, self.waves - 1 do
      sum = k.select(busy:gt(wave), sum + k.load(first + wave * count * 4, "float"), sum)
    end
    local row, token = matrix.sum_place(index // matrix.sums % target.wave, index % matrix.sums)
    row, token = row + index // count * TILE, token + index % count // (TILE * matrix.columns) * matrix.columns
    k.when(row:lt(band.count) & token:lt(self.site.tokens), function()
      pass.store(band.first_row + row, token, self.decoders[pass.format]:shrinks() and sum * halves.UNSHRINK or sum)
    end)
  end)
end

---@param self lg.Skinny
---@param ring lg.Ring
---@param band lg.Band
local function multiply(self, ring, band)
  local target, pass = self.problem.target, band.pass
  local matrix, lane = target.matrix, target.thread() % target.wave
  local wave = target.uniform(target.thread() // target.wave)
  local decoder = self.decoders[pass.format]
  each_slab(self, band, function(first_run, each_stage)
    local columns = load_activations(self, pass, first_run)
    local run, _, busy = place_in_slab(self, pass, first_run)
    local phase = staging.phase(decoder, pass, band.first_row, first_run // decoder.parts * decoder.unit_bytes)
    each_stage(function(source, first)
      local stage = ring.acquire(source)
      k.loop(0, k.select(wave:lt(busy), target.pin(source.rows), 0), TILE, function(counter)
        local tile_row = target.pin(counter)
        local raw = {}
        for i, distance in ipairs(matrix.a_lines) do
          local row = matrix.line(lane) + distance
          raw[i] = staging.fetch(decoder, pass, {
            stage = stage + tile_row * source.pitch, source = source, phase = phase, part = run % decoder.parts,
            offset = row * source.pitch + run // decoder.parts * decoder.unit_bytes,
            row = band.first_row + (first + tile_row + row):min(band.count - 1),
            alignment = decoder.ragged and 16 or nil,
          })
        end
        local sums = self.partials + (wave * tile_sums(self) + lane * matrix.sums) * 4
        multiply_tile(self, pass, {
          raw = raw, part = run % decoder.parts, columns = columns, is_first = first_run:eq(0),
          sums = sums + (first + tile_row) * (self.waves * tile_sums(self) * 4 // TILE),
        })
      end)
      ring.release()
    end)
  end)
  ring.barrier()
  gather(self, band)
  ring.barrier()
end

---Divides a row into equal slabs of whole units and waves, small enough that two stages fit in `room` bytes.
---@param self lg.Skinny
---@param decoder lg.Decoder
---@param room integer
---@return lg.Expression runs in a slab
---@return lg.Expression bytes in a stage
local function plan_slabs(self, decoder, room)
  local matrix = self.problem.target.matrix
  local function stage_bytes(runs)
    return staging.stage_bytes(self.tiles * TILE, runs // decoder.parts * decoder.unit_bytes)
  end
  local wave_runs = matrix.depth // matrix.lane_depth
  local multiple = math.max(wave_runs, decoder.parts)
  local most = self.waves * wave_runs // multiple * multiple
  while 2 * stage_bytes(most) > room do
    most = most - multiple
  end
  assert(most > 0, "two stages of weights do not fit in workgroup memory")
  local runs = self.problem.length:ceildiv(decoder.weights)
  local slab = k.round_up(runs:ceildiv(runs:ceildiv(most)), multiple)
  return slab, stage_bytes(slab)
end

---@param problem lg.Problem
function skinny.plan(problem)
  local target = problem.target
  -- Runs of 64 decode faster, but their stages are large, and their words must fit the registers.
  local words = #new_decoder(problem.formats[1], target, { weights = 64, use = "pairs" }).pieces
  local run = problem:knob("run", problem:bits_per_weight() <= 3 and words <= 12 and 64 or 32, { 32, 64 })
  local self = {
    problem = problem,
    waves = problem:knob("waves", 16, { 8, 12, 15, 16 }),
    tiles = problem:knob("tiles", (run == 64 or problem:bits_per_weight() > 10) and 1 or 2, { 1, 2 }),
    fragments = problem.strategy.tokens // target.matrix.columns,
  }
  local tile_bytes = self.waves * tile_sums(self) * 4
  local band_tiles = math.max(math.min(PARTIAL_BYTES, target.max_shared // 4) // tile_bytes, 1)
  local free = target.max_shared - band_tiles * tile_bytes - staging.ring_bytes
  local table_room = free * 3 // 5
  self.decoders = tables(problem, {
    weights = run, use = "pairs", room = table_room,
    table_budget = math.min(problem:knob("table_kib", 64, { 16, 32, 48, 64, 96 }) * 1024, table_room),
  })

  local spec = { threads = self.waves * target.wave + target.ring_threads, shared = target.max_shared, buffers = {} }
  local ints, slots = { early = problem.plan.constant_weights, columns = problem.columns, stage_bytes = 0 }, {}
  for i, decoder in ipairs(self.decoders) do
    local slab, stage_bytes = plan_slabs(self, decoder, free - self.decoders.bytes)
    ints["slab" .. i], ints.stage_bytes = slab, stage_bytes:max(ints.stage_bytes)
    slots[i] = k.round_up(problem.length, decoder.weights)
    problem.choice:when((slots[i] * problem.columns):lt(1 << 30), "there are too many activations")
    spec.buffers["prepared" .. i] = problem.choice:workspace(slots[i] * problem.columns * 2)
  end
  for i, matrix in ipairs(problem.matrices) do
    if (self.decoders[i] or self.decoders[1]).ragged then
      problem.choice:when(weights.aligned(matrix.operand, 16) & (problem.length % run):eq(0),
        "the rows are not whole, aligned runs")
    end
  end
  for i, decoder in ipairs(self.decoders) do
    local layout = { object = ("columns%d_%d"):format(decoder.weights, i), slots = slots[i], by_column = true }
    prepare.pairs(problem, decoder, spec.buffers["prepared" .. i], layout)
  end
  local tiles = problem.rows:ceildiv(staging.workgroups(problem, 1 << 20)):ceildiv(TILE)
  ints.share, ints.band = tiles * TILE, tiles:ceildiv(tiles:ceildiv(band_tiles)) * TILE
  ints.ring_at = ints.band * (tile_bytes // TILE) + self.decoders.bytes
  -- A deeper ring only puts more weights in the activations' way.
  local depth = problem:knob("depth", self.tiles == 1 and 4 or 3, { 2, 3, 4, 6 })
  ints.depth = ((target.max_shared - staging.ring_bytes - ints.ring_at) // ints.stage_bytes):min(depth)
  spec.ints, spec.grid = ints, { problem.rows:ceildiv(ints.share) }

  function spec.body(a)
    target.release_next()
    self.a, self.site, self.partials = a, problem:locate(a), a.shared + self.decoders.bytes
    target.ring {
      memory = a.shared + a.ring_at,
      depth = a.depth, stage_bytes = a.stage_bytes, consumers = self.waves * target.wave, early = a.early:ne(0),
      produce = function(fill)
        each_band(self, function(band)
          each_slab(self, band, function(_, each_stage)
            each_stage(fill)
          end)
        end)
      end,
      consume = function(ring)
        self.decoders:stage(a.shared, target.thread(), self.waves * target.wave)
        ring.barrier()
        target.await_inputs()
        each_band(self, function(band)
          multiply(self, ring, band)
        end)
      end,
    }
  end
  problem:dispatch(spec)
end

return skinny
