# Its programs go beside the tests', whose support they use.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(bench
  big_cache.cpp gpu.cpp hits.cpp loads.cpp main.cpp system_calls.cpp tuned_launches.cpp
  ${PROJECT_SOURCE_DIR}/tests/fake_driver/allocations.cpp ${PROJECT_SOURCE_DIR}/client/cuda/driver.cpp)
kiln_own_target(bench)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_compile_options(bench PRIVATE -O2)
  set_target_properties(bench PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
target_link_libraries(bench PRIVATE kiln::kiln kiln_raw_nvrtc kiln_server_folders)
add_dependencies(bench kiln_cli)
if(KILN_PYTHON)
  add_dependencies(bench kiln_python)
endif()
add_subdirectory(kernels)

find_package(Python3 3.11 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME Bench.ReportsARowAsTableJsonAndChart
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/smoke_test.py ${PROJECT_BINARY_DIR})
  set_tests_properties(Bench.ReportsARowAsTableJsonAndChart PROPERTIES TIMEOUT 300 LABELS bench
    ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/.deps/python)
endif()
