-- A slab is the part of a row that a workgroup's waves share out at one time: a run for each lane of a row's group.
local k = require "lanegen.kernel"
local staging = require "kernels.matmul.staging"

local slabs = {}

---@param self lg.Skinny
---@param decoder lg.Decoder
---@return integer step runs that a slab is a multiple of: whole units and waves
---@return integer most runs, with every wave busy
local function sizes(self, decoder)
  local matrix = self.problem.target.matrix
  local wave_runs = matrix.depth // matrix.lane_depth
  local step = math.max(wave_runs, decoder.parts)
  return step, self.waves * wave_runs // step * step
end

---@param decoder lg.Decoder
---@param runs any
---@return any bytes of one row
function slabs.bytes(decoder, runs)
  return runs // decoder.parts * decoder.unit_bytes
end

---@param self lg.Skinny
---@param decoder lg.Decoder
---@param rows integer
---@return integer bytes of a stage, with every wave busy
function slabs.full_stage_bytes(self, decoder, rows)
  return staging.stage_bytes(rows, slabs.bytes(decoder, select(2, sizes(self, decoder))))
end

---Divides a row into few slabs, of which two stages fit in `room` bytes. They are about equal, since a short one's
---stages would be all latency, and give every SIMD as many waves as the next.
---@param self lg.Skinny
---@param decoder lg.Decoder
---@param room integer
---@return lg.Expression runs
function slabs.plan(self, decoder, room)
  local step, most = sizes(self, decoder)
  while 2 * staging.stage_bytes(self.stage_rows, slabs.bytes(decoder, most)) > room do
    most = most - step
  end
  assert(most > 0, "two stages of weights do not fit in workgroup memory")
  local runs, matrix = self.problem.length:ceildiv(decoder.weights), self.problem.target.matrix
  local even = k.round_up(self.problem.target.limits.simds * matrix.depth // matrix.lane_depth, step)
  return k.round_up(runs:ceildiv(runs:ceildiv(most)), even):min(k.round_up(runs, step)):min(most)
end

---@class lg.Slab
---@field band lg.Band
---@field first_run lg.Value
---@field next_run lg.Value the first of the band's next slab, or 0
---@field runs lg.Value

---@param self lg.Skinny
---@param band lg.Band
---@param first_run lg.Value
---@return lg.Slab
function slabs.at(self, band, first_run)
  local format, a = band.pass.format, self.a
  local left, most = k.ceildiv(a.length, self.decoders[format].weights) - first_run, a["slab" .. format]
  return {
    band = band, first_run = first_run, next_run = k.select(left:gt(most), first_run + most, 0), runs = left:min(most),
  }
end

---@param self lg.Skinny
---@param band lg.Band
---@param visit fun(slab: lg.Slab)
function slabs.each(self, band, visit)
  local format, a = band.pass.format, self.a
  k.loop(0, k.ceildiv(a.length, self.decoders[format].weights), a["slab" .. format], function(first_run)
    visit(slabs.at(self, band, first_run))
  end)
end

---@param self lg.Skinny
---@param slab lg.Slab
---@param visit fun(source: lg.RingSource, first: lg.Value)
function slabs.each_stage(self, slab, visit)
  local band, pass = slab.band, slab.band.pass
  local decoder = self.decoders[pass.format]
  local bytes = slabs.bytes(decoder, self.a["slab" .. pass.format])
  k.loop(0, band.count, self.stage_rows, function(first)
    visit(staging.source(decoder, self.a, pass, {
      first_row = band.first_row + first, rows = (band.count - first):min(self.stage_rows), bytes = bytes,
      first_byte = slabs.bytes(decoder, slab.first_run), pitch = staging.pitch(bytes, pass.stride),
    }), first)
  end)
end

---@param self lg.Skinny
---@param slab lg.Slab
---@return lg.Value waves that have a part of it
function slabs.busy(self, slab)
  local matrix = self.problem.target.matrix
  return k.ceildiv(slab.runs, matrix.depth // matrix.lane_depth)
end

---The run that one depth group of this wave takes. The groups' runs lie far apart, which spreads blocks of odd sizes
---over the banks; for plain floats, neighbouring runs do that.
---@param self lg.Skinny
---@param slab lg.Slab
---@param group lg.Value
---@return lg.Value run within the slab
---@return lg.Value is_real false if that run only stands in for one past the end
function slabs.run(self, slab, group)
  local target, busy = self.problem.target, slabs.busy(self, slab)
  local wave, wave_runs = target.thread() // target.wave, target.matrix.depth // target.matrix.lane_depth
  local run = self.decoders[slab.band.pass.format].ragged and wave * wave_runs + group or group * busy + wave
  return run:min(slab.runs - 1), run:lt(slab.runs) & wave:lt(busy)
end

return slabs
