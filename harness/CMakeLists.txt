add_library(lanegen_harness STATIC
  error.c format.c hint.c keep.c model.c ops.c options.c program.c
  gguf/open.c gguf/part.c gguf/types.c gguf/write.c
  rig/device.c rig/rig.c
  trial/case.c trial/compare.c trial/decode.c trial/input.c trial/palette.c trial/recipe.c trial/reference.c
  trial/trial.c
  bench/bench.c bench/cost.c bench/count.c bench/cublas.c bench/cuda.c bench/floor.c bench/peer.c
  bench/replay.c bench/time.c bench/weights.c
  commands/bench.c commands/call.c commands/check.c commands/check_cases.c commands/check_format.c
  commands/check_model.c commands/contest.c commands/report.c commands/run.c commands/sweep.c commands/tune.c)
target_include_directories(lanegen_harness PUBLIC include)
target_compile_definitions(lanegen_harness PRIVATE _GNU_SOURCE)
target_link_libraries(lanegen_harness PUBLIC lanegen_runtime_internal PRIVATE m ${CMAKE_DL_LIBS})

# The private headers, for the harness itself and its tests. Of the simulator, only the header of its counts is used.
set(private_headers "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/sim/include")
target_include_directories(lanegen_harness PRIVATE ${private_headers})
add_library(lanegen_harness_internal INTERFACE)
target_include_directories(lanegen_harness_internal INTERFACE ${private_headers})
target_compile_definitions(lanegen_harness_internal INTERFACE _GNU_SOURCE)
target_link_libraries(lanegen_harness_internal INTERFACE lanegen_harness)

add_executable(lanegen-run main.c)
target_compile_definitions(lanegen-run PRIVATE LG_VERSION="${PROJECT_VERSION}")
target_link_libraries(lanegen-run PRIVATE lanegen_harness)
