---@return string refusal
return function()
  return "attention has no kernel yet"
end
