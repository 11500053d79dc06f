-- Attention for many rows. Its time is that of its products, so a workgroup's waves share each tile of K and V, and
-- have rows of their own. The kernels take f16 keys and 16-bit values, and so are built once, for every format:
--
--      mask  -> survey  -> which tiles each workgroup needs -.
--      K, V  -> widen   -> 16-bit rows, unless they are so  -+-> the walk -> dst, or records -> merge_splits
--      Q     -> align   -> whole aligned chunks, likewise   -'
--
-- The walk is that of `squads` where the matrix units read workgroup memory by themselves, and else that of `waves`.
local align = require "kernels.attention.prefill.align"
local Group = require "kernels.attention.group"
local results = require "kernels.attention.results"
local squads = require "kernels.attention.prefill.squads"
local survey = require "kernels.attention.prefill.survey"
local waves = require "kernels.attention.prefill.waves"
local widen = require "kernels.attention.prefill.widen"

local prefill = {}

---@class lg.PrefillShape: lg.AttentionShape
---@field team integer waves or squads that have the same rows, and share out the channels
---@field wave_rows integer `waves` only
---@field stages integer `squads` only
---@field holds_queries boolean `squads` only: in registers

---@param target lg.Target
---@return table
local function walker(target)
  return target.tile_matrix and squads or waves
end

---@param target lg.Target
---@param key_size integer
---@param value_size integer
---@param value_kind lg.HalfKind
---@return lg.PrefillShape
function prefill.shape(target, key_size, value_size, value_kind)
  local shape = {
    name = ("prefill%d_%s"):format(key_size, value_kind), key_size = key_size, value_size = value_size,
    value_kind = value_kind,
  }
  walker(target).fit(target, shape)
  return shape
end

---@param choice lg.Choice
---@param shape lg.PrefillShape
---@param caches lg.Caches
---@param as_stored table<string, boolean> which of `queries`, `keys` and `values` the walk can read where they are
---@param splits? lg.Expression none: the walk writes `dst` itself
function prefill.dispatch(choice, shape, caches, as_stored, splits)
  local plan, target, t = choice.plan, choice.plan.target, choice.plan.operands
  local sources = {
    keys = as_stored.keys and t.keys or widen.reserve(choice, t.q.ne0),
    values = as_stored.values and t.values or widen.reserve(choice, t.dst.ne0),
    q = as_stored.queries and t.q or align.reserve(choice),
  }
  local centres = widen.reserve_centres(choice, not as_stored.keys)
  local states, records = survey.reserve(choice, shape), results.reserve(choice, splits or t.keys.ne1:min(1))

  if not as_stored.keys then
    widen.keys(choice, caches, sources.keys, centres)
  end
  if not as_stored.values then
    widen.values(choice, caches, sources.values)
  end
  if not as_stored.queries then
    align.dispatch(choice, sources.q, caches.has_values)
  end
  survey.dispatch(choice, shape, states, caches.has_values)

  local spec = Group.attending(plan, shape, sources, records.splits * caches.has_values,
    walker(target).memory(target, shape), walker(target).walk)
  spec.in_base, spec.buffers.states, spec.buffers.centres = true, states, centres
  spec.ints.centre_step = centres.nb1
  choice:dispatch(results.add_arguments(plan, records, spec))
  if splits then
    results.dispatch_merge(choice, records, caches.has_values)
  end
end

return prefill
