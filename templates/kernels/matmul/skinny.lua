-- Decode for a few tokens on the matrix units. A workgroup takes its rows a band at a time, and a band a slab of
-- columns at a time. Its waves share the slab out and keep its activations in registers, while tiles of rows stream
-- past through a ring; weights go from the lane function to the matrix unit without touching memory again. Each wave
-- keeps sums of its own, so the waves meet only at the end of a band.
local columns = require "kernels.matmul.skinny.columns"
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.kernel.decoder"
local prepare = require "kernels.matmul.prepare"
local slabs = require "kernels.matmul.skinny.slabs"
local staging = require "kernels.matmul.staging"
local tables = require "kernels.matmul.tables"
local weights = require "kernels.common.weights"

local skinny = {}

local PRODUCERS = 4 -- waves that fill the ring: one alone takes as long over a stage's rows as their products do
local TILE = 16 -- rows of one matrix product

---@class lg.Skinny
---@field problem lg.Problem
---@field decoders lg.Decoders
---@field waves integer
---@field stage_rows integer whole tiles
---@field fragments integer of tokens
---@field a table<string, lg.Value>
---@field site lg.Site
---@field ahead_bytes integer
---@field ahead lg.Value room for the next slab's activations
---@field partials lg.Value by tile of rows, wave, fragment of tokens, lane and sum

---@class lg.Band
---@field pass lg.Pass
---@field first_row lg.Value
---@field count lg.Value
---@field is_first lg.Value of its pass
---@field is_last lg.Value

---@param self lg.Skinny
---@return integer sums that one wave has for a tile of rows
local function tile_sums(self)
  return TILE * self.fragments * self.problem.target.matrix.columns
end

---@param self lg.Skinny
---@param visit fun(band: lg.Band)
local function each_band(self, visit)
  local a = self.a
  local first, count = staging.own_rows(self.problem.target, a)
  local limit = k.select(self.site.tokens:gt(0), first + count, 0)
  self.problem:each_pass(self.site, function(pass)
    k.loop(first, limit, a.band, function(first_row)
      visit {
        pass = pass, first_row = first_row, count = a.band:min(limit - first_row),
        is_first = first_row:eq(first), is_last = (first_row + a.band):ge(limit),
      }
    end)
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
      local tokens = slice(tile.columns, (f - 1) * decoder.weights // 2 + first, step)
      sums[f] = matrix.multiply("bf16", operand, tokens, sums[f])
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
  local matrix, busy = target.matrix, slabs.busy(self, slabs.at(self, band, k.value(0)))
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
  slabs.each(self, band, function(slab)
    local activations = columns.load(self, slab)
    local run, busy = slabs.run(self, slab, matrix.depth_group(lane)), slabs.busy(self, slab)
    local phase = staging.phase(decoder, pass, band.first_row, slabs.bytes(decoder, slab.first_run))
    slabs.each_stage(self, slab, function(source, first)
      local stage = ring.acquire(source)
      k.loop(0, k.select(wave:lt(busy), target.pin(source.rows), 0), TILE, function(counter)
        local tile_row = target.pin(counter)
        local raw = {}
        for i, distance in ipairs(matrix.a_lines) do
          local row = matrix.line(lane) + distance
          raw[i] = staging.fetch(decoder, pass, {
            stage = stage + (tile_row + distance) * source.pitch, source = source, phase = phase,
            part = run % decoder.parts, offset = matrix.line(lane) * source.pitch + slabs.bytes(decoder, run),
            row = band.first_row + (first + tile_row + row):min(band.count - 1),
            alignment = decoder.ragged and k.alignment(decoder.unit_bytes | 16) or nil,
          })
        end
        local sums = self.partials + (wave * tile_sums(self) + lane * matrix.sums) * 4
        multiply_tile(self, pass, {
          raw = raw, part = run % decoder.parts, columns = activations, is_first = slab.first_run:eq(0),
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

---@param self lg.Skinny
local function run_kernel(self)
  local target, a = self.problem.target, self.a
  local consumers = self.waves * target.wave
  target.release_next()
  self.site = self.problem:locate(a)
  staging.run(target, a, {
    consumers = consumers,
    producers = PRODUCERS,
    produce = function(fill)
      each_band(self, function(band)
        slabs.each(self, band, function(slab)
          slabs.each_stage(self, slab, fill)
        end)
      end)
    end,
    consume = function(ring)
      self.decoders:stage(a.shared, target.thread(), consumers)
      ring.open()
      target.await_inputs()
      each_band(self, function(band)
        multiply(self, ring, band)
      end)
    end,
  })
end

---Runs of 64 decode faster, but their stages are large, and their words must fit the registers. Half as many waves have
---twice the registers, and half the sums to keep, which is what two fragments of tokens run short of.
---@param self lg.Skinny
---@return integer run
---@return integer waves
local function default_shape(self)
  local problem = self.problem
  local bits, words = problem:bits_per_weight(), 0
  for _, format in ipairs(problem.formats) do
    words = math.max(words, #new_decoder(format, problem.target, { weights = 64, use = "pairs" }).pieces)
  end
  if self.fragments > 1 and bits < 16 and words <= 18 then
    return 64, 8
  end
  return self.fragments == 1 and bits <= 3 and words <= 12 and 64 or 32, 16
end

---Dispatches the kernels that prepare the activations.
---@param self lg.Skinny
---@return table<string, lg.PlanOperand> buffers
local function prepare_columns(self)
  local problem, buffers, layouts = self.problem, {}, {}
  for i, decoder in ipairs(self.decoders) do
    local slots = k.round_up(problem.length, decoder.weights)
    problem.choice:when((slots * problem.columns):lt(1 << 30), "there are too many activations")
    buffers["prepared" .. i] = problem.choice:workspace(slots * problem.columns * 2)
    layouts[i] = { object = ("columns%d_%d"):format(decoder.weights, i), slots = slots, by_column = true }
  end
  for i, matrix in ipairs(problem.matrices) do
    local decoder = self.decoders[i] or self.decoders[1]
    if decoder.ragged then
      problem.choice:when(weights.aligned(matrix.operand, 16) & (problem.length % decoder.weights):eq(0),
        "the rows are not whole, aligned runs")
    end
  end
  for i, decoder in ipairs(self.decoders) do
    prepare.pairs(problem, decoder, buffers["prepared" .. i], layouts[i])
  end
  return buffers
end

---Workgroup memory holds the tables, the activations ahead, the waves' sums for a band, and the ring.
---@param problem lg.Problem
function skinny.plan(problem)
  local target = problem.target
  local self = { problem = problem, fragments = problem.strategy.tokens // target.matrix.columns }
  local usual_run, usual_waves = default_shape(self)
  local run = problem:knob("run", usual_run, { 32, 64 })
  self.waves = problem:knob("waves", usual_waves, { 8, 12, 16 })
  -- Memory and registers are left over, so that the next product's activations can be prepared beside this kernel.
  local shared = target.max_shared - (target.least_shared or 0) * self.fragments
  self.ahead_bytes = columns.bytes_ahead(self, run)
  local tile_bytes = self.waves * tile_sums(self) * 4
  local sums_kib = problem:knob("sums_kib", target.max_shared // 4096, { 32, 40, 64 })
  local band_tiles = math.max(sums_kib * 1024 // tile_bytes, 1)
  local free = shared - band_tiles * tile_bytes - self.ahead_bytes - target.rings.bytes
  local table_room = free * 5 // 8
  for _, format in ipairs(problem.formats) do -- a stage holds at least a block of each row
    table_room = math.min(table_room, free - 2 * staging.stage_bytes(TILE, format.block_bytes))
  end
  self.decoders = tables(problem, {
    weights = run, use = "pairs", room = table_room,
    table_budget = math.min(problem:knob("table_kib", 32, { 16, 32, 48, 64 }) * 1024, table_room),
  })
  free = free - self.decoders.bytes

  -- Two tiles halve what stages cost the waves, but the ring must stay deep, and its stages small enough to pace.
  local double = slabs.full_stage_bytes(self, self.decoders[#self.decoders], 2 * TILE)
  self.stage_rows = TILE * problem:knob("tiles", double <= math.min(free // 3, 37 * 1024) and 2 or 1, { 1, 2 })
  local ints = { columns = problem.columns, stage_bytes = 0 }
  for i, decoder in ipairs(self.decoders) do
    local runs = slabs.plan(self, decoder, free)
    ints["slab" .. i] = runs
    ints.stage_bytes = staging.stage_bytes(self.stage_rows, slabs.bytes(decoder, runs)):max(ints.stage_bytes)
  end
  local buffers, workgroups = prepare_columns(self), staging.share_rows(problem, 1 << 20, ints)
  local tiles = problem.rows:ceildiv(workgroups):ceildiv(TILE)
  ints.band = tiles:ceildiv(tiles:ceildiv(band_tiles)) * TILE
  ints.ring_at = ints.band * (tile_bytes // TILE) + self.decoders.bytes + self.ahead_bytes
  -- Narrow weights arrive faster than they decode, so they keep out of the way while the activations are prepared.
  staging.pace(problem, ints, shared - ints.ring_at, { lead_kib = problem:bits_per_weight() <= 3.5 and 24 or nil })

  problem:dispatch {
    threads = self.waves * target.wave + PRODUCERS * target.rings.producer_threads,
    workgroups = target.overlaps and 1.125 or nil, shared = shared,
    grid = { workgroups }, buffers = buffers, ints = ints,
    body = function(a)
      self.a, self.ahead = a, a.shared + self.decoders.bytes
      self.partials = self.ahead + self.ahead_bytes
      run_kernel(self)
    end,
  }
end

return skinny
