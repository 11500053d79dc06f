lanegen_add_kernels(graph_kernels TARGETS gfx1151 FORMATS q8_0 OPS mul_mat mul_mat_id mul_mat_swiglu)

foreach(part devices graph)
  lanegen_add_test(ggml_${part} SOURCES ${part}.c LIBRARIES lanegen_ggml_core graph_kernels
                   ENVIRONMENT "LANEGEN_HRX_LIBRARY=$<TARGET_FILE:lanegen_sim>")
endforeach()
