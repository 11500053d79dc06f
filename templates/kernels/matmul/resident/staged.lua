-- Brings resident.lua's rows through a ring. A stage holds the rows that all slices take at one time. If the strategy
-- mixes, it holds those of each of the token's experts in turn.
local k = require "lanegen.kernel"
local sites = require "kernels.matmul.site"
local staging = require "kernels.matmul.staging"

local staged = {} ---@type lg.RowSupply|table

local QUICK_BITS = 3.5 -- wider weights decode faster than they arrive, so they cannot afford a slow start

function staged.threads(target)
  return target.rings.producer_threads
end

function staged.units(self)
  return staging.units(self.matmul)
end

---A wave reads along a row, so rows need no padding; and those that lie as in memory are one copy.
---@param self lg.Resident
---@param pass lg.Pass
---@return lg.Value
local function pitch_of(self, pass)
  return staging.pitch(staging.row_bytes(self.decoders[pass.format], self.a.length), pass.stride):min(pass.stride)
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

---@param self lg.Resident
---@param pass lg.Pass
---@param visit fun(source: lg.RingSource, first: lg.Value)
local function each_source(self, pass, visit)
  local decoder, a, work = self.decoders[pass.format], self.a, self.work
  local bytes, rows = staging.row_bytes(decoder, a.length), a["slices" .. pass.format] * self.rows
  k.loop(0, work.row_count, rows, function(first)
    local source = staging.source(decoder, pass, {
      first_row = work.first_row + first, rows = rows:min(work.row_count - first), first_byte = 0, bytes = bytes,
      pitch = pitch_of(self, pass),
    })
    visit(self.matmul.strategy.mixes and of_each_expert(a, source) or source, first)
  end)
end

---Rows past the tile's end decode what the stage held before.
function staged.each_stage(self, ring, pass, seat, visit)
  local decoder, a, work, pitch = self.decoders[pass.format], self.a, self.work, pitch_of(self, pass)
  local unit = seat.run // decoder.parts * decoder.unit_bytes + (seat.slot and seat.slot * a.expert_pitch or 0)
  -- Rows a period apart lie alike in their words, and so share a lane's offsets.
  local period = 4 // math.min(decoder.format.alignment, 4)
  each_source(self, pass, function(source, first)
    local stage = ring.acquire(source)
    visit(first, function(r)
      return staging.fetch(decoder, pass, {
        stage = stage + (r - r % period) * pitch, source = source, part = seat.run % decoder.parts,
        phase = staging.phase(decoder, pass, self.rows % period == 0 and work.first_row or work.first_row + first, 0),
        offset = (seat.first_row + r % period) * pitch + unit,
        row = work.first_row + (first + seat.first_row + r):min(work.row_count - 1),
        matrix = seat.expert and seat.expert * a.matrix_step2_1,
      })
    end)
    ring.release()
  end)
end

function staged.run(self, consume)
  staging.run(self.matmul.target, self.a, {
    consumers = self.consumers, producers = 1, consume = consume,
    produce = function(fill)
      self.matmul:each_pass(self.work, function(pass)
        each_source(self, pass, fill)
      end)
    end,
  })
end

function staged.plan(self, tiles, ints, room)
  local matmul, weights = self.matmul, self.matmul.matrices[1].weights
  local experts = matmul.strategy.mixes and matmul.ids.ne0 or 1
  ints.stage_bytes = 1
  for format, decoder in ipairs(self.decoders) do
    local row_bytes, name = staging.row_bytes(decoder, matmul.length), "slices" .. format
    local half = (room - matmul.target.rings.bytes) // 2 -- at least two stages must fit
    ints[name] = ints[name]:min(half // (staging.stage_bytes(self.rows, row_bytes) * experts))
    local bytes = staging.stage_bytes(ints[name] * self.rows, row_bytes)
    ints.stage_bytes = (bytes * experts):max(ints.stage_bytes)
    if matmul.strategy.mixes then
      ints.expert_pitch = bytes
      matmul.choice:when(weights.nb1:le(row_bytes + 16) & (weights.nb2 % 16):eq(0) & weights.nb2:lt(1 << 31),
        "the experts' rows are not dense and aligned alike")
    end
  end
  staging.pace(matmul, tiles, ints, room, { singly_kib = matmul:bits_per_weight() > QUICK_BITS and 0 or nil })
end

return staged
