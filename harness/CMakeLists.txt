file(GLOB sources CONFIGURE_DEPENDS trial/*.c bench/*.c commands/*.c)
add_library(lanegen_harness STATIC model.c targets.c ops.c ${sources})
target_include_directories(lanegen_harness PUBLIC include)
target_compile_definitions(lanegen_harness PRIVATE _GNU_SOURCE)
target_link_libraries(lanegen_harness PUBLIC lanegen_gguf lanegen_runtime_internal PRIVATE m ${CMAKE_DL_LIBS})

# The private headers, for the harness itself and its tests. Of the simulator, only the header of its counts is used.
set(private_headers "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/sim/include")
target_include_directories(lanegen_harness PRIVATE ${private_headers})
add_library(lanegen_harness_internal INTERFACE)
target_include_directories(lanegen_harness_internal INTERFACE ${private_headers})
target_compile_definitions(lanegen_harness_internal INTERFACE _GNU_SOURCE)
target_link_libraries(lanegen_harness_internal INTERFACE lanegen_harness)

add_executable(lanegen-run main.c)
target_compile_definitions(lanegen-run PRIVATE LG_VERSION="${PROJECT_VERSION}")
target_link_libraries(lanegen-run PRIVATE lanegen_harness)
