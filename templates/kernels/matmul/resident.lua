-- Decode for one or two tokens, in a single launch. Each workgroup quantizes all the activations itself, and each of
-- its threads then keeps one run of them in registers while the tile's rows go past.
--
--             run 0 1 2 3 4 5 6 7   8 9 . . . . . .
--   rows 0-3    [ team 0          | team 1          ]   slice 0    A slice of threads spans a row, and takes a few rows
--   rows 4-7    [ team 0          | team 1          ]   slice 1    of each stage. A team adds up its lanes' sums, and
--   rows 8-11   [ team 0          | team 1          ]   slice 2    leaves them in workgroup memory until the end.
--
-- A strategy that `mixes` takes a token's experts as one matrix, with their rows end to end.
local division = require "kernels.common.division"
local int8 = require "kernels.matmul.int8"
local k = require "lanegen.kernel"
local kernel = require "kernels.matmul.resident.kernel"
local mix = require "kernels.matmul.mix"
local new_decoder = require "lanegen.kernel.decoder"
local reduce = require "kernels.common.reduce"
local source = require "kernels.matmul.source"
local tables = require "kernels.matmul.tables"
local tiling = require "kernels.matmul.tiling"
local types = require "lanegen.op.types"

local resident = {}

local TEAM, AT_ONCE = kernel.TEAM, kernel.AT_ONCE
-- In a run of 32. Four rows, or any, of more words would not leave registers for a second workgroup.
local FEW_WORDS, MOST_WORDS = 8, 12
local MOST_ROTATED = 64 -- activations that a thread has the registers to rotate
local MOST_SUM_BYTES = 16384 -- for each token and pass

---@param matmul lg.Matmul
---@param format lg.Format
---@return lg.Decoder decoder of the shortest run
local function probe(matmul, format)
  return new_decoder(format, matmul.target, { weights = 32, use = "dot", unrotated = true })
end

---Float weights would keep too many activations in registers, and gain nothing from them.
---@param matmul lg.Matmul
---@return boolean
function resident.suits(matmul)
  local shares_unit, turn = matmul.strategy.shares_unit, matmul.rotation
  if turn and not turn.hadamard and #turn.inputs > (shares_unit and 0 or MOST_ROTATED) then
    return false
  end
  for _, format in ipairs(matmul.formats) do
    local decoder = probe(matmul, format)
    if decoder.is_float or decoder.ragged or (shares_unit and #decoder.pieces > MOST_WORDS) then
      return false
    end
  end
  return not (shares_unit and matmul.is_gated) -- a gated pair runs long enough to need the whole unit
end

---@class lg.Resident
---@field matmul lg.Matmul
---@field decoders lg.Decoders
---@field supply lg.RowSupply
---@field consumers integer threads that multiply
---@field rows integer that a thread takes at a time
---@field slice_rows integer that it takes from each stage; whole bundles
---@field tokens integer
---@field a lg.Arguments
---@field work lg.Work
---@field squares lg.Value[] for each token, the waves' sums for the norm
---@field quantized lg.Quantized the tokens, end to end

---How rows reach the threads: resident/staged.lua where the target has rings, and else resident/straight.lua.
---@class lg.RowSupply
---@field threads fun(target: lg.Target): integer that it adds to a workgroup
---@field units fun(kernel: lg.Resident, stage_rows: lg.Expression): lg.Expression compute units to spread over
---@field plan fun(kernel: lg.Resident, tiles: lg.Tiling, ints: table<string, any>, room: lg.Expression) gets the most
---`slices1` and so on that there are threads for, and may lower them
---@field run fun(kernel: lg.Resident, consume: fun(ring: lg.Ring))
---@field each_stage fun(kernel: lg.Resident, ring: lg.Ring, pass: lg.Pass, seat: lg.Seat, visit: lg.StageVisitor)

---Gets the stage's first row in the tile, and what fetches the thread's part of one of its slice's rows.
---@alias lg.StageVisitor fun(first: lg.Value, fetch: fun(row: integer, part: lg.Value): lg.List)

---@param matmul lg.Matmul
---@return integer bytes of workgroup memory
local function guard(matmul)
  local target, choice, t = matmul.target, matmul.choice, matmul.plan.operands
  local is_f32 = t.x.type:eq(types.f32.id)
  if matmul.strategy.mixes then
    choice:when(is_f32 & t.x.ne1:eq(matmul.ids.ne0) & t.x.nb1:eq(4 * matmul.length) & t.norm.absent,
      "the experts' activations do not lie end to end")
  elseif matmul.strategy.only_fused then
    choice:when(t.norm.absent:eq(0) | matmul.plan.epilogue:ne(0), "there is neither a norm nor an addend")
  end
  if matmul.rotation then
    choice:when(is_f32, "the activations are quantized, and have yet to be rotated")
  end
  if not matmul.strategy.shares_unit then
    return math.min(matmul:knob("shared_kib", 227, { 163, 195, 227 }) * 1024, target.max_shared)
  end
  local most = 1 << matmul:knob("log2_most_weights", 25, { 0, 25, 27 })
  choice:when((matmul.rows * matmul.length):le(most) & matmul.sites:eq(1), "the matrix is too large")
  return (target.max_shared - (target.least_shared or 0)) // 2 & -16
end

---A thread fetches all of its rows before it decodes any. They must fit its registers, and make a stage that is small
---enough to pace.
---@param self lg.Resident
---@param run integer weights
---@return integer
local function usual_rows(self, run)
  local run_bytes = self.matmul:bits_per_weight() * run / 8
  local matmul = self.matmul
  local is_short_of_registers = matmul.strategy.shares_unit or matmul.is_gated and self.tokens > 1
  local decoder = is_short_of_registers and probe(matmul, matmul.formats[1])
  if decoder and #decoder.pieces > FEW_WORDS then
    -- Arithmetic on the codes takes registers that lookups do not.
    return matmul.strategy.shares_unit and decoder.table_bytes == 0 and 1 or 2
  end
  return run_bytes <= (self.tokens == 1 and 28 or 18) and 4 or 2
end

---Workgroup memory holds the tables, the norm's squares, the activations, the teams' sums, and what the supply needs.
---@param matmul lg.Matmul
function resident.plan(matmul)
  local target, tokens, shared = matmul.target, matmul.strategy.tokens, guard(matmul)
  local supply = require(target.rings and "kernels.matmul.resident.staged" or "kernels.matmul.resident.straight")
  local threads = matmul:knob("threads", 512, { 256, 384, 512, 544, 768 })
  local self = { matmul = matmul, supply = supply, tokens = tokens, consumers = threads - supply.threads(target) }
  -- A slice takes whole bundles. With short runs there are fewer slices, and so smaller stages.
  local usual_run = matmul:bundle() > usual_rows(self, 64) and 32 or 64
  self.decoders = tables(matmul, {
    weights = matmul:knob("run", usual_run, { 32, 64 }), use = "dot", room = shared // 2,
    table_budget = math.min(matmul:knob("table_kib", 96, { 16, 32, 48, 64, 96 }) * 1024, shared // 2),
    selectors = matmul:knob("selectors", 1, { 0, 1 }) == 1,
  })
  self.rows = matmul:knob("rows", usual_rows(self, self.decoders[1].weights), { 1, 2, 4 })
  self.slice_rows = math.max(self.rows, matmul:bundle())

  local reach = matmul.strategy.mixes and matmul.length * matmul.ids.ne0 or matmul.length
  local ints = { reach = reach, capacity = k.round_up(reach * tokens, 512) } ---@type table<string, any>
  local longs, most_teams = {}, 1 ---@type table<string, any>, any
  for i in ipairs(matmul.matrices) do
    local format = matmul:format_of(i)
    local teams = (reach // self.decoders[format].weights):ceildiv(TEAM):max(1)
    ints["teams" .. i], most_teams = teams, teams:max(most_teams)
    ints["slices" .. format] = self.consumers // TEAM // teams
    longs["teams_inverse" .. format] = division.inverse(teams)
  end
  local most_rows = (math.min(MOST_SUM_BYTES, shared // 8) // 4 // most_teams):max(1)
  local tiles = tiling.even(matmul, supply.units(self, ints.slices1:max(1) * self.slice_rows), most_rows)
  local square_bytes = reduce.workgroup_bytes(target, self.consumers)
  local activations_at = self.decoders.bytes + tokens * square_bytes
  ints.sums_at = int8.bytes(ints.capacity) + activations_at
  ints.pass_bytes = k.round_up((tiles.most_rows * tokens * (most_teams | 1) + AT_ONCE) * 4, 16)
  ints.ring_at = ints.sums_at + ints.pass_bytes * matmul.passes
  matmul.choice:when(ints.ring_at:le(shared), "the rows are too long")
  supply.plan(self, tiles, ints, shared - ints.ring_at)
  for format in ipairs(self.decoders) do
    matmul.choice:when(ints["slices" .. format]:gt(0), "the rows are too long")
  end

  local spec = source.bind(matmul, {
    threads = threads, shared = shared, workgroups = matmul.strategy.shares_unit and 2 or 1, ints = ints, longs = longs,
    body = function(a)
      self.a, self.quantized = a, int8.new(a.shared + activations_at, a.capacity)
      self.squares = k.map(tokens, function(t)
        return a.shared + (self.decoders.bytes + t * square_bytes)
      end)
      kernel.run(self)
    end,
  })
  if matmul.strategy.mixes then
    mix.bind(matmul, spec)
  end
  matmul:dispatch(tiles, spec)
end

return resident
