-- The rows of a table that ids name, as floats. An id out of range gives zeros.
return lg.op {
  name = "get_rows", kind = 0, ggml = "GET_ROWS", family = "rows", max_nmse = 0,
  inputs = { { "table", "format" }, { "ids", "i32" } },
  result = {
    types = "f32",
    shape = function(t)
      return { t.table.ne0, t.ids.ne0, t.table.ne2, t.table.ne3 }
    end,
  },
  rules = function(rule, t)
    rule.shape(t.ids, { t.ids.ne0, t.table.ne2, t.table.ne3 })
  end,
  kernels = "get_rows",
}
