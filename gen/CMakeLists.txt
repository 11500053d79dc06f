find_program(LANEGEN_LLVM_CONFIG llvm-config-22 REQUIRED)
foreach(part includedir libdir bindir)
  execute_process(COMMAND "${LANEGEN_LLVM_CONFIG}" --${part} OUTPUT_VARIABLE llvm_${part}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
find_library(LANEGEN_LLVM_LIBRARY LLVM-22 HINTS "${llvm_libdir}" REQUIRED)
find_library(LANEGEN_CLANG_LIBRARY clang-22 HINTS "${llvm_libdir}" REQUIRED)
find_library(LANEGEN_LUA_LIBRARY lua5.4 REQUIRED)
find_path(LANEGEN_LUA_INCLUDE lua5.4/lua.h REQUIRED)
find_library(LANEGEN_JANSSON_LIBRARY jansson REQUIRED)

# All of the program but main, so that tests can link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/main.c")
add_library(lanegen_gen STATIC ${sources})
target_include_directories(lanegen_gen PUBLIC .)
target_include_directories(lanegen_gen SYSTEM PUBLIC "${llvm_includedir}" "${LANEGEN_LUA_INCLUDE}/lua5.4")
target_compile_definitions(lanegen_gen PUBLIC _GNU_SOURCE LG_VERSION="${PROJECT_VERSION}" LG_LLVM_PROGRAMS="${llvm_bindir}")
target_link_libraries(lanegen_gen PUBLIC lanegen_harness lanegen_runtime_internal "${LANEGEN_LLVM_LIBRARY}"
                      "${LANEGEN_CLANG_LIBRARY}" "${LANEGEN_LUA_LIBRARY}" "${LANEGEN_JANSSON_LIBRARY}" m)
add_subdirectory(output/addon)

add_executable(lanegen main.c)
add_executable(Lanegen::lanegen ALIAS lanegen)
target_link_libraries(lanegen PRIVATE lanegen_gen)
target_link_options(lanegen PRIVATE LINKER:--build-id) # the cache knows the program by it
set_target_properties(lanegen PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin$<0:>")

# The program finds its data in ../share/lanegen, in the build tree as when installed.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/lanegen")
foreach(folder lua targets templates)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/share/lanegen/${folder}" SYMBOLIC)
endforeach()
