-- Brings a workgroup's rows of Q to workgroup memory as 16-bit floats, and notes beside them what each row needs later.
--
-- A row is scaled by a power of two that puts its largest channel near 1, so its size does not matter. The op's scale
-- goes in too, all but its own power of two. What is left to multiply a product by, the row's gain, is then exact.
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"
local scores = require "kernels.attention.scores"

local CHUNK, LANES = cache.CHUNK, 8 -- so many neighbouring lanes share a row, and take its chunks in turn
local NOTE_BYTES = 32

local queries = { LANES = LANES }

---@param shape lg.AttentionShape
---@return lg.MemoryPart notes
---@return lg.MemoryPart spoilt an int for each row, which spoilt.lua sets
function queries.memory(shape)
  return { "notes", shape.rows * NOTE_BYTES }, { "spoilt", shape.rows * 4 }
end

---@class lg.RowNote: lg.ResultRow
---@field gain lg.Value from a product to a score
---@field offset lg.Value what the centre of the keys adds to every score
---@field slope lg.Value
---@field mask_row lg.Value

---@param group lg.AttentionGroup
---@param row lg.Value
---@return lg.RowNote
function queries.note(group, row)
  local words = k.load_words(group.memory.notes + row * NOTE_BYTES, "int", 8, 16)
  return {
    gain = words[1]:as_f32(), offset = words[2]:as_f32(), sink = words[3]:as_f32(), slope = words[4]:as_f32(),
    token = words[5], head = words[6], mask_row = group.a.mask + (k.long(words[7]) | k.long(words[8]) << 32),
  }
end

---Writes what follows from the shapes alone, so it need not wait for the kernel ahead.
---@param group lg.AttentionGroup
function queries.note_rows(group)
  k.loop(group.thread, group.shape.rows, group.shape.threads, function(row)
    local note, token, head = group.memory.notes + row * NOTE_BYTES, group:locate(row)
    local mask_offset = group:mask_offset(token, head)
    k.store(note + 12, scores.slope(group.target, group.a, head))
    k.store_words(note + 16, { token, head, k.int(mask_offset), k.int(mask_offset >> 32) }, 16)
    k.store(group.memory.spoilt + row * 4, 0)
  end)
end

---@param group lg.AttentionGroup
---@param row lg.Value of floats
---@return lg.List floats this lane's chunks; those past the head's end repeat its last
function queries.load_chunks(group, row)
  return k.map(group.shape.key_size // (LANES * CHUNK), function(turn)
    local channel = ((turn * LANES + group.thread % LANES) * CHUNK):min(group.a.key_size - CHUNK)
    return k.load_words(row + channel * 4, "float", CHUNK, 16)
  end)
end

---@class lg.QueryRow
---@field row lg.Value
---@field floats lg.List
---@field sink lg.Value

---@param group lg.AttentionGroup
---@param row lg.Value
---@return fun(): lg.QueryRow load starts the loads of this lane's share. Their addresses are worked out already
function queries.loader(group, row)
  local a, token, head = group.a, group:locate(row)
  token, head = group.target.afresh(token), group.target.afresh(head)
  local floats = a.q + (group.sequence * a.q_step3 + token * a.q_step1 + head * a.q_step2)
  return function()
    return { row = row, floats = queries.load_chunks(group, floats), sink = scores.sink(a, head) }
  end
end

---How K was moved and scaled on its way to 16 bits.
---@class lg.KeyCentre
---@field floats? lg.List this lane's chunks of what was subtracted
---@field power lg.Operand that undoes the scaling

---A barrier must follow.
---@param group lg.AttentionGroup
---@param query lg.QueryRow
---@param kind lg.HalfKind
---@param centre lg.KeyCentre
---@param put fun(chunk: lg.Value, words: lg.List) stores a chunk of the row
function queries.store(group, query, kind, centre, put)
  local target, a, lane, floats = group.target, group.a, group.thread % LANES, query.floats
  local largest = reduce.across(target, k.list { reduce.fold(floats:abs(), "max") }, LANES, "max")[1]
  local power, inverse = cache.power_below(largest)
  local scale_power, scale_inverse = cache.power_below(a.scale)
  local factor, along_centre = a.scale * scale_inverse * k.LOG2_E * inverse, k.value(0.0)
  for turn = 0, #floats // CHUNK - 1 do
    local chunk = turn * LANES + lane
    local scaled = k.list { table.unpack(floats, turn * CHUNK + 1, (turn + 1) * CHUNK) }
      * k.select((chunk * CHUNK):lt(a.key_size), factor, 0.0)
    put(chunk, cache.round(target, kind, scaled))
    for i, float in ipairs(centre.floats and scaled or {}) do
      along_centre = k.fma(float, centre.floats[turn * CHUNK + i], along_centre)
    end
  end
  local offset = centre.floats and reduce.across(target, k.list { along_centre }, LANES, "sum")[1] * power * scale_power
  k.when(lane:eq(0), function()
    local gain = power * centre.power * scale_power
    k.store_words(group.memory.notes + query.row * NOTE_BYTES, { gain, offset or 0.0, query.sink }, 16)
  end)
end

return queries
