# CUDA for the tests and examples; Kiln itself builds without it. Where it is found, this defines
#   kiln_cuda::headers   cuda.h and the runtime's headers
#   kiln_cuda::runtime   those and the static runtime, which starts on a machine with no driver
#   kiln_cuda::nvrtc     those and NVRTC 13
# FindCUDAToolkit wants nvcc, which NVIDIA's run-time wheels do not have.
set(KILN_CUDA_ROOT "" CACHE PATH "A CUDA toolkit for the tests and examples, with include/ and lib/")

block()
  set(roots ${KILN_CUDA_ROOT} $ENV{CUDA_HOME} /usr/local/cuda
    ${PROJECT_SOURCE_DIR}/.deps/toolkits/13.0/nvidia/cu13)
  # Headers and library must come from one root. Nothing is cached, so a later install is found.
  foreach(root IN LISTS roots)
    unset(include)
    unset(runtime)
    find_path(include cuda_runtime_api.h PATHS ${root}
      PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include
      NO_DEFAULT_PATH NO_CACHE)
    find_library(runtime libcudart_static.a PATHS ${root}
      PATH_SUFFIXES lib64 lib targets/x86_64-linux/lib targets/sbsa-linux/lib
      NO_DEFAULT_PATH NO_CACHE)
    if(include AND runtime AND EXISTS ${include}/cuda.h AND EXISTS ${include}/crt/host_defines.h)
      message(STATUS "CUDA for the tests and examples: ${root}")
      add_library(kiln_cuda::headers INTERFACE IMPORTED)
      target_include_directories(kiln_cuda::headers INTERFACE ${include})
      add_library(kiln_cuda::runtime STATIC IMPORTED)
      set_target_properties(kiln_cuda::runtime PROPERTIES IMPORTED_LOCATION ${runtime})
      target_link_libraries(kiln_cuda::runtime
        INTERFACE kiln_cuda::headers Threads::Threads ${CMAKE_DL_LIBS} rt)
      cmake_path(REPLACE_FILENAME runtime libnvrtc.so.13 OUTPUT_VARIABLE nvrtc)
      add_library(kiln_cuda::nvrtc SHARED IMPORTED)
      set_target_properties(kiln_cuda::nvrtc PROPERTIES IMPORTED_LOCATION ${nvrtc})
      target_link_libraries(kiln_cuda::nvrtc INTERFACE kiln_cuda::headers)
      break()
    endif()
  endforeach()

  if(NOT TARGET kiln_cuda::runtime)
    list(JOIN roots ", " searched)
    message(STATUS "No CUDA headers with libcudart_static.a in ${searched}. Leaving out the "
      "examples, tests/gpu and tests/fake_driver; set KILN_CUDA_ROOT to build them.")
  endif()
endblock()
