-- Groups (token, expert) pairs by expert, on the GPU. It writes a table of tiles, each an expert with a count and the
-- first of its entries, and then the entries. Their order varies from run to run, and no result depends on it.
local k = require "lanegen.kernel"

local grouping = {
  max_experts = 4095, -- one more counter takes the ids that are out of range
  band = 8, -- an expert's entries start at a multiple of this
}

local THREADS, TILE_BYTES, ENTRY_BYTES = 512, 16, 8
local AT_ONCE = 8 -- ids that a thread loads together: one workgroup does it all, so its time is latency
local TOTALS = 4 * (grouping.max_experts + 1) -- where the running counts of tiles and of entries are

---@param matmul lg.Matmul
---@return lg.Expression
local function pairs_of(matmul)
  return matmul.ids.ne0 * matmul.ids.ne1
end

---@param matmul lg.Matmul
---@return lg.Expression tiles the most that there can be
function grouping.tiles(matmul)
  local pairs = pairs_of(matmul)
  local started = pairs:min(matmul.plan.src0.ne2 + 1)
  return started + (pairs - started) // matmul.strategy.tokens
end

---@param matmul lg.Matmul
---@return lg.Expression
function grouping.entries_at(matmul)
  return grouping.tiles(matmul) * TILE_BYTES
end

---@param matmul lg.Matmul
---@return lg.Expression entries the most that there can be, gaps included
function grouping.entries(matmul)
  local pairs = pairs_of(matmul)
  return pairs + pairs:min(matmul.plan.src0.ne2 + 1) * (grouping.band - 1)
end

---@param matmul lg.Matmul
---@return lg.Expression
function grouping.bytes(matmul)
  return grouping.entries_at(matmul) + grouping.entries(matmul) * ENTRY_BYTES
end

---@param target lg.Target
---@param a lg.Arguments
local function body(target, a)
  local thread, scope = target.thread(), target.workgroup_scope
  ---@param visit fun(counter: lg.Value, slot: lg.Value, token: lg.Value)
  local function each_pair(visit)
    k.loop(thread, a.pairs, THREADS * AT_ONCE, function(first)
      local loaded = {}
      for i = 1, AT_ONCE do
        local pair = (first + (i - 1) * THREADS):min(a.pairs - 1)
        local token = pair // a.slots
        local slot = pair - token * a.slots
        loaded[i] = { slot = slot, token = token, id = k.load(a.ids + (slot * a.id_step0 + token * a.id_step1), "int") }
      end
      for i, pair in ipairs(loaded) do
        k.when(first:lt(a.pairs - (i - 1) * THREADS), function()
          visit(a.shared + 4 * k.select(k.below(pair.id, a.experts), pair.id, a.experts), pair.slot, pair.token)
        end)
      end
    end)
    target.barrier()
  end

  k.loop(thread, TOTALS // 4 + 2, THREADS, function(i)
    k.store(a.shared + 4 * i, 0)
  end)
  target.barrier()
  target.await_inputs()
  target.release_next()
  each_pair(function(counter)
    k.atomic_add(counter, 1, scope)
  end)
  k.loop(thread, a.experts + 1, THREADS, function(expert)
    local count = k.load(a.shared + 4 * expert, "int")
    local tiles = (count + a.tile - 1) // a.tile
    local first_tile = k.atomic_add(a.shared + TOTALS, tiles, scope)
    local first = k.atomic_add(a.shared + TOTALS + 4, k.round_up(count, grouping.band), scope)
    k.store(a.shared + 4 * expert, first)
    k.loop(0, tiles, 1, function(i)
      local tile = { expert, (count - i * a.tile):min(a.tile), first + i * a.tile, 0 }
      k.store_words(a.groups + (first_tile + i) * TILE_BYTES, k.list(tile), TILE_BYTES)
    end)
  end)
  target.barrier()
  each_pair(function(counter, slot, token)
    local entry = a.entries_at + k.atomic_add(counter, 1, scope) * ENTRY_BYTES
    k.store_words(a.groups + entry, { slot, token }, ENTRY_BYTES)
  end)
  k.loop(k.load(a.shared + TOTALS, "int") + thread, a.entries_at // TILE_BYTES, THREADS, function(spare)
    k.store_words(a.groups + spare * TILE_BYTES, { 0, 0, 0, 0 }, TILE_BYTES)
  end)
end

---@param matmul lg.Matmul
function grouping.dispatch(matmul)
  local ids = matmul.ids --[[@as lg.PlanOperand]]
  matmul.choice:dispatch {
    object = "grouping",
    threads = THREADS,
    shared = TOTALS + 8,
    grid = { 1 },
    buffers = { ids = ids, groups = matmul.groups },
    ints = {
      pairs = pairs_of(matmul), slots = ids.ne0, experts = matmul.plan.src0.ne2,
      entries_at = grouping.entries_at(matmul),
      tile = matmul.plan.at_run_time(matmul.strategy.tokens), -- so that every tile size shares this kernel
    },
    longs = { id_step0 = ids.nb0, id_step1 = ids.nb1 },
    body = function(a)
      body(matmul.target, a)
    end,
  }
end

---Reads one tile of the table.
---@param target lg.Target
---@param a lg.Arguments
---@param index lg.Value
---@return lg.Value expert
---@return lg.Value tokens
---@return fun(token: lg.Operand): lg.Value, lg.Value pair
---@return lg.Value start its first entry
function grouping.tile(target, a, index)
  local tile = k.load_words(a.groups + index * TILE_BYTES, "int", 4, TILE_BYTES)
  local start = target.uniform(tile[3])
  local first = a.entries_at + start * ENTRY_BYTES
  return target.uniform(tile[1]), target.uniform(tile[2]), function(token)
    local entry = k.load_words(a.groups + (first + token * ENTRY_BYTES), "int", 2, ENTRY_BYTES)
    return entry[1], entry[2]
  end, start
end

return grouping
