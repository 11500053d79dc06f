-- A ring on NVIDIA's transaction barriers. Extra waves fill the stages, and never wait for the consumers as a whole:
-- each stage has a `full` barrier that its copies complete, and an `empty` one that the consuming waves arrive at.
local k = require "lanegen.kernel"

---@param text string
---@param signature string
---@param constraints string
---@return fun(...: lg.Operand): lg.Value
local function assembly(text, signature, constraints)
  return k.effect(text, signature, constraints .. (constraints == "" and "" or ",") .. "~{memory}")
end

local mbarrier = {
  assembly = assembly,
  init = assembly("mbarrier.init.shared.b64 [$0], $1;", "void(i32,i32)", "r,r"),
  arrive = assembly("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [$0]; }", "void(i32)", "r"),
  order_before_copies = assembly("fence.proxy.async.shared::cta;", "void()", ""), -- from Hopper on
  evict_first = k.pure("createpolicy.fractional.L2::evict_first.b64 $0, 1.0;", "i64()", "=l"), -- a policy for copies
  converge = k.effect("llvm.nvvm.bar.warp.sync", "void(i32)"),
}

local meet = k.effect("llvm.nvvm.barrier.cta.sync.aligned.count", "void(i32,i32)")
local pass_by = k.effect("llvm.nvvm.barrier.cta.arrive.aligned.count", "void(i32,i32)")
mbarrier.meetings = { meet = meet, arrive = pass_by }

local WAVE, MOST_STAGES = 32, 8
local EMPTY_AT, STAGES_AT = 8 * MOST_STAGES, 16 * MOST_STAGES
local OPENING, CONSUMERS, PRODUCERS = 0, 1, 2 -- named barriers

---@param instruction "test_wait"|"try_wait"
---@return fun(barrier: lg.Value, parity: lg.Operand) wait returns once the phase of that parity is complete
function mbarrier.waiter(instruction)
  return assembly(("{ .reg .pred done; again: mbarrier.%s.parity.shared.b64 done, [$0], $1; @!done bra again; }")
    :format(instruction), "void(i32,i32)", "r,r")
end

---Where a walk around the ring stands.
---@param spec lg.RingSpec
---@return fun(): lg.Value, lg.Value next a slot, and the lap's parity
local function cursor(spec)
  local slot, parity = k.variable(0), k.variable(0)
  return function()
    local index, lap = slot:get(), parity:get()
    local wraps = (index + 1):eq(spec.depth)
    slot:set(k.select(wraps, 0, index + 1))
    parity:set(lap ~ k.int(wraps))
    return index, lap
  end
end

---Rows that lie in the stage as they do in memory are one copy.
---@param source lg.RingSource
---@return lg.RingSource
local function as_one_row(source)
  local is_dense = source.pitch:eq(source.stride) & not source.pick
  return setmetatable({
    rows = k.select(is_dense, 1, source.rows),
    bytes = source.bytes + k.select(is_dense, (source.rows - 1) * source.stride, 0),
  }, { __index = source })
end

---One producer's part of a stage: rows `first`, `first + step` and so on.
---@class lg.Filling
---@field source lg.RingSource
---@field stage lg.Value
---@field full lg.Value
---@field first lg.Value
---@field step integer
---@field lane lg.Value

---How a family copies.
---@class lg.Copier
---@field wait fun(barrier: lg.Value, parity: lg.Operand)
---@field fill fun(filling: lg.Filling)
---@field arrivals integer at `full`, by each call of `fill`
---@field after_init fun()
---@field finish fun()

---@param spec lg.RingSpec
---@param copier lg.Copier
---@param producer lg.Value
---@param lane lg.Value
local function initialize(spec, copier, producer, lane)
  -- One lane, and constant offsets: lanes would take turns, with a fence each.
  k.when(producer:eq(0) & lane:eq(0), function()
    for slot = 0, MOST_STAGES - 1 do
      mbarrier.init(spec.memory + slot * 8, spec.producers * copier.arrivals)
      mbarrier.init(spec.memory + slot * 8 + EMPTY_AT, spec.consumers // WAVE)
    end
    copier.after_init()
  end)
  mbarrier.converge(-1)
  pass_by(OPENING, spec.consumers + spec.producers * WAVE)
  if spec.producers > 1 then
    meet(PRODUCERS, spec.producers * WAVE)
  end
end

---@param target lg.Target
---@param spec lg.RingSpec
---@param copier lg.Copier
---@param producer lg.Value
---@param lane lg.Value
local function produce(target, spec, copier, producer, lane)
  local next_slot, filled = cursor(spec), k.variable(0)
  spec.produce(function(source)
    local slot, lap = next_slot()
    local full, earlier = spec.memory + slot * 8, slot - k.select(filled:get():lt(spec.singly), 1, spec.in_flight)
    k.when(filled:get():eq(spec.lead), target.await_inputs)
    filled:set(filled:get() + 1)
    -- A fresh barrier's previous phase counts as complete.
    copier.wait(full + EMPTY_AT, lap ~ 1)
    copier.wait(spec.memory + k.select(earlier:lt(0), earlier + spec.depth, earlier) * 8, lap ~ k.int(earlier:lt(0)))
    copier.fill {
      source = as_one_row(source), stage = spec.memory + slot * spec.stage_bytes + STAGES_AT, full = full,
      first = producer, step = spec.producers, lane = lane,
    }
  end)
  copier.finish()
end

---@param spec lg.RingSpec
---@param copier lg.Copier
---@param lane lg.Value
local function consume(spec, copier, lane)
  local next_slot, full = cursor(spec), nil
  spec.consume {
    open = function()
      meet(OPENING, spec.consumers + spec.producers * WAVE)
    end,
    acquire = function()
      local slot, lap = next_slot()
      full = spec.memory + slot * 8
      copier.wait(full, lap)
      return spec.memory + slot * spec.stage_bytes + STAGES_AT
    end,
    release = function()
      mbarrier.converge(-1)
      k.when(lane:eq(0), function()
        mbarrier.arrive(full + EMPTY_AT)
      end)
    end,
    barrier = function()
      meet(CONSUMERS, spec.consumers)
    end,
  }
end

---@param target lg.Target
---@param copier lg.Copier
---@return lg.Rings
function mbarrier.rings(target, copier)
  return {
    bytes = STAGES_AT,
    most_stages = MOST_STAGES,
    producer_threads = WAVE,
    run = function(spec)
      local lane, wave = target.thread() % WAVE, target.uniform(target.thread() // WAVE)
      k.when(wave:ge(spec.consumers // WAVE), function()
        local producer = spec.producers == 1 and k.value(0) or wave - spec.consumers // WAVE
        initialize(spec, copier, producer, lane)
        produce(target, spec, copier, producer, lane)
      end, function()
        consume(spec, copier, lane)
      end)
    end,
  }
end

---The whole 16-byte lines that hold one row of a source.
---@param source lg.RingSource
---@param stage lg.Value
---@param row lg.Value
---@return lg.Value from a long
---@return lg.Value to
---@return lg.Value bytes
function mbarrier.lines(source, stage, row)
  local start = k.long(source.address) + k.long(source.pick and source.pick(row) or row) * source.stride
  local lead = k.int(start) % 16
  return start & -16, stage + (k.int(source.address) % 16 + row * source.pitch - lead), lead + source.bytes + 15 & -16
end

return mbarrier
