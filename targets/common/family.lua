-- Makes a family's targets from what they share and what each has of its own.

---@param shared table
---@param members table[] each with a name, and whatever differs
---@return lg.Target[]
return function(shared, members)
  for _, member in ipairs(members) do
    member.cpu = member.cpu or member.name
    member.limits = member.limits or {}
    for name, limit in pairs(shared.limits) do
      member.limits[name] = member.limits[name] or limit
    end
    setmetatable(member, { __index = shared })
  end
  return members
end
