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
