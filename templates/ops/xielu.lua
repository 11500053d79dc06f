-- Apertus's activation. The parameters are as ggml stores them, after their softplus.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "xielu", kind = 53, ggml = "UNARY XIELU",
  params = { { "alpha_n", "f32" }, { "alpha_p", "f32" }, { "beta", "f32" }, { "eps", "f32" } },
  test_params = "alpha_n=4.5 alpha_p=0.8 beta=0.5 eps=-0.1",
  element = function(x, p)
    return lg.select(x:gt(0), p.alpha_p * x * x, (lg.expm1(x:min(p.eps)) - x) * p.alpha_n) + p.beta * x
  end,
}
