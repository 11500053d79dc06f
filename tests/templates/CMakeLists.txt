foreach(script nvidia_decode families)
  lanegen_add_test(templates_${script} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh" LABELS unsanitized)
endforeach()
