-- What the generator asks of Lua: describe a format, list targets, plan an op.
local check = require "lanegen.check"
local core = require "lanegen.core"
local format = require "lanegen.format"
local host = require "lanegen.host"
local language = require "lanegen.language"
local plan = require "lanegen.plan"

local jobs = { ops = { "get_rows", "mul_mat", "mul_mat_id", "mul_mat_swiglu", "flash_attn_ext" } }

local takes_second = { mul_mat_swiglu = true, flash_attn_ext = true }

---@param path string
---@return lg.Format
local function load_format(path)
  format.set_strict(true)
  local loaded = host.run(path, language.environment())
  format.set_strict(false)
  check.that(format.is(loaded), "%s:1: a template must end with 'return lg.format { ... }'", path)
  return loaded
end

---@param source table
---@param names string
---@return table
local function pick(source, names)
  local picked = {}
  for name in names:gmatch "%S+" do
    picked[name] = source[name]
  end
  return picked
end

---@param path string
---@return table
function jobs.format(path)
  return pick(load_format(path),
    "name ggml_type hrx_format block_weights block_bytes header_bytes kv_cache block_type layout codebooks")
end

---@param path string
---@return table[]
function jobs.targets(path)
  local described = {}
  for i, target in ipairs(host.run(path, _ENV)) do
    described[i] = pick(target, "name vendor triple cpu features passes wave compute_units limits")
  end
  return described
end

---@class lg.Job
---@field target_file string
---@field target string
---@field format string a template's path
---@field second? string
---@field op string
---@field knobs? table<string, integer>
---@field tuning? string

---One level of a tuning file, with its names in lower case.
---@param level any
---@param source string
---@param place string
---@return table<string, any>
local function tuning_entries(level, source, place)
  check.that(level == nil or type(level) == "table", "%s:1: %s must be a table, not a %s", source, place, type(level))
  local entries = {}
  for name, entry in pairs(level or {}) do
    check.that(type(name) == "string", "%s:1: %s has an entry with no name", source, place)
    check.that(entries[name:lower()] == nil, "%s:1: %s has '%s' twice", source, place, name:lower())
    entries[name:lower()] = entry
  end
  return entries
end

---Knobs from the target's own tuning, then from the user's file, then from the command line.
---@param job lg.Job
---@param target lg.Target
---@param name string the format's
---@return table<string, integer> settings
---@return string[] tuned the knobs that the user's file sets
local function settings_for(job, target, name)
  local settings, users = {}, {}
  local function take(tuning, source)
    check.that(type(tuning) == "table" and tuning.version == 1, "%s:1: not a tuning file of version 1", source)
    local targets = tuning_entries(tuning, source, "the file")
    local formats = tuning_entries(targets[target.name:lower()], source, target.name)
    local place = target.name .. "." .. name
    local ops = tuning_entries(formats[name:lower()], source, place)
    local known_ops = {}
    for _, op in ipairs(jobs.ops) do
      known_ops[op] = false
    end
    check.options(ops, source .. ":1: " .. place, known_ops)
    local knobs = tuning_entries(ops[job.op], source, place .. "." .. job.op)
    for knob, setting in pairs(knobs) do
      settings[knob] = setting
    end
    return knobs
  end
  local module = "targets.tuned." .. target.name
  local exists, tuned = pcall(require, module)
  if exists then
    take(tuned, module)
  elseif not tostring(tuned):find("there is no module", 1, true) then
    error(tuned, 0)
  end
  if job.tuning then
    users = take(host.run(job.tuning, {}), job.tuning)
  end
  for knob, setting in pairs(job.knobs or {}) do
    settings[knob] = setting
  end
  return settings, check.sorted_keys(users)
end

---@param job lg.Job
---@return table? planned
---@return string? reason why this op cannot exist for this format
function jobs.plan(job)
  local target
  for _, candidate in ipairs(host.run(job.target_file, _ENV)) do
    target = candidate.name == job.target and candidate or target
  end
  local first = load_format(job.format)
  local second = takes_second[job.op] and (job.second and job.second ~= job.format and load_format(job.second) or first)
  local settings, tuned = settings_for(job, target, first.name)
  local planned = plan.new(job.op, target, first, second or nil, settings)
  local refusal = require("kernels." .. job.op)(planned)
  if refusal then
    return nil, refusal
  end

  local objects = {}
  for i, object in ipairs(planned.objects) do
    objects[i] = { name = object.name }
    objects[i].trace = function()
      local kernels = {}
      for j, kernel in ipairs(object.kernels) do
        kernels[j] = core.trace(kernel, kernel.body)
      end
      return kernels
    end
  end
  local text = table.concat(planned.script.lines, "\n") .. "\n"
  return { plan = text, objects = objects, knobs = planned.knobs, tuned = tuned }
end

return jobs
