-- The emulated NVIDIA GPU with one small kernel for each consumer of decoded words: quick to compile.
local target = require("emulated_nvidia")[1]

target.compute_units = 2 -- so that a workgroup gets several bands of several slabs
target.matmul = {
  plain = {
    { template = "exact", name = "stream", tokens = 1, up_to = 1, streams = { weights = 1, row = 8 } },
    { template = "resident", name = "dot", tokens = 1, up_to = 1, threads = 64 },
    { template = "skinny", name = "tiles", tokens = 8, waves = 2, sums_kib = 2 },
    { template = "exact", name = "floats", tokens = 1 },
    { template = "streamed", name = "unaligned", tokens = 1, rows = 1, waves = 8, threads = 256 },
  },
  experts = {},
}
return { target }
