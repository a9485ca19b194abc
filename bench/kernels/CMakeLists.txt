# CUB's device-wide calls need nvcc and take a minute to compile, so only ./dev bench builds this.
# nvcc is run by hand: enabling CMake's CUDA language would slow down every configure.
if(TARGET kiln_cuda::runtime)
  get_target_property(headers kiln_cuda::headers INTERFACE_INCLUDE_DIRECTORIES)
  find_program(nvcc nvcc PATHS ${headers}/../bin ${headers}/../../../bin NO_DEFAULT_PATH NO_CACHE)
endif()
if(NOT nvcc)
  add_custom_target(bench_kernels)
  return()
endif()

# CUB picks its tuning by the newest of these that the device can run.
set(architectures -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_80,code=compute_80
  -gencode=arch=compute_90,code=compute_90 -gencode=arch=compute_90,code=sm_90)

add_executable(bench_kernels EXCLUDE_FROM_ALL)
foreach(name contests cub_calls main)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${nvcc} -std=c++20 -O2 -DNDEBUG ${architectures} -ccbin ${CMAKE_CXX_COMPILER}
      -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/client/include
      -I${PROJECT_SOURCE_DIR}/base/include -I${PROJECT_SOURCE_DIR}/proto/include
      -MD -MF ${object}.d
      -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -o ${object}
    DEPENDS ${name}.cu DEPFILE ${object}.d COMMENT "Compiling ${name}.cu with nvcc" VERBATIM)
  target_sources(bench_kernels PRIVATE ${object})
endforeach()
set_target_properties(bench_kernels PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(bench_kernels PRIVATE kiln::kiln kiln_cuda::runtime)
