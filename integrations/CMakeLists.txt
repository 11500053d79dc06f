add_subdirectory(ggml)
