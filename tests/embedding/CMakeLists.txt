# libkiln lives in other people's processes and builds; these hold it to what it promises them.
function(kiln_embedding_test name)
  add_test(NAME Embedding.${name} COMMAND ${ARGN} COMMAND_EXPAND_LISTS)
  set_tests_properties(Embedding.${name} PROPERTIES TIMEOUT 300 LABELS embedding)
endfunction()

foreach(promise ExportsOnlyItsPublicClasses NeedsOnlyTheCAndCppRuntimes
    StartsNoThreadAndHandlesNoSignal)
  kiln_embedding_test(${promise}
    ${CMAKE_CURRENT_SOURCE_DIR}/check_library.sh ${promise} $<TARGET_FILE:kiln>)
endforeach()

kiln_embedding_test(OpsUsesOnlyThePublicClient
  ${CMAKE_CURRENT_SOURCE_DIR}/check_ops_includes.sh ${PROJECT_SOURCE_DIR}/client/ops)

set(includes "-I$<JOIN:$<TARGET_PROPERTY:kiln,INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")
set(user ${CMAKE_CURRENT_SOURCE_DIR}/user.cu)
kiln_embedding_test(HeadersCompileAsCpp17 ${CMAKE_CXX_COMPILER} -x c++ -std=c++17 -fsyntax-only
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror ${includes} ${user})

find_program(KILN_NVCC nvcc HINTS ${KILN_CUDA_ROOT} $ENV{CUDA_HOME} /usr/local/cuda
  PATH_SUFFIXES bin)
if(KILN_NVCC)
  kiln_embedding_test(HeadersCompileUnderNvcc ${KILN_NVCC} -std=c++17 -Werror all-warnings
    ${includes} -c ${user} -o ${CMAKE_CURRENT_BINARY_DIR}/user.o)
endif()
