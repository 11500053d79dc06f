# Every build compiles the harnesses, so that they stay in step with their parsers. `./dev fuzz` links and runs one.
function(add_harness name)
  cmake_parse_arguments(PARSE_ARGV 1 harness "" "" "SOURCES;LIBRARIES;INCLUDES")
  if(LANEGEN_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(fuzz_${name} ${name}.c ${harness_SOURCES})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${name}.c)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${harness_LIBRARIES})
  target_include_directories(fuzz_${name} PRIVATE ${harness_INCLUDES})
endfunction()

foreach(name cache codebook manifest)
  add_harness(${name} LIBRARIES lanegen_gen)
endforeach()
foreach(name index plan)
  add_harness(${name} LIBRARIES lanegen_runtime_internal INCLUDES ../../runtime)
endforeach()
add_harness(gguf LIBRARIES lanegen_harness_internal)

# The simulator's library exports nothing but libhrx's calls.
file(GLOB object_reader CONFIGURE_DEPENDS ../../sim/object/*.c)
add_harness(code_object SOURCES ${object_reader} INCLUDES ../../sim ../../sim/include)
