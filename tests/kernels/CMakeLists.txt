# It uses no test library, so that it can be copied to a GPU machine together with a kernel folder.
add_executable(test_kernels suite.c shapes.c offsets.c tables.c attention.c lengths.c property.c)
target_link_libraries(test_kernels PRIVATE lanegen_harness_internal m)
set_target_properties(test_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests$<0:>")
