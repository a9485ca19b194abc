# The tests of `kiln run`. Each runs programs that call NVRTC and know nothing of Kiln.

# Bound at load time and with no PLT, which hides such a caller from the loader's usual hook.
add_executable(linked_caller linked_caller.cpp)
kiln_own_target(linked_caller)
target_compile_options(linked_caller PRIVATE -fno-plt)
target_link_options(linked_caller PRIVATE LINKER:-z,now,--disable-new-dtags)
target_link_libraries(linked_caller PRIVATE kiln_cuda::nvrtc nlohmann_json::nlohmann_json)

get_target_property(nvrtc kiln_cuda::nvrtc IMPORTED_LOCATION)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  foreach(name exact hits never_worse ahead command)
    add_test(NAME Run.${name}
      COMMAND Python::Interpreter -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    set_tests_properties(Run.${name} PROPERTIES TIMEOUT 600 LABELS run ENVIRONMENT
      "${python_environment};TEST_BUILD=${PROJECT_BINARY_DIR};TEST_NVRTC=${nvrtc}")
  endforeach()
endif()
