-- Prints a table of whole models' tokens a second and draws its plot, from what measure-models.sh measured:
--   lua5.4 tools/report-models.lua times.json models.svg
local TESTS = { "tg128", "tg128 at 8192", "pp8", "pp512", "pp512 at 8192" }

---@class Speeds tokens a second, by test
---@field name string
---@field ours table<string, number>
---@field peer table<string, number> the best of its settings

---@param list string numbers, with commas between
---@return number
local function median(list)
  local samples = {}
  for text in list:gmatch "[^,%s]+" do
    samples[#samples + 1] = tonumber(text)
  end
  table.sort(samples)
  return (samples[(#samples + 1) // 2] + samples[#samples // 2 + 1]) / 2
end

---@type Speeds[], table<string, Speeds>, string
local models, by_file, peer_name = {}, {}, "llama.cpp"
for line in io.lines(arg[1]) do
  ---@param key string
  ---@return string
  local function field(key)
    return assert(line:match('"' .. key .. '": "(.-)",') or line:match('"' .. key .. '": (%d+)'), key)
  end
  local file = field "model_filename"
  if not by_file[file] then
    by_file[file] = { name = (file:match "[^/]*$":gsub("%.gguf$", "")), ours = {}, peer = {} }
    models[#models + 1] = by_file[file]
  end
  local test = field "n_gen" ~= "0" and "tg" .. field "n_gen" or "pp" .. field "n_prompt"
  test = field "n_depth" ~= "0" and test .. " at " .. field "n_depth" or test
  local speeds = by_file[file].ours
  if not field "devices":match "^LANEGEN" then
    speeds, peer_name = by_file[file].peer, "llama.cpp's " .. field "devices":match "^%a+" .. " backend"
  end
  speeds[test] = math.max(speeds[test] or 0, median(line:match '"samples_ts": %[(.-)%]'))
end

---@param model Speeds
---@param test string
---@return number
local function speedup(model, test)
  assert(model.ours[test] and model.peer[test], ("%s of %s was not measured on both backends"):format(test, model.name))
  return model.ours[test] / model.peer[test]
end

---@param number number
---@return string
local function with_commas(number)
  return (("%.0f"):format(number):reverse():gsub("%d%d%d", "%0,"):gsub(",$", ""):reverse())
end

---@param label string
---@param cell fun(test: string): string
local function print_row(label, cell)
  local cells = {}
  for i, test in ipairs(TESTS) do
    cells[i] = cell(test)
  end
  print(("| %s | %s |"):format(label, table.concat(cells, " | ")))
end

print_row("Model", tostring)
print("|---|" .. ("--:|"):rep(#TESTS))
for _, model in ipairs(models) do
  print_row(model.name:gsub("|", "\\|"), function(test)
    local ratio = speedup(model, test)
    return ("%s / %s = **%.2f**"):format(with_commas(model.ours[test]), with_commas(model.peer[test]), ratio)
  end)
end
print_row("Geometric mean", function(test)
  local sum = 0
  for _, model in ipairs(models) do
    sum = sum + math.log(speedup(model, test))
  end
  return ("**%.2f**"):format(math.exp(sum / #models))
end)

local PANEL, LEFT, TOP, LINE, WIDEST = 170, 160, 44, 18, 125 -- pixels
local most = 1
for _, model in ipairs(models) do
  for _, test in ipairs(TESTS) do
    most = math.max(most, speedup(model, test))
  end
end
local bottom, svg = TOP + LINE * #models, assert(io.open(arg[2], "w"))

---@param format string
---@param ... any
local function draw(format, ...)
  svg:write(format:format(...), "\n")
end

draw('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="11">',
  LEFT + #TESTS * PANEL, bottom + 10)
draw '<rect width="100%%" height="100%%" fill="white"/>'
draw('<text x="%d" y="14" font-weight="bold">Times the tokens a second of %s; the line marks level</text>',
  LEFT, peer_name)
for i, model in ipairs(models) do
  local name = model.name:gsub("[&<]", { ["&"] = "&amp;", ["<"] = "&lt;" })
  draw('<text x="%d" y="%d" text-anchor="end">%s</text>', LEFT - 6, TOP + (i - 1) * LINE + 11, name)
end
for panel, test in ipairs(TESTS) do
  local left = LEFT + (panel - 1) * PANEL
  draw('<text x="%d" y="%d">%s</text>', left, TOP - 8, test)
  for i, model in ipairs(models) do
    local y, ratio = TOP + (i - 1) * LINE, speedup(model, test)
    local width = ratio / most * WIDEST
    draw('<rect x="%d" y="%d" width="%.0f" height="%d" fill="#1f66b3"/>', left, y, width, LINE - 4)
    draw('<text x="%.0f" y="%d">%.2f</text>', left + math.max(width, WIDEST / most) + 4, y + 11, ratio)
  end
  draw('<path d="M%.0f %dV%d" stroke="#e08a00"/>', left + WIDEST / most, TOP - 4, bottom)
end
draw "</svg>"
svg:close()
