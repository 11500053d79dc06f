-- A short convolution over time, with its own taps for each channel. x is [taps - 1 + tokens, channels, sequences].
local USUAL_TAPS = 4

---With four taps, each channel's are one run; and so are its values, if there is one token.
---@param one_token boolean
---@return function
local function in_runs(one_token)
  return function(_, at, t)
    local taps = lg.map(USUAL_TAPS, function(tap)
      return tap
    end)
    return lg.map(#at[1], function(i)
      local channel, sum = at[1][i + 1], 0.0
      local values = one_token and t.x:get { taps, channel, at[3] } or lg.map(USUAL_TAPS, function(tap)
        return t.x:get { at[2] + tap, channel, at[3] }
      end)
      for tap, weight in ipairs(t.taps:get { taps, channel }) do
        sum = lg.fma(values[tap], weight, sum)
      end
      return sum
    end)
  end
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
    local across, usual = t.x.nb0:eq(4), t.taps.ne0:eq(USUAL_TAPS)
    return {
      { name = "one_token", when = usual & t.dst.ne1:eq(1), only_wide = true, threads = 64, formula = in_runs(true) },
      { name = "four_taps", when = usual, across = across, only_wide = true, formula = in_runs(false) },
      { across = across },
    }
  end,
  element = function(_, at, t)
    return lg.scan(0.0 * at[1], t.taps.ne[1], function(tap)
      return t.x:get { at[2] + tap, at[1], at[3] }, t.taps:get { tap, at[1] }
    end, function(sum, _, value, weight)
      return lg.fma(value, weight, sum)
    end)
  end,
  tests = {
    "x=4x24x2 taps=4x24", "x=23x12 taps=4x12", "x=20x7x2 taps=3x7", "x=12x8 taps=9x8", "x=6x8 taps=4x8",
  },
  bench = "x=tokens+3xk taps=4xk",
}
