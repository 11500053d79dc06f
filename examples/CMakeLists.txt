# Each example uses only what `find_package(Lanegen)` gives.
add_subdirectory(demo)
add_subdirectory(hrx-host)

set(simulator "$<TARGET_FILE:Lanegen::simulator>")
lanegen_add_test(demo COMMAND lanegen-demo "${CMAKE_CURRENT_SOURCE_DIR}/demo/gpt2-slices.gguf" "${simulator}")
lanegen_add_test(hrx_host COMMAND hrx-host ENVIRONMENT "LANEGEN_HRX_LIBRARY=${simulator}")
