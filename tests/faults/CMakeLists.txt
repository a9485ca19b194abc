# Libraries that a test preloads into the real daemon and its workers.
foreach(name file_faults escapes other_systems)
  add_library(${name} MODULE ${name}.cpp)
  kiln_own_target(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  # They run before a sanitizer is ready, and in programs that have none.
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} DISABLE_PRECOMPILE_HEADERS ON)
  add_dependencies(kiln_test_support ${name})
endforeach()

kiln_test_program(fault_tests)
target_link_libraries(fault_tests PRIVATE kiln_raw_nvrtc kiln_server_folders nlohmann_json::nlohmann_json)
