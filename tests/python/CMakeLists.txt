find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
set(environment PYTHONDONTWRITEBYTECODE=1
  PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/.deps/python)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  # Python itself is not sanitized, and leaks by design.
  foreach(library asan stdc++)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=lib${library}.so
      OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    string(APPEND runtimes "${path}:")
  endforeach()
  list(APPEND environment LD_PRELOAD=${runtimes} LSAN_OPTIONS=detect_leaks=0)
endif()

# A process for each file, since a process has one driver: none, the fake one or the real one.
foreach(name requests arguments frameworks)
  add_test(NAME Python.${name}
    COMMAND Python::Interpreter -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(Python.${name} PROPERTIES TIMEOUT 300 LABELS python ENVIRONMENT "${environment}")
endforeach()
set_tests_properties(Python.frameworks PROPERTIES SKIP_RETURN_CODE 5)  # pytest's, for no test.
