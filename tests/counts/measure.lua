-- Runs lanegen, and gathers the simulator's counts and the compiler's report on each kernel.
local measure = {}

local function quoted(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

local function run(command)
  local pipe = assert(io.popen(command))
  local output = pipe:read "a"
  if not pipe:close() then
    error(("%s failed:\n%s"):format(command, output), 0)
  end
  return output
end

local function lanegen(arguments)
  return run(quoted(os.getenv "LANEGEN" or "build/bin/lanegen") .. " " .. arguments)
end

-- The members of a JSON object that holds only numbers and plain strings.
local function members(object)
  local found = {}
  for name, text in object:gmatch '"([%w_]+)": "?([^",}\n]+)' do
    found[name] = tonumber(text) or text
  end
  return found
end

-- Adds a cell, one line of `lanegen bench`, for each format and token count.
function measure.cells(cells, target, formats, suite, arguments)
  local command = ("bench --device sim --json --target %s --format %s %s"):format(target, formats, arguments)
  for line in lanegen(command):gmatch "[^\n]+" do
    local cell = members(line)
    cell.suite = suite
    cells[#cells + 1] = cell
  end
end

-- Adds every kernel of a build, as the manifest describes it.
function measure.kernels(kernels, target, arguments)
  local folder = run("mktemp -d"):sub(1, -2)
  local _ <close> = setmetatable({}, { __close = function()
    run("rm -rf " .. quoted(folder))
  end })
  lanegen(("build --quiet --target %s %s -o %s"):format(target, arguments, quoted(folder .. "/kernels")))
  local manifest <close> = assert(io.open(folder .. "/kernels/manifest.json"))
  local before = #kernels
  for name, object in manifest:read("a"):gmatch '"([%w_]+)": ({[^{}]-"vgprs"[^{}]-})' do
    local kernel = members(object)
    kernel.name, kernel.target = name, target
    kernels[#kernels + 1] = kernel
  end
  assert(#kernels > before, "the manifest describes no kernel")
end

return measure
