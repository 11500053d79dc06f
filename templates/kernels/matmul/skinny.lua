-- Decode for a few tokens on the matrix units. A workgroup takes a run of rows, a slab of columns at a time. Its waves
-- share the slab out and keep its activations in registers, while tiles of rows stream past through a ring; weights go
-- from the lane function to the matrix unit without touching memory again.
local k = require "lanegen.kernel"
local prepare = require "kernels.matmul.prepare"
local staging = require "kernels.matmul.staging"
local tables = require "kernels.matmul.tables"
local to_pairs = require "kernels.matmul.pairs"
local weights = require "kernels.weights"

local skinny = {}

local MOST_ROWS = 256 -- in a workgroup
local TILE = 16 -- rows of one matrix product

---Weights wider than 16 bits are kept so for their precision, which bf16 would lose.
---@param problem lg.Problem
---@return boolean
function skinny.suits(problem)
  for _, format in ipairs(problem.formats) do
    if format.block_bytes > 2 * format.block_weights then
      return false
    end
  end
  return true
end

---@class lg.Skinny
---@field problem lg.Problem
---@field decoders lg.Decoders
---@field waves integer
---@field tiles integer of rows, in a stage
---@field fragments integer of tokens
---@field prefetch boolean load the next slab's activations while this one's are in use
---@field a table<string, lg.Value>
---@field site lg.Site
---@field first_row lg.Value
---@field count lg.Value of the workgroup's rows
---@field partials lg.Value two buffers, each by wave, fragment of sums, lane and sum
---@field totals lg.Value by tile of rows, then as one wave's partials

---@param self lg.Skinny
---@return integer sums that each wave yields for a stage
local function stage_sums(self)
  return self.tiles * self.fragments * self.problem.target.wave * self.problem.target.matrix.sums
end

---Runs `visit` for each slab, with a function that runs its argument for each of the slab's stages.
---@param self lg.Skinny
---@param pass lg.Pass
---@param visit fun(first_run: lg.Value, each_stage: fun(visit: fun(source: lg.RingSource, first: lg.Value)))
local function each_slab(self, pass, visit)
  local decoder, a, rows = self.decoders[pass.format], self.a, self.tiles * TILE
  local slab = a["slab" .. pass.format]
  local bytes = slab // decoder.parts * decoder.unit_bytes
  k.loop(0, k.ceildiv(a.length, decoder.weights), slab, function(first_run)
    visit(first_run, function(visit_stage)
      k.loop(0, self.count, rows, function(first)
        visit_stage(staging.source(decoder, a, pass, {
          first_row = self.first_row + first, rows = (self.count - first):min(rows), bytes = bytes,
          first_byte = first_run // decoder.parts * decoder.unit_bytes, pitch = staging.pitch(bytes, pass.stride),
        }), first)
      end)
    end)
  end)
end

---A lane's run in a slab. The lanes of a row take runs far apart, which spreads them over the banks.
---@param self lg.Skinny
---@param pass lg.Pass
---@param first_run lg.Value
---@return lg.Value run within the slab, and within the row
---@return lg.Value is_real false if that run only stands in for one past the end
---@return lg.Value busy waves
local function place_in_slab(self, pass, first_run)
  local target, a = self.problem.target, self.a
  local runs = (k.ceildiv(a.length, self.decoders[pass.format].weights) - first_run):min(a["slab" .. pass.format])
  local busy = k.ceildiv(runs:max(0), target.matrix.depth // target.matrix.lane_depth)
  local run = target.matrix.depth_group(target.thread() % target.wave) * busy + target.thread() // target.wave
  return run:min(runs - 1), run:lt(runs) & (target.thread() // target.wave):lt(busy), busy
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
      local first = a["prepared" .. pass.format] + ((first_run + run) * chunks * a.columns + self.site:column(token)) * 16
      return k.map(chunks, function(chunk)
        return k.load_words(first + chunk * a.columns * 16, "int", 4, 16)
      end)
    end, k.map(4 * chunks, function()
      return 0
    end))
  end)
end

---@param words lg.Value[]
---@param first integer
---@param count integer
---@return lg.Value[]
local function slice(words, first, count)
  return { table.unpack(words, first + 1, first + count) }
end

---One tile of rows times the wave's activations.
---@param self lg.Skinny
---@param pass lg.Pass
---@param raw lg.List[] for each of the lane's lines
---@param part lg.Value
---@param columns lg.List
---@return lg.List sums a vector for each fragment of tokens
local function multiply_tile(self, pass, raw, part, columns)
  local target, decoder = self.problem.target, self.decoders[pass.format]
  local matrix, table_base, lines = target.matrix, self.decoders:base(pass.format, self.a.shared), {}
  for i, words in ipairs(raw) do
    lines[i] = to_pairs(target, decoder:decode(words, part, table_base, target.thread() % target.wave))
  end
  local step, zeros = matrix.lane_depth // 2, k.vector(k.map(matrix.sums, function()
    return 0.0
  end))
  local sums = k.map(self.fragments, function()
    return zeros
  end)
  for first = 0, decoder.weights // 2 - 1, step do
    local operand = {}
    for i, line in ipairs(lines) do
      operand[i] = slice(line, first, step)
    end
    for f = 1, self.fragments do
      sums[f] = matrix.multiply("bf16", operand, slice(columns, (f - 1) * decoder.weights // 2 + first, step), sums[f])
    end
  end
  return sums
end

---Adds the waves' sums for a stage to the totals, or after the last slab stores the results.
---@param self lg.Skinny
---@param pass lg.Pass
---@param stage { partials: lg.Value, first: lg.Value, busy: lg.Value, is_first: lg.Value, is_last: lg.Value }
local function gather(self, pass, stage)
  local target, count = self.problem.target, stage_sums(self)
  local matrix, fragment_sums = target.matrix, target.wave * target.matrix.sums
  k.loop(target.thread(), count, self.waves * target.wave, function(index)
    local total_at = self.totals + (stage.first // (self.tiles * TILE) * count + index) * 4
    local sum = k.select(stage.is_first, 0, k.load(total_at, "float"))
    for wave = 0, self.waves - 1 do
      sum = k.select(stage.busy:gt(wave), sum + k.load(stage.partials + index * 4 + wave * count * 4, "float"), sum)
    end
    k.store(total_at, sum)
    k.when(stage.is_last, function()
      local fragment = index // fragment_sums
      local row, token = matrix.sum_place(index // matrix.sums % target.wave, index % matrix.sums)
      row, token = row + stage.first + fragment // self.fragments * TILE, token + fragment % self.fragments * matrix.columns
      k.when(row:lt(self.count) & token:lt(self.site.tokens), function()
        pass.store(self.first_row + row, token, sum)
      end)
    end)
  end)
end

---@param self lg.Skinny
---@param ring lg.Ring
---@param pass lg.Pass
---@param buffer lg.Variable which of the partials' buffers is next, as an offset
local function multiply(self, ring, pass, buffer)
  local target, decoder, a = self.problem.target, self.decoders[pass.format], self.a
  local matrix, lane, wave = target.matrix, target.thread() % target.wave, target.uniform(target.thread() // target.wave)
  local slab, runs = a["slab" .. pass.format], k.ceildiv(a.length, decoder.weights)
  local upcoming = self.prefetch and k.variables(load_activations(self, pass, k.value(0)))
  each_slab(self, pass, function(first_run, each_stage)
    local columns = upcoming and upcoming:get() or load_activations(self, pass, first_run)
    if upcoming then
      upcoming:set(load_activations(self, pass, first_run + slab))
    end
    local run, _, busy = place_in_slab(self, pass, first_run)
    each_stage(function(source, first)
      local stage, partials = ring.acquire(source), self.partials + buffer:get()
      buffer:set(buffer:get() ~ self.waves * stage_sums(self) * 4)
      for tile = 0, self.tiles - 1 do
        k.when(wave:lt(busy) & source.rows:gt(tile * TILE), function()
          local raw = {}
          for i, distance in ipairs(matrix.a_lines) do
            local row = tile * TILE + matrix.line(lane) + distance
            raw[i] = staging.fetch(decoder, pass, {
              stage = stage, lead = k.int(source.address) % 16, part = run % decoder.parts,
              offset = row * source.pitch + run // decoder.parts * decoder.unit_bytes,
              row = self.first_row + (first + row):min(self.count - 1),
              left = a.length - (first_run + run) * decoder.weights, alignment = decoder.ragged and 16 or nil,
            })
          end
          for f, sums in ipairs(multiply_tile(self, pass, raw, run % decoder.parts, columns)) do
            local place = wave * stage_sums(self) + ((tile * self.fragments + f - 1) * target.wave + lane) * matrix.sums
            k.store_words(partials + place * 4, k.elements(sums), 16)
          end
        end)
      end
      ring.release()
      ring.barrier()
      gather(self, pass, {
        partials = partials, first = first, busy = busy, is_first = first_run:eq(0), is_last = (first_run + slab):ge(runs),
      })
    end)
  end)
end

---@param problem lg.Problem
function skinny.plan(problem)
  local target, matrix = problem.target, problem.target.matrix
  local self = {
    problem = problem,
    waves = problem:knob("waves", 16, { 8, 12, 15, 16, 20, 24 }),
    tiles = problem:knob("tiles", 1, { 1, 2 }),
    fragments = problem.strategy.tokens // matrix.columns,
    prefetch = problem:knob("prefetch", 0, { 0, 1 }) == 1,
  }
  local fixed_bytes = 2 * self.waves * stage_sums(self) * 4 + MOST_ROWS * problem.strategy.tokens * 4 + staging.ring_bytes
  local free = target.max_shared - fixed_bytes
  self.decoders = tables(problem, {
    weights = problem:knob("run", 64, { 32, 64 }), float_weights = 32, use = "pairs", room = free // 2,
    table_budget = math.min(problem:knob("table_kib", 48, { 4, 16, 32, 48, 64, 96 }) * 1024, free // 3),
    selectors = problem:knob("selectors", 1, { 0, 1 }) == 1,
  })
  local room, rows = free - self.decoders.bytes, self.tiles * TILE

  local spec = { threads = self.waves * target.wave + target.ring_threads, shared = target.max_shared, buffers = {} }
  local ints, stage_bytes, slots = { early = problem.plan.constant_weights, columns = problem.columns }, nil, {}
  for i, decoder in ipairs(self.decoders) do
    -- Slabs are equal, in whole units and waves, and small enough for two stages.
    local multiple = math.max(matrix.depth // matrix.lane_depth, decoder.parts)
    local most = self.waves * (matrix.depth // matrix.lane_depth) // multiple * multiple
    while 2 * staging.stage_bytes(rows, most // decoder.parts * decoder.unit_bytes) > room do
      most = most - multiple
    end
    local runs = problem.length:ceildiv(decoder.weights)
    ints["slab" .. i], slots[i] = k.round_up(runs:ceildiv(runs:ceildiv(most)), multiple), runs * decoder.weights
    stage_bytes = staging.stage_bytes(rows, ints["slab" .. i] // decoder.parts * decoder.unit_bytes):max(stage_bytes or 0)
    problem.choice:when((slots[i] * problem.columns):lt(1 << 30), "there are too many activations")
  end
  for _, operand in ipairs(problem.matrices) do
    if operand.format.block_weights < 32 then
      problem.choice:when(weights.aligned(operand.operand, 16), "the rows are not aligned to 16 bytes")
    end
  end
  for i in ipairs(self.decoders) do
    spec.buffers["prepared" .. i] = problem.choice:workspace(slots[i] * problem.columns * 2)
  end
  for i, decoder in ipairs(self.decoders) do
    local object = ("columns%d_%d"):format(decoder.weights, i)
    prepare.pairs(problem, decoder, spec.buffers["prepared" .. i], { object = object, slots = slots[i], by_column = true })
  end
  ints.stage_bytes, ints.depth = stage_bytes, (room // stage_bytes):min(staging.max_depth)
  ints.share = staging.share(problem, TILE, MOST_ROWS)
  spec.ints, spec.grid = ints, { problem.rows:ceildiv(ints.share) }

  function spec.body(a)
    self.a, self.site, self.first_row = a, problem:locate(a), target.workgroup(1) * a.share
    self.count = k.select(self.site.tokens:gt(0), a.share:min(a.rows - self.first_row), 0)
    self.partials = a.shared + self.decoders.bytes
    self.totals = self.partials + 2 * self.waves * stage_sums(self) * 4
    target.ring {
      memory = a.shared + (self.decoders.bytes + fixed_bytes - staging.ring_bytes),
      depth = a.depth, stage_bytes = a.stage_bytes, consumers = self.waves * target.wave, early = a.early:ne(0),
      produce = function(fill)
        problem:each_pass(self.site, function(pass)
          each_slab(self, pass, function(_, each_stage)
            each_stage(fill)
          end)
        end)
      end,
      consume = function(ring)
        self.decoders:stage(a.shared, target.thread(), self.waves * target.wave)
        ring.barrier()
        target.await_inputs()
        target.release_next()
        local buffer = k.variable(0)
        problem:each_pass(self.site, function(pass)
          multiply(self, ring, pass, buffer)
        end)
      end,
    }
  end
  problem:dispatch(spec)
end

return skinny
