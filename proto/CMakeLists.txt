kiln_flatbuffers(kiln_schemas SCHEMAS schema/artifact.fbs schema/messages.fbs)

add_library(kiln_proto STATIC
  features.cpp target.cpp text.cpp
  os/descriptor.cpp os/file.cpp os/process.cpp
  source/file_cache.cpp source/gatherer.cpp source/include_scan.cpp source/lexer.cpp
  source/source_set.cpp
  wire/artifact.cpp wire/decoder.cpp wire/encoder.cpp wire/endpoint.cpp wire/frame.cpp)
kiln_own_target(kiln_proto)
target_include_directories(kiln_proto PUBLIC include ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_proto PUBLIC kiln_schemas Threads::Threads)
set_source_files_properties(wire/endpoint.cpp PROPERTIES
  COMPILE_DEFINITIONS KILN_RELEASE="${PROJECT_VERSION}")
