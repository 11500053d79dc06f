add_library(lanegen_base STATIC error.c failure.c file.c folder.c hint.c keep.c options.c path.c process.c program.c
            text.c)
target_include_directories(lanegen_base PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(lanegen_base PRIVATE _GNU_SOURCE)
