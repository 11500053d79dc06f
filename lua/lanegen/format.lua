-- A format and its groups: checked once for every lane, then traced for whichever kernel asks.
local check = require "lanegen.check"
local codebook = require "lanegen.codebook"
local core = require "lanegen.core"
local host = require "lanegen.host"
local layout = require "lanegen.layout"
local list = require "lanegen.list"
local value = require "lanegen.value"

local format = {}

---Activations share an int8 scale in windows of this many, so no group may straddle two.
format.window = 32

---Weight `at + i` of the block is `scale * codes[i + 1] + bias`.
---@class lg.Group
---@field at lg.Value
---@field codes lg.Value[]
---@field scale lg.Value
---@field bias? lg.Value
---@field where? string
local Group = {}

---@class lg.Format
---@field name string
---@field ggml_type integer
---@field hrx_format? integer
---@field kv_cache boolean
---@field block_type string
---@field block_weights integer
---@field block_bytes integer
---@field header_bytes integer
---@field alignment integer of every block and row in ggml's layout, up to 16
---@field lanes integer
---@field layout lg.Field[]
---@field header lg.Field[]
---@field codebooks lg.CodebookData[]
---@field lane function
---@field where string
local Format = {}
Format.__index = Format

---@param x any
---@param what string
---@return lg.Value
local function number(x, what)
  x = list.is(x) and #x == 1 and x[1] or x
  check.that(type(x) == "number" or type(x) == "userdata", "%s must be one value, not a %s", what, type(x))
  check.that(core.type(x) == "int" or core.type(x) == "float", "%s must be a number, not a %s", what, core.type(x))
  return core.value(x)
end

---@param spec { at: lg.Operand, codes: any, scale?: lg.Operand, bias?: lg.Operand }
---@return lg.Group
function format.group(spec)
  check.options(spec, "lg.group", { at = true, codes = true, scale = false, bias = false })
  local codes = list.each(number, list.of(spec.codes), "a code")
  check.that(#codes >= 1 and #codes <= format.window, "a group has 1 to %d codes, not %d", format.window, #codes)
  local at = number(spec.at, "'at'")
  check.that(core.type(at) == "int", "'at' must be an int: divide with '//'")
  return setmetatable({
    at = at,
    codes = codes,
    scale = number(spec.scale or 1, "'scale'"):float(),
    bias = spec.bias and number(spec.bias, "'bias'"):float(),
    where = codebook.in_use and host.where(),
  }, Group)
end

---@param index lg.Operand
---@param block integer which of several consecutive blocks
---@return lg.Group[]
function Format:groups(index, block)
  local checked = codebook.in_use ~= nil
  local groups = list.of((self.lane(layout.view(self.layout, { bit = 8 * block * self.block_bytes, checked = checked }),
    core.value(index), layout.view(self.header, { bit = 0, is_header = true, checked = checked }))))
  for _, group in ipairs(groups) do
    check.that(getmetatable(group) == Group, "%s: the lane function must return an lg.group or a list of them",
      self.where)
  end
  return groups
end

---@param self lg.Format
local function check_lanes(self)
  local owners, share = {}, self.block_weights // self.lanes
  for lane = 0, self.lanes - 1 do
    local count = 0
    for _, group in ipairs(self:groups(lane, 0)) do
      local first = value.constant(group.at)
      check.that(first, "%s: 'at' may depend on the lane's index alone, not on data", group.where)
      local last = first + #group.codes - 1
      check.that(first >= 0 and last < self.block_weights, "%s: lane %d gives weights %d to %d of a block of %d",
        group.where, lane, first, last, self.block_weights)
      check.that(first // format.window == last // format.window,
        "%s: weights %d to %d cross a multiple of %d: make them two groups", group.where, first, last, format.window)
      for position = first, last do
        check.that(not owners[position], "%s: lanes %d and %d both give weight %d",
          group.where, owners[position] or 0, lane, position)
        owners[position] = lane
      end
      count = count + #group.codes
    end
    check.that(count == share, "lane %d gives %d weights, but each of %d lanes must give %d", lane, count, self.lanes,
      share)
  end
end

---@param spec table
---@return lg.Format
function format.new(spec)
  check.options(spec, "lg.format", {
    name = true, ggml_type = true, weights = true, bytes = true, layout = true, lanes = true, lane = true,
    hrx_format = false, header = false, kv_cache = false, block_type = false,
  })
  check.that(type(spec.name) == "string" and spec.name:match "^%a[%w_]*$" and #spec.name <= 32,
    "a format's name is a letter and up to 31 more letters, digits and underscores")
  check.that(type(spec.lane) == "function", "'lane' must be a function")
  local self = setmetatable({
    name = spec.name:lower(),
    ggml_type = check.integer(spec.ggml_type, "'ggml_type'", 0, 0x7fffffff),
    hrx_format = spec.hrx_format and check.integer(spec.hrx_format, "'hrx_format'", 0, 0x7fffffff),
    kv_cache = spec.kv_cache == true,
    block_type = tostring(spec.block_type or ("block_%s"):format(spec.name)),
    block_weights = check.integer(spec.weights, "'weights'", 1, 1024),
    lanes = check.integer(spec.lanes, "'lanes'", 1, spec.weights),
    lane = spec.lane,
    codebooks = {},
    where = host.where(),
  }, Format)
  self.layout, self.block_bytes = layout.parse(spec.layout, "the layout")
  self.header, self.header_bytes = layout.parse(spec.header or {}, "the header")
  check.that(self.block_bytes == check.integer(spec.bytes, "'bytes'", 1, 8192),
    "the layout has %d bytes, but 'bytes' says %d", self.block_bytes, spec.bytes)
  self.alignment = value.alignment(self.block_bytes | self.header_bytes | 16)
  check.that(spec.weights & spec.weights - 1 == 0, "a block's weights must be a power of two, not %d", spec.weights)
  check.that(spec.weights % spec.lanes == 0 and spec.weights // spec.lanes <= format.window,
    "%d lanes do not divide %d weights into equal shares of at most %d", spec.lanes, spec.weights, format.window)

  codebook.in_use = self.codebooks
  core.strict(true)
  check_lanes(self)
  core.strict(false)
  codebook.in_use = nil
  return self
end

---@param x any
---@return boolean
function format.is(x)
  return getmetatable(x) == Format
end

return format
