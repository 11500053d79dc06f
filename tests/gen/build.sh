# `lanegen build`: what it chooses, and what it leaves when things go wrong.
source "$(dirname "$0")/common.sh"

# link_fails SCRIPT TEXT: with this as the linker, the build names the kernel and leaves `out` as it was.
link_fails() {
  local before
  before=$(fingerprint out)
  [[ -z $1 ]] || program linker "$1"
  LANEGEN_LLD=$PWD/linker exits 1 lanegen build "${small[@]}" -o out
  says gfx1151/q8_0.get_rows "$2"
  equal "$(fingerprint out)" "$before"
}

test_a_link_step_that_fails() {
  exits 0 lanegen build "${small[@]}" -o out
  link_fails '' "cannot start"
  link_fails 'kill -9 $$' "signal 9"
  link_fails 'echo no space >&2; exit 1' "no space"
  link_fails 'exit 0' "wrote nothing"
  link_fails 'ld.lld-22 "$@" | head -c 200' "whole ELF"
  LANEGEN_LLD=$PWD/linker exits 1 lanegen build "${small[@]}" -o fresh
  absent fresh
}

test_a_compiler_that_dies_silently() {
  exits 0 lanegen build "${small[@]}" -o out
  link_fails 'kill -9 $PPID' "worker process was ended by signal 9"
}

# own_target CPU: RDNA 3's primitives, for another processor.
own_target() {
  cat >"$1.lua" <<LUA
return { setmetatable({ name = "$1", cpu = "$1" }, { __index = require("targets.rdna3")[1] }) }
LUA
}

test_a_file_that_describes_no_target() {
  touch empty.lua
  exits 1 lanegen build --target empty.lua -o out
  says "lanegen: empty.lua: a target file must return a list of targets"
  echo 'return { { name = "mine" } }' >bare.lua
  exits 1 lanegen build --target bare.lua -o out
  says "lanegen: bare.lua: target 1 has no 'vendor'"
}

test_a_kernel_that_llvm_cannot_compile() {
  own_target gfx1030 # it has no matrix instructions: LLVM aborts
  exits 1 lanegen build --target gfx1030.lua --format q8_0 --op mul_mat -o out
  says gfx1030/q8_0.mul_mat. "Cannot select"
  own_target gfx900 # it lacks a shuffle: LLVM reports an error, and then success
  exits 1 lanegen build --target gfx900.lua --format q8_0 --op mul_mat -o out
  says gfx900/q8_0.mul_mat.
  absent out
}

test_job_count_order_cache_and_path_change_no_byte() {
  exits 0 lanegen build --format q8_0,iq2_xxs,q2_k --op get_rows -j 1 -o one
  says "3 compiled, 0 reused"
  exits 0 lanegen build --format q2_k,iq2_xxs --format Q8_0,q2_k --op get_rows -j 16 --no-cache -o "else/where 16/"
  exits 0 lanegen build --format q8_0,iq2_xxs,q2_k --op get_rows -o warm
  says "0 compiled, 3 reused"
  equal "$(fingerprint "else/where 16")" "$(fingerprint one)"
  equal "$(fingerprint warm)" "$(fingerprint one)"
  exits 1 grep -r -F -e "$PWD" -e "$LG_SOURCE_DIR" one
  exits 0 lanegen build "${small[@]}" --no-cache -o alone
  cmp <(cat alone/gfx1151/q8_0.*) <(cat one/gfx1151/q8_0.*)
}

test_a_target_file_runs_on_the_simulator() {
  own_target gfx1100
  local file="A Folder whose name alone is longer than the name of any target can be/My GPU.lua"
  mkdir "$(dirname "$file")"
  mv gfx1100.lua "$file"
  exits 0 lanegen check "${small[@]}" --target "$file"
  says "device: sim" "target gfx1100" " 0 failed"
  exits 2 lanegen check "${small[@]}" --target "$LG_SOURCE_DIR/targets/rdna3.lua"
  says "name one target" rdna3.lua
}

test_kernels_of_another_gpu_name_both() {
  own_target gfx1100
  exits 0 lanegen build "${small[@]}" --target gfx1100.lua -o out
  LANEGEN_HRX_LIBRARY=$LG_BINARY_DIR/lib/liblanegen-sim.so LANEGEN_SIM_TARGET=gfx1151 \
    exits 1 "$LG_BINARY_DIR/bin/lanegen-run" check --kernels out
  says gfx1100 gfx1151
  does_not_say unsupported
}

test_a_new_build_replaces_the_old_and_keeps_other_files() {
  exits 0 lanegen build --format q4_0 --op get_rows --name old -o out
  exits 0 lanegen build "${small[@]}" -o fresh
  cp -r out mixed
  exits 0 lanegen build "${small[@]}" -o out
  equal "$(fingerprint out)" "$(fingerprint fresh)"

  echo mine | tee mixed/notes.txt >mixed/gfx1151/notes.txt
  (cd mixed && exits 0 lanegen build "${small[@]}" -o .)
  rm mixed/notes.txt mixed/gfx1151/notes.txt
  equal "$(fingerprint mixed)" "$(fingerprint fresh)"

  mkdir site
  echo '{"name": "my web app"}' >site/manifest.json
  exits 1 lanegen build "${small[@]}" -o site
  says "did not write"
  equal "$(ls -A site)" manifest.json

  mkdir src
  echo 'int mine;' >src/kernels.c
  exits 1 lanegen build "${small[@]}" -o src
  says "kernels.c that lanegen did not write"
  equal "$(ls -A src) $(<src/kernels.c)" "kernels.c int mine;"

  rm out/manifest.json # stubs are known without it
  exits 0 lanegen build "${small[@]}" -o out
}

test_an_unchanged_header_keeps_its_time() {
  exits 0 lanegen build "${small[@]}" -o out
  touch -d 2001-01-01 out/kernels.[ch]
  exits 0 lanegen build "${small[@]}" -o out
  equal "$(find out -name 'kernels.[ch]' -newermt 2002-01-01)" out/kernels.c
}

test_a_full_disk() {
  mkdir disk
  exits 0 lanegen build --format q4_0 --op get_rows -o disk/out
  exits 0 lanegen build "${small[@]}" -o filler # so that nothing has to be compiled below
  local before
  before=$(fingerprint disk)
  exits 1 bash -c 'ulimit -f 1; exec "$LANEGEN" build "$@" -o disk/out' - "${small[@]}"
  says "cannot write" "left as it was"
  equal "$(fingerprint disk)" "$before"
}

test_a_kill_in_the_middle() {
  mkdir disk
  exits 0 lanegen build --format q4_0 --op get_rows -o disk/out
  local before worker
  before=$(fingerprint disk)
  mkfifo reached released
  program linker "echo \$PPID >reached; cat released"
  LANEGEN_LLD=$PWD/linker "$LANEGEN" build "${small[@]}" -o disk/out &
  worker=$(<reached)
  kill -9 $!
  wait $! 2>/dev/null || true
  timeout 10 bash -c "while grep -qs '^State:.[^Z]' /proc/$worker/status; do sleep 0.05; done" || fail "the worker lives on"
  echo >released
  equal "$(fingerprint disk)" "$before"

  mkdir -p disk/.out.lanegen-draft/gfx1151 # as a kill while writing leaves it
  touch disk/.out.lanegen-draft/gfx1151/half.hsaco
  exits 0 lanegen build --format q4_0 --op get_rows -o disk/out
  equal "$(fingerprint disk)" "$before"
}

test_builds_into_one_folder_take_turns() {
  exits 0 lanegen build "${small[@]}" -o fresh
  local builds=() build
  for build in 1 2 3 4; do
    lanegen build "${small[@]}" -q -o out &
    builds+=($!)
  done
  for build in "${builds[@]}"; do wait "$build"; done
  equal "$(fingerprint out)" "$(fingerprint fresh)"
}

test_clashes_name_both_templates() {
  own_format a/one.lua mine 200
  own_format b/one.lua mine 201
  own_format b/two.lua other 200
  own_format b/three.lua third 2
  exits 1 lanegen build --format a/one.lua,b/one.lua -o out
  says a/one.lua b/one.lua "name 'mine'"
  exits 1 lanegen build --format a/one.lua,b/two.lua -o out
  says a/one.lua b/two.lua "type id 200"
  exits 1 lanegen build --format q4_0,b/three.lua -o out
  says q4_0.lua b/three.lua "type id 2"
  exits 0 lanegen build --format a/one.lua,./a/../a/one.lua --op get_rows -o out
}

test_a_template_overrides_the_built_in_of_its_name() {
  own_format mine.lua q4_0 200
  exits 0 lanegen build --format q4_0,mine.lua --op get_rows -o out
  grep -q '^format q4_0 200 32 34 ' out/gfx1151/q4_0.get_rows.plan
}

test_pairs_and_caches() {
  exits 0 lanegen build "${small[@]}" --pair q4_0+q8_0 -o out
  equal "$(plans_in out/gfx1151)" "q4_0+q8_0.mul_mat_swiglu.plan q8_0.get_rows.plan"
  exits 1 lanegen build --format q8_0,q6_k --kv q8_0+q4_0 --offline -o out
  says gfx1151/q8_0.flash_attn_ext gfx1151/q8_0+q4_0.flash_attn_ext gfx1151/q6_k.mul_mat_swiglu
  does_not_say q6_k.flash_attn_ext
  exits 1 lanegen build --format q6_k --op flash_attn_ext --offline -o out
  says gfx1151/q6_k.flash_attn_ext
}

# integer BYTES VALUE
integer() {
  local i
  for ((i = 0; i < $1; i++)); do printf "\\x$(printf %02x $(($2 >> 8 * i & 255)))"; done
}

# model FILE NAME:TYPE...: matrices of 2 rows of 256.
model() {
  local tensor name offset=0 block_bytes=([2]=18 [3]=20 [8]=34 [200]=34)
  {
    printf GGUF && integer 4 3 && integer 8 $(($# - 1)) && integer 8 0
    for tensor in "${@:2}"; do
      name=${tensor%:*}
      integer 8 ${#name} && printf %s "$name" && integer 4 2 && integer 8 256 && integer 8 2
      integer 4 "${tensor#*:}" && integer 8 $offset
      offset=$((offset + 16 * block_bytes[${tensor#*:}]))
    done
  } >"$1"
  truncate -s $((4096 + offset)) "$1"
}

test_a_model_gets_just_what_it_needs() {
  model m.gguf token_embd.weight:8 output.weight:2 blk.0.ffn_gate.weight:2 blk.0.ffn_up.weight:3
  exits 1 lanegen build --model m.gguf --offline -o out
  equal "$(grep -oP 'gfx1151/\K\S+\.(mul_mat\w*|get_rows)$' <<<"$said" | LC_ALL=C sort | xargs)" "$(echo \
    {f16,f32}.{get_rows,mul_mat} q4_0+q4_1.mul_mat_swiglu {q4_0,q4_1}.{get_rows,mul_mat} q8_0.get_rows)"
  says gfx1151/rms_norm gfx1151/set_rows
  does_not_say q8_0.set_rows
  example docs/adding-an-op.md lua >mine.lua
  exits 1 lanegen build --model m.gguf --op all,mine.lua --offline -o out
  says gfx1151/{diag_mask_inf,get_rows,f32.mul_mat,f32.get_rows}
  exits 1 lanegen build --model m.gguf --kv q8_0+q5_0 --offline -o out
  says q8_0+q5_0.flash_attn_ext q8_0.mul_mat {q8_0,q5_0}.{set_rows,cpy,get_rows}
  exits 0 lanegen build --model m.gguf --op get_rows --depfile out.d -o out
  equal "$(plans_in out/gfx1151)" q8_0.get_rows.plan
  said=$(<out.d)
  says out/kernels.c: /m.gguf templates/formats/q8_0.lua

  model fork.gguf token_embd.weight:200
  exits 1 lanegen build --model fork.gguf -o out
  says token_embd.weight 200
  own_format mine.lua mine 200
  exits 0 lanegen build --model fork.gguf --format mine.lua --op get_rows -o out
  equal "$(plans_in out/gfx1151)" mine.get_rows.plan
}

run_tests "$@"
