find_package(Threads REQUIRED)

# One library stands in for both drivers. The old one lacks their newest calls.
foreach(mock mock_driver mock_old_driver)
  add_library(${mock} SHARED mock/cuda.c mock/hrx.c)
  target_include_directories(${mock} PRIVATE "${PROJECT_SOURCE_DIR}/runtime/device")
  set_target_properties(${mock} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests$<0:>")
endforeach()
target_sources(mock_driver PRIVATE mock/mock.c)
target_compile_definitions(mock_old_driver PRIVATE MOCK_OLD)

add_library(runtime_fixture STATIC fixture.c)
target_link_libraries(runtime_fixture PUBLIC lanegen_runtime_internal mock_driver Threads::Threads)
target_compile_definitions(runtime_fixture PUBLIC _GNU_SOURCE MOCK_DRIVER="$<TARGET_FILE:mock_driver>"
                                                  MOCK_OLD_DRIVER="$<TARGET_FILE:mock_old_driver>")
add_dependencies(runtime_fixture mock_old_driver)

foreach(name devices library ops plans)
  lanegen_add_test(runtime_${name} SOURCES ${name}.c LIBRARIES runtime_fixture)
endforeach()
foreach(name failures graphs)
  lanegen_add_test(runtime_${name} SOURCES ${name}.c toy_ops.c LIBRARIES runtime_fixture)
endforeach()
lanegen_add_test(runtime_threads SOURCES threads.c LIBRARIES runtime_fixture LABELS threaded)
target_link_options(test_runtime_failures PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=strdup,--wrap=free
                    LINKER:--wrap=realloc,--wrap=posix_memalign)

find_path(LANEGEN_CUDA_INCLUDE cuda.h PATHS /usr/local/cuda/include ENV CUDA_PATH PATH_SUFFIXES include)
if(LANEGEN_CUDA_INCLUDE)
  lanegen_add_test(runtime_cuda_abi SOURCES cuda_abi.c)
  target_include_directories(test_runtime_cuda_abi SYSTEM PRIVATE "${LANEGEN_CUDA_INCLUDE}")
  target_include_directories(test_runtime_cuda_abi PRIVATE "${PROJECT_SOURCE_DIR}/runtime/device")
endif()

if(NOT LANEGEN_SANITIZE)
  lanegen_add_test(runtime_timing_kernels COMMAND lanegen build --format q8_0 --op mul_mat -o kernels)
  lanegen_add_test(runtime_timing SOURCES timing.c LIBRARIES lanegen_runtime_internal
                   ARGS kernels $<TARGET_FILE:lanegen_sim>)
  set_tests_properties(runtime_timing_kernels PROPERTIES FIXTURES_SETUP runtime_kernels)
  set_tests_properties(runtime_timing PROPERTIES FIXTURES_REQUIRED runtime_kernels)
endif()
lanegen_add_test(runtime_manual COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/manual.sh" LABELS unsanitized
                 ENVIRONMENT "LANEGEN_HRX_LIBRARY=$<TARGET_FILE:lanegen_sim>" "LG_RUNTIME=$<TARGET_FILE:lanegen_runtime>")

# Real kernels, on each version of libhrx that the simulator offers.
lanegen_add_test(runtime_driver_kernels COMMAND lanegen build --format f32 --op mul_mat,add,cpy,scale -o driver-kernels)
set_tests_properties(runtime_driver_kernels PROPERTIES FIXTURES_SETUP runtime_driver_kernels)
lanegen_add_test(runtime_conformance SOURCES conformance.c drivers.c LIBRARIES lanegen_runtime_internal
                 ARGS driver-kernels hrx ENVIRONMENT "LANEGEN_HRX_LIBRARY=$<TARGET_FILE:lanegen_sim>")
foreach(version queues groups)
  lanegen_add_test(runtime_conformance_${version} COMMAND test_runtime_conformance driver-kernels hrx
                   ENVIRONMENT "LANEGEN_HRX_LIBRARY=$<TARGET_FILE:lanegen_sim_${version}>")
endforeach()
set_tests_properties(runtime_conformance runtime_conformance_queues runtime_conformance_groups
                     PROPERTIES FIXTURES_REQUIRED runtime_driver_kernels)
