add_library(lanegen_base STATIC error.c format.c hint.c keep.c options.c program.c)
target_include_directories(lanegen_base PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(lanegen_base PRIVATE _GNU_SOURCE)
