# Each example uses only what `find_package(Lanegen)` gives, so this folder also builds by itself.
cmake_minimum_required(VERSION 3.22)
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  project(LanegenExamples C)
  find_package(Lanegen REQUIRED)
endif()

add_subdirectory(demo)
add_subdirectory(hrx-host)

if(COMMAND lanegen_add_test)
  set(simulator "$<TARGET_FILE:Lanegen::simulator>")
  lanegen_add_test(demo COMMAND lanegen-demo "${CMAKE_CURRENT_SOURCE_DIR}/demo/gpt2-slices.gguf" "${simulator}")
  lanegen_add_test(hrx_host COMMAND hrx-host ENVIRONMENT "LANEGEN_HRX_LIBRARY=${simulator}")
endif()
