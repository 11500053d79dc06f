#!/usr/bin/env bash
# Mistakes in what a user's fused op stands for.
# shellcheck source=tests/support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

# build_with STATUS PATTERN
build_with() {
  cat >hypot.lua <<LUA
return lg.op {
  name = "hypot", kind = 1000, max_nmse = 1e-7,
  inputs = { { "a", "f32" }, { "b", "f32", like = "a" } }, result = { like = "a" },
  element = function(a, b)
    return lg.sqrt(a * a + b * b)
  end,
  stands_for = function(pattern, op, t)
    pattern { $2 }
  end,
}
LUA
  exits "$1" lanegen build --op ./hypot.lua -o kernels
}

test_a_mistake_is_named_with_its_file() {
  build_with 1 "dst = op.sqrt { op.plus { t.a, t.b } }"
  says "hypot.lua: in what hypot stands for: there is no op 'plus'"
  build_with 1 "dst = op.sqrt { op.add { t.a } }"
  says hypot.lua "add needs its"
  build_with 1 "dst = op.sqrt { op.add { t.a, t.b, gain = 2 } }"
  says hypot.lua "add has no parameter 'gain'"
  build_with 1 "dst = op.sqrt { op.sqr { t.a } }"
  says hypot.lua "it leaves out 'b'"
  build_with 1 "dst = op.add { t.a, t.b }"
  says hypot.lua:8 "2 to 24 nodes"
  build_with 1 "dst = op.sqrt { op.add { t.a, op.reshape(t.b, { 4 }) } }"
  says hypot.lua:8 "only a node has views"
  build_with 1 "result = op.sqrt { op.add { t.a, t.b } }"
  says hypot.lua:8 "no key 'result'"
  absent kernels
  build_with 0 "dst = op.sqrt { op.add { op.sqr { t.a }, op.sqr { t.b } } }"
  grep -q '^pattern hypot$' kernels/gfx1151/lanegen.signatures || fail "the pattern was not written"
}

run_tests "$@"
