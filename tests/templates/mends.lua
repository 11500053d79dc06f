-- The targets' mends of LLVM's assembly, on planted faults. The distances are those of AMD's CDNA 3 guide.
package.path = os.getenv "LG_SOURCE_DIR" .. "/?.lua"
local dual_issue = require "targets.common.dual_issue"
local wait_states = require "targets.common.wait_states"

local function assembly(text)
  return (text:gsub("%s*([^;]+);", function(line)
    return (line:find ":$" and "" or "\t") .. line .. "\n"
  end))
end

local function expect(mend, text, expected)
  local mended = mend(assembly(text))
  assert(mended == assembly(expected), ("from\n%s\ncame\n%s"):format(assembly(text), mended))
end

local gfx942 = wait_states(3)
local sum = "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[4:7]"

-- The branch is one wait state, and skips the others.
for _, case in ipairs {
  { sum, "ds_write2_b32 v9, v8, v7 offset1:1", "s_nop 5;" },
  { sum, "v_add_f32_e64 v9, -|v4|, v9", "s_nop 5;" },
  { sum, "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[6:7], 0", "s_nop 5;" },
  { sum, "v_mfma_f32_16x16x16_f16 v[6:9], v[0:1], v[2:3], v[6:9]", "s_nop 3;" },
  { sum, sum, "" },
  { sum, "v_accvgpr_read_b32 v8, a4", "" },
  { "v_mfma_f32_32x32x2_f32 a[0:15], v0, v1, 0", "v_accvgpr_read_b32 v8, a15", "s_nop 1; s_nop 15;" },
  { "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[8:11]", "v_mov_b32_e32 v11, 0", "s_nop 1;" },
  { "v_dot4_i32_i8 v4, v0, v1, v4", "v_cvt_f32_i32_e32 v5, v4", "s_nop 1;" },
  { "v_dot4_i32_i8 v4, v0, v1, v4", "v_dot4_i32_i8 v4, v2, v3, v4", "" },
  { "v_readfirstlane_b32 s5, v0", "global_load_dword v1, v0, s[4:5]", "s_nop 3;" },
  { "v_add_co_u32_e64 v1, s[4:5], v0, v0", "v_readlane_b32 s6, v0, s4", "s_nop 2;" },
  { "v_div_scale_f32 v1, vcc, v0, v0, v2", "v_div_fmas_f32 v3, v4, v5, v6", "s_nop 2;" },
  { "v_cmp_eq_u32_e32 vcc, v0, v1", "v_cndmask_b32_e32 v2, v0, v1, vcc", "s_nop 0;" },
  { "v_cmpx_eq_u32_e32 vcc, v0, v1", "v_mov_b32_dpp v2, v3 row_shr:1", "s_nop 3;" },
  { "v_mov_b32_e32 v3, 0", "v_mov_b32_dpp v2, v3 row_shr:1", "s_nop 0;" },
  { "v_mov_b32_e32 v3, 0", sum, "s_nop 0;" },
  { "global_store_dwordx4 v0, v[4:7], s[0:1]", "v_mov_b32_e32 v7, 0", "s_nop 0;" },
} do
  local text = "%s; s_cbranch_scc1 .LBB0_1; s_nop 15; s_nop 15; .LBB0_1:; %s %s; s_endpgm;"
  expect(gfx942, text:format(case[1], "", case[2]), text:format(case[1], case[3], case[2]))
end

-- The exit of a loop that lies after it, as in attention; and code that is already far enough apart.
local loop = ".LBB0_1:; s_nop 1; %s ds_write_b32 v9, v4; s_endpgm;"
  .. ".LBB0_2:; %s; s_cbranch_scc1 .LBB0_2; s_branch .LBB0_1;"
expect(gfx942, loop:format("", sum), loop:format("s_nop 2;", sum))
expect(gfx942, loop:format("s_nop 2;", sum), loop:format("s_nop 2;", sum))
expect(wait_states(4), loop:format("", sum), loop:format("s_nop 3;", sum))

local rdna3 = dual_issue.mend_if(dual_issue.sources_share_parity)
local rdna4 = dual_issue.mend_if(dual_issue.first_overwrites_source)
local safe = "v_dual_add_f32 v0, v2, v4 :: v_dual_mul_f32 v1, v3, v5;"
expect(rdna3, safe, safe)
expect(rdna4, safe, safe)
expect(rdna3, "v_dual_add_f32 v0, s2, v4 :: v_dual_cndmask_b32 v1, v3, v6;",
  "v_add_f32 v0, s2, v4; v_cndmask_b32 v1, v3, v6, vcc_lo;")
expect(rdna3, "v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v1, v0;", "v_mov_b32 v1, v0; v_mov_b32 v0, v2;")
expect(rdna4, "v_dual_mov_b32 v0, 0 :: v_dual_fmamk_f32 v1, v3, 0x40, v0;",
  "v_fmamk_f32 v1, v3, 0x40, v0; v_mov_b32 v0, 0;")
expect(rdna3, "v_dual_sub_f32 v0, v2, v5 :: v_dual_fmac_f32 v1, v4, v7;",
  "v_dual_sub_f32 v0, v2, v5 :: v_dual_fmac_f32 v1, v7, v4;")
expect(rdna3, "v_dual_mul_f32 v0, v2, v5 :: v_dual_mov_b32 v1, v4;",
  "v_dual_mul_f32 v0, v5, v2 :: v_dual_mov_b32 v1, v4;")
expect(rdna3, "v_dual_sub_f32 v0, v2, v5 :: v_dual_mov_b32 v1, v4;", "v_sub_f32 v0, v2, v5; v_mov_b32 v1, v4;")
