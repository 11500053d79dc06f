# The installed tree holds no absolute path, so it can be moved. Its layout is fixed, because the program finds its
# data in ../share/lanegen and the simulator in ../lib.
include(CMakePackageConfigHelpers)

install(TARGETS lanegen-run RUNTIME DESTINATION bin)
install(TARGETS lanegen_runtime EXPORT LanegenRuntime ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
install(FILES runtime/include/lanegen.h DESTINATION include)
install(DIRECTORY runtime DESTINATION share/lanegen) # for cross builds
install(DIRECTORY templates/ops/expected DESTINATION share/lanegen/templates/ops) # for lanegen-run check
if(LANEGEN_KERNELS)
  install(DIRECTORY "${LANEGEN_KERNELS}/" DESTINATION share/lanegen/kernels REGEX "\\.[ch]$" EXCLUDE)
endif()

write_basic_package_version_file(LanegenConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
configure_file(cmake/LanegenConfig.cmake.in LanegenConfig.cmake @ONLY)
install(EXPORT LanegenRuntime NAMESPACE Lanegen:: DESTINATION lib/cmake/Lanegen)
install(FILES cmake/LanegenKernels.cmake "${PROJECT_BINARY_DIR}/LanegenConfig.cmake"
              "${PROJECT_BINARY_DIR}/LanegenConfigVersion.cmake" DESTINATION lib/cmake/Lanegen)

configure_file(cmake/lanegen.pc.in lanegen.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/lanegen.pc" DESTINATION lib/pkgconfig)

if(NOT LANEGEN_RUNNER_ONLY)
  install(DIRECTORY lua targets templates DESTINATION share/lanegen)
endif()

file(GLOB pages CONFIGURE_DEPENDS *.md)
install(FILES ${pages} LICENSE DESTINATION share/doc/lanegen)
install(DIRECTORY docs examples tools DESTINATION share/doc/lanegen USE_SOURCE_PERMISSIONS)
install(SCRIPT cmake/InstallManual.cmake)

if(LANEGEN_RUNNER_ONLY)
  return()
endif()

set_target_properties(lanegen_sim PROPERTIES EXPORT_NAME simulator)
# LLVM may lie outside the loader's path.
set_target_properties(lanegen PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS lanegen lanegen_sim EXPORT LanegenGenerator
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(EXPORT LanegenGenerator NAMESPACE Lanegen:: DESTINATION lib/cmake/Lanegen)
install(FILES sim/include/lanegen_sim.h DESTINATION include)
install(TARGETS lanegen_kfd lanegen_sim_queues lanegen_sim_groups LIBRARY DESTINATION lib)

if(NOT CMAKE_CROSSCOMPILING) # the program writes its own page
  add_custom_command(
    OUTPUT lanegen.1
    COMMAND "${CMAKE_COMMAND}" "-DLANEGEN=$<TARGET_FILE:lanegen>" -DVERSION=${PROJECT_VERSION}
            -P "${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake"
    DEPENDS lanegen cmake/ManPage.cmake cmake/lanegen.1.in
    VERBATIM)
  add_custom_target(lanegen_man_page ALL DEPENDS lanegen.1)
  install(FILES "${PROJECT_BINARY_DIR}/lanegen.1" DESTINATION share/man/man1)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_NAME lanegen)
  set(CPACK_PACKAGE_CONTACT "The lanegen authors")
  set(CPACK_PACKAGE_DESCRIPTION "Describe a quant format once, and get every GPU kernel for it, compiled ahead of time.")
  set(CPACK_PACKAGE_FILE_NAME lanegen-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # What dpkg-shlibdeps misses: LLVM in its own folder, the linker, and the standard headers that libclang reads.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libllvm22, lld-22, libclang-common-22-dev, libc6-dev")
  include(CPack)
endif()
