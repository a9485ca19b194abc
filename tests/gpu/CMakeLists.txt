kiln_test_program(gpu_tests ops_reference.cpp)
target_link_libraries(gpu_tests PRIVATE kiln::c kiln_cuda::runtime)
add_dependencies(gpu_tests saxpy own_kernel pixel_sums demo)
# A test holds the guide to the files that it shows.
foreach(file docs/guides/writing-kernels.md examples/pixel_sums.cpp)
  configure_file(${PROJECT_SOURCE_DIR}/${file} ${PROJECT_BINARY_DIR}/tests/ COPYONLY)
endforeach()
# It works through hundreds of millions of elements.
set_source_files_properties(ops_reference.cpp PROPERTIES
  COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
