# A stand-in for ggml-hrx's build: the same cache variables, target name and shape of rules, with no HIP compiler.
cmake_minimum_required(VERSION 3.22)
project(StandIn C CXX)
set(CMAKE_CXX_STANDARD 17)
set(GGML_HRX_HIP_TARGETS gfx1151 CACHE STRING "")
set(GGML_HRX_HIP_ADDON_DIR "" CACHE PATH "")

get_filename_component(GGML_HRX_HIP_ADDON_PATH "${GGML_HRX_HIP_ADDON_DIR}" ABSOLUTE)
file(GLOB kernels CONFIGURE_DEPENDS "${GGML_HRX_HIP_ADDON_PATH}/kernels/*.hip")
file(GLOB matchers CONFIGURE_DEPENDS "${GGML_HRX_HIP_ADDON_PATH}/*.cpp" "${GGML_HRX_HIP_ADDON_PATH}/*.h")

# "Compiling" copies the source, and "embedding" copies the objects to where the backend reads them.
set(objects)
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/hip-code-objects")
foreach(kernel IN LISTS kernels)
  get_filename_component(stem "${kernel}" NAME_WE)
  foreach(gpu IN LISTS GGML_HRX_HIP_TARGETS)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/hip-code-objects/${stem}.${gpu}.hsaco")
    add_custom_command(OUTPUT "${object}" COMMAND cp "${kernel}" "${object}" DEPENDS "${kernel}" VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
endforeach()
add_custom_command(OUTPUT embedded.stamp COMMAND cp -RT hip-code-objects embedded COMMAND touch embedded.stamp
                   DEPENDS ${objects} VERBATIM)
add_custom_target(ggml-hrx-hip-code-objects DEPENDS embedded.stamp)

add_library(ggml-hrx SHARED backend.cpp dispatch_registration/dispatch-registry.cpp hip/hip-dispatches.cpp ${matchers})
add_dependencies(ggml-hrx ggml-hrx-hip-code-objects)
target_compile_definitions(ggml-hrx PRIVATE GGML_HRX_HIP_ADDON)
target_include_directories(ggml-hrx PUBLIC . PRIVATE ../../../runtime/device)
target_link_libraries(ggml-hrx PRIVATE "$ENV{LG_SIMULATOR}")

add_executable(graphs graphs.cpp)
target_link_libraries(graphs PRIVATE ggml-hrx)

include("${GGML_HRX_HIP_ADDON_PATH}/addon.cmake" OPTIONAL)
