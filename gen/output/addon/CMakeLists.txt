# An add-on carries the runtime's planner and matcher as source, so the program holds those and integrations/ggml-hrx.
set(runtime_files
    include/lanegen.h internal/lanegen_internal.h internal/lanegen_signatures.h library.c library.h status.c status.h
    words.c words.h graph/first.c graph/flow.c graph/flow.h graph/match.c graph/replace.c)
file(GLOB planner_files RELATIVE "${PROJECT_SOURCE_DIR}/runtime" CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/plan/*")
list(APPEND runtime_files ${planner_files})
list(TRANSFORM runtime_files PREPEND "${PROJECT_SOURCE_DIR}/runtime/")
set(shipped_files addon.cmake lanegen-addon.h lanegen-kernels.cpp lanegen-matchers.cpp lanegen-nodes.cpp)
list(TRANSFORM shipped_files PREPEND "${PROJECT_SOURCE_DIR}/integrations/ggml-hrx/")
set(files ${shipped_files} ${runtime_files} "${PROJECT_SOURCE_DIR}/LICENSE")

add_custom_command(
  OUTPUT sources.c
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${files}" -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake ${files}
  VERBATIM)
add_library(lanegen_addon_sources STATIC "${CMAKE_CURRENT_BINARY_DIR}/sources.c")
target_include_directories(lanegen_addon_sources PRIVATE .)

target_link_libraries(lanegen_gen PUBLIC lanegen_addon_sources)
