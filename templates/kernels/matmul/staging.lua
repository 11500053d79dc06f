-- Weights that reach their kernel through a ring in workgroup memory. Whole lines are copied however the blocks are
-- aligned, far ahead of their use, and at no cost in registers.
local k = require "lanegen.kernel"

local staging = {}

local LONG_RUN = 512 * 1024 -- bytes of weights for a workgroup

---A row's room in a stage: its bytes and the lines around them. It is an odd number of 16 bytes, which puts rows that
---are read together in different banks, plus what keeps each row aligned as it is in global memory.
---@param bytes any
---@param stride any
---@return any
function staging.pitch(bytes, stride)
  return k.round_up(bytes, 32) + 48 + stride % 16
end

---@param rows any
---@param bytes any of each
---@return any
function staging.stage_bytes(rows, bytes)
  return k.round_up(rows * staging.pitch(bytes, 15), 16)
end

---@param decoder lg.Decoder
---@param length any weights
---@return any
function staging.row_bytes(decoder, length)
  return length // decoder.format.block_weights * decoder.format.block_bytes
end

---@class lg.StagedRows
---@field first_row lg.Value
---@field rows lg.Value
---@field first_byte lg.Operand counted from the row's first block
---@field bytes lg.Value fewer are copied where the row ends
---@field pitch lg.Value

---@param decoder lg.Decoder
---@param a table<string, lg.Value>
---@param pass lg.Pass
---@param part lg.StagedRows
---@return lg.RingSource
function staging.source(decoder, a, pass, part)
  local blocks, row_bytes = pass.weights + decoder.format.header_bytes, staging.row_bytes(decoder, a.length)
  return {
    address = blocks + (k.long(part.first_row) * pass.stride + part.first_byte),
    rows = part.rows,
    bytes = part.bytes:min(row_bytes - part.first_byte),
    stride = pass.stride,
    pitch = part.pitch,
    limit = k.long(blocks) + k.long(a.rows - 1) * pass.stride + row_bytes,
  }
end

---@param decoder lg.Decoder
---@param pass lg.Pass
---@param row lg.Value
---@param byte lg.Operand
---@return lg.Value phase the address of that byte of that row's blocks, modulo 4
function staging.phase(decoder, pass, row, byte)
  local format = decoder.format
  return (k.int(pass.weights) + row * pass.stride + byte + format.header_bytes) & (3 & -format.alignment)
end

---@class lg.StagedRun
---@field stage lg.Value
---@field source lg.RingSource
---@field phase lg.Value the source's address modulo 4; if that is the same for every stage, so are a lane's offsets
---@field offset lg.Value bytes from the stage's first row to the run's unit
---@field part lg.Value
---@field row lg.Value in the matrix, for its header
---@field alignment? integer

---@param decoder lg.Decoder
---@param pass lg.Pass
---@param run lg.StagedRun
---@return lg.List raw
function staging.fetch(decoder, pass, run)
  return decoder:fetch {
    row = run.stage + (k.int(run.source.address) & 12),
    unit = run.offset + run.phase - decoder.format.header_bytes,
    part = run.part,
    header = pass.weights + k.long(run.row) * pass.stride,
    alignment = run.alignment,
  }
end

---Adds the arguments of `staging.run`. Memory serves requests in turn, so more of them than keep it busy only delay
---the urgent ones: the activations, and the first stages of a workgroup that started late.
---@param problem lg.Problem
---@param ints table<string, any> has `stage_bytes` and `share`
---@param room lg.Expression bytes for the ring
---@param defaults { lead_kib?: integer, singly_kib?: integer } as in lg.RingSpec
function staging.pace(problem, ints, room, defaults)
  local rings = problem.target.rings
  local function stages(name, default, choices)
    return (ints.stage_bytes + (problem:knob(name, defaults[name] or default, choices) * 1024 - 1)) // ints.stage_bytes
  end
  -- With one stage at a time memory idles a little, which in a long run costs more than a slow start.
  local least = (ints.share * problem.plan.src0.nb1):le(LONG_RUN):eq(0) + 1
  ints.depth = ((room - rings.bytes) // ints.stage_bytes):min(rings.most_stages)
  ints.lead = stages("lead_kib", 256, { 24, 256 }) * problem.plan.constant_weights
  ints.singly = stages("singly_kib", 64, { 0, 32, 64 })
  ints.in_flight = stages("flight_kib", 28, { 20, 28, 40 }):max(least):min(ints.depth)
end

---@param target lg.Target
---@param a table<string, lg.Value>
---@param spec lg.RingSpec without what `pace` decided
function staging.run(target, a, spec)
  spec.memory, spec.stage_bytes, spec.depth = a.shared + a.ring_at, a.stage_bytes, a.depth
  spec.lead, spec.singly, spec.in_flight = a.lead, a.singly, a.in_flight
  target.rings.run(spec)
end

---Shares each site's rows out to workgroups, such that all of them together fill the GPU once, or a whole number of
---times: an idle compute unit would take more than its part of the next kernel. A tiny product leaves half of the
---GPU for the next kernel to start on.
---@param problem lg.Problem
---@param most_rows any in a workgroup
---@param ints table<string, any> gains the arguments of `own_rows`
---@return lg.Expression workgroups
function staging.share_rows(problem, most_rows, ints)
  local units, fewest = problem.plan.compute_units, problem.rows:ceildiv(most_rows) ---@type any, lg.Expression
  if problem.target.overlaps and not problem.strategy.shares_unit then
    units = problem.plan.select(problem:is_tiny(problem.sites), units // 2, units)
  end
  local workgroups = ((fewest * problem.sites):ceildiv(units) * units // problem.sites):max(fewest):min(problem.rows)
  ints.share, ints.longer = problem.rows // workgroups, problem.rows % workgroups
  return workgroups
end

---@param target lg.Target
---@param a table<string, lg.Value>
---@return lg.Value first
---@return lg.Value count
function staging.own_rows(target, a)
  local index = target.workgroup(1)
  return index * a.share + index:min(a.longer), a.share + k.int(index:lt(a.longer))
end

return staging
