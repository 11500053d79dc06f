enable_language(CXX)

# Compiles the matchers and the stand-in with this project's warnings, and so also lists them for the linters.
set(shipped "${PROJECT_SOURCE_DIR}/integrations/ggml-hrx")
add_library(addon_sources_checked OBJECT "${shipped}/lanegen-kernels.cpp" "${shipped}/lanegen-matchers.cpp"
            "${shipped}/lanegen-nodes.cpp" stand-in/backend.cpp stand-in/dispatch_registration/dispatch-registry.cpp
            stand-in/graphs.cpp stand-in/hip/hip-dispatches.cpp)
target_include_directories(addon_sources_checked PRIVATE stand-in "${PROJECT_SOURCE_DIR}/runtime/device")
target_compile_definitions(addon_sources_checked PRIVATE LANEGEN_GPU="gfx1151" LANEGEN_TARGET="gfx1151")
target_compile_options(addon_sources_checked PRIVATE -O0)
set_target_properties(addon_sources_checked PROPERTIES CXX_STANDARD 17)
target_link_libraries(addon_sources_checked PRIVATE lanegen_runtime_internal)

lanegen_add_test(addon COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/addon.sh" LABELS unsanitized
                 ENVIRONMENT "LG_SIMULATOR=$<TARGET_FILE:lanegen_sim>")
