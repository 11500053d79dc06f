# A sanitizer's runtime must be the first library, and here the stand-in driver is.
if(LANEGEN_SANITIZE)
  return()
endif()

set(with_hip bash "${CMAKE_CURRENT_SOURCE_DIR}/with-hip.sh")
lanegen_add_test(kfd_hip COMMAND ${with_hip} bash "${CMAKE_CURRENT_SOURCE_DIR}/hip.sh")
lanegen_add_test(kfd_golden TIMEOUT 900
                 COMMAND ${with_hip} $<TARGET_FILE:lanegen> check --device hip --cases "${PROJECT_SOURCE_DIR}/tests/golden")
set_tests_properties(kfd_hip kfd_golden PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(kfd_golden PROPERTIES DEPENDS golden) # which leaves the kernels in the cache

if(TARGET llama_compare_model)
  lanegen_add_test(kfd_model COMMAND ${with_hip} bash "${CMAKE_CURRENT_SOURCE_DIR}/model.sh")
  set_tests_properties(kfd_model PROPERTIES SKIP_RETURN_CODE 77)
endif()
