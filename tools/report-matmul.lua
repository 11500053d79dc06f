-- Prints the tables of performance.md and draws its plot, from what measure-matmul.sh measured:
--   lua5.4 tools/report-matmul.lua times.json matmul.svg
local TOKENS, SMALL_ROWS = { 1, 2, 4, 8, 16, 64, 512 }, 1024
local PEER_BOUND = 5e-4 -- the NMSE that test-backend-ops allows a product
local CLASSES = {
  { "Under 3 bits", "q1_0 iq1_xxxs iq1_xxs iq1_xs iq1_s iq1_m iq2_xxs q2_0 iq2_xs iq2_s q2_k" },
  { "IQ3 and Q3_K", "iq3_xxs iq3_s q3_k" },
  { "4 to 6 bits", "iq4_xs mxfp4 nvfp4 iq4_nl q4_0 q4_k q4_1 q5_0 q5_k q5_1 q6_k" },
  { "Q8_0", "q8_0" },
  { "F16", "f16" },
}

---@class Cell a line of `lanegen-run bench --json`
---@field format string
---@field [string] number

---@type Cell[]
local cells = {}
for line in io.lines(arg[1]) do
  local cell = {}
  for key, text in line:gmatch '"([%w_]+)": "?([^,"}]+)' do
    cell[key] = tonumber(text) or text
  end
  -- The peer need only meet its own bound, and is excused on NVFP4: see performance.md.
  local peer_nmse = tonumber(line:match '"peer_error": "NMSE (%S+)') or math.huge
  assert(cell.speedup or cell.peer_us and (peer_nmse <= PEER_BOUND or cell.format == "nvfp4"), line)
  cells[#cells + 1] = cell
end

---@param formats string
---@param cell Cell
---@return boolean
local function is_among(formats, cell)
  return (" " .. formats .. " "):find(" " .. cell.format .. " ", 1, true) ~= nil
end

---The geometric mean of `measure` over some formats, on the three large shapes.
---@param formats string
---@param tokens integer
---@param measure fun(cell: Cell): number
---@return number
local function mean(formats, tokens, measure)
  local sum, count = 0, 0
  for _, cell in ipairs(cells) do
    if is_among(formats, cell) and cell.tokens == tokens and cell.rows ~= SMALL_ROWS then
      sum, count = sum + math.log(measure(cell)), count + 1
    end
  end
  assert(count > 0, ("%s was not measured at %d tokens"):format(formats, tokens))
  return math.exp(sum / count)
end

---@param cell Cell
---@return number
local function speedup(cell)
  return cell.peer_us / cell.us
end

---@param label string
---@param formats string
local function print_row(label, formats)
  local figures, least = {}, math.huge
  for i, tokens in ipairs(TOKENS) do
    figures[i] = ("%.2f"):format(mean(formats, tokens, speedup))
  end
  for _, cell in ipairs(cells) do
    least = is_among(formats, cell) and math.min(least, speedup(cell)) or least
  end
  local over_floor = mean(formats, 1, function(cell)
    return cell.us / cell.floor_us
  end)
  local cublas_us = mean("f16", 512, function(cell)
    return cell.cublas_us
  end)
  local over_cublas = mean(formats, 512, function(cell)
    return cell.us / cublas_us
  end)
  local speedups = table.concat(figures, " | ")
  print(("| %s | %s | %.2f | %.2f | %.2f |"):format(label, speedups, least, over_floor, over_cublas))
end

local heading = ("| | %s | Least | Over the floor | Over cuBLAS |\n|%s"):format(table.concat(TOKENS, " | "),
  ("---|"):rep(#TOKENS + 4))
print(heading)
for _, class in ipairs(CLASSES) do
  print_row(class[1], class[2])
end
print("\n" .. heading)
local formats = {}
for _, class in ipairs(CLASSES) do
  for format in class[2]:gmatch "%S+" do
    formats[#formats + 1] = format
    print_row(format:upper(), format)
  end
end

local PANEL, LEFT, TOP, LINE, UNIT = 230, 80, 40, 16, 40 -- pixels; a unit of speed-up is UNIT wide
local bottom, svg = TOP + LINE * #formats, assert(io.open(arg[2], "w"))
---@param format string
---@param ... any
local function draw(format, ...)
  svg:write(format:format(...), "\n")
end
draw('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="11">',
  LEFT + 4 * PANEL, bottom + 10)
draw '<rect width="100%%" height="100%%" fill="white"/>'
draw('<text x="%d" y="14" font-weight="bold">%s</text>', LEFT,
  "Times as fast as llama.cpp; the line marks level, and bars stop at 5")
for panel, tokens in ipairs { 1, 8, 64, 512 } do
  local left = LEFT + (panel - 1) * PANEL
  draw('<text x="%d" y="%d">%d token%s</text>', left, TOP - 8, tokens, tokens > 1 and "s" or "")
  for i, format in ipairs(formats) do
    local y, ratio = TOP + (i - 1) * LINE, mean(format, tokens, speedup)
    if panel == 1 then
      draw('<text x="%d" y="%d" text-anchor="end">%s</text>', left - 6, y + 10, format:upper())
    end
    local width = math.min(ratio, 5) * UNIT
    draw('<rect x="%d" y="%d" width="%.0f" height="%d" fill="#1f66b3"/>', left, y, width, LINE - 4)
    draw('<text x="%.0f" y="%d">%.1f</text>', left + width + 4, y + 10, ratio)
  end
  draw('<path d="M%d %dV%d" stroke="#e08a00"/>', left + UNIT, TOP - 4, bottom)
end
draw "</svg>"
svg:close()
