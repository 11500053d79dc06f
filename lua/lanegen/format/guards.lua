-- To Lua a traced value is always true, never equals a number, and is a key that no plain table has. No metamethod
-- sees these mistakes, so the host passes what a template tests or indexes by through guards (gen/script/rewrite.c).
local check = require "lanegen.check"
local host = require "lanegen.host"
local list = require "lanegen.format.list"

local guards = {}

local Guard = {}

---@param x any
---@return boolean
function guards.is(x)
  return getmetatable(x) == Guard
end

---@param x any
---@return lg.Value? traced the value itself, or a list's first
local function traced(x)
  local first = list.is(x) and rawget(x, 1) or x
  return type(first) == "userdata" and first or nil
end

---@param x any
---@param y any
---@return any value whichever of the two is not the guard
function guards.pass(x, y)
  if guards.is(x) then
    x, y = y, x
  end
  local tested = traced(x)
  if tested and (not y.only or tostring(tested) == y.only) then
    check.fail("a traced value is not known until the kernel runs, so Lua cannot test it: %s", y.advice)
  end
  return x
end
Guard.__bor, Guard.__pow = guards.pass, guards.pass

---Where a traced key was last used, until an array or a codebook takes it.
---@type string?
local unclaimed_key

function guards.claim_key()
  unclaimed_key = nil
end

---Fails if a traced key went to a plain table, which gave nil.
function guards.check_keys()
  local place = unclaimed_key
  unclaimed_key = nil
  check.that(not place, "%s: a plain Lua table cannot be indexed by a traced value: make it an lg.codebook", place)
end

---@param key any
---@return any key
local function note_key(key)
  if unclaimed_key then
    guards.check_keys()
  end
  if check.strict and type(key) ~= "number" and traced(key) then
    unclaimed_key = host.where()
  end
  return key
end

---By the names under which rewritten code looks for them among a template's globals.
---@type table<string, any>
guards.globals = {
  ["=="] = setmetatable({ advice = "use x:eq(y) or x:ne(y), with lg.select" }, Guard),
  ["if"] = setmetatable({ advice = "use lg.select, and & | ~ on bools; or test x ~= nil", tests = true }, Guard),
  ["or"] = setmetatable({ advice = "join bools with |", only = "a traced bool" }, Guard),
  ["[]"] = note_key,
}

---Kernel templates and targets often ask whether an optional value is there, so only their bools are guarded.
---@param globals table theirs
function guards.protect(globals)
  globals["if"] = setmetatable({ advice = "use k.when or k.select; or test x ~= nil", only = "a traced bool",
    tests = true }, Guard)
  globals["or"] = guards.globals["or"]
end

return guards
