-- Decode for one or two tokens, in a single launch. A workgroup takes a run of rows and quantizes the activations
-- itself. Each thread then keeps one run's activations in registers, while the rows stream past through a ring. A slice
-- of threads spans a row, and as many slices as fit take different rows.
local activations = require "kernels.matmul.activations"
local dot = require "kernels.matmul.dot"
local int8 = require "kernels.matmul.int8"
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.kernel.decoder"
local reduce = require "kernels.common.reduce"
local staging = require "kernels.matmul.staging"
local tables = require "kernels.matmul.tables"

local resident = {}

local TEAM = 8 -- lanes that sum their products before these go to workgroup memory
local AT_ONCE = 8 -- partial sums that a thread loads before it adds them
local FEW_WORDS = 8 -- in a run of 32: more would not leave registers for a second workgroup
local PARTIAL_BYTES = 16384 -- for each token

---Float weights would keep too many activations in registers, and gain nothing from them.
---@param problem lg.Problem
---@return boolean
function resident.suits(problem)
  if problem.strategy.shares_unit and #problem.matrices > 1 then
    return false -- a pair is no small product
  end
  for _, format in ipairs(problem.formats) do
    local decoder = new_decoder(format, problem.target, { weights = 32, use = "dot" })
    if decoder.is_float or decoder.ragged or (problem.strategy.shares_unit and #decoder.pieces > FEW_WORDS) then
      return false
    end
  end
  return true
end

---@class lg.Resident
---@field problem lg.Problem
---@field decoders lg.Decoders
---@field consumers integer
---@field rows integer that a thread takes from each stage
---@field tokens integer
---@field a table<string, lg.Value>
---@field site lg.Site
---@field first_row lg.Value
---@field count lg.Value of the workgroup's rows
---@field partials lg.Value by row, token and team; an odd pitch spreads the rows over the banks
---@field quantized lg.Quantized the tokens, end to end

---A wave reads along a row, so rows need no padding; and those that lie as in memory are one copy.
---@param self lg.Resident
---@param pass lg.Pass
---@return lg.Value
local function pitch_of(self, pass)
  return staging.pitch(staging.row_bytes(self.decoders[pass.format], self.a.length), pass.stride):min(pass.stride)
end

---Runs `visit` for each stage of a pass.
---@param self lg.Resident
---@param pass lg.Pass
---@param visit fun(source: lg.RingSource, first: lg.Value)
local function each_stage(self, pass, visit)
  local decoder, a = self.decoders[pass.format], self.a
  local bytes, rows = staging.row_bytes(decoder, a.length), a["slices" .. pass.format] * self.rows
  k.loop(0, self.count, rows, function(first)
    visit(staging.source(decoder, a, pass, {
      first_row = self.first_row + first, rows = rows:min(self.count - first), first_byte = 0, bytes = bytes,
      pitch = pitch_of(self, pass),
    }), first)
  end)
end

---@param self lg.Resident
---@param ring lg.Ring
local function take_inputs(self, ring)
  local target, a, site = self.problem.target, self.a, self.site
  local thread = target.thread()
  local store_tables = self.decoders:load(a.shared, thread, self.consumers)
  -- With registers to spare, the tables are stored while the activations are on their way.
  local is_lean = self.problem.strategy.shares_unit or self.consumers > 512
  if is_lean then
    store_tables()
  end
  target.await_inputs()
  local columns = k.map(self.tokens, function(t)
    return activations.column(a, site.source(t == 0 and 0 or (site.tokens - 1):min(t)))
  end)
  self.quantized:fill(target, a, { columns = columns, count = a.length },
    { thread = thread, threads = self.consumers, in_flight = is_lean and 2 or 4 }, not is_lean and store_tables or nil)
  ring.open()
  target.release_next()
end

---Adds up the teams' sums, and stores the results.
---@param self lg.Resident
---@param pass lg.Pass
---@param teams lg.Value
local function gather(self, pass, teams)
  k.loop(self.problem.target.thread(), self.count * self.tokens, self.consumers, function(result)
    local total = k.variable(0.0)
    k.loop(0, teams, AT_ONCE, function(first)
      local partials = k.load_words(self.partials + (result * (teams | 1) + first) * 4, "float", AT_ONCE, 4)
      total:set(total:get() + reduce.fold(k.map(AT_ONCE, function(i)
        return k.select((teams - first):gt(i), partials[i + 1], 0)
      end), "sum"))
    end)
    k.when((result % self.tokens):lt(self.site.tokens), function()
      pass.store(self.first_row + result // self.tokens, result % self.tokens, total:get())
    end)
  end)
end

---@param self lg.Resident
---@param ring lg.Ring
---@param pass lg.Pass
local function multiply(self, ring, pass)
  local target, decoder, a = self.problem.target, self.decoders[pass.format], self.a
  local thread, runs, slices = target.thread(), a.length // decoder.weights, a["slices" .. pass.format]
  local teams = k.ceildiv(runs, TEAM)
  local slice = (thread // TEAM * a["team_reciprocal" .. pass.format]) >> 16
  local place = thread - slice * teams * TEAM
  local run, is_busy = place:min(runs - 1), slice:lt(slices)
  local part, table_base = run % decoder.parts, self.decoders:base(pass.format, a.shared)
  local records = {}
  for t = 1, self.tokens do
    records[t] = dot.record(decoder, self.quantized, run + (t - 1) * runs)
  end

  -- Spare slices repeat the last one's work, and rows past the end decode what the stage held before.
  local first_of_mine = slice:min(slices - 1) * self.rows
  local pitch = pitch_of(self, pass)
  local first_of_wave = target.uniform(slice * self.rows)
  local kept = k.select(place:lt(runs), -1, 0) -- a team's spare lanes add nothing
  each_stage(self, pass, function(source, first)
    local stage = ring.acquire(source)
    k.when(first_of_wave:lt(source.rows), function()
      -- Rows a period apart lie alike in their words, and so share a lane's offsets.
      local period = 4 // math.min(decoder.format.alignment, 4)
      local raw, steady = {}, self.rows % period == 0
      local phase = staging.phase(decoder, pass, steady and self.first_row or self.first_row + first, 0)
      for r = 0, self.rows - 1 do
        raw[r] = staging.fetch(decoder, pass, {
          stage = stage + (r - r % period) * pitch, source = source, phase = phase, part = part,
          offset = (first_of_mine + r % period) * pitch + run // decoder.parts * decoder.unit_bytes,
          row = self.first_row + (first + first_of_mine + r):min(self.count - 1),
        })
      end
      local products = k.map(self.rows, function(r)
        local decoded = decoder:decode(raw[r], part, table_base, thread % target.wave)
        return k.map(self.tokens, function(t)
          return (dot.accumulate(decoder, decoded, records[t + 1], k.value(-0.0), self.tokens):as_int() & kept):as_f32()
        end)
      end)
      local sum, index = reduce.transposed(target, products, thread, TEAM)[1], thread % TEAM
      local row = first + first_of_mine + index // self.tokens
      k.when(is_busy & index:lt(#products) & row:lt(self.count), function()
        k.store(self.partials + ((row * self.tokens + index % self.tokens) * (teams | 1) + place // TEAM) * 4, sum)
      end)
    end)
    ring.release()
  end)
  ring.barrier()
  gather(self, pass, teams)
  if #self.problem.matrices > 1 then
    ring.barrier()
  end
end

---@param problem lg.Problem
function resident.plan(problem)
  local target, tokens, length = problem.target, problem.strategy.tokens, problem.length
  local consumers = problem:knob("threads", 512, { 256, 384, 512, 544, 768 }) - target.rings.producer_threads
  local workgroups_at_once = problem.strategy.shares_unit and 2 or 1
  local shared = (target.max_shared - (target.least_shared or 0)) // 2 & -16
  if not problem.strategy.shares_unit then
    shared = math.min(problem:knob("shared_kib", 227, { 163, 195, 227 }) * 1024, target.max_shared)
  else
    local most = 1 << problem:knob("log2_most_weights", 25, { 0, 25, 27 })
    problem.choice:when((problem.rows * length):le(most) & problem.sites:eq(1), "the matrix is too large")
  end
  local decoders = tables(problem, {
    weights = problem:knob("run", 64, { 32, 64 }), use = "dot", room = shared // 2,
    table_budget = math.min(problem:knob("table_kib", 96, { 16, 32, 48, 64, 96 }) * 1024, shared // 2),
    selectors = problem:knob("selectors", 1, { 0, 1 }) == 1,
  })
  -- A thread fetches all of its rows before it decodes any. They must fit its registers, and make a stage that is
  -- small enough to pace.
  local run_bytes = problem:bits_per_weight() * decoders[1].weights / 8
  local rows = problem:knob("rows", run_bytes <= (tokens == 1 and 28 or 18) and 4 or 2, { 1, 2, 4 })

  -- Workgroup memory holds the tables, the activations, the partial sums and the ring.
  local ints = { capacity = k.round_up(length * tokens, 512) }
  local most_teams, stage_bytes = 0, 0 ---@type any, any
  for _, decoder in ipairs(decoders) do
    most_teams = (length // decoder.weights):ceildiv(TEAM):max(most_teams)
  end
  local workgroups = staging.share_rows(problem, (PARTIAL_BYTES // 4 // most_teams):max(1), ints)
  ints.partials_at = int8.bytes(ints.capacity) + decoders.bytes
  ints.ring_at = ints.partials_at + k.round_up((ints.share + 1) * (most_teams + 1) * (4 * tokens), 16)
  local room = shared - target.rings.bytes - ints.ring_at
  for i, decoder in ipairs(decoders) do
    local teams, row_bytes = (length // decoder.weights):ceildiv(TEAM), staging.row_bytes(decoder, length)
    -- At least two stages must fit.
    local slices = (consumers // TEAM // teams):min(room // 2 // staging.stage_bytes(rows, row_bytes))
    problem.choice:when(slices:le(0):eq(0), "the rows are too long")
    ints["slices" .. i], ints["team_reciprocal" .. i] = slices, (teams + 0xffff) // teams
    stage_bytes = staging.stage_bytes(slices * rows, row_bytes):max(stage_bytes)
  end
  ints.stage_bytes = stage_bytes
  -- Wide weights decode faster than they arrive, so they cannot afford a slow start.
  staging.pace(problem, ints, shared - ints.ring_at, { singly_kib = problem:bits_per_weight() > 3.5 and 0 or nil })

  problem:dispatch(activations.bind(problem, {
    threads = consumers + target.rings.producer_threads,
    shared = shared,
    workgroups = workgroups_at_once,
    grid = { workgroups },
    buffers = {},
    ints = ints,
    body = function(a)
      -- If the next kernel fits beside this one, its weights would hold a long row of activations up.
      k.when(workgroups_at_once == 1 or a.length:le(4096), target.release_next)
      local first_row, count = staging.own_rows(target, a)
      local self = {
        problem = problem, decoders = decoders, consumers = consumers, rows = rows, tokens = tokens, a = a,
        site = problem:locate(a), first_row = first_row, count = count,
        partials = a.shared + a.partials_at, quantized = int8.new(a.shared + decoders.bytes, a.capacity),
      }
      staging.run(target, a, {
        consumers = consumers, producers = 1,
        produce = function(fill)
          problem:each_pass(self.site, function(pass)
            each_stage(self, pass, fill)
          end)
        end,
        consume = function(ring)
          take_inputs(self, ring)
          problem:each_pass(self.site, function(pass)
            multiply(self, ring, pass)
          end)
        end,
      })
    end,
  }))
end

return resident
