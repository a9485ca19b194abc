# The language level, warnings and symbol visibility of everything that Kiln itself builds.
function(kiln_own_target target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20
    CXX_STANDARD_REQUIRED ON
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wconversion $<$<BOOL:${KILN_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 sees overlapping copies inside std::string where there are none (GCC bug 105329).
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
  if(CMAKE_UNITY_BUILD)
    # A target's files are then compiled as one, so their private names must differ. These two
    # warnings would be about that joining, and not about any file.
    target_compile_options(${target} PRIVATE -Wno-shadow $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
  if(kiln_precompiled)
    target_compile_options(${target} PRIVATE -fPIC -pthread)  # As the header was compiled.
    target_precompile_headers(${target} REUSE_FROM ${kiln_precompiled})
  endif()
endfunction()

# With KILN_PRECOMPILE, the targets from here on in this folder and below share the standard headers
# and any that follow, precompiled. clang-tidy cannot read those, so the default preset does without.
function(kiln_precompile name)
  if(NOT KILN_PRECOMPILE)
    return()
  endif()
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  set(kiln_precompiled "")
  kiln_own_target(${name})
  target_compile_options(${name} PRIVATE -pthread)
  file(STRINGS ${PROJECT_SOURCE_DIR}/cmake/common_headers.txt headers)
  target_precompile_headers(${name} PRIVATE ${headers} ${ARGN})
  set(kiln_precompiled ${name} PARENT_SCOPE)
endfunction()
