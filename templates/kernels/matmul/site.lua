-- A site is one matrix of weights with up to `strategy.tokens` columns of activations. It is one of:
--
--   a tile of one batch's tokens     axis 2 is the tile, and axis 3 the batch
--   one expert of one token          axis 2 is its slot among the token's ids, and axis 3 the token
--   one expert's group of tokens     axis 2 is a tile of the table that grouping.lua makes
--   one token with all its experts   for a strategy that mixes; axis 3 is the token
local grouping = require "kernels.matmul.grouping"
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"

local sites = {}

---@class lg.Site
---@field matmul lg.Matmul
---@field a lg.Arguments
---@field tokens lg.Value how many it has; 0 for a group's spare workgroup, which must do nothing
---@field start lg.Value its first token among the `padded_columns`
---@field matrix lg.Value[] its index along axes 2 and 3 of the weights
---@field exists lg.Value false for an id out of range, whose results are zero
---@field dst_index fun(token: lg.Operand): lg.Value[] a token's, along axes 1 to 3
---@field x_index fun(token: lg.Operand): lg.Value[] the same in the activations
local Site = {}
Site.__index = Site

---A token's column among all the prepared activations.
---@param token lg.Operand below `tokens`
---@return lg.Value
function Site:column(token)
  local index = self.x_index(token)
  return index[1] + self.a.columns1 * (index[2] + self.a.columns2 * index[3])
end

---@param matmul lg.Matmul gains `site_grid`, `sites`, `padded_columns` and `groups`
function sites.plan(matmul)
  local strategy, x, ids, experts = matmul.strategy, matmul.x, matmul.ids, matmul.plan.src0.ne2
  if not ids then
    matmul.site_grid = { x.ne1:ceildiv(strategy.tokens), x.ne2 * x.ne3 }
    matmul.padded_columns = k.round_up(x.ne1, grouping.band) * matmul.site_grid[2]
  elseif strategy.grouped then
    local most, pairs = grouping.max_experts, ids.ne0 * ids.ne1
    matmul.sites = pairs:ceildiv(strategy.tokens):max(pairs:min(experts)) -- the grid also has spare ones
    matmul.choice:when(experts:le(most), ("there are more than %d experts"):format(most))
    matmul.site_grid, matmul.padded_columns = { grouping.tiles(matmul), 1 }, grouping.entries(matmul)
    matmul.groups = matmul.choice:workspace(grouping.bytes(matmul))
  else
    matmul.site_grid = { strategy.mixes and ids.ne0:min(1) or ids.ne0, ids.ne1 }
  end
  matmul.sites = matmul.sites or matmul.site_grid[1] * matmul.site_grid[2]
end

---Adds what `locate` needs to a dispatch. The first one that needs groups is preceded by the kernel that makes them.
---@param matmul lg.Matmul
---@param spec lg.Dispatch
---@param tokens? any `strategy.tokens` as a value of run time, for a kernel that several strategies share
function sites.bind(matmul, spec, tokens)
  local plan, x, ids, ints = matmul.plan, matmul.x, matmul.ids, spec.ints
  ints.columns1, ints.columns2 = x.ne1, x.ne2
  if not ids then
    ints.repeats2, ints.repeats3 = x.ne2 // plan.src0.ne2, x.ne3 // plan.src0.ne3
    ints.site_tokens = tokens or matmul.strategy.tokens
    return
  end
  ints.experts = plan.src0.ne2
  if matmul.groups then
    spec.buffers.groups, ints.entries_at = matmul.groups, grouping.entries_at(matmul)
    if not matmul.is_grouped then
      grouping.dispatch(matmul)
    end
    matmul.is_grouped = true
  else
    spec.buffers.ids, spec.longs.id_step0, spec.longs.id_step1 = ids, ids.nb0, ids.nb1
  end
end

---@param a lg.Arguments
---@param slot lg.Operand
---@param token lg.Value
---@return lg.Value expert 0 for an id out of range
---@return lg.Value exists
function sites.expert(a, slot, token)
  local id = k.load(a.ids + (slot * a.id_step0 + token * a.id_step1), "int")
  return k.select(k.below(id, a.experts), id, 0), k.below(id, a.experts)
end

---@param site lg.Site
---@param tile lg.Value
local function locate_batch(site, tile)
  local a, zero = site.a, k.value(0)
  local first, batch = tile * a.site_tokens, a.outer
  -- Most products have one batch, and need not wait for three divisions.
  local found = k.either(batch:ne(0), function()
    local outer = batch // a.columns2
    local inner = batch - outer * a.columns2
    return list.each(site.matmul.target.uniform, k.list { inner, outer, inner // a.repeats2, outer // a.repeats3 })
  end, { zero, zero, zero, zero })
  site.tokens = k.constant(a.site_tokens) == 1 and k.value(1) or (a.columns1 - first):min(a.site_tokens)
  site.matrix, site.start = { found[3], found[4] }, batch * k.round_up(a.columns1, grouping.band) + first
  function site.dst_index(token)
    return { first + token, found[1], found[2] }
  end
  site.x_index = site.dst_index
end

---@param site lg.Site
---@param id lg.Value
---@param pair fun(token: lg.Operand): lg.Value, lg.Value which slot of which of the op's tokens it is
local function locate_expert(site, id, pair)
  local zero = k.value(0)
  site.exists = k.below(id, site.a.experts)
  site.matrix = { k.select(site.exists, id, 0), zero }
  function site.dst_index(token)
    local slot, owner = pair(token)
    return { slot, owner, zero }
  end
  function site.x_index(token)
    local slot, owner = pair(token)
    return { slot % site.a.columns1, owner, zero }
  end
end

---For experts this reads the ids, and so awaits the inputs.
---@param matmul lg.Matmul
---@param a lg.Arguments
---@param token_tile? lg.Value of a plain product, if it is not the workgroup's place on axis 2
---@return lg.Site
function sites.locate(matmul, a, token_tile)
  local target, zero = matmul.target, k.value(0)
  local site = setmetatable({ matmul = matmul, a = a, tokens = k.value(1), exists = k.value(true) }, Site)
  if not matmul.ids then
    locate_batch(site, token_tile or a.inner)
    return site
  end
  target.await_inputs()
  if matmul.groups then
    local id, tokens, pair, start = grouping.tile(target, a, a.inner)
    site.tokens, site.start = tokens, start
    locate_expert(site, id, pair)
  elseif matmul.strategy.mixes then
    site.matrix = { zero, zero }
    function site.dst_index()
      return { a.outer, zero, zero }
    end
    function site.x_index()
      return { zero, a.outer, zero }
    end
  else
    locate_expert(site, target.uniform(k.load(a.ids + (a.inner * a.id_step0 + a.outer * a.id_step1), "int")), function()
      return a.inner, a.outer
    end)
  end
  return site
end

return sites
