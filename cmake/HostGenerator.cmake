# Builds Lanegen::lanegen with this machine's own compiler, unless LANEGEN_GENERATOR names one that is there already.
if(LANEGEN_GENERATOR)
  return()
endif()

include(ExternalProject)
set(host "${PROJECT_BINARY_DIR}/host")
set(without_toolchain "${CMAKE_COMMAND}" -E env)
foreach(variable CC CFLAGS CPPFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE PKG_CONFIG PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR)
  list(APPEND without_toolchain --unset=${variable})
endforeach()
ExternalProject_Add(lanegen_for_host
  SOURCE_DIR "${PROJECT_SOURCE_DIR}"
  BINARY_DIR "${host}"
  CONFIGURE_COMMAND ${without_toolchain} "${CMAKE_COMMAND}" -S <SOURCE_DIR> -B <BINARY_DIR> -G "${CMAKE_GENERATOR}"
                    "-DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}" -DLANEGEN_TESTS=OFF -DLANEGEN_INSTALL=OFF
  BUILD_COMMAND ${without_toolchain} "${CMAKE_COMMAND}" --build <BINARY_DIR> --target lanegen
  BUILD_BYPRODUCTS "${host}/bin/lanegen"
  BUILD_ALWAYS ON
  INSTALL_COMMAND "")
add_executable(Lanegen::lanegen IMPORTED GLOBAL)
set_target_properties(Lanegen::lanegen PROPERTIES IMPORTED_LOCATION "${host}/bin/lanegen")
add_dependencies(Lanegen::lanegen lanegen_for_host)
