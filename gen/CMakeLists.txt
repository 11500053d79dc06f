find_program(LANEGEN_LLVM_CONFIG llvm-config-22 REQUIRED)
foreach(part includedir libdir bindir)
  execute_process(COMMAND "${LANEGEN_LLVM_CONFIG}" --${part} OUTPUT_VARIABLE llvm_${part}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
find_library(LANEGEN_LLVM_LIBRARY LLVM-22 HINTS "${llvm_libdir}" REQUIRED)
find_library(LANEGEN_CLANG_LIBRARY clang-22 HINTS "${llvm_libdir}" REQUIRED)
find_library(LANEGEN_LUA_LIBRARY lua5.4 REQUIRED)
find_path(LANEGEN_LUA_INCLUDE lua5.4/lua.h REQUIRED)
find_library(LANEGEN_JANSSON_LIBRARY jansson REQUIRED)

# All of the program but main, so that tests can link it.
add_library(lanegen_gen STATIC
  backend/machine.c backend/tools.c
  bind/book.c bind/core.c bind/kernels.c bind/lowering.c bind/values.c
  build/compile.c build/inputs.c build/job.c build/jobs.c build/needs.c build/probe.c build/recall.c build/tasks.c
  build/workers.c
  cache/archive.c cache/entry.c cache/settings.c cache/store.c
  catalog/catalog.c catalog/formats.c catalog/targets.c catalog/tuning.c
  cli/build.c cli/cache.c cli/import.c cli/kernels.c cli/list.c cli/new.c cli/settings.c cli/show.c cli/tune.c
  emit/calls.c emit/kernel.c emit/memory.c emit/values.c
  graph/affine.c graph/bits.c graph/facts.c graph/graph.c graph/ops.c graph/rewrite.c graph/simplify.c
  header/blocks.c header/check.c header/read.c header/scaffold.c header/tables.c
  lower/fields.c lower/grids.c lower/levels.c lower/lower.c lower/reads.c lower/scales.c lower/tables.c
  output/depfile.c output/kernels.c output/manifest.c output/publish.c output/scratch.c output/stubs.c
  script/codebook.c script/convert.c script/modules.c script/rewrite.c script/sandbox.c script/script.c
  script/source.c script/watch.c
  show/diagnosis.c show/loop.c
  tune/candidates.c tune/search.c tune/tuning_file.c
  util/digest.c util/failure.c util/file.c util/folder.c util/json.c util/path.c util/process.c util/text.c)
target_include_directories(lanegen_gen PUBLIC .)
target_include_directories(lanegen_gen SYSTEM PUBLIC "${llvm_includedir}" "${LANEGEN_LUA_INCLUDE}/lua5.4")
target_compile_definitions(lanegen_gen PUBLIC _GNU_SOURCE LG_VERSION="${PROJECT_VERSION}" LG_LLVM_PROGRAMS="${llvm_bindir}")
target_link_libraries(lanegen_gen PUBLIC lanegen_harness lanegen_runtime_internal "${LANEGEN_LLVM_LIBRARY}"
                      "${LANEGEN_CLANG_LIBRARY}" "${LANEGEN_LUA_LIBRARY}" "${LANEGEN_JANSSON_LIBRARY}" m)
add_subdirectory(addon)

add_executable(lanegen main.c)
add_executable(Lanegen::lanegen ALIAS lanegen)
target_link_libraries(lanegen PRIVATE lanegen_gen)
target_link_options(lanegen PRIVATE LINKER:--build-id) # the cache knows the program by it
set_target_properties(lanegen PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin$<0:>")

# The program finds its data in ../share/lanegen, in the build tree as when installed.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/lanegen")
foreach(folder lua targets templates)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/share/lanegen/${folder}" SYMBOLIC)
endforeach()
