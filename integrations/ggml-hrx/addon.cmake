# ggml-hrx includes this last, in the scope of its own rules for HIP kernels.

# The backend has matchers for only some GPUs, and runs nothing on any other.
set(lanegen_gpus ${GGML_HRX_HIP_TARGETS})
file(READ dispatch_registration/dispatch-registry.cpp lanegen_registry)
foreach(lanegen_gpu IN LISTS lanegen_gpus)
  if(NOT lanegen_registry MATCHES "\"${lanegen_gpu}\"")
    message(FATAL_ERROR "ggml-hrx does not run on ${lanegen_gpu}, with or without the lanegen add-on. "
                        "lanegen's own llama.cpp backend does: see docs/amd.md.")
  endif()
endforeach()

# The backend takes this macro to mean its own add-on, and so drops the guards that keep some experts from kernels that
# get them wrong. Only the file that calls an add-on may see it.
get_target_property(lanegen_definitions ggml-hrx COMPILE_DEFINITIONS)
list(REMOVE_ITEM lanegen_definitions GGML_HRX_HIP_ADDON)
set_target_properties(ggml-hrx PROPERTIES COMPILE_DEFINITIONS "${lanegen_definitions}")
file(STRINGS hip/hip-dispatches.cpp lanegen_call REGEX ggml_hrx_hip_addon_register)
if(NOT lanegen_call)
  message(FATAL_ERROR "This ggml-hrx does not call an add-on from hip/hip-dispatches.cpp, as the lanegen add-on expects.")
endif()
set_property(SOURCE hip/hip-dispatches.cpp APPEND PROPERTY COMPILE_DEFINITIONS GGML_HRX_HIP_ADDON)

# A matcher is not told which GPU it works for, so one set of plans must suit every GPU of this build.
list(TRANSFORM lanegen_gpus REPLACE "^gfx(11[05]|120)[0-9]$" "gfx\\1" OUTPUT_VARIABLE lanegen_family)
list(TRANSFORM lanegen_family REPLACE "^gfx(11|12)[05]$" "gfx\\1-generic")
list(REMOVE_DUPLICATES lanegen_family)
if(lanegen_gpus IN_LIST lanegen_built_for)
  set(lanegen_target ${lanegen_gpus})
elseif(lanegen_family IN_LIST lanegen_built_for)
  set(lanegen_target ${lanegen_family})
else()
  message(FATAL_ERROR "The lanegen add-on was built for '${lanegen_built_for}', and GGML_HRX_HIP_TARGETS is "
                      "'${lanegen_gpus}'. One target must suit them all: that GPU, or its generic target.")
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

# The runtime's planner and matcher, with an include path of their own and no exported names.
set(lanegen_runtime "${GGML_HRX_HIP_ADDON_PATH}/runtime")
file(GLOB_RECURSE lanegen_sources CONFIGURE_DEPENDS "${lanegen_pattern}/runtime/*.c")
add_library(ggml-hrx-lanegen OBJECT ${lanegen_sources})
set_target_properties(ggml-hrx-lanegen PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(ggml-hrx-lanegen PRIVATE _GNU_SOURCE)
target_compile_options(ggml-hrx-lanegen PRIVATE -w) # ggml's warnings are for ggml's code
target_include_directories(ggml-hrx-lanegen BEFORE PRIVATE
                           "${lanegen_runtime}" "${lanegen_runtime}/include" "${lanegen_runtime}/internal")

target_sources(ggml-hrx PRIVATE $<TARGET_OBJECTS:ggml-hrx-lanegen>)
target_include_directories(ggml-hrx PRIVATE "${lanegen_runtime}/include" "${lanegen_runtime}/internal")
list(GET lanegen_gpus 0 lanegen_gpu)
set_property(SOURCE "${GGML_HRX_HIP_ADDON_PATH}/lanegen-kernels.cpp" "${GGML_HRX_HIP_ADDON_PATH}/lanegen-matchers.cpp"
             APPEND PROPERTY COMPILE_DEFINITIONS LANEGEN_GPU="${lanegen_gpu}" LANEGEN_TARGET="${lanegen_target}")
