-- An op file's globals: `lg` with the functions that formulas and rules are written in.
local expression = require "lanegen.plan.expression"
local format_language = require "lanegen.format.language"
local op = require "lanegen.op"

local language = {}

---@return table
function language.environment()
  return format_language.environment { op = op.new, choose = expression.select }
end

return language
