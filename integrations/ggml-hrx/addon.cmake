# ggml-hrx includes this last, in the scope of its own rules for HIP kernels.

# A matcher is not told which GPU it works for, so one set of plans must suit every GPU of this build.
set(lanegen_gpus ${GGML_HRX_HIP_TARGETS})
list(TRANSFORM lanegen_gpus REPLACE "^gfx(11[05]|120)[0-9]$" "gfx\\1" OUTPUT_VARIABLE lanegen_family)
list(TRANSFORM lanegen_family REPLACE "^gfx(11|12)[05]$" "gfx\\1-generic")
list(REMOVE_DUPLICATES lanegen_family)
if(lanegen_gpus IN_LIST lanegen_built_for)
  set(lanegen_target ${lanegen_gpus})
elseif(lanegen_family IN_LIST lanegen_built_for)
  set(lanegen_target ${lanegen_family})
else()
  message(FATAL_ERROR "The lanegen add-on was built for '${lanegen_built_for}', and GGML_HRX_HIP_TARGETS is "
                      "'${lanegen_gpus}'. One target must suit them all: that GPU, or gfx11-generic or gfx12-generic.")
endif()
message(STATUS "lanegen add-on: kernels for ${lanegen_target}")

# The hook takes only HIP source. Each .hip here is empty, and a step after its compiler puts the real object there.
string(REGEX REPLACE "[][*?]" "[\\0]" lanegen_pattern "${GGML_HRX_HIP_ADDON_PATH}")
file(GLOB lanegen_objects CONFIGURE_DEPENDS "${lanegen_pattern}/kernels/*.${lanegen_target}.hsaco")
foreach(lanegen_object IN LISTS lanegen_objects)
  get_filename_component(lanegen_stem "${lanegen_object}" NAME_WE)
  foreach(lanegen_gpu IN LISTS lanegen_gpus)
    set(lanegen_output "${CMAKE_CURRENT_BINARY_DIR}/hip-code-objects/${lanegen_stem}.${lanegen_gpu}.hsaco")
    add_custom_command(OUTPUT "${lanegen_output}" APPEND
                       COMMAND "${CMAKE_COMMAND}" -E copy "${lanegen_object}" "${lanegen_output}"
                       DEPENDS "${lanegen_object}")
  endforeach()
endforeach()

# The runtime's planner, with an include path of its own and no exported names.
set(lanegen_runtime "${GGML_HRX_HIP_ADDON_PATH}/runtime")
set(lanegen_sources library.c status.c words.c plan/evaluate.c plan/first_release.c plan/memory.c plan/op.c
    plan/parse.c plan/pattern.c plan/planner.c plan/signatures.c plan/statement.c plan/unfuse.c)
list(TRANSFORM lanegen_sources PREPEND "${lanegen_runtime}/")
add_library(ggml-hrx-lanegen OBJECT ${lanegen_sources})
set_target_properties(ggml-hrx-lanegen PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(ggml-hrx-lanegen PRIVATE _GNU_SOURCE)
target_compile_options(ggml-hrx-lanegen PRIVATE -w) # ggml's warnings are for ggml's code
target_include_directories(ggml-hrx-lanegen BEFORE PRIVATE
                           "${lanegen_runtime}" "${lanegen_runtime}/include" "${lanegen_runtime}/internal")

target_sources(ggml-hrx PRIVATE $<TARGET_OBJECTS:ggml-hrx-lanegen>)
target_include_directories(ggml-hrx PRIVATE "${lanegen_runtime}/include" "${lanegen_runtime}/internal")
set_property(SOURCE "${GGML_HRX_HIP_ADDON_PATH}/lanegen-kernels.cpp" APPEND
             PROPERTY COMPILE_DEFINITIONS LANEGEN_TARGET="${lanegen_target}")
