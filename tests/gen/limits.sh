# Templates that run wild are stopped at their line, within 20 s of processor time and 2 GiB.
source "$(dirname "$0")/common.sh"

stopped() {
  printf -- '-- wild\n%s\n' "$1" >wild.lua
  exits 1 bash -c 'ulimit -t 20 -v $((2 << 20)); exec "$LANEGEN" build --format wild.lua -o out'
  says "wild.lua:2:" "$2"
  absent out
}

test_a_loop_that_catches_errors() {
  stopped 'while true do pcall(function() while true do end end) end' "time limit"
}

test_a_pattern_that_never_returns() {
  stopped '("a"):rep(60):find(("a*"):rep(30) .. "b")' "time limit"
}

test_a_lane_function_that_never_ends() {
  stopped 'return lg.format { name = "wild", ggml_type = 200, weights = 32, bytes = 34, lanes = 1,'\
' layout = { { "d", f16 }, { "qs", i8, 32 } }, lane = function(b) for i = 1, 1e18 do local _ = b.d * i end end }' ""
  [[ $said == *"time limit"* ]] || says "values were traced" # whichever limit this machine meets first
}

test_a_table_that_holds_itself() {
  echo 'local t = {} for i = 1, 100 do t[i] = t end
    return { setmetatable({ limits = t }, { __index = require("targets.rdna3")[1] }) }' >wild.lua
  exits 1 timeout 100 "$LANEGEN" build --target wild.lua -o out
  says wild.lua limit
}

test_a_loop_that_prints() {
  stopped 'local s = ("x"):rep(1 << 16) for _ = 1, 1 << 10 do print(s) end error "done"' "limit of 1 MiB"
  ((${#said} < 2 << 20)) || fail "it printed ${#said} bytes"
}

test_many_small_values() {
  stopped 'local t = {} while true do t = { t, t, t, t, t, t, t, t } end' "memory limit"
}

test_one_huge_value() {
  stopped 'pcall(string.rep, "x", 1 << 30)' "memory limit"
}

test_a_huge_file() {
  truncate -s 1G huge.lua
  exits 1 lanegen build --format huge.lua -o out
  says huge.lua "limit"
}

run_tests "$@"
