cmake_minimum_required(VERSION 3.25)
project(kiln VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Compiles CUDA kernels at run time, once for the whole machine")

option(KILN_TESTS "Build the tests and examples, which need CUDA's headers" ${PROJECT_IS_TOP_LEVEL})
option(KILN_INSTALL "Give cmake --install Kiln's files" ${PROJECT_IS_TOP_LEVEL})
option(KILN_WERROR "Treat warnings in Kiln's own code as errors" OFF)
option(KILN_PRECOMPILE "Precompile the standard headers, for a faster clean build" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# The build tree is laid out like an install tree: programs find their files the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT PROJECT_IS_TOP_LEVEL)
  # A parent's folder for one configuration would win, and a multi-config generator would add its own.
  foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES CMAKE_BUILD_TYPE)
    string(TOUPPER ${config} config)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY_${config} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY_${config} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  endforeach()
endif()
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
include(cmake/own_target.cmake)
include(cmake/flatbuffers.cmake)
kiln_precompile(kiln_headers)

add_subdirectory(proto)
add_subdirectory(kernels)
include(cmake/toolkits.cmake)
add_subdirectory(server)
add_subdirectory(client)

if(KILN_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/package.cmake)
  endif()
endif()

if(KILN_TESTS)
  enable_testing()
  include(cmake/cuda_runtime.cmake)
  if(TARGET kiln_cuda::runtime)
    add_subdirectory(examples)
  endif()
  add_subdirectory(tests)
endif()
