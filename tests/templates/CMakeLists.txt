lanegen_add_test(nvidia_decode COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/nvidia_decode.sh" LABELS unsanitized)
