# libkiln and the kiln command. Each folder is a target, and includes only those that come before it.

find_package(nlohmann_json 3.9 REQUIRED)

kiln_folder(client/core TYPE OBJECT USES proto/gather proto/wire)
kiln_folder(client/cuda TYPE OBJECT USES client/core)
# It uses no folder, and so shows that the public headers are enough for such a layer.
kiln_folder(client/ops TYPE OBJECT)
kiln_folder(client/tune TYPE OBJECT USES client/cuda)
kiln_folder(client TYPE OBJECT USES client/tune)
kiln_folder(client/c TYPE OBJECT USES client/core)
kiln_folder(client/internal TYPE OBJECT USES proto/gather proto/wire HIDES client/cuda)
kiln_folder(client/interpose/audit AS kiln-audit TYPE MODULE LINKS ${CMAKE_DL_LIBS})
kiln_folder(client/interpose/tally USES proto/values)
kiln_folder(client/interpose AS kiln-run TYPE MODULE
  USES client/core client/interpose/audit client/interpose/tally)
kiln_folder(client/cli AS kiln_cli TYPE EXECUTABLE
  USES client/internal client/interpose/audit client/interpose/tally proto/archive
  LINKS CLI11::CLI11 nlohmann_json::nlohmann_json kiln_client kiln_client_core kiln_client_cuda
    kiln_client_tune)
set_target_properties(kiln_cli PROPERTIES OUTPUT_NAME kiln)

set(public_headers base/include client/include proto/include)
list(TRANSFORM public_headers PREPEND ${PROJECT_SOURCE_DIR}/)
target_include_directories(kiln_client_core PUBLIC ${public_headers})
target_include_directories(kiln_client_ops PRIVATE ${public_headers} ${PROJECT_SOURCE_DIR})
# The tuner holds the text of its own kernels.
file(READ tune/kernels.cuh tune_kernels)
file(CONFIGURE OUTPUT tune/tune_kernels.inc CONTENT [[R"cuda(@tune_kernels@)cuda"]] @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tune/kernels.cuh)
target_include_directories(kiln_client_tune PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/tune)
# A test links this file's object alone.
set_source_files_properties(core/dump.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# proto/values has the public to_string functions, which nothing in the library calls.
add_library(kiln SHARED $<TARGET_OBJECTS:kiln_proto_values>)
add_library(kiln::kiln ALIAS kiln)
target_link_libraries(kiln PRIVATE kiln_client kiln_client_core kiln_client_cuda kiln_client_ops
  kiln_client_tune)
target_compile_features(kiln INTERFACE cxx_std_17)
target_include_directories(kiln INTERFACE "$<BUILD_INTERFACE:${public_headers}>")
target_link_options(kiln PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The driver calls back when a graph ends, which may be after a dlclose.
target_link_options(kiln PRIVATE LINKER:-z,nodelete)
set_target_properties(kiln PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Whatever links libkiln will want to start the daemon.
add_dependencies(kiln kilnd)
# So will the command. Ninja takes the name "kiln" for the command's file, so it brings libkiln too.
add_dependencies(kiln_cli kiln kiln-c kiln-run)

# <kiln/kiln.h> has a library of its own, whose soname stays while libkiln's changes.
add_library(kiln-c SHARED $<TARGET_OBJECTS:kiln_client_c>)
add_library(kiln::c ALIAS kiln-c)
target_compile_definitions(kiln_client_c PRIVATE KILN_RELEASE="${PROJECT_VERSION}")
target_link_libraries(kiln-c PRIVATE kiln)
target_include_directories(kiln-c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_options(kiln-c PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map)
set_target_properties(kiln-c PROPERTIES
  EXPORT_NAME c
  VERSION 1.${PROJECT_VERSION}
  SOVERSION 1
  INSTALL_RPATH $ORIGIN
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map)

# What `kiln run` puts into other people's programs.
kiln_private_module(kiln-audit NEEDS_ONLY_LIBC)
target_compile_options(kiln-audit PRIVATE -O2)  # Else unreachable checks would need libstdc++.
kiln_private_module(kiln-run)
target_link_options(kiln-run PRIVATE LINKER:--gc-sections,-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/interpose/exports.map)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  # The program may have an older libstdc++ than this one, or may load a newer one later.
  target_link_options(kiln-run PRIVATE -static-libstdc++ -static-libgcc)
endif()
