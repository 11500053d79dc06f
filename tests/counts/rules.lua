-- What the counts must meet, whatever the baseline says. Each rule calls `fault(cell or kernel, text)`.
local rules = { home = "gfx1151" }

-- 40 compute units of two 32-lane SIMDs at 2.9 GHz issue this many instructions while 256 GB/s deliver one bit.
rules.budget_a_bit = 3.625

-- The home target's cell for that format, suite and token count.
function rules.find(cells, format, suite, tokens)
  for _, cell in ipairs(cells) do
    if cell.target == rules.home and cell.format == format and cell.suite == suite and cell.tokens == tokens then
      return cell
    end
  end
  error(("%s has no cell in %s at %d tokens"):format(format, suite, tokens), 0)
end

-- The geometric mean of our counts over the peer's, in one of its columns.
function rules.share_of_peer(cells, peer, column, tokens)
  local logarithms = 0
  for _, row in ipairs(peer) do
    logarithms = logarithms + math.log(rules.find(cells, row.format, "decode", tokens).valu_per_weight / row[column])
  end
  return math.exp(logarithms / #peer)
end

local function at_most(fault, cell, key, limit, what)
  if cell[key] > limit then
    fault(cell, ("%s is %.4g, above %.4g: %s"):format(key, cell[key], limit, what))
  end
end

function rules.against_peer(cells, peer, fault)
  for _, row in ipairs(peer) do
    local function limit(tokens, count, what)
      at_most(fault, rules.find(cells, row.format, "decode", tokens), "valu_per_weight", count, what)
    end
    for column, tokens in ipairs { 1, 4, 8 } do
      limit(tokens, row[column], "the peer's count")
    end
    limit(8, row.bits * rules.budget_a_bit, "the most that memory can hide")
    if row.most then
      limit(1, row.most, "this format's ceiling")
      limit(8, 5, "this format's ceiling")
    end
  end
  local share = rules.share_of_peer(cells, peer, 1, 1)
  if share > 1 / 3 then
    local text = ("one token takes %.3f of the peer's count, over a third"):format(share)
    fault({ target = rules.home, name = "decode" }, text)
  end
end

-- The share of the issue cycles that go to products which the result needs: no padding, and no key that a row's causal
-- mask hides. A WMMA is 4096 multiplications, in 32 cycles of 32 lanes.
local function useful_share(cell)
  local seen = 1 - (cell.tokens - 1) / 2 / cell.keys
  return cell.tokens * cell.heads / cell.kv_heads * seen * (32 * 32 / 4096) / cell.valu_per_weight
end

-- They would round F32 weights, which therefore take FMAs.
local function suits_matrix_units(cell)
  return cell.format ~= "f32"
end

local function check_home(cells, cell, fault)
  local function against_decode(tokens, factor, what)
    local plain = rules.find(cells, cell.format, "decode", tokens).valu_per_weight
    at_most(fault, cell, "valu_per_weight", plain * factor, what)
  end
  if cell.suite == "decode" then
    at_most(fault, cell, "weight_bytes_read_ratio", 1.1, "weights are read again")
    if cell.waves < 320 then
      fault(cell, cell.waves .. " waves leave compute units idle")
    end
    if cell.tokens == 9 then
      against_decode(8, 9 / 8 * 1.15, "a cliff after 8 tokens")
    end
  elseif cell.suite == "experts" or cell.suite == "pair" then
    against_decode(cell.tokens, 1.15, "15% above plain decode")
  elseif cell.suite:find "^prompt" then
    local share, least = useful_share(cell), cell.head_size > 64 and 0.75 or 0.6
    at_most(fault, cell, "lds_bytes_per_clock", 128, "what workgroup memory delivers")
    if share < least then
      fault(cell, ("the products that it needs are %.3f of its cycles, below %.2f"):format(share, least))
    end
  elseif cell.suite == "prefill" then
    at_most(fault, cell, "lds_bytes_per_clock", 128, "what workgroup memory delivers")
    if cell.tokens == 512 and suits_matrix_units(cell) and cell.matrix_share < 0.8 then
      fault(cell, ("matrix_share is %.3f, below 0.8"):format(cell.matrix_share))
    end
  end
end

function rules.cells(cells, fault)
  for _, cell in ipairs(cells) do
    if cell.target == rules.home then
      check_home(cells, cell, fault)
    elseif cell.suite == "decode" then
      local at_home = rules.find(cells, cell.format, "decode", cell.tokens).valu_per_weight
      at_most(fault, cell, "valu_per_weight", 1.25 * at_home, "1.25 times " .. rules.home)
    elseif suits_matrix_units(cell) and cell.matrix_share == 0 then
      fault(cell, "it does not use the matrix units")
    end
  end
end

function rules.kernels(kernels, fault)
  for _, kernel in ipairs(kernels) do
    if kernel.spills + kernel.sgpr_spills + kernel.scratch_bytes > 0 then
      fault(kernel, ("it spills %d vector and %d scalar registers, with %d bytes of scratch"):format(
        kernel.spills, kernel.sgpr_spills, kernel.scratch_bytes))
    end
    if kernel.target == rules.home and kernel.name:find "_decode1$" and kernel.waves_per_simd < 4 then
      fault(kernel, ("a SIMD holds only %d waves"):format(kernel.waves_per_simd))
    end
  end
end

return rules
