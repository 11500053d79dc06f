-- Hopper's warpgroup products on tiles in workgroup memory, several of which may run while the threads go on.
--
-- PTX forbids touching a running product's registers, and a compiler may copy an ordinary variable at any time. So
-- these registers have names of their own, which LLVM never sees. Only `get` and `set` touch them, and those stay where
-- the kernel puts them: after the `wait` that retires the product.
local k = require "lanegen.kernel"
local mbarrier = require "targets.common.mbarrier"

local assembly = mbarrier.assembly
local DEPTH = 16 -- of one instruction
local PANEL, LINE_BYTES, BAND = 64, 128, 8 -- a tile is panels of 64 values a line; the swizzle repeats every 8 lines
local SWIZZLE_128 = 1 << 62

---@param first integer
---@param count integer
---@param pattern string each `#` stands for the number
---@param separator string
---@return string
local function numbered(first, count, pattern, separator)
  return table.concat(k.map(count, function(i)
    return (pattern:gsub("#", tostring(first + i)))
  end), separator)
end

---@param tile lg.Value
---@param offset integer bytes into it
---@param panel_bytes integer
---@return lg.Value descriptor
local function describe(tile, offset, panel_bytes)
  local fixed = k.value(SWIZZLE_128 | BAND * LINE_BYTES >> 4 << 32, "long")
  return k.long((k.int(tile) >> 4) + (offset >> 4 | panel_bytes >> 4 << 16)) | fixed
end

---Named registers that hold a lane's part of two rows, `run` of one and then `run` of the other.
---@class lg.TileRegisters
---@field name string
---@field count integer
---@field run integer
---@field is_float boolean
---@field columns integer
local Registers = {}
Registers.__index = Registers

---@param registers lg.TileRegisters
---@return lg.TileRegisters
local function declare(registers)
  assembly((".reg .%s %s<%d>;"):format(registers.is_float and "f32" or "b32", registers.name, registers.count),
    "void()", "")()
  return setmetatable(registers, Registers)
end

---@param rows lg.List[]
function Registers:set(rows)
  local values = k.map(self.count, function(i)
    return rows[i // self.run % 2 + 1][i // (2 * self.run) * self.run + i % self.run + 1]
  end)
  assembly(numbered(0, self.count, ("mov.b32 %s#, $#;"):format(self.name), " "),
    ("void(%s)"):format((self.is_float and "f32" or "i32"):rep(self.count, ",")),
    (self.is_float and "f" or "r"):rep(self.count, ","))(table.unpack(values))
end

---@return lg.List[] rows
function Registers:get()
  local values, rows = k.elements(assembly(numbered(0, self.count, ("mov.b32 $#, %s#;"):format(self.name), " "),
    ("s%df32()"):format(self.count), ("=f"):rep(self.count, ","))()), {}
  for r = 0, 1 do
    rows[r + 1] = k.map(self.count // 2, function(i)
      return values[(i // self.run * 2 + r) * self.run + i % self.run + 1]
    end)
  end
  return rows
end

---@param kind string
---@param operands string
---@param descriptors lg.Value[]
function Registers:issue(kind, operands, descriptors)
  assembly(("wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s {%s}, %s;")
    :format(self.columns, kind, kind, numbered(0, self.count, self.name .. "#", ","), operands),
    ("void(%s)"):format(("i64"):rep(#descriptors, ",")), ("l"):rep(#descriptors, ","))(table.unpack(descriptors))
end

local commit = assembly("wgmma.commit_group.sync.aligned;", "void()", "")

---@param first integer a column
---@return string operand the registers of one instruction's depth from there
function Registers:from(first)
  return ("{%s}"):format(numbered(first // 4, 4, self.name .. "#", ","))
end

---@param a lg.TileRegisters|lg.TileInMemory
---@param b lg.Value
---@param depth integer
function Registers:start_product(a, b, depth)
  for first = 0, depth - 1, DEPTH do
    local adds = first > 0 and 1 or 0
    local function part(tile, lines)
      return describe(tile, first // PANEL * lines * LINE_BYTES + first % PANEL * 2, 16)
    end
    if a.tile then
      self:issue("f16", ("$0, $1, %d, 1, 1, 0, 0"):format(adds), { part(a.tile, a.lines), part(b, self.columns) })
    else
      self:issue("f16", ("%s, $0, %d, 1, 1, 0"):format(a:from(first), adds), { part(b, self.columns) })
    end
  end
  commit()
end

---@param kind "f16"|"bf16"
---@param a lg.TileRegisters
---@param b lg.Value
function Registers:start_adding(kind, a, b)
  for first = 0, a.columns - 1, DEPTH do
    self:issue(kind, a:from(first) .. ", $0, 1, 1, 1, 1", { describe(b, first * LINE_BYTES, a.columns * LINE_BYTES) })
  end
  commit()
end

---@type lg.TileMatrix
return {
  waves = 4, rows = 64, alignment = BAND * LINE_BYTES, partners = { 1, 2 },
  chunk_offset = function(line, chunk, lines)
    return chunk // 8 * (lines * LINE_BYTES) + line * LINE_BYTES + (chunk % 8 ~ line % BAND) * 16
  end,
  rows_of = function(thread)
    return k.list { 0, 8 } + (thread % 128 // 32 * 16 + thread % 32 // 4)
  end,
  columns_of = function(lane, columns)
    return lane % 4 * 2, k.map(columns // 4, function(i)
      return i // 2 * 8 + i % 2
    end)
  end,
  sums = function(name, columns)
    return declare { name = name, columns = columns, count = columns // 2, run = 2, is_float = true }
  end,
  operand = function(name, columns)
    return declare { name = name, columns = columns, count = columns // 4, run = 1, is_float = false }
  end,
  publish = mbarrier.order_before_copies,
  take_registers = assembly("setmaxnreg.inc.sync.aligned.u32 $0;", "void(i32)", "n"),
  leave_registers = assembly("setmaxnreg.dec.sync.aligned.u32 $0;", "void(i32)", "n"),
  begin = assembly("wgmma.fence.sync.aligned;", "void()", ""),
  wait = assembly("wgmma.wait_group.sync.aligned $0;", "void(i32)", "n"),
}
