lanegen_add_kernels(demo_kernels TARGETS gfx1151 MODEL gpt2-slices.gguf OPS mul_mat)

# It needs only the simulator's header, since the runtime loads the library.
add_executable(lanegen-demo demo.c slices.c)
target_include_directories(lanegen-demo PRIVATE $<TARGET_PROPERTY:Lanegen::simulator,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(lanegen-demo PRIVATE demo_kernels ${CMAKE_DL_LIBS})

add_custom_target(demo COMMAND lanegen-demo "${CMAKE_CURRENT_SOURCE_DIR}/gpt2-slices.gguf"
                               "$<TARGET_FILE:Lanegen::simulator>" USES_TERMINAL VERBATIM)
