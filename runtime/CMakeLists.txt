find_package(Threads REQUIRED)

add_library(lanegen_runtime STATIC
  context.c index.c library.c status.c words.c
  plan/answers.c plan/evaluate.c plan/first_release.c plan/memory.c plan/op.c plan/parse.c plan/planner.c
  plan/signatures.c plan/statement.c
  plan/pattern.c plan/unfuse.c
  graph/first.c graph/flow.c graph/graph.c graph/match.c graph/place.c graph/profile.c graph/replace.c
  device/buffer.c device/device.c device/event.c device/list.c device/raw_kernel.c device/recording.c device/targets.c
  device/amd.c device/cuda.c device/cuda_like.c device/hip.c device/hrx.c device/hrx_memory.c device/hrx_open.c)
add_library(Lanegen::runtime ALIAS lanegen_runtime)
set_target_properties(lanegen_runtime PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME runtime)
target_compile_definitions(lanegen_runtime PRIVATE _GNU_SOURCE)
target_include_directories(lanegen_runtime
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE . internal)
target_link_libraries(lanegen_runtime PRIVATE ${CMAKE_DL_LIBS} ${CMAKE_THREAD_LIBS_INIT})

# The same library, with lanegen_internal.h.
add_library(lanegen_runtime_internal INTERFACE)
target_include_directories(lanegen_runtime_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/internal)
target_link_libraries(lanegen_runtime_internal INTERFACE lanegen_runtime)
