std = "lua54"
max_line_length = 120
exclude_files = { "build/" }

local template = { read_globals = { "lg", "u8", "i8", "u16", "i16", "u32", "i32", "f16", "bf16", "f32" } }
files["templates"] = template
files["examples"] = template
files["tests"] = template
