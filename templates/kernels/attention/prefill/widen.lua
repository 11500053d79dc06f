-- Decodes a cache into plain 16-bit rows in the workspace, once for all the workgroups that will read it. V becomes
-- bf16, which has f32's range, and K becomes f16 around its centre.
--
-- A launch costs as much as this work does on a short cache. So K, V and the survey share one.
local cache = require "kernels.attention.cache"
local centre = require "kernels.attention.prefill.centre"
local grid = require "kernels.common.grid"
local Group = require "kernels.attention.group"
local k = require "lanegen.kernel"
local lay_out = require "kernels.common.memory"
local survey = require "kernels.attention.prefill.survey"

local widen = {}

local THREADS = survey.THREADS
local WORKGROUPS = 4 -- on a compute unit. Each finds the centre first, so more of them would not repay that
local MOST_CHANNELS = 576

---A thread's part in widening a head: one run of every so many keys.
---@class lg.Widening
---@field group lg.AttentionGroup
---@field from lg.Cache
---@field name "k"|"v"
---@field size lg.Value
---@field index lg.Value of the run in a row
---@field first lg.Value key; past the last for a thread to spare
---@field step lg.Value

---@param group lg.AttentionGroup
---@param from lg.Cache
---@param name "k"|"v"
---@param workgroup lg.Value among those of that cache
---@return lg.Widening
local function share_out(group, from, name, workgroup)
  local a, size = group.a, group:head_size(name)
  local runs = k.ceildiv(size, from.decoder.weights):max(1)
  local line, lines = group.thread // runs, THREADS // runs
  local part = {
    group = group, from = from, name = name, size = size, index = group.thread - line * runs,
    first = k.select(line:lt(lines), workgroup * lines + line, a.length), step = a[name .. "_workgroups"] * lines,
  }
  k.when(part.first:lt(a.length) & (group.target.prefetch ~= nil), function()
    group.target.prefetch(group:cache_row(name, part.first) + part.index * (from:row_bytes(size) // runs))
  end)
  return part
end

---@param part lg.Widening
---@param convert fun(i: integer, weights: lg.LoweredGroup, run: lg.Run): lg.List words of the run's group `i`
local function copy(part, convert)
  local group, a = part.group, part.group.a
  local head = group:flat_head()
  k.loop(part.first, a.length, part.step, function(key)
    local row = a[part.name .. "_rows"] + (head * a.length + key) * (k.round_up(part.size, cache.CHUNK) * 2)
    local run, unit = part.from:read_run(group:cache_row(part.name, key), part.size, part.index, a.is_regular:ne(0))
    for i, weights in ipairs(run.groups) do
      cache.store_halves(row, unit + weights.at, #weights.order, convert(i, weights, run))
    end
  end)
end

---@param group lg.AttentionGroup
---@param from lg.Cache
---@param workgroup lg.Value
local function widen_keys(group, from, workgroup)
  local target, a, part = group.target, group.a, share_out(group, from, "k", workgroup)
  centre.prefetch(group, from)
  target.await_inputs()
  centre.find(group, from, target.shared_barrier)
  target.shared_barrier()
  k.when(workgroup:eq(0), function()
    centre.store(group, a.centres + group:flat_head() * centre.bytes(a.key_size))
  end)
  copy(part, function(i, weights) -- registers that kept the centre would leave room for fewer workgroups
    return centre.applier(group, from, target.afresh(part.index))(i, weights)
  end)
end

---@param group lg.AttentionGroup
---@param from lg.Cache
---@param workgroup lg.Value
local function widen_values(group, from, workgroup)
  local target, part = group.target, share_out(group, from, "v", workgroup)
  target.await_inputs()
  copy(part, function(_, weights, run)
    return from.stored == "f16" and cache.round(target, "bf16", from:floats(weights)) or from:halves(run, weights)
  end)
end

---@param choice lg.Choice
---@param size lg.Expression of a head
---@return lg.PlanOperand rows in the workspace, with their strides
function widen.reserve(choice, size)
  local keys, nb1 = choice.plan.operands.keys, k.round_up(size, cache.CHUNK) * 2
  local rows = choice:workspace(nb1 * keys.ne1 * keys.ne2 * keys.ne3)
  rows.nb1, rows.nb2, rows.nb3 = nb1, nb1 * keys.ne1, nb1 * keys.ne1 * keys.ne2
  return rows
end

---@param choice lg.Choice
---@param is_wanted boolean
---@return lg.PlanOperand centres one for each head of K, `nb1` apart; that is 0 if there are none
function widen.reserve_centres(choice, is_wanted)
  local plan, t = choice.plan, choice.plan.operands
  local step = is_wanted and centre.bytes(t.q.ne0) or plan.at_run_time(0)
  local centres = choice:workspace(step * t.keys.ne2 * t.keys.ne3)
  centres.nb1 = step
  return centres
end

---@param plan lg.Plan
---@param from lg.Cache
---@return lg.Expression workgroups for each of its heads, which all have as many turns
local function count_workgroups(plan, from)
  local keys, lines = plan.operands.keys, THREADS // from.operand.ne0:ceildiv(from.decoder.weights)
  local most = (plan.compute_units * WORKGROUPS // 2):ceildiv(keys.ne2 * keys.ne3)
  return keys.ne1:ceildiv(lines * keys.ne1:ceildiv(lines * most))
end

---@param choice lg.Choice
---@param caches lg.Caches
---@param into { k?: lg.PlanOperand, v?: lg.PlanOperand, centres: lg.PlanOperand } no rows for one that is read as it is
---@param job lg.Survey
function widen.dispatch(choice, caches, into, job)
  local plan, target, t = choice.plan, choice.plan.target, choice.plan.operands
  local spec, surveyors = survey.arguments(plan, job)
  local ints = spec.ints --[[@as table<string, any>]]
  local layout = lay_out { survey.memory(target), centre.memory(MOST_CHANNELS) }
  local function add(name, from, is_read)
    ints[name .. "_workgroups"] = count_workgroups(plan, from) * is_read * plan.at_run_time(into[name] and 1 or 0)
    spec.buffers[name .. "_rows"] = into[name] or into.centres
    ints.is_regular = (from:is_regular() | is_read:eq(0)) & (ints.is_regular or 1)
  end
  add("k", caches.keys, caches.has_keys)
  add("v", caches.values, caches.has_values)
  local is_light = caches.keys.decoder.parts * caches.values.decoder.parts == 1 -- longer blocks need more registers
  spec.object, spec.shared, spec.workgroups = "widen", layout.bytes, is_light and WORKGROUPS or nil
  spec.buffers.centres, ints.key_size, ints.value_size = into.centres, t.q.ne0, t.dst.ne0
  ints.surveyors = surveyors:ceildiv(t.keys.ne2 * t.keys.ne3)
  spec.grid = { ints.k_workgroups + ints.v_workgroups + ints.surveyors }
  function spec.body(a)
    local place, widening = target.workgroup(1), a.k_workgroups + a.v_workgroups
    local group = Group.new {
      target = target, shape = { threads = THREADS, rows = 1 }, a = a, memory = layout:at(a.shared),
      row_group = 0, kv_head = a.inner, sequence = a.outer,
    }
    target.release_next()
    k.when(place:lt(a.k_workgroups), function()
      widen_keys(group, caches.keys, place)
    end, function()
      k.when(place:lt(widening), function()
        widen_values(group, caches.values, place - a.k_workgroups)
      end, function()
        local head, heads = a.outer * a.kv_heads + a.inner, a.grid_outer * a.kv_heads
        survey.run(target, a, group.memory, head * a.surveyors + (place - widening), heads * a.surveyors)
      end)
    end)
  end
  choice:dispatch(grid.spread(plan, Group.bind_caches(spec, t.keys, t.values), t.keys.ne2, t.keys.ne3))
end

return widen
