# Writes lanegen.1. Each command's section is made from its --help, so that the two cannot disagree.

function(help_of result)
  execute_process(COMMAND "${LANEGEN}" ${ARGN} --help OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

help_of(overview)
string(REGEX MATCHALL "\n  [a-z]+" commands "${overview}")
list(TRANSFORM commands STRIP)
list(REMOVE_ITEM commands help)

set(COMMANDS "")
foreach(command IN LISTS commands)
  help_of(text ${command})
  string(REPLACE "\\" "\\e" text "${text}")
  string(REGEX REPLACE "\n([.'])" "\n\\\\&\\1" text "${text}")
  string(REGEX REPLACE "^usage: ([^\n]*)" ".SS ${command}\n\\\\fB\\1\\\\fR" text "${text}")
  string(REGEX REPLACE "\n+  ([^ \n]+( [^ \n]+)*)  +" "\n.TP\n\\\\fB\\1\\\\fR\n" text "${text}")
  string(REGEX REPLACE "\n\n+ *" "\n.PP\n" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(APPEND COMMANDS "${text}")
endforeach()
string(STRIP "${COMMANDS}" COMMANDS)

file(READ "${CMAKE_CURRENT_LIST_DIR}/lanegen.1.in" page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE lanegen.1 "${page}")
