lanegen_add_test(header_model SOURCES model.c LIBRARIES lanegen_gen)
lanegen_add_test(header_commands COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/commands.sh")
