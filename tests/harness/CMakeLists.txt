lanegen_add_test(harness_gguf SOURCES gguf.c image.c LIBRARIES lanegen_harness_internal)
lanegen_add_test(harness_cost SOURCES cost.c LIBRARIES lanegen_harness_internal)
lanegen_add_test(harness_results SOURCES results.c LIBRARIES lanegen_harness_internal)
lanegen_add_test(harness_declared COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/declared.sh")

add_executable(make_model make_model.c image.c)
target_link_libraries(make_model PRIVATE lanegen_harness_internal)
set_target_properties(make_model PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests$<0:>")
add_library(stand_in_ggml MODULE stand_in_ggml.c)
target_link_libraries(stand_in_ggml PRIVATE m)

lanegen_add_test(harness_kernels COMMAND lanegen build -o kernels --op get_rows,mul_mat
                                         --format f32,f16,q4_0,q2_k,iq1_s,iq1_xxs,iq2_xxs,iq3_s)
lanegen_add_test(harness_trial SOURCES trial.c LIBRARIES lanegen_harness_internal ARGS kernels)
lanegen_add_test(harness_layouts SOURCES layouts.c LIBRARIES lanegen_harness_internal ARGS kernels)
lanegen_add_test(harness_commands COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/commands.sh")
set_tests_properties(harness_kernels PROPERTIES FIXTURES_SETUP harness_kernels)
set_tests_properties(harness_trial harness_layouts harness_commands PROPERTIES FIXTURES_REQUIRED harness_kernels)

# The runtime's mock, with its launch left out and its loader renamed, so that the stand-in can supply both.
set(mock "${PROJECT_SOURCE_DIR}/tests/runtime/mock")
add_library(stand_in_cuda SHARED stand_in_cuda.c "${mock}/cuda.c" "${mock}/mock.c")
set_source_files_properties("${mock}/cuda.c" PROPERTIES
                            COMPILE_DEFINITIONS "MOCK_OLD;cuModuleLoadDataEx=load_listed_kernels")
target_include_directories(stand_in_cuda PUBLIC "${mock}" PRIVATE "${PROJECT_SOURCE_DIR}/runtime/device")
target_link_libraries(stand_in_cuda PRIVATE m)
lanegen_add_test(harness_graphs SOURCES graphs.c LIBRARIES lanegen_harness_internal stand_in_cuda)
target_compile_definitions(test_harness_graphs PRIVATE STAND_IN_CUDA="$<TARGET_FILE:stand_in_cuda>")
