# Each folder is a target, and includes only those that come before it.

kiln_folder(proto/values USES base)
target_include_directories(kiln_proto_values PUBLIC include)

kiln_folder(proto/source USES proto/values)
kiln_folder(proto/wire USES proto/source)
kiln_folder(proto/gather USES proto/wire)
kiln_folder(proto/worker USES proto/wire)

# libkiln links neither library, so it cannot use this folder.
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_path(KILN_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(KILN_ZSTD_LIBRARY zstd REQUIRED)
kiln_folder(proto/archive USES proto/values LINKS OpenSSL::Crypto ${KILN_ZSTD_LIBRARY})
target_include_directories(kiln_proto_archive SYSTEM PRIVATE ${KILN_ZSTD_INCLUDE_DIR})

# A default socket is named for the release and for the daemon's own source.
target_compile_definitions(kiln_proto_wire PRIVATE KILN_RELEASE="${PROJECT_VERSION}")
set(daemon_patterns base/* kernels/* proto/* server/*)
list(TRANSFORM daemon_patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE daemon_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${daemon_patterns})
list(FILTER daemon_files INCLUDE REGEX "/[^./][^/]*[.](cpp|hpp|fbs|cu|cuh|yaml)$")
list(TRANSFORM daemon_files PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE daemon_paths)
add_custom_command(OUTPUT source_digest.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${daemon_files}"
    -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/source_digest.cpp -P cmake/source_digest.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DEPENDS ${daemon_paths} VERBATIM)
target_sources(kiln_proto_wire PRIVATE source_digest.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/source_digest.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
