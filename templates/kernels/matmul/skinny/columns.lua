-- Brings a slab's prepared activations into a wave's registers. Every workgroup reads all of them, which takes as long
-- as a stage does. So where the target can, each wave copies its part of the next slab to workgroup memory meanwhile.
local k = require "lanegen.kernel"
local slabs = require "kernels.matmul.skinny.slabs"

local columns = {}

local CHUNK, CHUNK_BYTES = 8, 16
local SECTOR_CHUNKS = 2 -- in a sector of the cache

---Plain floats gain nothing, since their waves wait for weights anyway, and they also come here for a single token.
---@param self lg.Skinny
---@param run integer weights
---@return integer bytes of workgroup memory; 0 if nothing is copied ahead
function columns.bytes_ahead(self, run)
  local target = self.matmul.target
  local pays = target.copies and self.matmul:bits_per_weight() < 16
  return pays and self.waves * target.wave * self.token_fragments * run // CHUNK * CHUNK_BYTES or 0
end

---Chunks of one token that lie together. They must fill a sector of the cache: one that is only half written is read
---from memory again.
---@param self lg.Skinny
---@param format integer
---@return integer
function columns.turn(self, format)
  return self.ahead_bytes > 0 and self.decoders[format].weights // CHUNK or SECTOR_CHUNKS
end

---A fragment's tokens are read together, and are fastest if they fill whole lines of the cache.
---@param self lg.Skinny
---@return lg.Expression columns that the prepared activations have room for
function columns.room(self)
  return k.round_up(self.matmul.columns, self.matmul.target.matrix.columns)
end

---@param operands lg.Operands
---@param pair integer counted through the fragments' runs
---@param plane integer
---@return integer word of what `load` gives, from 0
function columns.word(operands, pair, plane)
  local chunk_words = CHUNK_BYTES // 4
  return (pair // chunk_words * operands.planes + plane - 1) * chunk_words + pair % chunk_words
end

---Which of a wave's activations: one token's for one run.
---@class lg.ColumnPart
---@field fragment integer of tokens
---@field line lg.Value the token within that
---@field group lg.Value of lanes, which has a run to itself

---@param self lg.Skinny
---@param format integer
---@return integer chunks in a part
local function part_chunks(self, format)
  return self.decoders[format].weights // CHUNK * self.decoders.operands[format].planes
end

---@param self lg.Skinny
---@param slab lg.Slab
---@param part lg.ColumnPart
---@return lg.Value exists
---@return fun(chunk: lg.Operand): lg.Value address in the workspace
local function find_prepared(self, slab, part)
  local a, work, format = self.a, self.work, slab.tier.pass.format
  local token, turn = part.fragment * self.matmul.target.matrix.columns + part.line, columns.turn(self, format)
  local run, is_real = slabs.run(self, slab, part.group)
  local column = work:column(token:min(work.tokens - 1))
  local first = (slab.first_run + run) * (part_chunks(self, format) * CHUNK_BYTES * a.columns)
  return is_real & token:lt(work.tokens), function(chunk)
    local within = ((chunk // turn * a.columns + column) * turn + chunk % turn) * CHUNK_BYTES
    return a["prepared" .. format] + (first + within)
  end
end

---Parts lie in the workspace's order, since a copy is quick only if both of its ends are whole lines. A part's chunks
---are permuted, so that neighbouring lanes read different banks.
---@param self lg.Skinny
---@param format integer
---@param part lg.ColumnPart
---@param chunk lg.Operand
---@return lg.Value address in workgroup memory
local function find_ahead(self, format, part, chunk)
  local target, chunks = self.matmul.target, part_chunks(self, format)
  local lines = target.matrix.columns
  local first = part.fragment * self.waves * target.wave + (target.thread() & -target.wave)
  local reader = part.line * (target.wave // lines) + part.group
  return self.ahead + ((first + part.group * lines + part.line) * chunks + (chunk ~ reader % chunks)) * CHUNK_BYTES
end

---Neighbouring lanes copy neighbouring bytes: otherwise each copy is a request of its own, at a fifth of the speed.
---So tokens that do not exist are left out. A run that does not gets another's bytes, which are never read.
---@param self lg.Skinny
---@param slab lg.Slab
local function start_copies(self, slab)
  local target, format = self.matmul.target, slab.tier.pass.format
  local lane, lines, chunks = target.thread() % target.wave, target.matrix.columns, part_chunks(self, format)
  k.when(slab.tier.team.member:lt(slabs.busy(self, slab)), function()
    for fragment = 0, self.token_fragments - 1 do
      for first = 0, target.wave - 1, target.wave // chunks do
        local part = { fragment = fragment, line = first % lines + lane // chunks, group = k.value(first // lines) }
        local _, prepared = find_prepared(self, slab, part)
        target.copies.start_when((fragment * lines + part.line):lt(self.work.tokens),
          find_ahead(self, format, part, lane % chunks), prepared(lane % chunks))
      end
    end
  end)
  target.copies.commit()
end

---@param self lg.Skinny
---@param slab lg.Slab
---@return lg.List
local function read(self, slab)
  local target, format = self.matmul.target, slab.tier.pass.format
  local lane, chunks = target.thread() % target.wave, part_chunks(self, format)
  return k.map(self.token_fragments, function(fragment)
    local part = { fragment = fragment, line = target.matrix.line(lane), group = target.matrix.depth_group(lane) }
    local exists, prepared = find_prepared(self, slab, part)
    return k.either(exists, function()
      return k.map(chunks, function(chunk)
        local address = self.ahead_bytes > 0 and find_ahead(self, format, part, chunk) or prepared(chunk)
        return k.load_words(address, "int", CHUNK_BYTES // 4, CHUNK_BYTES)
      end)
    end, k.repeated(0, chunks * CHUNK_BYTES // 4))
  end)
end

---Call it for every slab, in order.
---@param self lg.Skinny
---@param slab lg.Slab
---@return lg.List words for each fragment of tokens, the lane's run of activations; zeros if it has none
function columns.load(self, slab)
  local target, tier = self.matmul.target, slab.tier
  if self.ahead_bytes == 0 then
    return read(self, slab)
  end
  k.when(tier.is_first & slab.first_run:eq(0), function()
    start_copies(self, slab)
  end)
  target.copies.wait(0)
  target.wave_barrier()
  local words = read(self, slab)
  target.wave_barrier()
  k.when(slab.next_run:ne(0) | ~tier.is_last, function()
    start_copies(self, slabs.at(self, tier, slab.next_run))
  end)
  return words
end

return columns
