include_guard(GLOBAL)
cmake_policy(VERSION 3.22)

# lanegen_add_kernels(<name> [TARGETS <gpu>...] [FORMATS <format or template>... | MODEL <gguf>] [OPS <op>...]
#                     [HEADER <ggml-common.h>] [OPTIONS <option of lanegen build>...])
#
# Adds the static library <name>, which offers <name>.h and links the runtime. Relative paths start at the current
# source folder. The target's property LANEGEN_FOLDER names the kernel folder.
function(lanegen_add_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "MODEL;HEADER" "TARGETS;FORMATS;OPS;OPTIONS")
  if(DEFINED given_UNPARSED_ARGUMENTS)
    list(GET given_UNPARSED_ARGUMENTS 0 unknown)
    message(FATAL_ERROR "lanegen_add_kernels(${name}): unexpected argument '${unknown}'; "
                        "the keywords are TARGETS, FORMATS, MODEL, OPS, HEADER and OPTIONS")
  endif()
  # An empty variable after FORMATS must not come to mean every format.
  list(REMOVE_ITEM given_KEYWORDS_MISSING_VALUES OPTIONS)
  if(given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "lanegen_add_kernels(${name}): ${given_KEYWORDS_MISSING_VALUES} needs a value")
  endif()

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
    COMMAND Lanegen::lanegen build ${arguments} ${given_OPTIONS} --name ${name} -o "${folder}" --depfile "${folder}.d"
    ${forget_old_inputs}
    DEPENDS Lanegen::lanegen ${inputs}
    DEPFILE "${folder}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Generating the GPU kernels of ${name}"
    VERBATIM)
  file(MAKE_DIRECTORY "${folder}")

  add_library(${name} STATIC "${folder}/${name}.c")
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties("${folder}/${name}.c" PROPERTIES LANGUAGE CXX)
  endif()
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON LANEGEN_FOLDER "${folder}")
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${name} PUBLIC Lanegen::runtime)
endfunction()
