-- Each wave copies its own rows' blocks to workgroup memory, a few spans ahead. A pane is the whole 16-byte lines
-- around one span of each row, so blocks keep the alignment that they have in the tensor. Past a row's end are zeros.
-- A bundle of interleaved rows is copied as one row.
local formats = require "lanegen.format"
local k = require "lanegen.kernel"
local staging = require "kernels.matmul.staging"

local panes = { rows = 16, line = 16 }

local LINE, MOST_LANES = panes.line, 16

---Plain floats are so many bytes that only whole lines read them fast enough.
---@param format lg.Format
---@return boolean
function panes.wants_alignment(format)
  return format.block_weights < formats.window and LINE % format.block_bytes == 0 and format.header_bytes == 0
end

---@param format lg.Format
---@param span integer
---@return { rows: integer, bytes: integer, alignment: integer, lines: integer, pitch: integer }
local function measure(format, span)
  local bytes = span // format.block_weights * format.rows * format.block_bytes
  local alignment = panes.wants_alignment(format) and LINE or format.alignment
  local lines = k.ceildiv(bytes + LINE - alignment, LINE)
  -- Against bank conflicts: words are read from eight rows at once, and whole lines from two.
  local pitch = alignment == LINE and k.round_up(lines - 4, 8) + 4 or lines | 1
  return { rows = panes.rows // format.rows, bytes = bytes, alignment = alignment, lines = lines, pitch = pitch * LINE }
end

---@param format lg.Format
---@param span integer
---@return integer bytes of one wave's pane, with a line for fetch to read past the last row
function panes.bytes(format, span)
  local size = measure(format, span)
  return size.rows * size.pitch + (size.alignment < 4 and LINE or 0)
end

---Copies are cheapest when few of them touch each line of the cache, so neighbouring lanes stay in one row.
---@param lines integer of a row
---@param least integer lanes in a row, so that a wave's copy stays inside the pane
---@return { first: integer, lanes: integer }[] strips which cover those lines, each a power of two wide
local function strips(lines, least)
  local found, first = {}, 0
  while first < lines do
    local lanes = least
    while lanes < MOST_LANES and lines - first > lanes + lanes // 2 do
      lanes = 2 * lanes
    end
    found[#found + 1], first = { first = first, lanes = lanes }, first + lanes
  end
  return found
end

---A wave's panes. For each span in turn it awaits one, finds its places, and leaves it.
---@class lg.Panes
---@field await fun()
---@field places fun(span: lg.Value): lg.Place[] that span of each of the lane's rows
---@field leave fun(span: lg.Value) starts the copy of a later span into its pane

---Starts the first copies. Weights are ready by then: this kernel starts after the one that prepares has awaited them.
---@param share lg.Share
---@param pass lg.Pass
---@param first lg.Value span
---@param count lg.Value of spans
---@return lg.Panes
function panes.open(share, pass, first, count)
  local layout, a, lane = share.layout, share.a, share.lane
  local target, decoder = layout.target, layout.decoders[pass.format]
  local matrix, copies, size = target.matrix, target.copies, measure(decoder.format, layout.span)
  local bundle, header_bytes = decoder.format.rows, decoder.header_bytes
  local first_row, skipped = share.work.first_row + share.wave * panes.rows, first * size.bytes
  local origin = k.long(pass.weights) + k.long(first_row) * pass.stride + (skipped + header_bytes)
  local rows_left, stride = share.work.matrix_rows - first_row, bundle * pass.stride
  local bytes_left = staging.bundle_bytes(decoder, a.length) - skipped

  local function pane(span)
    return a.shared + layout.panes_at + (share.wave * layout.panes + span % layout.panes) * layout.pane_bytes
  end

  local function lead(start)
    return k.int(start) & LINE - size.alignment
  end

  local function copy_whole(span)
    for _, strip in ipairs(strips(size.lines, target.wave // size.rows)) do
      local row, line = lane // strip.lanes, lane % strip.lanes + strip.first
      k.when(line:lt(size.lines), function()
        local to = pane(span) + (row * size.pitch + line * LINE)
        local from = origin + k.long(row) * stride + line * LINE + span * size.bytes
        for down = 0, size.rows - 1, target.wave // strip.lanes do
          copies.start(to + down * size.pitch, size.alignment < LINE and from & -LINE or from)
          from = from + k.long(stride) * (target.wave // strip.lanes)
        end
      end)
    end
  end

  local function copy_edge(span)
    local limit = k.long(share.work.matrix_rows - bundle) * pass.stride + (bytes_left + skipped + header_bytes)
    k.loop(lane, size.rows * size.lines, target.wave, function(index)
      local row, at = index // size.lines, index % size.lines * LINE
      local start = origin + k.long(row) * stride + span * size.bytes
      local to, from = pane(span) + (row * size.pitch + at), start + at & -LINE
      local wanted = (bytes_left - span * size.bytes + lead(start) - at):min(LINE)
      local bytes = k.select((row * bundle):lt(rows_left), wanted, 0)
      local offset = from - k.long(pass.weights)
      k.when(bytes:gt(0) & (offset + LINE):le(limit), function()
        copies.start_part(to, from, bytes)
      end, function()
        k.store_words(to, { 0, 0, 0, 0 }, LINE)
        k.loop(0, bytes, 1, function(byte) -- the matrix ends inside this line
          k.store(to + byte, k.load(pass.weights + (offset + byte), "u8"), "u8")
        end)
      end)
    end)
  end

  local function request(span)
    k.when(span:lt(count) & rows_left:gt(0), function()
      k.when((span * size.bytes + size.lines * LINE):le(bytes_left) & rows_left:ge(panes.rows), function()
        copy_whole(span)
      end, function()
        copy_edge(span)
      end)
    end)
    copies.commit()
  end

  local function await()
    copies.wait(layout.panes - 1)
    target.wave_barrier()
  end

  local function leave(span)
    target.wave_barrier()
    request(span + layout.panes)
  end

  local function find_places(span)
    local places, moved = {}, size.bytes % LINE == 0 and 0 or span * size.bytes
    for i, down in ipairs(matrix.a_lines) do
      local row, parts = decoder:locate_row(matrix.line(lane) + down)
      places[i] = {
        row = pane(span) + row // bundle * size.pitch, alignment = size.alignment, part = parts,
        unit = lead(k.int(origin) + row * pass.stride + moved) - header_bytes,
        header = pass.weights + k.long((first_row + row):min(share.work.matrix_rows - bundle)) * pass.stride,
      }
    end
    return places
  end

  k.loop(0, layout.panes, 1, request)
  return { await = await, places = find_places, leave = leave }
end

return panes
