-- Guards the AMD kernels' instruction counts. From the checkout, `lua5.4 tests/counts/counts.lua [MODE]`:
--   check     fails if a count is 5% above baseline.txt or breaks one of rules.lua, or if a kernel spills
--   all       the same, with every format and op on the other families too
--   refresh   rewrites baseline.txt, and then checks
--   table     prints the table of docs/performance-amd.md
local here = arg[0]:gsub("[^/]*$", "", 1)
package.path = here .. "?.lua;" .. package.path
local baseline = require "baseline"
local measure = require "measure"
local peer = require "peer"
local rules = require "rules"

local SAMPLE = "f16,iq2_xxs,q8_0" -- floats, a grid, and the codes whose decode has the least to hide an overhead behind
local DECODE = "--rows 2048 --k 4096 --tokens "
-- Short rows are quick to simulate. They give set-up more weight, so a limit that they meet holds for long ones.
local PREFILL = "--rows 2048 --k 1024 --tokens "
-- Three KV heads are the fewest that fill the GPU without splits, and so give the counts of eight.
local PROMPT = "--op flash_attn_ext --keys 2304 --tokens 256 --heads 12 --kv-heads 3 --head-size "

local function gather(everything)
  local cells, kernels = {}, {}
  measure.kernels(kernels, rules.home, "--format all")
  for _, suite in ipairs {
    { "all", "decode", DECODE .. "1,4,8,9" },
    { "all", "prefill", PREFILL .. "32,512" },
    { SAMPLE, "prefill", PREFILL .. "128" },
    { "all", "experts", DECODE .. "1 --op mul_mat_id --experts 2 --used 1" },
    { "all", "pair", DECODE .. "1,8 --op mul_mat_swiglu" },
    { "all", "get_rows", "--rows 64 --k 4096 --tokens 8 --op get_rows" },
    { SAMPLE, "many_experts", "--rows 256 --k 1024 --tokens 64,512 --op mul_mat_id --experts 4" },
    { SAMPLE, "pair_tokens", "--rows 128 --k 512 --tokens 4,9,32,128 --op mul_mat_swiglu" },
    { "f16,q8_0", "attention", "--keys 1024 --tokens 1,8 --op flash_attn_ext" },
    { "f16", "prompt64", PROMPT .. 64 },
    { "f16,q8_0", "prompt128", PROMPT .. 128 },
    { "f16", "prompt256", PROMPT .. 256 },
  } do
    measure.cells(cells, rules.home, table.unpack(suite))
  end
  for _, target in ipairs { "gfx1201", "gfx942", everything and "gfx1100" or nil, everything and "gfx950" or nil } do
    local formats = everything and "all" or SAMPLE
    measure.kernels(kernels, target, "--format " .. formats .. (everything and "" or " --op mul_mat"))
    measure.cells(cells, target, formats, "decode", DECODE .. "1,8")
    measure.cells(cells, target, formats, "prefill", PREFILL .. "128")
  end
  return cells, kernels
end

local function check(mode)
  local cells, kernels = gather(mode == "all")
  if mode == "refresh" then
    local file <close> = assert(io.open(here .. "baseline.txt", "w"))
    assert(file:write(baseline.text(cells)))
  end
  local faults = 0
  local function fault(at, text)
    faults = faults + 1
    print(("%s %s: %s"):format(at.target, at.name or ("%s %s %d"):format(at.format, at.suite, at.tokens), text))
  end
  local file <close> = assert(io.open(here .. "baseline.txt"))
  baseline.compare(file:read "a", cells, fault, mode == "all")
  rules.against_peer(cells, peer, fault)
  rules.cells(cells, fault)
  rules.kernels(kernels, fault)
  print(("%d counts and %d kernels: %d faults"):format(#cells, #kernels, faults))
  return faults == 0
end

local function print_table()
  local cells, formats = {}, {}
  for i, row in ipairs(peer) do
    formats[i] = row.format
  end
  measure.cells(cells, rules.home, table.concat(formats, ","), "decode", DECODE .. "1,4,8")
  print "| Format | 1 token | 4 tokens | 8 tokens | Budget | Workgroup-memory cycles | VGPRs, 1 / 8 tokens |"
  print "|---|---|---|---|---|---|---|"
  local means = { "Ours over the peer's, geometric mean" }
  for _, row in ipairs(peer) do
    local columns, ours = { row.format }, {}
    for i, tokens in ipairs { 1, 4, 8 } do
      ours[i] = rules.find(cells, row.format, "decode", tokens)
      columns[i + 1] = ("**%.2f** / %.2f"):format(ours[i].valu_per_weight, row[i])
      means[i + 1] = ("%.2f"):format(rules.share_of_peer(cells, peer, i, tokens))
    end
    print(("| %s | %.1f | %.1f | %d / %d |"):format(table.concat(columns, " | "), row.bits * rules.budget_a_bit,
      ours[1].lds_cycles_per_weight, ours[1].vgprs, ours[3].vgprs))
  end
  print(("| %s | | | |"):format(table.concat(means, " | ")))
  return true
end

local mode = arg[1] or "check"
local action = ({ check = check, all = check, refresh = check, table = print_table })[mode]
if not action or arg[2] then
  io.stderr:write "usage: counts.lua [check | all | refresh | table]\n"
  os.exit(2)
end
os.exit(action(mode))
