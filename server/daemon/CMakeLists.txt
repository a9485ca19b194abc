# kilnd. Each folder is a target, and includes only those that come before it. None uses
# server/worker, so the daemon holds no parser of cubins, PTX or C++ declarations.

find_package(Boost 1.81 REQUIRED CONFIG)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto SSL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(kiln_hiredis REQUIRED hiredis>=0.14)
find_path(KILN_HIREDIS_INCLUDE_DIR hiredis/hiredis.h REQUIRED HINTS ${kiln_hiredis_PREFIX}/include)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp)  # The name that it has from 0.8 on.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC takes Asio's recycling allocator for coroutine frames to be a mismatched pair.
  add_compile_options(-Wno-mismatched-new-delete)
endif()

set(d server/daemon)
kiln_folder(${d}/process USES proto/values LINKS spdlog::spdlog)
kiln_folder(${d}/queue USES base LINKS Boost::headers)
kiln_folder(${d}/resolve USES ${d}/process proto/gather proto/wire LINKS yaml-cpp::yaml-cpp)
kiln_folder(${d}/key USES ${d}/resolve LINKS OpenSSL::Crypto)
kiln_folder(${d}/store/local USES ${d}/key proto/archive)
kiln_folder(${d}/store/fleet USES ${d}/store/local LINKS OpenSSL::SSL ${kiln_hiredis_LINK_LIBRARIES})
kiln_folder(${d}/store/record USES ${d}/key proto/archive)
kiln_folder(${d}/toolchain USES ${d}/queue ${d}/store/local proto/worker)
kiln_folder(${d}/store/bundle USES ${d}/toolchain)
kiln_folder(${d}/workers USES ${d}/toolchain)
kiln_folder(${d}/snapshots USES ${d}/workers)
kiln_folder(${d}/build USES ${d}/snapshots server/scan)
kiln_folder(${d}/settings USES ${d}/store/fleet ${d}/workers LINKS CLI11::CLI11)
kiln_folder(${d}/store USES ${d}/build ${d}/settings ${d}/store/bundle)
kiln_folder(${d}/metrics USES ${d}/process ${d}/queue proto/wire)
kiln_folder(${d}/serve USES ${d}/metrics ${d}/store ${d}/store/record)
kiln_folder(${d}/net USES ${d}/serve)
kiln_folder(${d} AS kilnd TYPE EXECUTABLE USES ${d}/net)

# A hit makes a dozen coroutine frames. Asio's own pool keeps two, and takes the others from
# aligned_alloc, which is slower than malloc.
target_compile_definitions(kiln_daemon_queue PUBLIC BOOST_ASIO_DISABLE_AWAITABLE_FRAME_RECYCLING)
target_include_directories(kiln_daemon_store_fleet SYSTEM PRIVATE ${KILN_HIREDIS_INCLUDE_DIR})
add_dependencies(kilnd kiln-worker kiln_kernels)
