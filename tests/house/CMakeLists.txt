find_program(LANEGEN_LUA NAMES lua5.4 lua REQUIRED)
lanegen_add_test(house_circles COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/circles.sh" LABELS unsanitized
                 ENVIRONMENT "LUA=${LANEGEN_LUA}")
lanegen_add_test(house_links COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/links.sh" "${PROJECT_SOURCE_DIR}" LABELS unsanitized)
