#!/usr/bin/env bash
# Each way to get lanegen into a build, as the manual gives it, ending with a kernel run on the simulator.
source "$LG_SOURCE_DIR/tests/support.sh"
unset LANEGEN MAKEFLAGS

# Twice IQ4_NL's first four levels, and twice its last.
weights="-254 -208 -166 -130 226"

# CMake takes this for a cross build, though its programs run here.
cross=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=another)

install_and_move() {
  exits 0 cmake --install "$LG_BINARY_DIR" --prefix "$PWD/installed"
  prefix="$PWD/moved trée"
  mv installed "$prefix"
}

start_project() {
  mkdir "my app"
  cp "$LG_SOURCE_DIR/tests/cmake/app.c" "my app"
  example docs/cmake.md cmake >"my app/CMakeLists.txt"
}

configure() {
  exits 0 cmake -S "my app" -B "my build" "$@"
}

build() {
  cmake --build "my build" -j 2 --target "${goal-all}"
}

# runs PROGRAM PREFIX
runs() {
  LANEGEN_HRX_LIBRARY=$2/lib/liblanegen-sim.so exits 0 "$1"
  equal "$said" "$weights"
  exits 0 readelf --dynamic "$1"
  does_not_say LLVM
  does_not_say lua
}

builds_nothing() {
  local before
  before=$(find "my build" \( -name '*.[coa]' -o -name app \) -printf '%p %T@\n')
  exits 0 build
  does_not_say Generating
  equal "$(find "my build" \( -name '*.[coa]' -o -name app \) -printf '%p %T@\n')" "$before"
}

# An edit must be later than the last build on a file system with coarse times too.
later_edit() {
  edit "$@"
  while [[ ! $1 -nt "my build/app" ]]; do
    touch "$1"
  done
}

follows_edits() {
  install_and_move
  start_project
  local templates=$prefix/share/lanegen/templates
  cp "$templates/formats/iq4_nl.lua" "my app/my format.lua"
  cp "$templates/codebooks/iq4_nl.txt" "my app/levels.txt"
  cp "$LG_SOURCE_DIR"/tests/header/{common,tables}.h "my app"
  edit "my app/my format.lua" 's/lg.codebook(.*/require "mine"/'
  echo 'return lg.codebook "levels.txt"' >"my app/mine.lua"
  edit "my app/CMakeLists.txt" 's/FORMATS iq4_nl/FORMATS "my format.lua" Q4_1 HEADER common.h/'
  echo 'lanegen_add_kernels(other-kernels FORMATS q8_0 OPS get_rows)' >>"my app/CMakeLists.txt"
  configure -G "$1" "-DCMAKE_PREFIX_PATH=$prefix"
  exits 0 build
  runs "my build/app" "$prefix"
  builds_nothing

  later_edit "my app/levels.txt" 's/ -104 / -100 /'
  exits 0 build
  says ": 1 compiled, 1 reused"
  does_not_say "kernels of other-kernels"
  weights=${weights/-208/-200}
  runs "my build/app" "$prefix"
  later_edit "$templates/formats/q2_k.lua" '$a -- unused here'
  builds_nothing

  later_edit "my app/mine.lua" 's/levels.txt/misspelt.txt/'
  for _ in first second; do
    said=$(build 2>&1) && fail "the build passed"
    says mine.lua:1: misspelt.txt
  done
  later_edit "my app/mine.lua" 's/.*/return lg.codebook { header = "kvalues_iq4nl", width = 1 }/'
  rm "my app/levels.txt"
  exits 0 build
  later_edit "my app/tables.h" 's/-104/-100/; s/-83/-80/'
  exits 0 build
  weights=${weights/-166/-160}
  runs "my build/app" "$prefix"
  builds_nothing
}

test_find_package_with_ninja() {
  follows_edits Ninja
}

test_find_package_with_make() {
  follows_edits "Unix Makefiles"
}

test_paths_that_no_depfile_can_spell() {
  install_and_move
  start_project
  local generator folder="my app/l'été #1 \$x & \"y\" 5%"
  mkdir "$folder"
  sed 's/lg.codebook(.*/lg.codebook "levels.txt"/' "$LG_SOURCE_DIR/templates/formats/iq4_nl.lua" >"$folder/mine.lua"
  edit "my app/CMakeLists.txt" 's/FORMATS iq4_nl/FORMATS "${folder}\/mine.lua"/'
  for generator in Ninja "Unix Makefiles"; do
    rm -rf "my build"
    cp "$LG_SOURCE_DIR/templates/codebooks/iq4_nl.txt" "$folder/levels.txt"
    configure -G "$generator" "-DCMAKE_PREFIX_PATH=$prefix" "-Dfolder=$PWD/$folder"
    exits 0 build
    builds_nothing
    later_edit "$folder/levels.txt" 's/ -104 / -100 /'
    exits 0 build
    weights=${weights/-208/-200} runs "my build/app" "$prefix"
  done
}

test_a_model_in_a_cxx_project() {
  LANEGEN_CACHE_DIR=$LG_BINARY_DIR/test-cache # other tests build the same model
  install_and_move
  start_project
  mv "my app"/app.{c,cpp}
  cp "$LG_SOURCE_DIR"/examples/*/*.gguf "my app/model.gguf"
  edit "my app/CMakeLists.txt" 's/app C)/app CXX)/; s/app.c)/app.cpp)/'
  echo 'lanegen_add_kernels(model MODEL model.gguf OPS mul_mat)' >>"my app/CMakeLists.txt"
  configure -G Ninja "-DCMAKE_PREFIX_PATH=$prefix"
  exits 0 build
  runs "my build/app" "$prefix"
  grep -q mul_mat "my build/lanegen_kernels/model/manifest.json"
}

test_find_package_in_a_cross_build() {
  install_and_move
  start_project
  echo "for another processor" >"$prefix/lib/liblanegen_runtime.a"
  configure -G Ninja "-DCMAKE_PREFIX_PATH=$prefix" "${cross[@]}"
  exits 0 build
  runs "my build/app" "$prefix"
}

test_the_installed_manual_has_no_dead_link() {
  install_and_move
  exits 0 bash "$LG_SOURCE_DIR/tests/house/links.sh" "$prefix/share/doc"
  grep -qF '](../../../lanegen/templates/codebooks)' "$prefix/share/doc/lanegen/docs/template-language.md"
  diff -r "$LG_SOURCE_DIR/examples/formats" "$prefix/share/doc/lanegen/examples/formats"
}

test_the_installed_examples_build_by_themselves() {
  LANEGEN_CACHE_DIR=$LG_BINARY_DIR/test-cache
  install_and_move
  exits 0 cmake -S "$prefix/share/doc/lanegen/examples" -B "my build" -G Ninja "-DCMAKE_PREFIX_PATH=$prefix"
  exits 0 build
  goal=demo exits 0 build
  says "8 passed"
  LANEGEN_HRX_LIBRARY=$prefix/lib/liblanegen-sim.so exits 0 "my build/hrx-host/hrx-host"
}

test_mistakes_stop_cmake() {
  install_and_move
  start_project
  edit "my app/CMakeLists.txt" 's/FORMATS iq4_nl/FORMATS ${unset}/'
  exits 1 cmake -S "my app" -B "my build" "-DCMAKE_PREFIX_PATH=$prefix"
  says "FORMATS needs a value"
  edit "my app/CMakeLists.txt" 's/kernels TARGETS/kernels TARGET/'
  exits 1 cmake -S "my app" -B "my build"
  says "unexpected argument 'TARGET'"
}

test_the_packages() {
  exits 0 cpack --config "$LG_BINARY_DIR/CPackConfig.cmake" -B "$PWD/packages"
  exits 0 dpkg-deb --field packages/lanegen_*.deb Depends
  says libllvm22 libclang1-22 lld-22 liblua5.4 libjansson libc6-dev
  dpkg-deb --extract packages/lanegen_*.deb deb
  mkdir tarball
  tar -xf packages/lanegen-*.tar.gz -C tarball --strip-components 1
  diff -r deb/usr tarball
  exits 1 grep -rlF -e "$LG_SOURCE_DIR/" -e "$LG_BINARY_DIR/" tarball --exclude-dir doc

  LANEGEN=$PWD/deb/usr/bin/lanegen
  export PKG_CONFIG_PATH=$PWD/deb/usr/lib/pkgconfig
  cp "$LG_SOURCE_DIR/tests/cmake/app.c" .
  eval "$(example docs/cmake.md sh)" >/dev/null
  runs ./app "$PWD/deb/usr"
  exits 0 lanegen check --device sim --format iq4_nl --op get_rows
  said=$(<deb/usr/share/man/man1/lanegen.1)
  says ".SS build" $'.TP\n\\fB\\-\\-depfile FILE\\fR\n' ".SS cache"
}

copy_checkout() {
  mkdir "$1"
  tar -C "$LG_SOURCE_DIR" --exclude ./build --exclude ./.git --exclude ./tests -cf - . | tar -C "$1" -xf -
}

# Builds all of the generator, so without optimising.
as_sub_project() {
  start_project
  printf '%s\n' "$2" >way.cmake
  edit "my app/CMakeLists.txt" '/^find_package/{r way.cmake'$'\n''d}'
  configure -G "$1" -DCMAKE_BUILD_TYPE=Unoptimised "${@:3}"
  goal=app
  exits 0 build
  runs "my build/app" "$LG_BINARY_DIR"
  builds_nothing
  # The cache of one build of the generator serves another.
  exits 0 "$LG_BINARY_DIR/bin/lanegen" build --offline --format iq4_nl --op get_rows -o kernels
  exits 0 cmake --install "my build" --prefix "$PWD/theirs"
  absent theirs
}

test_add_subdirectory_with_make() {
  copy_checkout "lanegen source"
  as_sub_project "Unix Makefiles" 'add_subdirectory("../lanegen source" lanegen)'
}

test_fetch_content_in_a_cross_build_with_ninja() {
  copy_checkout origin
  git -C origin init -q -b main
  git -C origin add -A
  git -C origin -c user.name=test -c user.email= -c commit.gpgsign=false commit -qm "Copy the checkout"
  as_sub_project Ninja \
    "$(example docs/cmake.md cmake 2 | sed "s|<url>|file://$PWD/origin|; s|<commit>|$(git -C origin rev-parse HEAD)|")" \
    "${cross[@]}"
}

test_a_machine_with_no_generator() {
  mkdir nothing
  exits 0 cmake -S "$LG_SOURCE_DIR" -B runner -DLANEGEN_RUNNER_ONLY=ON -DCMAKE_BUILD_TYPE=Unoptimised \
    "-DCMAKE_FIND_ROOT_PATH=$PWD/nothing" -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY \
    "-DLANEGEN_KERNELS=$PWD/kernels"
  exits 0 cmake --build runner -j 2
  exits 0 "$LG_BINARY_DIR/bin/lanegen" build --format iq4_nl --op get_rows --name made-elsewhere -o kernels
  exits 0 cmake --install runner --prefix "$PWD/prefix"
  LANEGEN_HRX_LIBRARY=$LG_BINARY_DIR/lib/liblanegen-sim.so exits 0 prefix/bin/lanegen-run check
  says " 0 failed"
  if [[ ${LLAMA_PREFIX-} ]]; then
    LANEGEN_HRX_LIBRARY=$LG_BINARY_DIR/lib/liblanegen-sim.so GGML_BACKEND_PATH=$PWD/prefix/lib/libggml-lanegen.so \
      exits 0 "$LLAMA_PREFIX/bin/llama-bench" --list-devices
    says LANEGEN0
  fi

  start_project
  exits 1 cmake -S "my app" -B "my build" "-DCMAKE_PREFIX_PATH=$PWD/prefix" -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF
  says LANEGEN_GENERATOR PREBUILT
  configure "-DLANEGEN_GENERATOR=$LG_BINARY_DIR/bin/lanegen"
  exits 0 build
  runs "my build/app" "$LG_BINARY_DIR"

  rm -r "my build"
  edit "my app/CMakeLists.txt" "s|^lanegen_add_kernels.*|$(example docs/cmake.md cmake 3)|"
  exits 1 cmake -S "my app" -B "my build" "-DCMAKE_PREFIX_PATH=$PWD/prefix"
  says manifest.json
  mv kernels "my app"
  configure
  exits 0 build
  runs "my build/app" "$LG_BINARY_DIR"
  builds_nothing
}

run_tests "$@"
