#!/usr/bin/env bash
# No folder uses another that, directly or not, uses it.
source "$LG_SOURCE_DIR/tests/support.sh"

# tsort fails on a circle, and names its folders.
order_of_folders() {
  find "$@" -name '*.[ch]' -o -name '*.cpp' -o -name '*.lua' | "$LUA" "$LG_SOURCE_DIR/tests/house/uses.lua" | tsort
}

test_the_source_has_no_circle() {
  cd "$LG_SOURCE_DIR" || exit
  exits 0 order_of_folders base gguf gen harness integrations lua runtime sim targets templates
  says gen/driver lua/lanegen/kernel
}

test_a_circle_is_found() {
  mkdir -p src/{a,b,c}
  echo '#include "b/b.h"' >src/a/a.h
  echo 'local c = require "c.c"' >src/b/b.lua
  touch src/b/b.h src/c/c.lua
  exits 0 order_of_folders src
  echo '#include "a/a.h"' >src/c/c.h
  exits 1 order_of_folders src
  says src/a src/b src/c
}

run_tests "$@"
