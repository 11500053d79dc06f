-- The `scored` skeleton: as `ranked`, but the row is a small product that is made in the same launch. The op's inputs
-- `weights`, `x` and `norm` give it as weights * (rms_norm(x) * norm), and its formula takes it as a first argument.
--
-- A workgroup makes one score of one token. The last of a token's to finish runs the formula.
local arrival = require "kernels.common.arrival"
local cases = require "kernels.skeletons.cases"
local k = require "lanegen.kernel"
local numbers = require "kernels.skeletons.numbers"
local reduce = require "kernels.common.reduce"
local rows = require "kernels.skeletons.rows"

local RUN = numbers.RUN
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
---@param column lg.Value of the scores
---@param token lg.Value
---@return lg.List sums this thread's share of the product, and of x's squares
local function partial_sums(frame, column, token)
  local t, ahead, sums = frame.tensors, stretch(frame, 0), k.variables { 0.0, 0.0 }
  t.weights:prefetch { ahead, column }
  t.norm:prefetch { ahead }
  frame:await_inputs()
  k.loop(0, t.x.ne[1], #ahead * frame.kernel.threads, function(first)
    local columns, inside = stretch(frame, first)
    local x, weights, norm = t.x:get { columns, token }, t.weights:get { columns, column }, t.norm:get { columns }
    local products, total = x * norm * weights, sums:get()
    for i = 0, #inside - 1 do
      local run = k.map(2, function(which)
        return reduce.fold({ table.unpack(which == 0 and products or x * x, RUN * i + 1, RUN * (i + 1)) }, "sum")
      end)
      total = total + k.select(inside[i + 1], run, 0.0)
    end
    sums:set(total)
  end)
  return sums:get()
end

---@param frame lg.Frame
local function body(frame)
  local a, target = frame.a, frame.target
  local thread, waves = target.thread(), frame.kernel.threads // target.wave
  local token, column = frame:divide(target.workgroup(1), "ne0")
  local scores, of_waves = a.scores + token * a.ne0 * 4, a.shared + rows.shared_bytes(frame.kernel, target)
  target.release_next()
  local sums = reduce.across(target, partial_sums(frame, column, token), target.wave, "sum")
  k.when((thread % target.wave):eq(0), function()
    k.store_words(of_waves + thread // target.wave * 8, sums, 8)
  end)
  target.shared_barrier()
  k.when(thread:eq(0), function()
    local total = sums
    for wave = 1, waves - 1 do
      total = total + k.load_words(of_waves + 8 * wave, "float", 2, 8)
    end
    local mean_square = total[2] / frame.tensors.x.ne[1]
    k.store(scores + column * 4, total[1] * target.rsqrt(mean_square + frame.params.eps))
  end)

  arrival.when_last(target, a.counters + token * 4, a.ne0, of_waves + 8 * waves, function()
    local formula, score = frame.formula, k.load(scores + thread:min(a.ne0 - 1) * 4, "float")
    function frame.formula(...)
      return formula(k.list(score), ...)
    end
    rows.in_registers(frame, { lane = thread, row = { token, 0, 0 }, live = true })
  end)
end

---@param plan lg.Plan
return function(plan)
  for _, case in ipairs(cases.of(plan, "dst")) do
    local length, tokens = case.over[1], case.over[2]
    plan:require(tokens:le(plan.counters), "it needs a context's counters")
    for _, lanes in ipairs { 128, 256, 512 } do
      local kernel = { name = "of" .. lanes, threads = lanes, lanes = lanes, columns = 1, ranks = true, body = body }
      kernel.shared = rows.shared_bytes(kernel, plan.target) + 8 * lanes // plan.target.wave + 4
      kernel.wide_tensors = { weights = true, x = true, norm = true }
      local choice = cases.choice(plan, case, kernel.name, length * tokens)
      choice:when(length:le(lanes), ("it has more than %d scores a token"):format(lanes))
      local buffers = { scores = choice:workspace(4 * length * tokens), counters = arrival.COUNTERS }
      cases.dispatch(choice, case, kernel, { workgroups = length * tokens, buffers = buffers })
    end
  end
end
