-- Adds the wait states that LLVM 22 leaves out on CDNA.
--
-- LLVM searches backward from an instruction for one that it must keep its distance from, and enters each block once.
-- Where two paths join, it may thus measure the longer and miss the shorter. This walks forward along every path that
-- crosses a branch. The distances are those of AMD's guides, or the largest of several alike; one wait state is always
-- given by the branch itself.

local LONGEST_NOP, REACH = 16, 20

---@class lg.Registers
---@field file string
---@field first integer
---@field last integer

---@class lg.Instruction
---@field name string
---@field operands (lg.Registers|false)[] false for a constant
---@field is_dpp boolean

local VCC, EXEC = { file = "s", first = 106, last = 107 }, { file = "s", first = 126, last = 127 }

---@param text string
---@return lg.Registers|false
local function parse_registers(text)
  local file, first, last = text:match "%f[%w]([vsa])%[?(%d+):?(%d*)"
  if file then
    return { file = file, first = tonumber(first), last = tonumber(last) or tonumber(first) }
  end
  return text:find "vcc" and VCC or text:find "exec" and EXEC or false
end

---@param text string
---@return lg.Instruction
local function parse(text)
  local name, rest = text:match "^(%S+)(.*)"
  local operands = {}
  for operand in rest:gmatch "[^,]+" do
    operands[#operands + 1] = parse_registers(operand)
  end
  if name:find "^v_div_fmas" then
    operands[#operands + 1] = VCC
  end
  return { name = name, operands = operands, is_dpp = name:find "_dpp$" ~= nil }
end

---Whether one of these operands shares a register with `registers`.
---@param instruction lg.Instruction
---@param registers lg.Registers|false|nil
---@param from? integer
---@param to? integer
---@return boolean
local function names(instruction, registers, from, to)
  for i = from or 1, registers and (to or #instruction.operands) or 0 do
    local other = instruction.operands[i]
    if other and registers and other.file == registers.file and other.first <= registers.last
      and registers.first <= other.last then
      return true
    end
  end
  return false
end

---@param instruction lg.Instruction
---@param ... string patterns for the start of its name
---@return boolean
local function is(instruction, ...)
  for _, start in ipairs { ... } do
    if instruction.name:find("^" .. start) then
      return true
    end
  end
  return false
end

---@param first lg.Instruction
---@param second lg.Instruction
---@param latency integer from an MFMA's last pass to its result
---@return integer
local function after_mfma(first, second, latency)
  local passes = (first.name:find "32x32" and 8 or 4) * (first.name:find "_f32$" and 2 or 1)
  local result, addend = first.operands[1], second.operands[4]
  if not is(second, "v_mfma") then
    local overwrites_addend = is(second, "v_") and names(second, first.operands[4], 1, 1)
    return names(second, result) and passes + latency or overwrites_addend and passes - 1 or 0
  elseif names(second, result, 2, 3) then
    return passes + latency
  end
  local sum_goes_on = second.name == first.name and result and addend and addend.first == result.first
  return names(second, result, 4, 4) and not sum_goes_on and passes + latency - 2 or 0
end

---@param result lg.Registers|false|nil of a vector instruction
---@param second lg.Instruction
---@return integer
local function after_result(result, second)
  if not result or not names(second, result) or is(second, "s_") then
    return 0
  elseif result.file ~= "s" then
    return (second.is_dpp or is(second, "v_mfma", "v_permlane")) and 2 or 0
  elseif not is(second, "v_") then
    return 5
  end
  return is(second, "v_readlane", "v_writelane", "v_div_fmas") and 4 or names(second, result, 2) and 2 or 0
end

---@param first lg.Instruction
---@param second lg.Instruction
---@param latency integer
---@return integer wait_states
local function distance_needed(first, second, latency)
  if is(second, "s_setpc") then -- a far branch, which the walk does not follow
    return REACH
  elseif is(first, "v_mfma") then
    return after_mfma(first, second, latency)
  elseif is(first, "v_dot") then
    local result = first.operands[1]
    return (second.name == first.name and names(second, result, 2, 3) or second.name ~= first.name
      and names(second, result)) and 3 or 0
  elseif is(first, "v_cmpx") then
    return is(second, "v_") and 5 or 0
  elseif is(first, "v_") then
    local has_two_results = is(first, "v_%a+_co_", "v_div_scale", "v_mad_[iu]64", "v_swap", "v_permlane%d+_swap")
    local carry = has_two_results and first.operands[2]
    return math.max(after_result(first.operands[1], second), after_result(carry, second))
  end
  local is_wide_store = is(first, "%a+_store_dwordx[34]", "%a+_atomic_cmpswap_x2")
  return is_wide_store and is(second, "v_") and names(first, second.operands[1], 2) and 2 or 0
end

---@param lines string[]
---@return { text: string, line: integer, parsed: lg.Instruction?, padding: integer }[] code
---@return table<string, integer> labels places in the code
local function read_code(lines)
  local code, labels = {}, {}
  for number, line in ipairs(lines) do
    local text, label = line:match "^\t(%l[^;]*)", line:match "^(%.L%S+):"
    if text then
      code[#code + 1] = { text = text, line = number, padding = 0 }
    elseif label then
      labels[label] = #code + 1
    end
  end
  return code, labels
end

---@param latency integer
---@return fun(assembly: string): string
return function(latency)
  return function(assembly)
    local lines = {}
    for line in assembly:gmatch "[^\n]*" do
      lines[#lines + 1] = line
    end
    local code, labels = read_code(lines)
    local function at(place)
      code[place].parsed = code[place].parsed or parse(code[place].text)
      return code[place].parsed
    end

    local function walk(first, place, distance, reach, has_branched)
      while code[place] and distance + code[place].padding < reach do
        local step, second = code[place], at(place)
        if has_branched then
          step.padding = math.max(step.padding, distance_needed(first, second, latency) - distance)
        end
        distance = distance + step.padding + 1 + tonumber(step.text:match "^s_nop (%d+)" or 0)
        local target = labels[step.text:match "^s_c?branch%S* (%S+)"]
        if target then
          has_branched = true
          walk(first, target, distance, reach, true)
        end
        if is(second, "s_branch", "s_endpgm", "s_setpc") then
          return
        end
        place = place + 1
      end
    end

    local to_branch = math.huge
    for place = #code, 1, -1 do
      local text = code[place].text
      local reach = text:find "^v_mfma" and REACH or text:find "^s_" and 0 or 5
      if to_branch < reach then
        walk(at(place), place + 1, 0, reach, false)
      end
      to_branch = text:find "^s_c?branch" and 1 or to_branch + 1
    end

    for _, step in ipairs(code) do
      for left = step.padding, 1, -LONGEST_NOP do
        lines[step.line] = ("\ts_nop %d\n%s"):format(math.min(left, LONGEST_NOP) - 1, lines[step.line])
      end
    end
    return table.concat(lines, "\n")
  end
end
