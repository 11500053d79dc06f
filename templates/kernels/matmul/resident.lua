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
local dot = require "kernels.matmul.dot"
local glu = require "kernels.matmul.glu"
local int8 = require "kernels.matmul.int8"
local k = require "lanegen.kernel"
local mix = require "kernels.matmul.mix"
local new_decoder = require "lanegen.kernel.decoder"
local reduce = require "kernels.common.reduce"
local rotation = require "kernels.matmul.rotation"
local sink = require "kernels.matmul.sink"
local sites = require "kernels.matmul.site"
local source = require "kernels.matmul.source"
local tables = require "kernels.matmul.tables"
local tiling = require "kernels.matmul.tiling"

local resident = {}

local TEAM = 8 -- lanes
local AT_ONCE = 8 -- teams' sums that a thread loads before it adds them
-- In a run of 32. Four rows, or any, of more words would not leave registers for a second workgroup.
local FEW_WORDS, MOST_WORDS = 8, 12
local MOST_ROTATED = 64 -- activations that a thread has the registers to rotate
local MOST_SUM_BYTES = 16384 -- for each token and pass
local SHORT_ROW = 4096 -- activations that are read before the next kernel's weights can get in their way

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

---A thread's place, and what it keeps.
---@class lg.Seat
---@field slice lg.Value
---@field first_row lg.Value in a stage; a slice that is left over repeats the last one's work
---@field team lg.Value within its slice
---@field run lg.Value within a row of one matrix
---@field slot? lg.Value which of the token's experts, if it mixes
---@field expert? lg.Value
---@field weight? lg.Value that expert's in the mix
---@field counts lg.Value false for a team's spare lanes
---@field records lg.List[] by token

---@param self lg.Resident
---@param format integer
---@return lg.Seat
local function take_seat(self, format)
  local a, decoder, thread = self.a, self.decoders[format], self.matmul.target.thread()
  local runs = a.reach // decoder.weights
  local slice = division.quotient(thread // TEAM, a["teams_inverse" .. format])
  local place = thread - slice * k.round_up(runs, TEAM)
  local seat = {
    slice = slice, first_row = slice:min(a["slices" .. format] - 1) * self.slice_rows, team = place // TEAM,
    run = place:min(runs - 1), counts = place:lt(runs), records = {},
  }
  for t = 1, self.tokens do
    seat.records[t] = dot.record(decoder, self.quantized, seat.run + (t - 1) * runs, true)
  end
  if self.matmul.strategy.mixes then
    local row_runs = a.length // decoder.weights
    seat.slot = seat.run // row_runs
    local expert, exists = sites.expert(a, seat.slot, a.outer)
    seat.run, seat.weight = seat.run - seat.slot * row_runs, mix.weight(a, seat.slot, a.outer)
    seat.expert, seat.counts = expert, seat.counts & exists
  end
  return seat
end

---@param pass lg.Pass
---@param result lg.Value a row of the tile times the tokens, plus a token
---@return lg.Value address of its teams' sums. An odd pitch spreads the results over the banks
local function team_sums(pass, result)
  local a = pass.work.a
  return a.shared + a.sums_at + pass.index * a.pass_bytes + result * (pass.argument "teams" | 1) * 4
end

---In a bundle, one row's runs may all lie in the same banks. So lanes take its rows in different orders: row `r` of a
---slice becomes `r ~ twist`. The lanes of a team differ only among the rows that they take at one time.
---@param self lg.Resident
---@param decoder lg.Decoder
---@return lg.Value twist
local function find_twist(self, decoder)
  local target, thread = self.matmul.target, self.matmul.target.thread()
  return (thread % self.rows + thread // TEAM * self.rows) % (target.bank_bytes > 0 and decoder.format.rows or 1)
end

---@param sums lg.List
---@param twist lg.Value
---@return lg.List sums where item `i` is what was item `i ~ twist`
local function untwisted(sums, twist)
  for bit = 0, math.floor(math.log(#sums, 2) + 0.5) - 1 do
    local before = sums
    sums = k.map(#sums, function(i)
      return k.select(twist:bits(bit, 1):ne(0), before[(i ~ 1 << bit) + 1], before[i + 1])
    end)
  end
  return sums
end

---@param self lg.Resident
---@param ring lg.Ring
---@param pass lg.Pass
---@param seat lg.Seat
local function multiply(self, ring, pass, seat)
  local target, decoder, a = self.matmul.target, self.decoders[pass.format], self.a
  local thread, table_base = target.thread(), self.decoders:base(pass.format, a.shared)
  local first_of_wave, kept = target.uniform(seat.slice * self.slice_rows), k.select(seat.counts, -1, 0)
  local slices, twist = a["slices" .. pass.format], find_twist(self, decoder)
  local function take_rows(first, fetch, skipped)
    local raw, parts = {}, {}
    for r = 0, self.rows - 1 do
      parts[r] = seat.run % decoder.parts + select(2, decoder:locate_row(skipped + r ~ twist))
      raw[r] = fetch(skipped + r, parts[r])
    end
    local sums = k.map(self.rows, function(r)
      local decoded = decoder:decode(raw[r], parts[r], table_base, thread % target.wave)
      return k.map(self.tokens, function(t)
        local sum = dot.accumulate(decoder, decoded, seat.records[t + 1], k.value(-0.0), self.tokens)
        return ((seat.weight and sum * seat.weight or sum):as_int() & kept):as_f32()
      end)
    end)
    sums = untwisted(sums, twist * self.tokens)
    local sum, index = reduce.transposed(target, sums, thread, TEAM)[1], thread % TEAM
    local row = first + seat.first_row + index // self.tokens + (skipped ~ twist // self.rows * self.rows)
    k.when(seat.slice:lt(slices) & index:lt(#sums) & row:lt(self.work.row_count), function()
      k.store(team_sums(pass, row * self.tokens + index % self.tokens) + seat.team * 4, sum)
    end)
  end
  self.supply.each_stage(self, ring, pass, seat, function(first, fetch)
    k.when(first_of_wave:lt((self.work.row_count - first):min(slices * self.slice_rows)), function()
      for skipped = 0, self.slice_rows - 1, self.rows do
        take_rows(first, fetch, skipped)
      end
    end)
  end)
end

---@param self lg.Resident
---@param result lg.Value
---@return lg.Cell
local function cell_of(self, result)
  local work = self.work
  local token = (result % self.tokens):min(work.tokens - 1)
  return { row = work.first_row + result // self.tokens, index = work.dst_index(token) }
end

---@param self lg.Resident
---@param result lg.Value
---@return lg.List extras what the sink adds to that result, by pass
local function read_extras(self, result)
  local matmul, cell = self.matmul, cell_of(self, result)
  return k.map(matmul.passes, function(index)
    local extras = sink.extras(matmul:pass(self.work, index), { cell })
    return matmul.strategy.mixes and extras + mix.bias(self.a, cell.row, self.a.outer) or extras
  end)
end

---Reads all that the kernel ahead wrote, at once: the activations, and the extras of this thread's first result.
---@param self lg.Resident
---@param ring lg.Ring
---@return lg.List extras
local function take_inputs(self, ring)
  local matmul, target, a, work = self.matmul, self.matmul.target, self.a, self.work
  local thread, extras = target.thread(), k.variables(k.repeated(0.0, matmul.passes))
  local store_tables = self.decoders:load(a.shared, thread, self.consumers)
  source.prefetch_norm(target, a, self.consumers)
  local is_short_of_registers = matmul.strategy.shares_unit or self.consumers > 512
  if is_short_of_registers then
    store_tables()
  end
  local columns = k.map(self.tokens, function(t)
    return source.column(a, work.x_index(t == 0 and 0 or (work.tokens - 1):min(t)))
  end)
  local part = { columns = columns, count = a.reach, rotation = matmul.rotation }
  part.rotate = part.rotation and part.rotation.hadamard and rotation.across_lanes(target, part.rotation, int8.chunk)
  target.await_inputs()
  local team = { threads = self.consumers, in_flight = is_short_of_registers and 2 or 4 }
  local squares = self.quantized:fill(target, a, part, team, function()
    if not is_short_of_registers then
      store_tables()
    end
    k.when(thread:lt(work.row_count * self.tokens), function()
      extras:set(read_extras(self, thread))
    end)
  end)
  ring.open()
  target.release_next()
  k.when(a.is_normed:ne(0), function()
    for t, sum in ipairs(squares) do
      reduce.leave(target, sum, "sum", self.squares[t])
    end
  end)
  return extras:get()
end

---@param pass lg.Pass
---@param result lg.Value
---@return lg.Value
local function add_teams(pass, result)
  local total, teams = k.variable(0.0), pass.argument "teams"
  k.loop(0, teams, AT_ONCE, function(first)
    local sums = k.load_words(team_sums(pass, result) + first * 4, "float", AT_ONCE, 4)
    total:set(total:get() + reduce.fold(k.map(AT_ONCE, function(i)
      return k.select((teams - first):gt(i), sums[i + 1], 0)
    end), "sum"))
  end)
  return total:get()
end

---@param self lg.Resident
---@param first_extras lg.List
local function store_results(self, first_extras)
  local matmul, target, a = self.matmul, self.matmul.target, self.a
  local factor = k.either(a.is_normed:ne(0), function()
    local squares = k.select((target.thread() % self.tokens):eq(0), self.squares[1], self.squares[self.tokens])
    return { source.factor(target, a, reduce.collect(target, "float", "sum", squares, self.consumers)) }
  end, { 1.0 })[1]
  k.loop(target.thread(), self.work.row_count * self.tokens, self.consumers, function(result)
    k.when((result % self.tokens):lt(self.work.tokens), function()
      local extras = k.either(result:ge(self.consumers), function()
        return read_extras(self, result)
      end, first_extras)
      local values = k.map(matmul.passes, function(index)
        local pass = matmul:pass(self.work, index)
        return sink.values(pass, k.list { add_teams(pass, result) * factor }, k.list { extras[index + 1] })
      end)
      values = matmul.is_gated and glu.apply(matmul.plan, a, k.list { values[2] }, k.list { values[1] }) or values
      sink.write(matmul:pass(self.work, 0), cell_of(self, result), values[1])
    end)
  end)
end

---@param self lg.Resident
local function run_kernel(self)
  local matmul, target, a = self.matmul, self.matmul.target, self.a
  k.when(a.length:le(SHORT_ROW) | not matmul.strategy.shares_unit, target.release_next)
  self.work = matmul:locate(a)
  self.supply.run(self, function(ring)
    local extras = take_inputs(self, ring)
    local seat = #matmul.formats == 1 and take_seat(self, 1)
    matmul:each_pass(self.work, function(pass)
      multiply(self, ring, pass, seat or take_seat(self, pass.format))
    end)
    ring.barrier()
    k.when(target.thread():lt(self.work.row_count * self.tokens), function()
      store_results(self, extras)
    end)
  end)
end

---@param matmul lg.Matmul
---@return integer bytes of workgroup memory
local function guard(matmul)
  local target, choice, t = matmul.target, matmul.choice, matmul.plan.operands
  if matmul.strategy.mixes then
    choice:when(t.x.type:eq(0) & t.x.ne1:eq(matmul.ids.ne0) & t.x.nb1:eq(4 * matmul.length) & t.norm.absent,
      "the experts' activations do not lie end to end")
  elseif matmul.strategy.only_fused then
    choice:when(t.norm.absent:eq(0) | matmul.plan.epilogue:ne(0), "there is neither a norm nor an addend")
  end
  if matmul.rotation then
    choice:when(t.x.type:eq(0), "the activations are quantized, and have yet to be rotated")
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
      run_kernel(self)
    end,
  })
  if matmul.strategy.mixes then
    mix.bind(matmul, spec)
  end
  matmul:dispatch(tiles, spec)
end

return resident
