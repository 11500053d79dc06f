-- What the generator asks of Lua: describe a format or ops, list targets, read a tuning file, plan an op.
local advice = require "lanegen.advice"
local check = require "lanegen.check"
local core = require "lanegen.core"
local format = require "lanegen.format"
local guards = require "lanegen.format.guards"
local host = require "lanegen.host"
local language = require "lanegen.format.language"
local op = require "lanegen.op"
local op_language = require "lanegen.op.language"
local plan = require "lanegen.plan"
local signature = require "lanegen.op.signature"
local tuning = require "lanegen.plan.tuning"

local jobs = {}

guards.protect(_G)

jobs.tuning = tuning.read

---@param path string
---@return lg.Format
local function load_format(path)
  format.set_strict(true)
  local loaded, shown_path = host.run(path, language.environment())
  format.set_strict(false)
  check.that(format.is(loaded), "%s:1: a template must end with 'return lg.format { ... }'", shown_path)
  return loaded
end

---@param path string
---@return lg.Target[]
local function load_targets(path)
  local targets, shown_path = host.run(path, _ENV)
  check.that(type(targets) == "table", "%s: a target file must return a list of targets", shown_path)
  for i, target in ipairs(targets) do
    for key in ("name vendor triple cpu passes wave compute_units"):gmatch "%S+" do
      check.that(type(target) == "table" and target[key], "%s: target %d has no '%s'", shown_path, i, key)
    end
  end
  return targets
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
  local loaded = load_format(path)
  local described = pick(loaded,
    "name ggml_type hrx_format block_weights block_bytes header_bytes kv_cache partner block_type layout codebooks")
  described.interleaved_rows = loaded.rows > 1 and loaded.rows or nil
  described.advice = advice(loaded)
  described.encode = loaded.encode ~= nil
  return described
end

---@param path string
---@return table
function jobs.programs(path)
  local loaded = load_format(path)
  local programs = require("lanegen.format.program").of(loaded)
  local described = pick(loaded, "lanes rows block_weights block_bytes header_bytes")
  described.books, described.lane, described.rotate = programs.books, programs.lane, programs.rotate
  return described
end

---@param path string
---@return table
function jobs.portable(path)
  local portable = require "lanegen.format.portable" -- only now, so that kernels do not depend on it
  return { prelude = portable.prelude, functions = portable.functions(load_format(path)) }
end

---@param path string
---@return table[]
function jobs.targets(path)
  local described = {}
  for i, target in ipairs(load_targets(path)) do
    described[i] = pick(target, "name vendor triple cpu features passes wave compute_units limits")
  end
  return described
end

---@param ... string paths
---@return table
function jobs.ops(...)
  local described = {}
  for i, path in ipairs { ... } do
    local declared = op.load(path, op_language.environment())
    described[i] = { name = declared.name, kind = declared.kind, signature = signature.of(declared) }
  end
  return { head = signature.head(), ops = described }
end

---A kernel awaits its inputs before anything else, unless it says where itself.
---@param kernel table
---@param target lg.Target
---@return userdata
local function trace(kernel, target)
  local await, placed = target.await_inputs, false
  function target.await_inputs()
    placed = true
    await()
  end
  local traced = core.trace(kernel, kernel.body)
  target.await_inputs = await
  return (placed or not target.overlaps) and traced or core.trace(kernel, function()
    await()
    kernel.body()
  end)
end

---@class lg.Job
---@field target_file string
---@field target string
---@field format? string a template's path; none for the op's plain types
---@field second? string likewise, for an op of two formats
---@field op_file string
---@field knobs? table<string, integer>
---@field tuning? string

---@param job lg.Job
---@param name string
---@return string path
local function beside_op(job, name)
  return job.op_file:match "^.*/" .. name
end

---An op that has both uses its kernel template for formats, and its formula for its plain types.
---@param job lg.Job
---@param declared lg.Op
---@return fun(plan: lg.Plan): string?
local function kernel_template(job, declared)
  local name = declared.kernels
  if not name or declared.skeleton and not job.format then
    name = "skeletons." .. declared.skeleton
  elseif name:match "%.lua$" then
    local template, shown_path = host.run(beside_op(job, name), _ENV)
    check.that(type(template) == "function", "%s:1: a kernel template must return a function of the plan", shown_path)
    return template
  end
  return (require("kernels." .. name))
end

---@param job lg.Job
---@return table? planned
---@return string? reason why this op cannot exist for this format
function jobs.plan(job)
  local target
  for _, candidate in ipairs(load_targets(job.target_file)) do
    target = candidate.name == job.target and candidate or target
  end
  local first = job.format and load_format(job.format)
  local second = job.second and (job.second == job.format and first or load_format(job.second))
  local declared = op.load(job.op_file, op_language.environment(target))
  local objection = first and first:objection_to(declared.family) or second and second:objection_to(declared.family)
  if objection then
    return nil, objection
  end
  local settings, tuned = tuning.settings(job, first and first.name or "", declared.name)
  local planned = plan.new(declared, target, first, second, settings)
  function planned.other_op(name)
    return op.load(beside_op(job, name .. ".lua"), op_language.environment(target))
  end
  local refusal = kernel_template(job, declared)(planned)
  -- Raised out here, where no kernel template's line takes the blame.
  check.that(not planned.bad_setting, "%s", planned.bad_setting)
  if refusal then
    return nil, refusal
  end

  for i = #tuned, 1, -1 do
    if planned.retired[tuned[i]] then
      table.remove(tuned, i)
    end
  end

  local objects = {}
  for i, object in ipairs(planned.objects) do
    objects[i] = { name = object.name, choices = object.choices, mend_assembly = target.mend_assembly }
    objects[i].trace = function()
      local kernels = {}
      for j, kernel in ipairs(object.kernels) do
        kernels[j] = trace(kernel, target)
      end
      return kernels
    end
  end
  return { plan = planned.script:text(), objects = objects, knobs = planned.knobs, tuned = tuned }
end

return jobs
