kiln_test_program(unit_tests)
target_link_libraries(unit_tests PRIVATE kiln_server_folders kiln_client_tune kiln_client_cuda
  kiln_client_core)
# A test reads the manual's example, from beside the program.
configure_file(${PROJECT_SOURCE_DIR}/docs/guides/libraries.md ${PROJECT_BINARY_DIR}/tests/ COPYONLY)
target_compile_definitions(unit_tests PRIVATE KILN_SOURCE="${PROJECT_SOURCE_DIR}")
