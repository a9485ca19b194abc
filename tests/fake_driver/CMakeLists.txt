# Outside lib/, so that only a process that is pointed at this folder finds it.
add_library(fake_cuda SHARED libcuda/api.cpp libcuda/machine.cpp)
kiln_own_target(fake_cuda)
target_include_directories(fake_cuda PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fake_cuda PUBLIC kiln_cuda::headers)
set_target_properties(fake_cuda PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/libcuda)

kiln_test_program(fake_driver_tests allocations.cpp)
target_link_libraries(fake_driver_tests PRIVATE fake_cuda)
# An RPATH, unlike a RUNPATH, wins over a real driver on LD_LIBRARY_PATH.
target_link_options(fake_driver_tests PRIVATE LINKER:--disable-new-dtags)
