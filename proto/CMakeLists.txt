kiln_flatbuffers(kiln_schemas SCHEMAS schema/artifact.fbs schema/messages.fbs)

file(GLOB_RECURSE daemon_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/kernels/* ${PROJECT_SOURCE_DIR}/proto/* ${PROJECT_SOURCE_DIR}/server/*)
list(FILTER daemon_files INCLUDE REGEX "/[^./][^/]*[.](cpp|hpp|fbs|cu|cuh|yaml)$")
list(TRANSFORM daemon_files PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE daemon_paths)
add_custom_command(OUTPUT source_digest.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${daemon_files}"
    -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/source_digest.cpp -P cmake/source_digest.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DEPENDS ${daemon_paths} VERBATIM)

add_library(kiln_proto STATIC
  source_digest.cpp
  compiler.cpp diagnostics.cpp features.cpp quantity.cpp target.cpp text.cpp
  os/accounts.cpp os/descriptor.cpp os/file.cpp os/process.cpp
  source/encoding.cpp
  source/file_cache.cpp source/gatherer.cpp source/gatherer_pool.cpp source/include_scan.cpp
  source/lexer.cpp source/source_set.cpp
  wire/artifact.cpp wire/decoder.cpp wire/encoder.cpp wire/endpoint.cpp wire/frame.cpp)
kiln_own_target(kiln_proto)
target_include_directories(kiln_proto PUBLIC include ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_proto PUBLIC kiln_schemas Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(wire/endpoint.cpp PROPERTIES
  COMPILE_DEFINITIONS KILN_RELEASE="${PROJECT_VERSION}")

# Bundles and recordings. Apart, since libkiln links neither library.
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_path(KILN_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(KILN_ZSTD_LIBRARY zstd REQUIRED)
add_library(kiln_archive STATIC archive/archive.cpp archive/compression.cpp)
kiln_own_target(kiln_archive)
target_include_directories(kiln_archive SYSTEM PRIVATE ${KILN_ZSTD_INCLUDE_DIR})
target_link_libraries(kiln_archive PUBLIC kiln_proto PRIVATE OpenSSL::Crypto ${KILN_ZSTD_LIBRARY})
