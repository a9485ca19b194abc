include(CheckCXXSymbolExists)
check_cxx_symbol_exists(closefrom unistd.h KILN_HAS_GLIBC_2_34)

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
  elseif(NOT KILN_HAS_GLIBC_2_34)
    target_compile_options(${target} PRIVATE "SHELL:-include \"${PROJECT_SOURCE_DIR}/base/old_glibc.hpp\"")
  endif()
endfunction()

# A library that Kiln loads into other people's programs, from lib/kiln. With NEEDS_ONLY_LIBC it has
# no sanitizer either.
function(kiln_private_module target)
  if(ARGV1 STREQUAL NEEDS_ONLY_LIBC)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_options(${target} PRIVATE -fno-sanitize=all -fno-exceptions -U_GLIBCXX_ASSERTIONS)
    target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:--as-needed)
    set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  endif()
  # The generator expression keeps a multi-config generator from adding a folder.
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib/kiln>)
  foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES CMAKE_BUILD_TYPE)
    string(TOUPPER ${config} config)
    set_property(TARGET ${target} PROPERTY LIBRARY_OUTPUT_DIRECTORY_${config})
  endforeach()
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
