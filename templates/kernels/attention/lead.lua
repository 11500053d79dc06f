-- Keeps memory busy from one launch to the next, where they overlap. A kernel asks a cache for the first keys while it
-- waits for the small kernels ahead of it. It may not read them yet, since one of those writes the latest. With
-- several groups of rows it does not ask, since memory is then not what bounds it.
--
-- If it has more keys than that, it releases the next kernel only at its last tile, so that that one's requests follow
-- its own and do not crowd them.
local k = require "lanegen.kernel"

local CACHE_LINE = 128 -- bytes that one prefetch brings
local MOST_KEPT = 1 << 21 -- bytes of K and V. Those of a longer cache are gone from L2 by the next token anyway

local lead = {}

---@param plan lg.Plan
---@param spec lg.Dispatch with the arguments of a group and its caches
---@param caches lg.Caches
---@param launches integer small ones that it waits for; 0 if it reads what `widen` wrote, which is in L2 already
function lead.bind(plan, spec, caches, launches)
  local keys, lead_kib = plan.operands.keys, plan.target.attention.lead_kib
  local ints = spec.ints --[[@as table<string, any>]]
  if lead_kib then
    ints.k_bytes = caches.keys:row_bytes(keys.ne0) * caches.has_keys
    ints.v_bytes = caches.values:row_bytes(plan.dst.ne0) * caches.has_values
    local key_bytes = (ints.k_bytes + ints.v_bytes) * keys.ne2 * keys.ne3
    ints.lead_keys = (launches * lead_kib * 1024 // key_bytes):min(keys.ne1) * ints.row_groups:eq(1)
    ints.is_read_once = ints.lead_keys:gt(0) & keys.ne1:gt(MOST_KEPT // key_bytes)
  end
end

---@param group lg.AttentionGroup
---@param name "k"|"v"
local function prefetch(group, name)
  local a, threads, bytes = group.a, group.shape.threads, group.a[name .. "_bytes"]
  local log2_lines = 32 - k.leading_zeros((bytes - 1):max(0) // CACHE_LINE) -- of a row, rounded up
  local count = k.select(bytes:gt(0), a.lead_keys << log2_lines, 0)
  k.loop(group.split * threads + group.thread, count, a.splits * threads, function(index)
    local key = index >> log2_lines
    group.target.prefetch(group:cache_row(name, key) + ((index - (key << log2_lines)) * CACHE_LINE):min(bytes - 1))
  end)
end

---All of the group's threads call it, before they await the inputs. The kernel must also release the next one at its
---last tile.
---@param group lg.AttentionGroup
function lead.start(group)
  local a = group.a
  if not a.lead_keys then
    return group.target.release_next()
  end
  k.when(a.is_read_once:eq(0) | a.lead_keys:eq(a.length), group.target.release_next)
  prefetch(group, "k")
  prefetch(group, "v")
end

return lead
