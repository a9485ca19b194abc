# libkiln hides Dump, and no real daemon can test its guard.
kiln_test_program(integration_tests $<FILTER:$<TARGET_OBJECTS:kiln_client>,INCLUDE,/dump[.]>)
target_link_libraries(integration_tests PRIVATE kiln_raw_nvrtc nlohmann_json::nlohmann_json)
# A test holds the manual's table of features to the code.
configure_file(${PROJECT_SOURCE_DIR}/docs/targets.md ${PROJECT_BINARY_DIR}/tests/ COPYONLY)
set_source_files_properties(stored_formats_test.cpp PROPERTIES
  COMPILE_DEFINITIONS KILN_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
