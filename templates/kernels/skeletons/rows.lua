-- Row by row: some lanes share a row, and run the formula on their columns of it. lg.sum and its kin join them.
--
--   4 lanes, 8 columns each:   0 0 0 0 1 1 1 1 2 2 2 2 3 3 3 3 0 0 0 0 1 1 1 1 2 2 2 2 3 3 3 3
--
-- A row that fits their registers is read once. A longer one is passed over once for each reduction, running the
-- formula only as far as that, and once more for the result.
local cases = require "kernels.skeletons.cases"
local check = require "lanegen.check"
local expression = require "lanegen.plan.expression"
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"
local numbers = require "kernels.skeletons.numbers"
local ranks = require "kernels.skeletons.ranks"
local reduce = require "kernels.common.reduce"

local rows = {}

local MOST_REDUCTIONS = 8 -- each has its own words of workgroup memory, so one barrier each is enough

---@class lg.RowKernel: lg.SkeletonKernel
---@field lanes integer that share a row
---@field columns integer of a lane, at a time
---@field loops? boolean
---@field exact? boolean a row fills all their columns
---@field ranks? boolean

---@param layout { lanes: integer }
---@param target lg.Target
---@return integer bytes of workgroup memory
local function reductions_bytes(layout, target)
  return layout.lanes > target.wave and 4 * layout.lanes // target.wave * MOST_REDUCTIONS or 0
end

---@param layout table has the keys of an lg.RowKernel
---@param target lg.Target
---@return integer
function rows.shared_bytes(layout, target)
  return reductions_bytes(layout, target) + (layout.ranks and ranks.shared_bytes(layout.lanes) or 0)
end

---@param how lg.Reduction
---@param kind lg.Type
---@return number value that changes nothing
local function neutral(how, kind)
  if kind == "int" then
    return how == "sum" and 0 or -1 << 31
  end
  return how == "sum" and 0.0 or -math.huge
end

---@param kernel lg.RowKernel
---@param inside lg.List
---@param values lg.List once for each of the lane's columns, or several times over
---@param how lg.Reduction
---@param factors? lg.List by which to multiply them first
---@return lg.Value
local function within_lane(kernel, inside, values, how, factors)
  local step = kernel.wide and numbers.RUN or 1
  check.that(list.is(values) and #values % #inside == 0, "a reduction takes a value for each column of the row")
  return reduce.fold(k.map(#values // step, function(i)
    local first = i * step + 1
    local part = factors and values[first] * factors[first] or values[first]
    for j = first + 1, first + step - 1 do
      part = factors and k.fma(values[j], factors[j], part) or reduce.fold({ part, values[j] }, how)
    end
    return k.select(inside[i * step % #inside + 1], part, neutral(how, (k.type(part))))
  end), how)
end

---@param frame lg.Frame
---@param value lg.Value
---@param how lg.Reduction
---@param turn integer counts the reductions, from 1
---@return lg.Value
local function across_lanes(frame, value, how, turn)
  local target, lanes = frame.target, (frame.kernel --[[@as lg.RowKernel]]).lanes
  value = reduce.across(target, k.list(value), math.min(lanes, target.wave), how)[1]
  if lanes <= target.wave then
    return value
  end
  check.that(turn <= MOST_REDUCTIONS, "a formula has at most %d reductions", MOST_REDUCTIONS)
  local thread, waves = target.thread(), lanes // target.wave
  local words = frame.a.shared + 4 * waves * (turn - 1)
  k.when((thread % target.wave):eq(0), function()
    k.store(words + thread // target.wave * 4, value)
  end)
  target.shared_barrier()
  local of_a_wave = k.load(words + thread % waves * 4, k.type(value) == "int" and "int" or "float")
  return reduce.across(target, k.list(of_a_wave), waves, how)[1]
end

---@class lg.RowPlace
---@field lane lg.Value
---@field row lg.Operand[] its index in dimensions 1 to 3
---@field live lg.Operand the last workgroup may have lanes to spare, which go through the motions on the last row

---@param frame lg.Frame
---@param place lg.RowPlace
---@param first lg.Operand
---@return lg.List columns of the lane from `first`; its own first, or else the row's, stand in for those past the end
---@return lg.List inside whether each is within the row
local function columns_of(frame, place, first)
  local kernel = frame.kernel --[[@as lg.RowKernel]]
  local step, inside, stand_in = kernel.wide and numbers.RUN or 1, {}, k.value(0)
  return k.map(kernel.columns, function(i)
    local start = first + (i // step * kernel.lanes + place.lane) * step
    inside[i + 1] = k.value(kernel.exact or start:lt(frame.a.ne0))
    start = k.select(inside[i + 1], start, stand_in)
    stand_in = i == step - 1 and start or stand_in
    return start + i % step
  end), k.list(inside)
end

---Runs the formula on the lane's columns from `first`, and stores what it gives.
---@param frame lg.Frame
---@param place lg.RowPlace
---@param first lg.Operand
---@param reduction fun(value: lg.Value, how: lg.Reduction): lg.Value from the lane's to the row's
local function pass(frame, place, first, reduction)
  local kernel, columns, inside = frame.kernel --[[@as lg.RowKernel]], columns_of(frame, place, first)
  frame.owned, frame.leads = inside & place.live, (first + place.lane):eq(0) & place.live
  frame.row = {
    reduce = function(values, how, factors)
      return reduction(within_lane(kernel, inside, values, how, factors), how)
    end,
    rank = kernel.ranks and function(values)
      local memory = frame.a.shared + reductions_bytes(kernel, frame.target)
      local key = k.select(inside[1], ranks.key(values[1]), ranks.PADDING)
      return k.list(ranks.in_workgroup(frame.target, memory, key, kernel.lanes))
    end or nil,
    count = function(values)
      return frame.a.ne0 * (#values // #columns)
    end,
  }
  local at = { columns, table.unpack(place.row) }
  local values = frame:evaluate(at)
  if values ~= nil then
    frame.tensors.dst:put(list.is(values) and at or { 0, table.unpack(place.row) }, values)
  end
end

---@param frame lg.Frame
---@param place lg.RowPlace
function rows.in_registers(frame, place)
  local turn = 0
  pass(frame, place, 0, function(value, how)
    turn = turn + 1
    return across_lanes(frame, value, how, turn)
  end)
end

---@param frame lg.Frame
---@param place lg.RowPlace
local function in_passes(frame, place)
  local kernel, known = frame.kernel --[[@as lg.RowKernel]], {}
  frame:await_inputs()
  repeat
    -- Which of these a pass needs shows only inside its loop.
    local totals, found = {}, nil
    for _, how in ipairs { "sum", "max" } do
      totals[how] = { int = k.variable(neutral(how, "int")), float = k.variable(neutral(how, "float")) }
    end
    frame.is_muted = false
    k.loop(0, frame.a.ne0, kernel.lanes * kernel.columns, function(first)
      local turn = 0
      pass(frame, place, first, function(value, how)
        turn = turn + 1
        if turn == #known + 1 then
          found, frame.is_muted = { how = how, total = totals[how][k.type(value)] }, true
          found.total:set(reduce.fold({ found.total:get(), value }, how))
        end
        return known[turn] or value
      end)
    end)
    known[#known + 1] = found and across_lanes(frame, found.total:get(), found.how, #known + 1)
  until not found
end

---@param frame lg.Frame
local function body(frame)
  local target, kernel = frame.target, frame.kernel --[[@as lg.RowKernel]]
  local together = kernel.threads // kernel.lanes
  local row = target.workgroup(1) * together + (together > 1 and target.thread() // kernel.lanes or 0)
  local place = {
    lane = target.thread() % kernel.lanes,
    row = frame:digits(together > 1 and row:min(frame.a.rows - 1) or row, "ne1", "ne2"),
    live = together == 1 or row:lt(frame.a.rows),
  }
  if not kernel.scans then
    target.release_next()
  end
  local run = kernel.loops and in_passes or rows.in_registers
  run(frame, place)
end

---@param plan lg.Plan
---@param layouts table[] best first: the keys of an lg.RowKernel, and for one that loops perhaps `up_to`
---@param least_threads integer
function rows.plan(plan, layouts, least_threads)
  for _, case in ipairs(cases.of(plan, plan.op.inputs[1].name)) do
    local count = expression.of(case.over[2] or 1) * (case.over[3] or 1) * (case.over[4] or 1)
    for _, layout in ipairs(layouts) do
      local threads = math.max(layout.lanes, least_threads)
      local shared = rows.shared_bytes(layout, plan.target)
      local longest = layout.up_to or not layout.loops and layout.lanes * layout.columns
      local name = (layout.exact and "exact" or layout.wide and "wide" or "any") .. (layout.loops and "_passes" or "")
        .. layout.lanes * layout.columns
      local choice = cases.choice(plan, case, name, count)
      if layout.exact then
        choice:when(expression.of(case.over[1]):eq(longest), ("its rows are not %d long"):format(longest))
      elseif longest then
        choice:when(expression.of(case.over[1]):le(longest), ("its rows are longer than %d"):format(longest))
      end
      cases.dispatch(choice, case, {
        name = name, threads = threads, shared = shared, body = body, ranks = layout.ranks, scans = layout.scans,
        lanes = layout.lanes, columns = layout.columns, wide = layout.wide, loops = layout.loops, exact = layout.exact,
      }, { workgroups = count:ceildiv(threads // layout.lanes), ints = { rows = count } })
    end
  end
end

return rows
