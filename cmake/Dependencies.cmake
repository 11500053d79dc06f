# What the generator and the simulator need, each by its own CMake or pkg-config file. CMAKE_PREFIX_PATH names a prefix,
# such as a conda environment, that holds them.

# Distributions keep an LLVM other than their default in a folder of its own.
file(GLOB llvm_prefixes /usr/lib*/llvm*22 /usr/lib*/llvm/22 /opt/llvm*22)
find_package(LLVM 22.1 REQUIRED CONFIG PATHS ${llvm_prefixes})
find_package(Clang REQUIRED CONFIG HINTS "${LLVM_INSTALL_PREFIX}" "${LLVM_DIR}/..")
find_program(LANEGEN_LLD NAMES ld.lld-22 ld.lld NAMES_PER_DIR HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)

add_library(lanegen_llvm INTERFACE)
target_include_directories(lanegen_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${CLANG_INCLUDE_DIRS})
target_link_libraries(lanegen_llvm INTERFACE LLVM)

find_package(PkgConfig REQUIRED)
pkg_search_module(LANEGEN_LUA54 REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua54 lua)
if(NOT LANEGEN_LUA54_VERSION MATCHES "^5\\.4")
  set(found ${LANEGEN_LUA54_VERSION})
  unset(LANEGEN_LUA54_FOUND CACHE)
  message(FATAL_ERROR "lanegen needs Lua 5.4, but pkg-config has only ${found}")
endif()
pkg_check_modules(LANEGEN_JANSSON REQUIRED IMPORTED_TARGET jansson)
