# The command line: help, hints and exit statuses.
source "$(dirname "$0")/common.sh"

test_every_command_has_help() {
  local command
  for command in list build run check bench show tune import new cache; do
    exits 0 lanegen --help
    says "  $command "
    exits 0 lanegen $command --help
    says "usage: lanegen $command"
  done
  exits 0 lanegen help build
  says --hrx-addon
  exits 2 lanegen
}

test_misspelt_names_get_the_nearest() {
  exits 2 lanegen biuld
  says "did you mean 'build'?"
  exits 2 lanegen build --fromat q2_k -o out
  says "did you mean '--format'?"
  exits 2 lanegen build --format iq2xxs -o out
  says "did you mean 'iq2_xxs'?"
  exits 2 lanegen build --op get_row -o out
  says "did you mean 'get_rows'?"
  exits 2 lanegen build --target gfx11511 -o out
  says "did you mean 'gfx1151'?"
  exits 2 lanegen bench --format iq2xxs --rows 4 --k 256 --tokens 1
  says "did you mean 'iq2_xxs'?"
  absent out
}

test_wrong_usage() {
  exits 2 lanegen build
  says "-o DIR"
  exits 2 lanegen build -o
  exits 2 lanegen build -o out stray
  exits 2 lanegen build -o out -j 0
  exits 2 lanegen build -o out --format q8_0,
  exits 2 lanegen build -o out --model m.gguf --format q8_0
  exits 2 lanegen build -o out --offline --no-cache
  exits 2 lanegen build -o out --knob rows
  exits 2 lanegen build -o out "${small[@]}" --knob no.such=1
  exits 2 lanegen build -o out --name 'x();'
  exits 2 lanegen build -o out --name lanegen
  exits 2 lanegen show --format q8_0
  exits 2 lanegen show "${small[@]}" --ir --asm
  exits 2 lanegen show --format q8_0+q4_0 --op get_rows
  absent out
}

test_missing_files_are_failures() {
  exits 1 lanegen build --format gone.lua -o out
  says gone.lua "No such file"
  exits 1 lanegen build "${small[@]}" --tuning gone.lua -o out
  says gone.lua
  mkdir folder.lua
  exits 1 lanegen build --format folder.lua -o out
  says "not a regular file"
  mkfifo pipe.lua
  exits 1 lanegen build --format pipe.lua -o out
  touch file
  exits 1 lanegen build "${small[@]}" -o file
  says "a file has that name"
  exits 1 bash -c '"$LANEGEN" list --format q8_0 >/dev/full'
  says "standard output"
}

test_list() {
  exits 0 lanegen list --json --format IQ2_XXS
  said=$(tr -d ' \n' <<<"$said")
  says '"formats":[{"name":"iq2_xxs","ggml_type":16,"block_weights":256,"block_bytes":66' '"gfx1151"' \
    '"ops":["get_rows","mul_mat","mul_mat_id","mul_mat_swiglu","flash_attn_ext","rms_norm",'
  exits 0 lanegen list --format iq2_xxs
  says 2.0625
}

test_show() {
  exits 0 lanegen show "${small[@]}" --ir
  says "define" amdgpu_kernel
  exits 0 lanegen show "${small[@]}" --asm
  says s_endpgm
  exits 0 lanegen show "${small[@]}" --plan
  says "lanegen-plan 2"
  exits 0 lanegen show --format iq2_xxs --op mul_mat --variant decode1
  says VGPRs "0 spills" "waves a SIMD" "main loop" v_dot4 "memory at 1 token"
}

run_tests "$@"
