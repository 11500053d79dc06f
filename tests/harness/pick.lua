-- An op of a user's own, with tests. It is GET_ROWS under another name, so that ggml has results for it.
return lg.op {
  name = "pick", kind = 1000, ggml = "GET_ROWS", max_nmse = 0, formats = "kv_cache",
  inputs = { { "table", "format" }, { "ids", "i32" } },
  result = {
    types = "f32",
    shape = function(t)
      return { t.table.ne0, t.ids.ne0, t.table.ne2, t.table.ne3 }
    end,
  },
  kernels = "get_rows",
  tests = {
    "table=64x9:format:view ids=5:0..8:distinct",
    "table=2048x9x2:q8_0:permuted ids=5x2:0..8 dst=:view",
    "table=2x3:f16:[1,2,3,4,5,nan] ids=2:[2,0] dst=:[5,nan,_,2]",
  },
  bench = "table=kxrows:format ids=tokens:0..rows-1",
}
