-- Every name that a format template can use, beside Lua's own, its operators and `require`. Released templates depend
-- on these, so none may go or change its meaning. docs/template-language.md describes them.
local check = require "lanegen.check"

local surface = {
  functions = "codebook even_parity format group map select signed", -- of `lg`
  field_types = "bf16 f16 f32 i16 i32 i8 u16 u32 u8",
  array_methods = "packed slice",
  value_methods = "abs as_bf16 as_f16 as_f32 as_int bits eq fields float ge gt int le lt max min ne popcount "
    .. "signed_bits",

  -- The keys of the tables that the functions take, and whether each is required.
  format = {
    name = true, ggml_type = true, weights = true, bytes = true, layout = true, lanes = true, lane = true,
    hrx_format = false, header = false, kv_cache = false, partner = false, block_type = false, encode = false,
    rotate = false, rows = false,
  },
  group = { at = true, codes = true, scale = true, bias = false },
  codebook = { values = false, header = false, width = false, table = false },
  codebook_options = { table = false },
}

---Whatever a module offers to templates passes through here, so nothing becomes public without being listed above.
---@param names string
---@param offered table<string, any>
function surface.offer(names, offered)
  local found = table.concat(check.sorted_keys(offered), " ")
  assert(found == names, ("templates are offered '%s', but surface.lua lists '%s'"):format(found, names))
end

return surface
