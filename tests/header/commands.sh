#!/usr/bin/env bash
# import, new and --header.
source "$LG_SOURCE_DIR/tests/support.sh"

copy_header() {
  cp "$LG_SOURCE_DIR"/tests/header/{common,tables}.h .
}

# Checks a fresh copy of the header after an edit.
differs() {
  copy_header
  edit "$1" "$2"
  exits 1 lanegen import common.h --check --format q4_1,iq4_nl
  says "${@:3}"
}

test_import_lists_what_the_compiler_sees() {
  copy_header
  exits 0 lanegen import common.h
  says "block_q4_1: 20 bytes
     0  d          f16
     2  m          f16
     0  dm         f16[2], in a union with the above
     4  qs         u8[16]" "block_Odd: 40 bytes" "24  rows       i16[8]" "table kvalues_iq4nl: int8_t[16]"
  does_not_say block_disabled
  does_not_say block_commented
}

test_check_lists_what_only_one_side_has() {
  copy_header
  exits 0 lanegen import common.h --check --format q4_1,iq4_nl,q8_0
  says "agree with the header (2): iq4_nl, q4_1" "only in the templates (1): q8_0" "only in the header (1): block_Odd"
  exits 2 lanegen import common.h --check --format q41
  says "did you mean 'q4_1'?"
  edit tables.h s/kvalues_iq4nl/renamed/
  exits 0 lanegen import common.h --check --format iq4_nl
  says "iq4_nl: its codebook was not compared"
}

test_check_names_the_field_or_entry() {
  differs common.h 's/ggml_half m;/ggml_half d;/; 0,/ggml_half d;/s//ggml_half m;/' "$(example docs/headers.md text | head -n 1)"
  differs tables.h 's/-65/-64/' "$(example docs/headers.md text | tail -n 1)"
  differs common.h 's/uint8_t qs/int8_t qs/' "q4_1: field 'qs' is u8[16] at byte 4 in the template, but i8[16]"
  differs common.h 's/QK_SMALL 32/QK_SMALL 64/' "iq4_nl: field 'qs'" "q4_1: a block has 20 bytes in the template"
  differs common.h 's/^} block_iq4_nl/uint16_t extra; &/' "iq4_nl: field 'extra' of block_iq4_nl"
  differs tables.h 's/iq4nl, 16/iq4nl, 17/' "iq4_nl: its codebook has 16 entries in the template, but kvalues_iq4nl has 17"
  differs common.h 's/== 20/== 21/' "common.h:" "the size of q4_1"
}

test_build_checks_the_header_first() {
  copy_header
  exits 0 lanegen build --header common.h --format iq4_nl --op get_rows -o out
  edit tables.h 's/-65/-64/'
  exits 1 lanegen build --header common.h --format iq4_nl --op get_rows -o again
  says "iq4_nl: codebook entry 3"
  absent again
}

test_a_table_edited_in_an_included_file_rebuilds_its_kernels() {
  copy_header
  cp "$LG_SOURCE_DIR/templates/formats/iq4_nl.lua" mine.lua
  edit mine.lua 's/lg.codebook(.*/lg.codebook { header = "kvalues_iq4nl", width = 1 }/'
  local build=(lanegen build --header common.h --format "mine.lua,q4_1" --op get_rows --depfile out.d)
  exits 0 "${build[@]}" -o first
  said=$(<out.d)
  says /common.h /tables.h
  exits 0 lanegen build --format iq4_nl --op get_rows -o built-in
  cmp {first,built-in}/gfx1151/iq4_nl.get_rows*.hsaco

  echo '// no table changes' >>common.h
  exits 0 "${build[@]}" -o out
  says ": 0 compiled, 2 reused"
  edit tables.h 's/-65/-64/'
  exits 0 "${build[@]}" -o out
  says ": 1 compiled, 1 reused"
  exits 1 cmp {first,out}/gfx1151/iq4_nl.get_rows*.hsaco

  exits 1 lanegen build --format mine.lua --op get_rows -o out
  says mine.lua: kvalues_iq4nl --header
}

test_new_leaves_only_the_lane_function_to_write() {
  mkdir src include
  (cd src && copy_header)
  echo 'enum ggml_type { GGML_TYPE_IQ3_S = 19, GGML_TYPE_IQ4_NL };' >include/ggml.h
  exits 0 lanegen new IQ4_NL --header src/common.h -o formats/mine.lua
  local build=(lanegen build --header src/common.h --format formats/mine.lua --op get_rows -o out)
  exits 1 "${build[@]}"
  says "mine.lua:$(grep -n 'error(' formats/mine.lua | cut -d : -f 1):" "not written yet"

  edit formats/mine.lua \
    's/error(.*/return lg.group { at = 0, codes = codebook[require("helpers.packing").nibbles(block.qs, 0)], scale = block.d }/'
  exits 0 "${build[@]}"
  exits 0 lanegen build --format iq4_nl --op get_rows -o built-in
  cmp {out,built-in}/gfx1151/iq4_nl.get_rows*.hsaco

  exits 1 lanegen new iq4_nl --header src/common.h -o formats/mine.lua
  says "exists already"
  grep -q nibbles formats/mine.lua
}

test_new_accounts_for_every_byte() {
  copy_header
  exits 0 lanegen new odd --header common.h -o odd.lua
  said=$(<odd.lua)
  says 'header = "odd_grid", width = 8' 'ggml_type = nil, -- TODO' 'weights = 32' 'bytes = 40'
  equal "$(grep -o '{ ".* }' odd.lua | xargs)" \
    "{ tag, i8 } { bytes_1, u8, 3 } { scale, f32 } { bytes_8, u8, 8 } { wide, u8, 8 } { rows, i16, 8 }"
  exits 0 lanegen new odd --header common.h --table halves -o floats.lua
  grep -q 'header = "halves", width = 1' floats.lua
  exits 1 lanegen new q4_2 --header common.h -o none.lua
  says "no block_q4_2" "did you mean 'q4_1'?"
  absent none.lua
  exits 2 lanegen new odd -o none.lua
}

test_ordinary_files_work() {
  local folder="-l'été \"型\""
  mkdir -- "$folder"
  { printf '\xef\xbb\xbf// caf\xe9\n' && sed 's/$/\r/' "$LG_SOURCE_DIR/tests/header/common.h"; } >"$folder/common.h"
  cp -- "$LG_SOURCE_DIR/tests/header/tables.h" "$folder"
  exits 0 lanegen import --check --format iq4_nl -- "$folder/common.h"
  says "agree with the header (1)"
}

test_bad_headers_are_explained() {
  exits 1 lanegen import missing.h
  says missing.h "No such file"
  exits 1 lanegen import .
  says "not a regular file"
  echo '<!DOCTYPE html>' >page.h
  exits 1 lanegen import page.h
  says page.h:1:
  touch empty.h
  exits 1 lanegen import empty.h --check
  says "empty.h declares no block_"
  truncate -s 1G huge.h
  exits 1 lanegen import huge.h
  says huge.h limit
  copy_header
  rm tables.h
  exits 1 lanegen import common.h
  says common.h: "'tables.h' file not found"
}

run_tests "$@"
