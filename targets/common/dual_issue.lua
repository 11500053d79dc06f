-- Mends the dual-issue pairs that LLVM 22 forms and the hardware may get wrong. Where the order of two sources does not
-- matter, turning them may do. Otherwise the pair becomes two instructions.

---@class lg.Half
---@field name string
---@field result integer
---@field rest string its sources, as text
---@field sources (integer|false)[] the VGPR in each place, if one

local COMMUTES = {}
for name in ("add_f32 mul_f32 fmac_f32 fmaak_f32 min_f32 max_f32 add_nc_u32 and_b32 dot2acc_f32_f16"):gmatch "%S+" do
  COMMUTES[name] = true
end

---@param name string
---@param result integer|string
---@param rest string
---@return lg.Half
local function new_half(name, result, rest)
  local sources = {}
  for operand in rest:gmatch ", (%S*%w)" do
    sources[#sources + 1] = tonumber(operand:match "^v(%d+)") or false
  end
  return { name = name, result = tonumber(result), rest = rest, sources = sources }
end

---@param half lg.Half
---@return lg.Half turned with its first two sources in the other order, if it may have them so
local function turn(half)
  if not (COMMUTES[half.name] and half.sources[1]) then
    return half
  end
  return new_half(half.name, half.result, (half.rest:gsub("^(, v%d+)(, v%d+)", "%2%1")))
end

---@param half lg.Half
---@return string
local function alone(half)
  return ("\tv_%s v%d%s%s"):format(half.name, half.result, half.rest, half.name == "cndmask_b32" and ", vcc_lo" or "")
end

---@param x lg.Half
---@param y lg.Half
---@return string
local function paired(x, y)
  return ("\tv_dual_%s v%d%s :: v_dual_%s v%d%s"):format(x.name, x.result, x.rest, y.name, y.result, y.rest)
end

local dual_issue = {}

---RDNA 4's guide forbids this.
---@param x lg.Half
---@param y lg.Half
---@return boolean
function dual_issue.first_overwrites_source(x, y)
  return y.sources[1] == x.result or y.sources[2] == x.result or y.sources[3] == x.result
end

---RDNA 3 and 3.5 may then read one of the two before an earlier instruction has written it. Later LLVMs know this as
---the VOPD interlock hazard, and avoid the same pairs.
---@param x lg.Half
---@param y lg.Half
---@return boolean
function dual_issue.sources_share_parity(x, y)
  for place = 1, 2 do
    local a, b = x.sources[place], y.sources[place]
    if a and b and a % 2 == b % 2 then
      return true
    end
  end
  return false
end

---@param is_unsafe fun(x: lg.Half, y: lg.Half): boolean
---@return fun(assembly: string): string
function dual_issue.mend_if(is_unsafe)
  return function(assembly)
    return (assembly:gsub("\tv_dual_(%S+) v(%d+)([^:]*) :: v_dual_(%S+) v(%d+)([^\n;]*)", function(...)
      local parts = { ... }
      local x, y = new_half(parts[1], parts[2], parts[3]), new_half(parts[4], parts[5], parts[6])
      if not is_unsafe(x, y) then
        return nil
      elseif not is_unsafe(x, turn(y)) then
        return paired(x, turn(y))
      elseif not is_unsafe(turn(x), y) then
        return paired(turn(x), y)
      elseif dual_issue.first_overwrites_source(x, y) then
        x, y = y, x
      end
      assert(not dual_issue.first_overwrites_source(x, y), "a dual-issue pair swaps two registers")
      return alone(x) .. "\n" .. alone(y)
    end))
  end
end

return dual_issue
