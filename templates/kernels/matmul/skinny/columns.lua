-- Brings a slab's prepared activations into a wave's registers. Every workgroup reads all of them, which takes as long
-- as a stage does. So where the target can, each wave copies its part of the next slab to workgroup memory meanwhile.
local k = require "lanegen.kernel"
local slabs = require "kernels.matmul.skinny.slabs"

local columns = {}

local CHUNK, CHUNK_BYTES = 8, 16

---Plain floats gain nothing, since their waves wait for weights anyway, and they also come here for a single token.
---@param self lg.Skinny
---@param run integer weights
---@return integer bytes of workgroup memory; 0 if nothing is copied ahead
function columns.bytes_ahead(self, run)
  local target = self.problem.target
  local pays = target.copies and self.problem:bits_per_weight() < 16
  return pays and self.waves * target.wave * self.fragments * run // CHUNK * CHUNK_BYTES or 0
end

---One token's activations for one run.
---@class lg.ColumnPart
---@field exists lg.Value
---@field prepared lg.List the address of each chunk in the workspace
---@field ahead lg.List and in workgroup memory

---@param self lg.Skinny
---@param slab lg.Slab
---@param group lg.Value
---@param line lg.Value
---@return lg.ColumnPart[] parts for each fragment of tokens
local function find(self, slab, group, line)
  local target, a, format = self.problem.target, self.a, slab.band.pass.format
  local lines, chunks = target.matrix.columns, self.decoders[format].weights // CHUNK
  local run, is_real = slabs.run(self, slab, group)
  -- Neither the lanes that write a line nor those that read a column meet in a bank.
  local place = (target.thread() & -target.wave) + group * lines + (line ~ 2 * group)
  return k.map(self.fragments, function(fragment)
    local token = fragment * lines + line
    local first = a["prepared" .. format]
      + ((slab.first_run + run) * chunks * a.columns + self.site:column(token:min(self.site.tokens - 1))) * CHUNK_BYTES
    return {
      exists = is_real & token:lt(self.site.tokens),
      prepared = k.map(chunks, function(chunk)
        return first + chunk * a.columns * CHUNK_BYTES
      end),
      ahead = k.map(chunks, function(chunk)
        return self.ahead + place * CHUNK_BYTES + (fragment * chunks + chunk) * self.waves * target.wave * CHUNK_BYTES
      end),
    }
  end)
end

---Neighbouring lanes take neighbouring tokens: otherwise each lane's copy is a request of its own, at a fifth of the
---speed.
---@param self lg.Skinny
---@param slab lg.Slab
local function start_copies(self, slab)
  local target = self.problem.target
  local lane, lines = target.thread() % target.wave, target.matrix.columns
  for _, part in ipairs(find(self, slab, lane // lines, lane % lines)) do
    k.when(part.exists, function()
      for chunk, from in ipairs(part.prepared) do
        target.copies.start(part.ahead[chunk], from)
      end
    end)
  end
  target.copies.commit()
end

---@param self lg.Skinny
---@param slab lg.Slab
---@param from "prepared"|"ahead"
---@return lg.List
local function read(self, slab, from)
  local target = self.problem.target
  local lane = target.thread() % target.wave
  local parts = find(self, slab, target.matrix.depth_group(lane), target.matrix.line(lane))
  return k.map(#parts, function(fragment)
    local part = parts[fragment + 1]
    return k.either(part.exists, function()
      return k.map(#part[from], function(chunk)
        return k.load_words(part[from][chunk + 1], "int", CHUNK_BYTES // 4, CHUNK_BYTES)
      end)
    end, k.repeated(0, #part[from] * CHUNK_BYTES // 4))
  end)
end

---Call it for every slab, in order.
---@param self lg.Skinny
---@param slab lg.Slab
---@return lg.List words for each fragment of tokens, the lane's run of activations; zeros if it has none
function columns.load(self, slab)
  local target, band = self.problem.target, slab.band
  if self.ahead_bytes == 0 then
    return read(self, slab, "prepared")
  end
  k.when(band.is_first & slab.first_run:eq(0), function()
    start_copies(self, slab)
  end)
  target.copies.wait(0)
  target.wave_barrier()
  local words = read(self, slab, "ahead")
  target.wave_barrier()
  k.when(slab.next_run:ne(0) | ~band.is_last, function()
    start_copies(self, slabs.at(self, band, slab.next_run))
  end)
  return words
end

return columns
