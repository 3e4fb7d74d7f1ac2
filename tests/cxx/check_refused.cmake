# Compiles SOURCE with COMMAND, and matches its errors one to one with its "refused:" comments.
execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${COMMAND} ${SOURCE} ERROR_VARIABLE output)
string(REGEX REPLACE "[][;]" " " output "${output}") # These mean something in a list.
string(REGEX MATCHALL "error: [^\n]*" errors "${output}")
file(STRINGS ${SOURCE} refusals REGEX "^ *// refused: ")

foreach(refusal IN LISTS refusals)
  string(REGEX REPLACE "^ *// refused: " "" words "${refusal}")
  set(matching "${errors}")
  list(FILTER matching INCLUDE REGEX "Dole: .*${words}")
  if(NOT matching)
    message(FATAL_ERROR "${output}\nToo few errors say \"${words}\".")
  endif()
  list(GET matching 0 error)
  list(FIND errors "${error}" position)
  list(REMOVE_AT errors ${position})
endforeach()

if(errors OR NOT refusals)
  message(FATAL_ERROR "${output}\nUnexpected errors: ${errors}")
endif()
