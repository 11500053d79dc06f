-- Sums pass through workgroup memory, so that a wave stores neighbouring rows of one token. Where the rows' length was
-- split they go to the workspace instead, and another kernel adds the parts in a fixed order.
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local windows = require "kernels.matmul.direct.windows"

local results = {}

local LANE_ROWS, TOKENS_AT_ONCE, PARTS_AT_ONCE, SUM_WAVES = 4, 4, 4, 8

---@param waves integer
---@return integer bytes from one token to the next; the padding spreads a wave's sums over the banks
local function pitch(waves)
  return 4 * waves * windows.rows + 16
end

---@param tokens integer
---@param waves integer
---@return integer bytes of workgroup memory
function results.bytes(tokens, waves)
  return tokens * pitch(waves)
end

---A strip is the rows that a wave stores at once. In the workspace, a lane's rows of a strip lie together.
---@class lg.SplitSums
---@field buffer lg.PlanOperand
---@field splits lg.Expression
---@field strips lg.Expression
---@field part_bytes lg.Expression
---@field tile_rows integer

---@param problem lg.Problem
---@param layout lg.DirectLayout
---@param splits any
---@return lg.SplitSums? partials none if the length is never split
function results.reserve(problem, layout, splits)
  if splits == 1 then
    return nil
  end
  local strip = LANE_ROWS * problem.target.wave
  local strips = problem.rows:ceildiv(layout.rows) * k.ceildiv(layout.rows, strip)
  local part_bytes = problem.padded_columns * strips * (4 * strip)
  local buffer = problem.choice:workspace(part_bytes * splits * #problem.matrices * splits:ne(1))
  return { buffer = buffer, splits = splits, strips = strips, part_bytes = part_bytes, tile_rows = layout.rows }
end

---@param spec lg.Dispatch
---@param partials? lg.SplitSums
---@return lg.Dispatch
function results.bind(spec, partials)
  if partials then
    spec.buffers.partials, spec.longs = partials.buffer, { part_bytes = partials.part_bytes }
    spec.ints.splits, spec.ints.strips = partials.splits, partials.strips
  end
  return spec
end

---@param site lg.Site
---@param part lg.Value
---@param token lg.Value
---@param strip lg.Value
---@return lg.Value address of this lane's rows
local function partial(site, part, token, strip)
  local a, wave = site.a, site.target.wave
  local index = (k.long(site.start + token) * a.strips + strip) * wave + site.target.thread() % wave
  return a.partials + (part * a.part_bytes + index * (4 * LANE_ROWS))
end

---@param target lg.Target
---@param first lg.Value
---@return lg.List
local function lane_rows(target, first)
  return k.map(LANE_ROWS, function(i)
    return first + target.thread() % target.wave + i * target.wave
  end)
end

---@param share lg.Share
---@param pass lg.Pass
---@param sums lg.List
function results.store(share, pass, sums)
  local layout, a, site = share.layout, share.a, share.site
  local target, matrix = layout.target, layout.target.matrix
  local memory, line = a.shared + layout.stages_at, pitch(layout.waves)
  target.barrier()
  for i, sum in ipairs(sums) do
    local row, token = matrix.sum_place(share.lane, (i - 1) % matrix.sums)
    local first = memory + (token * line + (share.wave * windows.rows + row) * 4)
    k.store(first + (i - 1) // matrix.sums * matrix.columns * line, sum)
  end
  target.barrier()

  local strip_rows = LANE_ROWS * target.wave
  local strips = k.ceildiv(layout.rows, strip_rows)
  local strip, team = share.wave % strips, layout.waves // strips
  local rows = lane_rows(target, strip * strip_rows)
  k.loop(share.wave // strips, site.tokens, team * TOKENS_AT_ONCE, function(first)
    local tokens = k.map(TOKENS_AT_ONCE, function(i)
      return first + i * team
    end)
    local lines = {}
    for i, token in ipairs(tokens) do
      lines[i] = k.map(LANE_ROWS, function(j)
        return k.load(memory + (token:min(layout.tokens - 1) * line + rows[j + 1]:min(layout.rows - 1) * 4), "float")
      end) * (layout.decoders[pass.format]:shrinks() and halves.UNSHRINK or 1)
    end
    k.when(a.splits:eq(1), function()
      pass.store_block(rows + share.first_row, (share.first_row + layout.rows):min(a.rows), tokens, lines)
    end, a.partials and function()
      for i, token in ipairs(tokens) do
        k.when(token:lt(site.tokens), function()
          local part, place = pass.index * a.splits + share.split, share.first_row // layout.rows * strips + strip
          k.store_words(partial(site, part, token, place), lines[i], 4 * LANE_ROWS)
        end)
      end
    end)
  end)
  if a.weights2 then
    target.release_memory()
  end
end

---@param problem lg.Problem
---@param partials? lg.SplitSums
function results.sum(problem, partials)
  if not partials then
    return
  end
  local target, bands = problem.target, problem.strategy.tokens // SUM_WAVES
  local strip_rows = LANE_ROWS * target.wave
  local strips = k.ceildiv(partials.tile_rows, strip_rows)
  problem:dispatch(results.bind({
    name = "sum",
    threads = SUM_WAVES * target.wave,
    grid = { partials.strips * bands * partials.splits:ne(1) },
    buffers = {},
    ints = {},
    body = function(a)
      target.release_next()
      local site, strip = problem:locate(a), target.workgroup(1) // bands
      local token = target.workgroup(1) % bands * SUM_WAVES + target.thread() // target.wave
      local first_row = strip // strips * partials.tile_rows
      target.await_inputs()
      k.when(token:lt(site.tokens), function()
        problem:each_pass(site, function(pass)
          local total = k.variables(k.repeated(0.0, LANE_ROWS))
          k.loop(0, a.splits, PARTS_AT_ONCE, function(first)
            local sum = total:get()
            for i = 0, PARTS_AT_ONCE - 1 do
              local from = partial(site, pass.index * a.splits + (first + i):min(a.splits - 1), token, strip)
              sum = sum + k.select((first + i):lt(a.splits), k.load_words(from, "float", LANE_ROWS, 4 * LANE_ROWS), 0)
            end
            total:set(sum)
          end)
          local rows = lane_rows(target, first_row + strip % strips * strip_rows)
          pass.store_block(rows, (first_row + partials.tile_rows):min(a.rows), { token }, { total:get() })
        end)
      end)
    end,
  }, partials))
end

return results
