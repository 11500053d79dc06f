-- Decode for one or two tokens, in a single launch. A workgroup takes a run of rows and quantizes the activations
-- itself. Each thread then keeps one run's activations in registers, while the rows stream past through a ring. A slice
-- of threads spans a row, and as many slices as fit take different rows.
local activations = require "kernels.matmul.activations"
local dot = require "kernels.matmul.dot"
local int8 = require "kernels.matmul.int8"
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.decoder"
local reduce = require "kernels.reduce"
local staging = require "kernels.matmul.staging"
local tables = require "kernels.matmul.tables"

local resident = {}

local TEAM = 8 -- lanes that sum their products before these go to workgroup memory
local FEW_WORDS = 8 -- in a run of 32: more would not leave registers for a second workgroup
local PARTIAL_BYTES = 16384 -- for each token

---Float weights would keep too many activations in registers, and gain nothing from them.
---@param problem lg.Problem
---@return boolean
function resident.suits(problem)
  if problem.strategy.most_mi_weights and #problem.matrices > 1 then
    return false -- a pair is no small product
  end
  for _, format in ipairs(problem.formats) do
    local decoder = new_decoder(format, problem.target, { weights = 32, use = "dot" })
    if decoder.is_float or decoder.ragged or (problem.strategy.most_mi_weights and #decoder.pieces > FEW_WORDS) then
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
---@field partials lg.Value by token, row and team
---@field quantized lg.Quantized the tokens, end to end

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
      pitch = staging.pitch(bytes, pass.stride),
    }), first)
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
    records[t] = dot.record(decoder, self.quantized, run + (t - 1) * (a.length // decoder.unit_weights) * decoder.parts)
  end

  -- Spare slices repeat the last one's work, and rows past the end decode what the stage held before.
  local first_of_mine = slice:min(slices - 1) * self.rows
  local pitch = staging.pitch(staging.row_bytes(decoder, a.length), pass.stride)
  local first_of_wave = target.uniform(slice * self.rows)
  local kept = k.select(place:lt(runs), -1, 0) -- a team's spare lanes add nothing
  each_stage(self, pass, function(source, first)
    local stage = ring.acquire(source)
    k.when(first_of_wave:lt(source.rows), function()
      local steady = self.rows * decoder.format.alignment % 4 == 0
      local raw, phase = {}, staging.phase(decoder, pass, steady and self.first_row or self.first_row + first, 0)
      for r = 1, self.rows do
        raw[r] = staging.fetch(decoder, pass, {
          stage = stage, source = source, phase = phase, part = part,
          offset = (first_of_mine + r - 1) * pitch + run // decoder.parts * decoder.unit_bytes,
          row = self.first_row + (first + first_of_mine + r - 1):min(self.count - 1),
        })
      end
      local products = k.map(self.rows, function(r)
        local decoded = decoder:decode(raw[r + 1], part, table_base, thread % target.wave)
        return k.map(self.tokens, function(t)
          return (dot.accumulate(decoder, decoded, records[t + 1], k.value(-0.0), self.tokens):as_int() & kept):as_f32()
        end)
      end)
      local sum, index = reduce.transposed(target, products, thread, TEAM)[1], thread % TEAM
      local row = first + first_of_mine + index // self.tokens
      k.when(is_busy & index:lt(#products) & row:lt(self.count), function()
        k.store(self.partials + ((row * self.tokens + index % self.tokens) * teams + place // TEAM) * 4, sum)
      end)
    end)
    ring.release()
  end)
  ring.barrier()

  -- Four lanes add up each result.
  local results, wave_start = self.count * self.tokens, target.uniform(thread // target.wave) * (target.wave // 4)
  k.loop(wave_start, results, self.consumers // 4, function(start)
    local result, total = start + thread % target.wave // 4, k.variable(0.0)
    k.loop(thread % 4, k.select(result:lt(results), teams, 0), 4, function(team)
      total:set(total:get() + k.load(self.partials + (result * teams + team) * 4, "float"))
    end)
    local sum = reduce.transposed(target, { total:get() }, thread, 4)[1]
    k.when((thread % 4):eq(0) & result:lt(results) & (result % self.tokens):lt(self.site.tokens), function()
      pass.store(self.first_row + result // self.tokens, result % self.tokens, sum)
    end)
  end)
  if #self.problem.matrices > 1 then
    ring.barrier()
  end
end

---@param self lg.Resident
---@param ring lg.Ring
local function consume(self, ring)
  local target, a, site = self.problem.target, self.a, self.site
  local thread = target.thread()
  self.decoders:stage(a.shared, thread, self.consumers)
  target.await_inputs()
  local first, last = activations.column(a, site.source(0)), activations.column(a, site.source(site.tokens - 1))
  local function find(position)
    local is_second = self.tokens > 1 and position:ge(a.length)
    return k.select(is_second, last, first), k.select(is_second, position - a.length, position)
  end
  self.quantized:fill(target, a, { find = find, count = a.length * self.tokens },
    { thread = thread, threads = self.consumers, in_flight = self.consumers > 512 and 2 or 4 })
  ring.open()
  ring.barrier()
  target.release_next()
  self.problem:each_pass(site, function(pass)
    multiply(self, ring, pass)
  end)
end

---@param problem lg.Problem
function resident.plan(problem)
  local target, tokens, length = problem.target, problem.strategy.tokens, problem.length
  local consumers = problem:knob("threads", 512, { 256, 384, 512, 544, 768, 1024 }) - target.ring_threads
  local shared = math.min(problem:knob("shared_kib", 227, { 75, 113, 227 }) * 1024, target.max_shared)
  if problem.strategy.most_mi_weights then
    local most = problem:knob("most_mi_weights", 0, { 0, 32, 128, 1024 }) << 20
    problem.choice:when((problem.rows * length):le(most) & problem.sites:eq(1), "the matrix is too large")
  end
  local decoders = tables(problem, {
    weights = problem:knob("run", 64, { 32, 64 }), use = "dot", room = shared // 2,
    table_budget = math.min(problem:knob("table_kib", 96, { 4, 16, 24, 32, 48, 64, 96 }) * 1024, shared // 2),
    selectors = problem:knob("selectors", 1, { 0, 1 }) == 1,
  })
  -- A thread fetches all of its rows before it decodes any, and they must fit its share of the registers.
  local workgroups_at_once = target.max_shared // shared
  local words = math.max(#decoders[1].pieces, #decoders[#decoders].pieces)
  local rows = problem:knob("rows", words * tokens * workgroups_at_once <= 20 and 4 or 2, { 1, 2, 4 })

  -- Workgroup memory holds the tables, the activations, the partial sums and the ring.
  local ints = { early = problem.plan.constant_weights, capacity = k.round_up(length * tokens, 512) }
  local most_teams, stage_bytes = 0, 0 ---@type any, any
  for _, decoder in ipairs(decoders) do
    most_teams = (length // decoder.weights):ceildiv(TEAM):max(most_teams)
  end
  -- Every compute unit gets a workgroup: an idle one would take two of the next kernel's, if two fit.
  local workgroups = staging.workgroups(problem, (PARTIAL_BYTES // 4 // most_teams):max(1))
  ints.share, ints.longer = problem.rows // workgroups, problem.rows % workgroups
  ints.partials_at = int8.bytes(ints.capacity) + decoders.bytes
  ints.ring_at = ints.partials_at + k.round_up((ints.share + 1) * most_teams * (4 * tokens), 16)
  local room = shared - staging.ring_bytes - ints.ring_at
  for i, decoder in ipairs(decoders) do
    local teams, row_bytes = (length // decoder.weights):ceildiv(TEAM), staging.row_bytes(decoder, length)
    -- At least two stages must fit.
    local slices = (consumers // TEAM // teams):min(room // 2 // staging.stage_bytes(rows, row_bytes))
    problem.choice:when(slices:le(0):eq(0), "the rows are too long")
    ints["slices" .. i], ints["team_reciprocal" .. i] = slices, (teams + 0xffff) // teams
    stage_bytes = staging.stage_bytes(slices * rows, row_bytes):max(stage_bytes)
  end
  ints.stage_bytes, ints.depth = stage_bytes, (room // stage_bytes):min(15)
  -- Narrow weights arrive faster than they decode, so a few of them can yield to many activations at first.
  local lead_kib = problem:knob("lead_kib", problem:bits_per_weight() <= 3 and 32 or 256, { 16, 32, 64, 256 })
  local few = (ints.share * problem.plan.src0.nb1):le(192 * 1024) & (length * tokens):le(8192):eq(0)
  ints.lead = problem.plan.select(few, (lead_kib * 1024 + stage_bytes // 2) // stage_bytes, ints.depth)

  problem:dispatch(activations.bind(problem, {
    threads = consumers + target.ring_threads,
    shared = shared,
    workgroups = workgroups_at_once,
    grid = { workgroups },
    buffers = {},
    ints = ints,
    body = function(a)
      -- If the next kernel fits beside this one, its weights would hold a long row of activations up.
      k.when(2 * shared > target.max_shared or a.length:le(4096), target.release_next)
      local index = target.workgroup(1)
      local self = {
        problem = problem, decoders = decoders, consumers = consumers, rows = rows, tokens = tokens, a = a,
        site = problem:locate(a), first_row = index * a.share + index:min(a.longer),
        count = a.share + k.int(index:lt(a.longer)),
        partials = a.shared + a.partials_at, quantized = int8.new(a.shared + decoders.bytes, a.capacity),
      }
      target.ring {
        memory = a.shared + a.ring_at,
        depth = a.depth, lead = a.lead, stage_bytes = a.stage_bytes, consumers = consumers, early = a.early:ne(0),
        produce = function(fill)
          problem:each_pass(self.site, function(pass)
            each_stage(self, pass, fill)
          end)
        end,
        consume = function(ring)
          consume(self, ring)
        end,
      }
    end,
  }))
end

return resident
