-- Decode's first product. Where a model adds a bias to its keys, some channels lie near 100, and all that tells the
-- keys apart is in their last bits. So K is never rounded to 16 bits. It reaches the matrix unit in one of three ways:
--
--   stored   it is 16-bit floats already
--   codes    a run of integer codes with one scale: the codes are multiplied, and the product is then scaled
--   split    anything else: as the sum of two bf16s, with a product for each
local cache = require "kernels.attention.cache"
local Fragments = require "kernels.attention.fragments"
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local Panels = require "kernels.attention.decode.panels"
local queries = require "kernels.attention.queries"
local reduce = require "kernels.common.reduce"

local RUN, LINES = cache.RUN, Fragments.LINES
local SUBNORMAL_STEP = 0x1p-24 -- of f16: a byte under a zero byte is that many steps
local SCALE_BYTES = 8 -- a run's scale and bias

---@class lg.DecodeKeys
---@field fragments lg.Fragments
---@field group lg.AttentionGroup
---@field panels lg.Panels
---@field way "stored"|"codes"|"split"
---@field kind lg.HalfKind
---@field lines lg.Value
---@field pitch integer
---@field scales lg.Value for each line, those of its runs
local Keys = {}
Keys.__index = Keys

---@param from lg.Cache
---@return "stored"|"codes"|"split"
local function way_of(from)
  local groups = from.decoder.groups
  local is_one_scale = #groups == 1 and groups[1].offset and #groups[1].order == RUN
    and k.alignment(groups[1].at) >= RUN
  return from.stored and "stored" or is_one_scale and "codes" or "split"
end

---@param channels integer
---@return integer pitch
local function pitch_of(channels)
  return 2 * channels + Panels.PAD
end

---@param from lg.Cache
---@param shape lg.DecodeShape
---@return integer bytes
---@return integer pitch
function Keys.stage_bytes(from, shape)
  local channels = Panels.width(from, shape)
  local pitch = pitch_of(way_of(from) == "split" and 2 * channels or channels)
  return shape.keys * (pitch + (way_of(from) == "codes" and channels // RUN * SCALE_BYTES or 0)), pitch
end

---@param shape lg.AttentionShape
---@return lg.MemoryPart[] parts the rows of Q, and the sum of each of their runs
function Keys.query_memory(shape)
  return {
    { "queries", shape.rows * pitch_of(shape.key_size) },
    { "run_sums", shape.rows * shape.key_size // RUN * 4 },
  }
end

---@param fragments lg.Fragments
---@param from lg.Cache
---@param stage lg.Value
---@return lg.DecodeKeys
function Keys.new(fragments, from, stage)
  local group, way = fragments.group, way_of(from)
  local _, pitch = Keys.stage_bytes(from, group.shape --[[@as lg.DecodeShape]])
  return setmetatable({
    fragments = fragments, group = group, way = way, kind = from.stored or way == "codes" and "f16" or "bf16",
    lines = stage, pitch = pitch, scales = stage + group.shape.keys * pitch,
    panels = Panels.new {
      group = group, cache = from, name = "k", lines = stage, pitch = pitch,
      size = group.a.key_size, is_read = group.a.has_keys:ne(0),
      key_of = function(line)
        return line
      end,
    },
  }, Keys)
end

---@param row lg.Value
---@param run lg.Operand
---@return lg.Value address
function Keys:run_sum(row, run)
  return self.group.memory.run_sums + (row * (self.group.shape.key_size // RUN) + run) * 4
end

---@return (fun(): lg.QueryRow)[] loaders of this thread's rows of Q
function Keys:query_loaders()
  local group, loaders = self.group, {}
  for first = 0, group.shape.rows - 1, group.shape.threads // queries.LANES do
    table.insert(loaders, queries.loader(group, first + group.thread // queries.LANES))
  end
  return loaders
end

---A barrier must follow.
---@param query lg.QueryRow
function Keys:store_query(query)
  local group, target = self.group, self.group.target
  k.when(target.uniform(query.row):lt(group.shape.rows), function()
    queries.store(group, query, self.kind, { power = 1.0 }, function(chunk, words)
      k.store_words(group.memory.queries + (query.row * pitch_of(group.shape.key_size) + chunk * 16), words, 16)
      if self.way == "codes" then
        local sum = reduce.fold((words:bits(0, 16) .. words:bits(16, 16)):as_f16(), "sum")
        k.store(self:run_sum(query.row, chunk * cache.CHUNK // RUN),
          reduce.across(target, k.list { sum }, RUN // cache.CHUNK, "sum")[1])
      end
    end)
  end)
end

---@param target lg.Target
---@param group lg.LoweredGroup
---@return lg.List words its codes, made unsigned, as subnormal f16s
---@return lg.List scaling the scale and the bias that make those its weights
local function as_codes(target, group)
  local lift, slots, step = group.low < 0 and 128 or 0, cache.slots(group), group.scale / (1 << group.shift)
  local bytes = k.list(group.values) ~ lift * 0x01010101
  local words = k.map(RUN // 2, function(pair)
    local low, high = slots[2 * pair + 1], slots[2 * pair + 2]
    if low // 4 == high // 4 then
      return target.permute(bytes[low // 4 + 1], 0, k.join({ low % 4, 4, high % 4, 4 }, target.selector_bits))
    end
    return k.join({ bytes[low // 4 + 1]:bits(low % 4 * 8, 8), bytes[high // 4 + 1]:bits(high % 4 * 8, 8) }, 16)
  end)
  local offset = group.offset * (1 << group.shift) - lift
  return words, k.list { step / SUBNORMAL_STEP, k.fma(offset:float(), step, group.bias or 0) }
end

---@param panel lg.Value
function Keys:stage(panel)
  local from, channels = self.panels.cache, self.panels.channels
  self.panels:decode(panel, function(key, channel, run, group)
    local line, count = self.lines + key * self.pitch, #group.order
    if self.way == "stored" then
      cache.store_halves(line, channel, count, from:halves(run, group))
    elseif self.way == "codes" then
      local words, scaling = as_codes(from.target, group)
      cache.store_halves(line, channel, count, words)
      k.store_words(self.scales + (key * (channels // RUN) + channel // RUN) * SCALE_BYTES, scaling, 8)
    else
      local high, low = halves.split(from.target, from:floats(group))
      cache.store_halves(line, channel, count, high)
      cache.store_halves(line + 2 * channels, channel, count, low)
    end
  end)
end

---Scales the product of a run's codes, and adds it to a fragment's.
---@param place { first_key: integer, first_row: integer, run: integer, run_of_head: lg.Operand }
---@param product lg.Value
---@param sums lg.Value
---@return lg.Value sums
function Keys:add_scaled(place, product, sums)
  local matrix, products, before = self.fragments.matrix, k.elements(product), k.elements(sums)
  return k.vector(k.map(matrix.sums, function(i)
    local line, column = matrix.sum_place(self.group.lane, i)
    local scaling = self.scales + ((place.first_key + line) * (self.panels.channels // RUN) + place.run) * SCALE_BYTES
    local scale, bias = table.unpack(k.load_words(scaling, "float", 2, 8))
    local run_sum = k.load(self:run_sum(place.first_row + column, place.run_of_head), "float")
    return k.fma(products[i + 1], scale, k.fma(run_sum, bias, before[i + 1]))
  end))
end

---Multiplies the staged panel.
---@param panel lg.Operand
---@param sums lg.List vectors: first down the keys, then across the rows
---@return lg.List sums
function Keys:add_panel(panel, sums)
  local group, fragments, matrix, channels = self.group, self.fragments, self.fragments.matrix, self.panels.channels
  local query_pitch = pitch_of(group.shape.key_size)
  for run = 0, channels // RUN - 1 do
    local run_of_head, terms = panel * (channels // RUN) + run, self.way == "split" and 2 or 1
    local lines_of = {}
    for at, sum in ipairs(sums) do
      local first_key, first_row = (at - 1) % fragments.down * LINES, (at - 1) // fragments.down * matrix.columns
      local query_lines = group.memory.queries + run_of_head * (2 * RUN) + first_row * query_pitch
      local b = fragments:load_b(query_lines, query_pitch, RUN)
      local product = self.way == "codes" and fragments:zeros() or sum
      for term = 0, terms - 1 do
        local offset = first_key * self.pitch + 2 * (term * channels + run * RUN)
        lines_of[offset] = lines_of[offset] or fragments:load_a(self.lines + offset, self.pitch, RUN)
        for step, a in ipairs(lines_of[offset]) do
          product = matrix.multiply(self.kind, a, b[step], product)
        end
      end
      local place = { first_key = first_key, first_row = first_row, run = run, run_of_head = run_of_head }
      sums[at] = self.way == "codes" and self:add_scaled(place, product, sum) or product
    end
    group.target.schedule_barrier() -- or every fragment is loaded first, into registers of its own
  end
  return sums
end

---Multiplies a tile whose first panel is in flight, and starts to fetch the one that follows.
---@param tile lg.DecodeTile
---@param following lg.DecodeTile
---@return lg.List products vectors: first down the keys, then across the rows
function Keys:multiply(tile, following)
  local fragments = self.fragments
  local sums = k.variables(k.repeated(fragments:zeros(), fragments.down * fragments.across))
  self.panels:each(tile, following, function(panel)
    self:stage(panel)
  end, function(panel)
    sums:set(self:add_panel(panel, sums:get()))
  end)
  return sums:get()
end

return Keys
