-- Reads the paths of source files, and prints a line "USER USED" wherever one folder uses another beside it.
-- A Lua module belongs to the folder of its own name. Other files that lie beside folders may use them, and be used.
local paths, is_path = {}, {}
for path in io.lines() do
  paths[#paths + 1] = path
  is_path[path] = true
end

local function split(path)
  local parts = {}
  for part in path:gmatch("[^/]+") do
    parts[#parts + 1] = part
  end
  return parts
end

local is_folder = {}
for _, path in ipairs(paths) do
  local parts = split(path)
  for depth = 1, #parts - 1 do
    is_folder[table.concat(parts, "/", 1, depth)] = true
  end
end

local function shared_depth(a, b)
  local depth = 0
  while a[depth + 1] and a[depth + 1] == b[depth + 1] do
    depth = depth + 1
  end
  return depth
end

-- Of the files whose paths end in `name`, the nearest to the user.
local function find(user, name)
  local best, best_depth = is_path[name] and name, -1
  for _, path in ipairs(paths) do
    if path:sub(-#name - 1) == "/" .. name and shared_depth(split(user), split(path)) > best_depth then
      best, best_depth = path, shared_depth(split(user), split(path))
    end
  end
  return best
end

local function report(user, used)
  local from, to = split((user:gsub("%.lua$", ""))), split((used:gsub("%.lua$", "")))
  local depth = shared_depth(from, to) + 1
  if from[depth] and to[depth] then
    local a, b = table.concat(from, "/", 1, depth), table.concat(to, "/", 1, depth)
    if is_folder[a] and is_folder[b] then
      print(a .. " " .. b)
    end
  end
end

for _, path in ipairs(paths) do
  for line in io.lines(path) do
    local module = line:match('require%s*%(?"([%w_.]+)"')
    local name = line:match('^#include "(.-)"') or module and module:gsub("%.", "/") .. ".lua"
    local used = name and find(path, name)
    if used then
      report(path, used)
    end
  end
end
