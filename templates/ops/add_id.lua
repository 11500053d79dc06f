-- Adds to each row the row of a table that its id names, as an expert's bias. An id out of range adds nothing.
return lg.op {
  name = "add_id", kind = 27, ggml = "ADD_ID", max_nmse = 0,
  inputs = { { "x", "f32" }, { "table", "f32", indexed = true }, { "ids", "i32", indexed = true } },
  result = { like = "x", may_be = "x" },
  rules = function(rule, t)
    rule.shape(t.table, { t.x.ne0, t.table.ne1 })
    rule.shape(t.ids, { t.x.ne1, t.x.ne2 })
  end,
  element = function(x, _, at, t)
    local id = t.ids:get { at[2], at[3] }
    return x + t.table:get({ at[1], id }, t.table:has(2, id))
  end,
  tests = {
    "x=32x2x3 table=32x8 ids=2x3:0..7 in_place", "x=9x4x2 table=9x5 ids=4x2:view:0..4",
    "x=1x2:[5] table=1x1:[1] ids=2:[0,1] dst=:[6,5]",
  },
  bench = "x=kx4xtokens table=kx32 ids=4xtokens:0..31",
}
