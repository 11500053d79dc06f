#!/usr/bin/env bash
# The primitives that each family of GPUs has of its own. IQ2_KT's codes pass 127, which some dot products cannot take.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

unsigned=$LG_SOURCE_DIR/examples/formats/iq2_kt.lua

export LANEGEN_SIM_PARITY=1

test_amd() {
  local target
  for target in gfx1100 gfx1153 gfx1201 gfx942 gfx950; do
    exits 0 lanegen check --device sim --target $target --format "$unsigned" --op mul_mat
  done
}

# Attention hands its weights from one product to the next in registers, so it depends on where each family keeps a
# fragment's values. The simulator also checks CDNA's wait states.
test_attention() {
  local target
  unset LANEGEN_SIM_PARITY # none of these parts its dual-issue pairs
  for target in gfx1201 gfx942 gfx950 "$LG_SOURCE_DIR/tests/templates/emulated_nvidia.lua"; do
    exits 0 lanegen build --target "$target" --format f16,q8_0 --op flash_attn_ext,get_rows -o kernels
    exits 0 "$(dirname "$LANEGEN")/../tests/test_kernels" --kernels kernels --device sim --only attention,caches
  done
}

# Nothing here runs PTX, but the instructions name their operands' signs.
test_nvidia_dot_products_have_the_right_signs() {
  exits 0 lanegen build --target sm_80 --format "$unsigned,q8_0" --op mul_mat --ptxas none -o kernels
  said=$(grep -ho 'dp4a[.a-z0-9]*' kernels/sm_80/iq2_kt.mul_mat.decode1.ptx | sort -u)
  says dp4a.u32.s32
  equal "$(grep -ho 'dp4a[.a-z0-9]*' kernels/sm_80/q8_0.mul_mat.decode1.ptx | sort -u)" dp4a.s32.s32
}

# Stored floats go to the matrix units as they are loaded, and decoded ones through arithmetic.
test_warpgroup_products_keep_ptx_s_rules() {
  local rule=(lua5.4 "$LG_SOURCE_DIR/tests/templates/wgmma_rule.lua") good=kernels/sm_90/bf16.mul_mat.prefill64.ptx
  exits 0 lanegen build --target sm_90 --format q4_0,bf16,f32 --op mul_mat --kv f16 --ptxas none -o kernels
  exits 0 "${rule[@]}" kernels/sm_90/*.prefill*.ptx
  sed 's/wait_group.sync.aligned 0/wait_group.sync.aligned 1/' $good >planted.ptx
  exits 1 "${rule[@]}" planted.ptx
  says "runs across a loop's end" "of a running product"
  sed '/wgmma.fence/d' $good >planted.ptx
  exits 1 "${rule[@]}" planted.ptx
  says "no fence"
}

test_ptx_is_assembled_where_it_can_be() {
  local build=("$LANEGEN" build --target sm_90 --format q8_0 --op get_rows -o kernels)
  PATH=$PWD/tools exits 0 "${build[@]}"
  says "there is no ptxas on the PATH"
  mkdir tools
  printf '#!/bin/sh\necho "ptxas fatal: unsupported .version" >&2\nexit 1\n' >tools/ptxas
  chmod +x tools/ptxas
  PATH=$PWD/tools exits 0 "${build[@]}"
  says "tools/ptxas did not assemble all the PTX"
  exits 1 "${build[@]}" --ptxas tools/ptxas
  says "unsupported .version"
  exits 0 "${build[@]}" --ptxas none
  does_not_say ptxas
  equal "$(find kernels -name '*.cubin')" ""
  command -v ptxas >/dev/null || return 0
  exits 0 "${build[@]}"
  equal "$(find kernels -name '*.cubin' | wc -l)" "$(find kernels -name '*.ptx' | wc -l)"
}

test_a_table_leaves_room_for_the_largest_blocks() {
  cat >large.lua <<'LUA'
local values = {}
for i = 1, 8 * 2048 do
  values[i] = i * 37 % 201 - 100
end
local grid = lg.codebook { width = 8, values = values }
return lg.format {
  name = "large", ggml_type = 1001, weights = 1024, bytes = 2048, lanes = 128,
  layout = { { "d", f16 }, { "qs", u8, 2046 } },
  lane = function(block, i)
    return { lg.group { at = 8 * i, codes = grid[block.qs:packed(16)[i]:bits(0, 11)], scale = block.d } }
  end,
}
LUA
  exits 0 lanegen build --target sm_80 --format large.lua --op mul_mat --ptxas none -o kernels
  [[ -s kernels/sm_80/large.mul_mat.decode8.ptx ]] || fail "there is no kernel for eight tokens"
}

run_tests "$@"
