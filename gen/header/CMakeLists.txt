find_library(LANEGEN_CLANG_LIBRARY clang-22 HINTS "${llvm_libdir}" REQUIRED)
target_sources(lanegen_gen PRIVATE blocks.c check.c command.c read.c scaffold.c tables.c)
target_link_libraries(lanegen_gen PUBLIC "${LANEGEN_CLANG_LIBRARY}")
