-- Fetchers that copy 16-bit K and V into the ring as they are, and check V where a tile hides keys.
local k = require "lanegen.kernel"
local spoilt = require "kernels.attention.spoilt"
local Stream = require "kernels.attention.prefill.stream"
local survey = require "kernels.attention.prefill.survey"

local copiers = {}

---@param group lg.AttentionGroup
---@param stage lg.Value
---@param share lg.ChunkShare
---@return lg.Value
local function place(group, stage, share)
  return stage + group.target.tile_matrix.chunk_offset(share.line + share.further, share.chunk, group.shape.keys)
end

---@param stream lg.Stream
---@param stage lg.Value
---@param tile lg.Tile
local function start_copies(stream, stage, tile)
  k.when(tile.exists, function()
    local group = stream.group
    local thread, keys = group:afresh().thread, group.shape.keys
    local first = stream:share(thread, keys, 0)
    group:copy(stream.name, tile.first, first.line, first.chunk, function(copy)
      for turn = 0, stream:turns(keys) - 1 do
        local share = stream:share(thread, keys, turn)
        copy(place(group, stage, share), share.further, stream:share(k.value(0), keys, turn).chunk)
      end
    end)
  end)
end

---Checks the values that this thread has copied.
---@param stream lg.Stream
---@param stage lg.Value
---@param tile lg.Tile
local function drop_spoilt(stream, stage, tile)
  local group, at_once = stream.group, 4
  k.when(tile.is_mixed, function()
    local function load(turn)
      local share = stream:share(group.thread, group.shape.keys, turn)
      return k.load_words(place(group, stage, share), "int", 4, 16), share
    end
    k.loop(0, stream:turns(group.shape.keys) // at_once, 1, function(batch)
      k.when(spoilt.among(group, k.map(at_once, function(i)
        return (load(batch * at_once + i))
      end)), function()
        k.loop(batch * at_once, (batch + 1) * at_once, 1, function(turn)
          local words, share = load(turn)
          k.when(spoilt.among(group, words), function()
            k.store_words(place(group, stage, share), k.repeated(0, 4), 16)
            spoilt.mark(group, tile.first + share.line + share.further)
          end)
        end)
      end)
    end)
  end)
end

---All that the fetchers do. Each round starts the copies of one step, and publishes the step that is `lead` before it.
---@param ring lg.TileRing
function copiers.fill(ring)
  local group, target, shape = ring.group, ring.group.target, ring.shape
  local keys, values = Stream.open(group, ring.squad_threads)
  target.await_inputs()

  local next_tile, lead, round = survey.cursor(group), shape.stages - 2, k.variable(0)
  local codes = k.variables(k.repeated(survey.NO_TILE, lead + 2)) -- of the latest tiles, the newest first
  local function tile(age)
    return survey.tile(shape, codes:get()[age + 1])
  end
  k.repeat_while(function()
    local step, slot = round:get(), ring:turn()
    codes:set(next_tile().code .. codes:get())
    k.when(step:eq(shape.stages - 1) | step:ge(shape.stages) & tile(1).exists, function()
      ring:claim(slot)
    end)
    k.when(~tile(0).exists, target.release_next)
    local key_stage, value_stage = ring:stages(slot)
    start_copies(keys, key_stage, tile(0))
    start_copies(values, value_stage, tile(1))
    target.copies.commit()
    k.when(step:ge(lead), function()
      local arrived = k.select(slot:lt(lead), slot + shape.stages, slot) - lead
      target.copies.wait(lead)
      drop_spoilt(values, select(2, ring:stages(arrived)), tile(lead + 1))
      ring:publish(arrived, tile(lead))
    end)
    round:set(step + 1)
    return step:lt(lead) | tile(lead).exists
  end)
end

return copiers
