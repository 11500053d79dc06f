# The stubs compile cleanly as C99 and C++, and hold the very bytes of the kernel folder.
source "$(dirname "$0")/common.sh"

test_stubs_hold_the_folder() {
  exits 0 lanegen build --format q8_0,iq2_xxs --op get_rows --name my-kernels -o out
  cat >dump.c <<'C'
#include "my-kernels.h"
#include <stdio.h>

int main(void) {
  const lg_library *library = my_kernels_library();
  for (size_t i = 0; i < library->file_count; i++)
    fwrite(library->files[i].data, 1, library->files[i].size, stdout);
  return 0;
}
C
  local compiler
  for compiler in "cc -std=c99" "c++ -x c++ -std=c++11" "clang-22 -std=c99"; do
    $compiler -pedantic -Wall -Wextra -Werror -I out -I "$LG_SOURCE_DIR/runtime/include" dump.c out/my-kernels.c -o dump
    ./dump | cmp - <(LC_ALL=C && cat out/gfx1151/*)
  done
}

# Each header that the compilers read for an ordinary program, if it can be named without a folder.
test_no_name_hides_a_header() {
  local compiler name count=0
  printf '#include <%s.h>\n' lanegen stdio stdlib string math limits >program.c
  for compiler in cc clang-22; do
    for name in $($compiler -M -I "$LG_SOURCE_DIR/runtime/include" program.c | grep -oP 'include/\K[^/ ]+(?=\.h\b)'); do
      exits 2 lanegen build "${small[@]}" --name "$name" -o out
      count=$((count + 1))
    done
  done
  ((count > 15)) || fail "only $count headers were tried"
}

run_tests "$@"
