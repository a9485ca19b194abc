# FlatBuffers is used as headers alone, so that libkiln needs no library of it at run time.
find_program(KILN_FLATC flatc REQUIRED)
find_path(KILN_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

# kiln_folder(FOLDER [AS TARGET] [TYPE STATIC|OBJECT|MODULE|EXECUTABLE] [USES FOLDER...]
#             [HIDES FOLDER...] [LINKS LIBRARY...])
#
# Makes one target of the files directly in FOLDER, which is named from the project's root. It is a
# static library by default, and that of server/daemon/key is called kiln_daemon_key.
#
# Its files may include only each other, the folders that it USES and all that those may include.
# Those must have been declared before it, so includes run one way. It uses the folders that it
# HIDES too, but its own users may not include them. LINKS are outside libraries.
function(kiln_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "AS;TYPE" "USES;HIDES;LINKS")
  string(REGEX REPLACE "^server/" "" target ${folder})
  string(REPLACE "/" "_" target kiln_${target})
  if(arg_AS)
    set(target ${arg_AS})
  endif()

  set(path ${PROJECT_SOURCE_DIR}/${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${path}/*.cpp)
  if(arg_TYPE STREQUAL EXECUTABLE)
    add_executable(${target} ${sources})
  elseif(arg_TYPE)
    add_library(${target} ${arg_TYPE} ${sources})
  else()
    add_library(${target} STATIC ${sources})
  endif()
  kiln_own_target(${target})
  target_link_libraries(${target} PUBLIC ${arg_LINKS})
  kiln_generate_schemas(${target} ${folder})

  set(visible ${folder})
  set(hidden)
  foreach(used IN LISTS arg_USES arg_HIDES)
    get_property(used_target GLOBAL PROPERTY kiln_target_of_${used})
    if(NOT used_target)
      message(FATAL_ERROR "${folder} uses ${used}, which is not declared before it.")
    endif()
    get_target_property(type ${used_target} TYPE)
    if(type STREQUAL MODULE_LIBRARY)
      add_dependencies(${target} ${used_target})
    else()
      target_link_libraries(${target} PUBLIC ${used_target})
    endif()
    get_property(further GLOBAL PROPERTY kiln_visible_from_${used})
    if(used IN_LIST arg_HIDES)
      list(APPEND hidden ${further})
    else()
      list(APPEND visible ${further})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES visible)
  set_property(GLOBAL PROPERTY kiln_target_of_${folder} ${target})
  set_property(GLOBAL PROPERTY kiln_visible_from_${folder} ${visible})
  kiln_check_includes(${folder} ${visible} ${hidden})
endfunction()

# Users of the target include each a/b.fbs as "a/b_generated.h", from the project's root.
function(kiln_generate_schemas target folder)
  set(root ${PROJECT_BINARY_DIR}/generated)
  file(GLOB schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.fbs)
  foreach(schema IN LISTS schemas)
    # The verifier skips such a field, but flat::unpack walks it.
    file(STRINGS ${schema} deprecated REGEX "[(].*deprecated")
    if(deprecated)
      message(SEND_ERROR "${schema} has a deprecated field. Keep it as a plain, unused one.")
    endif()
    cmake_path(GET schema STEM name)
    set(header ${root}/${folder}/${name}_generated.h)
    add_custom_command(OUTPUT ${header}
      COMMAND ${KILN_FLATC} --cpp --scoped-enums --gen-object-api --reflect-types
        -o ${root}/${folder} ${schema}
      DEPENDS ${schemas} VERBATIM)
    add_custom_target(kiln_schema_${name} DEPENDS ${header})
    add_dependencies(${target} kiln_schema_${name})
    target_include_directories(${target} SYSTEM PUBLIC ${root} ${KILN_FLATBUFFERS_INCLUDE_DIR})
  endforeach()
endfunction()

# Fails if a file in `folder` includes a header from outside the folders that follow.
function(kiln_check_includes folder)
  file(GLOB files ${PROJECT_SOURCE_DIR}/${folder}/*.[ch]pp)
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"")
    list(TRANSFORM includes REPLACE "^#include \"(.*)/[^/]*\".*" "\\1")
    list(REMOVE_ITEM includes ${ARGN})
    if(includes)
      message(SEND_ERROR "${file} includes from ${includes}, which ${folder} does not use.")
    endif()
  endforeach()
endfunction()
