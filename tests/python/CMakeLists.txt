# PyTorch and JAX for the CPU have an interpreter of their own. No sanitizer sees into them.
set(frameworks_python ${PROJECT_SOURCE_DIR}/.deps/frameworks/bin/python)
if(NOT EXISTS ${frameworks_python} OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(frameworks_python Python::Interpreter)
endif()

# A process for each file, since a process has one driver: none, the fake one or the real one.
foreach(name requests arguments passing declarations autograd xla frameworks torch jax tuning tuning_on_gpu)
  set(python Python::Interpreter)
  if(name MATCHES "autograd|xla")
    set(python ${frameworks_python})
  endif()
  add_test(NAME Python.${name}
    COMMAND ${python} -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(Python.${name} PROPERTIES TIMEOUT 300 LABELS python ENVIRONMENT "${python_environment}")
endforeach()
set_tests_properties(Python.autograd Python.xla Python.frameworks Python.torch Python.jax Python.tuning_on_gpu
  PROPERTIES SKIP_RETURN_CODE 5)  # pytest's, for no test.
