lanegen_add_test(language_mistakes COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/mistakes.sh")
lanegen_add_test(language_random COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/random.sh" TIMEOUT 900)
lanegen_add_test(language_formats COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/formats.sh" LABELS unsanitized
                 ENVIRONMENT "STAND_IN_GGML=$<TARGET_FILE:stand_in_ggml>")
lanegen_add_test(language_portable COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/portable.sh"
                 ENVIRONMENT "GGML_BASE=${LANEGEN_LLAMA_PREFIX}/lib/libggml-base.so")
