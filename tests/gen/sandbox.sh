# What a template can reach, and how its mistakes are told.
source "$(dirname "$0")/common.sh"

# refused LUA TEXT...: a template whose second line is LUA fails there.
refused() {
  printf -- '-- a mistake\n%s\n' "$1" >bad.lua
  exits 1 lanegen list --format bad.lua
  says "bad.lua:2:" "2 | $1" "${@:2}"
}

test_nothing_outside_is_reachable() {
  local name
  for name in io os debug package load loadfile dofile math.random string.dump; do
    refused "$name()" "${name#*.}"
  done
  printf '\033LuaT' >bad.lua
  exits 1 lanegen list --format bad.lua
  equal "$said" "lanegen: bad.lua:1: this is not Lua source in UTF-8"
}

test_mistakes_name_and_quote_their_line() {
  refused 'x = = 1' "unexpected symbol near '='"
  refused 'error({})'
  refused 'return lg.format {}'
  refused 'local function f() return f() end f()' "stack overflow"
  refused 'lg.codebook "iq2xxs"' "did you mean 'iq2_xxs'?"
  refused 'require "helpers.paking"' "did you mean 'packing'?"
  refused 'require "../x"' "not a module's name"
}

test_lines_are_counted_however_they_end() {
  local end
  for end in '\r' '\r\n'; do
    printf -- "-- a mistake$end${end}error 'here'$end-- after$end" >bad.lua
    exits 1 lanegen list --format bad.lua
    says "bad.lua:3: here" "3 | error 'here'"
  done
}

test_a_long_path_is_not_cut() {
  local folder=$PWD/a-folder-whose-name-alone-is-longer-than-the-sixty-bytes-that-lua-keeps
  mkdir "$folder" elsewhere
  printf '\nlocal t = nil\nreturn t.x\n' >"$folder/helper.lua"
  echo 'require "helper"' >"$folder/bad.lua"
  cd elsewhere
  exits 1 lanegen list --format "$folder/bad.lua"
  says "$folder/helper.lua:3:" "3 | return t.x"
}

test_a_codebook_is_blamed_beside_its_template() {
  printf '# levels: 1 2\n# entries: 2\n# width: 1\n0 2\n' >book.txt
  refused 'lg.codebook "book.txt"' "book.txt:4:" "level 2"
}

test_modules_that_require_each_other() {
  echo 'return require "other"' >one.lua
  echo 'return require "one"' >other.lua
  echo 'require "one"' >bad.lua
  exits 1 lanegen list --format bad.lua
  says "other.lua:1:" "requires itself"
}

test_the_word_return_stays_in_strings_and_comments() {
  cat >bad.lua <<'LUA'
local returned = "return\"return" .. 'return' .. [==[return]]return]==] -- it's a return
--[[ return
" ]] error(returned)
LUA
  exits 1 lanegen list --format bad.lua
  says 'bad.lua:3: return"returnreturnreturn]]return'
}

test_pairs_has_one_order() {
  cat >bad.lua <<'LUA'
local keys = {}
for key in pairs { e = 1, b = 1, [7] = 1, d = 1, a = 1, [-2] = 1, c = 1 } do keys[#keys + 1] = key end
error(table.concat(keys, " "))
LUA
  exits 1 lanegen list --format bad.lua
  says "-2 7 a b c d e"
}

test_files_as_people_save_them() {
  local folder="données \"d'été\", 模型 \$x"
  own_format plain.lua mine 200
  mkdir "$folder"
  { printf '\xef\xbb\xbf-- café\n'; cat plain.lua; } | sed 's/$/\r/' >"$folder/mon format.LUA"
  exits 0 lanegen build --format plain.lua --op get_rows -o plain
  exits 0 lanegen build --format "$folder/mon format.LUA" --op GET_ROWS --target GFX1151 -o "$folder/out"
  equal "$(fingerprint plain)" "$(fingerprint "$folder/out")"
}

run_tests "$@"
