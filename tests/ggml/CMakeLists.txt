# These tests run under a real llama.cpp, which `./dev test` installs from conda-forge.
set(LANEGEN_LLAMA_PREFIX "" CACHE PATH "Where a llama.cpp is installed, for the tests of its backend")
if(NOT LANEGEN_LLAMA_PREFIX OR LANEGEN_SANITIZE MATCHES thread)
  return()
endif()

add_library(llama_cpp INTERFACE)
target_include_directories(llama_cpp SYSTEM INTERFACE "${LANEGEN_LLAMA_PREFIX}/include")
foreach(name llama ggml ggml-base)
  target_link_libraries(llama_cpp INTERFACE "${LANEGEN_LLAMA_PREFIX}/lib/lib${name}.so")
endforeach()
# Those libraries may need a newer C++ library than the linker's, which lies beside them.
target_link_options(llama_cpp INTERFACE "LINKER:--allow-shlib-undefined")

lanegen_add_kernels(backend_kernels TARGETS gfx1151 FORMATS q8_0 OPS mul_mat)
lanegen_add_test(ggml_backend SOURCES backend.c LIBRARIES lanegen_ggml_core backend_kernels llama_cpp
                 ENVIRONMENT "LANEGEN_HRX_LIBRARY=$<TARGET_FILE:lanegen_sim>" LANEGEN_SIM_TARGET=gfx1151)

if(NOT LANEGEN_SANITIZE)
  foreach(program make_model compare_model count_step)
    add_executable(llama_${program} ${program}.c)
    target_link_libraries(llama_${program} PRIVATE llama_cpp m)
    set_target_properties(llama_${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests$<0:>")
  endforeach()
  target_link_libraries(llama_count_step PRIVATE lanegen_harness_internal ${CMAKE_DL_LIBS})
  lanegen_add_test(ggml_models COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/models.sh"
                   ENVIRONMENT "LLAMA_PREFIX=${LANEGEN_LLAMA_PREFIX}")
  set_tests_properties(ggml_models PROPERTIES DEPENDS kernels.build) # which leaves the kernels in the cache
endif()
