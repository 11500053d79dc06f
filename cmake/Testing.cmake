find_library(LANEGEN_CMOCKA_LIBRARY cmocka REQUIRED)
add_custom_target(threaded_tests) # all that ThreadSanitizer's run has to build

# These get the label `quick`. Together they touch every folder, and take under two minutes on two cores.
string(JOIN "|" quick_tests cache_store "gen_(codebook|loop|usage|stubs)" "harness_(gguf|cost|results|declared|graphs)"
       "header_.*" "house_.*" language_mistakes ops_gfx1151 released "runtime_.*" "sim_(compiled|faults|hazards|instructions|interface)"
       demo ggml_backend)

# lanegen_add_test(<name> SOURCES <file>... [LIBRARIES <library>...] [ARGS <argument>...] [LABELS <label>...])
# lanegen_add_test(<name> COMMAND <program> <argument>... [LABELS <label>...])
#
# SOURCES builds the cmocka program test_<name>, with the macros LG_SOURCE_DIR and LG_BINARY_DIR. Every test runs in
# its folder of the build tree, with those two and LANEGEN (the program) in its environment, and a cache that only
# tests share. ENVIRONMENT adds NAME=VALUE pairs, and TIMEOUT replaces the limit of 600 seconds.
#
# Labels: `threaded` tests also run under ThreadSanitizer; `unsanitized` tests are left out of sanitizer builds.
function(lanegen_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "TIMEOUT" "SOURCES;LIBRARIES;ARGS;COMMAND;LABELS;ENVIRONMENT")
  if(LANEGEN_SANITIZE AND "unsanitized" IN_LIST test_LABELS)
    return()
  endif()
  if(test_SOURCES)
    add_executable(test_${name} ${test_SOURCES})
    target_link_libraries(test_${name} PRIVATE ${test_LIBRARIES} "${LANEGEN_CMOCKA_LIBRARY}" m)
    target_compile_definitions(test_${name} PRIVATE LG_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                    LG_BINARY_DIR="${PROJECT_BINARY_DIR}")
    set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests$<0:>")
    set(test_COMMAND test_${name})
    if("threaded" IN_LIST test_LABELS)
      add_dependencies(threaded_tests test_${name})
    endif()
  endif()
  if(name MATCHES "^(${quick_tests})$")
    list(APPEND test_LABELS quick)
  endif()
  if(NOT test_TIMEOUT)
    set(test_TIMEOUT 600)
  endif()
  set(environment "LG_SOURCE_DIR=${PROJECT_SOURCE_DIR}" "LG_BINARY_DIR=${PROJECT_BINARY_DIR}"
                  "LANEGEN=${PROJECT_BINARY_DIR}/bin/lanegen" "LANEGEN_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache"
                  ${test_ENVIRONMENT})
  add_test(NAME ${name} COMMAND ${test_COMMAND} ${test_ARGS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS "${test_LABELS}" TIMEOUT ${test_TIMEOUT})
endfunction()
