-- Plain floats times the activations as they are, in f32 FMAs and one launch. It serves routers, whose time is all
-- latency, and whatever must not be rounded.
--
-- A team of waves takes a few rows and a few tokens, and its lanes stride along the rows, a run each. The fewer rows
-- there are, the larger a team is, so that a small matrix still fills the GPU.
--
--             wave 0      wave 1      wave 0      wave 1
--   rows    [ 0 1 .. 31 | 0 1 .. 31 | 0 1 .. 31 | 0 1 .. 31 ] ...   a team of two waves
--   tokens  [ 0 1 .. 31 | 0 1 .. 31 | 0 1 .. 31 | 0 1 .. 31 ] ...
--
-- A strategy that `streams` is for one token on a large matrix, whose time is that of memory. Its teams are as large as
-- a row allows, so that the GPU reads the matrix from its start to its end, with the widest loads.
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.kernel.decoder"
local reduce = require "kernels.common.reduce"
local sink = require "kernels.matmul.sink"
local source = require "kernels.matmul.source"
local tiling = require "kernels.matmul.tiling"
local weights = require "kernels.common.weights"

local exact = { keeps_activations = true }

local RUN, THREADS = source.run, 256
local CACHE_LINE = 128
local STREAMED_LEAD = 32 -- bytes of a row for each thread: more would leave L2 before they are read
local WAVES_A_UNIT = 32 -- that hide memory's latency
local WIDEST_LOAD = 16 -- bytes

---@class lg.Team
---@field matmul lg.Matmul
---@field a lg.Arguments
---@field work lg.Work
---@field rows integer
---@field run integer weights
---@field runs integer that a lane loads at once from each row
---@field is_crowded boolean short of scalar registers: several tokens, and two passes or the masks of a wide wave
---@field first_row lg.Value
---@field thread lg.Value within the team
---@field threads lg.Value

---@param matmul lg.Matmul
---@return boolean
function exact.suits(matmul)
  for _, format in ipairs(matmul.formats) do
    local decoder = new_decoder(format, matmul.target, { weights = RUN, use = "dot" })
    if format.block_weights > 1 or format.header_bytes > 0 or decoder.table_bytes > 0 then
      return false
    end
  end
  return true
end

---@param team lg.Team
---@param format lg.Format
---@param row lg.Value
---@param position lg.Value a multiple of `count`
---@param count integer 1, or a run in rows that are aligned to runs
---@return lg.List weights
local function load_weights(team, format, row, position, count)
  local decoder = new_decoder(format, team.matmul.target, { weights = count, use = "dot" })
  local alignment = count * format.alignment
  local raw = decoder:fetch { row = row, unit = position * format.block_bytes, part = 0, alignment = alignment }
  local groups = decoder:decode(raw, 0, decoder:global_tables(), 0).groups
  return k.map(#groups, function(i)
    return decoder.floats(groups[i + 1])
  end)
end

---@param items lg.Value[]
---@param load fun(item: lg.Value): lg.List
---@return lg.List[]
local function load_each(items, load)
  local lists = {}
  for i, item in ipairs(items) do
    lists[i] = load(item)
  end
  return lists
end

---A lane's sums.
---@class lg.ExactSums
---@field products lg.Variables by token, then by row
---@field squares lg.Variables by token, for the norm

---@param is_normed lg.Operand
---@param sums lg.ExactSums
---@param rows lg.List[] weights
---@param tokens lg.List[] the source's values
---@param norm_weights fun(): lg.List
local function accumulate(is_normed, sums, rows, tokens, norm_weights)
  local count = #tokens[1]
  local activations = k.either(is_normed, function()
    local norm, squares = norm_weights(), sums.squares:get()
    sums.squares:set(k.map(#tokens, function(t)
      return source.add_squares(squares[t + 1], tokens[t + 1])
    end))
    return k.map(#tokens, function(t)
      return tokens[t + 1] * norm
    end)
  end, k.list(tokens))
  local before = sums.products:get()
  sums.products:set(k.map(#before, function(i)
    local sum = before[i + 1]
    for slot, weight in ipairs(rows[i % #rows + 1]) do
      sum = k.fma(weight, activations[i // #rows * count + slot], sum)
    end
    return sum
  end))
end

---Keeps what is computed from an int from being made early, and then waiting in a register.
---@param team lg.Team
---@param x lg.Value
---@return lg.Value
local function for_this_pass(team, x)
  return team.is_crowded and team.matmul.target.afresh(x) or x
end

---Keeps the start of a row or a column for the loop.
---@param team lg.Team
---@param start lg.Value
---@return lg.Value
local function hold(team, start)
  local target = team.matmul.target
  return team.is_crowded and start + target.pin(k.value(0)) or target.pin_uniform(start)
end

---@param team lg.Team
---@param pass lg.Pass
---@return lg.List rows where each starts; those past the end repeat the last
local function find_rows(team, pass)
  local first_row = for_this_pass(team, team.first_row)
  return k.map(team.rows, function(r)
    local row = (first_row + r):min(team.work.matrix_rows - 1)
    return hold(team, pass.weights + k.long(row) * pass.stride)
  end)
end

---@param team lg.Team
---@param format lg.Format
---@param job { rows: lg.List, columns: lg.List, sums: lg.ExactSums, is_normed: lg.Operand }
local function multiply_runs(team, format, job)
  local target, a, run = team.matmul.target, team.a, team.run
  k.loop(team.thread * run, a.in_runs, team.threads * (run * team.runs), function(first)
    local function along(load)
      return k.map(team.runs, function(i)
        local position = first + team.threads * (run * i)
        return i == 0 and load(position) or k.select(position:lt(a.in_runs), load(position:min(a.in_runs - run)), 0)
      end)
    end
    local function floats_from(start)
      return along(function(position)
        return k.load_words(start + target.pin(position * 4), "float", run, WIDEST_LOAD)
      end)
    end
    accumulate(job.is_normed, job.sums, load_each(job.rows, function(row)
      return along(function(position)
        return load_weights(team, format, row, position, run)
      end)
    end), load_each(job.columns, floats_from), function()
      return floats_from(a.norm)
    end)
  end)
end

---Whole, aligned runs first; then what is left, a weight at a time.
---@param team lg.Team
---@param pass lg.Pass
---@return lg.ExactSums
local function multiply(team, pass)
  local a, work, format = team.a, team.work, team.matmul.formats[pass.format]
  local rows, last_token = find_rows(team, pass), for_this_pass(team, work.tokens) - 1
  local columns = k.map(team.matmul.strategy.tokens, function(t)
    return hold(team, source.column(a, work.x_index(last_token:min(t))))
  end)
  local sums = {
    products = k.variables(k.repeated(0.0, #rows * #columns)), squares = k.variables(k.repeated(0.0, #columns)),
  }

  local function take_runs(is_normed)
    return function()
      multiply_runs(team, format, { rows = rows, columns = columns, sums = sums, is_normed = is_normed })
    end
  end
  -- A compiler moves some loads past a branch in the loop, which then waits for memory twice.
  k.when((team.matmul.strategy.streams or team.matmul.strategy.most_teams) ~= nil, function()
    k.when(a.is_normed:ne(0), take_runs(true), take_runs(false))
  end, take_runs(a.is_normed:ne(0)))
  k.loop(a.in_runs + for_this_pass(team, team.thread), a.length, team.threads, function(position)
    accumulate(a.is_normed:ne(0), sums, load_each(rows, function(row)
      return load_weights(team, format, row, position, 1)
    end), load_each(columns, function(column)
      return source.gather(a, column, k.list { position })
    end), function()
      return source.norm_weights(a, k.list { position })
    end)
  end)
  return sums
end

---Adds up the lanes' sums, and then the waves'. In workgroup memory, each wave's products are followed by its squares.
---@param team lg.Team
---@param pass lg.Pass
---@param sums lg.ExactSums
local function store(team, pass, sums)
  local target, a, tokens = team.matmul.target, team.a, team.matmul.strategy.tokens
  local thread = for_this_pass(team, target.thread())
  local wave, lane, count = thread // target.wave, thread % target.wave, team.rows * tokens
  local pitch = (count + tokens) * 4
  local function leave(values, first)
    for i, sum in ipairs(reduce.transposed(target, values, lane, target.wave)) do
      k.when(lane:lt(#values), function()
        k.store(a.shared + (wave * pitch + lane * 4) + (first + (i - 1) * target.wave) * 4, sum)
      end)
    end
  end
  local function collect(index)
    return reduce.strided(a.shared + ((wave & -a.team_waves) * pitch + index * 4), pitch, a.team_waves, 4)
  end
  leave(sums.products:get(), 0)
  k.when(a.is_normed:ne(0), function()
    leave(sums.squares:get(), count)
  end)
  target.shared_barrier()
  k.loop(thread & team.threads - 1, count, team.threads, function(index)
    local row, token, total = team.first_row + index % team.rows, index // team.rows, collect(index)
    k.when(row:lt(team.work.matrix_rows) & token:lt(team.work.tokens), function()
      sink.store(pass, row, token, k.either(a.is_normed:ne(0), function()
        return { total * source.factor(target, a, collect(count + token)) }
      end, { total })[1])
    end)
  end)
  if team.matmul.is_gated then
    target.shared_barrier()
  end
end

---With few tokens there is time to start on the weights while the kernel ahead runs.
---@param team lg.Team
---@param pass lg.Pass
local function prefetch(team, pass)
  local target = team.matmul.target
  if target.prefetch and team.matmul.strategy.up_to then
    local last = team.a.length * team.matmul.formats[pass.format].block_bytes - 1
    local step = team.matmul.strategy.streams and STREAMED_LEAD or CACHE_LINE
    for _, row in ipairs(find_rows(team, pass)) do
      target.prefetch(row + (team.thread * step):min(last))
    end
  end
end

---@param matmul lg.Matmul
---@param rows integer for a team
---@param reach integer weights of a row that a lane is to have
---@return any log2 of the waves in a team: as long as each has work, and unless it streams, until the GPU is full
local function team_size(matmul, rows, reach)
  local target, teams, log2 = matmul.target, matmul.rows:ceildiv(rows) * matmul.sites, 0 ---@type any, any, any
  local waves = 1
  while waves < THREADS // target.wave do
    local has_room = matmul.strategy.streams and 1 or (teams * waves):lt(WAVES_A_UNIT * matmul.plan.compute_units)
    log2 = log2 + (has_room & matmul.length:gt(waves * target.wave * reach))
    waves = 2 * waves
  end
  return log2
end

---@param matmul lg.Matmul
function exact.plan(matmul)
  local target, strategy = matmul.target, matmul.strategy
  local run = strategy.streams and matmul:bits_per_weight() == 16 and 2 * RUN or RUN
  local rows = matmul:knob("rows", strategy.tokens * run // RUN, { 1, 2, 4, 8 })
  local runs = matmul:knob("runs", math.max(4 * RUN // (run * strategy.tokens), 1), { 1, 2, 4 })
  if strategy.log2_most_weights then
    local most = 1 << matmul:knob("log2_most_weights", 0, { 22, 23, 25, 27 })
    local is_small = (matmul.rows * matmul.length * matmul.sites):le(most)
    matmul.choice:when(is_small | matmul.may_narrow:eq(0), "the matrix is too large")
  end
  if strategy.most_teams then
    local teams = matmul.rows:ceildiv(rows) * matmul.sites
    matmul.choice:when(teams:le(strategy.most_teams * matmul.plan.compute_units), "there are too many rows")
  end
  local is_aligned = source.is_wide(matmul.plan)
  for _, matrix in ipairs(matmul.matrices) do
    is_aligned = is_aligned & weights.aligned(matrix.weights, run * matrix.format.alignment)
  end
  if strategy.streams then
    local is_large = (matmul.rows * matmul.length):ge(strategy.streams.weights) & matmul.length:ge(strategy.streams.row)
    matmul.choice:when(is_large & is_aligned, "the matrix is too small, or its rows are not aligned")
  end
  local waves, log2 = THREADS // target.wave, team_size(matmul, rows, strategy.streams and run * runs or run)
  local tiles = tiling.fixed(matmul, (waves >> log2) * rows)
  local ints = { team_waves = 1 << log2, log2_team_waves = log2, in_runs = matmul.length // run * run * is_aligned }
  if not strategy.up_to then
    tiling.tokens_first(matmul, ints, tiles.count)
  end

  matmul:dispatch(tiles, source.bind(matmul, {
    threads = THREADS, shared = waves * (rows + 1) * strategy.tokens * 4, ints = ints,
    workgroups = strategy.streams and not matmul.is_gated and matmul:knob("workgroups", 4, { 2, 3, 4 }) or nil,
    body = function(a)
      target.release_next()
      source.prefetch_norm(target, a, THREADS)
      local work, threads = matmul:locate(a, tiling.place(target, a)), a.team_waves * target.wave
      local team = {
        matmul = matmul, a = a, work = work, rows = rows, run = run, runs = runs, threads = threads,
        first_row = work.first_row + (target.uniform(target.thread() // target.wave) >> a.log2_team_waves) * rows,
        thread = target.thread() & threads - 1,
        is_crowded = strategy.tokens > 1 and (matmul.is_gated or target.wave > 32),
      }
      k.when(work.tokens:gt(0), function()
        matmul:each_pass(work, function(pass)
          prefetch(team, pass)
          target.await_inputs()
          store(team, pass, multiply(team, pass))
        end)
      end)
    end,
  }))
end

return exact
