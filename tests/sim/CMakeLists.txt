find_program(LANEGEN_CLANG NAMES clang-22 clang NAMES_PER_DIR HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)

add_library(sim_test_support STATIC support.c)
target_include_directories(sim_test_support PUBLIC "${PROJECT_SOURCE_DIR}/sim")
target_compile_definitions(sim_test_support PRIVATE LG_CLANG="${LANEGEN_CLANG}")
target_link_libraries(sim_test_support PUBLIC lanegen_sim)

foreach(topic compiled counts faults hazards instructions matrix)
  lanegen_add_test(sim_${topic} SOURCES ${topic}.c LIBRARIES sim_test_support)
endforeach()
find_package(Threads REQUIRED)
lanegen_add_test(sim_interface SOURCES interface.c LIBRARIES sim_test_support Threads::Threads LABELS threaded)
lanegen_add_test(sim_speed SOURCES speed.c LIBRARIES sim_test_support LABELS unsanitized)
