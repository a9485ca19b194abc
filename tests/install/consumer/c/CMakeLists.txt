# Someone else's project, with no C++ compiler.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C)

find_package(kiln 0.2 REQUIRED)
add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE kiln::c)
