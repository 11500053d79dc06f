-- Knobs' values: from the target's own tuning, then from the user's file, then from the command line.
local check = require "lanegen.check"
local host = require "lanegen.host"

local tuning = {}

local VERSION = 1
local LEVELS = 4 -- target, format, op and knob

---@param entry any
---@param source string
---@param keys string[] that lead to it
---@return any entry with its names in lower case
local function checked(entry, source, keys)
  local place = ("%s: %s"):format(source, #keys > 0 and table.concat(keys, "/") or "the file")
  if #keys == LEVELS then
    check.that(math.type(entry) == "integer", "%s must be a whole number, not %s", place,
      math.type(entry) and entry or "a " .. type(entry))
    return entry
  end
  check.that(type(entry) == "table", "%s must be a table, not a %s", place, type(entry))
  local entries = {}
  for name, inner in pairs(entry) do
    check.that(type(name) == "string", "%s has an entry with no name", place)
    check.that(entries[name:lower()] == nil, "%s has '%s' twice", place, name:lower())
    if #keys > 0 or name ~= "version" then
      table.insert(keys, name)
      entries[name:lower()] = checked(inner, source, keys)
      table.remove(keys)
    end
  end
  return entries
end

---@param contents any
---@param source string
---@return table targets
---@return string source
local function parse(contents, source)
  check.that(type(contents) == "table" and contents.version == VERSION,
    "%s is not a tuning file of version %d", source, VERSION)
  return checked(contents, source, {}), source
end

---@param entries table
---@param overrides table
local function overlay(entries, overrides)
  for name, inner in pairs(overrides) do
    if type(inner) == "table" and entries[name] then
      overlay(entries[name], inner)
    else
      entries[name] = inner
    end
  end
end

---A file may return a second table, whose entries win. `tune` writes one where code computes the first.
---@param path string
---@return table targets
---@return string source
function tuning.read(path)
  local contents, source, overrides = host.run(path, {})
  local entries = parse(contents, source)
  if type(overrides) == "table" then
    overlay(entries, checked(overrides, source, {}))
  end
  return entries, source
end

---@class lg.Setting
---@field value integer
---@field origin string the option, or the file and the place in it

---@param job lg.Job
---@param format string its name
---@param op string
---@return table<string, lg.Setting> settings
---@return string[] tuned the knobs that the user's file sets
function tuning.settings(job, format, op)
  local settings, keys = {}, { job.target:lower(), format, op }
  local function take(knobs, origin)
    for name, value in pairs(knobs) do
      settings[name] = { value = value, origin = origin }
    end
  end
  local function take_file(entries, source)
    for _, key in ipairs(keys) do
      entries = entries[key] or {}
    end
    take(entries, ("%s: %s"):format(source, table.concat(keys, "/")))
    return check.sorted_keys(entries)
  end

  local module = "targets.tuned." .. job.target
  if host.has_module(module) then
    take_file(parse(require(module), module))
  end
  local tuned = job.tuning and take_file(tuning.read(job.tuning)) or {}
  take(job.knobs or {}, "--knob")
  return settings, tuned
end

return tuning
