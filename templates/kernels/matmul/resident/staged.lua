-- Brings resident.lua's rows through a ring. A stage holds the rows that all slices take at one time. If the strategy
-- mixes, it holds those of each of the token's experts in turn.
local k = require "lanegen.kernel"
local sites = require "kernels.matmul.site"
local staging = require "kernels.matmul.staging"

local staged = {}

local QUICK_BITS = 3.5 -- wider weights decode faster than they arrive, so they cannot afford a slow start

---@param target lg.Target
---@return integer
function staged.threads(target)
  return target.rings.producer_threads
end

---@param kernel lg.Resident
---@return lg.Expression
function staged.units(kernel)
  return staging.units(kernel.matmul)
end

---@param decoder lg.Decoder
---@param length any
---@return any bytes of a bundle, which is staged with its header
local function whole_bytes(decoder, length)
  return staging.bundle_bytes(decoder, length) + decoder.header_bytes
end

---A wave reads along a row, so rows need no padding; and those that lie as in memory are one copy.
---@param kernel lg.Resident
---@param pass lg.Pass
---@return lg.Value
local function pitch_of(kernel, pass)
  local decoder = kernel.decoders[pass.format]
  local stride = decoder.format.rows * pass.stride
  return staging.pitch(whole_bytes(decoder, kernel.a.length), stride):min(stride)
end

---To the ring, each expert's rows are one long row.
---@param a lg.Arguments
---@param rows lg.RingSource of the first expert
---@return lg.RingSource
local function of_each_expert(a, rows)
  return {
    address = rows.address, rows = a.slots, bytes = (rows.rows - 1) * rows.stride + rows.bytes,
    stride = k.int(a.matrix_step2_1), pitch = a.expert_pitch, limit = rows.limit + (a.experts - 1) * a.matrix_step2_1,
    pick = function(slot)
      return (sites.expert(a, slot, a.outer))
    end,
  }
end

---@param kernel lg.Resident
---@param pass lg.Pass
---@param visit fun(source: lg.RingSource, first: lg.Value)
local function each_source(kernel, pass, visit)
  local decoder, a, work = kernel.decoders[pass.format], kernel.a, kernel.work
  local bytes, rows = whole_bytes(decoder, a.length), a["slices" .. pass.format] * kernel.slice_rows
  k.loop(0, work.row_count, rows, function(first)
    local source = staging.source(decoder, pass, {
      first_row = work.first_row + first, rows = rows:min(work.row_count - first), first_byte = -decoder.header_bytes,
      bytes = bytes, pitch = pitch_of(kernel, pass),
    })
    visit(kernel.matmul.strategy.mixes and of_each_expert(a, source) or source, first)
  end)
end

---Rows past the tile's end decode what the stage held before.
---@param kernel lg.Resident
---@param ring lg.Ring
---@param pass lg.Pass
---@param seat lg.Seat
---@param visit lg.StageVisitor
function staged.each_stage(kernel, ring, pass, seat, visit)
  local decoder, a, work, pitch = kernel.decoders[pass.format], kernel.a, kernel.work, pitch_of(kernel, pass)
  local unit = seat.run // decoder.parts * decoder.unit_bytes + decoder.header_bytes
  local expert = seat.slot and seat.slot * a.expert_pitch or 0
  -- Rows a period apart lie alike in their words, and so share a lane's offsets.
  local bundle = decoder.format.rows
  local period = bundle * 4 // math.min(decoder.format.alignment, 4)
  each_source(kernel, pass, function(source, first)
    local stage = ring.acquire(source)
    local alike = kernel.slice_rows % period == 0 and work.first_row or work.first_row + first
    visit(first, function(r, part)
      local row = (seat.first_row // bundle + r % period // bundle) * pitch + expert
      return staging.fetch(decoder, pass, {
        stage = stage + (r - r % period) // bundle * pitch, source = source, part = part,
        phase = staging.phase(decoder, pass, alike, -decoder.header_bytes), offset = row + unit, header_at = row,
      })
    end)
    ring.release()
  end)
end

---@param kernel lg.Resident
---@param consume fun(ring: lg.Ring)
function staged.run(kernel, consume)
  staging.run(kernel.matmul.target, kernel.a, {
    consumers = kernel.consumers, producers = 1, consume = consume,
    produce = function(fill)
      kernel.matmul:each_pass(kernel.work, function(pass)
        each_source(kernel, pass, fill)
      end)
    end,
  })
end

---@param kernel lg.Resident
---@param tiles lg.Tiling
---@param ints table<string, any>
---@param room lg.Expression
function staged.plan(kernel, tiles, ints, room)
  local matmul, weights = kernel.matmul, kernel.matmul.matrices[1].weights
  local experts = matmul.strategy.mixes and matmul.ids.ne0 or 1
  ints.stage_bytes = 1
  for format, decoder in ipairs(kernel.decoders) do
    local bundle_bytes, name = whole_bytes(decoder, matmul.length), "slices" .. format
    local function bytes_of(slices)
      return staging.stage_bytes(decoder.format, slices * kernel.slice_rows, bundle_bytes)
    end
    local half = (room - matmul.target.rings.bytes) // 2 -- at least two stages must fit
    ints[name] = ints[name]:min(half // (bytes_of(1) * experts))
    local bytes = bytes_of(ints[name])
    ints.stage_bytes = (bytes * experts):max(ints.stage_bytes)
    if matmul.strategy.mixes then
      ints.expert_pitch = bytes
      local are_dense = (weights.nb1 * decoder.format.rows):le(bundle_bytes + 16)
      matmul.choice:when(are_dense & (weights.nb2 % 16):eq(0) & weights.nb2:lt(1 << 31),
        "the experts' rows are not dense and aligned alike")
    end
  end
  staging.pace(matmul, tiles, ints, room, { singly_kib = matmul:bits_per_weight() > QUICK_BITS and 0 or nil })
end

return staged
