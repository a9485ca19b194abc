find_package(nlohmann_json 3.9 REQUIRED)

add_library(kiln_client OBJECT
  src/artifact.cpp src/client.cpp src/compile_call.cpp src/dump.cpp
  ${PROJECT_SOURCE_DIR}/proto/enum_names.cpp
  src/include_flags.cpp src/per_process.cpp src/snapshot_memo.cpp src/source.cpp
  src/cuda/arguments.cpp src/cuda/capture.cpp
  src/cuda/context.cpp src/cuda/context_guard.cpp src/cuda/driver.cpp src/cuda/kernel.cpp
  src/cuda/launch_plan.cpp src/cuda/module.cpp src/cuda/owned.cpp src/cuda/shared_modules.cpp
  src/cuda/workspaces.cpp
  src/daemon/address.cpp src/daemon/autostart.cpp src/daemon/connection.cpp
  src/daemon/connection_pool.cpp
  src/ops/loaded_kernels.cpp src/ops/ops.cpp src/ops/shapes.cpp)
kiln_own_target(kiln_client)
# A test links this file's object alone.
set_source_files_properties(src/dump.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(kiln_client PUBLIC include)
target_link_libraries(kiln_client PUBLIC kiln_proto ${CMAKE_DL_LIBS})

add_library(kiln SHARED)
add_library(kiln::kiln ALIAS kiln)
target_link_libraries(kiln PRIVATE kiln_client)
target_compile_features(kiln INTERFACE cxx_std_17)
target_include_directories(kiln INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/proto/include>)
target_link_options(kiln PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
# The driver calls back when a graph ends, which may be after a dlclose.
target_link_options(kiln PRIVATE LINKER:-z,nodelete)
set_target_properties(kiln PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
# Whatever links libkiln will want to start the daemon.
add_dependencies(kiln kilnd)

add_executable(kiln_cli
  cli/cache.cpp cli/compile.cpp cli/control.cpp cli/diagnosis.cpp cli/diagnostics.cpp cli/doctor.cpp
  cli/main.cpp cli/output.cpp cli/progress.cpp cli/recording.cpp cli/reports.cpp
  cli/stats.cpp cli/warm.cpp cli/warm_plan.cpp)
kiln_own_target(kiln_cli)
set_target_properties(kiln_cli PROPERTIES OUTPUT_NAME kiln)
target_link_libraries(kiln_cli PRIVATE kiln_archive kiln_client CLI11::CLI11 nlohmann_json::nlohmann_json)
