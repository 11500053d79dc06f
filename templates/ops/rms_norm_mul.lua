-- An RMS norm, times its weights, plus an optional bias or residual.
local weighted_norm = require "helpers.weighted_norm"

return weighted_norm(require "ops.rms_norm", 68)
