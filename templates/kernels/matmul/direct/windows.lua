-- Each wave copies its own rows' blocks to workgroup memory, a few spans ahead. A window is the whole 16-byte lines
-- around one span of each row, so blocks keep the alignment that they have in the tensor. Past a row's end are zeros.
local formats = require "lanegen.format"
local k = require "lanegen.kernel"

local windows = { rows = 16, line = 16 }

local LINE = windows.line

---Plain floats are so many bytes that only whole lines read them fast enough.
---@param format lg.Format
---@return boolean
function windows.wants_alignment(format)
  return format.block_weights < formats.window and LINE % format.block_bytes == 0 and format.header_bytes == 0
end

---@param format lg.Format
---@param span integer
---@return { bytes: integer, alignment: integer, lines: integer, pitch: integer }
local function measure(format, span)
  local bytes = span // format.block_weights * format.block_bytes
  local alignment = windows.wants_alignment(format) and LINE or format.alignment
  local lines = k.ceildiv(bytes + LINE - alignment, LINE)
  -- Against bank conflicts: words are read from eight rows at once, and whole lines from two.
  local pitch = alignment == LINE and k.round_up(lines - 4, 8) + 4 or lines | 1
  return { bytes = bytes, alignment = alignment, lines = lines, pitch = pitch * LINE }
end

---@param format lg.Format
---@param span integer
---@return integer bytes of one wave's window, with a line for fetch to read past the last row
function windows.bytes(format, span)
  local size = measure(format, span)
  return windows.rows * size.pitch + (size.alignment < 4 and LINE or 0)
end

---Starts the first copies. Weights are ready by then: this kernel starts after the one that prepares has awaited them.
---@param share lg.Share
---@param pass lg.Pass
---@param first lg.Value span
---@param count lg.Value of spans
---@return fun(span: lg.Value): lg.Place[] next to be called for 0, 1 and so on: that span of each of the lane's rows
local function open(_, share, pass, first, count)
  local layout, a = share.layout, share.a
  local target, format = layout.target, layout.decoders[pass.format].format
  local matrix, copies, size = target.matrix, target.copies, measure(format, layout.span)
  local column = matrix.depth_group(share.lane) * LINE
  local memory = a.shared + layout.windows_at + share.wave * (layout.windows * layout.window_bytes)
    + matrix.line(share.lane) * size.pitch
  local left = a.length // format.block_weights * format.block_bytes - first * size.bytes
  local rows = k.map(#matrix.a_lines, function(i)
    local row = share.first_row + share.wave * windows.rows + matrix.line(share.lane) + matrix.a_lines[i + 1]
    return pass.weights + k.long(row:min(a.rows - 1)) * pass.stride
  end)
  local starts = k.long(rows + (first * size.bytes + format.header_bytes))

  ---@return lg.Value window
  ---@return lg.Value lead bytes before the span
  local function find(span, i)
    local moved = size.bytes % LINE == 0 and 0 or span * size.bytes
    return memory + span % layout.windows * layout.window_bytes + matrix.a_lines[i] * size.pitch,
      k.int(starts[i]) + moved & LINE - size.alignment
  end

  local function copy(span, at_end)
    for at = 0, size.lines * LINE - 1, layout.sharers * LINE do
      k.when((column + at):lt(size.lines * LINE), function()
        for i, start in ipairs(starts) do
          local window, lead = find(span, i)
          local from = start + span * size.bytes & (size.alignment < LINE and -LINE or -1)
          if at_end then
            local bytes = (left - span * size.bytes + lead - column - at):max(0):min(LINE)
            copies.start_part(window + column + at, from + k.select(bytes:gt(0), column + at, 0), bytes)
          else
            copies.start(window + column + at, from + column + at)
          end
        end
      end)
    end
  end

  local function request(span)
    k.when(span:lt(count), function()
      k.when((span * size.bytes + size.lines * LINE):le(left), function()
        copy(span, false)
      end, function()
        copy(span, true)
      end)
    end)
    copies.commit()
  end

  k.loop(0, layout.windows - 1, 1, request)
  return function(span)
    target.wave_barrier()
    request(span + (layout.windows - 1))
    copies.wait(layout.windows - 1)
    target.wave_barrier()
    local places = {}
    for i, row in ipairs(rows) do
      local window, lead = find(span, i)
      places[i] = { row = window, unit = lead - format.header_bytes, header = row, alignment = size.alignment }
    end
    return places
  end
end

return setmetatable(windows, { __call = open })
