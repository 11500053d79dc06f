-- A format and its groups: checked once for every lane, then traced for whichever kernel asks.
local check = require "lanegen.check"
local codebook = require "lanegen.format.codebook"
local core = require "lanegen.core"
local guards = require "lanegen.format.guards"
local host = require "lanegen.host"
local layout = require "lanegen.format.layout"
local list = require "lanegen.format.list"
local new_rotation = require "lanegen.format.rotation"
local surface = require "lanegen.format.surface"
local unrotate = require "lanegen.format.unrotate"
local value = require "lanegen.format.value"

local format = {}

---Activations share an int8 scale in windows of this many, so no group may straddle two.
format.window = 32

---Weight `at + i` of the block is `scale * codes[i + 1] + bias`.
---@class lg.Group
---@field at lg.Value
---@field codes lg.List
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
---@field partner? string
---@field block_weights integer
---@field rows integer that share each block and header
---@field block_bytes integer one row's share
---@field header_bytes integer likewise
---@field alignment integer of every block and row in ggml's layout, up to 16
---@field lanes integer
---@field layout lg.Field[]
---@field header lg.Field[]
---@field codebooks lg.CodebookData[]
---@field lane function
---@field rotation? lg.Rotation as the template states it
---@field product_rotation? lg.Rotation that, or one that was found in the lane function
---@field unrotated_groups? lg.Group[] the block's values before the one that was found
---@field places string[] where the template makes each of a lane's groups
---@field encode? fun(weights: lg.List): table<string, any>
---@field where string
local Format = {}
Format.__index = Format

---@param x any
---@param what string
---@return lg.Value
local function number(x, what)
  x = list.is(x) and #x == 1 and x[1] or x
  check.that(type(x) == "number" or type(x) == "userdata", "%s must be one value, not %s", what,
    list.is(x) and ("a list of %d"):format(#x) or type(x) == "table" and "a whole array or table" or "a " .. type(x))
  check.that(core.type(x) == "int" or core.type(x) == "float", "%s must be a number, not a %s", what, core.type(x))
  return core.value(x)
end

---@param spec { at: lg.Operand, codes: any, scale: lg.Operand, bias?: lg.Operand }
---@return lg.Group
function format.group(spec)
  guards.check_keys()
  check.options(spec, "lg.group", surface.group)
  local codes = list.each(number, list.of(spec.codes), "a code")
  check.that(#codes >= 1 and #codes <= format.window, "a group has 1 to %d codes, not %d", format.window, #codes)
  local at = number(spec.at, "'at'")
  check.that(core.type(at) == "int", "'at' must be an int: divide with '//'")
  return setmetatable({
    at = at,
    codes = codes,
    scale = number(spec.scale, "'scale'"):float(),
    bias = spec.bias and number(spec.bias, "'bias'"):float() or nil,
    where = check.strict and host.where(),
  }, Group)
end

---@param index lg.Operand
---@param block integer which of several consecutive blocks
---@param row? lg.Operand which of the block's rows
---@return lg.Group[]
function Format:groups(index, block, row)
  local fields = layout.view(self.layout, { bit = 8 * block * self.rows * self.block_bytes })
  local header = layout.view(self.header, { bit = 0, is_header = true })
  local groups = self.lane(fields, core.value(index), header, core.value(row or 0))
  guards.check_keys()
  groups = list.of(groups or false)
  for _, group in ipairs(groups) do
    check.that(getmetatable(group) == Group,
      "%s: the lane function must return an lg.group or a list of them", self.where)
  end
  return groups
end

---@param weights lg.List a block's
---@return lg.List bytes of the block that holds them
function Format:encoded(weights)
  local fields = self.encode(weights)
  guards.check_keys()
  return layout.bytes(self.layout, fields, self.where)
end

---@param family? string of an op
---@return string? reason why its kernels cannot read this format
function Format:objection_to(family)
  if self.rows > 1 and family ~= "product" and family ~= "rows" then
    return "the format's blocks interleave several rows"
  elseif self.rotation and family == "attention" and self.block_weights > format.window then
    return ("the format rotates blocks of over %d values"):format(format.window)
  end
end

---@param on boolean
function format.set_strict(on)
  check.strict = on
  core.strict(on)
end

---@param groups lg.Group[]
---@return string text that is the same only for the very same values
local function fingerprint(groups)
  local ids = {}
  for _, group in ipairs(groups) do
    for _, x in ipairs(group.codes .. group.at .. group.scale .. (group.bias or false)) do
      ids[#ids + 1] = select(3, core.inspect(x))
    end
  end
  return table.concat(ids, " ")
end

---Kernels call the lane function in their own order and number, so it must keep nothing between calls.
---@param self lg.Format
---@return lg.Group[][] groups of each lane
local function trace_lanes(self)
  local lanes = {}
  for lane = 0, self.lanes - 1 do
    lanes[lane] = self:groups(lane, 0)
  end
  for _, lane in ipairs { 0, self.lanes - 1 } do
    check.that(fingerprint(self:groups(lane, 0)) == fingerprint(lanes[lane]),
      "lane %d gives another result when it is called again: a lane function may keep no state, and make no codebook",
      lane)
  end
  return lanes
end

---@param self lg.Format
local function check_lanes(self)
  local owners, share, lanes = {}, self.block_weights // self.lanes, trace_lanes(self)
  for lane = 0, self.lanes - 1 do
    local count = 0
    for i, group in ipairs(lanes[lane]) do
      self.places[i] = group.where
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
    check.that(count == share,
      "lane %d gives %d weights, but each of %d lanes must give %d", lane, count, self.lanes, share)
  end
end

---Every row takes its activations in one order, so only the bytes that a lane reads may depend on the row.
---@param self lg.Format
local function check_rows(self)
  for lane = 0, self.rows > 1 and self.lanes - 1 or -1 do
    local first = self:groups(lane, 0)
    for row = 1, self.rows - 1 do
      for i, group in ipairs(self:groups(lane, 0, row)) do
        check.that(value.constant(group.at) == value.constant(first[i].at),
          "%s: 'at' may not depend on which of the block's rows it is", group.where)
      end
    end
  end
end

---@param self lg.Format
---@param spec table
local function read_layouts(self, spec)
  local bytes, header_bytes
  self.layout, bytes = layout.parse(spec.layout, "the layout")
  self.header, header_bytes = layout.parse(spec.header or {}, "the header")
  check.that(header_bytes <= 256, "a header has at most 256 bytes, not %d", header_bytes)
  check.that(bytes == check.integer(spec.bytes, "'bytes'", 1, 8192),
    "the layout has %d bytes, but 'bytes' says %d", bytes, spec.bytes)
  self.rows = check.integer(spec.rows or 1, "'rows'", 1, 16)
  check.that(self.rows & self.rows - 1 == 0 and (bytes | header_bytes) % self.rows == 0,
    "'rows' must be a power of two that divides the bytes of the block and of the header, not %d", self.rows)
  check.that(self.rows == 1 or self.block_weights >= format.window and not spec.encode and not spec.rotate,
    "a block of several rows needs at least %d weights of each, and takes neither 'encode' nor 'rotate'", format.window)
  self.block_bytes, self.header_bytes = bytes // self.rows, header_bytes // self.rows
  self.alignment = value.alignment(bytes | header_bytes | 16)
end

---@param spec table
---@return lg.Format
function format.new(spec)
  check.options(spec, "lg.format", surface.format)
  check.that(type(spec.name) == "string" and spec.name:match "^%a[%w_]*$" and #spec.name <= 32,
    "a format's name is a letter and up to 31 more letters, digits and underscores")
  check.that(type(spec.lane) == "function", "'lane' must be a function")
  check.that(spec.kv_cache == nil or type(spec.kv_cache) == "boolean", "'kv_cache' must be true or false")
  check.that(spec.partner == nil or type(spec.partner) == "string", "'partner' must be a format's name")
  local self = setmetatable({
    name = spec.name:lower(),
    ggml_type = check.integer(spec.ggml_type, "'ggml_type'", 0, 0x7fffffff),
    hrx_format = spec.hrx_format and check.integer(spec.hrx_format, "'hrx_format'", 0, 0x7fffffff),
    kv_cache = spec.kv_cache == true,
    partner = spec.partner and spec.partner:lower(),
    block_type = tostring(spec.block_type or ("block_%s"):format(spec.name)),
    block_weights = check.integer(spec.weights, "'weights'", 1, 1024),
    lanes = check.integer(spec.lanes, "'lanes'", 1, spec.weights),
    lane = spec.lane,
    encode = spec.encode,
    codebooks = {},
    places = {},
    where = host.where(),
  }, Format)
  read_layouts(self, spec)
  check.that(spec.weights & spec.weights - 1 == 0, "a block's weights must be a power of two, not %d", spec.weights)
  check.that(spec.weights % spec.lanes == 0 and spec.weights // spec.lanes <= format.window,
    "%d lanes do not divide %d weights into equal shares of at most %d", spec.lanes, spec.weights, format.window)

  codebook.in_use = self.codebooks
  check_lanes(self)
  check_rows(self)
  codebook.in_use = {}
  self.rotation = spec.rotate ~= nil and new_rotation(spec.rotate, self.block_weights) or nil
  self.product_rotation = self.rotation
  if not self.rotation and self.lanes == 1 and self.rows == 1 and self.block_weights == format.window then
    self.product_rotation, self.unrotated_groups = unrotate(self:groups(0, 0))
  end
  if spec.encode ~= nil then
    check.that(type(spec.encode) == "function", "'encode' must be a function")
    check.that(self.header_bytes == 0, "'encode' writes single blocks, so a format with a header cannot have one")
    self:encoded(list.map(self.block_weights, function()
      return core.make("input", "float", 1, {})
    end))
  end
  return self
end

---@param x any
---@return boolean
function format.is(x)
  return getmetatable(x) == Format
end

return format
