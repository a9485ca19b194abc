set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

foreach(example saxpy own_kernel pixel_sums demo)
  add_executable(${example} ${example}.cpp)
  kiln_own_target(${example})
  target_link_libraries(${example} PRIVATE kiln::kiln kiln_cuda::runtime)
endforeach()

# own_kernel looks for its kernel beside itself.
configure_file(polynomial.cu polynomial.cu COPYONLY)

# The guide to linking, its tests and the benchmark use this one.
configure_file(sort.cu sort.cu COPYONLY)

# pixel_sums needs this folder in KILN_LIBRARY.
foreach(file kernels/kiln.yaml kernels/pixel_sums.cu)
  configure_file(${file} ${file} COPYONLY)
endforeach()
