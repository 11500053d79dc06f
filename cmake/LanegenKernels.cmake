include_guard(GLOBAL)
cmake_policy(VERSION 3.22)

# The generator: the program that LANEGEN_GENERATOR names, else Lanegen::lanegen if it runs here, else one on the PATH.
function(_lanegen_find_generator name result)
  if(NOT LANEGEN_GENERATOR AND TARGET Lanegen::lanegen)
    get_target_property(is_imported Lanegen::lanegen IMPORTED)
    if(is_imported OR NOT CMAKE_CROSSCOMPILING)
      set(${result} Lanegen::lanegen PARENT_SCOPE)
      return()
    endif()
  endif()
  find_program(LANEGEN_GENERATOR lanegen NO_CMAKE_FIND_ROOT_PATH DOC "The lanegen program of the machine that builds")
  if(NOT LANEGEN_GENERATOR)
    message(FATAL_ERROR "lanegen_add_kernels(${name}): there is no generator that runs on this machine. Name one with "
                        "-DLANEGEN_GENERATOR=/path/to/lanegen, or link a kernel folder from elsewhere with PREBUILT DIR")
  endif()
  set(${result} "${LANEGEN_GENERATOR}" PARENT_SCOPE)
endfunction()

function(_lanegen_add_library name source header_folder kernel_folder)
  add_library(${name} STATIC "${source}")
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties("${source}" PROPERTIES LANGUAGE CXX)
  endif()
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON LANEGEN_FOLDER "${kernel_folder}")
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${header_folder}>")
  target_link_libraries(${name} PUBLIC Lanegen::runtime)
endfunction()

# The folder's stubs have the --name that they were built with, so they are renamed as they are compiled.
function(_lanegen_add_prebuilt name folder)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  set(manifest "")
  if(EXISTS "${folder}/manifest.json")
    file(READ "${folder}/manifest.json" manifest)
  endif()
  if(NOT manifest MATCHES "\"([^\"/]+)\\.h\"")
    message(FATAL_ERROR "lanegen_add_kernels(${name}): ${folder} is not a folder that `lanegen build` wrote: it has no "
                        "manifest.json that lists C stubs")
  endif()
  set(stem "${CMAKE_MATCH_1}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/manifest.json")
  string(MAKE_C_IDENTIFIER "${stem}" old)
  string(MAKE_C_IDENTIFIER "${name}" new)
  file(READ "${folder}/${stem}.h" header)
  string(REPLACE "*${old}_library(" "*${new}_library(" header "${header}")
  string(REPLACE "LANEGEN_STUBS_${old}_H" "LANEGEN_STUBS_${new}_H" header "${header}")
  set(own "${CMAKE_CURRENT_BINARY_DIR}/lanegen_kernels/${name}")
  file(CONFIGURE OUTPUT "${own}/${name}.h" CONTENT "${header}" @ONLY)
  _lanegen_add_library(${name} "${folder}/${stem}.c" "${own}" "${folder}")
  target_compile_definitions(${name} PRIVATE ${old}_library=${new}_library)
endfunction()

# lanegen_add_kernels(<name> [TARGETS <gpu>...] [FORMATS <format or template>... | MODEL <gguf>] [OPS <op>...]
#                     [HEADER <ggml-common.h>] [OPTIONS <option of lanegen build>...])
# lanegen_add_kernels(<name> PREBUILT <kernel folder>)
#
# Adds the static library <name>, which offers <name>.h and links the runtime. Relative paths start at the current
# source folder. The target's property LANEGEN_FOLDER names the kernel folder.
function(lanegen_add_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "MODEL;HEADER;PREBUILT" "TARGETS;FORMATS;OPS;OPTIONS")
  if(DEFINED given_UNPARSED_ARGUMENTS)
    list(GET given_UNPARSED_ARGUMENTS 0 unknown)
    message(FATAL_ERROR "lanegen_add_kernels(${name}): unexpected argument '${unknown}'; "
                        "the keywords are TARGETS, FORMATS, MODEL, OPS, HEADER, OPTIONS and PREBUILT")
  endif()
  # An empty variable after FORMATS must not come to mean every format.
  list(REMOVE_ITEM given_KEYWORDS_MISSING_VALUES OPTIONS)
  if(given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "lanegen_add_kernels(${name}): ${given_KEYWORDS_MISSING_VALUES} needs a value")
  endif()

  if(DEFINED given_PREBUILT)
    if(NOT ARGC EQUAL 3)
      message(FATAL_ERROR "lanegen_add_kernels(${name}): PREBUILT generates nothing, so it takes no other keyword")
    endif()
    _lanegen_add_prebuilt(${name} "${given_PREBUILT}")
    return()
  endif()

  _lanegen_find_generator(${name} generator)
  set(arguments "")
  set(inputs "")
  foreach(keyword TARGETS FORMATS MODEL OPS HEADER)
    string(REGEX REPLACE "S$" "" option ${keyword})
    string(TOLOWER ${option} option)
    foreach(value IN LISTS given_${keyword})
      if(option MATCHES "model|header" OR (option STREQUAL "format" AND value MATCHES "\\.[Ll][Uu][Aa]$"))
        cmake_path(ABSOLUTE_PATH value NORMALIZE)
        list(APPEND inputs "${value}")
      endif()
      list(APPEND arguments --${option} "${value}")
    endforeach()
  endforeach()

  # For Make, CMake adds each depfile to all the earlier ones, so an input that was deleted would rerun the command
  # for ever. Without its record, it reads the depfiles afresh.
  set(forget_old_inputs "")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    set(forget_old_inputs COMMAND "${CMAKE_COMMAND}" -E rm -f
                          "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.dir/compiler_depend.internal")
  endif()

  # The command replaces the whole folder or leaves it as it was. Its depfile lists every file that it read.
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/lanegen_kernels/${name}")
  add_custom_command(
    OUTPUT "${folder}/${name}.c"
    BYPRODUCTS "${folder}/${name}.h" "${folder}/manifest.json"
    COMMAND "${generator}" build ${arguments} ${given_OPTIONS} --name ${name} -o "${folder}" --depfile "${folder}.d"
    ${forget_old_inputs}
    DEPENDS "${generator}" ${inputs}
    DEPFILE "${folder}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Generating the GPU kernels of ${name}"
    VERBATIM)
  file(MAKE_DIRECTORY "${folder}")
  _lanegen_add_library(${name} "${folder}/${name}.c" "${folder}" "${folder}")
endfunction()
