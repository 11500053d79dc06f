-- What the threads of resident.lua do: quantize the activations, take a seat, multiply, and add up the teams' sums.
local division = require "kernels.common.division"
local dot = require "kernels.matmul.dot"
local glu = require "kernels.matmul.glu"
local int8 = require "kernels.matmul.int8"
local k = require "lanegen.kernel"
local mix = require "kernels.matmul.mix"
local reduce = require "kernels.common.reduce"
local rotation = require "kernels.matmul.rotation"
local sink = require "kernels.matmul.sink"
local sites = require "kernels.matmul.site"
local source = require "kernels.matmul.source"

local TEAM = 8 -- lanes
local AT_ONCE = 8 -- teams' sums that a thread loads before it adds them
local SHORT_ROW = 4096 -- activations that are read before the next kernel's weights can get in their way

local kernel = { TEAM = TEAM, AT_ONCE = AT_ONCE }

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
function kernel.run(self)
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

return kernel
