kiln_test_program(gpu_tests)
target_link_libraries(gpu_tests PRIVATE kiln_cuda::runtime)
add_dependencies(gpu_tests saxpy own_kernel demo)
