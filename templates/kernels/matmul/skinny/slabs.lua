-- A slab is the part of a row that a workgroup's waves share out at one time: a run for each lane of a row's group.
local division = require "kernels.common.division"
local k = require "lanegen.kernel"
local staging = require "kernels.matmul.staging"

local slabs = {}

local LARGEST_STAGE = 37 * 1024 -- larger ones are too coarse to pace
local SHORT_ROW = 1024 -- bytes, whose copy takes a producer longer than their products take the consumers

---@param room integer bytes for the ring, which must stay three stages deep
---@return integer
function slabs.most_stage_bytes(room)
  return math.min(room // 3, LARGEST_STAGE)
end

---@param self lg.Skinny
---@param decoder lg.Decoder
---@return integer step runs that a slab is a multiple of: whole units and waves
---@return integer most runs, with every wave busy
local function sizes(self, decoder)
  local matrix = self.matmul.target.matrix
  local wave_runs = matrix.depth // matrix.lane_depth
  local step = math.max(wave_runs, decoder.parts)
  return step, self.waves * wave_runs // step * step
end

---@param decoder lg.Decoder
---@param runs any
---@return any bytes of one bundle
function slabs.bytes(decoder, runs)
  return runs // decoder.parts * decoder.unit_bytes
end

---@param decoder lg.Decoder
---@param rows integer
---@param runs any of each
---@return any
local function stage_bytes(decoder, rows, runs)
  return staging.stage_bytes(decoder.format, rows, slabs.bytes(decoder, runs))
end

---@param self lg.Skinny
---@param decoder lg.Decoder
---@param rows integer
---@return integer bytes of a stage, with every wave busy
function slabs.full_stage_bytes(self, decoder, rows)
  return stage_bytes(decoder, rows, select(2, sizes(self, decoder)))
end

---Divides a row into few slabs, of which two stages fit in `room` bytes. They are about equal, since a short one's
---stages would be all latency, and give every SIMD as many waves as the next.
---@param self lg.Skinny
---@param decoder lg.Decoder
---@param room integer
---@return { runs: lg.Expression, members: lg.Expression, teams: lg.Expression, stage_bytes: lg.Expression }
function slabs.plan(self, decoder, room)
  local step, most = sizes(self, decoder)
  while 2 * stage_bytes(decoder, self.stage_rows, most) > room do
    most = most - step
  end
  assert(most > 0, "two stages of weights do not fit in workgroup memory")
  local runs, matrix = self.matmul.length:ceildiv(decoder.weights), self.matmul.target.matrix
  local even = k.round_up(self.matmul.target.limits.simds * matrix.depth // matrix.lane_depth, step)
  local slab = k.round_up(runs:ceildiv(runs:ceildiv(most)), even):min(k.round_up(runs, step)):min(most)
  local members = slab:min(runs):ceildiv(matrix.depth // matrix.lane_depth)
  local team_bytes = stage_bytes(decoder, self.stage_rows, slab)
  local longest_bytes = stage_bytes(decoder, self.stage_rows, most)
  local most_bytes = math.max(longest_bytes, slabs.most_stage_bytes(room))
  local teams = (self.waves // members):min(most_bytes // team_bytes)
  return { runs = slab, members = members, teams = teams, stage_bytes = teams * team_bytes }
end

---The waves that share a slab out. Where rows are short there are several teams, which take different rows.
---@class lg.SkinnyTeam
---@field index lg.Value
---@field count lg.Value of teams
---@field member lg.Value this wave's place; `members` for a wave that no team has room for
---@field members lg.Value

---@param self lg.Skinny
---@param pass lg.Pass
---@return lg.SkinnyTeam
function slabs.team(self, pass)
  local target, a = self.matmul.target, self.a
  local wave, members, count = target.thread() // target.wave, a["members" .. pass.format], a["teams" .. pass.format]
  local index = target.uniform(division.quotient(wave, a["members_inverse" .. pass.format]))
  local member = target.uniform(k.select(index:lt(count), wave - index * members, members))
  return { index = index, count = count, member = member, members = members }
end

---@class lg.Slab
---@field tier lg.Tier
---@field first_run lg.Value
---@field next_run lg.Value the first of the tier's next slab, or 0
---@field runs lg.Value

---@param self lg.Skinny
---@param tier lg.Tier
---@param first_run lg.Value
---@return lg.Slab
function slabs.at(self, tier, first_run)
  local format, a = tier.pass.format, self.a
  local left, most = k.ceildiv(a.length, self.decoders[format].weights) - first_run, a["slab" .. format]
  return {
    tier = tier, first_run = first_run, next_run = k.select(left:gt(most), first_run + most, 0), runs = left:min(most),
  }
end

---@param self lg.Skinny
---@param tier lg.Tier
---@param visit fun(slab: lg.Slab)
function slabs.each(self, tier, visit)
  local format, a = tier.pass.format, self.a
  k.loop(0, k.ceildiv(a.length, self.decoders[format].weights), a["slab" .. format], function(first_run)
    visit(slabs.at(self, tier, first_run))
  end)
end

---@param self lg.Skinny
---@param slab lg.Slab
---@param visit fun(source: lg.RingSource, first: lg.Value)
function slabs.each_stage(self, slab, visit)
  local tier, pass = slab.tier, slab.tier.pass
  local decoder = self.decoders[pass.format]
  local bytes = slabs.bytes(decoder, self.a["slab" .. pass.format])
  local stride = decoder.format.rows * pass.stride
  local rows, pitch = tier.team.count * self.stage_rows, staging.pitch(bytes, stride)
  -- Short rows go as they lie, in one copy, unless that would put them in the same banks.
  local is_whole = bytes:ge(staging.bundle_bytes(decoder, self.a.length))
  pitch = k.select(is_whole & stride:lt(pitch:min(SHORT_ROW)) & (stride % 32):ne(0), stride, pitch)
  k.loop(0, tier.count, rows, function(first)
    visit(staging.source(decoder, pass, {
      first_row = tier.first_row + first, rows = (tier.count - first):min(rows), bytes = bytes,
      first_byte = slabs.bytes(decoder, slab.first_run), pitch = pitch,
    }), first)
  end)
end

---@param self lg.Skinny
---@param slab lg.Slab
---@return lg.Value waves that have a part of it
function slabs.busy(self, slab)
  local matrix = self.matmul.target.matrix
  return k.ceildiv(slab.runs, matrix.depth // matrix.lane_depth)
end

---The run that one depth group of this wave takes. The groups' runs lie far apart, which spreads blocks of odd sizes
---over the banks; for plain floats and for bundles, neighbouring runs do that.
---@param self lg.Skinny
---@param slab lg.Slab
---@param group lg.Value
---@return lg.Value run within the slab
---@return lg.Value is_real false if that run only stands in for one past the end
function slabs.run(self, slab, group)
  local target, busy = self.matmul.target, slabs.busy(self, slab)
  local member, wave_runs = slab.tier.team.member, target.matrix.depth // target.matrix.lane_depth
  local decoder = self.decoders[slab.tier.pass.format]
  local run = (decoder.ragged or decoder.format.rows > 1) and member * wave_runs + group or group * busy + member
  return run:min(slab.runs - 1), run:lt(slab.runs) & member:lt(busy)
end

return slabs
