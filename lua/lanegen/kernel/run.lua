-- A run: the groups that one lane decodes at a time, before lowering. A unit is a block, or where blocks are shorter
-- than a run, as many of them as fill one; it holds `parts` runs.
local core = require "lanegen.core"
local formats = require "lanegen.format"
local k = require "lanegen.kernel"

---@class lg.RawRun
---@field groups lg.Group[]
---@field part lg.Value stands for which of the unit's runs it is; where rows share a unit, theirs follow each other
---@field weights integer
---@field parts integer
---@field unit_bytes integer
---@field header_bytes integer
---@field ragged boolean a row may end inside a run

---@param groups lg.Group[]
---@param group lg.Group
---@param part lg.Value
local function merge_or_add(groups, group, part)
  local variable, constant = core.split_constant(group.at)
  for _, earlier in ipairs(groups) do
    local earlier_variable, start = core.split_constant(earlier.at)
    local joins = k.same(variable, earlier_variable) and constant == start + #earlier.codes
      and k.same(group.scale, earlier.scale) and k.same(group.bias, earlier.bias)
    for index = 0, joins and select(2, k.range(part)) or -1 do
      local first = k.constant(core.substitute({ earlier.at }, { part }, { index })[1])
      joins = joins and first % formats.window + #earlier.codes + #group.codes <= formats.window
    end
    if joins then
      earlier.codes = earlier.codes .. group.codes
      return
    end
  end
  groups[#groups + 1] = group
end

---@param rotation lg.Rotation
---@param groups lg.Group[] of a whole block
---@return lg.Group[] groups of its weights, as floats
local function rotated(rotation, groups)
  local values = {}
  for _, group in ipairs(groups) do
    local scaled = group.codes * group.scale
    table.move(group.bias and scaled + group.bias or scaled, 1, #group.codes, k.constant(group.at) + 1, values)
  end
  local weights = rotation:apply(values)
  return k.map(#weights // formats.window, function(i)
    local first = i * formats.window
    local codes = k.list(table.move(weights, first + 1, first + formats.window, 1, {}))
    return { at = k.value(first), codes = codes, scale = k.value(1):float() }
  end)
end

---@param format lg.Format
---@param options { weights: integer, float_weights?: integer, unrotated?: boolean }
---@return lg.RawRun
return function(format, options)
  local lane_weights, ragged = format.block_weights // format.lanes, format.block_weights < formats.window
  local rotation = not options.unrotated and format.rotation
  local weights = math.max((ragged or rotation) and format.block_weights or lane_weights,
    ragged and (options.float_weights or options.weights) or math.min(options.weights, format.block_weights))
  local blocks = k.ceildiv(weights, format.block_weights)
  local parts, calls = blocks * format.block_weights // weights, weights // lane_weights // blocks
  local part = core.make("input", "int", 1, {}, 0, format.rows * parts - 1)
  local row, part_of_row = part // parts, part % parts

  local groups = {}
  for block = 0, blocks - 1 do
    for call = 0, calls - 1 do
      local found = options.unrotated and format.unrotated_groups
      for i, group in ipairs(found or format:groups(calls * part_of_row + call, block, row)) do
        merge_or_add(groups, {
          at = group.at + block * format.block_weights, codes = group.codes, scale = group.scale, bias = group.bias,
          where = group.where or format.places[i],
        }, part)
      end
    end
  end
  groups = rotation and rotated(rotation, groups) or groups
  return {
    groups = groups, part = part, weights = weights, parts = parts, ragged = ragged,
    unit_bytes = blocks * format.rows * format.block_bytes, header_bytes = format.rows * format.header_bytes,
  }
end
