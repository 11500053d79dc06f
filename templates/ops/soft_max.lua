-- The softmax of each row of scale * x + slope * mask. A head's sink takes its share of the sum, and gives no value.
local soft_max = require "helpers.soft_max"

---ALiBi: the heads' slopes fall geometrically, and those past a power of two lie between the others'.
---@param head lg.Value
---@param heads lg.Value
---@param max_bias lg.Value
---@return lg.Value
local function slope(head, heads, max_bias)
  local whole = (heads:float():as_int() & 0x7f800000):as_f32() -- the power of two at or below
  return lg.exp2(-max_bias * lg.select(head:lt(whole), head + 1, head - whole + 0.5) / whole)
end

return lg.op {
  name = "soft_max", kind = 8, ggml = "SOFT_MAX", max_nmse = 1e-7,
  inputs = {
    { "x", "f32" }, { "mask", "f32 f16", indexed = true, optional = true },
    { "sinks", "f32", indexed = true, optional = true, default = -math.huge },
  },
  params = { { "scale", "f32" }, { "max_bias", "f32" } },
  result = { like = "x", may_be = "x" },
  rules = function(rule, t)
    rule.shape(t.mask, { t.x.ne0, t.mask.ne1:max(t.x.ne1), t.mask.ne2, t.mask.ne3 })
    rule.multiple(t.x.ne2, "src0.ne2", t.mask.ne2 + t.mask.absent, "src1.ne2")
    rule.multiple(t.x.ne3, "src0.ne3", t.mask.ne3 + t.mask.absent, "src1.ne3")
    rule.shape(t.sinks, { t.x.ne2 })
  end,
  row = function(x, p, at, t)
    local mask, sink = t.mask:get(t.mask:wrap_rows(at)), t.sinks:get { at[3] }
    return soft_max(x * p.scale + lg.where(p.max_bias:gt(0), function()
      return mask * slope(at[3], t.x.ne[3], p.max_bias)
    end, mask), sink)
  end,
  tests = {
    "x=64x5:-9..9 scale=1 in_place", "x=16x3x6x2 mask=16x4x2x1:mask scale=0.5 max_bias=8",
    "x=33x2x3 mask=33x2:f16:mask sinks=3 scale=2", "x=1024x2 mask=1024x2:f16:mask scale=9",
    "x=8196:-99..99 scale=1 in_place", "x=4099 mask=4099:mask scale=1", "x=8 sinks=1:[3e38] scale=1 dst=:[0]",
  },
  bench = "x=kxtokensx8 mask=kxtokens:mask scale=0.125",
}
