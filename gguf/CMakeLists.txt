add_library(lanegen_gguf STATIC format.c open.c part.c types.c write.c)
target_compile_definitions(lanegen_gguf PRIVATE _GNU_SOURCE)
target_link_libraries(lanegen_gguf PUBLIC lanegen_base lanegen_runtime_internal)
