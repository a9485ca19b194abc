find_package(Boost 1.81 REQUIRED CONFIG)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto SSL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(kiln_seccomp REQUIRED IMPORTED_TARGET libseccomp>=2.5)
pkg_check_modules(kiln_hiredis REQUIRED hiredis>=0.14)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp)  # The name that it has from 0.8 on.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

kiln_flatbuffers(kiln_orders SCHEMAS worker/orders.fbs FLAGS --gen-object-api)

kiln_flatbuffers(kiln_entry SCHEMAS cache/entry.fbs)

# What the worker shares with the daemon and the tests.
add_library(kiln_channel STATIC
  compile/compiler_log.cpp compile/source_folder.cpp
  dialect/stand_ins.cpp dialect/survey.cpp
  inspect/cubin.cpp inspect/elf.cpp inspect/inspect.cpp inspect/names.cpp inspect/ptx.cpp
  inspect/user_words.cpp
  prune/elf_writer.cpp prune/lean_cubin.cpp prune/prune.cpp prune/unused_variables.cpp
  worker/channel.cpp worker/confine.cpp worker/line_table.cpp worker/nvrtc.cpp worker/ptxas_log.cpp)
target_link_libraries(kiln_channel PUBLIC kiln_proto kiln_orders ${CMAKE_DL_LIBS})
# Each reads PTX with helpers that have the names of their neighbours'.
set_source_files_properties(inspect/ptx.cpp prune/unused_variables.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

# The readers of users' C++ and of nvcc's output. Only the worker and the tests link them.
add_library(kiln_readers STATIC
  dialect/conditionals.cpp dialect/declarations.cpp dialect/dialect.cpp dialect/edits.cpp
  dialect/layout.cpp dialect/literals.cpp dialect/macros.cpp dialect/supplied_names.cpp
  dialect/tokens.cpp dialect/variadics.cpp dialect/warnings.cpp
  nvcc/kernel_names.cpp nvcc/steps.cpp
  worker/declared_kernels.cpp worker/kernel_declarations.cpp worker/parameters.cpp)
target_link_libraries(kiln_readers PUBLIC kiln_channel)

# It goes into other people's programs, so it has no sanitizer and needs only the C library.
add_library(kiln-preload MODULE nvcc/preload.cpp)
target_include_directories(kiln-preload PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(kiln-preload PRIVATE -fno-sanitize=all -fno-exceptions -U_GLIBCXX_ASSERTIONS)
target_link_options(kiln-preload PRIVATE -fno-sanitize=all LINKER:--as-needed)
target_link_libraries(kiln-preload PRIVATE ${CMAKE_DL_LIBS})
# The generator expression keeps a multi-config generator from adding a folder.
set_target_properties(kiln-preload PROPERTIES
  DISABLE_PRECOMPILE_HEADERS ON LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib/kiln>)
foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES CMAKE_BUILD_TYPE)
  string(TOUPPER ${config} config)
  set_property(TARGET kiln-preload PROPERTY LIBRARY_OUTPUT_DIRECTORY_${config})
endforeach()

add_executable(kiln-worker
  nvcc/child.cpp nvcc/describe.cpp nvcc/nvcc.cpp
  worker/compile_fork.cpp worker/detect_devices.cpp worker/file_watch.cpp worker/last_words.cpp
  worker/main.cpp worker/nvrtc_hooks.cpp worker/paging.cpp worker/passes.cpp worker/system_calls.cpp
  worker/vocabulary.cpp worker/zygote_loop.cpp)
target_link_libraries(kiln-worker PRIVATE kiln_readers PkgConfig::kiln_seccomp)
add_dependencies(kiln-worker kiln-preload)
# NVRTC must bind to the functions in nvrtc_hooks.cpp and paging.cpp.
set_target_properties(kiln-worker PROPERTIES ENABLE_EXPORTS ON)
# ThreadSanitizer calls that mmap too, before it can run instrumented code. A worker has one thread.
set_source_files_properties(worker/paging.cpp PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=thread SKIP_PRECOMPILE_HEADERS ON)

# The stages of a request. None of them includes Asio.
add_library(kiln_stages STATIC
  installation.cpp log.cpp work_queue.cpp
  bundle/bundles.cpp
  cache/disk_tier.cpp cache/entry.cpp cache/entry_file.cpp cache/history.cpp cache/maintenance.cpp
  cache/lease.cpp cache/memory_tier.cpp
  compile/fork.cpp compile/header_plan.cpp compile/header_store.cpp compile/idle_timer.cpp
  compile/memory_budget.cpp compile/prefix.cpp compile/runner.cpp compile/setbacks.cpp
  compile/zygote.cpp
  daemon/checkup.cpp daemon/guests.cpp daemon/inherited_limits.cpp daemon/init_process.cpp
  daemon/machine.cpp daemon/roster.cpp daemon/sizes.cpp
  key/hasher.cpp key/key.cpp key/outline.cpp
  metrics/listener.cpp metrics/prometheus.cpp metrics/tally.cpp
  plan/advice.cpp plan/outcome.cpp plan/plan.cpp plan/tasks.cpp
  record/recorded_request.cpp record/recorder.cpp
  resolve/carried.cpp resolve/host_flags.cpp
  resolve/library.cpp resolve/manifest.cpp resolve/options.cpp
  resolve/recipe.cpp resolve/resolver.cpp
  shared/cluster.cpp shared/flags.cpp shared/leases.cpp shared/link.cpp shared/redis.cpp
  shared/sealed_entry.cpp shared/settings.cpp shared/shared_tier.cpp
  target/choice.cpp target/devices.cpp target/file_digest.cpp target/folder_watch.cpp
  target/host.cpp target/linked_headers.cpp
  target/toolchain.cpp target/toolchains.cpp target/toolkit_search.cpp
  worker/program.cpp)
target_link_libraries(kiln_stages
  PUBLIC kiln_archive kiln_channel
  PRIVATE kiln_entry OpenSSL::Crypto OpenSSL::SSL spdlog::spdlog yaml-cpp::yaml-cpp)
target_link_libraries(kiln_stages PRIVATE ${kiln_hiredis_LINK_LIBRARIES})
find_path(KILN_HIREDIS_INCLUDE_DIR hiredis/hiredis.h REQUIRED HINTS ${kiln_hiredis_PREFIX}/include)
target_include_directories(kiln_stages SYSTEM PRIVATE ${KILN_HIREDIS_INCLUDE_DIR})

add_executable(kilnd
  daemon/connection.cpp daemon/daemon.cpp daemon/main.cpp daemon/monitor.cpp daemon/service.cpp
  daemon/settings.cpp daemon/socket_file.cpp daemon/supplier.cpp ../proto/enum_names.cpp)
target_link_libraries(kilnd PRIVATE kiln_stages Boost::headers CLI11::CLI11)
add_dependencies(kilnd kiln-worker kiln_kernels)

foreach(target kiln_channel kiln_readers kiln-preload kiln-worker kiln_stages kilnd)
  kiln_own_target(${target})
endforeach()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC takes Asio's recycling allocator for coroutine frames to be a mismatched pair.
  target_compile_options(kilnd PRIVATE -Wno-mismatched-new-delete)
endif()
