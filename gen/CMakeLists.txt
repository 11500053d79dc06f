# All of the program but main, so that tests can link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/main.c")
add_library(lanegen_gen STATIC ${sources})
target_include_directories(lanegen_gen PUBLIC .)
target_compile_definitions(lanegen_gen PUBLIC _GNU_SOURCE LG_VERSION="${PROJECT_VERSION}" PRIVATE LG_LLD="${LANEGEN_LLD}")
target_link_libraries(lanegen_gen PUBLIC lanegen_harness lanegen_runtime_internal lanegen_llvm libclang
                      PkgConfig::LANEGEN_LUA54 PkgConfig::LANEGEN_JANSSON m)

# The cache knows the program by its source, so that every build of that source can share entries.
file(GLOB_RECURSE identifying CONFIGURE_DEPENDS *.[ch] ../base/*.[ch] ../runtime/plan/*.[ch]
     ../runtime/include/*.h ../runtime/internal/*.h ../runtime/words.[ch] ../gguf/format.h)
add_custom_command(
  OUTPUT source_digest.c
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${identifying}" -P "${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake"
  DEPENDS ../cmake/SourceDigest.cmake ${identifying}
  COMMENT "Taking the digest of the generator's source"
  VERBATIM)
target_sources(lanegen_gen PRIVATE source_digest.c)
add_subdirectory(output/addon)

add_executable(lanegen main.c)
add_executable(Lanegen::lanegen ALIAS lanegen)
target_link_libraries(lanegen PRIVATE lanegen_gen)
set_target_properties(lanegen PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin$<0:>")
