-- Sums pass through workgroup memory, so that a wave stores neighbouring rows of one token. Where the rows' length was
-- split they go to the workspace instead, and another kernel adds the parts in a fixed order.
local k = require "lanegen.kernel"
local panes = require "kernels.matmul.direct.panes"
local sink = require "kernels.matmul.sink"

local results = {}

local LANE_ROWS, TOKENS_AT_ONCE, PARTS_AT_ONCE, SUM_WAVES = 4, 4, 4, 8

---@param waves integer
---@return integer bytes from one token to the next; the padding spreads a wave's sums over the banks
local function pitch(waves)
  return 4 * waves * panes.rows + 16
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
---@field tiles lg.Tiling

---@param matmul lg.Matmul
---@param tiles lg.Tiling
---@param splits any
---@return lg.SplitSums? partials none if the length is never split
function results.reserve(matmul, tiles, splits)
  if splits == 1 then
    return nil
  end
  local strip = LANE_ROWS * matmul.target.wave
  local strips = tiles.count * k.ceildiv(tiles.most_rows, strip)
  local part_bytes = matmul.padded_columns * strips * (4 * strip)
  local buffer = matmul.choice:workspace(part_bytes * splits * matmul.passes * splits:ne(1))
  return { buffer = buffer, splits = splits, strips = strips, part_bytes = part_bytes, tiles = tiles }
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
  local a, wave = site.a, site.matmul.target.wave
  local index = (k.long(site.start + token) * a.strips + strip) * wave + site.matmul.target.thread() % wave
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
  local layout, a, site = share.layout, share.a, share.work
  local target, matrix = layout.target, layout.target.matrix
  local memory, line = a.shared + layout.stages_at, pitch(layout.waves)
  target.barrier()
  for i, sum in ipairs(sums) do
    local row, token = matrix.sum_place(share.lane, (i - 1) % matrix.sums)
    local first = memory + (token * line + (share.wave * panes.rows + row) * 4)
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
      end)
      lines[i] = layout.decoders.operands[pass.format]:repay(lines[i], a["exponents" .. pass.format], function()
        return site.start + token:min(site.tokens - 1)
      end)
    end
    k.when(a.splits:eq(1), function()
      sink.store_block(pass, rows + site.first_row, tokens, k.list(lines))
    end, a.partials and function()
      for i, token in ipairs(tokens) do
        k.when(token:lt(site.tokens), function()
          local part, place = pass.index * a.splits + share.split, share.tile * strips + strip
          k.store_words(partial(site, part, token, place), lines[i], 4 * LANE_ROWS)
        end)
      end
    end)
  end)
  if site.matmul.is_gated then
    target.release_memory()
  end
end

---@param pass lg.Pass
---@param token lg.Value
---@param strip lg.Value
---@return lg.List sums of this lane's rows, over all parts
local function add_parts(pass, token, strip)
  local a, total = pass.work.a, k.variables(k.repeated(0.0, LANE_ROWS))
  k.loop(0, a.splits, PARTS_AT_ONCE, function(first)
    local sum = total:get()
    for i = 0, PARTS_AT_ONCE - 1 do
      local from = partial(pass.work, pass.index * a.splits + (first + i):min(a.splits - 1), token, strip)
      sum = sum + k.select((first + i):lt(a.splits), k.load_words(from, "float", LANE_ROWS, 4 * LANE_ROWS), 0)
    end
    total:set(sum)
  end)
  return total:get()
end

---A wave adds up one strip of one token. Every count of tokens in a tile shares this kernel.
---@param matmul lg.Matmul
---@param partials? lg.SplitSums
function results.sum(matmul, partials)
  if not partials then
    return
  end
  local target, tokens, tile_rows = matmul.target, matmul.strategy.tokens, partials.tiles.most_rows
  local strip_rows = LANE_ROWS * target.wave
  local strips, token_groups = k.ceildiv(tile_rows, strip_rows), matmul.x.ne1:min(tokens):ceildiv(SUM_WAVES)
  matmul:dispatch(partials.tiles, results.bind({
    object = "sum" .. tile_rows, threads = SUM_WAVES * target.wave,
    grid = { partials.strips * token_groups * partials.splits:ne(1) },
    buffers = {}, ints = { token_groups = token_groups },
    body = function(a)
      target.release_next()
      local strip = target.workgroup(1) // a.token_groups
      local token = (target.workgroup(1) - strip * a.token_groups) * SUM_WAVES + target.thread() // target.wave
      local work = matmul:locate(a, strip // strips)
      target.await_inputs()
      k.when(token:lt(work.tokens), function()
        k.loop(0, matmul.passes, 1, function(index)
          local pass = matmul:pass(work, index)
          local rows = lane_rows(target, work.first_row + strip % strips * strip_rows)
          sink.store_block(pass, rows, { token }, add_parts(pass, token, strip))
        end)
      end)
    end,
  }, partials), matmul.plan.at_run_time(tokens))
end

return results
