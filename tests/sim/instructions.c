// Single instructions against values worked out from AMD's ISA definition. compiled.c covers what plain C reaches;
// these are the encodings, modifiers and corner cases that it does not.
#include "support.h"

// The inputs are in v1 to v3 and in s9 to s11, and SCC is 0. v4 and v5 start as OLD; a scalar case copies s12 to v4 and
// SCC to v5.
#define OLD 0x55556666
#define SCALAR(text) text "\nv_mov_b32 v4, s12\ns_cselect_b32 s12, 1, 0\nv_mov_b32 v5, s12"

#define ONE 0x3f800000
#define TWO 0x40000000
#define THREE 0x40400000
#define QUIET_NAN 0x7fc00000
#define HALVES_2_1 0x40003c00 // the high half first
#define HALVES_4_3 0x44004200

typedef struct {
  unsigned families;
  const char *text;
  uint32_t inputs[3], expected[2];
} value_case;

// clang-format off
static const value_case value_cases[] = {
    // Bytes and bits
    {ALL, "v_perm_b32 v4, v1, v2, v3", {0x77665544, 0x33221100, 0x00070304}, {0x00773344, OLD}},
    {ALL, "v_perm_b32 v4, v1, v2, v3", {0x80007f00, 0x7f008000, 0x0b0a0908}, {0xff0000ff, OLD}},
    {ALL, "v_perm_b32 v4, v1, v2, v3", {0x77665544, 0x33221100, 0x0c0d800c}, {0x00ffff00, OLD}},
    {ALL, "v_alignbyte_b32 v4, v1, v2, v3", {0x77665544, 0x33221100, 7}, {0x66554433, OLD}},
    {ALL, "v_alignbit_b32 v4, v1, v2, v3", {0x77665544, 0x33221100, 32}, {0x33221100, OLD}},
    {ALL, "v_bfe_i32 v4, v1, v2, v3\nv_bfe_i32 v5, v1, v2, 0", {0x00000b00, 8, 4}, {0xfffffffb, 0}},
    {ALL, "v_bfe_u32 v4, v1, v2, v3\nv_bfm_b32 v5, v3, 4", {0xf0000000, 28, 8}, {15, 0xff0}},
    {ALL, "v_bfrev_b32 v4, v1\nv_ffbh_i32 v5, v2", {0x12345678, 0xffff0000}, {0x1e6a2c48, 16}},
    {ALL, "v_ffbh_u32 v4, v1\nv_ffbl_b32 v5, v1", {0}, {0xffffffff, 0xffffffff}},
    {ALL, "v_xad_u32 v4, v1, v2, v3", {0x0f, 0xff, 0x11}, {0x101, OLD}},
    {ALL, "v_sad_u8 v4, v1, v2, v3\nv_lerp_u8 v5, v1, v2, v3", {0x0aff0001, 0x14000002, 1}, {267, 0x0f7f0002}},
    {ALL, "v_mov_b32 v4, v1\nv_swap_b32 v4, v5", {7}, {OLD, 7}},
    {GFX950, "v_bitop3_b32 v4, v1, v2, v3 bitop3:0x78", {0xf0f0, 0xcccc, 0xaaaa}, {0x7878, OLD}},
    {CDNA, "v_accvgpr_write_b32 a1, v2\nv_accvgpr_mov_b32 a0, a1\nv_accvgpr_read_b32 v4, a0\nv_mov_b32 v5, v1", {7, 9}, {9, 7}},

    // Integer arithmetic and its clamp
    {ALL, "v_mad_i32_i24 v4, v1, v2, v3\nv_mul_hi_u32_u24 v5, v1, v1", {0x12ffffff, 3, 10}, {7, 0xffff}},
    {RDNA, "v_add_nc_u32 v4, v1, v2 clamp\nv_sub_nc_u32 v5, v2, v1 clamp", {0xfffffff0, 0x20}, {0xffffffff, 0}},
    {RDNA, "v_add_nc_i32 v4, v1, v1 clamp\nv_sub_nc_i32 v5, v2, v1 clamp", {0x7ffffff0, 0xffffff00}, {0x7fffffff, 0x80000000}},
    {RDNA, "v_add_co_u32 v4, vcc_lo, v1, v2\nv_add_co_ci_u32 v5, vcc_lo, v1, v3, vcc_lo\nv_add_co_ci_u32 v5, null, 5, v5, vcc_lo", {0xffffffff, 3, 0}, {2, 6}},
    {CDNA, "v_sub_co_u32 v4, vcc, v1, v2\nv_subb_co_u32 v5, vcc, v3, v3, vcc\nv_subbrev_co_u32 v5, vcc, 0, v5, vcc", {1, 3, 8}, {0xfffffffe, 0xfffffffe}},
    {RDNA, "v_mad_i64_i32 v[4:5], null, v1, v2, -1", {0xfffffffe, 0x7fffffff}, {1, 0xffffffff}},
    {CDNA, "v_lshl_add_u64 v[4:5], v[2:3], 2, -1", {0, 0x40000000, 1}, {0xffffffff, 4}},
    {ALL, "v_mad_u32_u16 v4, v1, v2, v3 op_sel:[1,0,0,0]\nv_mad_i32_i16 v5, v1, v2, v3 op_sel:[1,1,0,0]", {0xffff0001, 0x00030002, 1}, {0x1ffff, 0xfffffffe}},

    // Dot products
    {ALL, "v_dot4_u32_u8 v4, v1, v2, v3", {0xff020304, 0x80010101, 5}, {255 * 128 + 14, OLD}},
    {RDNA, "v_dot4_i32_iu8 v4, v1, v2, v3 neg_lo:[1,0,0]\nv_dot4_i32_iu8 v5, v1, v2, v3 neg_lo:[0,1,0]", {0xff020304, 0x80010101, 5}, {-114U, -32626U}},
    {RDNA, "v_dot4_i32_iu8 v4, v1, v2, v3 neg_lo:[1,1,0]\nv_dot4_i32_iu8 v5, v1, v1, v3 clamp", {0xff020304, 0x80010101, 0x7fffff00}, {0x7fffff89, 0x7fffffff}},
    {RDNA, "v_dot8_i32_iu4 v4, v1, v2, v3 neg_lo:[1,0,0]\nv_dot8_u32_u4 v5, v1, v2, v3", {0xf0000021, 0x90000013, 1}, {-3U, 141}},
    {CDNA, "v_dot4c_i32_i8 v4, v1, v2\nv_dot2_i32_i16 v5, v1, v2, v3", {0xff000004, 0x80000001, 5}, {OLD + 132, 256 * 32768 + 9}},
    {ALL, "v_dot2_f32_f16 v4, v1, v2, v3\nv_dot2_f32_f16 v5, v1, v2, v3 neg_hi:[1,0,0]", {HALVES_2_1, HALVES_4_3, ONE}, {0x41400000, 0xc0800000}},
    {RDNA | GFX950, "v_dot2_f32_bf16 v4, v1, v2, v3", {0x40003f80, 0x40804040, ONE}, {0x41400000, OLD}},
    {GFX11, "v_mov_b32 v4, v3\nv_dot2acc_f32_f16 v4, v1, v2", {HALVES_2_1, HALVES_4_3, ONE}, {0x41400000, OLD}},

    // Halves of registers
    {GFX11, "v_mov_b16 v4.h, v1.l\nv_add_nc_u16 v5.l, v1.h, v2.h", {0x00031111, 0x00042222}, {0x11116666, 0x55550007}},
    {GFX11, "v_cvt_f32_f16 v4, v1.h\nv_cvt_f16_f32 v5.h, v2", {HALVES_2_1, THREE}, {TWO, 0x42006666}},
    {GFX11, "v_sub_nc_i16 v4.h, v1.l, v2.l clamp\nv_swap_b16 v4.l, v5.h", {0x8001, 9}, {0x80005555, 0x66666666}},
    {GFX11, "v_fma_f16 v4.h, -v1.h, |v2.l|, 0.5\nv_lshrrev_b16 v5.l, 4, v1.h", {HALVES_2_1, 0xc200}, {0xc5806666, 0x55550400}},
    {GFX12, "v_cvt_f16_f32 v4, v1\nv_add_nc_u16 v5, v2, v2 op_sel:[1,0,1]", {THREE, 0x00010002}, {0x55554200, 0x00036666}},
    {CDNA, "v_add_u16 v4, v1, v2\nv_mad_u16 v5, v1, v2, v3", {0x00010002, 0x00030004, 1}, {6, 0x55550009}},
    {CDNA, "v_mad_legacy_u16 v4, v1, v2, v3\nv_mad_u16 v5, v1, v2, v3 op_sel:[1,0,0,1]", {0x00010002, 0x00030004, 1}, {9, 0x00056666}},
    {ALL, "v_pack_b32_f16 v4, v1, -v2 op_sel:[1,0,0]", {HALVES_2_1, HALVES_4_3}, {0xc2004000, OLD}},

    // Packed and mixed
    {ALL, "v_pk_add_f16 v4, v1, v2 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[0,1]", {HALVES_2_1, HALVES_4_3}, {0xc0004500, OLD}},
    {ALL, "v_pk_mul_f16 v4, v1, 2.0 op_sel_hi:[1,0]\nv_pk_mul_f16 v5, v1, 2.0", {HALVES_2_1}, {0x44004000, 0x00004000}},
    {ALL, "v_pk_sub_i16 v4, v1, v2 clamp\nv_pk_lshrrev_b16 v5, 4, v1 op_sel_hi:[0,1]", {0x80017ffe, 0x0005fffb}, {0x80007fff, 0x080007ff}},
    {ALL, "v_mov_b32 v4, v1\nv_pk_add_u16 v4, v4, v4 op_sel:[1,1] op_sel_hi:[0,0]", {0x00010002}, {0x00040002, OLD}},
    {RDNA, "v_mov_b32 v4, v1\nv_pk_fmac_f16 v4, v1, v2", {HALVES_2_1, HALVES_4_3}, {0x49004400, OLD}},
    {CDNA, "v_pk_mul_f32 v[4:5], v[2:3], s[10:11] op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]", {0, TWO, THREE}, {0x40c00000, 0xc0800000}},
    {CDNA, "v_pk_mov_b32 v[4:5], v[2:3], v[4:5] op_sel:[1,0]", {0, 7, 8}, {8, OLD}},
    {ALL, "v_fma_mix_f32 v4, v1, v2, -|v3| op_sel:[1,0,0] op_sel_hi:[1,0,1]", {HALVES_2_1, THREE, 0xbc00}, {0x40a00000, OLD}},
    {ALL, "v_fma_mix_f32 v4, v1, 2.0, 1.0 op_sel_hi:[1,1,0]", {HALVES_4_3}, {0x40e00000, OLD}},
    {ALL, "v_fma_mixlo_f16 v4, v1, v2, 0\nv_fma_mixhi_f16 v5, v1, v2, 0", {TWO, THREE}, {0x55554600, 0x46006666}},

    // SDWA
    {CDNA, "v_add_u32_sdwa v4, sext(v1), v2 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_2 src1_sel:WORD_1", {0x00fe0000, 0x80000000}, {0x7ffe, OLD}},
    {CDNA, "v_mov_b32_sdwa v4, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3\n"
           "v_mov_b32_sdwa v5, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_3", {0x9a000000}, {0x55559a66, 0xffff9a00}},
    {CDNA, "v_mul_f16_sdwa v4, -v1, s10 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:WORD_1", {HALVES_2_1, HALVES_4_3}, {0xc8000000, OLD}},
    {CDNA, "v_cmp_eq_u32_sdwa s[12:13], v1, v2 src0_sel:BYTE_1 src1_sel:DWORD\nv_cndmask_b32 v4, 3, 4, s[12:13]", {0x11223344, 0x33}, {4, OLD}},

    // Floats
    {ALL, "v_fma_f32 v4, v1, v1, v2", {0x3f800001, 0xbf800002}, {0x28800000, OLD}}, // 2^-46 needs a single rounding
    {ALL, "v_add_f32 v4, v1, v2 mul:4\nv_add_f32 v5, v1, v2 div:2", {ONE, TWO}, {0x41400000, 0x3fc00000}},
    {ALL, "v_add_f32 v4, v1, v1 clamp\nv_add_f32 v5, v2, v2 clamp", {QUIET_NAN, TWO}, {0, ONE}},
    {ALL, "v_max_f32 v4, v1, v2\nv_min_f32 v5, 0, v3", {QUIET_NAN, TWO, 0x80000000}, {TWO, 0x80000000}},
    {ALL, "v_med3_f32 v4, v1, v2, v3\nv_med3_f32 v5, v2, 1.0, v3", {QUIET_NAN, THREE, TWO}, {TWO, TWO}},
    {RDNA, "v_maxmin_f32 v4, v1, v2, v3\nv_minmax_f32 v5, v1, v3, v2", {ONE, THREE, TWO}, {TWO, THREE}},
    {GFX12, "v_maximum_f32 v4, v1, v2\nv_minimum_f32 v5, v2, v3", {QUIET_NAN, TWO, ONE}, {QUIET_NAN, ONE}},
    {ALL, "v_rcp_f32 v4, v1\nv_exp_f32 v5, v2", {0x00400000, 0xc3020000}, {0x7f800000, 0}}, // denormals flush
    {ALL, "v_rsq_f32 v4, 4.0\nv_mul_f32 v5, 0.15915494, v1", {ONE}, {0x3f000000, 0x3e22f983}},
    {ALL, "v_rcp_f32 v4, v1\nv_sqrt_f32 v5, v2", {THREE, 0x40a00000}, {0x3eaaaaaa, 0x400f1bbc}}, // the nearest are one more
    {ALL, "v_exp_f32 v4, v1\nv_log_f32 v5, v2", {0x3e800000, 0x41000000}, {0x3f9837f0, THREE}},
    {ALL, "v_exp_f32 v4, v1\nv_exp_f32 v5, v2", {0xff800000, 0x43000000}, {0, 0x7f800000}},
    {ALL, "v_sin_f32 v4, v1\nv_cos_f32 v5, v2", {0x33000000, 0x447a2000}, {0, 0xbf800000}}, // 2^-25 and 1000.5 turns
    {ALL, "v_cvt_f64_f32 v[4:5], v1\nv_rcp_f64 v[4:5], v[4:5]", {THREE}, {0x40000000, 0x3fd55555}},
    {ALL, "v_cvt_f64_f32 v[4:5], v1\nv_fract_f64 v[4:5], v[4:5]", {0xbe800000}, {0, 0x3fe80000}},
    {ALL, "v_frexp_mant_f64 v[4:5], v[2:3]\nv_frexp_exp_i32_f64 v4, v[2:3]", {0, 0, 0xc0080000}, {2, 0xbfe80000}},
    {ALL, "v_frexp_mant_f32 v4, v1\nv_frexp_exp_i32_f32 v5, v1", {0xc0400000}, {0xbf400000, 2}},
    {ALL, "v_fract_f32 v4, v1\nv_sin_f32 v5, v2", {0x80000001, 0x3e800000}, {0x3f7fffff, ONE}},
    {ALL, "v_cvt_i32_f32 v4, v1\nv_cvt_u32_f32 v5, v1", {0xd0000000}, {0x80000000, 0}},
    {ALL, "v_cvt_i32_f32 v4, v1\nv_cvt_u32_f32 v5, v2", {QUIET_NAN, 0x50000000}, {0, 0xffffffff}},
    {ALL, "v_cvt_f32_ubyte3 v4, v1\nv_cvt_off_f32_i4 v5, v1", {0x80000009}, {0x43000000, 0xbee00000}},
    {ALL, "v_cvt_pkrtz_f16_f32 v4, v1, v2\nv_cvt_pk_u8_f32 v5, v2, 1, v5", {0x3f803fff, 0x49000000}, {0x7bff3c01, 0x5555ff66}},
    {GFX950, "v_cvt_pk_bf16_f32 v4, v1, v2", {0x3f808000, 0x3f818000}, {0x3f823f80, OLD}},
    {RDNA, "v_mov_b32 v4, v1\nv_mov_b32 v5, v2\nv_dual_mov_b32 v4, v5 :: v_dual_add_f32 v5, v4, v3", {ONE, 7, TWO}, {7, THREE}},
    {GFX12, SCALAR("v_s_rcp_f32 s12, -s9"), {TWO}, {0xbf000000, 0}},

    // The scalar unit
    {ALL, SCALAR("s_add_i32 s12, s9, s10"), {0x7fffffff, 1}, {0x80000000, 1}},
    {ALL, SCALAR("s_add_i32 s12, s9, s10"), {0xffffffff, 1}, {0, 0}},
    {ALL, SCALAR("s_add_u32 s12, s9, s10\ns_addc_u32 s12, s9, s12"), {0xffffffff, 1}, {0, 1}},
    {ALL, SCALAR("s_sub_u32 s12, s9, s10\ns_subb_u32 s12, s9, s9"), {1, 2}, {0xffffffff, 1}},
    {ALL, SCALAR("s_bfe_i32 s12, s9, 0x40008"), {0x0b00}, {0xfffffffb, 1}},
    {ALL, SCALAR("s_bfe_i64 s[12:13], s[10:11], 0x200000\ns_mov_b32 s12, s13"), {0, 0x80000000, 7}, {0xffffffff, 1}},
    {ALL, SCALAR("s_movk_i32 s12, 0x8000\ns_mulk_i32 s12, 0xfffe\ns_addk_i32 s12, 0xffff"), {0}, {0xffff, 0}},
    {GFX11 | CDNA, SCALAR("s_mov_b32 s12, s9\ns_cmpk_lt_u32 s9, 0x9000"), {0x10000}, {0x10000, 0}},
    {ALL, SCALAR("s_lshl2_add_u32 s12, s9, s10"), {0x40000001, 1}, {5, 1}},
    {ALL, SCALAR("s_absdiff_i32 s12, s9, s10\ns_bitset1_b32 s12, 8"), {2, 5}, {0x103, 1}},
    {ALL, SCALAR("s_pack_lh_b32_b16 s12, s9, s10\ns_bitcmp1_b32 s12, 1"), {0x11112222, 0x33334444}, {0x33332222, 1}},
    {ALL, SCALAR("s_mov_b64 s[12:13], 0x80000000\ns_mov_b32 s12, s13"), {0}, {0, 0}},
    {RDNA, SCALAR("s_mov_b32 exec_lo, s9\ns_and_not1_saveexec_b32 s13, s10\ns_lshl2_add_u32 s12, exec_lo, s13\ns_mov_b32 exec_lo, -1"), {3, 6}, {19, 0}},
    {RDNA, SCALAR("s_mov_b32 null, 5\ns_add_u32 s12, null, s9"), {3}, {3, 0}},
    {RDNA, SCALAR("s_mov_b32 s12, s11\ns_fmac_f32 s12, s9, s10\ns_fmamk_f32 s12, s12, 0x41200000, s11"), {TWO, THREE, ONE}, {0x428e0000, 0}},

    // Memory. Bytes 0 to 11 of the input are the inputs.
    {ALL, "global_load_sbyte v4, v20, s[4:5] offset:1\nglobal_load_dword v5, v20, s[4:5] offset:3\nwait_loads 0", {0x44338211, 0x88776655}, {0xffffff82, 0x77665544}},
    {ALL, "v_mov_b32 v20, 8\nglobal_load_dwordx2 v[4:5], v20, s[4:5] offset:-4\nwait_loads 0", {1, 2, 3}, {2, 3}},
    {RDNA, "global_load_d16_hi_i8 v4, v20, s[4:5]\nglobal_load_d16_b16 v5, v20, s[4:5] offset:1\nwait_loads 0", {0x44332281}, {0xff816666, 0x55553322}},
    {GFX12, SCALAR("s_load_i16 s12, s[4:5], 2\nwait_scalar"), {0x80010000}, {0xffff8001, 0}},
    {ALL, "ds_write2_b32 v20, v1, v2 offset0:1 offset1:64\nds_write_b32 v20, v3\nds_read2st64_b32 v[4:5], v20 offset0:1\nwait_lds 0", {1, 2, 3}, {2, 3}},
    {ALL, "ds_write_b64 v20, v[2:3]\nds_write_b16_d16_hi v20, v1 offset:2\nds_read_b32 v4, v20\nds_read_i8 v5, v20 offset:4\nwait_lds 0", {0x11112222, 0x33334444, 0x80}, {0x11114444, 0xffffff80}},
    {ALL, "ds_write_b32 v10, v1\nds_min_rtn_i32 v4, v10, v2\nds_max_u32 v10, v3\nds_read_b32 v5, v10\nwait_lds 0", {5, -3U, 9}, {5, -3U}},
    {RDNA, "ds_write_b32 v10, v1\nds_cmpstore_rtn_b32 v4, v10, v2, v1\nds_read_b32 v5, v10\nwait_lds 0", {5, 6}, {5, 6}},
    {CDNA, "ds_write_b32 v10, v1\nds_cmpst_rtn_b32 v4, v10, v1, v2\nds_read_b32 v5, v10\nwait_lds 0", {5, 6}, {5, 6}},
    {ALL, "global_atomic_smin v20, v2, s[4:5]\nglobal_atomic_cmpswap v20, v[2:3], s[4:5] offset:8\nwait_stores\n"
          "global_load_dword v4, v20, s[4:5]\nglobal_load_dword v5, v20, s[4:5] offset:8\nwait_loads 0", {5, -3U, 9}, {-3U, -3U}},

    // Poison
    {ALL, "v_cmp_u_f32 VCC, v40, v40\nv_cndmask_b32 v4, 0, 1, VCC\nds_read_b32 v5, v10\nwait_lds 0", {0}, {1, 0xffffffff}},
    {ALL, "global_load_dword v4, v10, s[6:7]\nwait_loads 0", {0}, {0xffffffff, OLD}},
};

// Cases that differ by lane. v1 is 100 plus the lane, and v4 is checked in four lanes.
typedef struct {
  unsigned families;
  const char *text;
  struct {
    unsigned lane;
    uint32_t value;
  } expected[4];
} lane_case;

static const lane_case lane_cases[] = {
    {ALL, "v_mov_b32_dpp v4, v1 quad_perm:[3,0,0,1]", {{0, 103}, {1, 100}, {7, 105}, {30, 128}}},
    {ALL, "v_mov_b32_dpp v4, v1 row_shr:3", {{2, OLD}, {3, 100}, {17, OLD}, {31, 128}}},
    {ALL, "v_add_U32_dpp v4, v1, v1 row_shl:1 bound_ctrl:1", {{0, 201}, {14, 229}, {15, 115}, {31, 131}}},
    {ALL, "v_mov_b32_dpp v1, v1 row_ror:1\nv_mov_b32 v4, v1", {{0, 115}, {1, 100}, {2, 101}, {16, 131}}},
    {ALL, "v_mov_b32_dpp v4, v1 row_mirror row_mask:0x2 bank_mask:0x9", {{0, OLD}, {16, 131}, {20, OLD}, {31, 116}}},
    {ALL, "v_mov_b32_dpp v4, v1 row_half_mirror", {{0, 107}, {7, 100}, {9, 114}, {31, 124}}},
    {ALL, "s_mov_b32 exec_lo, -2\nv_mov_b32_dpp v4, v1 row_shr:1\ns_mov_b32 exec_lo, -1", {{0, OLD}, {1, OLD}, {2, 101}, {3, 102}}},
    {RDNA, "s_mov_b32 exec_lo, -2\nv_mov_b32_dpp v4, v1 row_shr:1 fi:1\ns_mov_b32 exec_lo, -1", {{0, OLD}, {1, 100}, {2, 101}, {3, 102}}},
    {RDNA, "v_mov_b32_dpp v4, v1 row_share:5", {{0, 105}, {15, 105}, {16, 121}, {31, 121}}},
    {RDNA, "v_add3_u32_e64_dpp v4, v1, v0, v0 row_xmask:9", {{0, 109}, {9, 118}, {16, 157}, {31, 184}}},
    {RDNA, "v_mov_b32_dpp v4, v1 dpp8:[7,6,5,0,0,2,1,3]", {{0, 107}, {3, 100}, {15, 111}, {29, 126}}},
    {CDNA, "v_mov_b32_dpp v4, v1 row_bcast:15 row_mask:0xa", {{15, OLD}, {16, 115}, {40, OLD}, {63, 147}}},
    {CDNA, "v_mov_b32_dpp v4, v1 row_bcast:31 row_mask:0xc", {{31, OLD}, {32, 131}, {48, 131}, {63, 131}}},
    {CDNA, "v_mov_b32_dpp v4, v1 wave_shr:1", {{0, OLD}, {16, 115}, {32, 131}, {63, 162}}},
    {CDNA, "v_mov_b32_dpp v4, v1 row_newbcast:2", {{0, 102}, {16, 118}, {47, 134}, {63, 150}}},
    {RDNA, "s_mov_b32 s12, 0x76543213\nv_permlanex16_b32 v4, v1, s12, 0x0edcba98", {{0, 119}, {1, 117}, {15, 116}, {24, 108}}},
    {RDNA, "v_permlane16_b32 v4, v1, 2, -1", {{0, 102}, {1, 100}, {8, 115}, {16, 118}}},
    {GFX12, "v_not_b32 v2, v0\nv_permlanex16_var_b32 v4, v1, v2", {{0, 131}, {1, 130}, {16, 115}, {31, 100}}},
    {GFX950, "v_mov_b32 v4, v0\nv_permlane32_swap_b32 v4, v1", {{0, 0}, {31, 31}, {32, 100}, {63, 131}}},
    {GFX950, "v_mov_b32 v4, v0\nv_permlane16_swap_b32 v1, v4", {{0, 116}, {16, 16}, {33, 149}, {63, 63}}},
    {RDNA, "ds_bpermute_b32 v4, v10, v1 offset:8\nwait_lds 0", {{0, 102}, {29, 131}, {30, 100}, {31, 101}}},
    {CDNA, "ds_bpermute_b32 v4, v10, v1 offset:8\nwait_lds 0", {{0, 102}, {30, 132}, {61, 163}, {63, 101}}},
    {ALL, "ds_permute_b32 v4, v10, v1 offset:8\nwait_lds 0", {{2, 100}, {3, 101}, {17, 115}, {31, 129}}},
    {ALL, "ds_swizzle_b32 v4, v1 offset:swizzle(SWAP,16)\nwait_lds 0", {{0, 116}, {5, 121}, {16, 100}, {31, 115}}},
    {ALL, "ds_swizzle_b32 v4, v1 offset:swizzle(BROADCAST,8,3)\nwait_lds 0", {{0, 103}, {7, 103}, {8, 111}, {31, 127}}},
    {ALL, "ds_swizzle_b32 v4, v1 offset:swizzle(QUAD_PERM,1,2,3,3)\nwait_lds 0", {{0, 101}, {1, 102}, {6, 107}, {31, 131}}},
    {CDNA, "v_mbcnt_lo_u32_b32 v4, 5, 0\nv_mbcnt_hi_u32_b32 v4, -1, v4", {{0, 0}, {2, 1}, {32, 2}, {63, 33}}},
    {ALL, "v_readlane_b32 s12, v1, 9\nv_writelane_b32 v4, s12, 2", {{0, OLD}, {1, OLD}, {2, 109}, {9, OLD}}},
    {ALL, "s_mov_b32 exec_lo, 0x30\nv_readfirstlane_b32 s12, v1\ns_mov_b64 exec, 0\nv_readfirstlane_b32 s13, v1\n"
          "s_mov_b64 exec, -1\nv_writelane_b32 v4, s12, 0\nv_writelane_b32 v4, s13, 1", {{0, 104}, {1, 100}, {2, OLD}, {4, OLD}}},
    {ALL, "s_mov_b32 exec_lo, 5\nv_cmp_lt_u32 VCC, 0, v1\ns_mov_b32 exec_lo, -1\nv_cndmask_b32 v4, 7, 8, VCC", {{0, 8}, {1, 7}, {2, 8}, {3, 7}}},
    {RDNA, "s_mov_b32 vcc_lo, 9\nv_cmpx_gt_u32 2, v0\nv_mov_b32 v4, vcc_lo\ns_mov_b32 exec_lo, -1", {{0, 9}, {1, 9}, {2, OLD}, {31, OLD}}},
    {CDNA, "v_cmpx_gt_u32 vcc, 2, v0\nv_mov_b32 v4, vcc_lo\ns_mov_b64 exec, -1", {{0, 3}, {1, 3}, {2, OLD}, {63, OLD}}},
    {ALL, "ds_write_b32 v20, v20\nds_add_rtn_u32 v4, v20, v1\nwait_lds 0", {{0, 0}, {1, 100}, {2, 201}, {3, 303}}},
};
// clang-format on

static char *wrap(const test_target *target, const char *setup, const char *text) {
  enum { CAPACITY = 4096 };
  char *body = malloc(CAPACITY);
  (void)snprintf(body, CAPACITY,
                 "s_load_dwordx2 s[10:11], s[4:5], 4\ns_load_dword s9, s[4:5], 0\nwait_scalar\ns_cmp_eq_u32 0, 1\n"
                 "v_mov_b32 v1, s9\nv_mov_b32 v2, s10\nv_mov_b32 v3, s11\nv_mov_b32 v20, 0\n"
                 "v_mov_b32 v4, %d\nv_mov_b32 v5, v4\n%s\n%s\n"
                 "v_lshlrev_b32 v10, 3, v0\nglobal_store_dwordx2 v10, v[4:5], s[6:7]",
                 OLD, setup, text);
  // VCC stands for the wave's lane mask, and v_add_U32 for the addition without a carry.
  bool is_rdna = target->bit & RDNA;
  const char *const spellings[][2] = {
      {"VCC", is_rdna ? "vcc_lo" : "vcc"}, {"U32", is_rdna ? "nc_u32" : "u32"}, {"\n", "\nsettle\n"}};
  for (size_t i = 0; i < COUNT(spellings); i++) {
    size_t old_length = strlen(spellings[i][0]), length = strlen(spellings[i][1]);
    for (char *at = body; (at = strstr(at, spellings[i][0])); at += length) {
      memmove(at + length, at + old_length, strlen(at + old_length) + 1);
      memcpy(at, spellings[i][1], length);
    }
  }
  return body;
}

static int check(const test_module *module, size_t index, const char *text, const uint32_t inputs[3], unsigned word,
                 uint32_t expected) {
  uint32_t outputs[2 * 64];
  test_run run = {.index = index, .input = inputs, .input_size = 12, .output = outputs, .output_size = sizeof outputs};
  const char *fault = run_kernel(module, &run);
  if (fault)
    print_error("%s: %s\n", module->target->name, fault);
  else if (outputs[word] != expected)
    print_error("%s: v%u of lane %u is %#x, not %#x, after\n%s\n", module->target->name, 4 + word % 2, word / 2,
                outputs[word], expected, text);
  return fault || outputs[word] != expected;
}

static void instructions_follow_the_isa(void **state) {
  (void)state;
  enum { VALUES = COUNT(value_cases), LANES = COUNT(lane_cases) };
  int failures = 0;
  for (const test_target *target = targets; target != targets + COUNT(targets); target++) {
    char *bodies[VALUES + LANES] = {0};
    for (size_t i = 0; i < VALUES; i++)
      if (value_cases[i].families & target->bit)
        bodies[i] = wrap(target, "", value_cases[i].text);
    for (size_t i = 0; i < LANES; i++)
      if (lane_cases[i].families & target->bit)
        bodies[VALUES + i] = wrap(target, "v_add_U32 v1, 100, v0", lane_cases[i].text);
    test_module module = assemble(target, (const char *const *)bodies, COUNT(bodies));
    for (size_t i = 0; i < VALUES; i++)
      for (unsigned word = 0; bodies[i] && word < 2; word++)
        failures += check(&module, i, value_cases[i].text, value_cases[i].inputs, 2 * (target->lanes - 1) + word,
                          value_cases[i].expected[word]);
    for (size_t i = 0; i < LANES; i++)
      for (size_t k = 0; bodies[VALUES + i] && k < 4; k++)
        failures += check(&module, VALUES + i, lane_cases[i].text, (uint32_t[3]){0}, 2 * lane_cases[i].expected[k].lane,
                          lane_cases[i].expected[k].value);
    close_module(&module);
    for (size_t i = 0; i < COUNT(bodies); i++)
      free(bodies[i]);
  }
  assert_int_equal(failures, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(instructions_follow_the_isa)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
