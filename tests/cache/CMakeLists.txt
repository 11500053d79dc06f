lanegen_add_test(cache_store SOURCES store.c LIBRARIES lanegen_gen)
lanegen_add_test(cache_builds COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/builds.sh")
