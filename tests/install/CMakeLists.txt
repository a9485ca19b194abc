# The quick checks. packages.sh and bare_machine.sh need root and the network, and are run by hand.
find_program(KILN_PKG_CONFIG pkg-config)

foreach(promise HoldsNothingOfNvidiaAndNamesNoOldPlace IsAllBuiltWithTheCommand
    FindPackageGivesAKernelFromAMovedTree PkgConfigGivesAKernelFromEveryLibraryFolder
    ACProgramGetsAKernelFromAMovedTree AsASubprojectLeavesItsParentAlone)
  add_test(NAME Install.${promise} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed_tree.sh
    ${promise} ${PROJECT_BINARY_DIR} ${PROJECT_VERSION})
  # The consumer is built as libkiln was, so that a sanitized one links.
  set(environment CXX=${CMAKE_CXX_COMPILER} CXXFLAGS=${CMAKE_CXX_FLAGS}
    CMAKE_GENERATOR=${CMAKE_GENERATOR})
  set_tests_properties(Install.${promise} PROPERTIES
    TIMEOUT 300 LABELS install ENVIRONMENT "${environment}")
endforeach()
if(NOT CMAKE_GENERATOR STREQUAL Ninja)
  set_tests_properties(Install.IsAllBuiltWithTheCommand PROPERTIES DISABLED ON)
endif()
if(NOT KILN_PKG_CONFIG)
  set_tests_properties(Install.PkgConfigGivesAKernelFromEveryLibraryFolder
    Install.ACProgramGetsAKernelFromAMovedTree PROPERTIES DISABLED ON)
endif()

# Never built here; it gives clang-tidy the file's compile command.
add_library(kiln_consumer OBJECT EXCLUDE_FROM_ALL consumer/consumer.cpp)
kiln_own_target(kiln_consumer)
target_link_libraries(kiln_consumer PRIVATE kiln::kiln)
