-- The `scored` skeleton: as `ranked`, but the row is a small product that is made in the same launch. The op's inputs
-- `weights`, `x` and `norm` give it as weights * (rms_norm(x) * norm), and its formula takes it as a first argument.
--
-- A workgroup makes a few scores of one token. The last of a token's to finish runs the formula.
local arrival = require "kernels.common.arrival"
local cases = require "kernels.skeletons.cases"
local k = require "lanegen.kernel"
local numbers = require "kernels.skeletons.numbers"
local reduce = require "kernels.common.reduce"
local rows = require "kernels.skeletons.rows"

local RUN = numbers.RUN
local SHARE = 4 -- scores of a workgroup; with fewer, they would queue to count their arrivals
local WAVE_BYTES = 4 * (SHARE + 1) -- of its sums
local STRETCH = 3072 -- columns that are read together; most models' rows are one

---@param frame lg.Frame
---@param first lg.Operand
---@return lg.List columns the row's first stand in for those past its end
---@return lg.List inside
local function stretch(frame, first)
  local threads = frame.kernel.threads
  local starts = k.map(k.ceildiv(STRETCH, RUN * threads), function(i)
    return first + (i * threads + frame.target.thread()) * RUN
  end)
  local inside = starts:lt(frame.tensors.x.ne[1])
  return k.map(RUN * #starts, function(i)
    return k.select(inside[i // RUN + 1], starts[i // RUN + 1], 0) + i % RUN
  end), inside
end

---@param frame lg.Frame
---@param share lg.List the workgroup's scores, as rows of the weights
---@param token lg.Value
---@return lg.List sums this thread's part of each product, and last of x's squares
local function partial_sums(frame, share, token)
  local t, ahead, sums = frame.tensors, stretch(frame, 0), k.variables(k.repeated(0.0, SHARE + 1))
  for _, row in ipairs(share) do
    t.weights:prefetch { ahead, row }
  end
  t.norm:prefetch { ahead }
  frame:await_inputs()
  k.loop(0, t.x.ne[1], #ahead * frame.kernel.threads, function(first)
    local columns, inside = stretch(frame, first)
    local x, norm, weights = t.x:get { columns, token }, t.norm:get { columns }, {}
    for i, row in ipairs(share) do
      weights[i] = t.weights:get { columns, row }
    end
    local total = sums:get()
    sums:set(k.map(SHARE + 1, function(i)
      local products, sum = weights[i + 1] and x * norm * weights[i + 1] or x * x, total[i + 1]
      for run = 1, #inside do
        local part = reduce.fold({ table.unpack(products, RUN * (run - 1) + 1, RUN * run) }, "sum")
        sum = sum + k.select(inside[run], part, 0.0)
      end
      return sum
    end))
  end)
  return sums:get()
end

---@param frame lg.Frame
local function body(frame)
  local a, target = frame.a, frame.target
  local thread, waves = target.thread(), frame.kernel.threads // target.wave
  local token, which = frame:divide(target.workgroup(1), "shares")
  local scores, of_waves = a.scores + token * a.ne0 * 4, a.shared + rows.shared_bytes(frame.kernel, target)
  target.release_next()
  local sums = reduce.across(target, partial_sums(frame, k.map(SHARE, function(i)
    return (which * SHARE + i):min(a.ne0 - 1)
  end), token), target.wave, "sum")
  k.when((thread % target.wave):eq(0), function()
    k.store_words(of_waves + thread // target.wave * WAVE_BYTES, sums, 4)
  end)
  target.shared_barrier()
  k.when(thread:lt(SHARE) & (which * SHARE + thread):lt(a.ne0), function()
    ---@param place lg.Operand
    ---@return lg.Value
    local function total(place)
      return reduce.fold(k.map(waves, function(wave)
        return k.load(of_waves + 4 * place + wave * WAVE_BYTES, "float")
      end), "sum")
    end
    local mean_square = total(SHARE) / frame.tensors.x.ne[1]
    k.store(scores + (which * SHARE + thread) * 4, total(thread) * target.rsqrt(mean_square + frame.params.eps))
  end)

  arrival.when_last(target, a.counters + token * 4, a.shares, of_waves + waves * WAVE_BYTES, function()
    local formula, score = frame.formula, k.load(scores + thread:min(a.ne0 - 1) * 4, "float")
    function frame.formula(...)
      return formula(k.list(score), ...)
    end
    rows.in_registers(frame, { lane = thread, row = { token, 0, 0 }, live = true })
  end)
end

---@param plan lg.Plan
---@return string? refusal
return function(plan)
  if plan.target.overlaps then -- on an H200, 3.0 us for a router's two launches, and 4.1 for this one
    return "where launches overlap, two are faster"
  end
  for _, case in ipairs(cases.of(plan, "dst")) do
    local length, tokens, shares = case.over[1], case.over[2], case.over[1]:ceildiv(SHARE)
    plan:require(tokens:le(plan.counters), "it needs a context's counters")
    for _, lanes in ipairs { 256, 512 } do
      local kernel = { name = "of" .. lanes, threads = lanes, lanes = lanes, columns = 1, ranks = true, body = body }
      kernel.shared = rows.shared_bytes(kernel, plan.target) + lanes // plan.target.wave * WAVE_BYTES + 4
      kernel.wide_tensors = { weights = true, x = true, norm = true }
      local choice = cases.choice(plan, case, kernel.name, length * tokens)
      choice:when(length:le(lanes), ("it has more than %d scores a token"):format(lanes))
      local buffers = { scores = choice:workspace(4 * length * tokens), counters = arrival.COUNTERS }
      local launch = { workgroups = shares * tokens, ints = { shares = shares }, buffers = buffers }
      cases.dispatch(choice, case, kernel, launch)
    end
  end
end
