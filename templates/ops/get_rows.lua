-- The rows of a table that ids name, as floats, or as they are if they are ints. An id out of range gives zeros.
local I32 = lg.type_id "i32"

return lg.op {
  name = "get_rows", kind = 0, ggml = "GET_ROWS", family = "rows", max_nmse = 0,
  inputs = { { "table", "i32 format", indexed = true }, { "ids", "i32", indexed = true } },
  result = {
    types = "f32 i32",
    shape = function(t)
      return { t.table.ne0, t.ids.ne0, t.table.ne2, t.table.ne3 }
    end,
  },
  rules = function(rule, t)
    rule.shape(t.ids, { t.ids.ne0, t.table.ne2, t.table.ne3 })
    rule.require(t.table.type:eq(I32):eq(t.dst.type:eq(I32)), "ints give ints, and all else gives f32")
  end,
  kernels = "get_rows",
  element = function(_, at, t)
    local id = t.ids:get { at[2], at[3], at[4] }
    return t.table:get({ at[1], id, at[3], at[4] }, t.table:has(2, id))
  end,
  tests = {
    "table=8x5x2:i32 ids=3x2:0..4 dst=:i32", "table=1x9x3:i32:view ids=4x3:view:0..8 dst=:i32",
    "table=1x2x70000:f32 ids=1x70000:0..1", -- more tables than a grid's axis holds
  },
}
