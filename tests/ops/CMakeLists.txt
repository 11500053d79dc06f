foreach(target gfx1151 gfx1100 gfx1201 gfx942 gfx950)
  lanegen_add_test(ops_${target} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/recorded.sh" ${target} LABELS unsanitized)
endforeach()
lanegen_add_test(ops_language COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/language.sh")
