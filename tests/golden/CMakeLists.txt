lanegen_add_test(golden COMMAND lanegen check --device sim --cases "${CMAKE_CURRENT_SOURCE_DIR}" TIMEOUT 900)
