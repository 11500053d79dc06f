-- A short convolution over time, with its own taps for each channel. x is [taps - 1 + tokens, channels, sequences].
local USUAL_TAPS = 4

---@param tap any
---@param at any[]
---@param t table<string, lg.Tensor>
---@return lg.List value
---@return lg.List weight
local function fetch(tap, at, t)
  return t.x:get { at[2] + tap, at[1], at[3] }, t.taps:get { tap, at[1] }
end

---With the count of taps known, all the loads are in flight together.
---@param at any[]
---@param t table<string, lg.Tensor>
---@return lg.List
local function unrolled(_, at, t)
  local sum = 0.0 ---@type any
  for tap = 0, USUAL_TAPS - 1 do
    local value, weight = fetch(tap, at, t)
    sum = lg.fma(value, weight, sum)
  end
  return sum
end

return lg.op {
  name = "ssm_conv", kind = 64, ggml = "SSM_CONV", max_nmse = 1e-7,
  inputs = { { "x", "f32", indexed = true }, { "taps", "f32", indexed = true } },
  result = {
    types = "f32",
    shape = function(t)
      return { t.x.ne1, t.x.ne0 - t.taps.ne0 + 1, t.x.ne2 }
    end,
  },
  rules = function(rule, t)
    rule.shape(t.x, { t.x.ne0, t.x.ne1, t.x.ne2 })
    rule.shape(t.taps, { t.taps.ne0, t.x.ne1 })
  end,
  cases = function(t)
    local across = t.x.nb0:eq(4)
    local usual = { name = "four_taps", when = t.taps.ne0:eq(USUAL_TAPS), formula = unrolled, across = across }
    return { usual, { across = across } }
  end,
  element = function(_, at, t)
    return lg.scan(0.0 * at[1], t.taps.ne[1], function(tap)
      return fetch(tap, at, t)
    end, function(sum, _, value, weight)
      return lg.fma(value, weight, sum)
    end)
  end,
  tests = { "x=4x24x2 taps=4x24", "x=23x12 taps=4x12", "x=20x7x2 taps=3x7", "x=12x8 taps=9x8" },
  bench = "x=tokens+3xk taps=4xk",
}
