find_package(Threads REQUIRED)
find_program(LANEGEN_LLVM_CONFIG llvm-config-22 REQUIRED)
foreach(part includedir libdir)
  execute_process(COMMAND "${LANEGEN_LLVM_CONFIG}" --${part} OUTPUT_VARIABLE llvm_${part}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
find_library(LANEGEN_LLVM_LIBRARY LLVM-22 HINTS "${llvm_libdir}" REQUIRED)

set(interpreter
    isa/access.c isa/control.c isa/cross_lane.c isa/decode.c isa/disassemble.c isa/global.c isa/lds.c isa/matrix.c
    isa/scalar.c isa/syntax.c isa/vector_decode.c isa/vector_ops.c isa/vector_run.c
    machine/dispatch.c machine/fences.c machine/start.c machine/waits.c)
add_library(lanegen_sim SHARED ${interpreter}
            hrx/buffer.c hrx/device.c hrx/executable.c hrx/status.c hrx/stream.c machine/memory.c
            object/code_object.c object/metadata.c object/msgpack.c object/processors.c)
add_library(Lanegen::simulator ALIAS lanegen_sim)
target_include_directories(lanegen_sim PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE .)
target_include_directories(lanegen_sim SYSTEM PRIVATE "${llvm_includedir}")
target_link_libraries(lanegen_sim PRIVATE "${LANEGEN_LLVM_LIBRARY}" Threads::Threads m)
# Devices and the disassembler last as long as the process, so the library is never unloaded.
target_link_options(lanegen_sim PRIVATE LINKER:-z,nodelete)
set_target_properties(lanegen_sim PROPERTIES OUTPUT_NAME lanegen-sim C_VISIBILITY_PRESET hidden
                                             INSTALL_RPATH_USE_LINK_PATH ON)

# Every test runs through the interpreter, so its loops over lanes are vectorised in any build type. hrx_gpu_initialize
# checks the processor before any of this code runs.
set(vectorise -O3 -fno-math-errno -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND vectorise -march=x86-64-v3)
endif()
set_source_files_properties(${interpreter} PROPERTIES COMPILE_OPTIONS "${vectorise}")
# Products of 16-bit floats are exact, so fusing them changes only the speed.
set_property(SOURCE isa/matrix.c APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
