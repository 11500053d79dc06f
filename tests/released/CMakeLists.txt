lanegen_add_test(released COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/stored.sh")
