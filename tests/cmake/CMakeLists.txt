# These build programs of their own, which could not link a sanitized runtime.
set(users bash "${CMAKE_CURRENT_SOURCE_DIR}/users.sh")
lanegen_add_test(cmake_sub_project LABELS unsanitized COMMAND ${users} test_add_subdirectory_with_make
                 test_fetch_content_in_a_cross_build_with_ninja test_a_machine_with_no_generator
                 ENVIRONMENT "LLAMA_PREFIX=${LANEGEN_LLAMA_PREFIX}")
if(LANEGEN_INSTALL)
  lanegen_add_test(cmake_installed LABELS unsanitized COMMAND ${users} test_find_package_with_ninja
                   test_find_package_with_make test_paths_that_no_depfile_can_spell
                   test_a_model_in_a_cxx_project test_mistakes_stop_cmake test_the_packages
                   test_find_package_in_a_cross_build test_the_installed_manual_has_no_dead_link
                   test_the_installed_examples_build_by_themselves)
endif()
