# libkiln hides Dump, and no real daemon can test its guard.
kiln_test_program(integration_tests $<FILTER:$<TARGET_OBJECTS:kiln_client_core>,INCLUDE,/dump[.]>)
target_link_libraries(integration_tests PRIVATE kiln_raw_nvrtc kiln_server_folders nlohmann_json::nlohmann_json)
# A test holds the manual's table of features to the code.
configure_file(${PROJECT_SOURCE_DIR}/docs/reference/targets.md ${PROJECT_BINARY_DIR}/tests/ COPYONLY)
target_compile_definitions(integration_tests PRIVATE KILN_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures"
  KILN_OLDEST_CUDA="${PROJECT_SOURCE_DIR}/.deps/oldest-cuda")

# Each release of NVRTC and nvcc reaches files, and lays out cubins and headers, a little differently.
set(newest ${PROJECT_SOURCE_DIR}/.deps/newest-cuda)
if(EXISTS ${newest})
  foreach(test
      Snapshots.AreNeverStale WarmEqualsCold.Over CcclsFolds.Give AnAddedMacro.*/1 PruningFor.GivesTheCubin*
      DebugInformation.NamesEach MissingFeature.EveryOtherIntrinsic
      DocumentedOptions.Reach DocumentedOptions.ThatNvcc Cache.APastedClock
      StandardHeaders.NvccsDialect StandardHeaders.TheToolkitsHeaders
      Link.GivesTheInstr Link.ANameFinds Link.TheUsersVariables Link.AGridSync Link.AKernelThatLaunches
      LinkFaults.ASymbolThat LinkObjects.ShareFunctions
      WithNvcc.Expressions WithNvcc.EachStepsErrors WithNvcc.HeadersAreFound WithNvcc.TheInstructions)
    string(REGEX REPLACE "[.]?[*].*" "" name NewestCuda.${test})
    add_test(NAME ${name} COMMAND integration_tests --gtest_filter=*${test}*)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT KILN_TOOLKIT=${newest}
      FAIL_REGULAR_EXPRESSION "PASSED  . 0 tests" TIMEOUT 300 LABELS integration)
  endforeach()
endif()
