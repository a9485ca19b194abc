# Outside lib/, so that only a process that is pointed at this folder finds it.
add_library(fake_cuda SHARED libcuda/contexts.cpp libcuda/for_python.cpp libcuda/kernels.cpp
  libcuda/launches.cpp libcuda/machine.cpp libcuda/memory.cpp libcuda/streams.cpp)
kiln_own_target(fake_cuda)
target_include_directories(fake_cuda PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fake_cuda PUBLIC kiln_cuda::headers)
set_target_properties(fake_cuda PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/libcuda)

kiln_test_program(fake_driver_tests allocations.cpp per_thread.cpp)
set_source_files_properties(per_thread.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(fake_driver_tests PRIVATE fake_cuda)
target_compile_definitions(fake_driver_tests PRIVATE KILN_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

# One rank of a job that tunes. It calls the driver only through libkiln, and must load it even so.
add_executable(tuning_rank tuning_rank.cpp)
kiln_own_target(tuning_rank)
target_include_directories(tuning_rank PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tuning_rank PRIVATE kiln::kiln fake_cuda GTest::gtest)
target_link_options(tuning_rank PRIVATE LINKER:--disable-new-dtags,--no-as-needed)
add_dependencies(fake_driver_tests tuning_rank)
add_dependencies(fleet_tests tuning_rank)

# An RPATH, unlike a RUNPATH, wins over a real driver on LD_LIBRARY_PATH.
target_link_options(fake_driver_tests PRIVATE LINKER:--disable-new-dtags)

# Each example in the manual becomes a file, such as manual/ops-1.inc, that manual_test.cpp includes
# or runs. examples/ holds the guide's, and tests/python runs Python's.
set(manual ${CMAKE_CURRENT_BINARY_DIR}/manual)
set(cpp_examples 0)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*/*.md)
list(FILTER pages EXCLUDE REGEX "writing-kernels")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  file(READ ${page} rest)
  set(number 0)
  while(rest MATCHES "```(cpp|cuda|sh)\n([^`]*)```(.*)")
    math(EXPR number "${number} + 1")
    set(language ${CMAKE_MATCH_1})
    set(code "${CMAKE_MATCH_2}")
    set(rest "${CMAKE_MATCH_3}")
    if(language STREQUAL "cpp")
      math(EXPR cpp_examples "${cpp_examples} + 1")
    endif()
    string(REPLACE "#include <kiln/kiln.hpp>" "" code "${code}")
    file(CONFIGURE OUTPUT ${manual}/${name}-${number}.inc CONTENT "@code@" @ONLY)
  endwhile()
endforeach()
target_include_directories(fake_driver_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(fake_driver_tests PRIVATE CPP_EXAMPLES=${cpp_examples})
