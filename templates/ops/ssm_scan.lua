-- Mamba's selective scan. The result is every token's output, and then each sequence's last state.
local softplus = require "ops.softplus"

---@param decays_alike boolean a head has one rate of decay, as in Mamba-2, and not one for each column
---@return function
local function formula(decays_alike)
  return function(_, at, t)
    local column, channel, head, sequence = table.unpack(at)
    local group, id = head // (t.x.ne[2] // t.b.ne[2]), t.ids:get { sequence }
    local rate = t.a:get { decays_alike and 0 or column, head }
    local first = t.states:get({ column, channel, head, id }, t.states:has(4, id))
    t.last:put(at, lg.scan(first, t.x.ne[3], function(token)
      local shared = { column, group, token, sequence }
      return t.x:get { channel, head, token, sequence }, t.dt:get { head, token, sequence }, t.b:get(shared),
        t.c:get(shared)
    end, function(state, token, x, dt, b, c)
      dt = softplus.formula(dt)
      state = lg.fma(b, x * dt, state * lg.exp(dt * rate))
      t.y:put({ channel, head, token, sequence }, lg.dot(state, c))
      return state
    end))
  end
end

---@param t table<string, lg.PlanOperand>
---@return any[]
local function state_shape(t)
  return { t.states.ne0, t.x.ne0, t.x.ne1, t.x.ne3 }
end

local inputs = {}
for name in ("states x dt a b c ids"):gmatch "%S+" do
  inputs[#inputs + 1] = { name, name == "ids" and "i32" or "f32", indexed = true }
end

return lg.op {
  name = "ssm_scan", kind = 65, ggml = "SSM_SCAN", max_nmse = 1e-7,
  inputs = inputs,
  result = {
    types = "f32",
    shape = function(t)
      return { t.x.ne0 * t.x.ne1 * t.x.ne3 * (t.x.ne2 + t.states.ne0) }
    end,
  },
  rules = function(rule, t)
    rule.shape(t.states, { t.states.ne0, t.x.ne0, t.x.ne1, t.states.ne3 })
    rule.shape(t.dt, { t.x.ne1, t.x.ne2, t.x.ne3 })
    rule.shape(t.a, { lg.choose(t.a.ne0:eq(1), 1, t.states.ne0), t.x.ne1 })
    rule.shape(t.b, { t.states.ne0, t.b.ne1, t.x.ne2, t.x.ne3 })
    rule.shape(t.c, t.b.ne)
    rule.shape(t.ids, { t.x.ne3 })
    rule.multiple(t.x.ne1, "the number of heads", t.b.ne1, "that of groups")
  end,
  over = state_shape,
  cases = function(t)
    local parts = lg.parts(t.dst, { "y", t.x.ne }, { "last", state_shape(t) })
    return {
      { name = "by_head", when = t.a.ne0:eq(1), operands = parts, formula = formula(true) },
      { name = "by_column", when = t.a.ne0:ne(1), operands = parts, formula = formula(false) },
    }
  end,
  skeleton = "scan",
  tests = {
    "states=16x1x6x3 x=1x6x5x2 dt=6x5x2 a=16x6:-1..0 b=16x1x5x2 c=16x1x5x2 ids=2:[2,0]",
    "states=128x2x4x1 x=2x4x3x1 dt=4x3 a=1x4:-1..0 b=128x2x3 c=128x2x3 ids=1:[0]",
    "states=36x3x2x2 x=3x2x1x2 dt=2x1x2 a=1x2:-1..0 b=36x1x1x2 c=36x1x1x2 ids=2:[1,1]",
    "states=7x3x2x1 x=3x2x4 dt=2x4 a=1x2:-1..0 b=7x1x4 c=7x1x4 ids=1:[0]",
  },
  bench = "states=128x64x64 x=64x64xtokens dt=64xtokens a=1x64:-1..0 b=128x1xtokens c=128x1xtokens ids=1:[0]",
}
