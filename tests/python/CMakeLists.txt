# A process for each file, since a process has one driver: none, the fake one or the real one.
foreach(name requests arguments passing frameworks tuning tuning_on_gpu)
  add_test(NAME Python.${name}
    COMMAND Python::Interpreter -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(Python.${name} PROPERTIES TIMEOUT 300 LABELS python ENVIRONMENT "${python_environment}")
endforeach()
set_tests_properties(Python.frameworks Python.tuning_on_gpu
  PROPERTIES SKIP_RETURN_CODE 5)  # pytest's, for no test.
