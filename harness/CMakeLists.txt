add_library(lanegen_harness STATIC error.c format.c model.c gguf/open.c gguf/part.c gguf/write.c)
target_include_directories(lanegen_harness PUBLIC include PRIVATE .)
target_compile_definitions(lanegen_harness PUBLIC _GNU_SOURCE)
