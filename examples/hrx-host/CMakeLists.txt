lanegen_add_kernels(host_kernels TARGETS gfx1151 FORMATS q8_0 OPS mul_mat)

# On a machine with an AMD GPU, link hrx::hrx in the simulator's place.
add_executable(hrx-host main.c)
target_link_libraries(hrx-host PRIVATE host_kernels Lanegen::simulator m)
set_target_properties(hrx-host PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}$<0:>")
