add_library(kiln_fuzz_targets STATIC
  formats.cpp outputs.cpp sources.cpp texts.cpp ${PROJECT_SOURCE_DIR}/client/cli/recording.cpp)
kiln_own_target(kiln_fuzz_targets)
target_link_libraries(kiln_fuzz_targets PUBLIC kiln_client_interpose_tally kiln_raw_nvrtc kiln_server_folders)
target_compile_definitions(kiln_fuzz_targets PUBLIC KILN_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

kiln_test_program(fuzz_tests)
target_link_libraries(fuzz_tests PRIVATE kiln_fuzz_targets)

# It links only with the fuzz preset's compiler.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
kiln_own_target(fuzzer)
target_link_libraries(fuzzer PRIVATE kiln_fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
