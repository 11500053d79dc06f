-- get_rows of a format: a thread decodes one run of one row, with the format's own roundings.
local grid = require "kernels.common.grid"
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.kernel.decoder"
local weights = require "kernels.common.weights"

local THREADS = 256
local WIDEST = 16 -- bytes of an access

---@param a table<string, lg.Value>
---@param decoder lg.Decoder
---@param alignment? integer of the table's units, if they are whole and the result's rows take the widest stores
local function body(a, decoder, alignment)
  local target = decoder.target
  local index = target.workgroup(1) * THREADS + target.thread()
  local at = { index // a.runs, a.inner, a.outer }
  local run = index - at[1] * a.runs
  local unit = run // decoder.parts
  target.release_next()
  k.when(at[1]:lt(a.count), function()
    local id = k.load(a.ids + (at[1] * a.id_step1 + at[2] * a.id_step2 + at[3] * a.id_step3), "int")
    local exists = k.below(k.long(id), a.row_count) & id:ge(0)
    local first_row, row_parts = decoder:locate_row(k.select(exists, id, 0))
    local part = run % decoder.parts + row_parts
    local row = a.rows + (first_row * a.row_step1 + at[2] * a.row_step2 + at[3] * a.row_step3)
    local left = not alignment and a.length - unit * decoder.unit_weights or nil
    local raw = decoder:fetch {
      row = row, unit = unit * decoder.unit_bytes, part = part, left = left, alignment = alignment,
    }
    local out = a.dst + (at[1] * a.dst_step1 + at[2] * a.dst_step2 + at[3] * a.dst_step3)
    for _, group in ipairs(decoder:decode(raw, part, decoder:global_tables(), 0).groups) do
      local values, first = {}, out + (unit * decoder.unit_weights + group.at) * 4
      for slot, weight in ipairs(decoder.floats(group)) do
        values[group.order[slot] + 1] = k.select(exists, weight, 0)
      end
      if decoder.ragged and left then
        for i = 0, #values - 1 do
          k.when((group.at + i):lt(left), function()
            k.store(first + 4 * i, values[i + 1])
          end)
        end
      else
        k.store_words(first, values, alignment and math.min(4 * k.alignment(group.at), WIDEST) or 4)
      end
    end
  end)
end

---@param plan lg.Plan
return function(plan)
  local format, rows, ids, dst = plan.format, plan.src0, plan.src1, plan.dst
  local decoder = new_decoder(format, plan.target, { weights = 8, float_weights = WIDEST // 4, use = "floats" })
  weights.require_layout(plan, rows, format)
  plan:require(dst.nb0:eq(4), "the result's rows are not contiguous")
  local runs = rows.ne0:ceildiv(decoder.weights)
  plan:require((runs * ids.ne0):lt(1 << 31), "the result has too many values")

  for _, name in ipairs { "aligned", "rows" } do
    local choice, alignment = plan:choice(name), nil
    if name == "aligned" then
      alignment = k.alignment(decoder.unit_bytes | format.header_bytes | WIDEST)
      choice:when(weights.aligned(rows, alignment) & weights.aligned(dst, WIDEST)
        & (rows.ne0 % decoder.unit_weights):eq(0), "the rows are not aligned for wide accesses")
    end
    choice:dispatch(grid.spread(plan, {
      object = "rows", name = alignment and name,
      threads = THREADS,
      grid = { (runs * ids.ne0):ceildiv(THREADS) },
      buffers = { rows = rows, ids = ids, dst = dst },
      ints = { runs = runs, count = ids.ne0, length = rows.ne0 },
      longs = {
        row_count = rows.ne1, row_step1 = rows.nb1, row_step2 = rows.nb2, row_step3 = rows.nb3,
        id_step1 = ids.nb0, id_step2 = ids.nb1, id_step3 = ids.nb2,
        dst_step1 = dst.nb1, dst_step2 = dst.nb2, dst_step3 = dst.nb3,
      },
      body = function(a)
        body(a, decoder, alignment)
      end,
    }, ids.ne1, ids.ne2))
  end
end
