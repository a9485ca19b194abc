# FlatBuffers is used as headers alone, so that libkiln needs no library of it at run time.
find_program(KILN_FLATC flatc REQUIRED)
find_path(KILN_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

# An interface target whose users include each a/b.fbs as "a/b_generated.h", from the project's root.
function(kiln_flatbuffers target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SCHEMAS;FLAGS")
  set(root ${PROJECT_BINARY_DIR}/generated)
  list(TRANSFORM arg_SCHEMAS PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE schemas)
  foreach(schema IN LISTS schemas)
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${schema})
    string(REPLACE ".fbs" "_generated.h" header ${root}/${relative})
    cmake_path(GET header PARENT_PATH folder)
    add_custom_command(OUTPUT ${header}
      COMMAND ${KILN_FLATC} --cpp --scoped-enums ${arg_FLAGS} -o ${folder} ${schema}
      DEPENDS ${schemas} VERBATIM)
    list(APPEND headers ${header})
  endforeach()
  add_library(${target} INTERFACE ${headers})
  target_include_directories(${target} SYSTEM INTERFACE ${root} ${KILN_FLATBUFFERS_INCLUDE_DIR})
endfunction()
