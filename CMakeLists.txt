cmake_minimum_required(VERSION 3.22)
project(Lanegen VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Generates GPU kernels for quantized LLM inference from a description of each format")

option(LANEGEN_RUNNER_ONLY "Build only the runtime and lanegen-run, which need neither LLVM nor Lua" OFF)
option(LANEGEN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LANEGEN_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(LANEGEN_WERROR "Treat warnings as errors" OFF)
set(LANEGEN_KERNELS "" CACHE PATH "A kernel folder to install, which lanegen-run and the ggml backend then find")
set(LANEGEN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

include(cmake/Compiler.cmake)
include(cmake/LanegenKernels.cmake)

# A cross-compiled project wants the runtime for its own machine, and a generator that runs on this one.
if(CMAKE_CROSSCOMPILING AND NOT PROJECT_IS_TOP_LEVEL AND NOT LANEGEN_RUNNER_ONLY)
  include(cmake/HostGenerator.cmake)
  set(LANEGEN_RUNNER_ONLY ON)
endif()

set(folders runtime base gguf harness)
if(NOT LANEGEN_RUNNER_ONLY)
  include(cmake/Dependencies.cmake)
  list(APPEND folders sim gen)
  if(LANEGEN_TESTS)
    enable_testing()
    include(cmake/Testing.cmake)
    file(GLOB test_lists RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
    list(TRANSFORM test_lists REPLACE "/CMakeLists.txt$" "" OUTPUT_VARIABLE test_folders)
    list(APPEND folders examples ${test_folders})
  endif()
endif()
if(PROJECT_IS_TOP_LEVEL OR LANEGEN_GGML_DIR OR LANEGEN_GGML_TARGETS)
  list(APPEND folders integrations/ggml)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()

# The programs find their data in ../share/lanegen, in the build tree as when installed.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/lanegen")
foreach(folder lua targets templates)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/share/lanegen/${folder}" SYMBOLIC)
endforeach()

if(LANEGEN_INSTALL)
  include(cmake/Install.cmake)
endif()
