-- Every check on the counts passes sound figures, and names a planted fault.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local baseline = require "baseline"
local rules = require "rules"

local function sound()
  local function cell(suite, tokens, count, target)
    return {
      target = target or rules.home, format = "x", suite = suite, tokens = tokens, choice = "c",
      valu_per_weight = count, weight_bytes_read_ratio = 1, waves = 512, matrix_share = 0.9, lds_bytes_per_clock = 50,
    }
  end
  local data = {
    one = cell("decode", 1, 1), four = cell("decode", 4, 2), eight = cell("decode", 8, 4), nine = cell("decode", 9, 5),
    experts = cell("experts", 1, 1.1), pair = cell("pair", 8, 4.1), prefill = cell("prefill", 512, 140),
    other = cell("decode", 1, 1.2, "gfx942"), other_prefill = cell("prefill", 128, 12, "gfx942"),
  }
  data.prompt = cell("prompt128", 256, 300)
  data.prompt.keys, data.prompt.head_size, data.prompt.heads, data.prompt.kv_heads = 2304, 128, 12, 3
  local cells = {}
  for _, each in pairs(data) do
    cells[#cells + 1] = each
  end
  data.peer = { format = "x", bits = 2, 4, 6, 8, most = 1.5 }
  data.kernel = {
    target = rules.home, name = "x_decode1", spills = 0, sgpr_spills = 0, scratch_bytes = 0, waves_per_simd = 4,
  }
  return data, cells
end

local recorded = baseline.text(select(2, sound()))

local function faults(name, key, value)
  local data, cells = sound()
  data[name][key] = value
  local found = {}
  local function fault(_, text)
    found[#found + 1] = text
  end
  baseline.compare(recorded, cells, fault)
  rules.against_peer(cells, { data.peer }, fault)
  rules.cells(cells, fault)
  rules.kernels({ data.kernel }, fault)
  return table.concat(found, "\n")
end

assert(faults("four", "valu_per_weight", 2.09) == "")
for _, case in ipairs {
  { "four", "valu_per_weight", 2.11, "grew from 2 to 2.11" },
  { "prefill", "tokens", 256, "the baseline lacks it" },
  { "peer", 2, 1.9, "the peer's count" },
  { "peer", 1, 2.9, "over a third" },
  { "peer", "bits", 1, "memory can hide" },
  { "peer", "most", 0.9, "ceiling" },
  { "one", "weight_bytes_read_ratio", 1.2, "read again" },
  { "one", "waves", 256, "idle" },
  { "nine", "valu_per_weight", 5.2, "cliff" },
  { "experts", "valu_per_weight", 1.16, "15% above" },
  { "pair", "valu_per_weight", 4.7, "15% above" },
  { "prefill", "matrix_share", 0.79, "below 0.8" },
  { "prefill", "lds_bytes_per_clock", 129, "workgroup memory" },
  { "prompt", "heads", 11, "below 0.75" },
  { "other", "valu_per_weight", 1.255, "1.25 times" },
  { "other_prefill", "matrix_share", 0, "matrix units" },
  { "kernel", "spills", 1, "spills 1 vector" },
  { "kernel", "sgpr_spills", 2, "2 scalar" },
  { "kernel", "scratch_bytes", 4, "4 bytes of scratch" },
  { "kernel", "waves_per_simd", 3, "only 3 waves" },
} do
  local said = faults(table.unpack(case))
  assert(said:find(case[4], 1, true), ("%s.%s = %s gave: %s"):format(case[1], case[2], case[3], said))
end
