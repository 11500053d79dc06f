-- Prefill where the matrix units read tokens from workgroup memory by themselves, and weights from registers. A wave
-- owns sixteen rows. Each of the lanes that share a row decodes runs of its own straight into its part of the operand,
-- and the activations are reordered to match. Products run while the next ones are decoded.
local k = require "lanegen.kernel"
local layouts = require "kernels.matmul.direct.layout"
local results = require "kernels.matmul.direct.results"
local schedule = require "kernels.matmul.direct.schedule"
local slabs = require "kernels.matmul.direct.slabs"
local to_pairs = require "kernels.matmul.pairs"
local weights = require "kernels.weights"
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

---Decodes one step of one row.
---@param share lg.Share
---@param pass lg.Pass
---@param place lg.Place where the row's span starts
---@param step integer within the span
---@return lg.Run[] runs this lane's weights
local function decode_step(share, pass, place, step)
  local layout, runs = share.layout, {}
  local decoder, tables = layout.decoders[pass.format], layout.decoders:base(pass.format, share.a.shared)
  for first = step * layout.step // decoder.weights, (step + 1) * layout.step // decoder.weights - 1, layout.sharers do
    local run = first + layout.target.matrix.depth_group(share.lane)
    local part, unit = run % decoder.parts, place.unit + run // decoder.parts * decoder.unit_bytes
    local raw = decoder:fetch(setmetatable({ unit = unit, part = part }, { __index = place }))
    runs[#runs + 1] = decoder:decode(raw, part, tables, share.lane)
  end
  return runs
end

---The pairs of some slots of a step. Whole words of codes are cut out first, so that the others take no registers yet.
---@param decoder lg.Decoder
---@param runs lg.Run[]
---@param first integer
---@param count integer
---@return lg.List
local function pairs_between(decoder, runs, first, count)
  local function convert(run)
    return to_pairs(decoder.target, run, decoder:shrinks())
  end
  if count >= decoder.weights then
    return k.map(count // decoder.weights, function(i)
      return convert(runs[first // decoder.weights + i + 1])
    end)
  end
  local run, cut, at = runs[1], {}, 0
  for _, group in ipairs(run.groups) do
    local from, to = math.max(first - at, 0), math.min(first + count - at, #group.order)
    if #group.order % 4 ~= 0 then
      return k.list { table.unpack(convert(run), first // 2 + 1, (first + count) // 2) }
    elseif from < to then
      local per_value = group.offset and 4 or 1
      cut[#cut + 1] = setmetatable({
        values = k.list { table.unpack(group.values, from // per_value + 1, to // per_value) },
        order = { table.unpack(group.order, from + 1, to) },
      }, { __index = group })
    end
    at = at + #group.order
  end
  return convert(setmetatable({ groups = cut }, { __index = run }))
end

---@param share lg.Share
---@param pass lg.Pass
local function multiply(share, pass)
  local layout, a = share.layout, share.a
  local target, unit, decoder = layout.target, layout.target.wide_matrix, layout.decoders[pass.format]
  local spans, stages = k.ceildiv(a.length, layout.span), layout.span // layout.stage
  local first = spans * share.split // a.splits
  local count = spans * (share.split + 1) // a.splits - first

  local window = windows.open(share, pass, first, count)
  local source, bytes = slabs.find(layout, a, a["prepared" .. pass.format], share.site, first * stages)
  local feed = target.feed {
    control = a.shared + layout.control_at + pass.index * target.feed_bytes, memory = a.shared + layout.stages_at,
    depth = layout.depth, stage_bytes = layout.stage_bytes, waves = layout.waves,
    source = source, bytes = bytes, count = count * stages,
  }
  target.barrier()
  target.await_inputs()
  target.release_next()
  feed.start()

  local sums = k.variables(k.map(layout.tokens // target.matrix.columns * target.matrix.sums, function()
    return 0.0
  end))
  local turns = layout.turns and unit.take_turns(share.wave, layout.waves) or nil
  local counter = k.variable(0)
  k.repeat_while(function()
    local span = counter:get()
    local places, runs, stage = window(span), {}, nil
    for depth = 0, layout.span - 1, layout.batch do
      local index, slot = span * stages + depth // layout.stage, depth % layout.step // layout.sharers
      local product = { lines = {}, first = depth % layout.stage, depth = layout.stage, turns = turns }
      for i, place in ipairs(places) do
        runs[i] = slot == 0 and decode_step(share, pass, place, depth // layout.step) or runs[i]
        product.lines[i] = pairs_between(decoder, runs[i], slot, layout.batch // layout.sharers)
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
  results.store(share, pass, unit.finish(sums:get(), turns))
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
    threads = layout.threads, shared = layout.bytes, workgroups = layout.workgroups, grid = { row_tiles * splits },
    buffers = {},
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
      layout.decoders:stage(a.shared, thread, layout.threads)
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
