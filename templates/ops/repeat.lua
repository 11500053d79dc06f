-- x, again and again along each dimension, to fill the result.
return lg.op {
  name = "repeat", kind = 20, ggml = "REPEAT", max_nmse = 0, moves = true,
  inputs = { { "x", "f32 f16 bf16 i32 i16", repeats = true } },
  result = {
    like = "x",
    shape = function(t)
      return t.dst.ne
    end,
  },
  element = function(x)
    return x
  end,
  tests = {
    "x=8x2x1x2 dst=16x4x3x2", "x=1x3 dst=12x3", "x=5x2:view dst=10x2x2", "x=4x3:i32 dst=8x6", "x=6x2:f16 dst=6x4",
  },
  bench = "x=kx1xtokens dst=kx2xtokens",
}
