find_package(Threads REQUIRED)
# The simulator opens LLVM itself, which may lie outside the loader's path.
set(CMAKE_BUILD_RPATH "${LLVM_LIBRARY_DIR}")
set(CMAKE_INSTALL_RPATH "${LLVM_LIBRARY_DIR}")

set(interpreter
    isa/access.c isa/control.c isa/cross_lane.c isa/decode.c isa/global.c isa/lds.c isa/matrix.c isa/scalar.c
    isa/syntax.c isa/traits.c isa/vector_decode.c isa/vector_ops.c isa/vector_run.c
    machine/disassemble.c machine/fault.c machine/fences.c machine/handover.c machine/start.c machine/waits.c
    run/dispatch.c run/hazard_rules.c run/hazards.c)
add_library(lanegen_sim_machine STATIC ${interpreter} machine/memory.c machine/settings.c
            object/code_object.c object/loaded.c object/metadata.c object/msgpack.c object/processors.c)
target_include_directories(lanegen_sim_machine PUBLIC . include)
target_include_directories(lanegen_sim_machine SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(lanegen_sim_machine PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
set_source_files_properties(machine/disassemble.c PROPERTIES COMPILE_DEFINITIONS
                            LG_LLVM_LIBRARY="$<TARGET_SONAME_FILE_NAME:LLVM>")

add_library(lanegen_sim_core OBJECT
            hrx/buffer.c hrx/device.c hrx/event.c hrx/executable.c hrx/graph.c hrx/status.c hrx/stream.c)
target_link_libraries(lanegen_sim_core PUBLIC lanegen_sim_machine)

add_library(lanegen_kfd SHARED kfd/aql.c kfd/driver.c kfd/drm.c kfd/events.c kfd/ioctl.c kfd/kernels.c kfd/memory.c
            kfd/preload.c kfd/queues.c kfd/sdma.c kfd/topology.c)
target_compile_definitions(lanegen_kfd PRIVATE _GNU_SOURCE)
target_link_libraries(lanegen_kfd PRIVATE lanegen_sim_machine)
set_target_properties(lanegen_kfd PROPERTIES OUTPUT_NAME lanegen-kfd)
set_target_properties(lanegen_sim_machine lanegen_sim_core lanegen_kfd PROPERTIES C_VISIBILITY_PRESET hidden)

# libhrx has changed signatures under the same names, so each version that the runtime accepts is a library.
function(add_simulator target)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE lanegen_sim_core)
  # Devices and the disassembler last as long as the process, so the library is never unloaded.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic)
  string(REPLACE "_" "-" name ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden)
endfunction()
add_simulator(lanegen_sim hrx/by_device.c hrx/global_start.c)
add_simulator(lanegen_sim_queues hrx/by_queue.c hrx/global_start.c)
add_simulator(lanegen_sim_groups hrx/by_queue.c hrx/group_start.c)
add_library(Lanegen::simulator ALIAS lanegen_sim)
target_include_directories(lanegen_sim INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# Every test runs through the interpreter, so its loops over lanes are vectorised in any build type. hrx_gpu_initialize
# checks the processor before any of this code runs.
set(vectorise -O3 -fno-math-errno -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND vectorise -march=x86-64-v3)
endif()
set_source_files_properties(${interpreter} PROPERTIES COMPILE_OPTIONS "${vectorise}")
# Products of 16-bit floats are exact, so fusing them changes only the speed.
set_property(SOURCE isa/matrix.c APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
