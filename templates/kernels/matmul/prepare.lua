-- The kernel that goes ahead of most products. It reads the source, and puts the activations into the workspace in the
-- order of a format's slots. A column is cut into pieces, of a chunk for each thread:
--
--   token 0   [ piece 0 | piece 1 | piece 2 | piece 3 ]     a share is one workgroup's pieces: here 0 and 2, or 1 and 3
--   token 1   [ piece 0 | piece 1 | piece 2 | piece 3 ]
--
-- There are as many shares as fill the GPU once. A norm or a gain needs a statistic of the whole column, which each
-- finds for itself. What a piece becomes is up to the caller: records.lua, pairs.lua or direct/images.lua.
local gain = require "kernels.matmul.gain"
local grid = require "kernels.common.grid"
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"
local rotation = require "kernels.matmul.rotation"
local sites = require "kernels.matmul.site"
local source = require "kernels.matmul.source"

local prepare = { threads = 128 }

local THREADS, MOST_PIECE = prepare.threads, 1024
local GROUP_WORKGROUPS = 16 -- for an expert's tokens. Few groups are full, and idle workgroups are not free
-- Workgroups to a unit, which set each one's registers. At 7, one still fits beside skinny.lua's kernel.
local LIGHT, WITH_GAINS = 10, 7
local ROTATING = { [32] = WITH_GAINS, [64] = 4, [128] = 2 } -- where a thread holds a block of so many

---A column on its way.
---@class lg.Prepared
---@field target lg.Target
---@field a lg.Arguments
---@field column lg.Value in the source
---@field token lg.Value within its batch or site
---@field index lg.Value among the `columns`; or, by site, among the `padded_columns`
---@field site? lg.Site
---@field factor lg.Value the norm's
---@field gain? lg.Value
---@field rotation? lg.Rotation

---@class lg.Preparation
---@field object string the code object that holds the kernel; choices that prepare alike share it
---@field buffers table<string, lg.PlanOperand> with `exponents`, an int for each column, these get gains
---@field ints table<string, any>
---@field shared? integer bytes of workgroup memory, after `prepare.shared_bytes`
---@field pieces lg.Expression in a column
---@field site_tokens? any if it goes by site, and repeats a site's last token to fill its band
---@field band? integer
---@field start fun(a: lg.Arguments): fun(column: lg.Prepared, piece: lg.Value) runs before the inputs are there, and
---gives what converts a piece

---@param target lg.Target
---@return integer bytes at the start of workgroup memory that the kernel keeps for itself
function prepare.shared_bytes(target)
  return reduce.workgroup_bytes(target, THREADS)
end

---@param matmul lg.Matmul
---@return integer bytes of workgroup memory that a rotation adds
function prepare.rotation_bytes(matmul)
  return matmul.rotation and rotation.bytes(MOST_PIECE) or 0
end

---The positions in the row of `count` slots from `first` on.
---@param decoder lg.Decoder
---@param first lg.Value a multiple of `count`
---@param count integer
---@return lg.List
function prepare.slot_positions(decoder, first, count)
  local stored = decoder:slot_table()
  if not stored then
    return k.map(count, function(i)
      return first + i
    end)
  end
  local words = k.load_words(stored + first % decoder.unit_weights * 2, "int", count // 2, 2 * count)
  return words:fields(16, 2) + first // decoder.unit_weights * decoder.unit_weights
end

---All of the workgroup's threads must call this, and those that have work call its result.
---@param column lg.Prepared
---@param piece lg.Stretch
---@param positions lg.List
---@return fun(): lg.List read the activations there, with their norm, their rotation and their gain
function prepare.reader(column, piece, positions)
  local rotated = column.rotation and rotation.share(column, piece, positions)
  return function()
    local values = rotated or source.read(column.a, column.column, positions, column.factor)
    return column.gain and values * column.gain or values
  end
end

---@param column lg.Prepared gains its statistics
---@param share lg.Value
local function find_statistics(column, share)
  local target, a = column.target, column.a
  local readers = { target = target, a = a, column = column.column, threads = THREADS }
  readers.runs = a.exponents and 6 or column.site and 4 or 5 -- as many as there are registers for
  column.factor = source.find_factor(readers)
  if a.exponents then
    local largest = column.rotation and rotation.find_largest(column, THREADS, MOST_PIECE)
      or source.find_largest(readers, column.factor)
    local exponent = gain.best(largest, 0)
    column.gain = gain.factor(exponent)
    k.when((share | target.thread()):eq(0), function()
      k.store(a.exponents + k.long(column.index) * 4, exponent)
    end)
  end
end

---@param matmul lg.Matmul
---@param job lg.Preparation
---@param a lg.Arguments
local function body(matmul, job, a)
  local target = matmul.target
  local first = target.workgroup(1) // a.shares
  local share, convert = target.workgroup(1) - first * a.shares, job.start(a)
  local function take(token, x_index, index, site)
    local column = {
      target = target, a = a, column = source.column(a, x_index), token = token, index = index, site = site,
      rotation = matmul.rotation,
    }
    find_statistics(column, share)
    k.loop(share, a.pieces, a.shares, function(piece)
      convert(column, piece)
    end)
  end

  source.prefetch_norm(target, a, THREADS)
  if not job.site_tokens then
    target.release_next()
    target.await_inputs()
    return take(first, { first, a.inner, a.outer }, first + a.columns1 * (a.inner + a.columns2 * a.outer))
  end
  target.await_inputs() -- first, since the product reads its weights as soon as it starts
  target.release_next()
  local site = sites.locate(matmul, a)
  k.loop(first, k.round_up(site.tokens, job.band), a.tokens_at_once, function(token)
    take(token, site.x_index(token:min(site.tokens - 1)), site.start + token, site)
  end)
end

---@param matmul lg.Matmul
---@param job lg.Preparation
function prepare.dispatch(matmul, job)
  local plan, x, ints = matmul.plan, matmul.x, job.ints
  local columns = job.site_tokens and matmul.padded_columns or matmul.columns
  local workgroups = job.buffers.exponents and WITH_GAINS or LIGHT
  local shared = prepare.shared_bytes(matmul.target) + (job.shared or 0)
  if matmul.rotation then
    workgroups = matmul.rotation.hadamard and WITH_GAINS or ROTATING[#matmul.rotation.inputs]
    ints.rotated_at = k.round_up(shared, 16)
    shared = ints.rotated_at + prepare.rotation_bytes(matmul)
  end
  ints.pieces, ints.shares = job.pieces, (workgroups * plan.compute_units // columns):max(1):min(job.pieces)
  local spec = source.bind(matmul, {
    object = job.object, threads = THREADS, workgroups = workgroups, buffers = job.buffers, ints = ints,
    shared = shared,
    body = function(a)
      body(matmul, job, a)
    end,
  })
  if job.site_tokens then
    ints.tokens_at_once = matmul.ids and GROUP_WORKGROUPS or k.round_up(x.ne1, job.band):min(job.site_tokens)
    spec.grid = { ints.shares * ints.tokens_at_once }
    matmul:dispatch_by_site(spec, job.site_tokens)
  else
    spec.grid, ints.columns1, ints.columns2 = { ints.shares * x.ne1 }, x.ne1, x.ne2
    matmul.choice:dispatch(grid.spread(plan, spec, x.ne2, x.ne3))
  end
end

return prepare
