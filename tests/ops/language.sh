#!/usr/bin/env bash
# Op files, as the manual has a newcomer write them, and their mistakes.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

run_commands_of() {
  example "$1" sh >commands.sh
  PATH=$(dirname "$LANEGEN"):$PATH exits 0 bash -e commands.sh
}

write_cumsum() {
  example docs/writing-a-kernel.md lua 1 >cumsum.lua
  example docs/writing-a-kernel.md lua 2 >cumsum_kernel.lua
}

test_adding_an_op() {
  example docs/adding-an-op.md lua >diag_mask_inf.lua
  run_commands_of docs/adding-an-op.md
  says "2 passed, 0 failed"
  edit diag_mask_inf.lua 's/:gt(/:ge(/'
  exits 1 lanegen check --op diag_mask_inf.lua
  says "0 passed, 2 failed"
}

test_writing_a_kernel() {
  write_cumsum
  run_commands_of docs/writing-a-kernel.md
  equal "$(grep -c '2 passed, 0 failed' <<<"$said")" 2
}

test_a_kernel_awaits_its_inputs_unless_it_says_where() {
  write_cumsum
  lanegen show --op cumsum.lua --target sm_90 --asm >default.ptx
  equal "$(grep -o -m 2 'griddepcontrol.wait\|ld.global' default.ptx | xargs)" "griddepcontrol.wait ld.global"
  edit cumsum_kernel.lua 's/^ *body = function(a)/& target.release_next() target.await_inputs()/'
  lanegen show --op cumsum.lua --target sm_90 --asm >placed.ptx
  equal "$(grep -o 'griddepcontrol[a-z._]*' placed.ptx | xargs)" "griddepcontrol.launch_dependents griddepcontrol.wait"
}

test_a_kernel_cannot_test_what_lua_cannot_know() {
  write_cumsum
  edit cumsum_kernel.lua 's/^ *local total, distance = sum, 1/& if column:lt(3) then sum = -sum end/'
  exits 1 lanegen build --op cumsum.lua -o out
  says "cumsum_kernel.lua:22: " "Lua cannot test it"
  write_cumsum
  edit cumsum_kernel.lua 's/(lane & distance):ne(0)/& or lane:eq(0)/'
  exits 1 lanegen build --op cumsum.lua -o out
  says "cumsum_kernel.lua:25: " "join bools with |"
  write_cumsum
  edit cumsum_kernel.lua 's/threads = target.wave/threads = x.ne0:lt(9) and 32 or 64/'
  exits 1 lanegen build --op cumsum.lua -o out
  says "cumsum_kernel.lua:10: " "Lua cannot test it"
  absent out
}

# refused SED-SCRIPT MESSAGE
refused() {
  example docs/adding-an-op.md lua >mine.lua
  edit mine.lua "$1"
  exits 1 lanegen build --op mine.lua -o out
  says "mine.lua" "$2"
  absent out
}

test_mistakes_in_an_op() {
  refused 's/kind = 1000/kind = 5/' "both claim kind 5"
  refused 's/like = "x"/like = "y"/' "there is no input 'y'"
  refused 's/"x", "f32"/"x", "f64"/' "cannot be of type 'f64'"
  refused 's/p.past/p.future/' "has no parameter future"
  refused 's/-math.huge, x)/-math.huge, lg.sum(x))/' "only a \`row\` or a \`scan\` formula"
  refused 's/^  element = /  elements = /' "has no key 'elements'"
  refused 's/function(x, p, at)/function(x, p, at, t) t.x:put(at, x)/' "'x' is an input, and is not written"
}

test_the_header_and_the_manual_name_every_op() {
  exits 0 lanegen build --op fill -o out
  awk '$1 == "op" { print toupper($2), $3 }' out/gfx1151/lanegen.signatures >declared
  sed -n 's/^  LG_OP_\([A-Z0-9_]*\) = \([0-9]*\),$/\1 \2/p' "$LG_SOURCE_DIR/runtime/include/lanegen.h" >named
  exits 0 diff declared named
  local name
  while read -r name _; do
    exits 0 grep -F "\`${name,,}\`" "$LG_SOURCE_DIR/docs/ops.md"
  done <declared
}

write_format() {
  cat >mine.lua <<'LUA'
return lg.format {
  name = "mine", ggml_type = 300, weights = 8, bytes = 5, lanes = 1,
  layout = { { "d", bf16 }, { "qs", u8, 3 } },
  lane = function(block)
    return lg.group { at = 0, codes = block.qs:packed(3):slice(0, 8), scale = block.d }
  end,
  encode = function(x)
    return { d = x[8] / 7, qs = (x / x[8] * 7 + 0.5):int() }
  end,
}
LUA
}

# 0 to 7 in three bits each are the octal number 76543210.
test_a_users_format_gets_the_quantizing_stores() {
  write_format
  local weights='[0,2,4,6,8,10,12,14]' bytes='[0,64,136,198,250]'
  exits 0 lanegen check --format mine.lua --op set_rows --trial "x=16x1:$weights ids=1:[0] dst=16x1:format:$bytes"
  says "1 passed"
  exits 0 lanegen check --format mine.lua --op cpy --trial "x=16:format:$bytes dst=16:f32:$weights"
  says "1 passed"
}

test_mistakes_in_an_encode() {
  local case
  for case in "s/:int()//|gives a float for 'qs'" "s/d = x\[8\] \/ 7, //|needs 'd'" "s/x\[8\] \/ 7/x/|8 values for 'd'"; do
    write_format
    edit mine.lua "${case%|*}"
    exits 1 lanegen build --format mine.lua --op get_rows -o out
    says "mine.lua:" "${case#*|}"
  done
}

run_tests "$@"
