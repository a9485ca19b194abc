find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
include(GoogleTest)

# Tests find kilnd and the rest relative to themselves, so the build tree can be moved to a GPU.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# Their time goes into NVRTC and the daemon; optimising their own code only slows the build.
add_compile_options(-O0 "$<TARGET_PROPERTY:GTest::gtest,INTERFACE_COMPILE_OPTIONS>")
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address,undefined" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-fno-sanitize=undefined)  # Checking GoogleTest's macros only slows the build.
endif()
kiln_precompile(kiln_test_headers <gtest/gtest.h> <future> <random> <thread>)

add_library(kiln_test_support STATIC
  support/daemon.cpp support/errors.cpp support/program.cpp support/temp_dir.cpp
  support/wire.cpp support/workers.cpp)
kiln_own_target(kiln_test_support)
target_link_libraries(kiln_test_support PUBLIC kiln::kiln kiln_proto_wire GTest::gtest)
add_dependencies(kiln_test_support kiln_cli)

# For the tests that call the programs' own code: every folder but the two that hold a main.
add_library(kiln_server_folders INTERFACE)
target_link_libraries(kiln_server_folders INTERFACE
  kiln_daemon_net kiln_worker_link kiln_worker_prune kiln_worker_signatures)

add_library(kiln_raw_nvrtc STATIC support/raw_nvrtc.cpp)
kiln_own_target(kiln_raw_nvrtc)
target_link_libraries(kiln_raw_nvrtc PRIVATE kiln_daemon_toolchain kiln_worker_tools)

add_library(kiln_plain_malloc OBJECT EXCLUDE_FROM_ALL support/plain_malloc.cpp support/signal_stack.cpp)
kiln_own_target(kiln_plain_malloc)
target_compile_options(kiln_plain_malloc PRIVATE -O2 -fno-sanitize=all)
set_target_properties(kiln_plain_malloc PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=(address|thread)")
  target_link_libraries(kiln-worker PRIVATE kiln_plain_malloc)
endif()

# A program of all the *_test.cpp files in the current folder, and whatever sources follow.
function(kiln_test_program name)
  file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name} ${tests} ${ARGN})
  kiln_own_target(${name})
  target_link_libraries(${name} PRIVATE kiln_test_support GTest::gtest_main)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME label)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES TIMEOUT 300 LABELS ${label})
endfunction()

# Run by the GPU tests, and compiled for every generation by the integration tests.
configure_file(gpu/primitives.cu primitives.cu COPYONLY)

add_subdirectory(unit)
add_subdirectory(manual)
add_subdirectory(embedding)
add_subdirectory(integration)
add_subdirectory(faults)
add_subdirectory(fleet)
add_subdirectory(fuzz)
if(KILN_INSTALL)
  add_subdirectory(install)
endif()
if(TARGET kiln_cuda::runtime)
  add_subdirectory(fake_driver)
  add_subdirectory(c)
  add_subdirectory(gpu)
  if(KILN_PYTHON)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
    set(python_environment PYTHONDONTWRITEBYTECODE=1
      PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/.deps/python)
    if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
      # Python itself is not sanitized, and leaks by design.
      foreach(library asan stdc++)
        execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=lib${library}.so
          OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
        string(APPEND runtimes "${path}:")
      endforeach()
      list(APPEND python_environment LD_PRELOAD=${runtimes} LSAN_OPTIONS=detect_leaks=0)
    endif()
    add_subdirectory(python)
    add_subdirectory(run)
  endif()
endif()
