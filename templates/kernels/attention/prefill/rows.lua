-- What both walks do for their rows: bring Q in, weigh a tile under the mask, and store the results.
local k = require "lanegen.kernel"
local mask = require "kernels.attention.mask"
local queries = require "kernels.attention.queries"
local results = require "kernels.attention.results"
local scores = require "kernels.attention.scores"
local spoilt = require "kernels.attention.spoilt"

local MOST_FLOATS = 80 -- of Q, in flight in a lane

local rows = {}

---@param group lg.AttentionGroup
---@return lg.KeyCentre
local function load_centre(group)
  local a, shape = group.a, group.shape --[[@as lg.PrefillShape]]
  local finds_it = shape.caches ~= nil
  local loaded = k.either(a.centre_step:ne(0) | finds_it, function()
    local centre = finds_it and group.memory.centre or a.centres + group:flat_head() * a.centre_step
    return queries.load_chunks(group, centre) .. k.load(centre + a.key_size * 4, "float")
  end, k.repeated(0.0, group.shape.key_size // queries.LANES) .. 1.0)
  local power = table.remove(loaded)
  return { floats = loaded, power = power }
end

---A barrier must follow. Rows past the last repeat it.
---@param group lg.AttentionGroup
---@param count lg.Operand of the rows that are multiplied
---@param place fun(row: lg.Value, chunk: lg.Value): lg.Value where a chunk goes
function rows.stage_queries(group, count, place)
  local shape, centre = group.shape, load_centre(group)
  local across = shape.threads // queries.LANES
  local at_once = math.min(2, shape.rows // across, math.max(1, MOST_FLOATS // #centre.floats))
  k.loop(0, count, across * at_once, function(first)
    local loaded = {}
    for i = 1, at_once do
      loaded[i] = queries.loader(group, first + group.thread // queries.LANES + (i - 1) * across)()
    end
    for _, query in ipairs(loaded) do
      queries.store(group, query, "f16", centre, function(chunk, words)
        k.store_words(place(query.row, chunk), words, 16)
      end)
    end
  end)
end

---The scores the long way: with the softcap, and with the mask of a mixed tile.
---@param softmax lg.Softmax
---@param tile lg.Tile
---@param held table[] variables for each row: its products, which become its scores
local function score_in_full(softmax, tile, held)
  local group, layout = softmax.group, softmax.layout
  for r, row in ipairs(held) do
    row:set(softmax:capped(r, row:get() * softmax.gains[r]))
  end
  k.when(tile.is_mixed, function()
    local items = mask.load(group, layout, k.map(#held, function(r)
      return queries.note(group, layout.rows[r + 1]).mask_row
    end), tile.first)
    local entries = mask.entries(layout, mask.pack(layout, items))
    for r, row in ipairs(held) do
      row:set(scores.masked(row:get(), entries[r], queries.note(group, layout.rows[r]).slope))
    end
  end)
end

---@param softmax lg.Softmax
---@param tile lg.Tile
---@param products lg.List[] for each of the lane's rows
---@param rescale fun(shrinks: lg.List)
---@return lg.List[] weights
function rows.weigh(softmax, tile, products, rescale)
  local held, gains = {}, k.variables(softmax.gains)
  for r, row in ipairs(products) do
    held[r] = k.variables(row)
  end
  k.when(tile.is_mixed | softmax.group.a.softcap:ne(0), function()
    score_in_full(softmax, tile, held)
    gains:set(k.repeated(1.0, #products))
  end)
  for r, row in ipairs(held) do
    held[r] = row:get()
  end
  return softmax:weigh(held, gains:get(), rescale)
end

---Some neighbouring channels of a row's weighted sum of values.
---@class lg.ResultPiece
---@field further integer than the lane's first channel
---@field sums lg.List

---A barrier must lie between the last tile's staging and this.
---@param softmax lg.Softmax
---@param channel lg.Value the lane's first
---@param pieces lg.ResultPiece[][] for each of the lane's rows
function rows.store_results(softmax, channel, pieces)
  local group = softmax.group
  for r, row in ipairs(softmax.layout.rows) do
    local note, reference, sum = queries.note(group, row), softmax:totals(r)
    reference = reference + k.select(group.a.softcap:eq(0) & sum:ne(0), note.offset, 0.0)
    k.when(row:lt(group.rows), function()
      local store = results.open(group, note, reference, spoilt.heed(group, row, sum), channel)
      for _, piece in ipairs(pieces[r]) do
        store(piece.further, piece.sums)
      end
    end)
  end
end

return rows
