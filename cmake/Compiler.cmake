# How lanegen's own C is compiled. All of it is scoped to this project's folders, so a parent project is untouched.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
  endif()
else()
  add_compile_options($<$<CONFIG:>:-O2>)
endif()

# Reference arithmetic must round as it is written, so no multiply and add may be fused.
add_compile_options(-Wall -Wextra -ffp-contract=off $<$<BOOL:${LANEGEN_WERROR}>:-Werror>)

if(LANEGEN_SANITIZE)
  add_compile_options(-fsanitize=${LANEGEN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  # A driver is called through its ABI, so its opaque handles have other C types on each side of a call.
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
  add_link_options(-fsanitize=${LANEGEN_SANITIZE})
endif()

# The build tree is laid out like an installed one. $<0:> stops multi-config generators adding a folder.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin$<0:>")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib$<0:>")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib$<0:>")
