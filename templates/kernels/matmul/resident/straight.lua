-- Lets resident.lua's threads read their rows straight from global memory. The other waves hide the wait.
local k = require "lanegen.kernel"

local straight = {}

---@return integer
function straight.threads()
  return 0
end

---A workgroup with less than a stage of rows would be no quicker, and would quantize the activations all the same.
---@param kernel lg.Resident
---@param stage_rows lg.Expression
---@return lg.Expression
function straight.units(kernel, stage_rows)
  return (kernel.matmul.rows:ceildiv(stage_rows) * kernel.matmul.sites):min(kernel.matmul.plan.compute_units)
end

---Rows past the tile's end repeat the last.
---@param kernel lg.Resident
---@param _ lg.Ring
---@param pass lg.Pass
---@param seat lg.Seat
---@param visit lg.StageVisitor
function straight.each_stage(kernel, _, pass, seat, visit)
  local decoder, a, work = kernel.decoders[pass.format], kernel.a, kernel.work
  local tile = kernel.matmul.target.pin_uniform(pass.weights + k.long(work.first_row) * pass.stride)
  tile = seat.expert and tile + seat.expert * a.matrix_step2_1 or tile
  local unit = seat.run // decoder.parts * decoder.unit_bytes
  local own, last = seat.first_row * pass.stride, decoder:locate_row(work.row_count - 1) * pass.stride
  k.loop(0, work.row_count, a["slices" .. pass.format] * kernel.slice_rows, function(first)
    visit(first, function(r, part)
      local row = (own + (first + decoder:locate_row(r)) * pass.stride):min(last)
      return decoder:fetch { row = tile, unit = row + unit, part = part, header = tile + row }
    end)
  end)
end

---@param kernel lg.Resident
---@param consume fun(ring: lg.Ring)
function straight.run(kernel, consume)
  local barrier = kernel.matmul.target.shared_barrier
  consume { open = barrier, barrier = barrier } ---@diagnostic disable-line: missing-fields
end

---@param kernel lg.Resident
---@param tiles lg.Tiling
function straight.plan(kernel, tiles)
  for _, matrix in ipairs(kernel.matmul.matrices) do
    local reach = (tiles.most_rows + kernel.consumers * kernel.slice_rows) * matrix.weights.nb1
    kernel.matmul.choice:when(reach:lt(1 << 31), "the rows lie too far apart")
  end
end

return straight
