# It uses no test library, so that it can be copied to a GPU machine together with a kernel folder.
add_executable(test_kernels suite.c shapes.c offsets.c tables.c precision.c attention.c caches.c lengths.c fusions.c
               property.c)
target_link_libraries(test_kernels PRIVATE lanegen_harness_internal m)
set_target_properties(test_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests$<0:>")

set(LANEGEN_TEST_TARGET gfx1151 CACHE STRING "The simulated GPU of the kernel tests")
set(folder "${CMAKE_CURRENT_BINARY_DIR}/kernels")
lanegen_add_test(kernels.build TIMEOUT 900 LABELS unsanitized
  COMMAND lanegen build --target ${LANEGEN_TEST_TARGET} -o "${folder}"
          --pair iq2_xxs+iq3_s,iq3_s+iq2_xxs --kv iq4_xs,q8_0+q4_0)
foreach(group shapes offsets tables precision attention caches lengths fusions property)
  lanegen_add_test(kernels.${group} LABELS unsanitized
    COMMAND test_kernels --kernels "${folder}" --device sim --complete --draws 1 --only ${group})
  if(NOT LANEGEN_SANITIZE)
    set_tests_properties(kernels.build PROPERTIES FIXTURES_SETUP all_kernels)
    set_tests_properties(kernels.${group} PROPERTIES FIXTURES_REQUIRED all_kernels)
  endif()
endforeach()
