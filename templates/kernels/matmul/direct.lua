-- Prefill where the matrix units read tokens from workgroup memory by themselves, and weights from registers. A wave
-- owns sixteen rows. Each of the lanes that share a row decodes runs of its own straight into its part of the operand,
-- and the activations are reordered to match. One product runs while the next one's weights are decoded.
--
--                 a span: one turn of the loop
--   weights     [ step              | step              ]   copied ahead into the wave's pane, and decoded by steps
--   products    [ 0       | 1       | 2       | 3       ]
--   tokens      [ stage             | stage             ]   fed to all the waves at once
--
-- It is up to three launches: images.lua prepares the activations, and where the length was split among workgroups,
-- results.lua adds the parts.
local images = require "kernels.matmul.direct.images"
local k = require "lanegen.kernel"
local layouts = require "kernels.matmul.direct.layout"
local panes = require "kernels.matmul.direct.panes"
local results = require "kernels.matmul.direct.results"
local schedule = require "kernels.matmul.direct.schedule"
local tiling = require "kernels.matmul.tiling"
local weights = require "kernels.common.weights"

local direct = { suits = layouts.fits }

---What a workgroup works on.
---@class lg.Share
---@field layout lg.DirectLayout
---@field a lg.Arguments
---@field work lg.Work
---@field tile lg.Value of rows
---@field split lg.Value which part of the rows' length
---@field wave lg.Value
---@field lane lg.Value

---This lane's weights in one step of one row. A pair is converted only when a product needs it, which saves registers.
---@param share lg.Share
---@param pass lg.Pass
---@param place lg.Place where the row's span starts
---@param step integer within the span
---@return lg.List[] planes of pairs
local function decode_step(share, pass, place, step)
  local layout, target = share.layout, share.layout.target
  local decoder, tables = layout.decoders[pass.format], layout.decoders:base(pass.format, share.a.shared)
  local operands, planes = layout.decoders.operands[pass.format], {}
  for turn = 0, layouts.lane_weights // decoder.weights - 1 do
    local run = step * layout.step // decoder.weights + turn * layout.sharers + target.matrix.depth_group(share.lane)
    local part, unit = place.part + run % decoder.parts, place.unit + run // decoder.parts * decoder.unit_bytes
    local raw = decoder:fetch(setmetatable({ unit = unit, part = part }, { __index = place }))
    local decoded = decoder:decode(raw, part, tables, share.lane)
    for plane = 1, operands.planes do
      planes[plane] = (planes[plane] or k.list {}) .. k.deferred(operands.weights, operands, decoded, plane)
    end
  end
  return planes
end

---@param layout lg.DirectLayout
---@param operands lg.Operands
---@return { depth: integer, plane: integer, first: integer, starts_step: boolean, starts_stage: boolean }[] products
---of a span, in order: where in it each starts, its plane of weights, and where in a stage its activations start
local function list_products(layout, operands)
  local products = {}
  for depth = 0, layout.span - 1, layout.batch do
    for t, term in ipairs(operands.terms) do
      products[#products + 1] = {
        depth = depth, plane = term.weights, first = depth % layout.stage + (term.activations - 1) * layout.stage,
        starts_step = t == 1 and depth % layout.step == 0, starts_stage = t == 1 and depth % layout.stage == 0,
      }
    end
  end
  return products
end

---@param share lg.Share
---@param pass lg.Pass
---@param sums lg.List
---@return lg.List sums times their rows' `row_scale`, if the decoder has left that out
local function with_row_scales(share, pass, sums)
  local decoders, matrix = share.layout.decoders, share.layout.target.matrix
  local decoder, scales = decoders[pass.format], {}
  if not decoder.row_scale then
    return sums
  end
  local first = share.work.first_row + share.wave * panes.rows + matrix.line(share.lane)
  for i, down in ipairs(matrix.a_lines) do
    local row, part = decoder:locate_row((first + down):min(share.work.matrix_rows - 1))
    local raw = decoder:fetch { row = pass.weights + k.long(row) * pass.stride, unit = 0, part = part }
    scales[i] = decoder:decode(raw, part, decoders:base(pass.format, share.a.shared), share.lane).row_scale
  end
  return sums * decoders.operands[pass.format]:scales_of_sums(sums, scales)
end

---@param share lg.Share
---@param pass lg.Pass
local function multiply(share, pass)
  local layout, a = share.layout, share.a
  local target, unit = layout.target, layout.target.wide_matrix
  local operands = layout.decoders.operands[pass.format]
  local spans, stages = k.ceildiv(a.length, layout.span), layout.span // layout.stage
  local first = spans * share.split // a.splits
  local count = spans * (share.split + 1) // a.splits - first

  local offset, bytes = images.find(layout, operands, share.work, first * stages, layout.stage)
  local feed = target.feed {
    control = a.shared + layout.control_at + pass.index * target.feed_bytes, memory = a.shared + layout.stages_at,
    depth = layout.depth, stage_bytes = layout.stage_bytes, waves = layout.waves,
    source = a["prepared" .. pass.format] + offset, bytes = bytes, count = count * stages,
  }
  local own_panes = panes.open(share, pass, first, count)
  k.when(pass.index:eq(0), function()
    layout.decoders:stage(a.shared, target.thread(), layout.threads)
  end)
  target.barrier()
  target.await_inputs()
  target.release_next()
  feed.start()
  own_panes.await()

  local zeros = k.repeated(0.0, layout.tokens // target.matrix.columns * target.matrix.sums)
  local sums, totals = k.variables(zeros), operands.planes > 1 and k.variables(zeros)
  local products, pairs = list_products(layout, operands), layout.batch // layout.sharers // 2
  local counter = k.variable(0)
  k.repeat_while(function()
    local span = counter:get()
    local places, decoded, stage = own_panes.places(span), {}, nil
    for _, product in ipairs(products) do
      local lines, pair = {}, product.depth % layout.step // layout.sharers // 2
      for i, place in ipairs(places) do
        decoded[i] = product.starts_step and decode_step(share, pass, place, product.depth // layout.step) or decoded[i]
        lines[i] = k.map(pairs, function(j)
          return unit.operand(decoded[i][product.plane][pair + j + 1])
        end)
      end
      local index = span * stages + product.depth // layout.stage
      stage = product.starts_stage and feed.acquire(index) or stage
      sums:set(unit.multiply({
        kind = operands.kind, lines = lines, first = product.first, depth = layout.stage * operands.planes,
      }, stage, sums:get()))
      if product.starts_stage and product.depth > 0 then
        feed.release(index - 1)
      end
    end
    own_panes.leave(span)
    own_panes.await()
    sums:set(unit.finish(sums:get())) -- no product may run across the loop's end
    feed.release((span + 1) * stages - 1)
    if totals then -- the matrix units cut their sums, and over a whole row that loses more than F32 weights may
      totals:set(totals:get() + sums:get())
      sums:set(zeros)
    end
    counter:set(span + 1)
    return (span + 1):lt(count)
  end)
  results.store(share, pass, with_row_scales(share, pass, (totals or sums):get()))
end

---@param matmul lg.Matmul
---@return boolean complete it takes every shape that is left
function direct.plan(matmul)
  local target, layout = matmul.target, layouts.new(matmul)
  local splits, complete = schedule(matmul)
  for _, matrix in ipairs(matmul.matrices) do
    if panes.wants_alignment(matrix.format) then
      matmul.choice:when(weights.aligned(matrix.weights, panes.line), "the rows are not aligned")
      complete = false
    end
  end

  local tiles = tiling.fixed(matmul, layout.rows)
  local spec = {
    threads = layout.threads, shared = layout.bytes, workgroups = layout.workgroups,
    grid = { tiles.count * splits }, buffers = {},
    ints = { splits = splits, row_tiles = tiles.count },
  }
  tiling.tokens_first(matmul, spec.ints, spec.grid[1])
  for i in ipairs(layout.decoders) do
    spec.buffers["prepared" .. i], spec.buffers["exponents" .. i] = images.reserve(matmul, layout, i)
  end
  local partials = results.reserve(matmul, tiles, splits)
  for i in ipairs(layout.decoders) do
    local into = { prepared = spec.buffers["prepared" .. i], exponents = spec.buffers["exponents" .. i] }
    images.prepare(matmul, layout, i, into)
  end

  function spec.body(a)
    local thread, place, token_tile = target.thread(), tiling.place(target, a)
    local split = matmul.ids and k.value(0) or place // a.row_tiles
    local tile = place - split * a.row_tiles
    local work = matmul:locate(a, tile, token_tile)
    k.when(work.tokens:gt(0) | not matmul.ids, function()
      local share = {
        layout = layout, a = a, work = work, split = split, tile = tile,
        wave = target.uniform(thread // target.wave), lane = thread % target.wave,
      }
      matmul:each_pass(work, function(pass)
        multiply(share, pass)
      end)
    end)
  end
  matmul:dispatch(tiles, results.bind(spec, partials))
  results.sum(matmul, partials)
  return complete
end

return direct
