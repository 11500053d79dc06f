find_program(LANEGEN_LUA NAMES lua5.4 lua REQUIRED)
lanegen_add_test(counts TIMEOUT 900 LABELS unsanitized COMMAND "${LANEGEN_LUA}" "${CMAKE_CURRENT_SOURCE_DIR}/counts.lua")
lanegen_add_test(counts.rules COMMAND "${LANEGEN_LUA}" "${CMAKE_CURRENT_SOURCE_DIR}/rules_test.lua")
if(NOT LANEGEN_SANITIZE)
  set_tests_properties(counts PROPERTIES FIXTURES_REQUIRED all_kernels) # which leaves them in the cache
endif()
