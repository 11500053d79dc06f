-- What the ops that work element by element have in common. Each function takes an op's own keys, and adds the rest.
local elementwise = {}

local FLOATS = "f32 f16"

---@param spec table may have `test_with`, which is added to each trial's first input, and `test_params`
---@param shared table
---@return lg.Op
local function complete(spec, shared)
  local range, params, tests = spec.test_with or ":-8..8", spec.test_params or "", {}
  for i, test in ipairs(shared.tests) do
    tests[i] = test:gsub("RANGE", range) .. " " .. params
  end
  table.move(spec.tests or {}, 1, #(spec.tests or {}), #tests + 1, tests)
  spec.tests, spec.bench = tests, shared.bench:gsub("RANGE", range) .. " " .. params
  spec.test_with, spec.test_params, spec.max_nmse = nil, nil, spec.max_nmse or 1e-7
  for key, value in pairs(shared) do
    spec[key] = spec[key] or value
  end
  return lg.op(spec)
end

---@param spec table its formula takes x
---@return lg.Op
function elementwise.unary(spec)
  return complete(spec, {
    inputs = { { "x", FLOATS } },
    result = { like = "x", may_be = "x" },
    tests = { "x=64x3RANGE in_place", "x=12x2x3:f16RANGE", "x=7x3x2x2:viewRANGE", "x=260x64RANGE" },
    bench = "x=kxtokensRANGE",
  })
end

---@param spec table its formula takes x, and y repeated to x's shape
---@return lg.Op
function elementwise.binary(spec)
  return complete(spec, {
    inputs = { { "x", FLOATS }, { "y", FLOATS, repeats = true } },
    result = {
      types = FLOATS, may_be = "x y",
      shape = function(t)
        return t.x.ne
      end,
    },
    tests = {
      "x=64x3 y=64x3RANGE in_place", "x=16x4x2x3 y=8x2x1x3RANGE", "x=16x4x3 y=1x4x3RANGE", "x=9x4x2:view y=3x1x2RANGE",
      "x=12x5:f16 y=12x5:f16RANGE", "x=12x5:f16 y=12RANGE", "x=8x6x3x2 y=8x6x3x2:permutedRANGE",
    },
    bench = "x=kxtokens y=kxtokensRANGE",
  })
end

---Without `up`, each row of `gate` holds both: the gate's half first, unless they are swapped.
---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@return table[]
local function halves_or_pair(t, p)
  local half, swapped = t.dst.ne0 * t.gate.nb0, p.swapped:ne(0)
  local gate = lg.view(t.gate, { ne0 = t.dst.ne0, offset = lg.choose(swapped, half, 0) })
  local up = lg.view(t.gate, { ne0 = t.dst.ne0, offset = lg.choose(swapped, 0, half) })
  return { { name = "halves", when = t.up.absent, operands = { gate = gate, up = up } }, { name = "pair" } }
end

---@param spec table its formula takes gate and up
---@return lg.Op
function elementwise.glu(spec)
  spec.params = { { "swapped", "i32" }, table.unpack(spec.params or {}) }
  return complete(spec, {
    inputs = { { "gate", FLOATS }, { "up", FLOATS, optional = true, like = "gate" } },
    result = {
      like = "gate", may_be = "gate up",
      shape = function(t)
        return { lg.choose(t.up.absent, t.gate.ne0 // 2, t.gate.ne0), t.gate.ne1, t.gate.ne2, t.gate.ne3 }
      end,
    },
    cases = halves_or_pair,
    tests = {
      "gate=64x3RANGE up=64x3:-9..9", "gate=48x2x2RANGE", "gate=14x3:viewRANGE swapped=1",
      "gate=32x3RANGE swapped=1",
    },
    bench = "gate=kxtokensRANGE up=kxtokens",
  })
end

return elementwise
