-- Before the walk, the mask is read once, for all heads, to note what each tile is to each group of rows:
--
--                keys ->
--      rows   h M W W M h h h      h  hidden: no row sees any key. The tile is skipped
--        |    h h M W W M h h      W  whole: every entry is zero. The mask is not read again
--        v    h h h M W W M h      M  mixed: anything else
--
-- So causal masks, sliding windows and the sequences of a shared cache are all one case.
local Group = require "kernels.attention.group"
local k = require "lanegen.kernel"
local lay_out = require "kernels.common.memory"
local reduce = require "kernels.common.reduce"
local scores = require "kernels.attention.scores"

local survey = { NO_TILE = -2, THREADS = 256 }

local HIDDEN, WHOLE, MIXED = 0, 1, 3 -- a bit for "some entry is not hidden", and one for "some is not zero"
local THREADS = survey.THREADS
local MOST_WORKGROUPS = 1 << 20
local LOADS = 8 -- in flight in a lane

---@param a table<string, lg.Value>
---@return lg.Value count of the KV heads that have states of their own
local function surveyed_heads(a)
  return k.select(a.mask_heads:gt(1), a.kv_heads, 1)
end

---@param group lg.AttentionGroup
---@param tiles lg.Value
---@return lg.Value states an int for each tile
local function states_of(group, tiles)
  local a = group.a
  local plane = group.sequence % a.mask_sequences:max(1) * surveyed_heads(a) + group.kv_head:min(surveyed_heads(a) - 1)
  return a.states + (k.long(plane) * a.row_groups + group.row_group) * (k.long(tiles) * 4)
end

---@param group lg.AttentionGroup whose shape is known only at run time
---@param tile lg.Value
local function classify(group, tile)
  local target, a = group.target, group.a
  local keys, waves = a.tile_keys:max(1), THREADS // target.wave
  local across, key = THREADS // keys, (tile * keys + group.thread % keys):min(a.length - 1)
  local first_token, last_token = group:locate(0), group:locate(group.rows)
  local found = k.variables { 0, 0 }

  if target.overlaps then -- two lines of each token's entries
    local token, entry = first_token + group.thread // 2, tile * keys + group.thread % 2 * (keys // 2)
    k.when(token:le(last_token), function()
      target.prefetch(a.mask + group:mask_offset(token, group.kv_head * a.ratio) + entry:min(a.length - 1) * 2)
    end)
  end
  target.await_inputs()
  -- Where heads have masks of their own, all that share the KV head count.
  k.loop(0, k.select(a.mask_heads:gt(1), a.ratio, 1), 1, function(member)
    local column = a.mask + group:mask_offset(k.value(0), group.kv_head * a.ratio + member) + key * 2
    k.loop(first_token + group.thread // keys, last_token + 1, across * LOADS, function(token)
      local seen, marked = table.unpack(found:get())
      for _, entry in ipairs(k.map(LOADS, function(i)
        return k.load(column + (token + i * across):min(last_token) * a.mask_step1, "u16")
      end)) do
        seen, marked = seen | entry ~ scores.HIDDEN, marked | entry
      end
      found:set { seen, marked }
    end)
  end)
  local seen, marked = table.unpack(found:get())
  k.store(group.memory.findings + group.wave * 4, k.int(target.any(seen:ne(0))) + 2 * k.int(target.any(marked:ne(0))))
  target.shared_barrier()
  k.when(group.thread:eq(0), function()
    local state = k.value(0)
    for _, of_wave in ipairs(k.load_words(group.memory.findings, "int", waves, 16)) do
      state = state | of_wave
    end
    k.store(states_of(group, a.tiles) + tile * 4, k.select((state & WHOLE):eq(0), HIDDEN, state))
  end)
  target.shared_barrier()
end

---@param plan lg.Plan
---@return lg.Expression planes of the mask, each with its own states; none without a mask
local function planes_of(plan)
  local mask = plan.operands.mask
  return mask.ne3 * plan.select(mask.ne2:gt(1), plan.operands.keys.ne2, 1)
end

---@class lg.Survey
---@field shape lg.PrefillShape
---@field count lg.Expression of states that this launch is to find
---@field states lg.PlanOperand

---@param choice lg.Choice
---@param shape lg.PrefillShape
---@param wanted lg.Expression
---@return lg.Survey
function survey.reserve(choice, shape, wanted)
  local plan = choice.plan
  local count = planes_of(plan) * Group.all_rows(plan):ceildiv(shape.rows) * plan.operands.keys.ne1:ceildiv(shape.keys)
  return { shape = shape, count = wanted * count, states = choice:workspace(count * 4) }
end

---@param target lg.Target
---@return lg.MemoryPart
function survey.memory(target)
  return { "findings", reduce.workgroup_bytes(target, THREADS) }
end

---@param plan lg.Plan
---@param job lg.Survey
---@return lg.Dispatch spec with the arguments of `run`
---@return lg.Expression workgroups that are worth starting
function survey.arguments(plan, job)
  local shape, spec = job.shape, Group.arguments(plan, job.shape)
  local ints = spec.ints
  ints.tiles, ints.state_count = plan.operands.keys.ne1:ceildiv(shape.keys), job.count
  ints.tile_keys, ints.group_rows = plan.at_run_time(shape.keys), plan.at_run_time(shape.rows)
  spec.threads, spec.buffers.states = THREADS, job.states
  return spec, job.count:min(MOST_WORKGROUPS)
end

---@param target lg.Target
---@param a lg.Arguments
---@param memory table<string, lg.Value>
---@param place lg.Value of this workgroup, among those that survey
---@param workgroups lg.Operand
function survey.run(target, a, memory, place, workgroups)
  k.loop(place, a.state_count, workgroups, function(index)
    local line, heads = target.uniform(index // a.tiles:max(1)), surveyed_heads(a):max(1)
    local plane = target.uniform(line // a.row_groups:max(1))
    classify(Group.new {
      target = target, shape = { threads = THREADS, rows = a.group_rows }, a = a, memory = memory,
      row_group = line - plane * a.row_groups, sequence = plane // heads, kv_head = plane % heads,
    }, index - line * a.tiles)
  end)
end

---In a launch of its own.
---@param choice lg.Choice
---@param job lg.Survey
function survey.dispatch(choice, job)
  local target = choice.plan.target
  local layout, spec, workgroups = lay_out { survey.memory(target) }, survey.arguments(choice.plan, job)
  spec.object, spec.name, spec.in_base, spec.shared, spec.grid = "prepare", "survey", true, layout.bytes, { workgroups }
  spec.workgroups = 6 -- with few registers it fits beside the kernel before it
  function spec.body(a)
    target.release_next()
    survey.run(target, a, layout:at(a.shared), target.workgroup(1), MOST_WORKGROUPS)
  end
  choice:dispatch(spec)
end

---A tile that some row sees. Its code is one int, so that a variable can hold it.
---@class lg.Tile
---@field code lg.Value
---@field exists lg.Value
---@field first lg.Value its first key
---@field is_mixed lg.Value also if it reaches past the last key

---@param shape lg.AttentionShape
---@param code lg.Value
---@return lg.Tile
function survey.tile(shape, code)
  return { code = code, exists = code:ge(0), first = (code >> 1) * shape.keys, is_mixed = (code & 1):ne(0) }
end

---Walks a split's tiles, and skips the hidden ones. The splits take tiles in turn, so that any mask shares the work out
---evenly. Every wave calls it, with all its lanes.
---@param group lg.AttentionGroup
---@return fun(): lg.Tile next
function survey.cursor(group)
  local target, a = group.target, group.a
  local tiles = k.ceildiv(a.length, group.shape.keys)
  local states = states_of(group, tiles)
  local function state_at(tile)
    return k.either(group:has_mask(), function()
      return { k.load(states + tile:min(tiles - 1) * 4, "int") }
    end, { WHOLE })[1]
  end
  local place, ahead = k.variable(group.split), k.variable(state_at(group.split)) -- loaded a call early
  return function()
    local state = k.variable(target.uniform(ahead:get()))
    local function must_skip()
      return state:get():eq(HIDDEN) & place:get():lt(tiles)
    end
    k.when(must_skip(), function()
      k.repeat_while(function() -- each lane tries one of the tiles that follow
        local tried = state_at(place:get() + (group.lane + 1) * a.splits)
        local distance = k.select(tried:eq(HIDDEN), target.wave, group.lane + 1)
        local nearest = -target.uniform(reduce.across(target, k.list { -(distance * 4 + (3 - tried)) }, target.wave,
          "max")[1])
        place:set(place:get() + (nearest >> 2) * a.splits)
        state:set(3 - (nearest & 3))
        return must_skip()
      end)
    end)
    local tile = place:get()
    place:set(tile + a.splits)
    ahead:set(state_at(tile + a.splits))
    local is_mixed = state:get():eq(MIXED) | ((tile + 1) * group.shape.keys):gt(a.length)
    return survey.tile(group.shape, k.select(tile:lt(tiles), tile * 2 + k.int(is_mixed), survey.NO_TILE))
  end
end

return survey
