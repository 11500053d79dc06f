-- Attention for many rows. Its time is that of its products, so a workgroup's waves share each tile of K and V, and
-- have rows of their own. The kernels take f16 keys and 16-bit values, and so are built once, for every format:
--
--      mask  -> survey  -> which tiles each workgroup needs -.
--      K, V  -> widen   -> 16-bit rows, unless they are so  -+-> the walk -> dst, or records -> merge_splits
--      Q     -> align   -> whole aligned chunks, likewise   -'
--
-- The walk is that of `squads` where the matrix units read workgroup memory by themselves, and else that of `waves`.
-- For a few dozen rows, each format also has a walk of `squads` that decodes the cache itself, in place of `widen`.
local align = require "kernels.attention.prefill.align"
local Group = require "kernels.attention.group"
local lead = require "kernels.attention.lead"
local results = require "kernels.attention.results"
local squads = require "kernels.attention.prefill.squads"
local survey = require "kernels.attention.prefill.survey"
local waves = require "kernels.attention.prefill.waves"
local widen = require "kernels.attention.prefill.widen"

local prefill = {}

---@class lg.PrefillShape: lg.AttentionShape
---@field team integer waves or squads that have the same rows, and share out the channels
---@field wave_rows integer `waves` only
---@field caches? lg.Caches `squads` only: its fetchers decode these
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

---@param target lg.Target
---@param size integer of a head
---@param caches lg.Caches
---@return lg.PrefillShape? shape of a walk that reads these caches in their formats, if the target has one
function prefill.decoding_shape(target, size, caches)
  local shape = {
    name = ("prefill%d_decoding"):format(size), key_size = size, value_size = size,
    value_kind = caches.values.stored or "bf16", caches = caches,
  }
  return target.tile_matrix and squads.fit_decoding(target, shape) and shape or nil
end

---@param choice lg.Choice
---@param shape lg.PrefillShape
---@param caches lg.Caches
---@param as_stored table<string, boolean> which of `queries`, `keys` and `values` the walk can read where they are
---@param splits? lg.Expression none: the walk writes `dst` itself
function prefill.dispatch(choice, shape, caches, as_stored, splits)
  local plan, target, t = choice.plan, choice.plan.target, choice.plan.operands
  local widened = {
    k = not as_stored.keys and widen.reserve(choice, t.q.ne0) or nil,
    v = not as_stored.values and widen.reserve(choice, t.dst.ne0) or nil,
    centres = widen.reserve_centres(choice, not as_stored.keys),
  }
  local sources = {
    keys = widened.k or t.keys, values = widened.v or t.values, q = as_stored.queries and t.q or align.reserve(choice),
  }
  local job, is_widened = survey.reserve(choice, shape, caches.has_values), widened.k or widened.v
  local records = results.reserve(choice, splits or t.keys.ne1:min(1))

  if is_widened then
    widen.dispatch(choice, caches, widened, job)
  else
    survey.dispatch(choice, job)
  end
  if not as_stored.queries then
    align.dispatch(choice, sources.q, caches.has_values)
  end

  local spec = Group.attending(plan, shape, sources, records.splits * caches.has_values,
    walker(target).memory(target, shape), walker(target).walk)
  spec.in_base, spec.buffers.states, spec.buffers.centres = not shape.caches, job.states, widened.centres
  spec.ints.centre_step = widened.centres.nb1
  lead.bind(plan, spec, caches, is_widened and 0 or 2) -- the survey's launch comes between
  choice:dispatch(results.add_arguments(plan, records, spec))
  if splits then
    results.dispatch_merge(choice, records, caches.has_values)
  end
end

return prefill
