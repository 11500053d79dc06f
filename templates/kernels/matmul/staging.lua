-- Weights that reach their kernel through a ring in workgroup memory. Whole lines are copied however the blocks are
-- aligned, far ahead of their use, and at no cost in registers.
local k = require "lanegen.kernel"

local staging = { ring_bytes = 256 }

local TINY = 1 << 22 -- weights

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

---Workgroups for each site, such that all of them together fill the GPU once, or a whole number of times. A tiny
---product, whose time is all latency, leaves half of the GPU for the next kernel to start on.
---@param problem lg.Problem
---@param most_rows any in a workgroup
---@return lg.Expression
function staging.workgroups(problem, most_rows)
  local units, fewest = problem.target.compute_units, problem.rows:ceildiv(most_rows) ---@type any, lg.Expression
  if problem.target.overlaps and not problem.strategy.most_mi_weights then
    units = problem.plan.select((problem.rows * problem.length * problem.sites):le(TINY), units // 2, units)
  end
  return ((fewest * problem.sites):ceildiv(units) * units // problem.sites):max(fewest):min(problem.rows)
end

return staging
