# The half that needs no ggml is always built, so that it is always tested.
add_library(lanegen_ggml_core STATIC devices.c graph.c once.c)
target_include_directories(lanegen_ggml_core PUBLIC .)
target_link_libraries(lanegen_ggml_core PUBLIC Lanegen::runtime m pthread)

set(LANEGEN_GGML_DIR "" CACHE PATH "A ggml or llama.cpp source folder; builds libggml-lanegen.so for it")
set(LANEGEN_GGML_TARGETS gfx1151 CACHE STRING "GPUs whose kernels libggml-lanegen.so embeds; empty for none")
set(LANEGEN_GGML_FORMATS all CACHE STRING "Formats whose kernels libggml-lanegen.so embeds")
if(NOT LANEGEN_GGML_DIR)
  return()
endif()

set(ggml "${LANEGEN_GGML_DIR}")
if(EXISTS "${ggml}/ggml/src")
  string(APPEND ggml /ggml)
endif()
if(NOT EXISTS "${ggml}/src/ggml-backend-impl.h")
  message(FATAL_ERROR "LANEGEN_GGML_DIR must name the source of ggml or of llama.cpp, but there is no "
                      "${ggml}/src/ggml-backend-impl.h")
endif()

# ggml's functions are left undefined: the program that loads this library has them.
add_library(ggml-lanegen MODULE backend.c buffer.c registry.c)
target_include_directories(ggml-lanegen SYSTEM PRIVATE "${ggml}/include" "${ggml}/src")
target_link_libraries(ggml-lanegen PRIVATE lanegen_ggml_core)
target_link_options(ggml-lanegen PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

if(LANEGEN_GGML_TARGETS AND NOT LANEGEN_RUNNER_ONLY)
  lanegen_add_kernels(ggml_kernels TARGETS ${LANEGEN_GGML_TARGETS} FORMATS ${LANEGEN_GGML_FORMATS})
  target_link_libraries(ggml-lanegen PRIVATE ggml_kernels)
  target_compile_definitions(ggml-lanegen PRIVATE LG_GGML_STUBS)
endif()
