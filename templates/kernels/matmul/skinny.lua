-- Decode for a few tokens on the matrix units. A workgroup takes its rows a tier at a time, and a tier a slab of its
-- length at a time. The waves of a team share the slab out and keep its activations in registers, while the rows stream
-- past through a ring. Weights go from the lane function to the matrix unit without touching memory again.
--
--                slab 0                        slab 1
--   stage 0   [ wave 0 | wave 1 | wave 2 ]   [ wave 0 | wave 1 | wave 2 ]   \  a tier. Each wave keeps sums of its own
--   stage 1   [ wave 0 | wave 1 | wave 2 ]   [ wave 0 | wave 1 | wave 2 ]   /  for it, so they meet only at its end.
--
-- Short rows leave waves over, which form more teams and take other rows of each stage.
local columns = require "kernels.matmul.skinny.columns"
local division = require "kernels.common.division"
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.kernel.decoder"
local prepare = require "kernels.matmul.prepare"
local prepare_pairs = require "kernels.matmul.pairs"
local reduce = require "kernels.common.reduce"
local sink = require "kernels.matmul.sink"
local slabs = require "kernels.matmul.skinny.slabs"
local staging = require "kernels.matmul.staging"
local tables = require "kernels.matmul.tables"
local tiling = require "kernels.matmul.tiling"
local weights = require "kernels.common.weights"

local skinny = {}

local PRODUCERS = 4 -- waves that fill the ring: one alone takes as long over a stage's rows as their products do
local SUMS_AT_ONCE = 4
local FRAGMENT = 16 -- rows of one matrix product
local MOST_ROWS = 1 << 20 -- of a workgroup
local WITH_ROOM_TO_PREPARE = 1 + 1 / 8 -- workgroups to a unit: the eighth is registers for the next preparation
local SHARED_GRANULE = 128 -- what the few bytes of that preparation take up
local NARROW_BITS = 3.5
local FEW_WORDS, MOST_WORDS = 12, 24 -- in a run of 64, for which 16 waves, or fewer, have the registers

---@class lg.Skinny
---@field matmul lg.Matmul
---@field decoders lg.Decoders
---@field waves integer
---@field stage_rows integer for each team; whole fragments
---@field token_fragments integer
---@field a lg.Arguments
---@field work lg.Work
---@field ahead_bytes integer
---@field ahead lg.Value room for the next slab's activations
---@field partials lg.Value by fragment of rows, wave, fragment of tokens, lane and sum

---@class lg.Tier
---@field pass lg.Pass
---@field team lg.SkinnyTeam
---@field first_row lg.Value
---@field count lg.Value
---@field is_first lg.Value of its pass
---@field is_last lg.Value

---@param self lg.Skinny
---@return integer sums that one wave has for a fragment of rows
local function fragment_sums(self)
  return FRAGMENT * self.token_fragments * self.matmul.target.matrix.columns
end

---@param self lg.Skinny
---@param visit fun(tier: lg.Tier)
local function each_tier(self, visit)
  local a = self.a
  local first, count = self.work.first_row, self.work.row_count
  local limit = k.select(self.work.tokens:gt(0), first + count, 0)
  self.matmul:each_pass(self.work, function(pass)
    local team = slabs.team(self, pass)
    k.loop(first, limit, a.tier, function(first_row)
      visit {
        pass = pass, team = team, first_row = first_row, count = a.tier:min(limit - first_row),
        is_first = first_row:eq(first), is_last = (first_row + a.tier):ge(limit),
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

---Adds one fragment of rows times the wave's activations to the wave's sums.
---@param self lg.Skinny
---@param pass lg.Pass
---@param part { raw: lg.List[], of_unit: lg.Value[], columns: lg.List, sums: lg.Value, is_first: lg.Value }
local function multiply_fragment(self, pass, part)
  local target, decoder, operands = self.matmul.target, self.decoders[pass.format], self.decoders.operands[pass.format]
  local matrix, table_base = target.matrix, self.decoders:base(pass.format, self.a.shared)
  local fragment_bytes, step = 4 * FRAGMENT * matrix.columns, matrix.lane_depth // 2
  -- The matrix units cut their sums, and over a whole row that loses more than F32 weights may.
  local starts_at_zero = operands.planes > 1 or decoder.row_scale ~= nil
  local before, sums, lines, row_scales = {}, {}, {}, {}
  for f = 1, self.token_fragments do
    before[f] = k.select(part.is_first, 0, k.load_words(part.sums + (f - 1) * fragment_bytes, "float", matrix.sums, 16))
    sums[f] = k.vector(starts_at_zero and k.repeated(0.0, matrix.sums) or before[f])
  end
  for i, words in ipairs(part.raw) do
    local run = decoder:decode(words, part.of_unit[i], table_base, target.thread() % target.wave)
    lines[i], row_scales[i] = {}, run.row_scale
    for plane = 1, operands.planes do -- each pair is made just before its product, which keeps few of them in registers
      lines[i][plane] = k.deferred(operands.weights, operands, run, plane)
    end
  end
  for first = 0, decoder.weights // 2 - 1, step do
    for _, term in ipairs(operands.terms) do
      local operand = {}
      for i, line in ipairs(lines) do
        operand[i] = slice(line[term.weights], first, step)
      end
      for f = 1, self.token_fragments do
        local at = columns.word(operands, (f - 1) * decoder.weights // 2 + first, term.activations)
        sums[f] = matrix.multiply(operands.kind, operand, slice(part.columns, at, step), sums[f])
      end
    end
  end
  for f, fragment in ipairs(sums) do
    local after = k.elements(fragment)
    if starts_at_zero then
      after = decoder.row_scale and k.fma(after, operands:scales_of_sums(after, row_scales), before[f])
        or after + before[f]
    end
    k.store_words(part.sums + (f - 1) * fragment_bytes, after, 16)
  end
end

---Adds up the members' sums for a tier, and stores the results.
---@param self lg.Skinny
---@param tier lg.Tier
local function gather(self, tier)
  local target, count, pass = self.matmul.target, fragment_sums(self), tier.pass
  local matrix, members = target.matrix, tier.team.members
  k.loop(target.thread(), k.ceildiv(tier.count, FRAGMENT) * count, self.waves * target.wave, function(index)
    local row, token = matrix.sum_place(index // matrix.sums % target.wave, index % matrix.sums)
    row, token = row + index // count * FRAGMENT, token + index % count // (FRAGMENT * matrix.columns) * matrix.columns
    k.when(row:lt(tier.count) & token:lt(self.work.tokens), function()
      local first = self.partials + (index // count * members * count + index % count) * 4
      local sum = k.list { reduce.strided(first, count * 4, members, SUMS_AT_ONCE) }
      local exponents = self.a["exponents" .. pass.format]
      sink.store(pass, tier.first_row + row, token, self.decoders.operands[pass.format]:repay(sum, exponents, function()
        return self.work:column(token)
      end)[1])
    end)
  end)
end

---@param self lg.Skinny
---@param ring lg.Ring
---@param tier lg.Tier
local function multiply(self, ring, tier)
  local target, pass = self.matmul.target, tier.pass
  local matrix, lane = target.matrix, target.thread() % target.wave
  local decoder, team = self.decoders[pass.format], tier.team
  local bundle = decoder.format.rows
  slabs.each(self, tier, function(slab)
    local activations = columns.load(self, slab)
    local run, busy = slabs.run(self, slab, matrix.depth_group(lane)), slabs.busy(self, slab)
    local phase = staging.phase(decoder, pass, tier.first_row, slabs.bytes(decoder, slab.first_run))
    slabs.each_stage(self, slab, function(source, first)
      local stage = ring.acquire(source)
      local rows = k.select(team.member:lt(busy), target.pin(source.rows * bundle), 0)
      k.loop(team.index * FRAGMENT, rows, team.count * FRAGMENT, function(counter)
        local fragment_row = target.pin(counter)
        local raw, parts = {}, {}
        for i, distance in ipairs(matrix.a_lines) do
          local row = matrix.line(lane) + distance
          parts[i] = run % decoder.parts + select(2, decoder:locate_row(row))
          raw[i] = staging.fetch(decoder, pass, {
            stage = stage + (fragment_row // bundle + distance // bundle) * source.pitch, source = source,
            offset = matrix.line(lane) // bundle * source.pitch + slabs.bytes(decoder, run),
            phase = phase, part = parts[i],
            row = tier.first_row + (first + fragment_row + row):min(tier.count - 1),
            alignment = decoder.ragged and k.alignment(decoder.unit_bytes | 16) or nil,
          })
        end
        local sums = self.partials + (team.member * fragment_sums(self) + lane * matrix.sums) * 4
        multiply_fragment(self, pass, {
          raw = raw, of_unit = parts, columns = activations, is_first = slab.first_run:eq(0),
          sums = sums + (first + fragment_row) * (team.members * (fragment_sums(self) * 4 // FRAGMENT)),
        })
      end)
      ring.release()
    end)
  end)
  ring.barrier()
  gather(self, tier)
  ring.barrier()
end

---@param self lg.Skinny
local function run_kernel(self)
  local target, a = self.matmul.target, self.a
  local consumers = self.waves * target.wave
  target.release_next()
  self.work = self.matmul:locate(a)
  staging.run(target, a, {
    consumers = consumers,
    producers = PRODUCERS,
    produce = function(fill)
      each_tier(self, function(tier)
        slabs.each(self, tier, function(slab)
          slabs.each_stage(self, slab, fill)
        end)
      end)
    end,
    consume = function(ring)
      self.decoders:stage(a.shared, target.thread(), consumers)
      ring.open()
      target.await_inputs()
      each_tier(self, function(tier)
        multiply(self, ring, tier)
      end)
    end,
  })
end

---Runs of 64 halve what scales and stages cost, but their stages are large, and their words must fit the registers.
---Fewer waves have more registers, and fewer sums to keep, which is what two fragments of tokens run short of.
---@param self lg.Skinny
---@return integer run
---@return integer waves
local function default_shape(self)
  local matmul = self.matmul
  local bits, words, has_bias, are_long = matmul:bits_per_weight(), 0, false, true
  for _, format in ipairs(matmul.formats) do
    local decoder = new_decoder(format, matmul.target, { weights = 64, use = "pairs", unrotated = true })
    words, has_bias = math.max(words, #decoder.pieces), has_bias or decoder.groups[1].bias ~= nil
    are_long = are_long and format.block_weights >= 64 and not decoder.is_float
  end
  if self.token_fragments == 1 then
    if bits <= 3 and words <= FEW_WORDS then
      return 64, 16
    elseif are_long and words <= MOST_WORDS then
      return 64, 12
    end
    return 32, 16
  elseif bits < 16 and words <= MOST_WORDS then
    return 64, 8
  end
  return 32, has_bias and 12 or 16 -- centring takes registers too
end

---Dispatches the kernels that prepare the activations.
---@param self lg.Skinny
---@return table<string, lg.PlanOperand> buffers
local function prepare_columns(self)
  local matmul = self.matmul
  for i, matrix in ipairs(matmul.matrices) do
    local decoder = self.decoders[matmul:format_of(i)]
    if decoder.ragged then
      matmul.choice:when(weights.aligned(matrix.weights, 16) & (matmul.length % decoder.weights):eq(0),
        "the rows are not whole, aligned runs")
    end
  end
  matmul.choice:when((k.round_up(matmul.length, 64) * columns.room(self)):lt(1 << 29), "there are too many activations")
  return prepare_pairs(matmul, self.decoders, function(i)
    local run = self.decoders[i].weights
    return {
      object = ("columns%d_%d"):format(run, i), slots = k.round_up(matmul.length, run),
      columns = columns.room(self), turn = columns.turn(self, i),
    }
  end)
end

---Workgroup memory holds the tables, the activations ahead, the waves' sums for a tier, and the ring.
---@param matmul lg.Matmul
function skinny.plan(matmul)
  local target = matmul.target
  local self = { matmul = matmul, token_fragments = matmul.strategy.tokens // target.matrix.columns }
  local usual_run, usual_waves = default_shape(self)
  local run = matmul:knob("run", usual_run, { 32, 64 })
  self.waves = matmul:knob("waves", usual_waves, { 8, 12, 16 })
  -- Memory and registers are left over, so that the next product's activations can be prepared beside this kernel.
  local preparation = target.least_shared and target.least_shared + SHARED_GRANULE + prepare.rotation_bytes(matmul)
  local left_over = (preparation or 0) * self.token_fragments
  local shared = target.max_shared - left_over
  self.ahead_bytes = columns.bytes_ahead(self, run)
  local sum_bytes = self.waves * fragment_sums(self) * 4
  local sums_kib = matmul:knob("sums_kib", target.max_shared // 4096, { 32, 40, 64 })
  local tier_fragments = math.max(sums_kib * 1024 // sum_bytes, 1)
  local free = shared - tier_fragments * sum_bytes - self.ahead_bytes - target.rings.bytes
  local table_room = free * 5 // 8 -- the rest is the least that the ring runs well in
  for _, format in ipairs(matmul.formats) do -- a stage holds at least a block of each row
    local least_stage = staging.stage_bytes(format, FRAGMENT, format.rows * format.block_bytes)
    table_room = math.min(table_room, free - 2 * least_stage)
  end
  self.decoders = tables(matmul, {
    weights = run, float_weights = matmul:bits_per_weight() > 16 and run // 2 or nil, use = "pairs", room = table_room,
    table_budget = math.min(matmul:knob("table_kib", 32, { 16, 32, 48, 64 }) * 1024, table_room),
    splits_row_scale = true,
  })
  free = free - self.decoders.bytes

  -- Two fragments of rows halve what stages cost the waves.
  local double = slabs.full_stage_bytes(self, self.decoders[#self.decoders], 2 * FRAGMENT)
  self.stage_rows = FRAGMENT * matmul:knob("tiles", double <= slabs.most_stage_bytes(free) and 2 or 1, { 1, 2 })
  local ints, members = { columns = columns.room(self), stage_bytes = 0 }, 1 ---@type table<string, any>, any
  local longs = {}
  for i, decoder in ipairs(self.decoders) do
    local cut = slabs.plan(self, decoder, free)
    ints["slab" .. i], ints["members" .. i], ints["teams" .. i] = cut.runs, cut.members, cut.teams
    longs["members_inverse" .. i] = division.inverse(cut.members)
    ints.stage_bytes, members = cut.stage_bytes:max(ints.stage_bytes), cut.members:max(members)
  end
  local buffers, tiles = prepare_columns(self), tiling.even(matmul, staging.units(matmul), MOST_ROWS)
  local fragments = tiles.most_rows:ceildiv(FRAGMENT)
  local most = tier_fragments * self.waves // members
  local even = k.round_up(fragments:ceildiv(fragments:ceildiv(most)), ints.teams1):min(most):min(fragments)
  ints.tier = even * FRAGMENT
  ints.ring_at = even * members * (fragment_sums(self) * 4) + self.decoders.bytes + self.ahead_bytes
  -- Narrow weights arrive faster than they decode, so they keep out of the way while the activations are prepared.
  local lead_kib = matmul:bits_per_weight() <= NARROW_BITS and 24 or nil
  staging.pace(matmul, tiles, ints, shared - ints.ring_at, { lead_kib = lead_kib })

  matmul:dispatch(tiles, {
    threads = self.waves * target.wave + PRODUCERS * target.rings.producer_threads,
    workgroups = target.overlaps and WITH_ROOM_TO_PREPARE or nil, shared = shared,
    buffers = buffers, ints = ints, longs = longs,
    body = function(a)
      self.a, self.ahead = a, a.shared + self.decoders.bytes
      self.partials = self.ahead + self.ahead_bytes
      run_kernel(self)
    end,
  })
end

return skinny
