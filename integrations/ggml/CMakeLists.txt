# libggml-lanegen.so needs nothing of ggml's to build, and finds its functions in the program that loads it.
set(LANEGEN_GGML_DIR "" CACHE PATH "A ggml or llama.cpp source folder, to check the backend's declarations against")
if(LANEGEN_GGML_DIR OR DEFINED LANEGEN_GGML_TARGETS) # otherwise none: every kernel takes minutes to build
  set(LANEGEN_GGML_TARGETS gfx1151 CACHE STRING "GPUs whose kernels libggml-lanegen.so embeds; empty for none")
endif()
set(LANEGEN_GGML_FORMATS all CACHE STRING "Formats whose kernels libggml-lanegen.so embeds")

add_library(lanegen_ggml_core STATIC backend.c buffer.c device.c fallback.c forecast.c ggml/host.c lifetime.c log.c
                                     outline.c profile.c program.c queue.c restate.c shelf.c support.c vocabulary.c)
target_include_directories(lanegen_ggml_core PUBLIC .)
target_compile_definitions(lanegen_ggml_core PUBLIC _GNU_SOURCE)
target_link_libraries(lanegen_ggml_core PUBLIC lanegen_runtime_internal ${CMAKE_DL_LIBS} m pthread)

add_library(ggml-lanegen MODULE registry.c)
target_link_libraries(ggml-lanegen PRIVATE lanegen_ggml_core)
target_link_options(ggml-lanegen PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                                         "LINKER:-z,nodelete")
if(LANEGEN_INSTALL)
  install(TARGETS ggml-lanegen LIBRARY DESTINATION lib)
endif()

if(LANEGEN_GGML_TARGETS AND NOT LANEGEN_RUNNER_ONLY)
  lanegen_add_kernels(ggml_kernels TARGETS ${LANEGEN_GGML_TARGETS} FORMATS ${LANEGEN_GGML_FORMATS})
  target_link_libraries(ggml-lanegen PRIVATE ggml_kernels)
  target_compile_definitions(ggml-lanegen PRIVATE LG_GGML_STUBS)
endif()

if(LANEGEN_GGML_DIR)
  set(ggml "${LANEGEN_GGML_DIR}")
  if(EXISTS "${ggml}/ggml/src")
    string(APPEND ggml /ggml)
  endif()
  if(NOT EXISTS "${ggml}/src/ggml-backend-impl.h")
    message(FATAL_ERROR "LANEGEN_GGML_DIR must name the source of ggml or of llama.cpp, but there is no "
                        "${ggml}/src/ggml-backend-impl.h")
  endif()
  add_library(lanegen_ggml_check OBJECT ggml/abi_check.c)
  target_include_directories(lanegen_ggml_check SYSTEM PRIVATE "${ggml}/include" "${ggml}/src")
  add_dependencies(ggml-lanegen lanegen_ggml_check)
endif()
