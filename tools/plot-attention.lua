-- Draws docs/attention.svg from the JSON lines of `lanegen bench --op flash_attn_ext`, a panel for each target:
--   lua5.4 tools/plot-attention.lua counts.json times.json > docs/attention.svg
local WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 440, 280, 44, 420, 50, 240
local FIRST, LAST = 1024, 8192 -- keys

---@param path string
---@return { target: string, unit: string, [integer]: { keys: number, cost: number } }
local function read(path)
  local series = {}
  for line in io.lines(path) do
    local function field(name)
      return tonumber(line:match('"' .. name .. '": ([^,}]+)'))
    end
    local cost = field "us"
    series.target = line:match '"target": "([^"]+)"'
    series.unit = cost and "microseconds, measured" or "million vector lane-cycles, counted in the simulator"
    cost = cost or field "valu_per_weight" * 2 * field "keys" * field "head_size" * field "kv_heads" / 1e6
    series[#series + 1] = { keys = field "keys", cost = cost }
  end
  return series
end

---@param format string
---@param ... any
local function write(format, ...)
  io.write(format:format(...), "\n")
end

---@param series table
local function draw(series)
  local most, rise, points = 0, 0, {}
  for i, point in ipairs(series) do
    most = math.max(most, point.cost)
    if i > 1 and series[i - 1].keys == point.keys - 1 then
      rise = math.max(rise, point.cost / series[i - 1].cost - 1)
    end
  end
  local step = most > 50 and 20 or 5
  local function place(keys, cost)
    return LEFT + (keys - FIRST) / (LAST - FIRST) * (RIGHT - LEFT),
      BOTTOM - cost / (math.ceil(most / step) * step) * (BOTTOM - TOP)
  end

  write('<text x="%d" y="18" font-weight="bold">%s: one key more costs at most %.1f%%</text>',
    LEFT, series.target, 100 * rise)
  write('<text x="%d" y="36">%s</text>', LEFT, series.unit)
  for cost = 0, math.ceil(most / step) * step, step do
    local x, y = place(FIRST, cost)
    write('<path d="M%.0f %.0fH%d" stroke="#ddd"/>', x, y, RIGHT)
    write('<text x="%.0f" y="%.0f" text-anchor="end">%d</text>', x - 6, y + 4, cost)
  end
  for keys = FIRST, LAST, 1024 do
    write('<text x="%.0f" y="%d" text-anchor="middle">%d</text>', place(keys, 0), BOTTOM + 16, keys)
  end
  write('<text x="%d" y="%d" text-anchor="middle">keys</text>', (LEFT + RIGHT) // 2, BOTTOM + 33)
  for i, point in ipairs(series) do
    points[i] = ("%.1f,%.1f"):format(place(point.keys, point.cost))
  end
  write('<polyline points="%s" fill="none" stroke="#1f66b3" stroke-width="1.5"/>', table.concat(points, " "))
end

write('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">',
  WIDTH * #arg, HEIGHT)
write '<rect width="100%%" height="100%%" fill="white"/>'
for i, path in ipairs(arg) do
  write('<g transform="translate(%d)">', WIDTH * (i - 1))
  draw(read(path))
  write "</g>"
end
write "</svg>"
