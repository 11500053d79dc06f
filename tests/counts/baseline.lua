-- The baseline's text: a line for each target, format and suite, with `tokens=count` for each of its cells.
local baseline = {}

local GROWTH = 1.05
local HEADING = [[
# Vector instructions a weight, by token count; version 1. counts.lua defines the suites, and rewrites this file:
#   lua5.4 tests/counts/counts.lua refresh
]]

local function label(target, format, suite)
  return ("%-8s %-9s %-14s"):format(target, format, suite)
end

function baseline.text(cells)
  local entries, lines = {}, {}
  for _, cell in ipairs(cells) do
    local key = label(cell.target, cell.format, cell.suite)
    entries[key] = ("%s %d=%.4g"):format(entries[key] or key, cell.tokens, cell.valu_per_weight)
  end
  for _, line in pairs(entries) do
    lines[#lines + 1] = line .. "\n"
  end
  table.sort(lines)
  return HEADING .. table.concat(lines)
end

-- Calls `fault(cell, text)` for each cell that has grown, and for each that the baseline lacks unless `may_lack`.
function baseline.compare(text, cells, fault, may_lack)
  local recorded = {}
  for target, format, suite, counts in text:gmatch "\n([^#%s]+) +(%S+) +(%S+)([^\n]*)" do
    for tokens, count in counts:gmatch "(%d+)=(%S+)" do
      recorded[label(target, format, suite) .. tokens] = tonumber(count)
    end
  end
  for _, cell in ipairs(cells) do
    local before = recorded[label(cell.target, cell.format, cell.suite) .. cell.tokens]
    if before and cell.valu_per_weight > before * GROWTH then
      fault(cell, ("%s grew from %.4g to %.4g instructions a weight"):format(cell.choice, before, cell.valu_per_weight))
    elseif not before and not may_lack then
      fault(cell, "the baseline lacks it")
    end
  end
end

return baseline
