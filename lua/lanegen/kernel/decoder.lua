-- A format's lane function, lowered for one kernel. A lane decodes a run of weights at a time (run.lua). A run's slots
-- are its weights in the order in which decoding yields them, and activations are prepared in that order.
local core = require "lanegen.core"
local fetch = require "lanegen.kernel.fetch"
local k = require "lanegen.kernel"
local new_run = require "lanegen.kernel.run"
local split_row_scale = require "lanegen.kernel.row_scale"

---A lowered group. `values` are floats, or words whose byte `i` is `(code - offset) << shift`, from `low` to `high`.
---Also, scale = scale_constant * common_scale * own_scale, and the same holds for the bias.
---@class lg.LoweredGroup
---@field at lg.Value
---@field order integer[] for each slot, its weight's distance from `at`
---@field values lg.Value[]
---@field offset? lg.Value
---@field shift integer
---@field low? integer
---@field high? integer
---@field bytes_a_load? integer 1 or 2 if its words are put together from loads of so few
---@field scale lg.Value
---@field bias? lg.Value
---@field own_scale lg.Value
---@field own_bias lg.Value

---@class lg.Run
---@field groups lg.LoweredGroup[]
---@field common_scale lg.Value
---@field common_bias lg.Value
---@field scale_constant number
---@field bias_constant number
---@field row_scale? lg.Value a further factor of all the row's weights; `common_bias` then has no meaning

---@class lg.Piece
---@field word lg.Value
---@field shifted? lg.Value stands for `word >> shift`, with any bits shifted in
---@field shift? lg.Value
---@field variable lg.Value
---@field at integer
---@field bytes integer
---@field in_header boolean

---@class lg.Decoder: lg.Run
---@field format lg.Format
---@field target lg.Target
---@field weights integer in a run
---@field parts integer
---@field unit_weights integer
---@field unit_bytes integer for all the rows of a bundle
---@field header_bytes integer likewise
---@field ragged boolean a row may end inside a run
---@field is_float boolean
---@field table_bytes integer a multiple of 16
---@field tables { bytes: string, entry_bytes: integer, copies: integer, offset: integer }[]
---@field pieces lg.Piece[]
---@field part lg.Value
---@field inputs lg.Value[]
local Decoder = { fetch = fetch }
Decoder.__index = Decoder

---@class lg.DecoderOptions
---@field weights integer wanted in a run; a format whose blocks are shorter, but not under 32, gives a block
---@field float_weights? integer wanted instead where blocks are under 32 weights, as plain floats' are
---@field use "dot"|"pairs"|"floats" what will consume the words: dot4, matrix tiles or one float at a time
---@field table_budget? integer bytes of workgroup memory that tables may grow to; nil leaves them in global memory
---@field unrotated? boolean leave out the format's rotation, since the activations have taken it
---@field splits_row_scale? boolean the kernel applies a `row_scale` itself
---@field exact? boolean no level may be rounded to a byte; "floats" implies it
---@field selectors? boolean false keeps table entries as bytes

---@param format lg.Format
---@param target lg.Target
---@param options lg.DecoderOptions
---@return lg.Decoder
local function new(format, target, options)
  local run = new_run(format, options)
  local groups, part, ragged = run.groups, run.part, run.ragged
  local staged = options.table_budget ~= nil
  local table_base = core.make("input", staged and "shared" or "global", 1, {})
  local lane = core.make("input", "int", 1, {}, 0, 1023)
  local self = core.lower {
    groups = groups, part = part, table_base = table_base, lane = lane, target = target,
    block_bytes = run.unit_bytes, header_bytes = run.header_bytes, block_alignment = format.alignment,
    selector_bits = target.selector_bits, use_selectors = options.selectors ~= false,
    has_dot2 = target.dot2_unsigned ~= nil,
    max_byte = options.use == "dot" and target.max_byte or options.use == "pairs" and target.max_pair_byte or 255,
    prefer_unsigned = options.use ~= "dot", keep_shifts = options.use ~= "floats",
    funnels_words = staged and target.rings ~= nil and format.alignment < 4 and not ragged,
    makes_pairs = options.use == "pairs" and target.bf16_fma ~= nil,
    is_exact = options.exact or options.use == "floats",
    takes_floats = ragged and options.use == "dot", -- int8 activations come in whole windows, which a ragged row lacks
    table_budget = options.table_budget, bank_bytes = staged and target.bank_bytes or 0,
  }
  for i, group in ipairs(self.groups) do
    group.at = groups[i].at
  end
  self.format, self.target, self.part, self.inputs = format, target, part, { part, table_base, lane }
  for _, piece in ipairs(self.pieces) do
    table.insert(self.inputs, piece.word)
  end
  self.weights, self.parts, self.ragged, self.is_float = run.weights, run.parts, ragged, not self.groups[1].offset
  self.unit_weights, self.unit_bytes, self.header_bytes = run.parts * run.weights, run.unit_bytes, run.header_bytes
  if options.splits_row_scale then
    split_row_scale(self)
  end
  return setmetatable(self, Decoder)
end

---The rows that share their blocks are a bundle. A row's runs are further parts of the units of its bundle's first.
---@param row any
---@return any first the row at which its blocks start
---@return any parts to add to a part of its units
function Decoder:locate_row(row)
  local within = row % self.format.rows
  return row - within, within * self.parts
end

---Where each of a run's groups starts in its unit.
---@param part lg.Operand
---@return lg.Value[]
function Decoder:positions(part)
  return core.substitute(k.map(#self.groups, function(i)
    return self.groups[i + 1].at
  end), { self.part }, { part })
end

---A table in global memory, with a u16 for each slot of a unit: its weight's position in the unit.
---@return lg.Value? address none if the slots are in the weights' own order
function Decoder:slot_table()
  local positions, in_order = {}, true
  for part = 0, self.parts - 1 do
    for i, at in ipairs(self:positions(part)) do
      for _, distance in ipairs(self.groups[i].order) do
        positions[#positions + 1] = k.constant(at) + distance
        in_order = in_order and positions[#positions] == #positions - 1
      end
    end
  end
  return not in_order and k.data(("<I2"):rep(#positions):pack(table.unpack(positions))) or nil
end

---The tables in global memory, for a decoder without a table budget.
---@return lg.Value
function Decoder:global_tables()
  local image = ""
  for _, stored in ipairs(self.tables) do
    image = image .. ("\0"):rep(stored.offset - #image) .. stored.bytes
  end
  return k.data(image)
end

---Starts to copy the tables to workgroup memory.
---@param shared lg.Value aligned to 16 bytes
---@param thread lg.Value
---@param threads integer
---@param stores fun()[] gains what ends the copy; a barrier must follow those
function Decoder:load_tables(shared, thread, threads, stores)
  for _, stored in ipairs(self.tables) do
    local source, chunks = k.data(stored.bytes), k.ceildiv(#stored.bytes * stored.copies, 16)
    local read_bytes = stored.copies > 1 and stored.entry_bytes or 16
    for first = 0, chunks - 1, threads do
      local chunk = thread + first
      local entry = chunk:min(chunks - 1) // (read_bytes * stored.copies // 16)
      local words = k.load_words(source + entry * read_bytes, "int", read_bytes // 4, read_bytes)
      stores[#stores + 1] = function()
        k.when(chunk:lt(chunks), function()
          k.store_words(shared + thread * 16 + (stored.offset + 16 * first), k.map(4, function(i)
            return words[i % #words + 1]
          end), 16)
        end)
      end
    end
  end
end

---@param word lg.Value
---@param shift lg.Value up to 7
---@return lg.Value shifted with any bits shifted in. A word from fetch's funnel takes no further instruction
local function loosely_shifted(word, shift)
  local op, args = core.inspect(word)
  return op == "funnel" and k.funnel(args[1], args[2], args[3] + shift) or word >> shift
end

local traced_fields = { "at", "offset", "scale", "bias", "own_scale", "own_bias" }

---@param raw lg.Value[] what fetch gave
---@param part lg.Operand
---@param tables lg.Value
---@param lane lg.Operand picks the copy of a table
---@return lg.Run
function Decoder:decode(raw, part, tables, lane)
  local templates = { self.common_scale, self.common_bias, self.row_scale }
  for _, group in ipairs(self.groups) do
    table.move(group.values, 1, #group.values, #templates + 1, templates)
    for _, name in ipairs(traced_fields) do
      templates[#templates + 1] = group[name]
    end
  end
  local inputs, values = { table.unpack(self.inputs) }, { part, tables, lane, table.unpack(raw) }
  for i, piece in ipairs(self.pieces) do
    if piece.shift then
      local shift = core.substitute({ piece.shift }, { self.part }, { part })[1]
      inputs[#inputs + 1], values[#values + 1] = piece.shifted, loosely_shifted(raw[i], shift)
    end
  end
  local results, taken = core.substitute(templates, inputs, values), 0
  local function take()
    taken = taken + 1
    return results[taken]
  end
  local run = { groups = {}, scale_constant = self.scale_constant, bias_constant = self.bias_constant }
  run.common_scale = take()
  run.common_bias = take()
  run.row_scale = self.row_scale and take()
  for i, group in ipairs(self.groups) do
    run.groups[i] = setmetatable({ values = k.map(#group.values, take) }, { __index = group })
    for _, name in ipairs(traced_fields) do
      run.groups[i][name] = group[name] and take()
    end
  end
  return run
end

---A group's weights, slot by slot, rounded as the format defines: a product, then a sum.
---@param group lg.LoweredGroup
---@return lg.List
function Decoder.floats(group)
  return k.map(#group.order, function(slot)
    local code = group.values[slot + 1]
    if group.offset then
      local word, position = group.values[slot // 4 + 1], slot % 4 * 8 + group.shift
      code = (group.low < 0 and word:signed_bits(position, 8) or word:bits(position, 8 - group.shift)) + group.offset
    end
    return group.bias and code * group.scale + group.bias or code * group.scale
  end)
end

return new
