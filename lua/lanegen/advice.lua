-- Tells a template's author which path each group's codes take to a product, and how to reach a faster one.
local core = require "lanegen.core"
local formats = require "lanegen.format"
local new_run = require "lanegen.kernel.run"

---@class lg.Path
---@field name "fields"|"registers"|"table"|"grid"|"floats"
---@field obstacle? string a key of OBSTACLES
---@field has_lookups boolean
---@field is_computed boolean
---@field rounding number
---@field entries? integer
---@field weights_a_load? integer

---@class lg.Advice
---@field where string the file's name and the line
---@field codes integer
---@field path string
---@field cause? string
---@field remedy? string
---@field is_slow boolean
---@field has_lookups boolean

-- What kept the codes from a faster path, and what to write instead.
local OBSTACLES = {
  many_bits = { "each code depends on more than 12 bits of the block",
    "move what the whole group shares into 'scale' or 'bias', and state a transform of the block as 'rotate'" },
  many_variants = { "more than two bits that the whole group shares change what its codes mean",
    "add them to the looked-up value, or move them into 'scale', and keep them out of the index" },
  unlike = { "its codes are not all the same function of their bits",
    "give each codebook or formula a group of its own, and keep an entry's values in one group" },
  odd_count = { "a table yields four codes at a time, in entries of 1, 2, 4, 8 or 16",
    "give the group a multiple of 4 codes, and the codebook one of those widths" },
  not_bytes = { "no one step makes its values bytes, closely enough",
    "write the codes as whole numbers that span at most 256, and move their step into 'scale'" },
  lone_signs = { "signs of their own go only with positive entries of 4 or 8 values, or with up to 128 single levels",
    "put the signs into the codebook and its index" },
  neighbour = { "another of the lane's groups is floats, and a lane is all floats or all bytes", "mend that group" },
  short_blocks = { "the blocks have under 32 weights", "describe several of them as one block of 32" },
}

---@param path lg.Path
---@return string
local function describe(path)
  if path.name == "floats" then
    return path.has_lookups and "floats, with a load for each weight" or "floats"
  elseif path.has_lookups then
    return "a load for each weight"
  elseif path.name == "fields" then
    return path.is_computed and "bytes, computed one at a time" or "bit fields, four to a word"
  end
  local text = path.name == "grid" and "whole entries of a table, a load for each"
    or path.name == "registers" and ("%d levels in registers"):format(path.entries)
    or ("a table of %d entries, a load for every %d"):format(path.entries, path.weights_a_load)
  return path.rounding > 0 and ("%s; rounded to bytes, which adds an NMSE of %.1g"):format(text, path.rounding) or text
end

---@param format lg.Format
---@return lg.Advice[] advice one for each line of the template that makes groups
return function(format)
  local run, advice, seen = new_run(format, { weights = formats.window, unrotated = true }), {}, {}
  local paths = core.paths {
    groups = run.groups, part = run.part, takes_floats = run.ragged,
    block_bytes = run.unit_bytes, header_bytes = run.header_bytes, block_alignment = format.alignment,
  }
  for i, path in ipairs(paths) do
    local group, is_plain_floats = run.groups[i], format.block_weights == 1
    local is_slow = not is_plain_floats and (path.name == "floats" or path.has_lookups)
    local obstacle = (is_slow or path.is_computed) and OBSTACLES[path.obstacle] or {}
    local item = {
      where = (group.where or format.where):match "[^/]*$", codes = #group.codes,
      path = describe(path) .. (format.product_rotation and "; the activations take the block's rotation" or ""),
      is_slow = is_slow, has_lookups = path.has_lookups, cause = obstacle[1], remedy = obstacle[2],
    }
    local key = item.where .. item.path .. tostring(item.cause)
    advice[#advice + 1], seen[key] = not seen[key] and item or nil, true
  end
  return advice
end
