#!/usr/bin/env bash
# The cache as builds see it.
source "$LG_SOURCE_DIR/tests/support.sh"

# Switches to a copy of the program and its data, which a test may edit.
copy_lanegen() {
  mkdir -p "$1/bin"
  cp "$LG_BINARY_DIR/bin/lanegen" "$1/bin"
  cp -rL "$LG_BINARY_DIR/share" "$1"
  LANEGEN=$PWD/$1/bin/lanegen
  data=$1/share/lanegen
}

# builds COMPILED REUSED [OPTION...]
builds() {
  exits 0 lanegen build --format iq4_nl,q4_1 --op get_rows -o out "${@:3}"
  says ": $1 compiled, $2 reused"
}

entries() {
  find cache -type f | sort
}

test_a_warm_build_compiles_nothing_and_gives_the_same_bytes() {
  builds 2 0 -j 1
  builds 0 2 -j 2 -o warm
  builds 2 0 --no-cache -o uncached
  diff -r out warm
  diff -r out uncached
}

test_the_key_ignores_places_times_and_other_formats() {
  mkdir here "thère, too"
  cp "$LG_SOURCE_DIR/templates/formats/q8_0.lua" here
  cp here/q8_0.lua "thère, too"
  builds 3 0 --format here/q8_0.lua
  copy_lanegen "moved install"
  builds 1 3 --format "thère, too/q8_0.lua" --format q4_0 --name other -o elsewhere
}

test_an_edit_recompiles_what_read_the_file() {
  copy_lanegen copy
  builds 2 0 -o first
  edit $data/templates/codebooks/iq4_nl.txt 's/ -104 / -105 /'
  builds 1 1
  says "differ in $data/templates/codebooks/iq4_nl.txt"
  exits 1 diff -r first out
  edit $data/templates/codebooks/iq4_nl.txt 's/ -105 / -104 /'
  builds 0 2
  diff -r first out

  echo '-- edited' >>$data/templates/formats/q4_1.lua
  builds 1 1
  echo '-- edited' >>$data/templates/helpers/iq1.lua
  builds 0 2
  local shared
  for shared in templates/helpers/packing.lua lua/lanegen/jobs.lua; do
    echo '-- edited' >>$data/$shared
    builds 2 0
  done
}

test_another_target_compiler_or_linker_recompiles() {
  copy_lanegen copy
  builds 2 0
  builds 2 0 --target sm_90

  printf '#!/bin/sh\nexec ld.lld-22 "$@"\n' >linker
  chmod +x linker
  LANEGEN_LLD=$PWD/linker builds 2 0
  says "differ in linker"

  # A program of other source has another digest of it.
  local digest
  digest=$(grep -oE '[0-9a-f]{64}' "$LG_BINARY_DIR/gen/source_digest.c")
  edit "$LANEGEN" "s/$digest/$(tr 0-9a-f 1-9a-f0 <<<"$digest")/"
  LANEGEN_LLD=$PWD/linker exits 1 lanegen build --format iq4_nl --op get_rows -o out --offline
  says "gfx1151/iq4_nl.get_rows: lanegen's source differs"
  LANEGEN_LLD=$PWD/linker builds 2 0
}

test_requests_that_differ_only_in_the_grid_get_their_own() {
  local order rows
  for order in "1 2" "2 1"; do
    for rows in $order; do
      LANEGEN_CACHE_DIR="cache $order" exits 0 lanegen build --format q4_0 --op mul_mat --knob "decode1.rows=$rows" \
        -o "$order/$rows"
      says ": 1 compiled"
    done
  done
  diff -r "1 2" "2 1"
  exits 1 diff "1 2"/{1,2}/gfx1151/q4_0.mul_mat.plan
}

test_an_entry_cut_short_is_a_miss_and_is_mended() {
  builds 2 0 -o first
  local divisor entry
  for divisor in 2 1000000000; do
    for entry in $(entries); do
      truncate -s $(($(stat -c %s "$entry") / divisor)) "$entry"
    done
    exits 1 lanegen cache verify
    says "$entry is damaged: it is cut short"
    builds 2 0
    diff -r first out
    exits 0 lanegen cache verify
  done
  builds 0 2
}

test_eight_builds_fill_one_cache_at_once() {
  local i builders=()
  for i in {1..8}; do
    # Half of them evict everything as they end, under the feet of the others.
    LANEGEN_CACHE_MAX_SIZE=$((i % 2))G lanegen build --format iq4_nl,q4_1 --op get_rows -o "out$i" 2>>errors >/dev/null &
    builders+=($!)
  done
  for i in {1..8}; do
    wait "${builders[i - 1]}"
  done
  for i in {2..8}; do
    diff -r out1 "out$i"
  done
  equal "$(<errors)" ""
  exits 0 lanegen cache verify
}

test_the_manual_carries_a_cache_to_an_offline_machine() {
  eval "$(example docs/cache.md sh)" >log
  said=$(tail -n 1 log)
  says ": 0 compiled, 1 reused"
  exits 1 lanegen build --offline --format iq4_nl --op get_rows,mul_mat -o more
  says iq4_nl.mul_mat
  absent more
}

test_read_only_and_no_cache_write_nothing() {
  builds 2 0 --no-cache
  LANEGEN_CACHE_READONLY=1 builds 2 0
  absent cache
  builds 2 0
  local before
  before=$(find cache -printf '%p %T@\n')
  export LANEGEN_CACHE_READONLY=1
  builds 1 2 --format q8_0
  exits 1 lanegen cache prune --max-size 0
  says LANEGEN_CACHE_READONLY
  equal "$(find cache -printf '%p %T@\n')" "$before"
}

test_a_build_keeps_to_the_cap_and_survives_a_cache_that_it_cannot_write() {
  LANEGEN_CACHE_MAX_SIZE=8K builds 2 0
  (($(entries | xargs cat | wc -c) <= 8192)) || fail "the cache is over its cap"
  touch file
  LANEGEN_CACHE_DIR=file/cache builds 2 0
  says "the cache was not updated" file/cache
}

test_commands() {
  exits 0 lanegen cache stats
  says "$LANEGEN_CACHE_DIR" "entries  0"
  LANEGEN_CACHE_DIR='' XDG_CACHE_HOME=/xdg exits 0 lanegen cache stats
  says /xdg/lanegen
  LANEGEN_CACHE_DIR='' XDG_CACHE_HOME=relative HOME=/home/me exits 0 lanegen cache stats
  says /home/me/.cache/lanegen
  LANEGEN_CACHE_MAX_SIZE=lots exits 1 lanegen cache stats
  says LANEGEN_CACHE_MAX_SIZE lots

  builds 2 0
  local count
  count=$(entries | wc -l)
  echo >>"$(entries | tail -n 1)"
  exits 0 lanegen cache prune
  says "kept $((count - 1)) of $count entries"
  exits 0 lanegen cache prune --max-size 0
  equal "$(entries)" ""

  exits 1 lanegen cache import out/manifest.json
  says out/manifest.json "not an archive"
  exits 1 lanegen cache import missing
  says missing "No such file"
  exits 1 lanegen cache export missing/archive
  says missing/archive
  mkfifo pipe
  exits 1 lanegen cache export pipe
  says "pipe: it is not a regular file"
  test -p pipe
  touch archive
  ln -s archive link
  exits 0 lanegen cache export link
  test -L link -a -s archive
  exits 2 lanegen cache export
  exits 2 lanegen cache verfy
  says "did you mean 'verify'?"
}

run_tests "$@"
