-- Prefill where the matrix units read tokens from workgroup memory by themselves, and weights from registers. A wave
-- owns sixteen rows. Each of the lanes that share a row decodes runs of its own straight into its part of the operand,
-- and the activations are reordered to match. Products run while the next ones are decoded.
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local layouts = require "kernels.matmul.direct.layout"
local results = require "kernels.matmul.direct.results"
local schedule = require "kernels.matmul.direct.schedule"
local slabs = require "kernels.matmul.direct.slabs"
local weights = require "kernels.common.weights"
local windows = require "kernels.matmul.direct.windows"

local direct = { suits = layouts.fits }

---What a workgroup works on.
---@class lg.Share
---@field layout lg.DirectLayout
---@field a table<string, lg.Value>
---@field site lg.Site
---@field first_row lg.Value
---@field split lg.Value which part of the rows' length
---@field wave lg.Value
---@field lane lg.Value

---This lane's weights in one step of one row. A pair is converted only when a product needs it, which saves registers.
---@param share lg.Share
---@param pass lg.Pass
---@param place lg.Place where the row's span starts
---@param step integer within the span
---@return lg.List pairs
local function decode_step(share, pass, place, step)
  local layout, target = share.layout, share.layout.target
  local decoder, tables = layout.decoders[pass.format], layout.decoders:base(pass.format, share.a.shared)
  return k.map(layouts.lane_weights // decoder.weights, function(turn)
    local run = step * layout.step // decoder.weights + turn * layout.sharers + target.matrix.depth_group(share.lane)
    local part, unit = run % decoder.parts, place.unit + run // decoder.parts * decoder.unit_bytes
    local raw = decoder:fetch(setmetatable({ unit = unit, part = part }, { __index = place }))
    return k.deferred(halves.from_run, target, decoder:decode(raw, part, tables, share.lane), decoder:shrinks())
  end)
end

---@param share lg.Share
---@param pass lg.Pass
local function multiply(share, pass)
  local layout, a = share.layout, share.a
  local target, unit = layout.target, layout.target.wide_matrix
  local spans, stages = k.ceildiv(a.length, layout.span), layout.span // layout.stage
  local first = spans * share.split // a.splits
  local count = spans * (share.split + 1) // a.splits - first

  local source, bytes = slabs.find(layout, a, a["prepared" .. pass.format], share.site, first * stages)
  local feed = target.feed {
    control = a.shared + layout.control_at + pass.index * target.feed_bytes, memory = a.shared + layout.stages_at,
    depth = layout.depth, stage_bytes = layout.stage_bytes, waves = layout.waves,
    source = source, bytes = bytes, count = count * stages,
  }
  local window = windows.open(share, pass, first, count)
  k.when(pass.index:eq(0), function()
    layout.decoders:stage(a.shared, target.thread(), layout.threads)
  end)
  target.barrier()
  target.await_inputs()
  target.release_next()
  feed.start()

  local sums = k.variables(k.repeated(0.0, layout.tokens // target.matrix.columns * target.matrix.sums))
  local counter = k.variable(0)
  k.repeat_while(function()
    local span = counter:get()
    local places, lines, stage = window(span), {}, nil
    for depth = 0, layout.span - 1, layout.batch do
      local index = span * stages + depth // layout.stage
      local product = { lines = {}, first = depth % layout.stage, depth = layout.stage }
      local pair, pairs = depth % layout.step // layout.sharers // 2, layout.batch // layout.sharers // 2
      for i, place in ipairs(places) do
        lines[i] = pair == 0 and decode_step(share, pass, place, depth // layout.step) or lines[i]
        product.lines[i] = k.variables(k.map(pairs, function(j) -- set here, so converted before the wait below
          return unit.operand(lines[i][pair + j + 1])
        end)):get()
      end
      stage = product.first == 0 and feed.acquire(index) or stage
      sums:set(unit.multiply(product, stage, sums:get()))
      if product.first == 0 then
        feed.release(index - 1)
      end
    end
    counter:set(span + 1)
    return (span + 1):lt(count)
  end)
  results.store(share, pass, unit.finish(sums:get()))
end

---@param problem lg.Problem
---@return boolean complete it takes every shape that is left
function direct.plan(problem)
  local target, layout = problem.target, layouts.new(problem)
  local splits, complete = schedule(problem)
  for _, matrix in ipairs(problem.matrices) do
    if windows.wants_alignment(matrix.format) then
      problem.choice:when(weights.aligned(matrix.operand, windows.line), "the rows are not aligned")
      complete = false
    end
  end

  local row_tiles = problem.rows:ceildiv(layout.rows)
  local spec = {
    threads = layout.threads, shared = layout.bytes, grid = { row_tiles * splits }, buffers = {},
    ints = { splits = splits, row_tiles = row_tiles, token_tiles = not problem.ids and problem.grid[1] or nil },
  }
  for i in ipairs(layout.decoders) do
    spec.buffers["prepared" .. i] = slabs.reserve(problem, layout)
  end
  local partials = results.reserve(problem, layout, splits)
  for i, decoder in ipairs(layout.decoders) do
    slabs.prepare(problem, layout, decoder, spec.buffers["prepared" .. i])
  end

  function spec.body(a)
    local thread, mine, token_tile = target.thread(), target.workgroup(1), nil
    if a.token_tiles then -- workgroups that start together then share weights, which leave memory once
      local index = mine + target.workgroup(2) * (a.row_tiles * a.splits)
      mine = index // a.token_tiles
      token_tile = index - mine * a.token_tiles
    end
    local split = problem.ids and k.value(0) or mine // a.row_tiles
    local site = problem:locate(a, token_tile)
    k.when(site.tokens:gt(0) | not problem.ids, function()
      local share = {
        layout = layout, a = a, site = site, split = split, first_row = (mine - split * a.row_tiles) * layout.rows,
        wave = target.uniform(thread // target.wave), lane = thread % target.wave,
      }
      problem:each_pass(site, function(pass)
        multiply(share, pass)
      end)
    end)
  end
  problem:dispatch(results.bind(spec, partials))
  results.sum(problem, partials)
  return complete
end

return direct
