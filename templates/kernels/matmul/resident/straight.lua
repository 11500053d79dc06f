-- Lets resident.lua's threads read their rows straight from global memory. The other waves hide the wait.
local k = require "lanegen.kernel"

local straight = {} ---@type lg.RowSupply|table

function straight.threads()
  return 0
end

---A workgroup with less than a stage of rows would be no quicker, and would quantize the activations all the same.
function straight.units(self, stage_rows)
  return (self.matmul.rows:ceildiv(stage_rows) * self.matmul.sites):min(self.matmul.plan.compute_units)
end

---Rows past the tile's end repeat the last.
function straight.each_stage(self, _, pass, seat, visit)
  local decoder, a, work = self.decoders[pass.format], self.a, self.work
  local tile = self.matmul.target.pin_uniform(pass.weights + k.long(work.first_row) * pass.stride)
  tile = seat.expert and tile + seat.expert * a.matrix_step2_1 or tile
  local unit, last = seat.run // decoder.parts * decoder.unit_bytes, (work.row_count - 1) * pass.stride
  local own = seat.first_row * pass.stride
  k.loop(0, work.row_count, a["slices" .. pass.format] * self.rows, function(first)
    visit(first, function(r)
      local row = (own + (first + r) * pass.stride):min(last)
      return decoder:fetch { row = tile, unit = row + unit, part = seat.run % decoder.parts, header = tile + row }
    end)
  end)
end

function straight.run(self, consume)
  local barrier = self.matmul.target.shared_barrier
  consume { open = barrier, barrier = barrier } ---@diagnostic disable-line: missing-fields
end

function straight.plan(self, tiles)
  for _, matrix in ipairs(self.matmul.matrices) do
    local reach = (tiles.most_rows + self.consumers * self.rows) * matrix.weights.nb1
    self.matmul.choice:when(reach:lt(1 << 31), "the rows lie too far apart")
  end
end

return straight
