-- Parts the dual-issue pairs that LLVM 22 forms and the hardware may get wrong.

---@class lg.Half
---@field text string as an instruction of its own
---@field result integer
---@field sources (integer|false)[] the VGPR in each place, if one

---@param text string
---@return lg.Half
local function parse(text)
  local name, result, rest = text:match "^v_dual_(%S+) v(%d+)(.*)"
  local sources = {}
  for operand in rest:gmatch ", (%S*%w)" do
    sources[#sources + 1] = tonumber(operand:match "^v(%d+)") or false
  end
  local mask = name == "cndmask_b32" and ", vcc_lo" or ""
  return { text = ("v_%s v%s%s%s"):format(name, result, rest, mask), result = tonumber(result), sources = sources }
end

local dual_issue = {}

---RDNA 4's guide forbids this.
---@param x lg.Half
---@param y lg.Half
---@return boolean
function dual_issue.first_overwrites_source(x, y)
  return y.sources[1] == x.result or y.sources[2] == x.result or y.sources[3] == x.result
end

---RDNA 3 may then read one of the two before an earlier instruction has written it. Later LLVMs avoid such pairs too.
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
function dual_issue.part_if(is_unsafe)
  return function(assembly)
    return (assembly:gsub("\t(v_dual_[^\n]-) :: ([^\n;]*)", function(first, second)
      local x, y = parse(first), parse(second)
      if not is_unsafe(x, y) then
        return nil
      elseif dual_issue.first_overwrites_source(x, y) then
        x, y = y, x
      end
      assert(not dual_issue.first_overwrites_source(x, y), "a dual-issue pair swaps two registers")
      return ("\t%s\n\t%s"):format(x.text, y.text)
    end))
  end
end

return dual_issue
