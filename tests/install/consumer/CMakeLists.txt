# Someone else's project. It takes Kiln from KILN_URL if that is set, and else from an installation.
cmake_minimum_required(VERSION 3.25)
project(consumer VERSION 7.0 LANGUAGES CXX)

if(KILN_URL)
  include(FetchContent)
  include(parent_checks.cmake)
  before_kiln()
  FetchContent_Declare(kiln GIT_REPOSITORY ${KILN_URL} GIT_TAG main)
  FetchContent_MakeAvailable(kiln)
  after_kiln()
else()
  find_package(kiln ${KILN_WANTED} REQUIRED)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE kiln::kiln)
# Linking Kiln must raise this to C++17.
set_target_properties(consumer PROPERTIES CXX_STANDARD 11)
