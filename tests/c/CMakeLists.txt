enable_language(C)

# A program in strict C99, which sees no header but Kiln's and the standard ones.
function(kiln_c_program name source)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wconversion -Wstrict-prototypes
    -pedantic-errors $<$<BOOL:${KILN_WERROR}>:-Werror>)
  string(REGEX MATCHALL "-fsanitize=[a-z,]+" sanitizers "${CMAKE_CXX_FLAGS}")
  target_link_options(${name} PRIVATE ${sanitizers})
  target_link_libraries(${name} PRIVATE kiln::c)
endfunction()

set(page ${PROJECT_SOURCE_DIR}/docs/guides/c.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```c\n([^`]*)```" block "${text}")
file(CONFIGURE OUTPUT example.c CONTENT "@CMAKE_MATCH_1@" @ONLY)
kiln_c_program(c_example ${CMAKE_CURRENT_BINARY_DIR}/example.c)

kiln_c_program(c_abi abi.c)
add_test(NAME CInterface.AllOfTheAbiIsPinned COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_abi.sh
  $<TARGET_FILE:kiln-c> ${PROJECT_SOURCE_DIR}/client/include/kiln/kiln.h)
set_tests_properties(CInterface.AllOfTheAbiIsPinned PROPERTIES LABELS c)

kiln_test_program(c_tests)
target_link_libraries(c_tests PRIVATE kiln::c fake_cuda)
target_link_options(c_tests PRIVATE LINKER:--disable-new-dtags)
add_dependencies(c_tests c_example c_abi)
