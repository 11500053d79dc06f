-- A ring on NVIDIA's transaction barriers. One extra wave fills the stages and never meets the consumers at a barrier:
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
  converge = k.effect("llvm.nvvm.bar.warp.sync", "void(i32)"),
}

local consumers_barrier = k.effect("llvm.nvvm.barrier.cta.sync.aligned.count", "void(i32,i32)")
local WAVE, EMPTY_AT, STAGES_AT = 32, 128, 256
local SLOTS, GATE_AT = 16, 248 -- the last slot is no stage's: its `empty` barrier is the gate

---@param instruction "test_wait"|"try_wait"
---@return fun(barrier: lg.Value, parity: lg.Operand) wait returns once the phase of that parity is complete
function mbarrier.waiter(instruction)
  return assembly(("{ .reg .pred done; again: mbarrier.%s.parity.shared.b64 done, [$0], $1; @!done bra again; }")
    :format(instruction), "void(i32,i32)", "r,r")
end

---Where a walk around the ring stands.
---@param spec lg.RingSpec
---@return fun(): lg.Value, lg.Value, lg.Value next the stage's `full` barrier, its memory, and the lap's parity
local function cursor(spec)
  local slot, parity = k.variable(0), k.variable(0)
  return function()
    local index, lap = slot:get(), parity:get()
    local wraps = (index + 1):eq(spec.depth)
    slot:set(k.select(wraps, 0, index + 1))
    parity:set(lap ~ k.int(wraps))
    return spec.memory + index * 8, spec.memory + index * spec.stage_bytes + STAGES_AT, lap
  end
end

---How a family copies.
---@class lg.Copier
---@field wait fun(barrier: lg.Value, parity: lg.Operand)
---@field fill fun(source: lg.RingSource, stage: lg.Value, full: lg.Value, lane: lg.Value) each lane arrives at `full`
---@field after_init fun()
---@field finish fun()

---@param target lg.Target
---@param copier lg.Copier
---@return fun(spec: lg.RingSpec)
function mbarrier.ring(target, copier)
  return function(spec)
    local thread = target.thread()
    local lane, is_producer = thread % WAVE, target.uniform(thread // WAVE):eq(spec.consumers // WAVE)
    k.when(is_producer & lane:lt(SLOTS), function()
      mbarrier.init(spec.memory + lane * 8, WAVE)
      mbarrier.init(spec.memory + lane * 8 + EMPTY_AT, spec.consumers // WAVE)
      copier.after_init()
    end)
    target.barrier()

    k.when(is_producer, function()
      k.when(~spec.early, target.await_inputs)
      local next_stage, before_gate = cursor(spec), spec.lead and k.variable(spec.lead)
      spec.produce(function(source)
        if before_gate then
          k.when(before_gate:get():eq(0), function()
            copier.wait(spec.memory + GATE_AT, 0)
          end)
          before_gate:set(before_gate:get() - 1)
        end
        local full, stage, lap = next_stage()
        copier.wait(full + EMPTY_AT, lap ~ 1) -- a fresh barrier's previous phase counts as complete
        copier.fill(source, stage, full, lane)
      end)
      copier.finish()
    end, function()
      local next_stage, full = cursor(spec), nil
      local function wave_arrives(barrier)
        mbarrier.converge(-1)
        k.when(lane:eq(0), function()
          mbarrier.arrive(barrier)
        end)
      end
      spec.consume {
        acquire = function()
          local stage, lap
          full, stage, lap = next_stage()
          copier.wait(full, lap)
          return stage
        end,
        release = function()
          wave_arrives(full + EMPTY_AT)
        end,
        open = function()
          wave_arrives(spec.memory + GATE_AT)
        end,
        barrier = function()
          consumers_barrier(1, spec.consumers)
        end,
      }
    end)
  end
end

---The whole 16-byte lines that hold one row of a source.
---@param source lg.RingSource
---@param stage lg.Value
---@param row lg.Value
---@return lg.Value from a long
---@return lg.Value to
---@return lg.Value bytes
function mbarrier.window(source, stage, row)
  local start = k.long(source.address) + k.long(row) * source.stride
  local lead = k.int(start) % 16
  return start & -16, stage + (k.int(source.address) % 16 + row * source.pitch - lead), lead + source.bytes + 15 & -16
end

return mbarrier
