find_package(Python3 3.11 COMPONENTS Interpreter)
if(Python3_FOUND AND KILN_PYTHON)
  add_test(NAME Manual.EveryLinkLeadsSomewhere
    COMMAND Python3::Interpreter -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_links.py)
  set_tests_properties(Manual.EveryLinkLeadsSomewhere PROPERTIES
    TIMEOUT 300 LABELS manual ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/.deps/python)
endif()
