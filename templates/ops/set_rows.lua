-- Writes each row of x to the row of the result that its id names, converting it. An id out of range writes nothing.
return lg.op {
  name = "set_rows", kind = 18, ggml = "SET_ROWS", max_nmse = 0, moves = true, formats = "encode",
  inputs = { { "x", "f32 f16" }, { "ids", "i64 i32", indexed = true } },
  result = {
    types = "f16 f32 bf16 format", partial = true,
    shape = function(t)
      return { t.x.ne0, t.dst.ne1, t.x.ne2, t.x.ne3 }
    end,
  },
  rules = function(rule, t)
    rule.shape(t.ids, { t.x.ne1, t.ids.ne1, t.ids.ne2 })
    rule.multiple(t.x.ne2, "src0.ne2", t.ids.ne1, "src1.ne1")
    rule.multiple(t.x.ne3, "src0.ne3", t.ids.ne2, "src1.ne2")
  end,
  over = function(t)
    return t.x.ne
  end,
  element = function(x, _, at, t)
    local id = t.ids:get(t.ids:wrap { at[2], at[3], at[4] })
    t.dst:put({ at[1], id, at[3], at[4] }, x, t.dst:has(2, id))
  end,
  tests = {
    "x=32x3 ids=3:i64:distinct:0..6 dst=32x7:f16", "x=1x9x2 ids=9x2:i32:distinct:0..19 dst=1x20x2:f32",
    "x=12x2x4x2:f16 ids=2x2x1:distinct:0..4 dst=12x5x4x2:bf16", "x=7x2:view ids=2:distinct:0..3 dst=7x4:f16:view",
    "x=128x3 ids=3:i64:distinct:0..4 dst=128x5:format",
    "x=128x2:view:3..4 ids=2:i32:distinct:0..2 dst=128x3:format",
    "x=32x1:[0] ids=1:[1] dst=32x2:q4_0", "x=1x2:[7] ids=2:i64:[4294967296,1] dst=1x2:f32:[_,7]",
    -- Halves go away from zero, as in ggml's reference quantizer.
    "x=32x2:[127,0.5,1.5,2.5,-0.5,-2.5,58*0] ids=2:i64:[1,0] dst=32x3:q8_0:[34*0,0,60,127,1,2,3,255,253,26*0,34*_]",
  },
  bench = "x=kxtokens ids=tokens:i64:distinct:0..4095 dst=kx4096:f16",
}
