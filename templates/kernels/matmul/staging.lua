-- Weights that reach their kernel through a ring in workgroup memory. Whole lines are copied however the blocks are
-- aligned, far ahead of their use, and at no cost in registers. To the ring, a bundle of interleaved rows is one row.
local k = require "lanegen.kernel"

local staging = {}

local LINE = 16 -- bytes that are copied together
local LONG_TILE = 512 * 1024 -- bytes of weights for a workgroup

---A bundle's room in a stage: its bytes, the lines that it starts and ends in, and one more. That is an odd number of
---lines, which puts rows that are read together in different banks. The rest keeps each row aligned as it is in global
---memory.
---@param bytes any
---@param stride any
---@return any
function staging.pitch(bytes, stride)
  return k.round_up(bytes, 2 * LINE) + 3 * LINE + stride % LINE
end

---@param format lg.Format
---@param rows any whole bundles
---@param bytes any of each bundle
---@return any
function staging.stage_bytes(format, rows, bytes)
  return k.round_up(rows // format.rows * staging.pitch(bytes, LINE - 1), LINE)
end

---@param decoder lg.Decoder
---@param length any weights
---@return any bytes of a bundle's blocks
function staging.bundle_bytes(decoder, length)
  return length // decoder.format.block_weights * (decoder.format.rows * decoder.format.block_bytes)
end

---@class lg.StagedRows
---@field first_row lg.Value
---@field rows lg.Value whole bundles
---@field first_byte lg.Operand counted from a bundle's first block
---@field bytes lg.Value fewer are copied where the bundle ends
---@field pitch lg.Value

---@param decoder lg.Decoder
---@param pass lg.Pass
---@param part lg.StagedRows
---@return lg.RingSource
function staging.source(decoder, pass, part)
  local blocks, bytes = pass.weights + decoder.header_bytes, staging.bundle_bytes(decoder, pass.work.a.length)
  local bundle = decoder.format.rows
  return {
    address = blocks + (k.long(part.first_row) * pass.stride + part.first_byte),
    rows = part.rows // bundle,
    bytes = part.bytes:min(bytes - part.first_byte),
    stride = bundle * pass.stride,
    pitch = part.pitch,
    limit = k.long(blocks) + k.long(pass.work.matrix_rows - bundle) * pass.stride + bytes,
  }
end

---@param decoder lg.Decoder
---@param pass lg.Pass
---@param row lg.Value
---@param byte lg.Operand
---@return lg.Value phase the address of that byte of that row's blocks, modulo 4
function staging.phase(decoder, pass, row, byte)
  return (k.int(pass.weights) + row * pass.stride + byte + decoder.header_bytes) & (3 & -decoder.format.alignment)
end

---@class lg.StagedRun
---@field stage lg.Value
---@field source lg.RingSource
---@field phase lg.Value the source's address modulo 4; if that is the same for every stage, so are a lane's offsets
---@field offset lg.Value bytes from the stage's first row to the run's unit
---@field part lg.Value
---@field header_at? lg.Value bytes from the stage's first row to the run's header, if that was staged
---@field row? lg.Value in the matrix, for its header otherwise
---@field alignment? integer

---@param decoder lg.Decoder
---@param pass lg.Pass
---@param run lg.StagedRun
---@return lg.List raw
function staging.fetch(decoder, pass, run)
  return decoder:fetch {
    row = run.stage + (k.int(run.source.address) % LINE & -4),
    unit = run.offset + run.phase - decoder.header_bytes,
    part = run.part,
    header_at = run.header_at and run.header_at + run.phase,
    header = run.row and pass.weights + k.long((decoder:locate_row(run.row))) * pass.stride,
    alignment = run.alignment,
  }
end

---Adds the arguments of `staging.run`. Memory serves requests in turn, so more of them than keep it busy only delay
---the urgent ones: the activations, and the first stages of a workgroup that started late.
---@param matmul lg.Matmul
---@param tiles lg.Tiling
---@param ints table<string, any> has `stage_bytes`
---@param room lg.Expression bytes for the ring
---@param defaults { lead_kib?: integer, singly_kib?: integer } as in lg.RingSpec
function staging.pace(matmul, tiles, ints, room, defaults)
  local rings = matmul.target.rings
  local function stages(name, default, choices)
    return (ints.stage_bytes + (matmul:knob(name, defaults[name] or default, choices) * 1024 - 1)) // ints.stage_bytes
  end
  -- With one stage at a time memory idles a little, which over a long tile costs more than a slow start.
  local least = (tiles.most_rows * matmul.plan.src0.nb1):gt(LONG_TILE) + 1
  ints.depth = ((room - rings.bytes) // ints.stage_bytes):min(rings.most_stages)
  ints.lead = stages("lead_kib", 256, { 24, 256 }) * matmul.plan.constant_weights
  ints.singly = stages("singly_kib", 64, { 0, 32, 64 })
  ints.in_flight = stages("flight_kib", 28, { 20, 28, 40 }):max(least):min(ints.depth)
end

---@param target lg.Target
---@param a lg.Arguments
---@param spec lg.RingSpec without what `pace` decided
function staging.run(target, a, spec)
  spec.memory, spec.stage_bytes, spec.depth = a.shared + a.ring_at, a.stage_bytes, a.depth
  spec.lead, spec.singly, spec.in_flight = a.lead, a.singly, a.in_flight
  target.rings.run(spec)
end

---Compute units for a kernel that keeps each to itself. Where kernels overlap, a tiny product leaves half of the GPU
---for the next one to start on.
---@param matmul lg.Matmul
---@return lg.Expression
function staging.units(matmul)
  local units, readings = matmul.plan.compute_units, matmul.sites
  if not matmul.target.overlaps or matmul.strategy.shares_unit then
    return units
  end
  readings = matmul.strategy.mixes and matmul.ids.ne0 * readings or readings
  return matmul.plan.select(matmul:is_tiny(readings), units:ceildiv(2), units)
end

return staging
