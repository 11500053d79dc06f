-- gfx1151 with one small kernel for each consumer of decoded words, dot products and matrix tiles: quick to compile.
local family = require "targets.common.family"

local matmul = {
  plain = {
    { template = "streamed", name = "dot", tokens = 1, up_to = 3, rows = 1 },
    { template = "tiled", name = "tiles", tokens = 32 },
  },
}
local rdna3 = require("targets.rdna3")[1]
return family(rdna3, { { name = "gfx1151", compute_units = 4, matmul = matmul } })
