-- A layer norm, times its weights, plus an optional bias.
local weighted_norm = require "helpers.weighted_norm"

return weighted_norm(require "ops.norm", 69)
