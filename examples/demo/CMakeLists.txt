lanegen_add_kernels(demo_kernels TARGETS gfx1151 MODEL gpt2-slices.gguf)

add_executable(lanegen-demo demo.c)
target_include_directories(lanegen-demo PRIVATE "${PROJECT_SOURCE_DIR}/sim/include")
target_link_libraries(lanegen-demo PRIVATE demo_kernels lanegen_harness lanegen_runtime_internal)

set(demo lanegen-demo "${CMAKE_CURRENT_SOURCE_DIR}/gpt2-slices.gguf" "$<TARGET_FILE:lanegen_sim>")
add_custom_target(demo COMMAND ${demo} USES_TERMINAL VERBATIM)
lanegen_add_test(demo COMMAND ${demo})
